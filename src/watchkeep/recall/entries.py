"""What the index keeps of a text: one fixed-size entry, and a posting for each of its terms."""

import struct
from collections.abc import Collection
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from watchkeep.core.words import count_terms, label
from watchkeep.recall.dates import years_in

Rows = NDArray[np.void]
Numbers = NDArray[np.intp]
Scores = NDArray[np.float64]
Mask = NDArray[np.bool_]

SKETCH_BYTES = 16
TRAITS = np.dtype(
    [
        ("thread", "<i8"),  # 0 for none
        ("length", "<u2"),
        ("first_year", "<u2"),  # of those that the text mentions; 0 for none
        ("last_year", "<u2"),
        ("asks", "?"),
        ("sketch", "u1", (SKETCH_BYTES,)),  # a min-hash of the terms, to tell how alike two texts are
    ]
)
OCCURRENCE = np.dtype(
    [
        ("entry", "<u4"),
        ("count", "u1"),
        ("role", "u1"),  # SPOKEN, or the length of the title that the term stands in, or 0
    ]
)
POSTING = np.dtype([("term", "<i8"), *OCCURRENCE.descr])
SPOKEN = 255

_pack_traits = struct.Struct(f"<qHHH?{SKETCH_BYTES}s").pack
_pack_posting = struct.Struct("<qIBB").pack
_LONGEST_TITLE = 120
_CLOSING_CHARACTERS = 160


def describe(
    entry: int, text: str, thread: str | None, speaker: str | None, labels: Collection[int] = ()
) -> tuple[bytes, bytes]:
    """A text's packed TRAITS and POSTINGs."""
    counts, length = count_terms(text)
    sketch = bytearray(SKETCH_BYTES)
    for term in sorted(counts):
        sketch[term % SKETCH_BYTES] = term // SKETCH_BYTES % 255 + 1
    roles: dict[int, int] = {}
    title, _, body = text.strip().partition("\n")
    if body and len(title) <= _LONGEST_TITLE:
        title_terms, title_length = count_terms(title)
        roles = dict.fromkeys(title_terms, min(title_length, SPOKEN - 1))
    if speaker:
        name, _ = count_terms(speaker)
        counts.update(name)
        roles.update(dict.fromkeys(name, SPOKEN))
    if labels:
        counts.update(labels)
    years = years_in(text) or [0]
    asks = "?" in text[-_CLOSING_CHARACTERS:]
    traits = _pack_traits(
        label("thread", thread) if thread else 0, min(length, 65_535), min(years), max(years), asks, sketch
    )
    times = [count if count < 255 else 255 for count in counts.values()]
    return traits, b"".join(map(_pack_posting, counts, repeat(entry), times, map(roles.get, counts, repeat(0))))
