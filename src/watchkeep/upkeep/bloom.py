"""A Bloom filter of words. It may claim a word that it lacks, about once in 200, and never denies one that it has."""

import zlib
from collections.abc import Collection, Iterable

_BITS_PER_WORD, _HASHES = 12, 5
_ODD = 0x9E3779B1


def hashes_of(words: Iterable[bytes]) -> list[int]:
    steps = ((first, first * _ODD >> 24) for first in map(zlib.crc32, words))
    return [first + turn * step for first, step in steps for turn in range(_HASHES)]


def filter_of(words: Collection[bytes]) -> bytes:
    bits = bytearray(len(words) * _BITS_PER_WORD // 8 + 1)
    size = len(bits)
    for one in hashes_of(words):
        bits[(one >> 3) % size] |= 1 << (one & 7)
    return bytes(bits)


def may_hold(bits: bytes, hashes: Iterable[int]) -> bool:
    return all(bits[(one >> 3) % len(bits)] >> (one & 7) & 1 for one in hashes)
