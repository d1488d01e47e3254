"""What agents are told: each answer is recorded before it is given, and the records say who was told what."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_jsonable_python

from watchkeep.core import log, lookups
from watchkeep.core.errors import Unavailable
from watchkeep.core.kinds import NameRecord
from watchkeep.core.records import encode_json
from watchkeep.core.session import Session, mentioned
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.missions import queries
from watchkeep.missions.bundles import entities_in, scope_of
from watchkeep.missions.records import BundleRecord, DeliveryRecord

M = TypeVar("M", bound=BaseModel)
T = TypeVar("T")
Telling = BundleRecord | DeliveryRecord

_TRIES = 5
# A session is looked for among this many of an agent's latest answers. At worst a line is given again.
_SESSION_DELIVERIES = 1_000


class DroppedMeanwhile(Exception):
    """Something was erased or expired between a read and the write that copies from it."""


def retry_after_drops(copy: Callable[[], T]) -> T:
    """Run a read and the write that copies from it until nothing is dropped in between, so no erased text returns."""
    for _ in range(_TRIES):
        with suppress(DroppedMeanwhile):
            return copy()
    raise Unavailable("records are being erased faster than an answer can be recorded; try again")


def delivered(session: Session, way: str, operation: str, request: object, answer: Callable[[], M]) -> M:
    """Work out an answer and log it. One that cannot be logged is not given.

    `way` and `operation` are the program's own words, such as "mcp" and "recall".
    """

    def copy() -> M:
        with session.read() as view:
            before = view.transaction.head.last_drop
        result = answer()
        with session.write() as tx:
            if tx.transaction.head.last_drop != before:
                raise DroppedMeanwhile
            _record(tx, way, operation, request, result)
        return result

    return retry_after_drops(copy)


def _record(tx: Writer, way: str, operation: str, request: object, result: BaseModel) -> None:
    asked = to_jsonable_python(request, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")
    told = result.model_dump(mode="json")
    answer = encode_json(told)
    named = entities_in(tx, answer.replace("\\n", "\n"))
    quotes = {"request": _open_to_reader(tx, asked), "answer": _open_to_reader(tx, told) + named}
    scope = scope_of(tx, [*quotes["request"], *quotes["answer"]])
    tx.append(
        DeliveryRecord(agent=tx.number("author", tx.reader.name), way=way, operation=operation, request=asked),
        # Bytes are not masked again, so the answer is stored exactly as it is given.
        parts={"answer": answer.encode()},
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
            source.space == "entity" and tx.sees([position])
            if isinstance(source, NameRecord)
            else tx.sees_record(source)
        )
    ]


def tellings_of(
    view: View, positions: Iterable[int], *, newest_first: bool = False
) -> Iterator[tuple[Telling, set[int]]]:
    """Each bundle or delivery that put any of these records before an agent, with those that it held."""
    told = _told(view, positions)
    for telling in view.stream(sorted(told, reverse=newest_first)):
        if isinstance(telling, Telling):
            yield telling, told[telling.position]


def count_tellings(view: View, positions: Iterable[int]) -> Counter[int]:
    """How many times each record has been put before an agent, as far as the reader may know."""
    told = (held for _, held in tellings_of(view, positions)) if view.restricted else _told(view, positions).values()
    return Counter(position for held in told for position in held)


def _told(view: View, positions: Iterable[int]) -> dict[int, set[int]]:
    kinds, told = (BundleRecord.kind, DeliveryRecord.kind), defaultdict(set)
    # An id that an agent typed in its request is not something that it was told.
    for record, telling, _ in lookups.references(
        view.db, positions, kinds=kinds, not_via=["request"], through=view.position
    ):
        told[telling].add(record)
    return told


def lines_given(view: View, session: str) -> list[str]:
    """The lines that the reader was given in a session since its last fresh start, the oldest first."""
    agent = view.names.number("author", view.reader.name) or 0
    latest = queries.latest_deliveries(view.db, agent, view.position, _SESSION_DELIVERIES)
    requests = lookups.part_bodies(view.db, latest, ["request"])
    own = sorted(
        (position for position, _, body in requests if from_json(body).get("session") == session), reverse=True
    )
    answers = []
    for delivery in view.load(DeliveryRecord, own).values():
        answers.append(delivery.answer)
        if delivery.operation == "boot" and not delivery.request.get("resumed"):
            break
    return [item["text"] for answer in reversed(answers) for item in answer.get("items", ())]
