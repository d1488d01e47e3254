"""OTLP/JSON traces, as the graph of which service calls which."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from pydantic import Field

from watchkeep.importers.documents import CamelShape, each, shaped
from watchkeep.importers.items import Entity, Fact, Item, Origin, Skip, Tally, present
from watchkeep.importers.source import Format, Source

_CONSUMER = (5, "5", "SPAN_KIND_CONSUMER")
_CALLERS = (3, 4, "3", "4", "SPAN_KIND_CLIENT", "SPAN_KIND_PRODUCER")
_ERROR = (2, "2", "STATUS_CODE_ERROR")
_ADDRESS = re.compile(r"localhost|[\d.]+|.*:.*")
_RULE_LABELS = ("service.namespace", "deployment.environment", "deployment.environment.name", "service.criticality")


class _Attribute(CamelShape):
    key: str
    value: dict[str, Any] = {}


class _Attributed(CamelShape):
    attributes: list[_Attribute] = []

    def texts(self) -> dict[str, str]:
        pairs = ((attribute.key, attribute.value.get("stringValue")) for attribute in self.attributes)
        return {key: value.strip() for key, value in pairs if isinstance(value, str)}


class _SpanRef(CamelShape):
    trace_id: str
    span_id: str

    @property
    def key(self) -> tuple[str, str]:
        return self.trace_id.lower(), self.span_id.lower()


class _Span(_SpanRef, _Attributed):
    parent_span_id: str = ""
    kind: int | str = 0
    start_time_unix_nano: int = Field(0, ge=0, lt=2**64)
    status: dict[str, Any] = {}
    links: list[_SpanRef] = []


class _Scope(CamelShape):
    spans: list[_Span] = []


class _Resource(CamelShape):
    resource: _Attributed = Field(default_factory=_Attributed)
    scope_spans: list[_Scope] = []
    instrumentation_library_spans: list[_Scope] = []


class _Batch(CamelShape):
    resource_spans: list[_Resource]


class _Seen(NamedTuple):
    service: str
    parent: tuple[str, str] | None
    links: list[tuple[str, str]]
    peer: str | None
    at: int | None
    line: int


@dataclass
class _Traces:
    spans: dict[tuple[str, str], _Seen] = field(default_factory=dict)
    services: dict[str, Entity] = field(default_factory=dict)
    errors: set[tuple[str, str]] = field(default_factory=set)

    def add(self, document: Any, line: int) -> Iterator[Item]:
        if isinstance(document, dict) and "resourceSpans" not in document and _is_otlp(document):
            yield Skip("logs and metrics are not read, only traces", invalid=False)
            return
        for resource in shaped(_Batch, document).resource_spans:
            labels = resource.resource.texts()
            if not (name := labels.get("service.name")):
                yield Skip("spans of a resource with no service.name")
                continue
            attributes = present(labels={key: labels[key] for key in _RULE_LABELS if key in labels})
            service = self.services.setdefault(name, Entity(f"service:{name}", name, (), attributes, line=line)).id
            for scope in resource.scope_spans + resource.instrumentation_library_spans:
                for span in scope.spans:
                    self._add_span(span, service, line)

    def _add_span(self, span: _Span, service: str, line: int) -> None:
        parent = (span.trace_id.lower(), span.parent_span_id.lower()) if span.parent_span_id else None
        links = [link.key for link in span.links] if span.kind in _CONSUMER else []
        self.spans[span.key] = _Seen(
            service, parent, links, _peer(span), span.start_time_unix_nano // 1000 or None, line
        )
        if span.status.get("code") in _ERROR:
            self.errors.add(span.key)

    def calls(self) -> Iterator[tuple[str, str, _Seen]]:
        """Parents are looked up only once every batch is in, since they often arrive after their children."""
        answered = {span.parent for span in self.spans.values()}
        for key, span in self.spans.items():
            if span.parent in self.spans:
                yield self.spans[span.parent].service, span.service, span
            for link in span.links:
                if link in self.spans:
                    yield span.service, self.spans[link].service, span
            if span.peer and not (span.peer.startswith("service:") and key in answered):
                yield span.service, span.peer, span


def _peer(span: _Span) -> str | None:
    """What a span talks to that sends no spans of its own: a database, a queue or a named service.

    OpenTelemetry has renamed each of these attributes, and instrumentations send either name.
    """
    if span.kind not in _CALLERS + _CONSUMER:
        return None
    texts = span.texts()
    host = texts.get("server.address") or texts.get("net.peer.name") or ""
    peer = texts.get("service.peer.name") or texts.get("peer.service")
    name = peer or ("" if _ADDRESS.fullmatch(host) else host)
    if system := texts.get("db.system") or texts.get("db.system.name"):
        return f"database:{name or texts.get('db.namespace') or texts.get('db.name') or system}"
    if system := texts.get("messaging.system"):
        destination = texts.get("messaging.destination.name") or texts.get("messaging.destination")
        return f"queue:{destination or name or system}"
    return f"service:{peer}" if peer else None


def _is_otlp(document: Mapping[str, Any]) -> bool:
    return not document.keys().isdisjoint(("resourceSpans", "resourceLogs", "resourceMetrics"))


def _parse(source: Source) -> Iterator[Item]:
    traces = _Traces()
    for document in source.documents():
        yield from each([document], partial(traces.add, line=document.line))
    if not traces.services:
        return
    spans = traces.spans
    yield Origin(at=max((span.at for span in spans.values() if span.at), default=None))
    yield from traces.services.values()
    edges: dict[tuple[str, str], Fact] = {}
    for caller, callee, span in sorted(traces.calls(), key=lambda call: call[2].at or 0):
        if caller != callee and (caller, callee) not in edges:
            edges[caller, callee] = Fact(caller, "depends_on", callee, valid_from=span.at, line=span.line)
    yield from edges.values()
    orphans = sum(1 for span in spans.values() if span.parent and span.parent not in spans)
    counts = {"spans": len(spans), "traces": len({trace for trace, _ in spans})}
    yield Tally(counts | {"orphan_spans": orphans, "error_spans": len(traces.errors)})


FORMATS = [Format("otlp", lambda source: _is_otlp(source.first), _parse, "feed", holds="span with a service.name")]
