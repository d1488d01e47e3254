"""A bounded walk along the facts that hold, a hop at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from watchkeep.core import limits
from watchkeep.core.view import View
from watchkeep.graph.claims import Claim, holding, in_pages
from watchkeep.graph.records import CONSUMES_API, DEPENDS_ON, PROVIDES_API

Direction = Literal["upstream", "downstream"]
"""Upstream goes from a fact's subject to its object: from a model to what it depends on."""


class Step(NamedTuple):
    entity: int
    hops: int
    parent: int
    claim: Claim


@dataclass
class Reach:
    steps: dict[int, Step] = field(default_factory=dict)
    """One for each thing reached, nearest first. The starting points have none."""
    stands_for: dict[int, int] = field(default_factory=dict)
    """Every id seen, the starting points and linked ids included, and the one that represents it."""
    cut: bool = False
    """There was more beyond a limit."""


def walk(
    view: View,
    starts: Iterable[int],
    direction: Direction,
    *,
    predicates: Collection[str] | None = (DEPENDS_ON,),
    hops: int = limits.WALK_HOPS,
    limit: int = limits.WALK_ENTITIES,
    observed: bool = False,
) -> Reach:
    reach = Reach()
    frontier = list(starts)
    linked = view.linked_sets(frontier)
    for start in reversed(frontier):
        reach.stands_for |= dict.fromkeys(linked[start], start)
    for hop in range(1, hops + 2):
        pages, frontier = _edges(view, frontier, direction, predicates, observed), []
        for page in pages:
            edges = [edge for edge in page if edge[1] not in reach.stands_for]
            linked = view.linked_sets(far for _, far, _ in edges)
            for near, far, claim in edges:
                if far in reach.stands_for:
                    continue
                if hop > hops or len(reach.steps) == limit:
                    reach.cut = True
                    return reach
                reach.steps[far] = Step(far, hop, reach.stands_for[near], claim)
                reach.stands_for |= dict.fromkeys(linked[far], far)
                frontier.append(far)
        if not frontier:
            break
    return reach


def _edges(
    view: View, frontier: list[int], direction: Direction, predicates: Collection[str] | None, observed: bool
) -> Iterator[list[tuple[int, int, Claim]]]:
    """Pages of edges, each as its near end, its far end and its claim."""
    upstream = direction == "upstream"
    subjects, objects = (frontier, None) if upstream else (None, frontier)
    for claims in in_pages(view, subjects=subjects, objects=objects, predicates=predicates, observed=observed):
        yield _directed(claims, upstream)
    if predicates and DEPENDS_ON in predicates:
        yield _directed(through_apis(view, frontier, upstream=upstream, observed=observed), upstream)


def _directed(claims: list[Claim], upstream: bool) -> list[tuple[int, int, Claim]]:
    if upstream:
        return [(claim.subject, claim.object, claim) for claim in claims if claim.object]
    return [(claim.object, claim.subject, claim) for claim in claims if claim.object]


def through_apis(view: View, entities: Collection[int], *, upstream: bool, observed: bool = False) -> list[Claim]:
    """The `consumes_api` claims that lead from these entities, each with the API's provider as its object.

    The consumer of an API depends on whatever provides it. That is worked out here, so it ends with either fact.
    """
    near, far = (CONSUMES_API, PROVIDES_API) if upstream else (PROVIDES_API, CONSUMES_API)
    own = holding(view, subjects=entities, predicates=[near], observed=observed)
    if not (apis := {claim.object for claim in own if claim.object}):
        return []
    others = holding(view, objects=apis, predicates=[far], observed=observed)
    consuming, providing = (own, others) if upstream else (others, own)
    same = view.linked_sets(apis)
    providers: defaultdict[int | None, list[int]] = defaultdict(list)
    for claim in providing:
        for api in same.get(claim.object or 0, ()):
            providers[api].append(claim.subject)
    return [
        claim._replace(object=provider)
        for claim in consuming
        for provider in providers[claim.object]
        if provider != claim.subject
    ]
