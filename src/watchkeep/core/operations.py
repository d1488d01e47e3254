"""What an operation is. Its function's signature is the one definition of its arguments and its result.

The request model, the Python method and the HTTP route all derive from that. The decorators add what every read or
write takes, and open the transaction.
"""

import inspect
import re
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from itertools import islice
from types import MethodType
from typing import (
    Any,
    ClassVar,
    Concatenate,
    Generic,
    ParamSpec,
    Protocol,
    Self,
    TypedDict,
    TypeVar,
    Unpack,
    cast,
    get_args,
    get_type_hints,
    overload,
)

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.core.idempotency import keyed_call
from watchkeep.core.inputs import Count, KnownAt, Name, When, check_name, check_names, explain
from watchkeep.core.methods import ReadMethod, WriteMethod
from watchkeep.core.principals import ADMINS, READERS, Principal, Role, Roles
from watchkeep.core.records import Record
from watchkeep.core.results import Answer, Listing, Written
from watchkeep.core.session import Session
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import WriteHook, Writer

P = ParamSpec("P")
R = TypeVar("R", bound=BaseModel, covariant=True)
A = TypeVar("A", bound=Answer)
W = TypeVar("W", bound=Written)
M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")


class Blocking:
    """Tells a type checker that a handle's calls return their results."""


class Awaited:
    """Tells a type checker that a handle's calls are awaited."""


CallStyle = TypeVar("CallStyle", Blocking, Awaited)

_ARGUMENTS = "\nArgs:\n"
_USUAL_HELP = {
    "about": "An entity, by id or name.",
    "entity": "An entity, by id or name.",
    "record": "A record's id.",
    "episode": "An episode's id.",
    "notice": "A notice's id.",
    "occurred_at": "When it happened, if not now.",
    "reason": "Why, for the record.",
    "since": "Only what is at or after this time.",
    "until": "Only what is before this time.",
    "limit": "Give at most this many.",
    "budget": "Use at most this many tokens.",
    "agent": "An agent's name.",
    "bundle": "A bundle's id.",
    "note_id": "A note's id.",
    "subject": "An entity, by id or name.",
    "object": "An entity, by id or name.",
    "predicate": "A relation, such as owned_by.",
    "metric": "A metric's name.",
    "valid_from": "When it begins to hold.",
    "valid_to": "The first moment when it no longer holds.",
    "author": "Who wrote it.",
    "speaker": "Who said it.",
    "thread": "The conversation or document that it belongs to.",
    "tags": "A tag.",
    "ended": "Include those that are past their end.",
    "severity": "How bad it is, such as sev2.",
    "fault": "What kind of trouble it was, such as missing_index.",
    "fix": "What was done about it.",
    "fixed_by": "Who fixed it.",
    "discriminator": "What told it from its look-alikes.",
}
_CLOCKS = {"at": When | None, "known_at": KnownAt | None}


class Traits(TypedDict, total=False):
    local: bool
    """It touches the caller's files or objects, so it has no HTTP route."""
    within_domains: bool
    """An admin's operation acts on every domain, unless it says here that it keeps within the caller's."""
    command: str
    """Examples of its command, one a line. Without them it has no command, or one that is written by hand."""
    command_limit: int
    """Its command lists this many unless told otherwise."""
    creates_store: bool
    """Its command creates a missing store."""
    flags: Sequence[str]
    """Positional arguments that its command takes as flags."""
    likely: Callable[[Mapping[str, Any]], Record | None]
    """From a write's arguments, the kind and the parts of the record that it will probably append."""


class Operation(Generic[P, R]):
    options: ClassVar[Mapping[str, Any]] = {}
    """The keyword arguments that every operation of this sort takes."""

    def __init__(self, function: Callable[..., Any], roles: Roles, traits: Traits) -> None:
        self.function = function
        self.roles = roles
        self.local = traits.get("local", False)
        self.spans_store = roles == ADMINS and not traits.get("within_domains")
        self.command = traits.get("command")
        self.command_limit = traits.get("command_limit")
        self.creates_store = traits.get("creates_store", False)
        self.likely = traits.get("likely")
        self.flags = traits.get("flags", ())
        self.name = function.__name__
        """Its path in the API, such as "graph.state", once it has one."""
        self.__doc__ = inspect.getdoc(function)

    @property
    def description(self) -> str:
        return (self.__doc__ or "").partition(_ARGUMENTS)[0].strip()

    @cached_property
    def argument_help(self) -> dict[str, str]:
        """From the lines under "Args:" in the docstring."""
        lines = re.findall(
            r"^    (\w+): (.*(?:\n {8}.*)*)", (self.__doc__ or "").partition(_ARGUMENTS)[2], re.MULTILINE
        )
        return _USUAL_HELP | {name: " ".join(text.split()) for name, text in lines}

    @cached_property
    def signature(self) -> inspect.Signature:
        own = list(inspect.signature(self.function).parameters.values())[1:]
        shared = [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for name, annotation in self.options.items()
        ]
        return inspect.Signature([*own, *shared], return_annotation=self.result)

    @cached_property
    def result(self) -> type[R]:
        return cast(type[R], get_type_hints(self.function)["return"])

    @cached_property
    def request(self) -> type[BaseModel]:
        fields: dict[str, Any] = {
            name: (parameter.annotation, ... if parameter.default is parameter.empty else parameter.default)
            for name, parameter in self.signature.parameters.items()
        }
        title = self.name.replace(".", "_").title().replace("_", "") + "Request"
        config = ConfigDict(extra="forbid", arbitrary_types_allowed=self.local, protected_namespaces=())
        return create_model(title, __config__=config, **fields)

    @cached_property
    def own_parameters(self) -> list[str]:
        return [name for name in self.signature.parameters if name not in self.options]

    @cached_property
    def positional(self) -> list[str]:
        return [name for name, p in self.signature.parameters.items() if p.kind is not p.KEYWORD_ONLY]

    def parse(self, arguments: Mapping[str, Any]) -> BaseModel:
        try:
            return self.request.model_validate(arguments)
        except ValidationError as error:
            raise explain(error) from None

    def permit(self, caller: Principal) -> None:
        if caller.role not in self.roles:
            raise Forbidden(
                f"{self.name} needs the role {' or '.join(sorted(self.roles))}; {caller.name} is {caller.role}"
            )
        if self.spans_store and caller.domains is not None:
            raise Forbidden(f"{self.name} spans the whole store, and {caller.name} holds only some domains")

    def perform(self, session: Session, request: BaseModel) -> R:
        self.permit(session.principal)
        arguments = dict(request.__dict__)
        options = {name: arguments.pop(name) for name in self.options}
        if key := options.pop("idempotency_key", None):
            session = replace(session, call=keyed_call(key, self.name, request))
        return cast(R, self._run(session, arguments, **options))

    def _run(self, session: Session, arguments: dict[str, Any], **options: Any) -> BaseModel:
        raise NotImplementedError

    @cached_property
    def _method(self) -> Callable[..., Any]:
        """A real function, so that `help` and `inspect.signature` show it as they would any method."""

        def method(calls: Calls[Any], /, *args: Any, **kwargs: Any) -> Any:
            given = dict(zip(self.positional, args, strict=False))
            if len(given) < len(args) or given.keys() & kwargs.keys():
                raise InvalidInput(f"{self.name} takes ({', '.join(self.positional)}) once each; name the rest")
            if calls._defaults:
                given = {name: value for name, value in calls._defaults.items() if name in self.options} | given
            return calls._transport.call(self, self.parse(given | kwargs))

        # Read as hints, the types lose the validators that they are annotated with.
        method.__annotations__ = {name: parameter.annotation for name, parameter in self.signature.parameters.items()}
        hints = get_type_hints(method, self.function.__globals__)
        shown = [parameter.replace(annotation=hints[name]) for name, parameter in self.signature.parameters.items()]
        handle = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
        vars(method)["__signature__"] = self.signature.replace(parameters=[handle, *shown])
        method.__name__ = method.__qualname__ = self.name.rpartition(".")[2]
        method.__module__, method.__doc__ = self.function.__module__, self.__doc__
        return method

    @overload
    def __get__(self, calls: None, owner: type) -> Self: ...
    @overload
    def __get__(self, calls: "Calls[Blocking]", owner: type) -> ReadMethod[Callable[P, R]]: ...
    @overload
    def __get__(self, calls: "Calls[Awaited]", owner: type) -> ReadMethod[Callable[P, Coroutine[Any, Any, R]]]: ...
    def __get__(self, calls: "Calls[Any] | None", owner: type | None = None) -> Any:
        return self if calls is None else MethodType(self._method, calls)


class Read(Operation[P, R]):
    options = _CLOCKS

    def _run(self, session: Session, arguments: dict[str, Any], **options: Any) -> BaseModel:
        answer: Answer = session.answer(lambda view: stamped(view, self.function(view, **arguments)), **options)
        return answer


class Listed(Operation[P, R]):
    options = {**_CLOCKS, "limit": Count | None, "cursor": Name | None}

    @cached_property
    def result(self) -> type[R]:
        (item,) = get_args(get_type_hints(self.function)["return"])
        return cast(type[R], Listing[item])  # type: ignore[valid-type]

    def _run(self, session: Session, arguments: dict[str, Any], **options: Any) -> BaseModel:
        at, known_at, start, limit = options["at"], options["known_at"], 0, options["limit"]
        if options["cursor"]:
            at, known_at, start = _read_cursor(options["cursor"])

        def page(view: View) -> Answer:
            items = list(islice(self.function(view, **arguments), start, limit and start + limit + 1))
            # A cursor pins both clocks, so later writes cannot shift the pages.
            cursor = f"{view.at}_{view.position}_{start + limit}" if limit and len(items) > limit else None
            return stamped(view, cast(Answer, self.result.model_construct(items=items[:limit], cursor=cursor)))

        return session.answer(page, at, known_at)


class Task(Operation[P, R]):
    options = {"idempotency_key": Name | None}

    def _run(self, session: Session, arguments: dict[str, Any], **options: Any) -> BaseModel:
        return cast(BaseModel, self.function(session, **arguments))

    @overload  # type: ignore[override]
    def __get__(self, calls: None, owner: type) -> Self: ...
    @overload
    def __get__(self, calls: "Calls[Blocking]", owner: type) -> WriteMethod[Callable[P, R]]: ...
    @overload
    def __get__(self, calls: "Calls[Awaited]", owner: type) -> WriteMethod[Callable[P, Coroutine[Any, Any, R]]]: ...
    def __get__(self, calls: Any, owner: Any = None) -> Any:
        return super().__get__(calls, owner)


class Write(Task[P, R]):
    def _run(self, session: Session, arguments: dict[str, Any], **options: Any) -> BaseModel:
        store, prepared = session.store, {}
        if self.likely and not store.writing and (record := self.likely(arguments)):
            hooks = [index for index in store.indexes_of(record.kind) if isinstance(index, WriteHook)]
            prepared = {type(hook): hook.prepare(store, record) for hook in hooks}

        def work(tx: Writer) -> Written:
            tx.prepared = prepared
            return cast(Written, self.function(tx, **arguments))

        return session.write_once(cast(type[Written], self.result), work)


def read(
    roles: Roles = READERS, **traits: Unpack[Traits]
) -> Callable[[Callable[Concatenate[View, P], A]], Operation[P, A]]:
    """A function of one snapshot. It gains `at` and `known_at`."""
    return lambda function: Read(function, roles, traits)


def listing(
    roles: Roles = READERS, **traits: Unpack[Traits]
) -> Callable[[Callable[Concatenate[View, P], Iterable[T]]], Operation[P, Listing[T]]]:
    """A read that yields items, lazily if they can be many. It also gains `limit` and `cursor`."""
    return lambda function: Listed(function, roles, traits)


def write(
    roles: Roles = READERS, **traits: Unpack[Traits]
) -> Callable[[Callable[Concatenate[Writer, P], W]], Task[P, W]]:
    """A function in one transaction: all of it is written, or none. It gains `idempotency_key`."""
    return lambda function: Write(function, roles, traits)


def task(roles: Roles, **traits: Unpack[Traits]) -> Callable[[Callable[Concatenate[Session, P], M]], Task[P, M]]:
    """A function that opens its own transactions. Its `Session.write_once` honours `idempotency_key`."""
    return lambda function: Task(function, roles, traits)


def stamped(view: View, answer: A) -> A:
    degraded = list(dict.fromkeys([*answer.degraded, *view.degraded]))
    return answer.model_copy(update={"at": moment(view.at), "position": view.position, "degraded": degraded})


def _read_cursor(cursor: str) -> tuple[Any, int, int]:
    try:
        at, position, start = map(int, cursor.split("_"))
        if 0 <= start < 2**31:
            return moment(at), position, start
    except (ValueError, OverflowError):
        pass
    raise InvalidInput(f"{cursor!r} is not a cursor from an earlier page")


# How operations become methods


class Transport(Protocol):
    """Carries calls to a store: in this process, or over HTTP."""

    def call(self, operation: Operation[..., M], request: BaseModel) -> M: ...

    def acting_as(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "Transport": ...

    def batch(self) -> AbstractContextManager[object]: ...

    def close(self) -> None: ...


class Calls(Generic[CallStyle]):
    """A part of the public API. Its attributes are operations, and groups of further operations."""

    def __init__(self, transport: Transport, defaults: Mapping[str, Any] | None = None) -> None:
        self._transport = transport
        self._defaults = defaults or {}


C = TypeVar("C", bound=Calls[Any], covariant=True)


class Group(Generic[C]):
    """Puts more calls under one name, as `graph` is in `memory.graph.state`."""

    def __init__(self, calls: type[C]) -> None:
        self.calls = calls

    def __get__(self, parent: Calls[Any], owner: type | None = None) -> C:
        return self if parent is None else self.calls(parent._transport, parent._defaults)


def narrowed(transport: Transport, name: str, role: Role | None, domains: str | Sequence[str] | None) -> Transport:
    """The transport of a handle's `acting_as`."""
    if role is not None and role not in get_args(Role):
        raise InvalidInput(f"{role!r} is not a role; the roles are {', '.join(get_args(Role))}")
    if not isinstance(name, str):
        raise InvalidInput(f"the name is text, not {name!r:.80}")
    return transport.acting_as(check_name(name), role, None if domains is None else check_names(domains))


def register(calls: type[Calls[Any]], prefix: str = "") -> dict[str, Operation[..., Any]]:
    """Name each operation after its place under this class, and return them all by name."""
    found: dict[str, Operation[..., Any]] = {}
    for name, member in inspect.getmembers(calls):
        if isinstance(member, Operation):
            member.name = prefix + name
            found[member.name] = member
        elif isinstance(member, Group):
            found |= register(member.calls, f"{prefix}{name}.")
    return found
