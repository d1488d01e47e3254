"""Alerts, lineage and changes, taken as their senders send them."""

import hmac
import io
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from watchkeep.access.api import Grants
from watchkeep.client import wire
from watchkeep.connectors.alertmanager import WEBHOOK
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.importers.api import import_file, run_import
from watchkeep.importers.options import ImportOptions
from watchkeep.importers.report import ImportReport
from watchkeep.server.endpoints import JSON, Endpoint, answer, query_parameters, read_body
from watchkeep.server.gate import Gate, unauthorized
from watchkeep.server.monitoring import logger
from watchkeep.server.uploads import options_from

_QUERY = ["origin", "about", "domain"]

_SKEW_SECONDS = 300
_SHARED_COMMIT_BYTES = 16 * 1024


@dataclass(frozen=True)
class SignatureScheme:
    """How a sender signs a body, in place of sending a token: HMAC-SHA256 in hex, under a token's `signing_secret`.

    The header may list several signatures, as it does while a secret is being changed.
    """

    header: str
    prefix: str = ""
    timestamp_header: str | None = None
    stamp_prefix: str = ""

    def signed_bytes(self, headers: Mapping[str, str], body: bytes) -> bytes:
        if not self.timestamp_header or (stamp := headers.get(self.timestamp_header)) is None:
            return body
        if not (stamp.isdecimal() and len(stamp) < 20 and abs(time.time() - int(stamp)) <= _SKEW_SECONDS):
            raise unauthorized(f"{self.timestamp_header} is not within {_SKEW_SECONDS} seconds of the server's clock")
        return f"{self.stamp_prefix}{stamp}:".encode() + body

    def matches(self, headers: Mapping[str, str], signed: bytes, secret: str) -> bool:
        expected = (self.prefix + hmac.new(secret.encode(), signed, "sha256").hexdigest()).encode()
        return any(hmac.compare_digest(expected, given.strip().encode()) for given in headers[self.header].split(","))


PAGERDUTY = SignatureScheme("X-PagerDuty-Signature", prefix="v1=")
GRAFANA = SignatureScheme("X-Grafana-Alerting-Signature", timestamp_header="X-Grafana-Alerting-Timestamp")


def find_signer(
    store: Store, scheme: SignatureScheme, headers: Mapping[str, str], body: bytes
) -> tuple[str, Principal]:
    """The id and the holder of the live token whose secret signed this body."""
    signed, unreadable = scheme.signed_bytes(headers, body), False
    for identifier, grant in Grants(store).signers().items():
        try:
            if grant.signing_secret and scheme.matches(headers, signed, reveal(grant.signing_secret)):
                return identifier, grant.holder
        except Unavailable:
            unreadable = True
            logger.error("a signing secret cannot be read", extra={"fields": {"caller": identifier}})
    # The sender tries again after a 503, whereas refusals make PagerDuty turn the subscription off.
    if unreadable:
        raise Unavailable("the server cannot read a signing secret; its log names the token")
    raise unauthorized("the signature matches the signing secret of no live token")


async def admit(
    request: Request, signature: SignatureScheme | None, operation: Operation[..., Any]
) -> tuple[Session, bytes]:
    """Who sent it, by its signature or its token, and its body."""
    gate: Gate = request.app.state.gate
    if signature and signature.header in request.headers and "Authorization" not in request.headers:
        body = await read_body(request)
        request.state.caller, principal = await run_in_threadpool(
            find_signer, gate.store, signature, request.headers, body
        )
        gate.rates.charge(request.state.caller)
        return Session(gate.store, principal), body
    session = await gate.session(request, basic=True)
    operation.permit(session.principal)
    return session, await read_body(request)


@dataclass(frozen=True)
class Sender:
    format: str
    description: str
    signature: SignatureScheme | None = None
    busy: int = 429
    """The status that makes this sender try again later. Alertmanager and OpenLineage give up on any 4xx."""

    async def receive(self, request: Request) -> Response:
        try:
            session, body = await admit(request, self.signature, import_file)
        except HTTPException as error:
            if error.status_code == 429:
                raise HTTPException(self.busy, error.detail, error.headers) from None
            raise
        options = options_from(request, _QUERY, format=self.format, origin=self.format)
        report = await request.app.state.gate.write(_import, session, body, options)
        for outcome in ("added", "changed", "unchanged", "skipped"):
            request.app.state.metrics.items.labels(self.format, outcome).inc(getattr(report, outcome))
        if report.skipped:
            logger.warning("items skipped", extra={"fields": {"sender": self.format, "count": report.skipped}})
        if any(file.episodes for file in report.files):
            request.app.state.on_alert()
        return answer(report)

    def at(self, path: str) -> Endpoint:
        roles, query = import_file.roles, query_parameters(_QUERY)
        return Endpoint("POST", path, self.receive, self.description, roles, JSON, lambda: ImportReport, query)


def _import(session: Session, body: bytes, options: ImportOptions) -> ImportReport:
    # An import would also take YAML or a gzip file, with the wider limits of a file.
    if not isinstance(wire.decode(body), dict | list):
        raise InvalidInput("the body must be a JSON object, or a list of them")

    def run() -> ImportReport:
        stream = io.BytesIO(body)
        stream.name = WEBHOOK
        return run_import(session, [stream], options, whole=True)

    # A shared commit parses while other writers wait, so a large body goes alone.
    return session.commit(lambda _: run()) if len(body) <= _SHARED_COMMIT_BYTES else run()


_LINEAGE = Sender("openlineage", "Take OpenLineage events, at the path that its clients use.", busy=503)
_SENDERS = [
    Sender("alertmanager", "Take a group of alerts from Alertmanager.", busy=503),
    Sender("grafana", "Take alerts from Grafana, with a token or its HMAC signature.", GRAFANA, busy=503),
    Sender("pagerduty", "Take a PagerDuty v3 event, with its signature or a token.", PAGERDUTY),
    Sender("changes", 'Take a change, or a list: {"entity", "kind", "summary", "at", "id", "details"}.'),
]
ENDPOINTS = [
    *(sender.at(f"/v1/webhooks/{sender.format}") for sender in _SENDERS),
    _LINEAGE.at("/api/v1/lineage"),
    _LINEAGE.at("/api/v1/lineage/batch"),
]
