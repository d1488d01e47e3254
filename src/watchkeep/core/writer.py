"""Appending to the log, as one caller."""

import copy
import json
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from watchkeep.core import calls, log, masking
from watchkeep.core.errors import Forbidden, InvalidInput, WatchkeepError
from watchkeep.core.index import Index
from watchkeep.core.kinds import AnnotationRecord, DropRecord, EntityRecord, NameRecord
from watchkeep.core.principals import Principal, Source
from watchkeep.core.records import PAYLOAD, PLACE, SHARED, DropCause, Record, Space, Verdict, encode_json, system_record
from watchkeep.core.store import Store
from watchkeep.core.transaction import Transaction
from watchkeep.core.view import R, View


class Writer(View):
    """A view of the log's end, which sees its own writes. `at` is the record time of all that it appends."""

    def __init__(self, store: Store, transaction: Transaction, author: Principal, now: int) -> None:
        super().__init__(store, transaction, author, now, transaction.head.size)
        self.source = author.source
        self.confirmed = author.confirms
        self.origin: str | None = None
        self.place: dict[str, Any] | bytes | None = None
        self.prepared: Mapping[type, Any] = {}
        """What each `WriteHook` worked out for this call before its turn came, by the hook's class."""
        self._masker = masking.Masker()
        self.masked = self._masker.kinds

    @property
    def position(self) -> int:
        return self.transaction.head.size

    @property
    def is_first(self) -> bool:
        """Whether the call, or the batch that it is in, has written nothing yet."""
        return self.position == self.transaction.caller_began

    def stamping(
        self,
        *,
        source: Source | None = None,
        confirmed: bool | None = None,
        origin: str | None = None,
        file: str | None = None,
        line: int | None = None,
    ) -> "Writer":
        """A writer in the same transaction whose records carry this provenance."""
        writer = object.__new__(type(self))
        writer.__dict__ = self.__dict__.copy()
        writer.source = source or self.source
        writer.confirmed = self.confirmed if confirmed is None else confirmed
        writer.origin = self.mask(origin) if origin else self.origin
        writer.place = self.place if file is None else {"file": file, "line": line}
        return writer

    def refusal(self, what: str, name: str) -> WatchkeepError:
        return Forbidden(f"the {what} {name!r} is outside the domains of {self.reader.name}")

    def number(self, space: Space, text: str, *, unseen: bool = False) -> int:
        """The number for a name, which is logged on first mention. `unseen`: this transaction has looked in vain."""
        if (number := self.names.known(space, text) if unseen else self.names.number(space, text)) is None:
            record = system_record(NameRecord(space=space), position=self.position + 1, recorded_at=self.at)
            number = self._log(record, {"text": text.encode()}).position
            self.names.learn(space, text, number)
        return number

    def domain_number(self, domain: str) -> int:
        if not self.reader.holds(domain):
            raise self.refusal("domain", domain)
        return self.number("domain", domain) if domain else SHARED

    def domains_for(self, about: Iterable[int], domain: str | None = None) -> tuple[int, ...]:
        """A new memory's own domain: the one asked for or, if all could see it, a restricted writer's first."""
        if not domain and self.reader.domains and all(self.names.domain(entity) == SHARED for entity in about):
            domain = self.reader.domains[0]
        return (self.domain_number(domain),) if domain else ()

    def mask(self, value: Any) -> Any:
        """Text, or JSON data, with its credentials masked. `append` masks every part but bytes, and payloads."""
        # One look at the whole is far quicker than a walk, and nearly always finds nothing.
        if isinstance(value, dict | list) and not masking.hints_in(encoded := encode_json(value)):
            return json.loads(encoded)
        return self._masker.data(value)

    def append(
        self,
        draft: R,
        *,
        about: Iterable[int] = (),
        needs: Iterable[int] | None = None,
        domains: Iterable[int] | None = None,
        derived_from: Iterable[int] = (),
        quotes: Mapping[str, Iterable[int]] | None = None,
        parts: Mapping[str, Any] | None = None,
    ) -> R:
        """Append one record; `Record` explains the arguments. `parts` are those whose names its kind cannot declare.

        A part is text, JSON data, or bytes, which are stored as they are. One that is None is left out.

        A record that has a parent is hidden with it, unless `needs` or `domains` says otherwise. A remark that is given
        neither, nor `quotes`, is erased with it too.
        """
        bodies = {}
        for name, body in {**draft.unencoded, **(parts or {}), PLACE: self.place}.items():
            if body is not None:
                bodies[name] = self._encode(draft, name, body)
        if (needs is None or domains is None) and (parents := draft.parents):
            if needs is None and domains is None and quotes is None and draft.policy.remark:
                quotes = dict.fromkeys(bodies, parents)
            needs, domains = self._hidden_with(parents, about := tuple(about), needs, domains)
        known = self.names.known
        header: dict[str, Any] = {
            "author": known("author", self.reader.name) or self.number("author", self.reader.name),
            "source": self.source,
            "confirmed": self.confirmed,
        }
        if self.reader.via:
            header["via"] = self.number("author", self.reader.via)
        if self.origin:
            header["origin"] = known("origin", self.origin) or self.number("origin", self.origin)
        for name, numbers in ("about", about), ("needs", needs), ("domains", domains), ("derived_from", derived_from):
            if numbers:
                header[name] = tuple(dict.fromkeys(numbers))
        if quotes:
            header["quotes"] = {part: quoted for part, targets in quotes.items() if (quoted := _distinct(targets))}
        if (head := self.transaction.head).retry_key:
            header["retry_key"], head.retry_key = head.retry_key, None
        record = draft.placed_at(head.size + 1, self.at, header)
        self._log(record, bodies)
        return record

    def annotate(
        self, target: Record, verdict: Verdict, reason: str | None = None, *, successor: int | None = None
    ) -> AnnotationRecord:
        if not self.confirmed and verdict == "confirmed":
            raise Forbidden("only an operator or an admin can confirm a record")
        if not self.confirmed and verdict != "disputed" and self.standing(target).trusted(target.confirmed):
            raise Forbidden(f"{target.id} is confirmed, so an observation cannot end or replace it; dispute it instead")
        entities = target.about + target.needs
        return self.append(
            AnnotationRecord(target=target.position, verdict=verdict, successor=successor, text=reason),
            needs=entities,
            domains=target.domains or self.domains_for(entities),
            derived_from=[target.position],
            quotes={"text": [target.position]} if reason else None,
        )

    def drop(self, parts: Mapping[int, Collection[str]], cause: DropCause, reason: str | None = None) -> DropRecord:
        """Drop these parts of these records, and nothing that quotes them: the caller works that out."""
        listed = [[position, sorted(names)] for position, names in sorted(parts.items())]
        drop = self.append(DropRecord(cause=cause, taken=listed, text=reason))
        self.transaction.forget_lookups()
        for position, before in log.load(self.db, sorted(parts)).items():
            self.db.query(
                "UPDATE parts SET salt = NULL, body = NULL, dropped = ? WHERE position = ? AND name IN ?",
                cause,
                position,
                list(parts[position]),
            )
            after = copy.copy(before)
            after.parts = {name: body for name, body in before.parts.items() if name not in parts[position]}
            after.dropped = before.dropped | dict.fromkeys(parts[position], cause)
            for index in self.store.indexes_of(before.kind):
                index.forget(self.db, before, after)
        calls.forget_results(self.db, parts)
        self.transaction.head.last_drop = drop.position
        self.transaction.forget_lookups()
        return drop

    def _hidden_with(
        self, parents: list[int], about: tuple[int, ...], needs: Iterable[int] | None, domains: Iterable[int] | None
    ) -> tuple[Iterable[int], Iterable[int]]:
        """The `needs` and the `domains` of a record that belongs to these, where they are not given."""
        cores = log.load_cores(self.db, parents).values()
        entities = [one for core in cores for one in core.about + core.needs]
        entities += [core.position for core in cores if isinstance(core, NameRecord) and core.space == "entity"]
        if domains is None:
            domains = [one for core in cores for one in core.domains] or self.domains_for([*about, *entities])
        return [one for one in entities if one not in about] if needs is None else needs, domains

    def _encode(self, draft: Record, name: str, body: Any) -> bytes:
        if isinstance(body, bytes):
            if name != PAYLOAD:
                return body
            # The escapes give back every byte, so binary data with no credential in it is stored unchanged.
            return str(self.mask(body.decode(errors="surrogateescape"))).encode(errors="surrogateescape")
        try:
            if isinstance(body, str) and name not in draft.json_parts:
                return str(self._masker.data(body)).encode()
            encoded = encode_json(body)
            return (encode_json(self._masker.data(body)) if masking.hints_in(encoded) else encoded).encode()
        except UnicodeEncodeError:
            raise InvalidInput("the text is not valid Unicode") from None

    def _log(self, record: Record, bodies: dict[str, bytes]) -> Record:
        log.append(self.db, self.transaction.head, record, bodies)
        if bodies.pop(PAYLOAD, None):
            self.db.flush()  # It can be too large to keep waiting.
        record.parts = bodies
        for index in self.store.indexes_of(record.kind):
            index.apply(self.db, record)
            if isinstance(index, WriteHook):
                index.on_append(self, record)
        if isinstance(record, EntityRecord) and record.domain is not None:
            self.names.moved(record.about[0], record.domain)
            self.transaction.head.last_move = record.position
        return record


class WriteHook(Index):
    """An index that is also told of each live write, so that a lower tier need not call its feature."""

    def prepare(self, store: Store, likely: Record) -> object:
        """Slow work for a record that a call will probably write, done while nobody waits. See `Writer.prepared`."""
        return None

    def on_append(self, tx: Writer, record: Record) -> None:
        """Follows `apply`, but not on a rebuild or a copy. It appends nothing, and may use `tx.after_commit`."""


def _distinct(numbers: Iterable[int]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(numbers)) if numbers else ()
