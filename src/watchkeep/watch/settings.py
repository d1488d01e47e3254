"""What an admin sets: scores and waits, policies, the routes that messages take, and the handlers of fixes."""

import re
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from watchkeep.core.inputs import Count, Fraction, Name, Reference, is_reference
from watchkeep.core.records import SHARED
from watchkeep.core.registry import Registry
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.time import SECOND
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.records import spelling_key
from watchkeep.episodes.vocabulary import FAULTS
from watchkeep.watch.records import Action

Factor = Literal["criticality", "use_cases", "consumers", "size", "history"]
Weight = Annotated[float, Field(ge=0, le=1000)]


class WatchSettings(Model):
    weights: dict[Factor, Weight] = {
        "criticality": 0.25,
        "use_cases": 0.25,
        "consumers": 0.15,
        "size": 0.2,
        "history": 0.15,
    }
    """A score is the mean of the factors under these weights."""
    notify_from: Fraction = 0.3
    """A notice that scores less is listed, but nobody is told and nothing is proposed. An alert always counts."""
    incident_from: Fraction = 0.6
    """From this score an incident is proposed."""
    group_wait: timedelta = timedelta(seconds=15)
    """How long a new alert waits for others from the same fault, before anything is done about it."""
    recovery_wait: timedelta = timedelta(minutes=10)
    """How long trouble must stay away before its recovery is told. If it is back sooner, it is the same trouble."""
    console_url: Name | None = None
    """Messages link to their notice under it."""

    @property
    def pause(self) -> float:
        """The least time between the messages of one storm, in microseconds: five minutes by default."""
        return 20 * self.group_wait.total_seconds() * SECOND

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not any(self.weights.values()):
            raise ValueError("at least one weight must be above 0")
        if self.console_url and not re.fullmatch(r"https?://[^\s<>|@?#]+", self.console_url):
            raise ValueError("console_url starts with http:// or https://, and has no password, query or space")
        return self


SETTINGS = Setting("watch", WatchSettings)


def watch_settings(view: View) -> WatchSettings:
    return SETTINGS.get(view) or WatchSettings()


Mode = Literal["suggest", "ask", "auto"]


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
        return policy_key(self.action, self.domain)


def policy_key(action: Action, domain: str | None) -> str:
    return f"{action} {domain or ''}"


class Post(NamedTuple):
    """One attempt to send a message or a fix. `url` and `secret` are references."""

    url: str
    secret: str | None
    kind: Literal["notice", "fix"]
    data: Mapping[str, Any]
    """A message's words are under "text"."""
    id: str
    """The same for each attempt."""
    proposed_at: int
    now: int
    notice: str | None = None
    """The one that a message leads with."""
    thread: str | None = None
    """Where an earlier message about it was `posted`."""


class Revision(NamedTuple):
    """What the first message of a thread should now say."""

    secret: str | None
    thread: str
    text: str
    status: str
    notice: str | None
    """The one that can still be acted on."""


class Outcome(NamedTuple):
    result: Literal["succeeded", "failed", "deferred"]
    """`deferred` is a failure that may pass."""
    detail: str
    wait: float = 0
    """For how many microseconds the receiver asks to be left alone."""
    posted: str | None = None
    """The message's address, if others can reply to it."""


class Sender(NamedTuple):
    """A connector that delivers in one format."""

    send: Callable[[Post], Outcome]
    signs: bool
    """It needs a secret."""
    revise: Callable[[Revision], Outcome] | None = None
    address: re.Pattern[str] | None = None
    """What it takes in place of a webhook's URL. That is no secret."""


SENDERS = Registry[Sender]("SENDERS")


def default_format(url: str, secret: str | None) -> str:
    """The one whose address this is. For a webhook, the first that signs if there is a secret, or does not if none."""
    own = (name for name, sender in SENDERS.items() if sender.address and sender.address.fullmatch(url))
    return next(own, None) or next(name for name, sender in SENDERS.items() if sender.signs == bool(secret))


class Route(Model):
    owner: Name | None = None
    """None is the fallback."""
    url: Name
    format: Name
    """The name of its sender."""
    secret: Reference | None = None
    domains: list[Name] = []
    """Domains that a message may draw on, besides those of its notice and its owner."""

    @model_validator(mode="after")
    def _signs(self) -> Self:
        if self.format not in SENDERS:
            raise ValueError(f"the format must be {' or '.join(SENDERS)}")
        if address := SENDERS[self.format].address:
            if not address.fullmatch(self.url):
                raise ValueError(f"the format {self.format} takes a channel as its url, such as slack:#on-call")
        elif not is_reference(self.url):
            raise ValueError("url: a secret is never stored; name it as env:NAME or file:PATH")
        if SENDERS[self.format].signs != (self.secret is not None):
            raise ValueError(f"the format {self.format} {'takes no' if self.secret else 'needs a'} secret")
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


class BoundHandlers(dict[str, Callable[[Remedy], object]]):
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
    own = None if domain == SHARED else POLICIES.get(view, policy_key(action, view.names.text(domain)))
    return own or POLICIES.get(view, policy_key(action, None)) or default_policy(action)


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
