"""Turning what is due into messages: one for each notice or, in a storm, one for many."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import takewhile

from watchkeep.briefs.entries import Line
from watchkeep.core.records import Record
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import SECOND
from watchkeep.core.writer import Writer
from watchkeep.watch.acting.cases import Explanations
from watchkeep.watch.acting.proposals import Draft, propose
from watchkeep.watch.acting.routing import Due, Told, is_cleared, mentions
from watchkeep.watch.notices.symptoms import CRITICAL, Anomaly
from watchkeep.watch.notices.triage import Group, ScoredGroup, Triage
from watchkeep.watch.queries import PROPOSAL, Write, take_step
from watchkeep.watch.settings import policy_for

_STORM = 5
"""More messages than this to one webhook, at once or within `_LATELY`, are a storm."""
# Both are multiples of `group_wait`: fifteen minutes and five, by default.
_LATELY, _PAUSE = 60, 20
_LISTED = 50
_LINE_CHARACTERS = 160
_SIGNED_EVENTS = {"trouble": "trouble", "worse": "update", "reminder": "update", "recovery": "recovery"}


class Batcher:
    def __init__(self, triage: Triage, explanations: Explanations, waiting: Mapping[int, Sequence[str]]) -> None:
        """`waiting` names the actions that need approval, by the position of their notice."""
        self._triage, self._view, self._explanations, self._waiting = triage, triage.view, explanations, waiting
        self._wait = triage.settings.group_wait.total_seconds() * SECOND

    def messages(self, due: Sequence[Due]) -> Iterator[Write]:
        """Recoveries are counted apart from trouble, so that they never hold it up."""
        queues: defaultdict[tuple[str, bool, str], list[Due]] = defaultdict(list)
        for one in sorted(due, key=lambda one: -one.news[0].symptom.severity):
            mode = policy_for(self._view, "route", one.news[0].symptom.entity).mode
            queues[one.audience.to.route.url, one.event == "recovery", mode].append(one)
        for (url, recovery, _), queue in queues.items():
            sent = [one for one in self._recent if (one.json("plan")["url"], _is_recovery(one)) == (url, recovery)]
            if len(sent) + len(queue) <= _STORM:
                yield from (self._write([one]) for one in queue)
            elif len(sent) < _STORM or self._may_follow(sent, queue[0]):
                yield self._write(queue)

    def draft(self, batch: Sequence[Due]) -> Draft:
        """The first in full, and a line for each of the others."""
        first, *others = batch
        view, route, chief = self._view, first.audience.to.route, first.news[0]
        head = first.audience.members[0]
        # The owner's domains are open to the owner's own route, and to no other.
        owner = view.names.number("entity", route.owner) if route.owner else None
        explanation = self._explanations.about(head, owner, route.domains)
        waiting, news = self._waiting.get(head.position, ()), first.news
        if first.event == "recovery":
            lines = self._explanations.recovery(news, route.domains, owner)
        elif first.event == "trouble":
            lines = (
                explanation.update(news, waiting, first=True)
                if first.audience.downstream
                else explanation.lines(waiting)
            )
        else:
            lines = explanation.update(news if first.event == "worse" else [], waiting)
        alone = first.event == "recovery" or first.audience.downstream
        scored = explanation.triage.scored([Group(head)])[0] if alone else explanation.scored
        notice = scored.notice
        data = notice.model_dump(mode="json", include={"entity", "kind", "score", "owner", "since"})
        data |= {"notice": notice.id, "link": explanation.link(), "event": _SIGNED_EVENTS[first.event]}
        data["verdict"] = None if first.event == "recovery" else explanation.diagnosis.verdict
        data["others"] = [one.news[0].record.id for one in others]
        plan = route.model_dump(include={"url", "format", "secret"}) | {
            "event": first.event,
            "critical": chief.symptom.severity == CRITICAL,
            "downstream": first.audience.downstream,
            "data": data,
        }
        return Draft(
            "route",
            chief.symptom.entity,
            self._summary(batch, scored, owner),
            plan,
            [*lines, *self._list(others)],
            chief.position,
        )

    def _summary(self, batch: Sequence[Due], scored: ScoredGroup, recipient: int | None) -> Line:
        whom = batch[0].audience.to.route.owner or "the fallback route"
        what = {"worse": "the worsening of ", "recovery": "the end of the trouble on "}.get(batch[0].event, "")
        text = f"Tell {whom} about {what}{scored.notice.entity or 'an alert'}: {scored.notice.text}"
        origin, heads = scored.group.origin, [due.audience.members[0].position for due in batch]
        return Line(text, (origin.position, *heads), (*origin.record.about, *filter(None, [scored.owner, recipient])))

    def _list(self, others: Sequence[Due]) -> Iterator[Line]:
        if others:
            happened = "ended" if others[0].event == "recovery" else "at the same time"
            yield Line(f"{plural(len(others), 'other notice')} {happened}:")
        for due in others[:_LISTED]:
            anomaly = due.audience.members[0]
            symptom, alert = anomaly.symptom, anomaly.symptom.alert
            entity = self._view.names.text(symptom.entity) if symptom.entity else "No entity"
            notes = [alert.severity, alert.environment, alert.cluster] if alert else []
            noted = ", ".join(filter(None, [*notes, "worse" if due.event == "worse" else None]))
            text = clip(inline(f"{entity}{f' ({noted})' if noted else ''}: {symptom.text}"), _LINE_CHARACTERS)
            yield Line(f"- {text} [{anomaly.record.id}]", (anomaly.position,), anomaly.record.about)
        if len(others) > _LISTED:
            yield Line(f"- and {len(others) - _LISTED} more: watchkeep watch notices")

    def _may_follow(self, sent: list[Record], first: Due) -> bool:
        """A storm's next message waits for a pause, unless it brings the storm's first critical alert."""
        critical = first.news[0].symptom.severity == CRITICAL and not any(
            one.json("plan").get("critical") for one in sent
        )
        return critical or self._view.waited(sent[0].written_at, _PAUSE * self._wait)

    @cached_property
    def _recent(self) -> list[Record]:
        """The messages proposed lately, newest first."""
        view = self._view
        proposals = view.scan([PROPOSAL], newest_first=True)
        lately = takewhile(lambda one: not view.waited(one.written_at, _LATELY * self._wait), proposals)
        return [one for one in lately if one.data["action"] == "route" and not one.dropped]

    def _write(self, batch: Sequence[Due]) -> Write:
        draft, anomalies = self.draft(batch), [one for due in batch for one in due.audience.members]
        if batch[0].event != "recovery":
            return partial(_propose_trouble, draft=draft, anomalies=anomalies)
        told, url = Told(self._triage), draft.plan["url"]
        answered = [
            (anomaly, message.record.position)
            for anomaly in anomalies
            for step in mentions(anomaly)
            if (message := told.message(step)) and message.plan["url"] == url and not is_cleared(anomaly, step)
        ]
        return partial(_propose_recovery, draft=draft, answered=answered)


def _is_recovery(message: Record) -> bool:
    return bool(message.json("plan").get("event") == "recovery")


def _propose_trouble(tx: Writer, draft: Draft, anomalies: Sequence[Anomaly]) -> Record:
    message = propose(tx, draft)
    for anomaly in anomalies:
        take_step(tx, anomaly.record, "routed", link=message.position)
    return message


def _propose_recovery(tx: Writer, draft: Draft, answered: Sequence[tuple[Anomaly, int]]) -> Record:
    for anomaly, message in answered:
        take_step(tx, anomaly.record, "cleared", link=message)
    return propose(tx, draft)
