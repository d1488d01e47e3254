"""Answers that an agent got by asking, recorded before it sees them."""

from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from watchkeep.core import log
from watchkeep.core.records import encode_json
from watchkeep.core.session import Session, mentioned
from watchkeep.core.writer import Writer
from watchkeep.missions.scope import Overtaken, last_drop, scope_of, until_settled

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
