"""Recording decisions, and finding them."""

from collections.abc import Iterable, Sequence

from watchkeep.core.inputs import Fraction, JsonValue, Name, Names, Text, When, listed
from watchkeep.core.operations import listing, write
from watchkeep.core.results import Model
from watchkeep.core.time import micros_or, optional_micros
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.graph.entities import mention, mention_all, resolve_all
from watchkeep.graph.facts import state_fact
from watchkeep.notes.decisions import Decision, decisions_about, present_decisions, record_decision
from watchkeep.recall.filters import Filters
from watchkeep.recall.search import search

_MOST_ALIKE = 100
_DECISIONS_PER_PAGE = 100


class NewFact(Model):
    """A fact that a decision makes. It starts when the decision was taken, unless it says otherwise."""

    subject: Name
    predicate: Name
    object: Name | None = None
    value: JsonValue = None
    valid_from: When | None = None
    valid_to: When | None = None
    confidence: Fraction | None = None


@write()
def decide(
    tx: Writer,
    text: Text,
    *,
    about: Names = (),
    why: Text | None = None,
    decided_by: Name | None = None,
    approved_by: Name | None = None,
    exception_to: Text | None = None,
    facts: Sequence[NewFact] = (),
    evidence: Names = (),
    bundle: Name | None = None,
    domain: Name | None = None,
    occurred_at: When | None = None,
) -> Decision:
    """Record a decision and the facts that it makes, together or not at all.

    It is about `about` and the subjects of its facts. `evidence` is ids of the records that it rests on, and `bundle`
    the one that its maker was given. A person is a name or an entity's id.
    """
    entities = mention_all(tx, [*listed(about), *(fact.subject for fact in facts)])
    at = micros_or(occurred_at, tx.at)
    decision = record_decision(
        tx,
        text,
        about=entities,
        why=why,
        decided_by=decided_by,
        approved_by=approved_by,
        exception_to=exception_to,
        occurred_at=at,
        evidence=[tx.record(supporting).position for supporting in listed(evidence)],
        bundle=tx.record(bundle, "bundle").position if bundle else None,
        domains=tx.domains_for(entities, domain),
    )
    for fact in facts:
        state_fact(
            tx,
            mention(tx, fact.subject),
            fact.predicate,
            None if fact.object is None else mention(tx, fact.object),
            value=fact.value,
            valid_from=micros_or(fact.valid_from, at),
            valid_to=optional_micros(fact.valid_to),
            confidence=fact.confidence,
            evidence=[decision.position],
            domains=decision.domains if domain else (),
        )
    return present_decisions(tx, [decision])[0]


@listing()
def decisions(view: View, about: Names = (), *, like: Text | None = None) -> Iterable[Decision]:
    """Decisions about these entities, newest first; or, with `like`, those that resemble it, best first."""
    entities = resolve_all(view, about)
    if like is None:
        records = decisions_about(view, entities)
    else:
        found = search(view, like, Filters(about=entities, kinds=["decision"]), _MOST_ALIKE)
        records = [hit.appraised.record for hit in found]
        if len(records) == _MOST_ALIKE:
            view.degrade(f"these are the {_MOST_ALIKE} most alike; there may be more")
    for start in range(0, len(records), _DECISIONS_PER_PAGE):
        yield from present_decisions(view, records[start : start + _DECISIONS_PER_PAGE])
