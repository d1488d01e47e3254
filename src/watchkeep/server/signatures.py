"""Senders that sign a body in place of sending a token. A token with a `signing_secret` stands for such a sender."""

import hmac
import time
from collections.abc import Mapping
from dataclasses import dataclass

from watchkeep.access.api import live_grants
from watchkeep.core.errors import Unavailable
from watchkeep.core.inputs import reveal
from watchkeep.core.principals import Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.server.gate import unauthorized
from watchkeep.server.logs import logger

_SKEW_SECONDS = 300


@dataclass(frozen=True)
class Scheme:
    """HMAC-SHA256 in hex. The header may list several, as it does while a secret is being changed."""

    header: str
    prefix: str = ""
    timestamp_header: str | None = None

    def signed_bytes(self, headers: Mapping[str, str], body: bytes) -> bytes:
        if not self.timestamp_header or (stamp := headers.get(self.timestamp_header)) is None:
            return body
        if not (stamp.isdecimal() and len(stamp) < 20 and abs(time.time() - int(stamp)) <= _SKEW_SECONDS):
            raise unauthorized(f"{self.timestamp_header} is not within {_SKEW_SECONDS} seconds of the server's clock")
        return f"{stamp}:".encode() + body

    def matches(self, headers: Mapping[str, str], signed: bytes, secret: str) -> bool:
        expected = (self.prefix + hmac.new(secret.encode(), signed, "sha256").hexdigest()).encode()
        return any(hmac.compare_digest(expected, given.strip().encode()) for given in headers[self.header].split(","))


PAGERDUTY = Scheme("X-PagerDuty-Signature", prefix="v1=")
GRAFANA = Scheme("X-Grafana-Alerting-Signature", timestamp_header="X-Grafana-Alerting-Timestamp")


def find_signer(store: Store, scheme: Scheme, headers: Mapping[str, str], body: bytes) -> tuple[str, Principal]:
    """The id and the holder of the live token whose secret signed this body."""
    signed, unreadable = scheme.signed_bytes(headers, body), False
    with Session(store, Principal("server")).read() as view:
        grants = live_grants(view)
    for identifier, grant in grants.items():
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
