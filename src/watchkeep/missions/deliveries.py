"""What agents are told: each answer is recorded before it is given, and the records say who was told what."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel
from pydantic_core import from_json, to_jsonable_python

from watchkeep.core import lookups
from watchkeep.core.errors import Unavailable
from watchkeep.core.kinds import NameRecord
from watchkeep.core.mentions import Mentions
from watchkeep.core.records import encode_json
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.missions import queries
from watchkeep.missions.bundles import Scope, widened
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

    asked = to_jsonable_python(request, fallback=repr, bytes_mode="base64", inf_nan_mode="strings")
    in_request = Mentions(encode_json(asked))

    def copy() -> M:
        before = session.store.caches.last_drop
        result = answer()
        told = encode_json(result.model_dump(mode="json"))
        named = {"request": in_request, "answer": Mentions(told)}

        def record(tx: Writer) -> None:
            if tx.transaction.head.last_drop != before:
                raise DroppedMeanwhile
            agent = tx.number("author", tx.reader.name)
            _record(tx, DeliveryRecord(agent=agent, way=way, operation=operation, request=asked), told, named)

        session.commit(record)
        return result

    return retry_after_drops(copy)


def _record(tx: Writer, draft: DeliveryRecord, answer: str, named: dict[str, Mentions]) -> None:
    """It quotes what its parts name, less what is hidden: an id that an agent merely typed is not one it was told."""
    positions = {position for one in named.values() for position in one.records}
    records = {position: one for position, one in tx.cores(positions).items() if not isinstance(one, NameRecord)}
    numbers = tx.names.numbers("entity", {text for one in named.values() for text in one.entities})
    entities = {text: entity for text, entity in numbers.items() if tx.sees([entity])}
    told = {part: [position for position in one.records if position in records] for part, one in named.items()}
    scope = widened(tx, Scope(list(entities.values()), []), *records.values())
    tx.append(
        draft,
        # Bytes are not masked again, so the answer is stored exactly as it is given.
        parts={"answer": answer.encode()},
        needs=scope.entities,
        domains=scope.domains or tx.domains_for(scope.entities),
        derived_from=told["answer"],
        quotes={
            part: [*told[part], *sorted(entities[text] for text in one.entities & entities.keys())]
            for part, one in named.items()
        },
    )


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
