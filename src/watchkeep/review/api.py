"""The review queue, the promotion policy, and the spread of a bad record."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field

from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.ids import position_of
from watchkeep.core.inputs import Name, Names, Text
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, stamped, write
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.core.results import Answer, Written
from watchkeep.core.session import Session
from watchkeep.core.unseen_verdicts import Shown, deed, last_verdict, require_current, require_known
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Cause
from watchkeep.episodes.reading import load_episode
from watchkeep.episodes.writing import Explanation, explain_episode
from watchkeep.graph.entities import resolve_all
from watchkeep.review import settling
from watchkeep.review.candidates import Concern
from watchkeep.review.promotion import POLICY, PromotionPolicy, agreed, promote_agreed
from watchkeep.review.queue import Action, ReviewItem, review_queue
from watchkeep.review.spread import MEMORIES, Spread, spread_of

_SETTLERS = {
    "confirm": settling.confirm,
    "retract": settling.retract,
    "keep": settling.keep,
    "keep-all": settling.keep_all,
}


class Settled(Written):
    changes: dict[str, str]
    """By record id, what became of it: confirmed, retracted, replaced, ended, stated or explained."""
    spread: Spread | None = None
    """After a retraction: what rests on the record, and who was told it."""


class Promotion(Written):
    authors: int | None
    """How many independent authors must agree. None when the policy is off."""
    promoted: list[str]


class CurrentPolicy(Answer):
    authors: int | None
    """How many independent authors must agree. None when the policy is off."""


@listing(OPERATORS)
def review(view: View, kind: Concern | None = None, *, about: Names = ()) -> Iterable[ReviewItem]:
    """What needs a person's judgement, most used first. Pass each item's id to `settle`."""
    for item in review_queue(view, [kind] if kind else (), resolve_all(view, about)):
        Shown.of(view).add(view, [record.id for record in item.records])
        yield item


@write(OPERATORS)
def settle(
    tx: Writer,
    record: Name,
    action: Action,
    *,
    reason: Text | None = None,
    entity: Name | None = None,
    fault: Name | None = None,
    fix: Text | None = None,
    seen: int | None = None,
) -> Settled:
    """Settle an item of the review queue in one step.

    `confirm` promotes or revalidates a record, and `retract` takes it out of answers. `keep` makes it win over the
    facts that it conflicts with, or its near copies; `keep-all` says that near copies are different things.
    `explain` gives an incident the `entity` and `fault` of its cause, and a `fix`.

    It is a Conflict if someone has judged the record since the caller reviewed it. `seen` is that review's position.
    """
    if action == "explain":
        if not (entity or fault):
            raise InvalidInput("explain needs the cause's entity, its fault or both")
        incident = tx.record(record, "episode")
        require_current(tx, incident, seen, "confirmed")
        try:
            explain_episode(tx, incident, Explanation(Cause(entity=entity, fault=fault), fix))
        except Conflict as error:
            finding = tx.record(load_episode(tx, incident).findings[-1])
            raise Conflict(f"{deed(tx, incident, 'explained', finding.position)}: {error}") from None
        return Settled(changes={incident.id: "explained"})
    if entity or fault or fix:
        raise InvalidInput("entity, fault and fix go with the action explain")
    target = tx.record(record, *{"keep": ("note", "fact"), "keep-all": ("note",)}.get(action, MEMORIES))
    if tx.standing(target).verdict == "replaced":
        raise Conflict(f"{last_verdict(tx, target)}, so there is nothing to settle")
    before = tx.shifted()
    require_current(before, target, seen)
    changes = _SETTLERS[action](tx.stamping(source="feedback"), target, reason)
    require_known(before, before.records(position_of(changed) or 0 for changed in changes).values(), target, seen)
    return Settled(changes=changes, spread=stamped(tx, spread_of(tx, target)) if action == "retract" else None)


@read(OPERATORS)
def spread(view: View, record: Name) -> Spread:
    """The memories that derive from a record, and the agents that were told it or them."""
    return spread_of(view, view.record(record))


@read(OPERATORS)
def get_policy(view: View) -> CurrentPolicy:
    """How many independent authors must agree for an observation to be promoted without a person."""
    policy = POLICY.get(view)
    return CurrentPolicy(authors=policy.authors if policy else None)


@write(ADMINS)
def set_policy(tx: Writer, authors: Annotated[int, Field(ge=2, le=100)] | None) -> Promotion:
    """Promote what this many independent authors agree on, now and from the background loop. None turns it off."""
    POLICY.put(tx, None if authors is None else PromotionPolicy(authors=authors))
    return _promote(tx)


@write(ADMINS)
def run_policy(tx: Writer) -> Promotion:
    """Apply the policy now. A server and `watch run --every` do so every minute."""
    return _promote(tx)


def _promote(tx: Writer) -> Promotion:
    policy = POLICY.get(tx)
    return Promotion(authors=policy.authors if policy else None, promoted=[r.id for r in promote_agreed(tx)])


def promote_in_background(session: Session) -> None:
    """Other writers wait only while what was found is checked again and promoted."""
    with session.read() as view:
        due = [record.position for record, _ in agreed(view)]
    if due:
        with session.write() as tx:
            promote_agreed(tx, due)


class PromotionCalls(Calls[CallStyle]):
    get = get_policy
    set = set_policy
    run = run_policy


class ReviewCalls(Calls[CallStyle]):
    review = review
    settle = settle
    spread = spread
    promotion: Group[PromotionCalls[CallStyle]] = Group(PromotionCalls)
