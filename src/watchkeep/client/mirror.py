"""Keeping a copy in step with a server, and an outbox flowing to it."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from watchkeep.access.api import whoami
from watchkeep.client import wire
from watchkeep.client.connection import Connection, Refused
from watchkeep.client.outbox import Entry, Outbox
from watchkeep.client.remote import RemoteTransport
from watchkeep.client.replica import Replica
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable, WatchkeepError
from watchkeep.core.principals import Principal
from watchkeep.core.text import plural
from watchkeep.upkeep.mirror import MirrorStatus, sync_page

_SYNC_SECONDS = 10
_GATHER_SECONDS = 0.05
# After a failure the server is left alone for this many times as long as the failure took: a refused connection is
# tried again at once, and a server that hangs does not hold up every call.
_PATIENCE = 3
_QUICK_SECONDS = 0.5

logger = logging.getLogger("watchkeep.mirror")


class Mirror:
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
        self._resting_until = 0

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
