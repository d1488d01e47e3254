"""Who may come in, and the checks that keep other sites out."""

import hashlib
import hmac
import ipaddress
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Protocol
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request

from watchkeep.core.errors import Forbidden
from watchkeep.core.principals import READERS, Principal
from watchkeep.core.session import Session
from watchkeep.core.store import Store
from watchkeep.memory import Memory
from watchkeep.transport import LocalTransport


class Door(Protocol):
    """How a console signs people in."""

    def admit(self, secret: str) -> Memory:
        """The handle of whoever holds this secret, or an HTTPException of 401."""

    def public_url(self) -> str | None: ...


@dataclass(frozen=True)
class TokenDoor:
    """Signs in with a server's token. It is checked on every request, so revoking it signs its holder out."""

    store: Store
    authenticate: Callable[[str], Principal]

    def admit(self, secret: str) -> Memory:
        holder = self.authenticate(secret)
        if holder.role not in READERS:
            raise HTTPException(401, f"a token with the role {holder.role} cannot read, so it cannot use the console")
        return Memory(LocalTransport(Session(self.store, replace(holder, by_hand=True)), way="http"))

    def public_url(self) -> str | None:
        return Memory(LocalTransport(Session(self.store, Principal("server")))).watch.settings().console_url


@dataclass(frozen=True)
class KeyDoor:
    """Signs in to `watchkeep ui`, with one key that lasts as long as the process."""

    memory: Memory
    key: str = field(default_factory=lambda: secrets.token_urlsafe(32))

    def admit(self, secret: str) -> Memory:
        if not _same(secret, self.key):
            raise HTTPException(401, "that is not this console's key; open the link that `watchkeep ui` printed")
        return self.memory

    def public_url(self) -> None:
        return None


def check_host(request: Request, door: Door) -> None:
    """Another site can point a name of its own at this server, but not a bare address or `localhost`."""
    host = _host_of("//" + request.headers.get("Host", ""))
    with suppress(ValueError):
        ipaddress.ip_address(host)
        return
    if host != "localhost" and not (host and host == _host_of(door.public_url() or "")):
        advice = "an admin gives it a name with `watchkeep watch configure --console-url URL`"
        raise HTTPException(421, f"the console does not answer under this host name; {advice}")


def check_origin(request: Request) -> None:
    """Browsers send Sec-Fetch-Site only to HTTPS and loopback addresses, and Origin with every form."""
    if site := request.headers.get("Sec-Fetch-Site"):
        own = site in ("same-origin", "none")
    else:
        origin = request.headers.get("Origin")
        own = origin is None or origin.partition("://")[2] == request.headers.get("Host")
    if not own:
        raise Forbidden("this form was sent from another site, so nothing was done")


def form_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"console form", hashlib.sha256).hexdigest()


def check_form_token(secret: str, given: str) -> None:
    if not _same(given, form_token(secret)):
        raise Forbidden("this form is from another sign-in, so nothing was done; send it once more")


def cookie_name(request: Request, purpose: str = "session") -> str:
    """Browsers share a host's cookies among its ports, so two consoles on one machine need two names."""
    port = request.headers.get("Host", "").rpartition(":")[2]
    return f"watchkeep_{purpose}_{port}" if port.isdecimal() else f"watchkeep_{purpose}"


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _same(first: str, second: str) -> bool:
    return hmac.compare_digest(first.encode(), second.encode())
