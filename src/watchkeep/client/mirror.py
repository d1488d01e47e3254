"""A mirror: a local copy that answers reads, and an outbox that keeps writes, while the server cannot be reached."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, create_model

from watchkeep.access.api import whoami
from watchkeep.client import wire
from watchkeep.client.outbox import Entry, Outbox
from watchkeep.client.remote import Connection, Refused, RemoteTransport, encode_request, keyed
from watchkeep.client.replica import Replica
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.masking import Masker
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Principal, Role
from watchkeep.core.results import Answer
from watchkeep.core.text import plural
from watchkeep.upkeep.mirror import MirrorStatus, sync, sync_page

M = TypeVar("M", bound=BaseModel)

_QUEUED = frozenset({"remember", "write_back"})
# The other lists in their results hold ids, which the server has yet to give.
_ECHOED_LISTS = frozenset({"about", "tags", "topics"})
_MIRRORED = frozenset(
    {"recall", "brief", "diagnose", "note", "notes", "episodes.get", "episodes.find"}
    | {"graph.get", "graph.entities", "graph.facts", "graph.walk"}
    | {"about", "boot", "decisions", "search_mode", "watch.notice", "watch.notices", "whoami"}
)

_SYNC_SECONDS = 10
_GATHER_SECONDS = 0.05
# After a failure the server is left alone for this many times as long as the failure took: a refused connection is
# tried again at once, and a server that hangs does not hold up every call.
_PATIENCE = 3
_QUICK_SECONDS = 0.5

logger = logging.getLogger("watchkeep.mirror")


class Mirror:
    """Keeps the copy in step with the server, and the outbox flowing to it."""

    def __init__(self, connection: Connection, path: Path, embedder: Any) -> None:
        self.connection = connection
        self._remote = RemoteTransport(connection)
        self._sending, self._copying = threading.Lock(), threading.Lock()
        self._wanted, self._closing = threading.Event(), threading.Event()
        self._failure, self._resting_until = "", 0.0
        with ExitStack() as opened:
            opened.callback(connection.close)
            self.replica = Replica(path, embedder)
            opened.callback(self.replica.close)
            self.outbox = Outbox(path.with_name(f"{path.name}.outbox"), connection.token_id)
            opened.callback(self.outbox.close)
            self.sync_quietly()
            self._opened = opened.pop_all()
        self._worker = threading.Thread(target=self._keep_in_step, name="watchkeep-mirror", daemon=True)
        self._worker.start()

    @contextmanager
    def online(self, *, insist: bool = False) -> Iterator[None]:
        """Around a request: it fails at once while the server is being left alone, and notes how it went."""
        if not insist and time.monotonic() < self._resting_until:
            raise Unavailable(self._failure)
        started = time.monotonic()
        try:
            yield
        except Unavailable as error:
            took = time.monotonic() - started
            self._failure = str(error)
            self._resting_until = time.monotonic() + _PATIENCE * took if took > _QUICK_SECONDS else 0
            raise
        except Refused:
            self.replica.clear()
            raise
        self._failure, self._resting_until = "", 0

    @property
    def server_is_down(self) -> bool:
        """Whether the latest request failed."""
        return bool(self._failure)

    def send_queued(self, *, insist: bool = False) -> int:
        """In order. An entry goes only once the server has answered, and its key makes a second sending harmless."""
        sent = 0
        while self.outbox.next():
            with self.online(insist=insist), self._sending:
                if entry := self.outbox.next():
                    sent += self._send(entry)
        if sent:
            with suppress(Unavailable):
                self.outbox.scrub()
        return sent

    def sync(self, *, discard_refused: bool) -> MirrorStatus:
        sent, degraded = 0, []
        try:
            sent = self._sync()
            self.replica.embed(wait=True)
        except Unavailable as error:
            degraded.append(str(error))
        progress, entries = self.replica.progress, self.outbox.entries()
        refused = [entry for entry in entries if entry.refusal]
        if discard_refused:
            for entry in refused:
                self.outbox.remove(entry)
            self.outbox.scrub()
        elif refused:
            degraded.append(f"the server refused {plural(len(refused), 'queued write')}")
        waiting = [entry.shown() for entry in entries if not entry.refusal]
        return MirrorStatus(
            position=progress.through or None,
            synced_at=progress.synced_at,
            sent=sent,
            waiting=waiting,
            refused=[entry.shown() for entry in refused],
            discarded=discard_refused and bool(refused),
            degraded=degraded,
        )

    def sync_quietly(self) -> None:
        try:
            self._sync()
        except WatchkeepError as error:
            logger.log(logging.INFO if isinstance(error, Unavailable) else logging.WARNING, "no sync: %s", error)

    def sync_soon(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        if self._closing.is_set():
            return
        behind = self._wanted.is_set()
        self._closing.set()
        self._wanted.set()
        self._worker.join()
        if behind and time.monotonic() >= self._resting_until:
            self.sync_quietly()
        self._opened.close()

    def _keep_in_step(self) -> None:
        while True:
            self._wanted.wait(_SYNC_SECONDS)
            if self._closing.wait(_GATHER_SECONDS):
                return
            self._wanted.clear()
            self.sync_quietly()

    def _sync(self) -> int:
        with self.online(insist=True):
            caller = self._remote.send(whoami, b"", retry=False)
        reader = Principal(caller.name, caller.role, None if caller.domains is None else tuple(caller.domains))
        self.outbox.learn_holder(reader.name)
        try:
            return self.send_queued(insist=True)
        finally:
            # Erasures must arrive even when a queued write cannot leave.
            self._copy(reader)

    def _copy(self, reader: Principal) -> None:
        if reader.role not in sync_page.roles:
            self.replica.clear()
            return
        with self._copying:
            while True:
                cursor = self.replica.progress.cursor
                with self.online(insist=True):
                    page = self._remote.send(sync_page, wire.encode({"cursor": cursor}), retry=False)
                self.replica.take(page, cursor, self.connection.token_id, reader)
                if page.through == page.position:
                    break
        self.replica.embed(wait=False)

    def _send(self, entry: Entry) -> bool:
        try:
            self.connection.post(wire.path_of(entry.operation), entry.body, wire.decode(entry.headers), retry=False)
        except Refused:
            raise
        except (InvalidInput, Forbidden, NotFound, Conflict) as error:
            # The attempt before it was queued got through, though its answer did not.
            arrived = entry.own_key and isinstance(error, Conflict) and wire.decode(entry.body)[wire.KEY] in str(error)
            if not arrived:
                logger.warning("the server refused a queued %s, which `sync` lists: %s", entry.operation, error)
                self.outbox.refuse(entry, str(error))
                return False
        self.outbox.remove(entry)
        return True


@dataclass(frozen=True)
class MirroredTransport:
    """Calls to a server, which fall back on the mirror."""

    remote: RemoteTransport
    mirror: Mirror

    def call(self, operation: Operation[..., M], request: BaseModel) -> M:
        if operation.name == sync.name:
            return operation.result.model_validate(self.mirror.sync(discard_refused=dict(request)["discard_refused"]))
        if operation.name in _MIRRORED:
            return self._read(operation, request)
        if operation.name in _QUEUED:
            return self._write_or_queue(operation, request)
        with suppress(Unavailable):
            self.mirror.send_queued()
        if self.mirror.server_is_down and "known_at" in operation.options and not operation.local:
            # In an outage a page makes several such reads, and must not wait out the retries of each.
            with self.mirror.online():
                return self.remote.send(operation, encode_request(request), retry=False)
        result = self.remote.call(operation, request)
        if operation.name == "erase":
            self.mirror.sync_quietly()
        elif not isinstance(result, Answer):
            self.mirror.sync_soon()
        return result

    def acting_as(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "MirroredTransport":
        remote = self.remote.narrowed(name, role, domains)
        with suppress(Unavailable), self.mirror.online():
            remote.check_rights()
        return MirroredTransport(remote, self.mirror)

    def batch(self) -> AbstractContextManager[object]:
        return self.remote.batch()

    def close(self) -> None:
        if not self.remote.narrowings:
            self.mirror.close()

    def _read(self, operation: Operation[..., M], request: BaseModel) -> M:
        mirror = self.mirror
        with suppress(Unavailable):
            mirror.send_queued()
        try:
            with mirror.online():
                return self.remote.send(operation, encode_request(request), retry=False)
        except Unavailable as error:
            failure = str(error)
        try:
            result, source = mirror.replica.answer(
                operation, request, mirror.connection.token_id, self.remote.narrowings
            )
        except Unavailable as error:
            raise Unavailable(f"{failure}; {error}") from None
        degraded = [f"{source}, because {failure}"]
        if waiting := sum(not entry.refusal for entry in mirror.outbox.entries()):
            degraded.append(f"the answer leaves out {plural(waiting, 'queued write')}")
        return result.model_copy(update={"degraded": [*degraded, *result.__dict__["degraded"]]})

    def _write_or_queue(self, operation: Operation[..., M], request: BaseModel) -> M:
        own_key, request = dict(request)[wire.KEY] is None, keyed(request)
        try:
            self.mirror.send_queued()
            with self.mirror.online():
                result = self.remote.send(operation, encode_request(request), retry=False)
        except Unavailable as error:
            # A note dates from when it was made, not from when it arrives.
            if own_key and dict(request).get("occurred_at", "") is None:
                request = request.model_copy(update={"occurred_at": datetime.now(UTC)})
            masker, arguments = Masker(), wire.decode(encode_request(request))
            masked = masker.data(arguments) | {wire.KEY: arguments[wire.KEY]}
            self.mirror.outbox.add(operation.name, wire.encode(masked), self.remote.headers, own_key=own_key)
            reason = f"queued in the mirror's outbox, because {error}"
            return _queued(operation.result, operation.parse(masked), reason, masker.kinds)
        self.mirror.sync_soon()
        return result


def _queued(result: type[M], request: BaseModel, reason: str, masked: list[str]) -> M:
    """A result of the usual type that repeats what was asked. What only the server knows is None."""
    lists = {name for name, field in result.model_fields.items() if get_origin(field.annotation) is list}
    fields: dict[str, Any] = {name: value for name, value in request if name in result.model_fields.keys() - lists}
    fields |= {name: list(getattr(request, name, ())) if name in _ECHOED_LISTS else [] for name in lists}
    queued: M = _queued_type(result).model_construct(**fields | {"degraded": [reason], "masked": masked})
    return queued


@cache
def _queued_type(result: type[BaseModel]) -> Any:
    fields: dict[str, Any] = dict.fromkeys(result.model_fields, (Any, None))
    fields |= {"queued": (bool, True), "degraded": (list[str], [])}
    return create_model(f"Queued{result.__name__}", __base__=result, **fields)
