"""Text to vectors, through whichever embedder a store was opened with."""

import os
import threading
import time
from collections.abc import Iterator, Sequence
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
from watchkeep.recall.embedders.endpoint import EndpointEmbedder
from watchkeep.recall.embedders.onnx import load_model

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
