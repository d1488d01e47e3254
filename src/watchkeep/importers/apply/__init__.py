"""Writing items: whatever the store does not hold yet, and the end of whatever a snapshot no longer holds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

from watchkeep.core.erased import fact_text, was_erased, without_erased
from watchkeep.core.errors import InvalidInput
from watchkeep.core.kinds import EntityRecord
from watchkeep.core.records import SHARED
from watchkeep.core.registry import Registry
from watchkeep.core.time import MINUTE
from watchkeep.core.view import View
from watchkeep.graph.records import FactRecord
from watchkeep.importers import items
from watchkeep.importers.apply import alerts, columns, graph, incidents, messages, notes, signals
from watchkeep.importers.apply.job import Held, Job, prose
from watchkeep.importers.origins import usual_gap
from watchkeep.importers.records import ImportRecord
from watchkeep.notes.records import NoteRecord

_CHUNK = 2000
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


def apply_items(job: Job, stream: Iterable[items.Item], progress: Callable[[int], object]) -> list[items.Include]:
    """Write a file's items, a chunk at a time, and return the files that it includes."""
    includes: list[items.Include] = []
    remaining = iter(stream)
    while chunk := list(islice(remaining, _CHUNK)):
        by_type: defaultdict[type[items.Item], list[items.Item]] = defaultdict(list)
        for item in chunk:
            if type(item) in _WRITERS:
                if kept := _without_erased(job, item) if job.tx.transaction.head.last_drop else item:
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
    graph.link_identical(job)
    messages.remark_on_messages(job)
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


_EVENT_HEARTBEAT = 10 * MINUTE
_FEWEST_GUARDED = 20
_USUAL_SHARE = 0.3


def is_unusual(lost: int, among: int) -> bool:
    """Whether so many going at once looks more like a file that was cut short than like a change."""
    return among >= _FEWEST_GUARDED and lost > _USUAL_SHARE * among


def end_absent(job: Job, held: Held) -> bool:
    """End what earlier imports made and this one does not hold. False if that was held back."""
    if not held.complete:
        if job.import_times():
            job.report.remark("nothing was ended, since what is missing may be in the part that could not be read")
        return False
    facts = [graph.endable_facts(job, page, job.at) for page in _absent(job, held, FactRecord.kind)]
    gone_notes = [note for page in _absent(job, held, NoteRecord.kind) for note in notes.retractable(job, page)]
    entities: dict[int, None] = {}
    for page in _absent(job, held, EntityRecord.kind):
        named = dict.fromkeys(record.about[0] for record in job.tx.stream(page))
        entities |= dict.fromkeys(graph.retirable(job, [entity for entity in named if entity not in held]))
    ending = {"entities": len(entities), "notes": len(gone_notes), "facts": sum(map(len, facts))}
    if job.lacks_line_end and not job.options.end_missing and _has_lost_its_end(job, ending):
        raise InvalidInput(
            "it seems to be cut short: its last line is not ended as it used to be, and it holds less than before; "
            "if it is whole, import it with --end-missing"
        )
    if not job.options.end_missing and (loss := _unusual_loss(held, ending)):
        job.report.remark(
            f"nothing was ended, since {loss} would have gone, as when a file is cut short; "
            "if they are really gone, import it again with --end-missing"
        )
        job.report.held_back = sum(ending.values())
        return False
    for page in facts:
        graph.end_facts(job, page, job.at)
    notes.retract(job, gone_notes)
    graph.retire(job, list(entities))
    return True


def _absent(job: Job, held: Held, kind: str) -> Iterator[list[int]]:
    return ([position for position in page if position not in held] for page in job.written(kind))


def _has_lost_its_end(job: Job, ending: dict[str, int]) -> bool:
    last, added = job.last_import(), job.report.counts.get("facts", Counter())["added"]
    return bool(last and not last.lacks_line_end and (ending["entities"] or ending["facts"] > added))


def _unusual_loss(held: Held, ending: dict[str, int]) -> str | None:
    for kind, count in ending.items():
        counts = sum((report.counts.get(kind, Counter()) for report in held.reports), Counter[str]())
        before = count + counts["unchanged"] + counts["changed"]
        if kind == "entities" and 0 < before < _FEWEST_GUARDED and not ending["notes"]:
            return None  # A small snapshot, however many facts it has.
        # A new value or wording takes an old one's place, which is no loss. Another entity does not.
        if is_unusual(count if kind == "entities" else count - counts["added"], before):
            return f"{count:,} of its {before:,} {kind}"
    return None


def record_import(job: Job, start: int, *, feed: bool) -> None:
    """Written only when it says something new, so that importing the same file again writes nothing."""
    times = job.import_times()
    silence = job.at - times[-1] if times else None
    if job.tx.position > start and (
        job.held or job.noted or job.placer.asked not in (None, asked_domain(job.tx, job.last_import()))
    ):
        due = True
    elif not job.held:
        due = job.dated and "facts" in job.report.counts and (silence is None or silence >= _EVENT_HEARTBEAT)
    elif silence is None:
        due = False
    elif job.dated:
        due = silence > 0
    else:
        # An unchanged, undated file leaves no trace until its origin would otherwise look abandoned.
        due = (gap := usual_gap(times, dated=False)) is not None and silence >= gap
    if due:
        record = ImportRecord(
            scope=job.scope,
            start=start,
            time=job.at,
            dated=job.dated,
            feed=feed,
            snapshot=job.held is not None,
            domain=job.tx.domain_number(job.placer.asked) if job.placer.asked else None,
            lacks_line_end=job.lacks_line_end or None,
        )
        domains = {*job.domains, *(job.domains_for([]) if job.placer.domain else ())} - {SHARED}
        job.tx.append(record, domains=sorted(domains))


def asked_domain(view: View, record: ImportRecord | None) -> str | None:
    return view.names.text(record.domain) if record and record.domain else None
