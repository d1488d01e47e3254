"""What some alerts would do if they fired now. It is the real thing, in a transaction that is then undone."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from watchkeep.episodes.writing import open_episode
from watchkeep.graph.entities import entity_number
from watchkeep.model.results import Model
from watchkeep.store.writer import Writer
from watchkeep.watch.acting.cases import Cases
from watchkeep.watch.acting.responses import messages_to
from watchkeep.watch.acting.settings import destination, policy_for
from watchkeep.watch.notices.board import Board, Entry
from watchkeep.watch.notices.findings import record_finding
from watchkeep.watch.notices.sensing import excused, of_alert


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
    for symptom in list(excused(tx, [of_alert(opening) for opening in openings])):
        record_finding(tx, symptom)
    board = Board(tx)
    cases = Cases(board)
    touched = [group for group in board.groups() if any(finding.position > start for finding in group.members)]
    return [_rehearsed(tx, cases, entry, start) for entry in board.entries(touched)]


def _rehearsed(tx: Writer, cases: Cases, entry: Entry, start: int) -> Rehearsed:
    notice, found, message = entry.notice, destination(tx, entry.owner), None
    mode = policy_for(tx, "route", entry.group.origin.symptom.entity).mode
    if notice.state not in ("open", "escalated"):
        why = f"expected, by {notice.expected_by}" if notice.expected_by else f"part of {notice.id}, {notice.state}"
        outcome = f"nobody is told: it is {why}"
    elif found is None:
        outcome = "nobody is told: there is no route for its owner, and no fallback"
    elif messages_to(tx, entry.group.members, found):
        outcome = f"no new message: it joins {notice.id}, which has one"
    else:
        verb = {"auto": "is sent", "ask": "waits for approval to go", "suggest": "is only suggested, and not sent"}[
            mode
        ]
        outcome = f"one message {verb} to {found.route.owner or 'the fallback route'}"
        message = "\n".join(line.text for line in cases.of(entry, found.route.domains).lines())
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
