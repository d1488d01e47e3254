"""Which notes stand next to which, and whether that means anything."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from watchkeep.recall.entries import Numbers, Scores

# How many chance overlaps it takes to outweigh the assumption that a thread hangs together.
_PRIOR_OVERLAPS = 8
# Neighbours that share this many times the words that strangers share are fully trusted.
_COHERENT = 1.5
_UNRELATED = 1.1


@dataclass(frozen=True)
class Threads:
    """Arrays by note. A missing neighbour is the number of notes, one past the last."""

    number: Numbers
    """Of the note's thread. A note with no thread has 0."""
    neighbours: Numbers
    """Four rows: the note before, the one after, two before and two after."""
    trust: Scores
    """From 0, where a thread's notes are unrelated or there is no thread, to 1."""


def find_threads(column: Callable[[str], NDArray[Any]], times: Numbers) -> Threads | None:
    """The threads among these notes, each in order of occurrence; None if no note has a neighbour."""
    count, thread = len(times), column("thread")
    if not len(threaded := thread.nonzero()[0]):
        return None
    order = threaded[np.lexsort((times[threaded], thread[threaded]))]
    names = thread[order]
    continues = names[1:] == names[:-1]
    if not continues.any():
        return None
    earlier, later = order[:-1][continues], order[1:][continues]
    before, after = np.full((2, count + 1), count)
    before[later], after[earlier] = earlier, later
    number = np.zeros(count, np.intp)
    number[order] = np.cumsum(np.append(True, ~continues))
    trust = _trust(column("length"), column("sketch"), earlier, later, number)
    return Threads(number, np.stack([before, after, before[before], after[after]])[:, :count], trust)


def _trust(length: Numbers, sketch: Numbers, earlier: Numbers, later: Numbers, number: Numbers) -> Scores:
    """Compares the words that neighbours share with those that notes far apart share, thread by thread."""
    by_length = np.argsort(length[earlier], kind="stable")
    earlier, later = earlier[by_length], later[by_length]
    sketches, others = sketch[later], sketch[earlier]
    size = int(number.max()) + 1

    def overlaps(shift: int) -> Scores:
        same = (sketches == np.roll(others, shift, axis=0)) & (sketches > 0)
        return np.bincount(number[later], same.sum(axis=1), size).astype(np.float64)

    # Overlap grows with length, so each neighbour is swapped for a stranger of about its length.
    step = len(later) // 32 + 2
    near, far = overlaps(0), (overlaps(step) + overlaps(-step)) / 2
    overall = (near.sum() + _PRIOR_OVERLAPS * 2) / (far.sum() + _PRIOR_OVERLAPS)
    lift = (near + 4 * _PRIOR_OVERLAPS * overall) / (far + 4 * _PRIOR_OVERLAPS)
    trust = np.clip((lift - _UNRELATED) / (_COHERENT - _UNRELATED), 0, 1)
    return np.asarray(np.where(np.bincount(number[later], minlength=size) > 0, trust, 0)[number])
