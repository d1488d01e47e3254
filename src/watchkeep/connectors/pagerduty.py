"""PagerDuty's v3 webhook events. An incident there is an alert here: it says that something hurt, not why."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from watchkeep.connectors.alertmanager import first_body, request_body
from watchkeep.core.errors import InvalidInput
from watchkeep.importers.documents import OptionalTime, Shape, Time, each, shaped
from watchkeep.importers.items import Alert, Item, Skip, present
from watchkeep.importers.source import Format, Source


class _Reference(Shape):
    id: str = ""
    summary: str = ""


class _Incident(Shape):
    id: str
    title: str = ""
    status: str = ""
    created_at: OptionalTime = None
    reopened_at: OptionalTime = None
    resolved_at: OptionalTime = None
    service: _Reference = Field(default_factory=_Reference)
    priority: _Reference = Field(default_factory=_Reference)
    teams: list[_Reference] = []
    urgency: str = ""
    html_url: str = ""


class _Note(Shape):
    incident: _Reference
    content: str


class _Event(Shape):
    event_type: str
    occurred_at: Time
    data: dict[str, Any] = {}


class _Body(Shape):
    event: _Event


def _body(document: Any) -> Iterator[Item]:
    body = request_body(document)
    if isinstance(body, dict) and "messages" in body:
        raise InvalidInput("this is a PagerDuty v1 or v2 webhook; subscribe with v3")
    event = shaped(_Body, body).event
    if event.data.get("type") == "incident":
        yield _alert(event, shaped(_Incident, event.data))
    elif event.data.get("type") == "incident_note":
        note = shaped(_Note, event.data)
        summary = note.incident.summary or note.incident.id
        yield Alert(f"pagerduty/{note.incident.id}", summary, sent_at=event.occurred_at, comment=note.content)
    else:
        yield Skip(f"{event.event_type:.80} says nothing of an incident's state", invalid=False)


def _alert(event: _Event, incident: _Incident) -> Alert:
    labels = present(
        service=incident.service.summary,
        service_id=incident.service.id,
        team=incident.teams[0].summary if incident.teams else None,
        priority=incident.priority.summary,
        urgency=incident.urgency,
    )
    begins = event.event_type in ("incident.triggered", "incident.reopened")
    stated = incident.reopened_at or (None if event.event_type == "incident.reopened" else incident.created_at)
    return Alert(
        key=f"pagerduty/{incident.id}",
        summary=incident.title or incident.id,
        labels=labels,
        started_at=stated or (event.occurred_at if begins else None),
        at=incident.resolved_at,
        sent_at=event.occurred_at,
        resolved=event.event_type == "incident.resolved" or incident.status == "resolved",
        moved=event.event_type == "incident.service_updated",
        severity=incident.priority.summary or incident.urgency or None,
        payload=present(labels=labels, url=incident.html_url),
    )


def _detect(source: Source) -> bool:
    body = first_body(source)
    event, messages = body.get("event"), body.get("messages")
    if isinstance(messages, list) and messages and isinstance(old := messages[0], dict):
        return str(old.get("event") or old.get("type")).startswith("incident.")
    return isinstance(event, dict) and "event_type" in event


FORMATS = [
    Format(
        "pagerduty", _detect, lambda source: each(source.documents(), _body), "feed", holds="event about an incident"
    )
]
