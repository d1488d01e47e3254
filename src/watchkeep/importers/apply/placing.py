"""Domains and criticality: the one place where the rules and `--domain` meet what an import names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from watchkeep.core.records import SHARED
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import place_entity
from watchkeep.importers.rules import EntityRule, Placement, place


@dataclass
class Placer:
    """Decides where one file's entities and records go."""

    rules: Sequence[EntityRule] = ()
    origin: str = ""
    path: str = ""
    asked: str | None = None
    """The caller's domain. It yields only to a rule that singles an entity out."""

    @cached_property
    def domain(self) -> str | None:
        """The domain of the file's own records."""
        return self.asked or place(self._for_whole_file, "", self.origin, self.path, {}).domain

    @cached_property
    def _for_whole_file(self) -> list[EntityRule]:
        return [rule for rule in self.rules if not rule.id and place([rule], "", self.origin, self.path, {}).domain]

    def of(self, id: str, attributes: Mapping[str, Any]) -> Placement:
        """Where an entity goes when this file is the first to define or name it."""
        found = place(self.rules, id, self.origin, self.path, attributes)
        if not self.asked:
            return found
        narrower = [rule for rule in self.rules if rule not in self._for_whole_file]
        return found._replace(domain=place(narrower, id, self.origin, self.path, attributes).domain or self.asked)

    def place_named(self, tx: Writer, entities: Iterable[int], *, first_named_after: int | None) -> None:
        """Place entities that the file names and need not define.

        One that was known before, or is merely referred to, is not this file's: only a rule on its id applies.
        """
        by_id = replace(self, rules=[rule for rule in self.rules if rule.id], asked=None)
        for entity in entities:
            own = first_named_after is not None and entity > first_named_after
            found = (self if own else by_id).of(tx.names.text(entity), {})
            domain = found.domain if tx.names.domain(entity) == SHARED else None
            if domain or (own and found.criticality is not None):
                place_entity(tx, entity, domain, found.criticality if own else None)
