"""What a newer snapshot ends, and the record that says when an origin was last heard from."""

from collections import Counter
from collections.abc import Iterator

from watchkeep.core.records import SHARED, Record
from watchkeep.core.time import MINUTE
from watchkeep.core.view import View
from watchkeep.importers.apply.entities import retirable, retire
from watchkeep.importers.apply.facts import end_facts, endable_facts
from watchkeep.importers.apply.job import Held, Job
from watchkeep.importers.apply.notes import retract, retractable
from watchkeep.importers.origins import RECENT_IMPORTS, usual_gap

_EVENT_HEARTBEAT = 10 * MINUTE
_FEWEST_GUARDED = 20
_USUAL_SHARE = 0.3


def import_times(job: Job) -> list[int]:
    """Of the latest imports of its origin and scope, oldest first."""
    sql = "SELECT DISTINCT time FROM imports WHERE origin = ? AND scope = ? AND time <= ? ORDER BY time DESC LIMIT ?"
    return job.tx.db.column(sql, job.origin, job.scope, job.horizon, RECENT_IMPORTS)[::-1]


def latest_snapshots(view: View, prefix: str) -> list[tuple[str, Record]]:
    """The latest import of each origin that begins so, if it was a snapshot and has not been retracted."""
    sql = "SELECT MAX(position) FROM imports JOIN names ON number = origin WHERE text > ? AND text < ?"
    sql += " GROUP BY origin, scope"
    records = view.records(sorted(view.db.column(sql, prefix, prefix + "\U0010ffff"))).values()
    live = [record for record in records if record.data["snapshot"] and view.standing(record).live]
    return [(view.names.text(record.origin), record) for record in live if record.origin]


def earlier_domain(job: Job) -> str | None:
    """The domain that was asked for when this origin was last imported. Forgetting the option must not share it."""
    latest = job.tx.db.column("SELECT MAX(position) FROM imports WHERE origin = ? AND scope = ?", job.origin, job.scope)
    record = next(job.tx.stream(list(filter(None, latest))), None)
    if record and "domain" in record.data and job.tx.standing(record).live:
        return job.tx.names.text(record.data["domain"])
    return None


def is_unusual(lost: int, among: int) -> bool:
    """Whether so many going at once looks more like a file that was cut short than like a change."""
    return among >= _FEWEST_GUARDED and lost > _USUAL_SHARE * among


def end_absent(job: Job, held: Held) -> bool:
    """End what earlier imports made and this one does not hold. False if that was held back."""
    if not held.complete:
        if import_times(job):
            job.report.remark("nothing was ended, since what is missing may be in the part that could not be read")
        return False
    facts = [fact for page in _absent(job, held, "fact") for fact in endable_facts(job, page, job.at)]
    notes = [note for page in _absent(job, held, "note") for note in retractable(job, page)]
    entities: dict[int, None] = {}
    for page in _absent(job, held, "entity"):
        named = dict.fromkeys(record.about[0] for record in job.tx.stream(page))
        entities |= dict.fromkeys(retirable(job, [entity for entity in named if entity not in held]))
    ending = {"entities": len(entities), "notes": len(notes), "facts": len(facts)}
    if not job.options.end_missing and (loss := _unusual_loss(held, ending)):
        job.report.remark(
            f"nothing was ended, since {loss} would have gone, as when a file is cut short; "
            "if they are really gone, import it again with --end-missing"
        )
        job.report.held_back = sum(ending.values())
        return False
    end_facts(job, facts, job.at)
    retract(job, notes)
    retire(job, list(entities))
    return True


def _absent(job: Job, held: Held, kind: str) -> Iterator[list[int]]:
    return ([position for position in page if position not in held] for page in job.written(kind))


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
    times = import_times(job)
    silence = job.at - times[-1] if times else None
    if job.tx.position > start and (job.held or job.noted or job.placer.asked not in (None, earlier_domain(job))):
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
        data: dict[str, object] = {"scope": job.scope, "start": start, "time": job.at, "dated": job.dated, "feed": feed}
        data["snapshot"] = job.held is not None
        data["domain"] = job.placer.asked and job.tx.domain_number(job.placer.asked)
        domains = {*job.domains, *(job.domains_for([]) if job.placer.domain else ())} - {SHARED}
        job.tx.append_untyped("import", {}, data=data, domains=sorted(domains))
