"""The closed episodes that a reader may learn from, kept ready between questions and cached between processes.

Two views' histories differ only in the episodes that changed between them, so one is made from the other by reading
those again. A cached row that is missing, outdated or damaged is read from the log instead.
"""

import json
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from io import BytesIO

from pydantic_core import from_json, to_json

from watchkeep.core.backends.database import Row
from watchkeep.core.errors import Unavailable
from watchkeep.core.index import sealed
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.core.time import micros
from watchkeep.core.view import View, fill_cache
from watchkeep.diagnosis import queries
from watchkeep.diagnosis.cases import Case, Label, fingerprints
from watchkeep.diagnosis.looks import pack_seen, read_signals, troubles
from watchkeep.diagnosis.retrieval import sketch
from watchkeep.diagnosis.terms import pack_terms, without_envelope
from watchkeep.episodes import queries as episode_queries
from watchkeep.episodes.models import Episode, TrackRecord, track_records
from watchkeep.episodes.reading import load_episodes, merge_signals, signals_by_record
from watchkeep.episodes.signals import measured_entities
from watchkeep.episodes.vocabulary import FAULTS, REASONS

PAGE = 50
LEAST_BACKLOG = 20
"""A read that met fewer uncached episodes leaves them so, rather than wait for its turn to write."""

# Raise it with any change to what a case holds: its terms, its fingerprint, its lines or its sketch.
_REVISION = 4
SNAPSHOTS = 3
"""More than one, so that a reader whose snapshot is a little behind another thread's still has one to start from."""


@dataclass(frozen=True)
class _Snapshot:
    """What threads share. `episodes` and `tallies` fill up as they are asked for."""

    renames: list[dict[str, str]]
    position: int = 0
    at: int = 0
    by_position: Mapping[int, Case] = field(default_factory=dict)
    by_label: Mapping[Label | None, frozenset[int]] = field(default_factory=dict)
    episodes: dict[int, Episode] = field(default_factory=dict)
    tallies: dict[frozenset[Label], list[TrackRecord]] = field(default_factory=dict)

    @cached_property
    def cases(self) -> list[Case]:
        return list(map(self.by_position.__getitem__, sorted(self.by_position)))

    def updated(self, view: View, stale: Collection[int], fresh: Mapping[int, Case]) -> "_Snapshot":
        cases, episodes = dict(self.by_position), self.episodes.copy()
        touched = {cases.pop(position).label for position in stale if position in cases}
        for position in stale:
            episodes.pop(position, None)
        cases.update(fresh)
        added: defaultdict[Label | None, set[int]] = defaultdict(set)
        for case in fresh.values():
            added[case.label].add(case.position)
        touched.update(added)
        gone = frozenset(stale)
        regrouped = {label: self.by_label.get(label, frozenset()) - gone | added[label] for label in touched}
        tallies = {labels: tally for labels, tally in self.tallies.copy().items() if labels.isdisjoint(touched)}
        return _Snapshot(self.renames, view.position, view.at, cases, {**self.by_label, **regrouped}, episodes, tallies)


class History:
    def __init__(self, view: View) -> None:
        self._view, self._snapshot = view, _snapshot(view)
        self.by_position, self.cases = self._snapshot.by_position, self._snapshot.cases

    def episodes(self, positions: Iterable[int]) -> list[Episode]:
        """The episodes behind these cases."""
        wanted, known = list(positions), self._snapshot.episodes
        for page in _pages([position for position in wanted if position not in known]):
            known.update(load_episodes(self._view, page))
        return [known[position] for position in wanted]

    def episode(self, position: int) -> Episode:
        return self.episodes([position])[0]

    def track_records(self, labels: frozenset[Label], without: Collection[int] = ()) -> list[TrackRecord]:
        """Of every fix tried for these causes."""
        tallies = self._snapshot.tallies
        if labels in tallies and self.by_position.keys().isdisjoint(without):
            return tallies[labels]
        positions = {position for label in labels for position in self._snapshot.by_label[label]}
        records = track_records(self.episodes(sorted(positions.difference(without))))
        return tallies.setdefault(labels, records) if positions.isdisjoint(without) else records


def _snapshot(view: View) -> _Snapshot:
    kept: deque[_Snapshot] = view.scoped_cache(_Snapshot, lambda: deque(maxlen=SNAPSHOTS))
    head, renames = view.transaction.head, _renames(view)
    usable = (old for old in kept.copy() if old.position <= head.size and old.renames == renames)
    if (base := max(usable, key=lambda old: (old.position, old.at), default=None)) is None:
        base, latest = _Snapshot(renames), view.shifted(position=head.size, at=max(view.at, head.recorded_at))
        if _renames(latest) == renames:
            kept.append(base := base.updated(latest, (), _all_cases(latest)))
    times = (base.at if base.position else view.at, view.at)
    if not (changed := sorted(episode_queries.changed_between(view.db, (base.position, view.position), times))):
        return base
    fresh = base.updated(view, changed, _read_cases(view, changed))
    if (view.position, view.at) >= (base.position, base.at):
        kept.append(fresh)
    return fresh


def _renames(view: View) -> list[dict[str, str]]:
    return [FAULTS.renames(view), REASONS.renames(view)]


def _all_cases(view: View) -> dict[int, Case]:
    """Every case, for a view of the log's end."""
    lacking, renames = episode_queries.last_changes(view.db), queries.vocabulary_changes(view.db)
    renamed = max(renames, default=0)
    # The rows have every rename applied, so they are of no use to a reader from whom one is hidden.
    usable = not view.restricted or len(view.records(renames)) == len(renames)
    sees = cache(lambda gates: view.sees(*json.loads(gates)))
    cases = {}
    for row in queries.cached_cases(view.db, _REVISION) if usable else ():
        episode, position, _, gates, outline = row[:5]
        current = episode in lacking and position >= max(lacking[episode], renamed)
        if current and row == sealed(*row[:-1]) and sees(gates):
            del lacking[episode]
            if outline:
                cases[episode] = _decode(row)
    backlog = sorted(lacking)
    cases |= _read_cases(view, backlog)
    if len(backlog) >= LEAST_BACKLOG and not view.restricted:
        for page in _pages(backlog):
            _cache(view, page, cases)
    return cases


def cache_episodes(store: Store, writer: Principal, positions: Sequence[int]) -> None:
    # A row is the whole episode, whoever closed it.
    session = Session(store, replace(writer, domains=None))
    with suppress(Unavailable):
        for page in _pages(positions):
            with session.read() as view:
                _cache(view, page, _read_cases(view, page))


def _cache(view: View, episodes: Sequence[int], cases: Mapping[int, Case]) -> None:
    rows = [
        sealed(episode, view.position, _REVISION, gates, *_encode(cases.get(episode)))
        for episode, gates in _gates(view, episodes).items()
    ]
    fill_cache(view, partial(queries.replace_cases, rows))


def _gates(view: View, episodes: Sequence[int]) -> dict[int, str]:
    """The entities and domains that a reader must hold for nothing of each episode, or its members, to be hidden."""
    chains = {episode: {episode} for episode in episodes}
    for incident, member in episode_queries.joins(view.db, episodes):
        chains.get(incident, set()).add(member)
    openings = list(set().union(*chains.values()))
    following = [(row.episode, row.position) for row in episode_queries.events_of(view.db, openings)]
    records = view.records({*openings, *(position for _, position in following)})
    entities: defaultdict[int, set[int]] = defaultdict(set)
    domains: defaultdict[int, set[int]] = defaultdict(set)
    for opening, position in [*zip(openings, openings, strict=True), *following]:
        if record := records.get(position):
            entities[opening].update(record.about, record.needs, measured_entities(record))
            domains[opening].update(record.domains)
    return {
        episode: json.dumps([sorted({n for opening in chain for n in each[opening]}) for each in (entities, domains)])
        for episode, chain in chains.items()
    }


def _encode(case: Case | None) -> tuple[bytes, ...]:
    if case is None:
        return (b"",) * 6
    outline = [case.occurred_at, case.label, sorted(case.subjects), list(case.labels.items()), case.discriminator]
    sizes = [(entity, len(packed)) for entity, packed in case.looks.items()]
    looks = b"".join(case.looks.values())
    return to_json([*outline, sizes, case.look_records]), case.symptom, case.findings, case.signals, case.sketch, looks


def _decode(row: Row) -> Case:
    episode, _, _, _, outline, symptom, findings, signals, sketch, packed, _ = row
    occurred_at, cause, subjects, labels, discriminator, sizes, held = from_json(outline)
    label, about = Label(*cause) if cause else None, frozenset(subjects)
    stream = BytesIO(packed)
    looks = {entity: stream.read(size) for entity, size in sizes}
    return Case(
        episode, occurred_at, label, about, symptom, findings, signals, dict(labels), discriminator, sketch, looks, held
    )


def _pages(positions: Sequence[int]) -> Iterator[Sequence[int]]:
    return (positions[start : start + PAGE] for start in range(0, len(positions), PAGE))


def _read_cases(view: View, positions: Sequence[int]) -> dict[int, Case]:
    """Those among these episodes that teach something."""
    return {case.position: case for page in _pages(positions) for case in _read_page(view, page)}


def label_of(episode: Episode) -> Label | None:
    """An entity with prose is no label: two stories about one entity need not be one cause."""
    cause = episode.cause
    if cause is None:
        return None
    return Label(cause.entity, cause.fault) if cause.fault or not cause.description else None


def _teaches(episode: Episode) -> bool:
    """An alert that merely recovered teaches nothing, and a cause that proved wrong must not be offered again."""
    explained = episode.kind == "incident" or (episode.cause is not None and episode.kind != "mission")
    return episode.precedent and explained and episode.reason != "wrong_diagnosis"


def _read_page(view: View, positions: Sequence[int]) -> Iterator[Case]:
    episodes = {position: each for position, each in load_episodes(view, positions).items() if _teaches(each)}
    by_record = signals_by_record(view, episodes)
    signals = {position: merge_signals(own.values()) for position, own in by_record.items()}
    for (position, episode), prints in zip(episodes.items(), fingerprints([signals[p] for p in episodes]), strict=True):
        cause = episode.cause
        subjects, symptom = frozenset(episode.about or signals[position]), pack_terms(without_envelope(episode.summary))
        seen = read_signals(signals[position])
        findings = pack_terms("\n".join(filter(None, (cause.fault, cause.description))) if cause else "")
        yield Case(
            position,
            micros(episode.occurred_at),
            label_of(episode),
            subjects,
            symptom,
            findings,
            signals=prints.entries.tobytes(),
            labels=prints.labels,
            discriminator=episode.discriminator,
            sketch=sketch(symptom + findings, troubles(seen), prints.entries),
            looks={entity: pack_seen(lines) for entity, lines in seen.items()},
            look_records={
                entity: {
                    look: record
                    for record, held in by_record[position].items()
                    for look, value in held.get(entity, {}).items()
                    if isinstance(value, str)
                }
                for entity in seen
            },
        )
