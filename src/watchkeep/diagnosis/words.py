"""Text as weighted terms, for a sentence or for pages of logs."""

import re
import threading
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import log

import numpy as np
import Stemmer

from watchkeep.core.text import fold
from watchkeep.diagnosis.arrays import Floats, Ints, code, stack

TERM = np.dtype([("bucket", "u4"), ("weight", "f4")])
BUCKETS = 2**20
NUMBER_WEIGHT = 0.3

# Times, addresses, measurements and generated ids differ between two runs of one failure. Status codes do not.
_VOLATILE = re.compile(
    r"\b\d{4}-\d\d-\d\d(?:t\d\d)?|(?<!\d)\d++(?:[:.,]\d+)+z?|\b(?=[a-z]*\d[a-z\d]*?[a-z]\d|[a-f]*\d{5})[a-z\d]{5,64}\b",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"\w+")
_CAMEL_CASE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])")
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_FILLER = frozenset(
    _WORD.findall("a an and are as at be been by for from had has have in is it its of on or our that the this to")
    + _WORD.findall("was we were with")
)
_IN_FULL = {
    "conn": "connection",
    "conns": "connections",
    "db": "database",
    "err": "error",
    "mem": "memory",
    "req": "request",
}


class _Stemmers(threading.local):
    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english")


_stemmers = _Stemmers()


def stems(text: str) -> list[str]:
    words = _WORD.findall(fold(_CAMEL_CASE.sub(" ", text)))
    return list(_stemmers.english.stemWords([_IN_FULL.get(word, word) for word in words if word not in _FILLER]))


_token_stems = lru_cache(2**14)(stems)


def pack_terms(text: str) -> bytes:
    """Repeats count less and less, so that a line logged a thousand times is one clue."""
    counts: Counter[int] = Counter()
    weights: dict[int, float] = {}
    for line, repeats in Counter(_VOLATILE.sub(" ", text).splitlines()).items():
        for term, weight in _terms(line):
            counts[bucket := code(term) % BUCKETS] += repeats
            weights[bucket] = max(weight, weights.get(bucket, 0))
    return np.array(
        [(bucket, weights[bucket] * (1 + log(counts[bucket]))) for bucket in sorted(counts)], TERM
    ).tobytes()


def share_held(words: Collection[str], terms: bytes) -> float:
    return float(np.isin([code(word) % BUCKETS for word in words], np.frombuffer(terms, TERM)["bucket"]).mean())


def _terms(line: str) -> Iterator[tuple[str, float]]:
    """Each word, each compound such as `CrashLoopBackOff` both whole and in parts, and each adjacent pair."""
    chain = []
    for parts in filter(None, map(_token_stems, _TOKEN.findall(line))):
        yield from ((part, (NUMBER_WEIGHT if part.isdigit() else 1) / len(parts) ** 0.5) for part in parts)
        if len(parts) > 1:
            yield " ".join(parts), 1
        if not parts[0].isdigit():
            chain.append(" ".join(parts))
    yield from ((" ".join(pair), 1) for pair in pairwise(chain))


class Corpus:
    """TF-IDF over the texts in hand. It is cheap enough to build for each question."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        terms, self._rows = stack(texts, TERM)
        self._count = len(texts)
        # The extra term lies past every real one, so that a search for any term lands somewhere.
        self._vocabulary, places, self._holders = np.unique(
            np.append(terms["bucket"], BUCKETS), return_inverse=True, return_counts=True
        )
        self._places = places[:-1]
        self._weights = terms["weight"] * self._rarity(self._holders)[self._places]
        self._norms = np.sqrt(np.bincount(self._rows, self._weights**2, self._count)) + 1e-12

    def cosines(self, text: bytes) -> Floats:
        """One text against each of the corpus."""
        buckets, weights = self._unit(text)
        places = np.searchsorted(self._vocabulary, buckets)
        query = np.bincount(places, weights * (self._vocabulary[places] == buckets), len(self._vocabulary))
        return np.asarray(np.bincount(self._rows, self._weights * query[self._places], self._count) / self._norms)

    def kernel(self, texts: Sequence[bytes]) -> Floats:
        """A few texts against each other."""
        units = [self._unit(text) for text in texts]
        rows = np.repeat(np.arange(len(units)), [len(buckets) for buckets, _ in units])
        buckets, weights = (np.concatenate(column) for column in zip(*units, strict=True))
        _, columns, holders = np.unique(buckets, return_inverse=True, return_counts=True)
        shared = holders[columns] > 1
        dense = np.zeros((len(texts), (holders > 1).sum()))
        dense[rows[shared], (np.cumsum(holders > 1) - 1)[columns[shared]]] = weights[shared]
        kernel = dense @ dense.T
        np.fill_diagonal(kernel, 1)
        return kernel

    def _unit(self, text: bytes) -> tuple[Ints, Floats]:
        terms = np.frombuffer(text, TERM)
        places = np.searchsorted(self._vocabulary, terms["bucket"])
        weights = terms["weight"] * self._rarity(self._holders[places] * (self._vocabulary[places] == terms["bucket"]))
        return terms["bucket"], weights / (np.sqrt(weights @ weights) + 1e-12)

    def _rarity(self, holders: Ints) -> Floats:
        return np.asarray(np.log((self._count + 2) / (holders + 1)) + 1)
