"""Matching incidents by their unusual lines: a precedent's struck entity against each live entity of its type."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum
from typing import NamedTuple

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Case, Floats, Live, Mask, type_of
from watchkeep.diagnosis.similarity import Corpus
from watchkeep.diagnosis.unusual import Lines, Mark

MOST_SIGNS = 12


class Match(NamedTuple):
    """The entity that showed a past incident, and the live one that looks most like it."""

    then: str
    now: str


@dataclass(frozen=True)
class LineMatches:
    pairs: Floats
    """The similarity of all pairs. The live incident is the last row."""
    present: Mask
    matches: list[Match | None]


def match_lines(live: Live, cases: Sequence[Case]) -> LineMatches | None:
    """None unless both the live incident and a past one have text."""
    past = [case.lines or Lines() for case in cases]
    if not live.lines.looks or not any(lines.looks for lines in past):
        return None
    witnesses = [_witness(live, case, lines) for case, lines in zip(cases, past, strict=True)]
    ours, count = list(live.lines.signatures), len(cases)
    texts = [lines.signatures.get(witness or "", b"") for lines, witness in zip(past, witnesses, strict=True)]
    texts += live.lines.signatures.values()
    corpus = Corpus([lines.whole for lines in past if lines.looks], tuning.LINE_RARITY)
    sizes = np.array([corpus.size(text) for text in texts]) + 1e-9
    # A cosine does not see that one has a single unusual line and the other a page of them.
    alike = corpus.kernel(texts) * (np.minimum.outer(sizes, sizes) / np.maximum.outer(sizes, sizes)) ** tuning.BY_SIZE

    pairs = np.zeros((count + 1, count + 1))
    pairs[:-1, :-1] = alike[:count, :count]
    matches: list[Match | None] = [None] * count
    # An entity stands out by its own lines, or by the blame that others pass to it.
    loudness = np.array([live.lines.loudness.get(entity, 0.0) for entity in ours])
    prominence = np.sqrt(np.maximum(*(each / each.max(initial=1e-9) for each in (sizes[count:], loudness))))
    for row, witness in enumerate(witnesses):
        if witness:
            types = {type_of(one) for one in live.ids_of(witness)}
            fits = alike[row, count:] * prominence * [type_of(entity) in types for entity in ours]
            pairs[row, -1] = pairs[-1, row] = fits.max(initial=0)
            matches[row] = Match(witness, ours[fits.argmax()]) if fits.any() else None
    wholes = corpus.kernel([lines.whole for lines in (*past, live.lines)])
    present = np.array([bool(lines.looks) for lines in (*past, live.lines)])
    return LineMatches((1 - tuning.CONTEXT) * pairs + tuning.CONTEXT * wholes, present, matches)


def _witness(live: Live, case: Case, lines: Lines) -> str | None:
    """The entity that was struck or, if nothing points at that one, the entity that showed it most."""
    struck = live.ids_of(case.label.entity) if case.label and case.label.entity else ()
    return next((one for one in (*struck, *lines.loudness) if one in lines.signatures), None)


class Sign(NamedTuple):
    """A line of one cause's nearest precedent."""

    mark: Mark
    entity: str
    """Where it would show now."""
    shown: bool | None
    """Whether it does. None if that look was not taken."""
    live: Mark | None
    """The line that shows it."""


def signs(live: Live, case: Case, match: Match | None, unlike: tuple[Case, Match | None] | None = None) -> list[Sign]:
    """A precedent's telling lines, without those that a look-alike had too, each held against the live incident."""
    if not case.lines or not match:
        return []
    rival, its = unlike or (None, None)
    theirs = rival.lines.marks.get(its.then, ()) if rival and rival.lines and its else ()
    if unlike and not theirs:
        return []
    shared, ours, found = {term for mark in theirs for term in mark.terms}, live.lines.marks.get(match.now, ()), []
    for mark in case.lines.telling(match.then)[:MOST_SIGNS]:
        own = {term: weight for term, weight in mark.terms.items() if term not in shared}
        if (total := fsum(own.values())) >= tuning.DISTINCT * fsum(mark.terms.values()):
            held = [fsum(own[term] for term in own.keys() & one.terms.keys()) for one in ours]
            best = ours[held.index(max(held))] if max(held, default=0) >= total / 2 else None
            looked = mark.line.look in live.lines.looks.get(match.now, ())
            found.append(Sign(mark, match.now, True if best else False if looked else None, best))
    return found
