"""Sentence models in ONNX form, from a folder or the Hugging Face hub."""

import json
import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from watchkeep.core.errors import Unavailable

_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING, _LENGTH, _PROMPTS = "1_Pooling/config.json", "sentence_bert_config.json", "config_sentence_transformers.json"
_DEFAULT_TOKENS = 256
_HUB_TIMEOUT_SECONDS = 3
# The E5 family needs these prefixes, and says so only in its model cards.
_E5_PROMPTS = {"query": "query: ", "document": "passage: "}


class OnnxEmbedder:
    """Runs one text at a time, because a quantised model's output varies with the rest of its batch."""

    def __init__(self, folder: Path, name: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        if (weights := _weights_in(folder)) is None:
            raise Unavailable(f"{folder} needs {_TOKENIZER} and one of {', '.join(_WEIGHTS)}")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        outputs = [node.name for node in self._session.get_outputs()]
        self._output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        self._tokenizer = _tokenizer(folder)
        self._pooling = _settings(folder / _POOLING)
        is_e5 = re.search(r"\be5\b", Path(name).name, re.IGNORECASE)
        self._prompts = _settings(folder / _PROMPTS).get("prompts") or (_E5_PROMPTS if is_e5 else {})

    def embed_documents(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        prompt = self._prompts.get("document") or self._prompts.get("passage", "")
        prompted = [prompt + text for text in texts]
        if len(prompted) == 1:
            return [self._embed(prompted[0])]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return list(pool.map(self._embed, prompted))

    def embed_query(self, text: str) -> NDArray[np.float32]:
        return self._embed(self._prompts.get("query", "") + text)

    def _embed(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run([self._output], {name: known[name] for name in self._inputs})[0][0]
        if states.ndim == 1:
            pooled = states
        elif self._pooling.get("pooling_mode_cls_token"):
            pooled = states[0]
        elif self._pooling.get("pooling_mode_lasttoken"):
            pooled = states[-1]
        else:
            pooled = states.mean(axis=0)
        return np.asarray(pooled, np.float32)


def _tokenizer(folder: Path) -> Any:
    """transformers holds tokenizers below 1.0, whose API differs. Both read their settings from the file's JSON."""
    from tokenizers import Tokenizer

    length = _settings(folder / _LENGTH).get("max_seq_length") or _DEFAULT_TOKENS
    truncation = {"max_length": length, "direction": "Right", "strategy": "LongestFirst", "stride": 0}
    settings = _settings(folder / _TOKENIZER) | {"padding": None, "truncation": truncation}
    tokenizer = Tokenizer.from_str(json.dumps(settings))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@cache
def load_model(name: str) -> OnnxEmbedder:
    """The model in a folder or with a hub id, loaded once a process. Only the first ever use needs the network."""
    folder = Path(name).expanduser()
    return OnnxEmbedder(folder if folder.is_dir() else _cached(name) or _download(name), name)


def _cached(model_id: str) -> Path | None:
    # The hub's own look-up would import its whole HTTP client, on every start.
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path(HF_HUB_CACHE, f"models--{model_id.replace('/', '--')}")
    if not (ref := home / "refs" / "main").is_file():
        return None
    folder = home / "snapshots" / ref.read_text().strip()
    return folder if _weights_in(folder) else None


def _download(model_id: str) -> Path:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url, list_repo_files

    # A download retries for a long time; this one short request finds out at once that there is no hub.
    get_hf_file_metadata(hf_hub_url(model_id, _TOKENIZER), timeout=_HUB_TIMEOUT_SECONDS)
    offered = set(list_repo_files(model_id))
    if (weights := next((name for name in _WEIGHTS if name in offered), None)) is None:
        raise Unavailable(f"{model_id} has no ONNX weights")
    for name in (_POOLING, _LENGTH, _PROMPTS, f"{weights}_data", weights):
        if name in offered:
            hf_hub_download(model_id, name)
    # The tokenizer comes last, so that an interrupted download never looks complete.
    return Path(hf_hub_download(model_id, _TOKENIZER)).parent


def _weights_in(folder: Path) -> Path | None:
    found = (folder / name for name in _WEIGHTS if (folder / name).is_file())
    return next(found, None) if (folder / _TOKENIZER).is_file() else None


def _settings(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes())) if path.is_file() else {}
