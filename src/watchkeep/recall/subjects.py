"""The entities that a query names, and their neighbours in the graph."""

from typing import Literal, NamedTuple

import numpy as np

from watchkeep.core.view import View
from watchkeep.graph import claims
from watchkeep.graph.entities import named_in
from watchkeep.recall.arrays import Scores
from watchkeep.recall.corpus import VisibleCorpus

# An entity at one end of more facts than this is a hub, and being next to it says nothing.
_HUB = 50
_NEIGHBOUR_NEARNESS = 0.4


class Subjects(NamedTuple):
    named: set[int]
    near: dict[int, int]
    """Each entity that is one fact away from a named one, and that one."""

    def nearness(self, corpus: VisibleCorpus) -> Scores:
        is_named, is_near = corpus.about(self.named), corpus.about(self.near)
        return np.where(is_named, 1.0, _NEIGHBOUR_NEARNESS * is_near)


def subjects_of(view: View, query: str) -> Subjects:
    named = view.linked(named_in(view, query))
    near: dict[int, int] = {}
    if subjects := [entity for entity in named if _has_few_edges(view, entity, "subject")]:
        near |= {claim.object: claim.subject for claim in claims.holding(view, subjects=subjects) if claim.object}
    if objects := [entity for entity in named if _has_few_edges(view, entity, "object")]:
        near |= {claim.subject: claim.object for claim in claims.holding(view, objects=objects) if claim.object}
    return Subjects(named, near)


def _has_few_edges(view: View, entity: int, end: Literal["subject", "object"]) -> bool:
    """Whether it has some and is no hub. Only visible facts count, and no more are read than it takes to tell."""
    sql = f"SELECT position FROM facts WHERE {end} = ? AND object + 0 > 0 LIMIT ?"
    limit = 2 * _HUB
    while len(positions := view.db.column(sql, entity, limit)) > _HUB:
        if len(claims.at_positions(view, positions)) > _HUB:
            return False
        if len(positions) < limit:
            break
        limit *= 4
    return bool(positions)
