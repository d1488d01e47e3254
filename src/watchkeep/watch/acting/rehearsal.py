"""What some alerts would do if they fired now. It is the real thing, in a transaction that is then undone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from watchkeep.core.results import Model
from watchkeep.core.writer import Writer
from watchkeep.episodes.alerts import load_alerts
from watchkeep.episodes.writing import open_episode
from watchkeep.graph.entities import entity_number
from watchkeep.watch.acting.batching import Batcher
from watchkeep.watch.acting.cases import Cases
from watchkeep.watch.acting.routing import Due, Router
from watchkeep.watch.acting.settings import destination, policy_for
from watchkeep.watch.notices.listing import Board, Entry
from watchkeep.watch.notices.sensing import excused, of_alert
from watchkeep.watch.notices.symptoms import record_finding

_VERBS = {"auto": "is sent", "ask": "waits for approval to go", "suggest": "is only suggested, and not sent"}


class Trigger(NamedTuple):
    summary: str
    entity: str | None
    severity: str | None
    labels: Mapping[str, str]


class Rehearsed(Model):
    """One notice that the alerts would raise or join."""

    alerts: list[str]
    entities: list[str]
    """What the rules map them to."""
    origin: str | None
    score: float
    owner: str | None
    route: str | None
    """The reference to its URL."""
    outcome: str
    """What would happen, in words."""
    message: str | None


def rehearse(tx: Writer, triggers: Sequence[Trigger]) -> list[Rehearsed]:
    start = tx.position
    openings = [
        open_episode(
            tx,
            trigger.summary,
            [entity_number(tx, trigger.entity)] if trigger.entity else [],
            kind="alert",
            severity=trigger.severity,
            details={"labels": dict(trigger.labels)},
        )
        for trigger in triggers
    ]
    alerts = load_alerts(tx, [opening.position for opening in openings]).values()
    for symptom in list(excused(tx, [of_alert(alert) for alert in alerts if not alert.heartbeat])):
        record_finding(tx, symptom)
    board = Board(tx)
    router, batcher = Router(board), Batcher(board, Cases(board), {})
    touched = [group for group in board.groups() if any(finding.position > start for finding in group.members)]
    return [_rehearsed(tx, router, batcher, entry, start) for entry in board.entries(touched)]


def _rehearsed(tx: Writer, router: Router, batcher: Batcher, entry: Entry, start: int) -> Rehearsed:
    notice, found, message = entry.notice, destination(tx, entry.owner), None
    due = [] if notice.quiet else [one for one in router.route(entry) if isinstance(one, Due)]
    if due:
        verb = _VERBS[policy_for(tx, "route", entry.group.origin.symptom.entity).mode]
        owners = [one.audience.to.route.owner or "the fallback route" for one in due]
        outcome = f"one message {verb} to {' and one to '.join(owners)}"
        found, message = due[0].audience.to, "\n".join(line.text for line in batcher.draft(due[:1]).grounds)
    elif notice.quiet or notice.state not in ("open", "escalated"):
        outcome = f"nobody is told: it is {notice.why_quiet or f'part of {notice.id}, {notice.state}'}"
    elif found is None:
        outcome = "nobody is told: there is no route for its owner, and no fallback"
    else:
        outcome = f"no new message: an earlier one stands for {notice.id}"
    new = [finding.symptom for finding in entry.group.members if finding.position > start]
    return Rehearsed(
        alerts=[symptom.text for symptom in new],
        entities=list(dict.fromkeys(tx.names.text(symptom.entity) for symptom in new if symptom.entity)),
        origin=notice.entity,
        score=notice.score,
        owner=notice.owner,
        route=found.route.url if found else None,
        outcome=outcome,
        message=message,
    )
