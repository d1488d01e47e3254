"""Text to vectors, by a local ONNX model, an OpenAI-compatible endpoint, or whichever embedder a store was given."""

import json
import os
import re
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numkong
import numpy as np
from numpy.typing import NDArray

from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.masking import mask
from watchkeep.core.text import clip, inline
from watchkeep.core.words import is_foreign

# Servers refuse a text past the model's window, and a request with too many tokens in all.
_CHARACTERS = 4_000
_TEXTS_PER_REQUEST = 32


class EndpointEmbedder:
    """Posts to `{url}/embeddings`, as served by OpenAI, Ollama, vLLM and llama.cpp."""

    def __init__(self, url: str, model: str, *, api_key: str | None = None, timeout: float = 10) -> None:
        import httpx2

        self.model = model
        headers = {"Authorization": f"Bearer {api_key}"} if api_key else {}
        self._client = httpx2.Client(base_url=url, headers=headers, timeout=timeout)

    def embed_documents(self, texts: Sequence[str]) -> list[list[float]]:
        starts = range(0, len(texts), _TEXTS_PER_REQUEST)
        return [vector for start in starts for vector in self._post(texts[start : start + _TEXTS_PER_REQUEST])]

    def embed_query(self, text: str) -> list[float]:
        return self._post([text])[0]

    def _post(self, texts: Sequence[str]) -> list[list[float]]:
        body = {"model": self.model, "input": [text[:_CHARACTERS] for text in texts], "encoding_format": "float"}
        response = self._client.post("embeddings", json=body)
        if not response.is_success:
            raise Unavailable(f"the endpoint answered {response.status_code} {response.reason_phrase}")
        # Gemini leaves out an index of 0, and some servers give none at all. The sort keeps those in order.
        items = sorted(response.json()["data"], key=lambda item: item.get("index") or 0)
        if len(items) != len(texts):
            raise Unavailable(f"the endpoint gave {len(items)} embeddings for {len(texts)} texts")
        return [item["embedding"] for item in items]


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


DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

# Texts about nothing in particular. Their vectors identify a model, and show what "unrelated" scores under it.
_PROBES = ("A heron stood among the reeds.", "Brass doorknobs tarnish slowly.", "The comet has a long tail.")
_SLOW_FAILURE_SECONDS = 0.5
_PAUSE_SECONDS = 60

Vectors = NDArray[np.void]
"""Rows of 8-bit `values`, and the `scale` that gives each unit length. A missing vector has scale 0."""


@runtime_checkable
class Embedder(Protocol):
    def embed_documents(self, texts: list[str], /) -> Any: ...
    def embed_query(self, text: str, /) -> Any: ...


@dataclass(frozen=True)
class Space:
    """What one model's vectors have in common."""

    name: str
    probes: Vectors


@cache
def vector_type(dimensions: int) -> np.dtype[np.void]:
    return np.dtype([("scale", "<f4"), ("values", "i1", (dimensions,))])


def quantise(rows: Any) -> Vectors:
    floats = np.asarray(rows, np.float64)
    if floats.ndim != 2 or not floats.size or not np.isfinite(peak := np.abs(floats).max(1, keepdims=True)).all():
        raise ValueError("it must return one vector of finite numbers for each text")
    values = np.rint(floats * 127 / (peak + (peak == 0)))
    vectors = np.empty(len(floats), vector_type(floats.shape[1]))
    vectors["values"], vectors["scale"] = values, 1 / np.sqrt(np.maximum(np.vecdot(values, values), 1))
    return vectors


def cosines(vectors: Vectors, query: Vectors) -> NDArray[np.float32]:
    """Each row against one vector. The products are whole numbers, so a row's score never depends on the others."""
    if not len(vectors):
        return np.zeros(0, np.float32)
    products = np.asarray(numkong.cdist(query["values"], vectors["values"], "dot"))[0]
    return np.asarray(products.astype(np.float32) * vectors["scale"] * query["scale"][0])


class Encoder:
    """Loads an embedder on first use, checks what it returns, and turns each of its faults into Unavailable."""

    def __init__(self, embedder: object) -> None:
        self._source = _source(embedder)
        self._name = self._source if isinstance(self._source, str) else _name_of(self._source)
        self._loading = threading.Lock()
        self._space: Space | None = None
        self._paused_until, self._fault = 0.0, ""

    def space(self) -> Space:
        if self._space is None:
            with self._loading, self._guarded():
                embedder = self._embedder()
                self._space = self._space or Space(self._name, quantise([embedder.embed_query(p) for p in _PROBES]))
        return self._space

    def fault(self) -> str | None:
        """Why it cannot embed just now. After a failure, or before first use, this tries it."""
        try:
            if self._fault or self._space is None:
                self.query(_PROBES[0])
        except Unavailable as fault:
            return str(fault)
        return None

    def understands(self, text: str) -> bool:
        """The default model knows only English. To it, any two texts in another language look alike."""
        return self._name != DEFAULT_MODEL or not is_foreign(text)

    def documents(self, texts: Sequence[str]) -> Vectors:
        space = self.space()
        with self._guarded():
            return _checked(self._embedder().embed_documents([mask(text)[0] for text in texts]), len(texts), space)

    def query(self, text: str) -> Vectors:
        space = self.space()
        with self._guarded():
            return _checked([self._embedder().embed_query(mask(text)[0])], 1, space)

    def _embedder(self) -> Embedder:
        return load_model(self._source) if isinstance(self._source, str) else self._source

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        started = time.monotonic()
        if started < self._paused_until:
            raise Unavailable(self._fault)
        try:
            yield
        except Exception as error:
            cause = clip(inline(str(error) or type(error).__name__), 160)
            self._fault = f"the embedder {self._name} is unavailable ({cause})"
            # A quick failure is cheap to try again. A slow one would hold up every call.
            if time.monotonic() - started > _SLOW_FAILURE_SECONDS:
                self._paused_until = time.monotonic() + _PAUSE_SECONDS
            raise Unavailable(self._fault) from error
        self._fault = ""


def _source(embedder: object) -> str | Embedder:
    if isinstance(embedder, Embedder):
        return embedder
    if not isinstance(embedder, str | os.PathLike) or not (name := os.fspath(embedder)):
        raise InvalidInput("embedder: expected None, a model id, folder or URL, or embed_documents and embed_query")
    if name.startswith(("http://", "https://")):
        url, _, model = name.partition("#")
        if not model:
            raise InvalidInput("embedder: name the model after the URL, as in https://host/v1#text-embedding-3-small")
        return EndpointEmbedder(url, model, api_key=os.environ.get("WATCHKEEP_EMBEDDER_KEY"))
    is_path = not isinstance(embedder, str) or name.startswith((".", "~")) or Path(name).is_absolute()
    if is_path and not Path(name).expanduser().is_dir():
        raise InvalidInput(f"embedder: there is no folder {name}")
    return DEFAULT_MODEL if name == "default" else str(name)


def _name_of(embedder: Embedder) -> str:
    model = getattr(embedder, "model", None)
    return model if isinstance(model, str) else type(embedder).__name__


def _checked(rows: Any, count: int, space: Space) -> Vectors:
    vectors = quantise(rows)
    if len(vectors) != count or vectors.dtype != space.probes.dtype:
        raise ValueError("it must return one vector for each text, all of one length")
    return vectors
