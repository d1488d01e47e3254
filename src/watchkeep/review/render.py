"""The review queue, verdicts and the spread of a record as text."""

import shlex
from collections.abc import Iterator

from watchkeep.core.render import Block, Heading, Table, render
from watchkeep.core.results import Listing
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import show_time
from watchkeep.review.api import Annotation, CurrentPolicy, Promotion, Quarantine, Settled
from watchkeep.review.queue import ReviewItem
from watchkeep.review.spread import Spread

_WITH_FLAGS = {"explain": "explain --entity ID --fault NAME", "assign": "assign --entity ID"}


@render.register(Listing[ReviewItem])
def queue_items(queue: Listing[ReviewItem]) -> Iterator[Block]:
    for place, item in enumerate(queue):
        if place:
            yield ""
        yield from _item(item, queue.position)
    if not queue:
        yield "Nothing to review. Observations, conflicts, near copies and stale memories will be listed here."


def _item(item: ReviewItem, position: int) -> Iterator[Block]:
    used = f" (told to agents {plural(item.uses, 'time')})" if item.uses else ""
    yield Heading(f"{item.kind}: {_short('; '.join(item.reasons), 400)}{used}")
    for record in item.records:
        # A fact's text and a finding's name their entities already.
        about = [entity for entity in record.about if entity not in record.text.split()]
        lead = f"{', '.join(about)}: " if about else ""
        remarks = f"{record.author}, {show_time(record.occurred_at)}, {record.status}"
        yield f"  {record.id}  {_short(lead + record.text, 300)} ({remarks})"
    for passage in item.passages:
        yield f"    passage: {inline(passage)}"
    for other in item.similar:
        cause = f" (cause: {_short(other.cause.title, 100)})" if other.cause else ""
        yield f"    like {other.id}: {_short(other.summary, 100)}{cause}"
    if item.proposed:
        flags = (f"--{name} {shlex.quote(value)}" for name, value in item.proposed if value)
        yield f"    proposed: watchkeep settle {item.id} explain {inline(' '.join(flags))} --seen {position}"
    actions = [_WITH_FLAGS.get(action, action) for action in item.actions]
    yield f"  watchkeep settle {item.id} {' | '.join(actions)} --seen {position}"


def _short(text: str, characters: int) -> str:
    return clip(" ".join(text.split()), characters)


@render.register
def annotation(given: Annotation) -> Iterator[Block]:
    yield f"{given.target} is {given.verdict}."
    yield from _reach(given.target, given)


@render.register
def settled_item(settled: Settled) -> Iterator[Block]:
    yield from (f"{changed} is {outcome}." for changed, outcome in settled.changes.items())
    if settled.spread:
        yield from _reach(settled.spread.record, settled.spread)


@render.register
def spread(found: Spread) -> Iterator[Block]:
    yield from _reach(found.record, found)
    if not (found.derived or found.told):
        yield f"Nothing derives from {found.record}, and no agent was told it in a bundle or a recorded answer."


def _reach(record: str, found: Spread | Annotation) -> Iterator[Block]:
    if found.derived:
        yield Heading(f"Derived from {record}")
        yield Table({"id": r.id, "kind": r.kind, "author": r.author, "text": r.text} for r in found.derived)
    if found.told:
        yield Heading("Agents that were told")
        yield Table(
            {
                "agent": t.agent,
                "what": t.records,
                "times": len(t.deliveries),
                "last": t.last_told_at,
                "in": t.deliveries[-1],
            }
            for t in found.told
        )


@render.register
def quarantined(marked: Quarantine) -> Iterator[Block]:
    yield f"Disputed {plural(len(marked.disputed), 'record')}."


@render.register
def promotion_policy(policy: CurrentPolicy | Promotion) -> Iterator[Block]:
    if policy.authors is None:
        yield "Only people promote observations. `watchkeep promotion set 2` turns the policy on."
        return
    yield f"An observation is promoted once {policy.authors} independent authors agree on it."
    if isinstance(policy, Promotion):
        yield f"Promoted now: {', '.join(policy.promoted) or 'nothing'}."
