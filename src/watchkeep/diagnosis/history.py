"""The closed episodes that a reader may learn from, kept ready between questions.

A history is a function of the visible records. Another view's history differs only in the episodes that changed
between the two, so one is made from the other by reading those again.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from watchkeep.core.view import View
from watchkeep.diagnosis.case_cache import all_cases, pages, read_cases
from watchkeep.diagnosis.cases import Case, Label
from watchkeep.diagnosis.queries import with_incidents
from watchkeep.episodes.models import Episode, TrackRecord, track_records
from watchkeep.episodes.reading import changed_since, load_episodes
from watchkeep.episodes.vocabulary import FAULTS, REASONS

KEPT = 3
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
        for page in pages([position for position in wanted if position not in known]):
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
    kept: deque[_Snapshot] = view.scoped_cache(_Snapshot, lambda: deque(maxlen=KEPT))
    head, renames = view.transaction.head, _renames(view)
    usable = (old for old in kept.copy() if old.position <= head.size and old.renames == renames)
    if (base := max(usable, key=lambda old: (old.position, old.at), default=None)) is None:
        base, latest = _Snapshot(renames), view.shifted(position=head.size, at=max(view.at, head.recorded_at))
        if _renames(latest) == renames:
            kept.append(base := base.updated(latest, (), all_cases(latest)))
    if not (changed := _changed(view, base)):
        return base
    fresh = base.updated(view, changed, read_cases(view, changed))
    if (view.position, view.at) >= (base.position, base.at):
        kept.append(fresh)
    return fresh


def _renames(view: View) -> list[dict[str, str]]:
    return [FAULTS.renames(view), REASONS.renames(view)]


def _changed(view: View, base: _Snapshot) -> list[int]:
    earlier, later = sorted((base.position, view.position))
    changed = changed_since(view.shifted(position=later), earlier) if earlier < later else set()
    if base.position:
        sql = "SELECT episode FROM episode_events WHERE happened > ? AND happened <= ?"
        if happened := view.db.column(sql, *sorted((base.at, view.at))):
            changed |= with_incidents(view.db, happened)
    return sorted(changed)
