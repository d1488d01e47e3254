"""Rules that give imported entities their domain and criticality, and alerts and series their entity."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from watchkeep.core.inputs import Fraction, Name
from watchkeep.core.records import SHARED
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import place_entity

_LABEL = re.compile(r"\{([^{}]+)\}")


class EntityRule(Model):
    """Every condition that is given must match. Conditions are patterns with `*`, in any letter case."""

    id: Name | None = None
    origin: Name | None = None
    path: Name | None = None
    tag: Name | None = None
    group: Name | None = None
    labels: dict[Name, Name] = {}
    domain: Name | None = None
    criticality: Fraction | None = None

    @model_validator(mode="after")
    def _has_an_effect(self) -> Self:
        if self.domain is None and self.criticality is None:
            raise ValueError("a rule sets a domain, a criticality or both")
        return self


class LabelRule(Model):
    labels: dict[Name, Name] = {}
    """Patterns that the labels must match."""
    entity: Name
    """An id, in which `{label}` stands for that label's value."""


class ImportRules(Model):
    entities: list[EntityRule] = []
    """For each of domain and criticality, the first rule that matches and sets it wins."""
    labels: list[LabelRule] = []
    """The first that matches wins. The usual labels for a service are tried after these."""


RULES = Setting("imports", ImportRules)

_USUAL = (
    LabelRule.model_construct(labels={"entity": "*:*"}, entity="{entity}"),
    *(
        LabelRule.model_construct(labels={}, entity=f"service:{{{label}}}")
        for label in ("service", "service_name", "app", "application", "job")
    ),
)


class Placement(NamedTuple):
    domain: str | None
    criticality: float | None


class Labelled(NamedTuple):
    entity: str
    used: frozenset[str]
    """The labels whose values are part of the id."""


def place(rules: Sequence[EntityRule], id: str, origin: str, file: str, attributes: Mapping[str, Any]) -> Placement:
    matching = [
        rule
        for rule in rules
        if _matches(rule.id, [id])
        and _matches(rule.origin, [origin])
        and _matches(rule.path, _tails(attributes.get("path") or file))
        and _matches(rule.tag, attributes.get("tags", ()))
        and _matches(rule.group, filter(None, [attributes.get("group")]))
        and _labels_match(rule.labels, attributes.get("labels", {}))
    ]
    return Placement(
        next((rule.domain for rule in matching if rule.domain), None),
        next((rule.criticality for rule in matching if rule.criticality is not None), None),
    )


def entity_for(rules: Sequence[LabelRule], labels: Mapping[str, str]) -> Labelled | None:
    """For a series. An alert's subject is found by `episodes.subjects`."""
    return ruled_entity((*rules, *_USUAL), labels)


def ruled_entity(rules: Sequence[LabelRule], labels: Mapping[str, str]) -> Labelled | None:
    for rule in rules:
        used = frozenset(_LABEL.findall(rule.entity))
        if all(labels.get(label, "").strip() for label in used) and _labels_match(rule.labels, labels):
            return Labelled(_LABEL.sub(lambda match: labels[match[1]].strip(), rule.entity), used)
    return None


def _tails(path: str) -> Iterable[str]:
    """A pattern for a path may begin at any folder."""
    steps = path.replace("\\", "/").split("/")
    return ("/".join(steps[start:]) for start in range(len(steps)))


def _matches(pattern: str | None, values: Iterable[str]) -> bool:
    return pattern is None or any(fnmatchcase(value.casefold(), pattern.casefold()) for value in values)


def _labels_match(patterns: Mapping[str, str], labels: Mapping[str, str]) -> bool:
    return all(label in labels and _matches(pattern, [labels[label]]) for label, pattern in patterns.items())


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
        if not self.rules:
            return Placement(self.asked, None)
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
