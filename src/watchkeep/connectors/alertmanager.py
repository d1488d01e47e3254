"""Alertmanager's and Grafana's webhook bodies."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from pydantic import Field

from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural
from watchkeep.importers.documents import CamelShape, Document, Labels, OptionalTime, each, json_documents, shaped
from watchkeep.importers.items import Alert, Item, Remark, Skip, present
from watchkeep.importers.source import Format, Source
from watchkeep.importers.values import finite

WEBHOOK = "webhook"
"""The name of a request's body."""

_FNV_OFFSET, _FNV_PRIME = 0xCBF29CE484222325, 0x100000001B3
_VALUE = re.compile(r"\[ (?:var|metric)='([^']*)'[^\]]*? value=(\S+) \]")
_LEGACY_STATES = {"alerting": False, "no_data": False, "ok": True}


class _Alert(CamelShape):
    labels: Labels = Field(min_length=1)
    starts_at: OptionalTime
    status: str = ""
    annotations: Labels = {}
    ends_at: OptionalTime = None
    fingerprint: str = ""
    generator_url: str = Field("", alias="generatorURL")
    values: dict[str, Any] = {}
    value_string: str = ""


class _Group(CamelShape):
    alerts: list[Any]
    status: str = "firing"
    truncated_alerts: int = 0


class _Match(CamelShape):
    metric: str = "value"
    value: Any = None
    tags: Labels = {}


class _LegacyAlert(CamelShape):
    rule_name: str
    state: str
    rule_id: float = 0
    org_id: float = 1
    message: str = ""
    rule_url: str = ""
    tags: Labels = {}
    eval_matches: list[_Match] = []


def fingerprint(labels: Mapping[str, str]) -> str:
    """Alertmanager's own: FNV-1a over the sorted labels."""
    digest = _FNV_OFFSET
    for name, value in sorted(labels.items()):
        for byte in name.encode(errors="replace") + b"\xff" + value.encode(errors="replace") + b"\xff":
            digest = (digest ^ byte) * _FNV_PRIME % 2**64
    return f"{digest:016x}"


def request_body(document: Any) -> Any:
    """A log of requests wraps each body, as text or as JSON, in an object with its headers."""
    if not isinstance(document, dict) or not {"headers", "body"} <= document.keys():
        return document
    body = document["body"]
    return next(json_documents(body), Document(None, 1)).value if isinstance(body, str) else body


def first_body(source: Source) -> Mapping[str, Any]:
    body = request_body(source.first)
    return body if isinstance(body, dict) else {}


def _parse(source: Source) -> Iterator[Item]:
    logged = _is_log(source)
    for item in each(source.documents(), lambda document: _body(request_body(document))):
        if isinstance(item, Alert):
            item.logged = logged
        yield item


def _is_log(source: Source) -> bool:
    """These bodies do not say when they were sent. A request, or a nameless stream of one body, is sent now."""
    if source.name not in ("<stream>", "<stdin>"):
        return source.name != WEBHOOK
    return request_body(source.first) is not source.first or len(list(islice(source.documents(), 2))) > 1


def _body(body: Any) -> Iterator[Item]:
    if isinstance(body, dict) and "ruleName" in body and "alerts" not in body:
        yield _legacy(shaped(_LegacyAlert, body))
        return
    group = shaped(_Group, body)
    for number, alert in enumerate(group.alerts, 1):
        try:
            yield _alert(shaped(_Alert, alert), group)
        except InvalidInput as error:
            yield Skip(f"alert {number}: {error}")
    if any(isinstance(alert, dict) and "TestAlert" in str(alert.get("labels")) for alert in group.alerts):
        yield Remark("TestAlert is what Grafana's test button sends")
    if group.truncated_alerts > 0:
        yield Remark(f"the sender cut {plural(group.truncated_alerts, 'alert')} from a group, which may still fire")


def _alert(alert: _Alert, group: _Group) -> Alert:
    status = (alert.status or group.status).strip().lower()
    if status not in ("firing", "resolved"):
        raise InvalidInput(f"status: {status!r:.40} is neither firing nor resolved")
    texts = [alert.annotations.get(name, "").strip() for name in ("summary", "description", "message")]
    name, detail = alert.labels.get("alertname") or "Alert", " - ".join(dict.fromkeys(filter(None, texts)))
    numbers = alert.values or dict(_VALUE.findall(alert.value_string[:10_000]))
    # Grafana can give a resolution's own time as its start.
    start_known = status == "firing" or alert.starts_at != alert.ends_at
    return Alert(
        key=alert.fingerprint or fingerprint(alert.labels),
        summary=f"{name}: {detail}" if detail else name,
        labels=alert.labels,
        started_at=alert.starts_at if start_known else None,
        at=alert.ends_at if status == "resolved" else None,
        resolved=status == "resolved",
        # Grafana gives a reason, such as Paused or MissingSeries, only when the rule's condition did not decide.
        vanished=status == "resolved" and bool(alert.annotations.get("grafana_state_reason", "").strip()),
        severity=alert.labels.get("severity") or alert.labels.get("priority"),
        signals={key: number for key, value in numbers.items() if (number := finite(value)) is not None},
        payload=present(labels=alert.labels, annotations=alert.annotations, url=alert.generator_url),
    )


def _legacy(alert: _LegacyAlert) -> Item:
    if (resolved := _LEGACY_STATES.get(alert.state.lower())) is None:
        return Skip(f"the state {alert.state!r:.40} neither starts nor ends an alert", invalid=False)
    matched = alert.eval_matches[0].tags if len(alert.eval_matches) == 1 else {}
    labels = {"alertname": alert.rule_name} | matched | alert.tags
    return Alert(
        key=f"grafana/{alert.org_id:.0f}/{alert.rule_id:.0f}",
        summary=f"{alert.rule_name}: {alert.message}" if alert.message.strip() else alert.rule_name,
        labels=labels,
        resolved=resolved,
        severity=labels.get("severity"),
        signals={match.metric: number for match in alert.eval_matches if (number := finite(match.value)) is not None},
        payload=present(labels=labels, url=alert.rule_url),
    )


def _is_grafana(source: Source) -> bool:
    body = first_body(source)
    return {"ruleName", "state"} <= body.keys() or {"alerts", "orgId"} <= body.keys()


def _is_alertmanager(source: Source) -> bool:
    body = first_body(source)
    return "alerts" in body and not body.keys().isdisjoint(("receiver", "groupKey", "status", "version"))


FORMATS = [
    Format("grafana", _is_grafana, _parse, "feed", holds="alert"),
    Format("alertmanager", _is_alertmanager, _parse, "feed", holds="alert"),
]
