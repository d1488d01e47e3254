"""Turning what is due into messages: one for each notice or, in a storm, one for many."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import takewhile

from watchkeep.briefs.entries import Line
from watchkeep.core.records import Record
from watchkeep.core.text import clip, plural
from watchkeep.core.writer import Writer
from watchkeep.watch.acting.messages import Explanations, link, recovery_message, symptom_line, trouble_message
from watchkeep.watch.acting.proposals import Draft, StoredProposal, load_proposals, propose
from watchkeep.watch.acting.routing import Due
from watchkeep.watch.notices.symptoms import CRITICAL
from watchkeep.watch.notices.triage import Group, ScoredGroup, Triage
from watchkeep.watch.queries import Write, take_step
from watchkeep.watch.records import ProposalRecord
from watchkeep.watch.settings import policy_for

_STORM = 5
"""More messages than this to one webhook, at once or within three pauses, are a storm."""
_LISTED = 50
_LINE_CHARACTERS = 160


class Batcher:
    def __init__(self, triage: Triage, explanations: Explanations, waiting: Mapping[int, Sequence[str]]) -> None:
        """`waiting` names the actions that need approval, by the position of their notice."""
        self._view, self._explanations, self._waiting = triage.view, explanations, waiting
        self._pause = triage.settings.pause

    def messages(self, due: Sequence[Due]) -> Iterator[Write]:
        """Recoveries are counted apart from trouble, so that they never hold it up."""
        queues: defaultdict[tuple[str, bool, str], list[Due]] = defaultdict(list)
        for one in sorted(due, key=lambda one: -one.news[0].symptom.severity):
            mode = policy_for(self._view, "route", one.news[0].symptom.entity).mode
            queues[one.audience.to.route.url, one.event == "recovery", mode].append(one)
        for (url, recovery, _), queue in queues.items():
            sent = [one for one in self._recent if (one.url, one.event == "recovery") == (url, recovery)]
            if len(sent) + len(queue) <= _STORM:
                yield from (partial(_propose, draft=self.draft([one]), batch=[one]) for one in queue)
            elif len(sent) < _STORM or self._may_follow(sent, queue[0]):
                yield partial(_propose, draft=self.draft(queue), batch=queue)

    def draft(self, batch: Sequence[Due]) -> Draft:
        """The first in full, and a line for each of the others."""
        first, *others = batch
        route, chief, head = first.audience.to.route, first.news[0], first.audience.members[0]
        recovery = first.event == "recovery"
        # The owner's domains are open to the owner's own route, and to no other.
        recipient = self._view.names.number("entity", route.owner) if route.owner else None
        explanation = self._explanations.about(head, recipient, route.domains)
        if recovery:
            lines = recovery_message(explanation.triage, first.news, unannounced=first.unannounced)
        else:
            lines = trouble_message(explanation, first.news, first.event, self._waiting.get(head.position, ()))
        alone = recovery or first.audience.downstream
        scored = explanation.triage.scored([Group(head)])[0] if alone else explanation.scored
        diagnosis = None if recovery else explanation.diagnosis
        data = scored.notice.model_dump(mode="json", include={"entity", "kind", "score", "owner", "since"}) | {
            "notice": scored.notice.id,
            "link": link(explanation.triage, scored.notice.id),
            "event": first.event if first.event in ("trouble", "recovery") else "update",
            "verdict": diagnosis.verdict if diagnosis else None,
            "others": [one.news[0].record.id for one in others],
        }
        plan = route.model_dump(include={"url", "format", "secret"}) | {
            "event": first.event,
            "critical": chief.symptom.severity == CRITICAL,
            "downstream": first.audience.downstream,
            "data": data,
        }
        summary = _summary(batch, scored, recipient)
        return Draft("route", chief.symptom.entity, summary, plan, [*lines, *self._list(others)], chief.position)

    def _list(self, others: Sequence[Due]) -> Iterator[Line]:
        if others:
            happened = "ended" if others[0].event == "recovery" else "at the same time"
            yield Line(f"{plural(len(others), 'other notice')} {happened}:")
        for due in others[:_LISTED]:
            prefix = "Fired and recovered: " if due.unannounced else "Worse: " if due.event == "worse" else ""
            line, more = symptom_line(self._view, due.news[0], prefix), len(due.audience.members) - 1
            text = clip(line.text, _LINE_CHARACTERS) + (f" (and {more} more)" if more else "")
            yield line._replace(text=f"- {text} [{due.news[0].record.id}]")
        if len(others) > _LISTED:
            yield Line(f"- and {len(others) - _LISTED} more: watchkeep watch notices")

    def _may_follow(self, sent: list[StoredProposal], first: Due) -> bool:
        """A storm's next message waits for a pause, unless it brings the storm's first critical alert."""
        first_critical = first.news[0].pages and not any(one.plan.get("critical") for one in sent)
        return first_critical or self._view.waited(sent[0].record.written_at, self._pause)

    @cached_property
    def _recent(self) -> list[StoredProposal]:
        """The messages proposed lately and not withdrawn, newest first."""
        view = self._view
        proposals = view.each(ProposalRecord, newest_first=True)
        lately = takewhile(lambda one: not view.waited(one.written_at, 3 * self._pause), proposals)
        messages = load_proposals(view, [one.position for one in lately if one.action == "route"])
        return [one for one in messages if one.last != "withdrawn"]


def _summary(batch: Sequence[Due], scored: ScoredGroup, recipient: int | None) -> Line:
    whom = batch[0].audience.to.route.owner or "the fallback route"
    what = {"worse": "the worsening of ", "recovery": "the end of the trouble on "}.get(batch[0].event, "")
    text = f"Tell {whom} about {what}{scored.notice.entity or 'an alert'}: {scored.notice.text}"
    origin, heads = scored.group.origin, [due.audience.members[0].position for due in batch]
    return Line(text, (origin.position, *heads), (*origin.record.about, *filter(None, [scored.owner, recipient])))


def _propose(tx: Writer, draft: Draft, batch: Sequence[Due]) -> Record:
    message = propose(tx, draft)
    for due in batch:
        for anomaly in due.audience.members:
            take_step(tx, anomaly.record, "cleared" if due.event == "recovery" else "routed", link=message.position)
    return message
