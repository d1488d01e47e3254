"""Array types, an array that grows at its end, and searches in one that ascends."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Rows = NDArray[np.void]
Numbers = NDArray[np.intp]
Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]


class Column:
    """Rows never change once added, so a reader may keep `rows` while another thread extends the column."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._buffer: NDArray[Any] = np.zeros(0, dtype)
        self.rows = self._buffer

    def __len__(self) -> int:
        return len(self.rows)

    def extend(self, more: NDArray[Any], *, expecting: int = 0) -> None:
        """`expecting` is the length that further calls will bring it to."""
        size = len(self.rows) + len(more)
        if size > len(self._buffer):
            self._buffer = np.empty(max(size, expecting) * 5 // 4, self._dtype)
            _raw(self._buffer)[: len(self.rows)] = _raw(self.rows)
        _raw(self._buffer)[len(self.rows) : size] = _raw(more)
        self.rows = self._buffer[:size]


def below(entries: Numbers, stop: int) -> Numbers:
    """The first of these ascending entries, up to `stop`."""
    # With a Python int, numpy would widen the whole array first.
    return entries[: entries.searchsorted(entries.dtype.type(stop))]


def find_sorted(ascending: Numbers, wanted: Numbers) -> tuple[Numbers, Numbers]:
    """For those of `wanted` that are in `ascending`: their places there, and their places in `wanted`."""
    if not len(ascending):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    places = ascending.searchsorted(wanted.astype(ascending.dtype, copy=False))
    found = (ascending.take(places, mode="clip") == wanted).nonzero()[0]
    return places[found], found


def distinct(values: Numbers) -> Numbers:
    """In ascending order. A plain `np.unique` would first import `numpy.ma`, which takes longer than any search."""
    ascending = np.sort(values, axis=None)
    return np.concatenate([ascending[:1], ascending[1:][ascending[1:] != ascending[:-1]]])


def _raw(rows: NDArray[Any]) -> NDArray[Any]:
    """numpy copies a row with fields one field at a time, which is many times slower than copying its bytes."""
    return rows.view(f"V{rows.itemsize}") if rows.dtype.names else rows
