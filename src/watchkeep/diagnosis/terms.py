"""Text as weighted terms, packed so that many texts can be compared at once."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import log
from zlib import crc32

import numpy as np

from watchkeep.core.words import stems
from watchkeep.diagnosis import tuning

TERM = np.dtype([("bucket", "u4"), ("weight", "f4")])
BUCKETS = 2**20

# Times, addresses, measurements and generated ids differ between two runs of one failure. Status codes do not.
_VOLATILE = re.compile(
    r"\b\d{4}-\d\d-\d\d(?:t\d\d)?|(?<!\d)\d++(?:[:.,]\d+)+z?|\b(?=[a-z]*\d[a-z\d]*?[a-z]\d|[a-f]*\d{5})[a-z\d]{5,64}\b",
    re.IGNORECASE,
)
# What a webhook says whatever the failure: its keys, its links, and the fields that route it.
_ENVELOPE = re.compile(
    r'"(?:receiver|status|state|version|group_?key|fingerprint|severity|priority|urgency|prometheus|\w*(?:type|action))"'
    r'\s*:\s*"(?!\d{3}")(?:[^"\\]|\\.)*+"|"[\w.-]+"\s*:\s*(?:null|true|false|\d\b)?|"https?://[^"\s]*"',
    re.IGNORECASE,
)
_TOKEN = re.compile(r"\w+")
_FILLER = {
    *stems("a an and are as at be been by for from had has have in is it its of on or our that the this to"),
    *stems("was we were with"),
}
_SHORT_FORMS = {"conn": "connection", "db": "database", "err": "error", "mem": "memory", "req": "request"}
_IN_FULL = {short: stems(full)[0] for short, full in _SHORT_FORMS.items()}


def code(text: str) -> int:
    """A number for a text that is the same in every process, so that nothing depends on what was loaded first."""
    return crc32(text.encode(errors="replace"))


def key_words(text: str) -> list[str]:
    """The stems of a text, without fillers. Small words that give a trend, such as "not" and "down", stay."""
    return [_IN_FULL.get(stem, stem) for stem in stems(text) if stem not in _FILLER]


def without_envelope(text: str) -> str:
    """Of JSON, whole or cut short, only the values that describe the failure, each once. Other text stays as it is."""
    if not re.search(r'\{\s*"[\w.-]+"\s*:', text):
        return text
    values = (line.strip(' \t"{}[],') for line in _ENVELOPE.sub("\n", text).splitlines())
    return "\n".join(dict.fromkeys(filter(None, values)))


def pack(weights: Mapping[str, float]) -> bytes:
    buckets = {code(term) % BUCKETS: weight for term, weight in sorted(weights.items())}
    return np.array(sorted(buckets.items()), TERM).tobytes()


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


def _terms(line: str) -> Iterator[tuple[str, float]]:
    """Each word, each compound such as `CrashLoopBackOff` both whole and in parts, and each adjacent pair."""
    chain = []
    for parts in filter(None, map(key_words, _TOKEN.findall(line))):
        yield from ((part, (tuning.NUMBER_WEIGHT if part.isdigit() else 1) / len(parts) ** 0.5) for part in parts)
        if len(parts) > 1:
            yield " ".join(parts), 1
        if not parts[0].isdigit():
            chain.append(" ".join(parts))
    yield from ((" ".join(pair), 1) for pair in pairwise(chain))
