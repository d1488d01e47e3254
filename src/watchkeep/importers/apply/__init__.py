"""Writing items: whatever the store does not hold yet, and the end of whatever a snapshot no longer holds."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.registry import Registry
from watchkeep.importers import items
from watchkeep.importers.apply import alerts, entities, facts, incidents, notes, signals
from watchkeep.importers.apply.erasures import cleared
from watchkeep.importers.apply.job import Job

_CHUNK = 2000
_HANDED_DOWN = Registry[Callable[[Job, list[Any]], None]]("ITEM_WRITERS")

# In the order of writing within a chunk, so that an entity has its domain before anything points to it.
_WRITERS: dict[type[items.Item], Callable[[Job, list[Any]], None]] = {
    items.Entity: entities.apply_entities,
    items.Fact: facts.apply_facts,
    items.Note: notes.apply_notes,
    items.Alert: alerts.apply_alerts,
    items.Incident: incidents.apply_incidents,
    items.WriteBack: lambda job, reports: _HANDED_DOWN["WriteBack"](job, reports),
    **signals.WRITERS,
}


def apply_items(job: Job, stream: Iterable[items.Item], progress: Callable[[int], object]) -> list[items.Include]:
    """Write a file's items, a chunk at a time, and return the files that it includes."""
    includes: list[items.Include] = []
    remaining = iter(stream)
    while chunk := list(islice(remaining, _CHUNK)):
        by_type: defaultdict[type[items.Item], list[items.Item]] = defaultdict(list)
        for item in chunk:
            if type(item) in _WRITERS:
                if kept := cleared(job, item) if job.tx.transaction.head.last_drop else item:
                    by_type[type(item)].append(kept)
                else:
                    job.leave_out(item)
            elif isinstance(item, items.Include):
                includes.append(item)
            else:
                _report(job, item)
        for item_type, write in _WRITERS.items():
            if item_type in by_type:
                job.start = job.tx.position
                write(job, by_type[item_type])
                job.place(own=item_type is not items.Fact)
        job.known.clear()
        progress(len(chunk))
    if job.invalid and not includes and job.report.counts.keys() == {""}:
        raise InvalidInput(job.invalid[0])
    entities.link_identical(job)
    return includes


def _report(job: Job, item: items.Item) -> None:
    match item:
        case items.Skip(reason, invalid=True):
            job.reject(reason, item.line)
        case items.Skip(reason):
            job.report.skip(reason, item.line)
        case items.Remark(text):
            job.report.remark(text)
        case items.Tally(counts):
            job.report.held.update(counts)
        case _:
            raise InvalidInput(f"the parser gave a {type(item).__name__} where none can stand")
