"""From what the caller has (words, names, signals or an episode) to a live incident.

What the store itself knows is added: the samples, checks and changes upstream of its entities.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from statistics import median
from typing import Any, Literal, NamedTuple

from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.registry import Registry
from watchkeep.core.time import micros
from watchkeep.core.view import View
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Live, RawSignals, fingerprint
from watchkeep.diagnosis.terms import without_envelope
from watchkeep.episodes.reading import load_episode, load_episodes, signals_of
from watchkeep.feeds.changes import Change, read_changes
from watchkeep.feeds.checks import Check, latest_checks
from watchkeep.feeds.samples import Point, list_series, read_samples
from watchkeep.graph.claims import holding
from watchkeep.graph.entities import existing, find, named_in, resolve
from watchkeep.graph.records import DEPENDS_ON
from watchkeep.graph.walk import through_apis, walk


class Clue(NamedTuple):
    """Evidence for or against an entity as the place of the fault."""

    entity: str
    kind: Literal["trouble", "healthy", "change", "odds"]
    strength: float = 0.0
    """For trouble, from 0 to 1. For a change or other odds, the factor less one by which it raises them."""
    reason: str = ""
    records: tuple[int, ...] = ()


Watched = Callable[[Mapping[int, str], int], Iterable[Clue]]

WATCH = Registry[Callable[..., Any]]("WATCH")
"""What the watch, a higher layer, hands down: its `clues` about entities at a time, and a notice as a `question`."""

NAMED_TEXT = 2000
MOST_NAMED = 5


@dataclass(frozen=True)
class Question:
    symptom: str
    about: Sequence[str] = ()
    """Entity ids."""
    signals: RawSignals = field(default_factory=dict)
    onset: int | None = None
    """When it began. With this, or with no signals, the store's own samples, checks and changes are gathered."""
    own: Collection[int] = ()
    """The episodes that are this very incident, and so no precedent for it."""
    victims: Sequence[str] = ()
    """Further entities that show it. Suspects are sought upstream of them too."""
    midpoint: int | None = None
    """When half of its symptoms had begun."""
    watched: Watched | None = None
    """What the watch knows of some entities around a time."""
    applies: Callable[[Change], bool] = lambda _: True
    """Whether a change was made where the symptom is, and not in another environment."""

    def adding(self, other: "Question") -> "Question":
        return replace(
            self,
            symptom="\n".join(filter(None, (self.symptom, other.symptom))),
            about=list(dict.fromkeys([*self.about, *other.about])),
            signals=merged(self.signals, other.signals),
            watched=self.watched or other.watched,
        )


@dataclass(frozen=True)
class Surroundings:
    """What lies upstream of the entities with the symptom, the anchors."""

    anchors: Sequence[int]
    stands_for: dict[int, str]
    """Every entity reached, nearest first, and the id under which it and those linked to it are reported."""
    depends_on: dict[str, list[str]]
    changes: list[Change]
    checks: list[Check]
    onset: int


def asked(view: View, symptom: str, about: Iterable[str] = (), signals: RawSignals | None = None) -> Question:
    """An id that the store has never met is no error in `signals`, nor in `about` when it is in `signals` too."""
    given = signals or {}
    known = entity_numbers(view, given)
    ids = {name: name if name in known else _id_of(view, name) for name in given}
    entities = [ids[name] if name in ids else view.names.text(resolve(view, name)) for name in about]
    return Question(symptom, list(dict.fromkeys(entities)), merged(*({ids[name]: given[name]} for name in given)))


def about_episode(view: View, opening: Record) -> Question:
    episode = load_episode(view, opening)
    incident = load_episodes(view, filter(None, [position_of(episode.incident or "")]))
    relatives = [*episode.members, *(member for whole in incident.values() for member in whole.members)]
    own = {opening.position, *incident, *filter(None, map(position_of, relatives))}
    signals = signals_of(view, [opening.position])[opening.position]
    return Question(opening.text or "", episode.about, signals, micros(episode.occurred_at), own)


def observe(view: View, question: Question) -> tuple[Live, Surroundings, bool]:
    """The live incident, what lies upstream of it, and whether any of its signals came from the store."""
    numbers = entity_numbers(view, [*question.about, *question.signals])
    anchors = [numbers[entity] for entity in question.about or sorted(question.signals) if entity in numbers]
    if not question.about and not question.signals:
        anchors = list(islice(named_in(view, question.symptom[:NAMED_TEXT]), MOST_NAMED))
    around = survey(view, anchors, view.now - tuning.ASSUMED_AGE if question.onset is None else question.onset)
    gathered = gather_signals(view, around) if question.onset is not None or not question.signals else {}
    prints = fingerprint(merged(gathered, question.signals))
    live = Live(without_envelope(question.symptom), prints, view.at, tuple(question.about), around.depends_on)
    return live, around, bool(gathered)


def merged(*sets: RawSignals) -> dict[str, dict[str, Any]]:
    """The later take precedence."""
    signals: dict[str, dict[str, Any]] = {}
    for each in sets:
        for entity, metrics in each.items():
            signals.setdefault(entity, {}).update(metrics)
    return signals


def entity_numbers(view: View, ids: Iterable[str]) -> Mapping[str, int]:
    """Of those among these exact ids that exist for this reader."""
    numbers = view.names.numbers("entity", set(ids))
    known = existing(view, numbers.values())
    return {text: number for text, number in numbers.items() if number in known}


def linked_ids(view: View, ids: Iterable[str]) -> dict[str, list[str]]:
    """For each id that is linked to others, all of them in order, itself included."""
    sets = view.linked_sets(entity_numbers(view, ids).values())
    view.names.fetch(sets)
    return {view.names.text(one): sorted(map(view.names.text, same)) for one, same in sets.items() if len(same) > 1}


def _id_of(view: View, name: str) -> str:
    number = find(view, name)
    return view.names.text(number) if number else name


def survey(view: View, entities: Sequence[int], onset: int) -> Surroundings:
    reach = walk(view, entities, "upstream")
    nearest_first = [*entities, *reach.steps, *sorted(reach.stands_for)]
    view.names.fetch(nearest_first)
    stands_for = {entity: view.names.text(reach.stands_for[entity]) for entity in nearest_first}
    changes = read_changes(
        view.shifted(at=min(view.at, onset + tuning.LATE_CHANGE)), stands_for, since=onset - tuning.CHANGES_SEEN
    )
    return Surroundings(
        entities, stands_for, dependencies(view, stands_for), changes, latest_checks(view, stands_for), onset
    )


def dependencies(view: View, ids: Mapping[int, str]) -> dict[str, list[str]]:
    """What each of these entities depends on, among the others."""
    depends_on: defaultdict[str, list[str]] = defaultdict(list)
    for claim in holding(view, subjects=list(ids), predicates=[DEPENDS_ON]) + through_apis(view, ids, upstream=True):
        if claim.object and claim.object in ids:
            depends_on[ids[claim.subject]].append(ids[claim.object])
    return dict(depends_on)


def gather_signals(view: View, around: Surroundings) -> dict[str, dict[str, Any]]:
    """A window for each series, a label for each check, and for each kind of change whether there was one lately."""
    signals: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for change in around.changes:
        signals[around.stands_for[change.entity]][f"recent {change.kind}"] = (
            change.time >= around.onset - tuning.RECENT_CHANGE
        )
    for check in around.checks:
        if check.status not in ("skipped", "unchecked"):
            signals[around.stands_for[check.entity]][f"check {check.name}"] = check.status

    nearness = {entity: place for place, entity in enumerate(around.stands_for)}
    linked: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for series in sorted(list_series(view, nearness), key=lambda series: (nearness[series.entity], series.metric)):
        if series.last >= around.onset - tuning.LOOK_BACKS[-1]:
            linked[around.stands_for[series.entity], series.metric].append(series.entity)
    opening = view.shifted(at=min(view.at, around.onset + tuning.OPENING))
    found = 0
    for (entity, metric), entities in linked.items():
        if window := _window(opening, entities, metric, around.onset):
            if (found := found + 1) > tuning.MOST_SERIES:
                view.degrade(f"only the {tuning.MOST_SERIES} nearest series were read")
                break
            signals[entity][metric] = window
    return dict(signals)


def _window(view: View, entities: list[int], metric: str, onset: int) -> dict[str, list[float]] | None:
    for look_back in tuning.LOOK_BACKS:
        points = read_samples(view, entities, metric, since=onset - look_back)
        if sum(time < onset for time, _ in points) >= 2 * tuning.LEAST_POINTS:
            break
    return split_at(points, onset)


def split_at(points: list[Point], onset: int) -> dict[str, list[float]] | None:
    """With no point since the onset, as in a daily series, the latest one stands for now if it is not overdue."""
    if len(points) <= tuning.LEAST_POINTS:
        return None
    start = sum(time < onset for time, _ in points)
    if start == len(points):
        start -= 1
        if onset - points[-1][0] > 2 * median(later[0] - earlier[0] for earlier, later in pairwise(points)):
            return None
    before, during = (
        [value for _, value in points[:start]],
        [value for _, value in points[start:][: tuning.MOST_POINTS]],
    )
    if len(before) < tuning.LEAST_POINTS:
        return None
    # People and alerts notice late, so the points that already look like the incident are not taken as normal.
    normal, now = median(before[: max(tuning.LEAST_POINTS, len(before) // 4)]), median(during)
    while len(before) > tuning.LEAST_POINTS and 2 * abs(before[-1] - now) < abs(before[-1] - normal):
        before.pop()
    return {"before": before[-tuning.MOST_POINTS :], "during": during}
