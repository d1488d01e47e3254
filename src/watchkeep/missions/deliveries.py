"""Answers that an agent got by asking, recorded before it sees them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from watchkeep.core import log
from watchkeep.core.masking import mask
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Role
from watchkeep.core.records import encode_json
from watchkeep.core.results import Answer
from watchkeep.core.session import Session, mentioned
from watchkeep.core.writer import Writer
from watchkeep.missions.bundles import Overtaken, last_drop, scope_of, until_settled

M = TypeVar("M", bound=BaseModel)


def delivered(session: Session, way: str, operation: str, request: object, answer: Callable[[], M]) -> M:
    """Work out an answer and log it. One that cannot be logged is not given.

    `way` and `operation` are the program's own words, such as "mcp" and "recall".
    """

    def copy() -> M:
        before = last_drop(session)
        result = answer()
        with session.write() as tx:
            if tx.transaction.head.last_drop != before:
                raise Overtaken
            _record(tx, way, operation, request, result)
        return result

    return until_settled(copy)


def _record(tx: Writer, way: str, operation: str, request: object, result: BaseModel) -> None:
    asked = to_jsonable_python(request, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")
    told = result.model_dump(mode="json")
    quotes = {"request": _open_to_reader(tx, asked), "answer": _open_to_reader(tx, told)}
    scope = scope_of(tx, [*quotes["request"], *quotes["answer"]])
    tx.append_untyped(
        "delivery",
        {"request": asked, "answer": encode_json(told).encode()},
        data={"agent": tx.number("author", tx.reader.name), "way": way, "operation": operation},
        needs=scope.entities,
        domains=scope.domains or tx.domains_for(scope.entities),
        derived_from=[position for position in quotes["answer"] if position not in scope.entities],
        quotes=quotes,
    )


def _open_to_reader(tx: Writer, value: object) -> list[int]:
    """What it mentions, less what is hidden: an id that an agent merely typed is not something it was told."""
    return [
        position
        for position, source in log.load(tx.db, mentioned(tx, value)).items()
        if (
            source.data["space"] == "entity" and tx.sees([position])
            if source.kind == "name"
            else tx.sees_record(source)
        )
    ]


# These tell the caller nothing from memory, or leave a record of their own.
_UNRECORDED = frozenset(
    {"whoami", "search_mode", "ledger.keys", "missions.poll", "missions.fetch", "missions.supplement"}
)


@dataclass(frozen=True)
class LocalTransport:
    session: Session
    way: str | None = None
    """The way in, such as "http" or "mcp". With one, each answer to an agent is recorded as a delivery."""
    owns_store: bool = False

    def call(self, operation: Operation[..., M], request: BaseModel) -> M:
        tells = issubclass(operation.result, Answer) and operation.name not in _UNRECORDED
        if self.way and tells and not self.session.principal.confirms:
            asked = {name: getattr(request, name) for name in sorted(request.model_fields_set - {"idempotency_key"})}
            # An answer may repeat words of the question, and is logged exactly as it is given.
            clean = request.model_copy(update={name: mask(v)[0] for name, v in asked.items() if isinstance(v, str)})
            return delivered(
                self.session, self.way, operation.name, asked, lambda: operation.perform(self.session, clean)
            )
        return operation.perform(self.session, request)

    def acting_as(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "LocalTransport":
        principal = self.session.principal.narrowed(name, role, domains)
        return LocalTransport(replace(self.session, principal=principal), self.way)

    def batch(self) -> AbstractContextManager[object]:
        return self.session.write()

    def close(self) -> None:
        if self.owns_store:
            self.session.store.close()
