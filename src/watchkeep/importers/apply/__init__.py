"""Writing items: whatever the store does not hold yet."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import replace
from typing import Any

from watchkeep.core.erased import fact_text, was_erased, without_erased
from watchkeep.core.errors import InvalidInput
from watchkeep.core.registry import Registry
from watchkeep.importers import items
from watchkeep.importers.apply import alerts, columns, graph, incidents, messages, notes, signals
from watchkeep.importers.apply.job import Job, Reading, Work, prose
from watchkeep.importers.spool import Spool, batches

_HANDED_DOWN = Registry[Callable[[Job, list[Any]], None]]("ITEM_WRITERS")

# In the order of writing within a chunk, so that an entity has its domain before anything points to it.
_WRITERS: dict[type[items.Item], Callable[[Job, list[Any]], None]] = {
    items.Entity: graph.apply_entities,
    items.Fact: graph.apply_facts,
    items.ColumnLineage: columns.apply_column_lineage,
    items.Description: columns.apply_descriptions,
    items.Note: notes.apply_notes,
    items.OwnDomain: messages.apply_own_domains,
    items.Ticket: messages.apply_tickets,
    items.Message: messages.apply_messages,
    items.Alert: alerts.apply_alerts,
    items.Incident: incidents.apply_incidents,
    items.WriteBack: lambda job, reports: _HANDED_DOWN["WriteBack"](job, reports),
    items.Samples: signals.apply_samples,
    items.Check: signals.apply_checks,
    items.Declared: signals.apply_declared,
    items.JobRun: signals.apply_job_runs,
    items.Unreported: signals.apply_unreported,
    items.Change: signals.apply_changes,
}


def apply_items(job: Job, spool: Spool) -> Generator[Reading | None, None, list[items.Include]]:
    """Write a file's items, a chunk at a time, and return the files that it includes."""
    includes: list[items.Include] = []
    for chunk in _in_safe_order(job, spool):
        by_type: defaultdict[type[items.Item], list[Any]] = defaultdict(list)
        for item in chunk:
            if type(item) in _WRITERS:
                by_type[type(item)].append(item)
            elif isinstance(item, items.Include):
                includes.append(item)
            else:
                _report(job, item)
        job.done += len(chunk) - sum(map(len, by_type.values()))
        for item_type in filter(by_type.__contains__, _WRITERS):
            yield from _write(job, item_type, by_type[item_type])
        job.forget_ids()
        job.keyed_notes.clear()
    if job.invalid and not includes and job.report.counts.keys() == {""}:
        raise InvalidInput(job.invalid[0])
    yield from graph.link_identical(job)
    messages.remark_on_messages(job)
    return includes


def _in_safe_order(job: Job, spool: Spool) -> Iterator[list[items.Item]]:
    """Others read between steps, so an entity that a rule may hide is defined before any chunk refers to it."""
    if not (job.stepped and job.placer.rules):
        return iter(spool)
    passes = ((first, chunk) for first in (True, False) for chunk in spool)
    return ([item for item in chunk if isinstance(item, items.Entity) == first] for first, chunk in passes)


def _write(job: Job, item_type: type[items.Item], given: list[Any]) -> Work:
    left = len(given)
    if item_type is items.Entity:
        given = graph.latest_of_each(job, _kept(job, given))
    elif item_type is items.Message:
        given.sort(key=lambda item: item.at or 0)
    for batch in batches(given) if job.stepped else [given]:
        if item_type is items.Message:
            yield from messages.read_directory(job)
        elif item_type is items.Note and job.earlier_notes is None:
            yield lambda: notes.earlier_notes(job)
        if kept := _kept(job, batch):
            job.start = job.tx.position
            _WRITERS[item_type](job, kept)
            job.place(own=item_type is not items.Fact)
        job.done += (count := min(left, len(batch)))
        left -= count
        yield None
    job.done += left


def _kept(job: Job, batch: list[Any]) -> list[Any]:
    if not job.tx.transaction.head.last_drop:
        return batch
    kept = []
    for item in batch:
        if scrubbed := _without_erased(job, item):
            kept.append(scrubbed)
        else:
            job.leave_out(item)
    return kept


def refuse_if_hidden(job: Job, spool: Spool) -> None:
    """Find, by reading alone, an entity that the caller may not write about. Alerts are refused one by one."""
    tx = job.tx
    for chunk in spool if tx.restricted else ():
        named = [pair for item in chunk for pair in _ids_in(item)]
        known = tx.names.numbers("entity", (id for id, _ in named if id.isprintable()))
        for id, attributes in named:
            domain = None if id in known or attributes is None else job.placer.of(id, attributes).domain
            if (id in known and not tx.sees([known[id]])) or (domain and not tx.reader.holds(domain)):
                raise tx.refusal("entity", id)


def _ids_in(item: items.Item) -> list[tuple[str, Mapping[str, Any] | None]]:
    """Each with its attributes, if the item defines it."""
    match item:
        case items.Entity():
            return [(item.id, item.attributes)]
        case items.Fact():
            ids = [item.subject, None if item.by_name else item.object]
        case items.Note() | items.Message() | items.Incident():
            ids = [*item.about]
        case items.Samples() | items.Check() | items.Change() | items.Description():
            ids = [item.entity]
        case items.JobRun():
            ids = [item.job]
        case items.Ticket():
            ids = [item.id]
        case _:
            ids = []
    return [(id, None) for id in ids if id]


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


def _without_erased(job: Job, item: items.Item) -> items.Item | None:
    """The item without the erased ids in its text, or None if it is itself what was erased.

    An item about an erased entity is stopped by `Job.exact`. Alerts are left alone here, as they must still page.
    """

    def erased(*texts: Any) -> bool:
        return any(isinstance(text, str) and was_erased(job.tx, job.tx.mask(prose(text) or "")) for text in texts)

    match item:
        case items.Entity():
            if erased(*item.aliases):
                job.erased_ids.add(item.id)
                return None
            return replace(item, attributes=_scrubbed(job, item.attributes))
        case items.Fact():
            named = item.object.partition(":")[2] if item.object and item.by_name else None
            stated = fact_text(item.subject, item.predicate, item.object or item.value)
            return None if erased(named, stated) else replace(item, value=_scrubbed(job, item.value))
        case items.Note():
            # A note from Markdown begins with its headings, which may have changed.
            return (
                None
                if erased(item.text, item.text.partition(": ")[2])
                else replace(item, text=_scrubbed(job, item.text))
            )
        case items.Incident():
            if erased(item.summary, item.cause, item.fix):
                return None
            fields = ("summary", "cause", "fix", "failed", "passages", "text")
            return replace(item, **{name: _scrubbed(job, getattr(item, name)) for name in fields})
        case items.Change():
            return replace(item, summary=_scrubbed(job, item.summary), details=_scrubbed(job, item.details))
        case items.Check():
            return replace(item, message=_scrubbed(job, item.message))
    return item


def _scrubbed(job: Job, value: Any) -> Any:
    if isinstance(value, str):
        return without_erased(job.tx, value)
    if isinstance(value, Mapping):
        return {key: _scrubbed(job, each) for key, each in value.items()}
    return [_scrubbed(job, each) for each in value] if isinstance(value, list | tuple) else value
