"""What an admin allows: policies, the routes that messages take, and the handlers that apply fixes."""

from collections.abc import Callable
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from watchkeep.core.inputs import Count, Name
from watchkeep.core.names import SHARED
from watchkeep.core.results import Model
from watchkeep.core.secret_references import Reference
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.vocabulary import FAULTS, spelling_key

Action = Literal["route", "incident", "fix", "monitor", "sensitivity"]
Mode = Literal["suggest", "ask", "auto"]
Format = Literal["slack", "signed"]

FALLBACK = ""
FIXES_PER_HOUR = 3


class Policy(Model):
    action: Action
    domain: Name | None = None
    """None is every domain that has no policy of its own."""
    mode: Mode
    """suggest: never carried out. ask: carried out once approved. auto: carried out at once."""
    per_hour: Count | None = None
    """Past this many in an hour, `auto` asks."""

    @property
    def key(self) -> str:
        return f"{self.action} {self.domain or ''}"


class Route(Model):
    owner: Name | None = None
    """None is the fallback."""
    url: Reference
    format: Format = "slack"
    secret: Reference | None = None
    domains: list[Name] = []
    """Domains that a message may draw on, besides those of its notice and its owner."""

    @model_validator(mode="after")
    def _signs(self) -> Self:
        if (self.format == "signed") != (self.secret is not None):
            raise ValueError("the format signed needs a secret, and only it takes one")
        return self


class Handler(Model):
    name: Name
    fault: Name
    entity: Name | None = None
    """None is that fault on any entity."""
    url: Reference | None = None
    """None when it is a Python function, which each process binds for itself."""
    secret: Reference | None = None

    @model_validator(mode="after")
    def _signs(self) -> Self:
        if (self.url is None) != (self.secret is None):
            raise ValueError("a handler's webhook is always signed: give url and secret together")
        return self


class Remedy(Model):
    """What a handler is told. All of it is data, and none of it is a command."""

    proposal: str
    notice: str
    entity: str | None
    fault: str | None
    fix: str
    confirmed: bool
    """Someone has confirmed a precedent. If not, the fix is never automatic."""


class Bound(dict[str, Callable[[Remedy], object]]):
    """The functions that this process has bound, by handler."""


class Destination(NamedTuple):
    route: Route
    set_at: int
    """The position of the setting."""


POLICIES = Setting("policy", Policy)
ROUTES = Setting("route", Route)
HANDLERS = Setting("handler", Handler)


def default_policy(action: Action) -> Policy:
    return Policy(
        action=action, mode="auto" if action == "route" else "ask", per_hour=FIXES_PER_HOUR if action == "fix" else None
    )


def put_policy(tx: Writer, policy: Policy) -> None:
    POLICIES.put(tx, policy, policy.key, domains=[tx.domain_number(policy.domain)] if policy.domain else ())


def policy_for(view: View, action: Action, entity: int | None) -> Policy:
    domain = view.names.domain(entity) if entity else SHARED
    own = None if domain == SHARED else POLICIES.get(view, f"{action} {view.names.text(domain)}")
    return own or POLICIES.get(view, f"{action} ") or default_policy(action)


def destination(view: View, owner: int | None) -> Destination | None:
    """The owner's route, else the fallback."""
    for key in (*sorted(map(view.names.text, view.linked([owner] if owner else []))), FALLBACK):
        if (record := ROUTES.record(view, key)) and (route := ROUTES.value(record)):
            return Destination(route, record.position)
    return None


def handler_for(view: View, fault: str | None, entity: int | None) -> Handler | None:
    """The handler for this fault on this entity, else on any."""
    renames = FAULTS.renames(view)
    ids = set(map(view.names.text, view.linked([entity] if entity else [])))
    fitting = [
        handler
        for handler in HANDLERS.all(view).values()
        if fault and spelling_key(renames.get(handler.fault, handler.fault)) == spelling_key(renames.get(fault, fault))
        if handler.entity is None or handler.entity in ids
    ]
    return min(fitting, key=lambda handler: handler.entity is None, default=None)
