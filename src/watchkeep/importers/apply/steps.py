"""Running a job in short transactions, between which others write, and the records that say how far it got."""

import time
from collections.abc import Callable

from watchkeep.core import session as sessions
from watchkeep.core.errors import Conflict, WatchkeepError
from watchkeep.core.records import SHARED
from watchkeep.core.session import Session
from watchkeep.core.time import MINUTE
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.importers.apply.job import Job, Reading, Work
from watchkeep.importers.origins import usual_gap
from watchkeep.importers.queries import last_finished, last_span
from watchkeep.importers.records import ImportRecord
from watchkeep.importers.report import Progress

_EVENT_HEARTBEAT = 10 * MINUTE


def run_job(session: Session, begin: Callable[[Writer], tuple[Job, Work]], progress: Progress | None = None) -> Job:
    """Do the work that `begin` gives. It is one transaction unless the job is `stepped`."""
    with session.write() as tx:
        job, work = begin(tx)
        over, reading = _step(job, work, progress)
    try:
        while not over:
            _tell(job, progress)
            if reading:
                with session.read() as view:
                    job.bind(Writer(view.store, view.transaction, view.reader, view.at))
                    reading()
            with session.write() as tx:
                job.bind(tx)
                if job.held and job.span != _latest(job):
                    raise Conflict(f"another import of {job.tx.origin} has taken over, so this one has stopped")
                over, reading = _step(job, work, progress)
    except WatchkeepError as error:
        if not job.is_partial:
            raise
        raise type(error)(f"{error}; part of it is written, and importing it again completes it") from error
    _tell(job, progress)
    return job


def _step(job: Job, work: Work, progress: Progress | None) -> tuple[bool, Reading | None]:
    """Whether the work is over, and otherwise what it wants to have read before it goes on."""
    deadline = time.monotonic() + sessions.STEP_SECONDS
    for reading in work:
        if not job.stepped:
            _tell(job, progress)
            if reading:
                reading()
        elif reading or time.monotonic() >= deadline:
            if job.tx.origin and job.tx.position > job.unrecorded:
                _record(job, step=True, more=True)
            job.masked += job.tx.masked
            return False, reading
    job.masked += job.tx.masked
    return True, None


def _tell(job: Job, progress: Progress | None) -> None:
    done, job.done = job.done, 0
    if progress and done:
        progress(job.report.file, done)


def _latest(job: Job) -> int:
    span = last_span(job.tx, job.origin, job.scope)
    return span.position if span else 0


def take_over(job: Job) -> None:
    """Begin to write. A snapshot of the same origin that is under way stops at its next step."""
    span = last_span(job.tx, job.origin, job.scope)
    job.span, job.unrecorded = span.position if span else 0, job.tx.position
    if span and span.more:
        job.resumes_after = last_finished(job.tx, job.origin, job.scope)
        if job.held and job.stepped:
            _record(job, step=True, more=True)


def record_import(job: Job, *, more: bool = False) -> None:
    """Written only when it says something new, so that importing the same file again writes nothing.

    With `more`, further files belong to the same snapshot.
    """
    times = job.import_times()
    silence = job.at - times[-1] if times else None
    completes = job.is_partial or (job.resumes_after is not None and not more)
    if (completes or job.tx.position > job.unrecorded) and (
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
    # Events from another file do not complete those that were interrupted, and a small file never is.
    if not (job.held or job.stepped) and job.resumes_after is not None:
        completes, more = False, True
    if due or completes:
        _record(job, step=not due, more=more)


def record_end(job: Job) -> None:
    """Say that an origin's import is over, if the log says that it is under way."""
    if job.is_partial or job.resumes_after is not None:
        _record(job, step=True, more=False)


def _record(job: Job, *, step: bool, more: bool) -> None:
    tx, placer = job.tx, job.placer
    record = ImportRecord(
        scope=job.scope,
        start=job.unrecorded,
        time=job.at,
        dated=job.dated,
        feed=job.feed,
        snapshot=job.held is not None,
        domain=tx.domain_number(placer.asked) if placer.asked else None,
        lacks_line_end=job.lacks_line_end or None,
        hidden=job.facts_hidden or None,
        step=step or None,
        more=more or None,
    )
    domains = {*job.domains, *(job.domains_for([]) if placer.domain else ())} - {SHARED}
    job.span = job.unrecorded = tx.append(record, domains=sorted(domains)).position
    job.is_partial = step and more


def asked_domain(view: View, record: ImportRecord | None) -> str | None:
    return view.names.text(record.domain) if record and record.domain else None
