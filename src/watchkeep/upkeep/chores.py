"""The work that the background loop does."""

from watchkeep.core import signing
from watchkeep.core.session import Session
from watchkeep.episodes.sweeper import sweep
from watchkeep.extraction.queue import work_through
from watchkeep.review.api import promote_in_background
from watchkeep.upkeep.erasure import scrub
from watchkeep.upkeep.forgetting_api import run_retention
from watchkeep.upkeep.loop import Chore
from watchkeep.watch.passes import attend_to_alerts, run_pass


def _sweep(session: Session) -> None:
    with session.write() as tx:
        sweep(tx)


CHORES: tuple[Chore, ...] = (
    Chore("alerts", 2, attend_to_alerts),
    Chore("watch", 15, run_pass),
    Chore("sweep", 10, _sweep),
    Chore("extraction", 5, work_through),
    Chore("promotion", 60, promote_in_background),
    Chore("retention", 3600, run_retention.function),
    Chore("scrub", 60, lambda session: scrub(session.store)),
    Chore("checkpoint", 60, lambda session: signing.sign(session.store)),
)
