"""What a newer snapshot ends, and the record that says when an origin was last heard from."""

from watchkeep.importers.apply.entities import retire
from watchkeep.importers.apply.facts import end_facts
from watchkeep.importers.apply.job import Held, Job
from watchkeep.importers.apply.notes import retract_absent
from watchkeep.importers.origins import RECENT_IMPORTS, usual_gap
from watchkeep.model.records import Record
from watchkeep.model.time import MINUTE
from watchkeep.store.names import ERASED, SHARED
from watchkeep.store.view import View

_EVENT_HEARTBEAT = 10 * MINUTE


def import_times(job: Job) -> list[int]:
    """Of the latest imports of its origin and scope, oldest first."""
    sql = f"SELECT DISTINCT time FROM imports WHERE origin = ? AND scope = ? ORDER BY time DESC LIMIT {RECENT_IMPORTS}"
    return job.tx.db.column(sql, job.origin, job.scope)[::-1]


def latest_snapshots(view: View, prefix: str) -> list[tuple[str, Record]]:
    """The latest import of each origin that begins so, if it was a snapshot and has not been retracted."""
    sql = "SELECT MAX(position) FROM imports JOIN names ON number = origin WHERE text > ? AND text < ?"
    sql += " GROUP BY origin, scope"
    records = view.records(sorted(view.db.column(sql, prefix, prefix + "\U0010ffff"))).values()
    live = [record for record in records if record.data["snapshot"] and view.standing(record).live]
    return [(view.names.text(record.origin), record) for record in live if record.origin]


def end_absent(job: Job, held: Held) -> None:
    tx = job.tx
    if not held.complete:
        if import_times(job):
            job.report.remark("nothing was ended, since what is missing may be in the part that could not be read")
        return
    for positions in job.written("fact"):
        end_facts(job, [position for position in positions if position not in held], job.at)
    retract_absent(job, held)
    for positions in job.written("entity"):
        entities = dict.fromkeys(record.about[0] for record in tx.stream([p for p in positions if p not in held]))
        retire(job, [entity for entity in entities if entity not in held and tx.names.text(entity) != ERASED])


def record_import(job: Job, start: int, *, feed: bool) -> None:
    """Written only when it says something new, so that importing the same file again writes nothing."""
    times = import_times(job)
    silence = job.at - times[-1] if times else None
    if job.tx.position > start and (job.held or job.noted):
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
        data = {"scope": job.scope, "start": start, "time": job.at, "dated": job.dated, "feed": feed}
        data["snapshot"] = job.held is not None
        job.tx.append("import", {}, data=data, domains=sorted(job.domains - {SHARED}))
