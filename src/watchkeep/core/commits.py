"""Group commit: writes that arrive while another is under way share one transaction, and so one sync.

A lone write runs in its caller's thread. Those that have to wait are run one after another by a thread of their own.
Under the GIL that is quicker than threads that hand a lock round, and no caller's interrupt can reach it.
"""

import contextvars
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from watchkeep.core.backends.database import Undecided
from watchkeep.core.transaction import Transaction

T = TypeVar("T")
Afterwards = list[Callable[[], object]]

# The first of a group waits for the last, and so do other processes.
_LONGEST_GROUP_SECONDS = 0.1
_LONGEST_GATHERING_SECONDS = 0.01


@dataclass
class _Write:
    work: Callable[[Transaction], Any]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    answer: Future[Any] = field(default_factory=Future)
    alone: bool = False
    """It may be what made a shared transaction fail."""
    result: Any = None
    error: BaseException | None = None
    afterwards: Afterwards = field(default_factory=list)


class Commits:
    def __init__(self, begin: Callable[[], AbstractContextManager[Transaction]]) -> None:
        self._begin = begin
        self._guard = threading.Lock()
        self._expected, self._gathered = 0, threading.Event()
        self._waiting: deque[_Write] = deque()
        self._lone: object | None = None
        self._committer: threading.Thread | None = None

    def run(self, work: Callable[[Transaction], T], *, busy: bool) -> tuple[T, Afterwards]:
        """The work's result once it is durable, and what is left for its caller to do. With `busy` it must wait."""
        me = object()
        try:
            with self._guard:
                if not busy and self._lone is None and self._committer is None:
                    self._lone = me
            if self._lone is me:
                with self._begin() as transaction:
                    result = work(transaction)
                return result, list(transaction.afterwards.values())
        finally:
            if self._lone is me:
                self._lone = None
        write = _Write(work)
        try:
            self._enqueue(write)
            write.answer.result()
        finally:
            # A caller that is interrupted withdraws its write, unless that has begun.
            write.answer.cancel()
        return write.result, write.afterwards

    def _enqueue(self, write: _Write) -> None:
        with self._guard:
            self._waiting.append(write)
            if len(self._waiting) == self._expected:
                self._gathered.set()
            if self._committer is None:
                committer = threading.Thread(target=self._commit_all, name="watchkeep-commits", daemon=False)
                committer.start()
                self._committer = committer

    def _commit_all(self) -> None:
        while True:
            with self._guard:
                # An interrupt in `_enqueue` can leave a thread that was started, but not appointed.
                if self._committer is not threading.current_thread():
                    return
                if not self._waiting:
                    self._committer = None
                    return
            self._commit_group()

    def _gather(self, seconds: float) -> None:
        """Callers that were just answered often write again. Waiting as long as a commit takes may save a commit."""
        if self._expected > max(1, len(self._waiting)):
            self._gathered.wait(min(seconds, _LONGEST_GATHERING_SECONDS))

    def _commit_group(self) -> None:
        """Nobody is answered before the commit, as even a refusal may rest on what another of the group wrote."""
        group: list[_Write] = []
        asked = len(self._waiting)
        try:
            with self._begin() as transaction:
                self._fill(transaction, group)
                filled = time.monotonic()
        except BaseException as error:
            if len(group) > 1 and not isinstance(error, Undecided):
                self._try_again(group, error)
                return
            # With no group, the store could not be reached: that answers all who were waiting for it.
            unserved = [] if group else [self._waiting.popleft() for _ in range(min(asked, len(self._waiting)))]
            for write in [*group, *filter(_claim, unserved)]:
                write.answer.set_exception(error)
            return
        took, self._expected = time.monotonic() - filled, len(group) + len(self._waiting)
        self._gathered.clear()
        for write in group:
            if write.error:
                write.answer.set_exception(write.error)
            else:
                write.answer.set_result(None)
        self._gather(took)

    def _fill(self, transaction: Transaction, group: list[_Write]) -> None:
        deadline = time.monotonic() + _LONGEST_GROUP_SECONDS
        while self._waiting and time.monotonic() < deadline:
            if group and (group[0].alone or self._waiting[0].alone):
                return
            if not _claim(write := self._waiting.popleft()):
                continue
            group.append(write)
            write.error, earlier = None, set(transaction.afterwards)
            before = transaction.next_caller()
            try:
                write.result = write.context.run(write.work, transaction)
            except BaseException as error:
                write.error = error
                if not transaction.take_back(before):
                    raise
            write.afterwards = [work for key, work in transaction.afterwards.items() if key not in earlier]

    def _try_again(self, group: list[_Write], error: BaseException) -> None:
        """Nothing was committed. The write that failed goes alone or, if that is not known, each of them does."""
        culprits = group[-1:] if group[-1].error is error else group
        for write in culprits:
            write.alone = True
        self._waiting.extendleft(reversed(group))


def _claim(write: _Write) -> bool:
    """False if its caller has withdrawn it."""
    return write.answer.running() or write.answer.set_running_or_notify_cancel()
