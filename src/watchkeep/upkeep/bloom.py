"""A Bloom filter of words. It may claim a word that it lacks, about once in 200, and never denies one that it has."""

import zlib
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray

_BITS_PER_WORD, _HASHES = 12, 5
_ODD = 0x9E3779B1


def hashes_of(words: Iterable[bytes]) -> NDArray[np.uint64]:
    first = np.fromiter(map(zlib.crc32, words), np.uint64)[:, None]
    return np.ravel(first + np.arange(_HASHES, dtype=np.uint64) * (first * _ODD >> 24)).astype(np.uint64)


def filter_of(words: Collection[bytes]) -> bytes:
    bits = np.zeros(8 * (len(words) * _BITS_PER_WORD // 8 + 1), np.bool_)
    bits[hashes_of(words) % len(bits)] = True
    return np.packbits(bits, bitorder="little").tobytes()


def may_hold(bits: bytes, hashes: Iterable[int]) -> bool:
    return all(bits[(one >> 3) % len(bits)] >> (one & 7) & 1 for one in hashes)
