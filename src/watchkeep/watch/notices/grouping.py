"""Which symptoms are one fault. Those along a lineage path gather at the one furthest upstream."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence

from watchkeep.core.time import DAY, HOUR
from watchkeep.watch.notices.symptoms import Kind, Symptom

# A run or a test that failed in its own right, or a warning of something else, is no mere effect.
_STAND_ALONE: frozenset[Kind] = frozenset({"error", "failure", "warning", "unchecked", "precursor"})
_EXPLAIN_NOTHING: frozenset[Kind] = frozenset({"warning", "unchecked", "precursor"})
# An origin can show after its effects, as silence does. One that is much older is another matter.
_ORIGIN_LATER, _ORIGIN_EARLIER = 6 * HOUR, 2 * DAY
# Data is loaded in batches, so a fault takes a day to spread. Alerts follow their cause at once.
_ALERT_APART = HOUR

Rank = tuple[bool, int, int, int]
"""Of two symptoms that explain each other, the lower is the origin: the more severe, then the earlier."""


def group(symptoms: Sequence[Symptom], upstream: Sequence[Mapping[int, int]]) -> dict[int, list[int]]:
    """For the index of each origin, the indexes of its effects.

    `upstream[i]` gives the hops to each other symptom that lies upstream of symptom i, or on the same entity.
    A skipped run is never an origin, and is an effect of every failure that stopped it.
    """
    ranks = [(one.kind not in _STAND_ALONE, -one.severity, one.since, index) for index, one in enumerate(symptoms)]
    above = _through_skipped(symptoms, upstream)
    skipped = {symptom.entity for symptom in symptoms if symptom.kind == "skipped"}

    def absorbs(origin: int, effect: int) -> bool:
        return origin in above[effect] and _explains(symptoms[origin], symptoms[effect], skipped)

    parents: dict[int, int] = {}
    for index, symptom in enumerate(symptoms):
        if symptom.kind == "precursor":
            # One that was set off by a symptom of the same entity adds to that symptom's notice.
            same = [other for other, hops in above[index].items() if not hops and symptoms[other].kind != "precursor"]
            if triggers := [other for other in same if symptoms[other].since == symptom.since]:
                parents[index] = triggers[0]
        elif symptom.kind not in _STAND_ALONE and symptom.kind != "skipped":
            candidates = [
                (index in above[other], hops, ranks[other])
                for other, hops in above[index].items()
                if absorbs(other, index) and (ranks[other] < ranks[index] or not absorbs(index, other))
            ]
            if candidates:
                parents[index] = min(candidates)[2][-1]
    origins = {index: _origin(index, parents, ranks) for index, one in enumerate(symptoms) if one.kind != "skipped"}
    groups: dict[int, list[int]] = {origin: [] for origin in sorted(set(origins.values()))}
    for index, symptom in enumerate(symptoms):
        causes = _blockers(symptom, above[index], symptoms) if symptom.kind == "skipped" else [index]
        for origin in {origins[cause] for cause in causes} - {index}:
            groups[origin].append(index)
    return groups


def _through_skipped(symptoms: Sequence[Symptom], upstream: Sequence[Mapping[int, int]]) -> list[dict[int, int]]:
    """The same without the skipped runs, each of which passes on whatever lies upstream of it."""
    skipped = {index for index, symptom in enumerate(symptoms) if symptom.kind == "skipped"}
    above = [{other: hops for other, hops in own.items() if other not in skipped} for own in upstream]
    below = defaultdict(list)
    for index, own in enumerate(upstream):
        for other in skipped.intersection(own):
            below[other].append(index)
    queue = deque((index, other) for index in sorted(skipped) for other in above[index])
    while queue:
        between, other = queue.popleft()
        for index in below[between]:
            if other != index and other not in above[index]:
                above[index][other] = upstream[index][between] + above[between][other]
                queue.append((index, other))
    return above


def _explains(origin: Symptom, effect: Symptom, skipped: Collection[int | None] = ()) -> bool:
    """Whether the origin plausibly accounts for the effect: no less severe, in the same place, and near in time."""
    if origin.kind in _EXPLAIN_NOTHING or origin.severity < effect.severity:
        return False
    if origin.historical and not effect.historical:
        return False
    # What names no cluster may serve them all.
    if origin.environment != effect.environment or origin.cluster not in (None, effect.cluster):
        return False
    if effect.kind == "alert":
        return abs(effect.since - origin.since) <= _ALERT_APART
    if effect.entity in skipped and origin.kind in ("error", "failure"):
        return True  # It cannot catch up while the failure stops it from running.
    return -_ORIGIN_LATER <= effect.since - origin.since <= _ORIGIN_EARLIER


def _origin(index: int, parents: Mapping[int, int], ranks: Sequence[Rank]) -> int:
    """Follow the parents up. In a cycle, the earliest symptom is the origin."""
    path: dict[int, int] = {}
    while index in parents and index not in path:
        path[index] = len(path)
        index = parents[index]
    return min(list(path)[path[index] :], key=ranks.__getitem__) if index in path else index


def _blockers(skipped: Symptom, above: Iterable[int], symptoms: Sequence[Symptom]) -> list[int]:
    """The failures upstream or, with none, whatever else is wrong there."""
    failures = [other for other in above if symptoms[other].kind in ("error", "failure")]
    return failures or [other for other in above if _explains(symptoms[other], skipped)]
