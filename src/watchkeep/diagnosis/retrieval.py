"""From every closed episode to the few dozen that are worth a close look.

A long history is first cut by sketches: each incident as one bag of terms, searched like text.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.backing import backing
from watchkeep.diagnosis.cases import Case, Floats, Grid, Ints, Kind, Label, Live, Table, lay_out, stack, type_of
from watchkeep.diagnosis.line_matching import Match, match_lines
from watchkeep.diagnosis.similarity import Changes, Channel, Corpus, Fixed, Levels
from watchkeep.diagnosis.terms import BUCKETS, TERM, pack_terms

_PRIME = 7919
_MOST_CONSIDERED = 2000
_MOST_QUOTED = 3


def sketch(terms: bytes, troubles: str, entries: Table) -> bytes:
    """Words, lines of trouble, the largest moves, and rounded numbers and labels, each kind with the same weight."""
    words, lines = np.frombuffer(terms, TERM), np.frombuffer(pack_terms(troubles), TERM)
    moved = entries[np.argsort(-np.abs(entries["change"]), kind="stable")[: tuning.SKETCHED_CHANGES]]
    moved = moved[np.abs(moved["change"]) > tuning.STEADY_CHANGE]
    moves = moved["metric"].astype(np.int64) * 2 + (moved["change"] > 0)
    scalars = entries[entries["kind"] != Kind.WINDOW]
    magnitudes = 2 * np.round(np.log(np.abs(scalars["level"]) + 1e-9) * 2) + (scalars["level"] < 0)
    values = np.where(scalars["kind"] == Kind.LABEL, scalars["level"], magnitudes).astype(np.int64)
    return b"".join(
        [
            _section(words["bucket"], words["weight"]),
            _section(lines["bucket"], lines["weight"]),
            _section(moves + moved["entity"], np.abs(moved["change"])),
            _section(moves, np.abs(moved["change"])),
            _section(scalars["metric"] + _PRIME * values, np.ones(len(scalars))),
        ]
    )


def preselect(live: Live, troubles: str, cases: Sequence[Case]) -> Sequence[Case]:
    """At most a few hundred, in their own order. No one cause takes all the places."""
    affordable = 0 if troubles else tuning.MOST_VALUES // (len(live.fingerprint.names) + 1)
    room = min(max(affordable, tuning.LEAST_COMPARED), tuning.MOST_COMPARED)
    if len(cases) <= room:
        return cases
    own = np.frombuffer(sketch(pack_terms(live.text), troubles, live.fingerprint.entries), TERM)
    here = np.array([not case.subjects.isdisjoint(live.about) for case in cases]) if live.about else 0
    order = _best_first(_scores(own, [case.sketch for case in cases]) + tuning.SUBJECT_WEIGHT * here)[:_MOST_CONSIDERED]
    late = np.array(turns([cases[row].label for row in order.tolist()])) >= room // tuning.LEAST_CAUSES
    return [cases[row] for row in sorted(order[np.argsort(late, kind="stable")[:room]].tolist())]


def turns(labels: Iterable[Label | None]) -> list[int]:
    """For each, how many before it have the same cause."""
    seen: defaultdict[Label | None, Iterator[int]] = defaultdict(count)
    return [next(seen[label]) for label in labels]


def _best_first(scores: Floats) -> Ints:
    """Of equals, the later record comes first."""
    return len(scores) - 1 - np.argsort(-scores[::-1].round(9), kind="stable")


def _scores(own: Table, sketches: list[bytes]) -> Floats:
    terms, rows = stack(sketches, TERM)
    buckets, places = np.unique(own["bucket"], return_inverse=True)
    place_of = np.zeros(BUCKETS, np.int32)
    place_of[buckets] = np.arange(1, len(buckets) + 1)
    found = place_of[terms["bucket"]]
    rarity = np.log((len(sketches) + 1) / np.clip(np.bincount(found, minlength=len(buckets) + 1), 1, len(sketches)))
    weights = np.bincount(places + 1, own["weight"], len(buckets) + 1) * rarity
    return np.asarray(np.bincount(rows, weights[found] * terms["weight"], len(sketches)), float)


def _section(keys: Ints, weights: Floats) -> bytes:
    if not len(keys):
        return b""
    terms = np.empty(len(keys), TERM)
    terms["bucket"], terms["weight"] = keys % BUCKETS, weights / np.sqrt(weights @ weights)
    return terms.tobytes()


@dataclass(frozen=True)
class Candidates:
    cases: list[Case]
    labels: list[Label | None]
    """Each one's cause as it would be here."""
    grid: Grid
    channels: list[Channel]
    nearest_text: Case | None
    """What a plain search would have found."""
    matches: list[Match | None]
    """Where each one's unusual lines show now."""
    by_words: bool
    """There are neither signals nor lines to compare."""
    backing: Floats
    """The share of confidence that the evidence allows each."""


def retrieve(live: Live, cases: Sequence[Case]) -> Candidates:
    grid = lay_out(live, cases)
    terms = pack_terms(live.text)
    corpus, findings = Corpus([case.symptom for case in cases]), Corpus([case.findings for case in cases])

    def by_words(terms: bytes) -> Floats:
        by_symptom = corpus.cosines(terms)
        return by_symptom + tuning.FINDINGS_WEIGHT * findings.cosines(terms) * (1 - by_symptom)

    by_symptom, by_text = corpus.cosines(terms), by_words(terms)
    # A post-mortem has no looks, but it may quote the very line.
    for quote in _loudest_lines(live):
        by_text = np.maximum(by_text, by_words(pack_terms(quote)) * [not case.looks for case in cases])
    by_text += np.array([case.meaning for case in cases]) * (1 - by_text)
    backed = backing(live, cases, grid)
    by_text *= np.where(backed, 1, tuning.UNBACKED)
    text_richness = float(np.log1p(len(terms) / TERM.itemsize / tuning.TERMS_PER_SIGNAL))

    about = frozenset(live.about)
    rough = text_richness * by_text + tuning.SUBJECT_WEIGHT * np.array(
        [not about.isdisjoint(c.subjects) for c in cases]
    )
    for signals in signal_channels(grid):
        rough += 2 * signals.richness * signals.to_live() * signals.present[:-1]
    lines, lines_richness = match_lines(live, cases), tuning.LINES_RICHNESS
    matches = lines.matches if lines else [None] * len(cases)
    if lines:
        rough += lines_richness * np.where(lines.present[:-1], lines.pairs[-1, :-1], by_text)
    rows, labels = _shortlist(live, cases, matches, rough)

    chosen, grid = [cases[row] for row in rows], grid.rows(rows)
    texts = corpus.kernel([*(case.symptom for case in chosen), terms])
    texts[-1, :-1] = texts[:-1, -1] = by_text[rows]
    channels: list[Channel] = [
        Fixed(texts, np.ones(len(texts), bool), text_richness),
        *(measured := signal_channels(grid)),
    ]
    if lines:
        kept = [*rows, -1]
        both = np.outer(lines.present[kept], lines.present[kept])
        pairs = np.where(both, lines.pairs[np.ix_(kept, kept)], texts)
        channels.append(Fixed(pairs, np.ones(len(kept), bool), lines_richness))
    if about and any(case.subjects for case in chosen):
        channels.append(_subjects([*(case.subjects for case in chosen), about]))
    nearest = cases[_best_first(by_symptom)[0]] if by_symptom.any() else None
    matches = [matches[row] for row in rows]
    return Candidates(chosen, labels, grid, channels, nearest, matches, not (measured or lines), backed[rows])


def _loudest_lines(live: Live) -> list[str]:
    loudest = list(live.lines.loudness)[:_MOST_QUOTED]
    return [
        mark.text for entity in loudest for mark in live.lines.telling(entity)[:_MOST_QUOTED] if mark.kind != "gone"
    ]


def _relocate(case: Case, live: Live) -> Label | None:
    """A fault that struck another service, or something that it depends on, is sought in the same place here."""
    if case.label is None or case.label.entity is None:
        return case.label
    entity, fault = live.own_id(case.label.entity), case.label.fault
    elsewhere = live.surroundings.isdisjoint([entity, *map(live.own_id, case.subjects)])
    named = re.search(rf"(?<![\w-]){re.escape(entity.partition(':')[2])}(?![\w-])", live.text, re.IGNORECASE)
    if fault and case.subjects and live.subjects and elsewhere and not named:
        upstream = [other for subject in live.subjects for other in live.depends_on.get(subject, ())]
        subjects = live.subjects if case.label.entity in case.subjects else ()
        for group in (subjects, upstream, sorted(live.surroundings - {*live.subjects})):
            if alike := [other for other in group if type_of(other) == type_of(entity)]:
                return Label(max(alike, key=live.movement), fault)
    return Label(entity, fault)


def signal_channels(grid: Grid) -> list[Changes | Levels]:
    channels: list[Changes | Levels] = []
    _, changes = grid.changes
    if not np.isnan(changes[:-1]).all():
        channels.append(Changes(changes))
    scalars, levels = grid.levels
    if len(scalars):
        channels.append(Levels(levels, grid.live["kind"][scalars] == Kind.LABEL))
    return channels


def _shortlist(
    live: Live, cases: Sequence[Case], matches: Sequence[Match | None], rough: Floats
) -> tuple[list[int], list[Label | None]]:
    """The nearest, with a cap for each cause so that a frequent one cannot crowd out its rivals."""
    relocated: dict[tuple[Label | None, frozenset[str]], Label | None] = {}
    taken: Counter[Label | None] = Counter()
    chosen: dict[int, Label | None] = {}
    for row in _best_first(rough).tolist():
        case = cases[row]
        if (key := (case.label, case.subjects)) not in relocated:
            relocated[key] = _relocate(case, live)
        label = relocated[key]
        (struck, fault), match = case.label or (None, None), matches[row]
        if match and struck and fault and match.then in live.ids_of(struck):
            label = Label(live.own_id(match.now), fault)
        if taken[label] < tuning.MOST_PER_CAUSE:
            taken[label] += 1
            chosen[row] = label
            if len(chosen) == tuning.MOST_CANDIDATES:
                break
    return list(chosen), list(chosen.values())


def _subjects(subjects: list[frozenset[str]]) -> Fixed:
    distinct = list(dict.fromkeys(subjects))
    overlap = np.array([[len(one & other) / max(len(one | other), 1) for other in distinct] for one in distinct])
    places = [distinct.index(each) for each in subjects]
    return Fixed(overlap[np.ix_(places, places)], np.array([bool(each) for each in subjects]), tuning.SUBJECT_WEIGHT)
