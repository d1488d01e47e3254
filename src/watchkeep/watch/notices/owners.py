"""Who answers for a symptom."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from watchkeep.core import limits
from watchkeep.core.text import clip, inline
from watchkeep.core.view import View
from watchkeep.episodes.vocabulary import spelling_key
from watchkeep.graph.claims import owners
from watchkeep.graph.entities import all_entities
from watchkeep.watch.lineage import FAR, Lineage
from watchkeep.watch.notices.symptoms import Symptom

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
        """For each: its entity's owner, else the team in its alert's label, else the owner of the nearest entity."""
        own = owners(self._view, {one.entity for one in symptoms if one.entity})
        found = {entity: self._owner(owner, entity) for entity, owner in own.items()}
        found |= self._nearest({one.entity for one in symptoms if one.entity and not one.team} - own.keys())
        return [
            self._labelled(one.team, one.entity)
            if one.team and one.entity not in own
            else found.get(one.entity or 0, Owner())
            for one in symptoms
        ]

    def _owner(self, owner: int, of: int | None) -> Owner:
        return Owner(self._view.names.text(owner), owner, of)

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
