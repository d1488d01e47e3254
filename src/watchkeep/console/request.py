"""The signed-in request that each console page receives, and the Page type that describes a page."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Literal, TypeVar
from urllib.parse import quote, urlencode

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import Response

from watchkeep.access.api import Caller
from watchkeep.console.refusals import Question, Refusal
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.results import Written
from watchkeep.memory import Memory
from watchkeep.surface import OPERATIONS

PAGE_SIZE = 25
_CLOCKS = ("at", "known_at")

T = TypeVar("T")
Context = dict[str, Any]


@dataclass
class PageRequest:
    http: Request
    live: Memory
    """The caller's handle with no clocks set. Writes go through this."""
    form_token: str
    form: FormData = field(default_factory=FormData)
    caveats: list[str] = field(default_factory=list)
    refusal: Refusal | None = None
    once: str = field(default_factory=lambda: secrets.token_hex(16))
    """The idempotency key of this page's forms, so that sending one again does nothing twice."""

    @cached_property
    def caller(self) -> Caller:
        return self.live.whoami()

    @cached_property
    def clocks(self) -> dict[str, str]:
        return {name: value for name in _CLOCKS if (value := self.query(name)) and value.lower() != "now"}

    @cached_property
    def memory(self) -> Memory:
        """The handle that reads at the page's clocks."""
        known_at = self.clocks.get("known_at", "")
        position = int(known_at) if known_at.isdecimal() and len(known_at) < 20 else None
        return self.live.as_of(self.clocks.get("at"), known_at=(known_at or None) if position is None else position)

    @cached_property
    def shown_at(self) -> Caller:
        """The time and position that the page shows."""
        return self.memory.whoami() if self.clocks else self.caller

    def may(self, operation: str) -> bool:
        return self.caller.role in OPERATIONS[operation].roles

    def offers(self, operation: str) -> bool:
        """A write always happens now, so a page of another time offers none."""
        return self.may(operation) and not self.clocks

    def optional(self, what: str, fetch: Callable[[], T]) -> T | None:
        """A part that the page can do without. A mirror has the answer, but not all that stands around it."""
        try:
            return fetch()
        except Unavailable as error:
            self.caveats.append(f"it leaves out {what}: {error}")
            return None

    # Arguments go to the operations as text, and the operations check them.

    def path(self, name: str) -> str:
        return str(self.http.path_params[name])

    def query(self, name: str) -> Any:
        return self.http.query_params.get(name, "").strip() or None

    def number(self, name: str, default: int, *, least: int = 0, most: int) -> int:
        text = self.query(name) or str(default)
        if not (text.isdecimal() and len(text) < 10 and least <= int(text) <= most):
            raise InvalidInput(f"{name} is a whole number from {least} to {most:,}")
        return int(text)

    def posted(self, name: str, *, blank: str = "") -> Any:
        """`blank` is the word that the field suggests for leaving it empty, such as "never"."""
        value = self.form.get(name)
        text = value.replace("\r\n", "\n").strip() if isinstance(value, str) else ""
        return None if text.lower() in ("", blank) else text

    def fields(self, *names: str) -> dict[str, Any]:
        """Those of these fields that were filled in."""
        return {name: value for name in names if (value := self.posted(name))}

    def refused(self, action: str, item: str | None) -> bool:
        return self.refusal is not None and (self.posted("do"), self.posted("item")) == (action, item)

    def is_sure(self, about: str) -> bool:
        """Whether a Question about this has been answered."""
        return about in self.form.getlist("sure")

    def ask_about_new_entities(self, *fields: str) -> None:
        """A write makes an entity of any new id, so one that is nearly another's is asked about first."""
        for name in (name for one in fields for name in separated(self.posted(one))):
            if ":" in name and "{" not in name and not self.is_sure(name):
                near = self.optional("the near matches", partial(self.live.graph.near, name))
                if near:
                    message = f"there is no entity {name!r}; did you mean {' or '.join(one.id for one in near)}?"
                    raise Question(message, answer=f"No, {name} is a new entity", about=name)

    @property
    def paging(self) -> dict[str, Any]:
        return {"limit": PAGE_SIZE, "cursor": self.query("cursor")}

    def url(self, path: str, name: str | None = None, **query: object) -> str:
        """A link within the console, at the same clocks."""
        path = f"{path}/{quote(name, safe=':')}" if name else path
        given = {key: value for key, value in {**self.clocks, **query}.items() if value}
        return root_of(self.http) + path + (f"?{urlencode(given, safe=':')}" if given else "")

    def here(self, **changes: object) -> str:
        """This page, from its first page of results, with these parameters changed."""
        query = {**self.http.query_params, "cursor": None, "start": None, **changes}
        given = {key: value for key, value in query.items() if value}
        return own_path(self.http) + (f"?{urlencode(given, safe=':')}" if given else "")


def root_of(request: Request) -> str:
    return str(request.scope.get("root_path", ""))


def own_path(request: Request) -> str:
    """As it was sent, since an entity's id may hold an encoded slash."""
    return str(request.scope["raw_path"].decode("ascii", "ignore"))


def separated(text: str | None) -> list[str]:
    return [name for part in (text or "").split(",") if (name := part.strip())]


@dataclass(frozen=True)
class Done:
    """A form has done its work. The browser goes on to `then`, or back to the page."""

    message: str
    result: Written | None = None
    then: str | None = None
    tone: Literal["good", "warn", "bad"] = "good"

    def __str__(self) -> str:
        masked = self.result.masked if self.result else []
        return self.message + (f" Credentials were masked before the write: {', '.join(masked)}." if masked else "")


Action = Callable[[PageRequest], Done | Context | Response]
"""What a form does. A context is shown on the page once, with no redirect."""


@dataclass(frozen=True)
class Page:
    path: str
    template: str
    show: Callable[[PageRequest], Context | Response]
    actions: Sequence[Action] = ()
    """A form posts to its own page, and names one of these in its field `do`."""
    takes_files: bool = False

    def action(self, name: str | None) -> Action:
        named: Mapping[str | None, Action] = {action.__name__: action for action in self.actions}
        if name not in named:
            raise InvalidInput("this page has no such form")
        return named[name]
