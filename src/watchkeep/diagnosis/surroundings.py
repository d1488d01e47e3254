"""What the store itself knows about an incident: the samples, checks and changes upstream of its entities."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median
from typing import Any

from watchkeep.core.time import DAY, HOUR, MINUTE
from watchkeep.core.view import View
from watchkeep.feeds.changes import Change, read_changes
from watchkeep.feeds.checks import Check, latest_checks
from watchkeep.feeds.samples import Point, list_series, read_samples
from watchkeep.graph.claims import holding
from watchkeep.graph.records import DEPENDS_ON
from watchkeep.graph.walk import through_apis, walk

MOST_SERIES = 200
MOST_POINTS = 30
LEAST_BEFORE = 3
LOOK_BACKS = (2 * HOUR, 3 * DAY, 45 * DAY)
LEEWAY = 20 * MINUTE
"""A change that was reported this long after the onset may still have caused it."""
OPENING = HOUR
RECENT = 6 * HOUR
CHANGES_KEPT = 30 * DAY


@dataclass(frozen=True)
class Surroundings:
    anchors: Sequence[int]
    stands_for: dict[int, str]
    """Every entity reached, nearest first, and the id under which it and those linked to it are reported."""
    depends_on: dict[str, list[str]]
    changes: list[Change]
    checks: list[Check]
    onset: int


def survey(view: View, entities: Sequence[int], onset: int) -> Surroundings:
    reach = walk(view, entities, "upstream")
    nearest_first = [*entities, *reach.steps, *sorted(reach.stands_for)]
    view.names.fetch(nearest_first)
    stands_for = {entity: view.names.text(reach.stands_for[entity]) for entity in nearest_first}
    changes = read_changes(view.shifted(at=min(view.at, onset + LEEWAY)), stands_for, since=onset - CHANGES_KEPT)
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
        signals[around.stands_for[change.entity]][f"recent {change.kind}"] = change.time >= around.onset - RECENT
    for check in around.checks:
        if check.status not in ("skipped", "unchecked"):
            signals[around.stands_for[check.entity]][f"check {check.name}"] = check.status

    nearness = {entity: place for place, entity in enumerate(around.stands_for)}
    linked: defaultdict[tuple[str, str], list[int]] = defaultdict(list)
    for series in sorted(list_series(view, nearness), key=lambda series: (nearness[series.entity], series.metric)):
        if series.last >= around.onset - LOOK_BACKS[-1]:
            linked[around.stands_for[series.entity], series.metric].append(series.entity)
    opening = view.shifted(at=min(view.at, around.onset + OPENING))
    found = 0
    for (entity, metric), entities in linked.items():
        if window := _window(opening, entities, metric, around.onset):
            if (found := found + 1) > MOST_SERIES:
                view.degrade(f"only the {MOST_SERIES} nearest series were read")
                break
            signals[entity][metric] = window
    return dict(signals)


def _window(view: View, entities: list[int], metric: str, onset: int) -> dict[str, list[float]] | None:
    for look_back in LOOK_BACKS:
        points = read_samples(view, entities, metric, since=onset - look_back)
        if sum(time < onset for time, _ in points) >= 2 * LEAST_BEFORE:
            break
    return split_at(points, onset)


def split_at(points: list[Point], onset: int) -> dict[str, list[float]] | None:
    """With no point since the onset, as in a daily series, the latest one stands for now if it is not overdue."""
    if len(points) <= LEAST_BEFORE:
        return None
    start = sum(time < onset for time, _ in points)
    if start == len(points):
        start -= 1
        if onset - points[-1][0] > 2 * median(later[0] - earlier[0] for earlier, later in pairwise(points)):
            return None
    before, during = [value for _, value in points[:start]], [value for _, value in points[start:][:MOST_POINTS]]
    if len(before) < LEAST_BEFORE:
        return None
    # People and alerts notice late, so the points that already look like the incident are not taken as normal.
    normal, now = median(before[: max(LEAST_BEFORE, len(before) // 4)]), median(during)
    while len(before) > LEAST_BEFORE and 2 * abs(before[-1] - now) < abs(before[-1] - normal):
        before.pop()
    return {"before": before[-MOST_POINTS:], "during": during}
