"""The `depends_on` edges that one reader sees, fetched as they are needed and shared between many walks."""

from collections.abc import Collection, Iterable

from watchkeep.core import limits
from watchkeep.core.view import View
from watchkeep.graph.claims import holding
from watchkeep.graph.records import DEPENDS_ON
from watchkeep.graph.walk import Direction, through_apis

FAR = 100
"""Hops enough for any real pipeline."""

Distances = dict[int, int]
"""The hops to each entity reached, nearest first, from 0 for the start."""


class Lineage:
    """Of entities that are linked, the first to be named stands for all."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._same: dict[int, frozenset[int]] = {}
        self._next: dict[Direction, dict[int, list[int]]] = {"upstream": {}, "downstream": {}}

    def node(self, entity: int) -> int:
        return min(self.same(entity))

    def same(self, entity: int) -> frozenset[int]:
        if entity not in self._same:
            self.learn([entity])
        return self._same[entity]

    def learn(self, entities: Iterable[int]) -> None:
        """Look up the links of many entities at once, ahead of asking about each."""
        if new := set(entities) - self._same.keys():
            self._same |= self._view.linked_sets(new)

    def reach(
        self, starts: Collection[int], direction: Direction, hops: int = limits.WALK_HOPS
    ) -> dict[int, Distances]:
        """What lies within so many hops of each start. All the walks advance together, with one query a hop."""
        self.learn(starts)
        reached = {start: {self.node(start): 0} for start in starts}
        frontiers = {start: list(distances) for start, distances in reached.items()}
        for hop in range(1, hops + 1):
            edges = self._expand({node for frontier in frontiers.values() for node in frontier}, direction)
            for start, frontier in list(frontiers.items()):
                distances = reached[start]
                new = list(dict.fromkeys(far for near in frontier for far in edges[near] if far not in distances))
                if len(new) > (room := limits.WALK_ENTITIES + 1 - len(distances)):
                    self._view.degrade(f"a walk {direction} stopped at {limits.WALK_ENTITIES} entities")
                    new = new[:room]
                distances |= dict.fromkeys(new, hop)
                frontiers[start] = new
            if not (frontiers := {start: frontier for start, frontier in frontiers.items() if frontier}):
                break
        return reached

    def around(self, starts: Collection[int], direction: Direction, hops: int = limits.WALK_HOPS) -> Distances:
        """The hops from the nearest of several starts."""
        pairs = [pair for distances in self.reach(starts, direction, hops).values() for pair in distances.items()]
        nearest: Distances = {}
        for node, distance in sorted(pairs, key=lambda pair: pair[1]):
            nearest.setdefault(node, distance)
        return nearest

    def consumers(self, nodes: set[int]) -> dict[int, list[int]]:
        """The direct consumers of each, among the others."""
        edges = self._expand(nodes, "downstream")
        return {node: [consumer for consumer in edges[node] if consumer in nodes] for node in nodes}

    def ids(self, nodes: Iterable[int]) -> set[int]:
        """Every id of these things, for looking up the records about them."""
        return {entity for node in nodes for entity in self.same(node)}

    def _expand(self, nodes: set[int], direction: Direction) -> dict[int, list[int]]:
        edges = self._next[direction]
        if new := nodes - edges.keys():
            upstream = direction == "upstream"
            claims = holding(
                self._view,
                subjects=new if upstream else None,
                objects=None if upstream else new,
                predicates=[DEPENDS_ON],
            )
            claims += through_apis(self._view, new, upstream=upstream)
            pairs = [(claim.subject, claim.object) for claim in claims if claim.object]
            self.learn(entity for pair in pairs for entity in pair)
            edges |= {node: [] for node in new}
            for near, far in pairs if upstream else (pair[::-1] for pair in pairs):
                edges[self.node(near)].append(self.node(far))
        return edges
