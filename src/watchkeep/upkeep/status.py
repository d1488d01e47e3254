"""`status`: the store's own figures, and a section from each feature."""

from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime

from watchkeep.core import log, lookups, signing
from watchkeep.core.errors import Unavailable
from watchkeep.core.operations import read
from watchkeep.core.principals import OPERATORS
from watchkeep.core.results import Answer
from watchkeep.core.reuse import reused
from watchkeep.core.signing import origin_of, public_keys
from watchkeep.core.text import plural
from watchkeep.core.time import SECOND, moment, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.diagnosis import grading
from watchkeep.diagnosis.records import DiagnosisRecord
from watchkeep.episodes.queries import EpisodeIndex
from watchkeep.episodes.reading import ingestion_lag
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.extraction import queue
from watchkeep.importers.origins import list_origins
from watchkeep.review.queue import count_memories
from watchkeep.upkeep.erasing import unfinished
from watchkeep.upkeep.holds import holds_in_force
from watchkeep.upkeep.queries import leased_chores
from watchkeep.upkeep.retention import clock_warnings
from watchkeep.watch import passes as watching
from watchkeep.watch.monitors import polling

Figure = str | int | float | None

_LATEST_ORIGINS = 5


def _origins(view: View) -> dict[str, str]:
    """Every one that is overdue or unfinished, and the latest few. Each file is an origin, so there can be hundreds."""
    origins = sorted(list_origins(view), key=lambda one: (bool(one.warning), one.latest), reverse=True)
    shown = origins[: sum(bool(one.warning) for one in origins) + _LATEST_ORIGINS]
    lines = {f"{one.origin} ({one.scope})": one.warning or f"last imported {show_time(one.latest)}" for one in shown}
    more = len(origins) - len(shown)
    return lines | ({f"and {more:,} more": "see `watchkeep origins`"} if more else {})


def _lags(view: View) -> dict[str, str]:
    return {
        lag.source: f"median {show_duration(lag.median_seconds * SECOND)} over {plural(lag.episodes, 'episode')}"
        + (f"; {lag.implausible:,} with an implausible time" if lag.implausible else "")
        for lag in reused(view, ingestion_lag, [EpisodeRecord.kind])
    }


def _count_kinds(view: View) -> dict[str, int]:
    """A process counts each record once, and from then on only the newer ones."""
    counted = view.cache(_count_kinds, lambda: [(0, Counter[str]())])
    through, counts = counted[0] if counted[0][0] <= view.position else (0, Counter[str]())
    counts = counts + Counter(lookups.count_kinds(view.db, after=through, through=view.position))
    if view.position > counted[0][0]:
        counted[0] = view.position, counts
    return dict(sorted(counts.items()))


SECTIONS: dict[str, Callable[[View], Mapping[str, Figure]]] = {
    "memories": count_memories,
    "diagnosis": lambda view: reused(view, grading.status_lines, [*EpisodeIndex.kinds, DiagnosisRecord.kind]),
    "origins": _origins,
    "ingestion lag": _lags,
    "extraction": queue.status_lines,
    "watch": watching.status_lines,
    "monitors": polling.status,
}


class StoreStatus(Answer):
    store: str
    origin: str
    """The name of its log in checkpoints."""
    format: int
    last_write: datetime | None
    """None for a reader that lacks some domains, as that write may be hidden."""
    signed: int
    """The latest checkpoint covers the records up to this position."""
    key: str
    """The public key that signs now."""
    records: dict[str, int]
    """How many there are of each kind. Empty for a reader that lacks some domains."""
    holds: int
    chores: list[str]
    """Those that a background loop is running."""
    sections: dict[str, dict[str, Figure]]


@read(OPERATORS, command="status")
def status(view: View) -> StoreStatus:
    """What the store holds, how far it is signed, and what each feature has waiting."""
    db, store = view.db, view.store
    keys = public_keys(db)
    try:
        store.key_file.find(keys[-1])
    except Unavailable as error:
        view.degrade(f"this process cannot sign: {error}")
    if not store.database.scrubbed(lookups.last_erasure(db)):
        view.degrade("the files may still hold erased text; run `watchkeep retention run`")
    if unfinished(view.shifted(position=view.transaction.head.size)):
        view.degrade("an erasure is under way or was interrupted, so part of it can be read; `retention run` ends it")
    for origin in list_origins(view):
        if origin.unfinished and origin.warning:
            view.degrade(origin.warning)
    for warning in clock_warnings(view):
        view.degrade(warning)
    return StoreStatus(
        store=store.database.name,
        origin=origin_of(store.identity),
        format=log.FORMAT,
        last_write=moment(log.recorded_at(db, view.position)) if view.position > 1 and not view.restricted else None,
        signed=min(view.position, signing.stored_checkpoint(db, keys)[1].size),
        key=str(keys[-1]),
        records={} if view.restricted else _count_kinds(view),
        holds=sum(map(view.sees_record, holds_in_force(view).values())),
        chores=leased_chores(db),
        sections={name: dict(figures) for name, section in SECTIONS.items() if (figures := section(view))},
    )
