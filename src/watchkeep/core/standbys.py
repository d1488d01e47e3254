"""Reading from standbys without losing sight of any write.

Each read first asks the primary where the log ends, which is one look-up, and takes only a standby that has come that
far. So a caller sees every write, erasure and revocation that has returned, through whichever server it was made.
"""

import itertools
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from watchkeep.core import log
from watchkeep.core.backends.database import Connection, Database
from watchkeep.core.errors import Corrupt, Unavailable

T = TypeVar("T")

_PAUSES = (0, 0.002, 0.02)
_REST_AFTER_LAG = 1
_REST_AFTER_FAULT = 15

logger = logging.getLogger("watchkeep")


class Standbys:
    def __init__(self, primary: Database) -> None:
        self._primary = primary
        self._reads = itertools.count()
        self._resting_until = dict.fromkeys(primary.standbys, 0.0)

    def read(self, work: Callable[[Connection, log.Head], T]) -> T | None:
        """None if the primary has to answer. The standbys take turns, and one that fails is left alone for a while."""
        ready = [standby for standby, until in self._resting_until.items() if until <= time.monotonic()]
        if not ready:
            return None
        standby, end = ready[next(self._reads) % len(ready)], log.latest_mark(self._primary)
        try:
            for pause in _PAUSES:
                time.sleep(pause)
                with standby.transaction("read") as db:
                    head = log.read_head(db, end)
                    # A standby can also be ahead, with a commit that the primary is still waiting to have confirmed.
                    if not head.rewound and (head.size == end[0] or head.size <= log.latest_mark(self._primary)[0]):
                        return work(db, head)
            self._rest(standby, _REST_AFTER_LAG)
        except (Unavailable, Corrupt) as error:
            logger.warning("a standby cannot be read, so the primary answers: %s", error)
            self._rest(standby, _REST_AFTER_FAULT)
        return None

    def _rest(self, standby: Database, seconds: float) -> None:
        self._resting_until[standby] = time.monotonic() + seconds
