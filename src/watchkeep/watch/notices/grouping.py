"""Which symptoms are one fault, and who answers for each. Along a lineage path they gather furthest upstream."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from watchkeep.core import limits
from watchkeep.core.text import clip, inline
from watchkeep.core.time import DAY, HOUR
from watchkeep.core.view import View
from watchkeep.episodes.alerts import same_environment
from watchkeep.episodes.records import spelling_key
from watchkeep.graph.claims import holding, owners
from watchkeep.graph.entities import all_entities
from watchkeep.watch.lineage import FAR, Lineage
from watchkeep.watch.notices.symptoms import Symptom
from watchkeep.watch.records import Kind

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
    if not same_environment(origin.environment, effect.environment) or origin.cluster not in (None, effect.cluster):
        return False
    if origin.entity == effect.entity and len({origin.namespace, effect.namespace} - {None}) > 1:
        return False  # Two workloads that share a name.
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


_LABEL_CHARACTERS = 100


class Owner(NamedTuple):
    name: str | None = None
    entity: int | None = None
    """None for a team that only an alert's label names."""
    of: int | None = None
    """What it owns: the symptom's entity, or a neighbour."""


class Owners:
    def __init__(self, view: View, lineage: Lineage) -> None:
        self._view, self._lineage = view, lineage

    def of(self, symptoms: Sequence[Symptom]) -> list[Owner]:
        """For each: its entity's owner, else the team in its alert's label, else its namespace's or a neighbour's."""
        own = owners(self._view, {one.entity for one in symptoms if one.entity})
        found = {entity: self._owner(owner, entity) for entity, owner in own.items()}
        unowned = {one.entity for one in symptoms if one.entity and not one.team} - own.keys()
        found |= self._of_namespaces(unowned)
        found |= self._nearest(unowned - found.keys())
        return [
            self._labelled(one.team, one.entity)
            if one.team and one.entity not in own
            else found.get(one.entity or 0, Owner())
            for one in symptoms
        ]

    def _owner(self, owner: int, of: int | None) -> Owner:
        return Owner(self._view.names.text(owner), owner, of)

    def _of_namespaces(self, entities: set[int]) -> dict[int, Owner]:
        view = self._view
        claims = holding(view, subjects=entities, predicates=["part_of"]) if entities else []
        within = {
            c.subject: c.object for c in claims if c.object and view.names.text(c.object).startswith("namespace:")
        }
        owner_of = owners(view, within.values()) if within else {}
        return {
            entity: self._owner(owner_of[namespace], namespace)
            for member, namespace in within.items()
            if namespace in owner_of
            for entity in self._lineage.same(member) & entities
        }

    def _nearest(self, entities: set[int]) -> dict[int, Owner]:
        """Downstream before upstream. Most have an owner close by, so a short walk comes first."""
        found: dict[int, Owner] = {}
        for hops in (limits.WALK_HOPS, FAR):
            rest = entities - found.keys()
            walks = [self._lineage.reach(rest, "downstream", hops), self._lineage.reach(rest, "upstream", hops)]
            owner_of = owners(self._view, {node for walk in walks for reached in walk.values() for node in reached})
            for entity in rest:
                if owned := [pair for walk in walks for pair in walk[entity].items() if pair[0] in owner_of]:
                    nearest, _ = min(owned, key=lambda pair: pair[1])
                    found[entity] = self._owner(owner_of[nearest], nearest)
        return found

    def _labelled(self, label: str, of: int | None) -> Owner:
        label = label.removeprefix("team:")
        if team := self._teams.get(spelling_key(label)) or self._teams.get(_bare(label)):
            return self._owner(team, of)
        return Owner(f"team:{clip(inline(label), _LABEL_CHARACTERS)}", None, of)

    @cached_property
    def _teams(self) -> dict[str, int | None]:
        """By spelling. An id wins over a name or an alias, and those over a name without its "team"."""
        teams = [(team, self._view.names.number("entity", team.id)) for team in all_entities(self._view, "team")]
        names = {spelling_key(name): number for team, number in teams for name in (team.name, *team.aliases)}
        ids = {spelling_key(team.id.partition(":")[2]): number for team, number in teams}
        return {_bare(name): number for name, number in (names | ids).items()} | names | ids


def _bare(name: str) -> str:
    return spelling_key(name).removeprefix("team_").removesuffix("_team")
