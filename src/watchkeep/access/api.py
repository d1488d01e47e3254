"""Tokens: who may call a server, in what role, and until when."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Literal, TypeVar

from watchkeep.core import lookups
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from watchkeep.core.inputs import Duration, Name, Names, Reference, check_name, parse_duration
from watchkeep.core.operations import Calls, CallStyle, Group, listing, read, task, write
from watchkeep.core.principals import ADMINS, EVERYONE, Principal, Role
from watchkeep.core.results import Answer, Model, Written
from watchkeep.core.session import Session
from watchkeep.core.settings import Setting
from watchkeep.core.store import Store
from watchkeep.core.time import micros, moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

T = TypeVar("T")

_SHAPE = re.compile(r"wk_(?P<id>[0-9a-f]{12})_[0-9a-f]{64}")


class Grant(Model):
    """What the log keeps of a token. The token is 256 random bits, so a plain hash is enough."""

    name: str
    role: Role
    domains: list[str] | None
    sha256: str
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None = None
    signing_secret: str | None = None

    @property
    def holder(self) -> Principal:
        return Principal(self.name, self.role, None if self.domains is None else tuple(self.domains))

    def state(self, view: View) -> Literal["live", "expired", "revoked"]:
        if self.revoked_at:
            return "revoked"
        # A clock that reads earlier than the token's making is no judge of it, and must not revive it.
        now = view.at if view.unconfirmed(micros(self.created_at)) else view.now
        return "expired" if self.expires_at and self.expires_at <= moment(now) else "live"


GRANTS = Setting("token", Grant)


class Token(Written):
    id: str
    name: str
    role: Role
    domains: list[str] | None
    """None is every domain."""
    state: Literal["live", "expired", "revoked"]
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    signing_secret: str | None
    """Where the server finds the secret with which this holder signs webhooks."""


class NewToken(Token):
    token: str
    """Shown this once. The store keeps only its hash."""


class Revocation(Written):
    tokens: list[Token]


def token_id(token: str) -> str | None:
    """The part of a token that is no secret, which names it in lists and logs."""
    return match["id"] if (match := _SHAPE.fullmatch(token)) else None


def authenticate(store: Store, token: str) -> Principal:
    """The holder of a live token; any other is Forbidden."""
    return Grants(store).holder(token)


class Grants:
    """The tokens as they stand now. What is loaded is kept only until one changes, so a revocation holds at once."""

    def __init__(self, store: Store) -> None:
        self._session = Session(store, Principal("server"))
        self._version, recorded_at = lookups.settings_version(store.database.glance, GRANTS.section)
        self._latest_time = moment(max(recorded_at or 0, micros(store.clock())))
        self._loaded = store.caches.while_same(Grants, self._version)

    def holder(self, token: str) -> Principal:
        identifier = token_id(token)
        grant = self._load(identifier, lambda view: GRANTS.get(view, identifier)) if identifier else None
        if grant is None or not hmac.compare_digest(grant.sha256, _digest(token)):
            raise Forbidden("the token is not known here; an admin makes one with `watchkeep token create`")
        if (state := self._state(grant)) != "live":
            raise Forbidden(f"the token of {grant.name} is {state}")
        return grant.holder

    def signers(self) -> dict[str, Grant]:
        """The live tokens that have a signing secret, by id."""

        def load(view: View) -> dict[str, Grant]:
            return {key: grant for key, grant in GRANTS.all(view).items() if grant.signing_secret}

        return {key: grant for key, grant in self._load("signers", load).items() if self._state(grant) == "live"}

    def _load(self, key: str, load: Callable[[View], T]) -> T:
        found: T | None = self._loaded.get(key)
        if found is None:
            with self._session.read() as view:
                found = load(view)
                if found is not None and lookups.settings_version(view.db.query, GRANTS.section)[0] == self._version:
                    self._loaded[key] = found
        return found

    def _state(self, grant: Grant) -> str:
        if not grant.revoked_at and (not grant.expires_at or grant.expires_at > self._latest_time):
            return "live"
        with self._session.read() as view:
            return grant.state(view)


def live_grants(view: View) -> dict[str, Grant]:
    return {identifier: grant for identifier, grant in GRANTS.all(view).items() if grant.state(view) == "live"}


def token_domains(view: View, name: str) -> list[str] | None:
    """The domains that every live token under this name holds: None for all of them, and none with no token."""
    held = [grant.domains for grant in live_grants(view).values() if grant.name == name] or [[]]
    limited = [domains for domains in held if domains is not None]
    return [domain for domain in limited[0] if all(domain in other for other in limited)] if limited else None


@task(ADMINS, within_domains=True)
def create(
    session: Session,
    name: Name,
    *,
    role: Role,
    domains: Names | None = None,
    expires_in: Duration | None = None,
    signing_secret: Reference | None = None,
) -> NewToken:
    """Make a token, which is shown this once. With no `domains` it holds all of the caller's; `[]` is shared only.

    An admin's token always holds every domain.

    With a `signing_secret`, as `env:NAME` or `file:PATH` on the server, a PagerDuty, Grafana or Slack request that is
    signed with that secret counts as sent with this token.
    """
    if signing_secret and role not in ("ingest", "operator"):
        raise InvalidInput("a signing secret goes with the role ingest or, for Slack's buttons, operator")
    if signing_secret:
        session.require_every_domain("a signing secret")
    holder = session.principal.narrowed(name, role, domains)
    # Settings, monitors and routes act on the whole store, so such a token would only seem to be confined.
    if role == "admin" and holder.domains is not None:
        raise InvalidInput("an admin's token holds every domain; for some domains only, use the role operator")
    identifier = secrets.token_hex(6)
    token = f"wk_{identifier}_{secrets.token_hex(32)}"

    def issue(tx: Writer) -> Token:
        if tx.mask(name) != name:
            raise InvalidInput("the name looks like a credential; name the agent or the person who will hold the token")
        # A name is an author, and has its missions.
        if any(other.name == name and not _within_reach(tx, other) for other in live_grants(tx).values()):
            raise Forbidden(f"the name {name!r} is not for {tx.reader.name} to give")
        now = moment(tx.now)
        grant = Grant(
            name=name,
            role=role,
            domains=None if holder.domains is None else list(holder.domains),
            sha256=_digest(token),
            created_at=now,
            expires_at=None if expires_in is None else now + parse_duration(expires_in),
            signing_secret=signing_secret and check_name(signing_secret),
        )
        GRANTS.put(tx, grant, identifier)
        return _described(tx, identifier, grant)

    # The result that is kept for a repeat must not hold the token.
    issued = session.write_once(Token, issue)
    if issued.id != identifier:
        raise Conflict(
            f"this call already made the token {issued.id}, which cannot be shown again; revoke it if it was not copied"
        )
    return NewToken(**issued.model_dump(), token=token)


@listing(ADMINS, within_domains=True, command="token list")
def list_tokens(view: View, name: Name | None = None) -> Iterator[Token]:
    """The tokens, oldest first, with those that have expired or been revoked."""
    records = sorted(GRANTS.records(view).items(), key=lambda item: item[1].position)
    grants = [(identifier, grant) for identifier, record in records if (grant := GRANTS.value(record))]
    for identifier, grant in sorted(grants, key=lambda item: item[1].created_at):
        if name in (None, grant.name) and _within_reach(view, grant):
            yield _described(view, identifier, grant)


@write(ADMINS, within_domains=True)
def revoke(tx: Writer, token: Name) -> Revocation:
    """Revoke the token with this id, or every live one with this name. It holds at once on every server."""
    wanted = token_id(token) or token
    revoked = []
    for identifier, grant in live_grants(tx).items():
        if wanted in (identifier, grant.name) and _within_reach(tx, grant):
            ended = grant.model_copy(update={"revoked_at": moment(tx.now)})
            GRANTS.put(tx, ended, identifier)
            revoked.append(_described(tx, identifier, ended))
    if not revoked:
        raise NotFound(f"no live token has the id or name {tx.mask(wanted)!r}")
    return Revocation(tokens=revoked)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _within_reach(view: View, grant: Grant) -> bool:
    return not view.restricted or (grant.domains is not None and all(map(view.reader.holds, grant.domains)))


def _described(view: View, identifier: str, grant: Grant) -> Token:
    return Token(id=identifier, state=grant.state(view), **grant.model_dump(exclude={"sha256"}))


class Tokens(Calls[CallStyle]):
    """Who may call a server."""

    create = create
    list = list_tokens
    revoke = revoke


class TokenCalls(Calls[CallStyle]):
    token: Group[Tokens[CallStyle]] = Group(Tokens)


class Caller(Answer):
    name: str
    role: Role
    domains: list[str] | None
    now: datetime
    """The time by the store's clock. `at` is later, if that clock once ran ahead."""


@read(EVERYONE, command="whoami")
def whoami(view: View) -> Caller:
    """The caller's name, role and domains, and the log's position."""
    reader = view.reader
    domains = None if reader.domains is None else list(reader.domains)
    return Caller(name=reader.name, role=reader.role, domains=domains, now=moment(view.now))


class CallerCalls(Calls[CallStyle]):
    whoami = whoami
