"""Samples, check results and change events."""

import zlib
from pathlib import PurePath

from watchkeep.core import limits
from watchkeep.core.inputs import check_json, check_name
from watchkeep.core.text import plural
from watchkeep.core.time import SECOND
from watchkeep.feeds.changes import record_change
from watchkeep.feeds.checks import Check as Result
from watchkeep.feeds.checks import advance_run, checks_with_key, end_check, latest_checks, record_check
from watchkeep.feeds.samples import record_samples
from watchkeep.graph.entities import describe
from watchkeep.graph.matching import as_known
from watchkeep.importers.apply.job import Job, label, prose
from watchkeep.importers.items import FRESHNESS_KEY, Change, Check, Declared, JobRun, Samples, Unreported
from watchkeep.importers.queries import answering_to, attributes_from, latest_attributes, origins_and_scopes, scopes_of
from watchkeep.importers.records import AttributesRecord
from watchkeep.importers.rules import entity_for

# What a run has written so far says nothing of what it will have written.
_OF_COMPLETE_RUNS = ("rows_written", "bytes_written")
_IN_ORIGIN = " @"


def apply_samples(job: Job, items: list[Samples]) -> None:
    for item in items:
        with job.writing(item) as tx:
            entity, used = _sampled_entity(job, item)
            job.check_domain(entity)
            others = ",".join(f'{name}="{value}"' for name, value in sorted(item.labels.items()) if name not in used)
            metric = _distinct_label(f"{item.metric}{{{others}}}" if others else item.metric)
            added = record_samples(tx, entity, metric, item.points)
            job.report.count("samples", "added", f"{tx.names.text(entity)} {metric}: {plural(added, 'point')}", added)
            job.report.count("samples", "unchanged", number=len(item.points) - added)


def _sampled_entity(job: Job, item: Samples) -> tuple[int, frozenset[str]]:
    """The entity, and the labels that named it."""
    if item.entity or job.options.about:
        return job.entity(item.entity) if item.entity else job.given_entity()[0], frozenset()
    if labelled := entity_for(job.rules.labels, item.labels):
        return job.entity(labelled.entity), labelled.used
    id = f"series:{PurePath(job.report.file).name.partition('.')[0] or 'unnamed'}"
    job.report.remark(f"no entity is named, so the points go to {id}; see --about")
    return job.exact(id), frozenset()


def _distinct_label(name: str) -> str:
    """A name that must be cut still has to differ from its neighbours'."""
    if len(name) <= limits.NAME_CHARACTERS:
        return label(name)
    return label(f"{name[: limits.NAME_CHARACTERS - 9]}…{zlib.crc32(name.encode(errors='replace')):08x}")


class _Environments:
    """Each origin of a project keeps its own results, so a pass in development resolves nothing in production."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._latest: dict[int, list[Result]] = {}
        scoped = origins_and_scopes(job.tx) if job.from_build_folder else []
        projects = {origin for origin, scope in scoped if scope == job.report.format}
        # With neither a manifest nor --origin, the origin is only a guess.
        self.others = projects - {job.origin} if job.options.origin or job.origin in projects else set()

    def own_key(self, entity: int, name: str, key: str) -> str:
        if not self.others:
            return key
        if entity not in self._latest:
            self._latest[entity] = latest_checks(self._job.tx, [entity])
        own = f"{key}{_IN_ORIGIN}{self._job.tx.origin}"
        for one in self._latest[entity]:
            same = one.key == key if one.key else one.name == name
            if one.key == own or (same and one.record.origin in self.others):
                return own
        return key


def apply_checks(job: Job, items: list[Check]) -> None:
    job.numbers(item.entity for item in items)
    # Format 1 stored no keys, so a result that it kept on a project is known by its name.
    projects = job.numbers(item.fallback for item in items if item.fallback)
    keyless = {(one.entity, one.name): one for one in latest_checks(job.tx, projects) if one.key is None}
    environments = _Environments(job)
    for item in items:
        with job.writing(item) as tx:
            entity, name, key = _checked_entity(job, item), label(item.name), _distinct_label(item.key or item.name)
            key = environments.own_key(entity, name, key)
            job.checked.add(entity)
            job.check_domain(entity)
            if item.reused and not any(
                (one.key == key if one.key else one.name == name) and one.status in ("pass", "skipped")
                for one in latest_checks(tx, [entity])
            ):
                job.report.skip(f"{item.entity:.200} was not run again, so its last result stands", item.line)
                continue
            message, run = prose(item.message), label(item.run)
            record = record_check(
                tx, entity, name, item.status, item.at, kind=item.kind, message=message, run=run, key=key, explains=True
            )
            job.report.count(
                "checks", "added" if record else "unchanged", f"{tx.names.text(entity)} {name}: {item.status}"
            )
            # A test moves when a manifest first ties it to a model, or ties it to another.
            if record and item.fallback and item.status != "skipped":
                unplaced = keyless.pop((job.known.get(item.fallback, 0), name), None)
                for left in filter(None, [*checks_with_key(tx, key), unplaced]):
                    if left.entity != entity and left.time <= item.at and left.record.origin not in environments.others:
                        _end(job, left, item.at)


def apply_declared(job: Job, items: list[Declared]) -> None:
    """End the tests and hooks that this origin reported and no longer has. A run that left one out ends nothing."""
    for item in items:
        keys, names = set(map(_distinct_label, item.checks)), set(map(label, item.checks.values()))
        entities = [row.entity for row in attributes_from(job.tx.db, [job.origin])]
        for check in latest_checks(job.tx, {*entities, *job.numbers(item.projects)}):
            key = check.key and check.key.removesuffix(f"{_IN_ORIGIN}{job.tx.origin}")
            if check.kind == "freshness":
                gone = key in (FRESHNESS_KEY, None) and job.tx.names.text(check.entity) in item.without_freshness
            elif key is None:
                gone = check.kind == "test" and check.name not in names
            else:
                gone = key.startswith("check:") and key not in keys
            if gone and check.time <= job.at and _speaks_for(job, check):
                _end(job, check, job.at)


def _speaks_for(job: Job, check: Result) -> bool:
    """A development manifest must end nothing in production."""
    if check.record.origin == job.origin:
        return True
    # Results that came without their manifest bear only a guess at the project's name.
    if check.kind == "freshness" or check.key is None or job.scope in scopes_of(job.tx.db, check.record.origin or 0):
        return False
    return not job.options.origin and not answering_to(job.tx, check.key)


def _end(job: Job, check: Result, time: int) -> None:
    end_check(job.tx, check, time)
    job.report.count("checks", "ended", f"{job.tx.names.text(check.entity)} {check.name}")


def apply_job_runs(job: Job, items: list[JobRun]) -> None:
    for item in items:
        with job.writing(item) as tx:
            measured = [job.exact(measure.entity) for measure in item.progress.measures]
            for entity in (job.exact(item.job), *measured):
                job.check_domain(entity)
            run = advance_run(tx, job.exact(item.job), label(item.id), item.progress, measured)
            ended_at, status = run.ending or (0, None)
            values = [(entity, metric, value) for _, entity, metric, value in run.measures]
            if status != "pass":
                values = [value for value in values if value[1] not in _OF_COMPLETE_RUNS]
            elif run.started is not None and run.started <= ended_at:
                values.append((item.job, "run_seconds", (ended_at - run.started) / SECOND))
            if (at := run.sampled_at) is not None:
                apply_samples(job, [Samples(id, name, [(at, value)], line=item.line) for id, name, value in values])
            if status:
                message = run.message[1] if run.message else {"warn": "the run was aborted"}.get(status)
                apply_checks(job, [Check(item.job, "run", "run", status, ended_at, item.id, message, line=item.line)])


def _checked_entity(job: Job, item: Check) -> int:
    if not item.fallback:
        return job.exact(item.entity)
    if known := answering_to(job.tx, label(item.entity)):
        return job.exact(job.tx.names.text(known[-1]))
    job.report.remark(f"results of tests that no imported manifest ties to a model are kept on {item.fallback}")
    return job.exact(item.fallback)


def apply_unreported(job: Job, items: list[Unreported]) -> None:
    # The file does not name its project, and its sources may come from a package.
    origins = [] if job.options.origin else [row.origin for row in latest_attributes(job.tx.db, job.checked)]
    positions = [row.position for row in attributes_from(job.tx.db, {job.origin, *origins})]
    for item in items:
        described = job.tx.load(AttributesRecord, positions).values()
        owed = [
            one.about[0] for one in described if one.attributes.get("freshness") and one.about[0] not in job.checked
        ]
        message = "it has a freshness rule but no result; dbt leaves out a table that is missing"
        live = [entity.id for entity in describe(job.tx, owed).values() if not entity.retired_at]
        checks = [
            Check(id, "freshness", "freshness", "unchecked", item.at, item.run, message, key=FRESHNESS_KEY)
            for id in live
        ]
        apply_checks(job, checks)


def apply_changes(job: Job, items: list[Change]) -> None:
    for item in items:
        with job.writing(item) as tx:
            entity, summary = job.entity(as_known(tx, check_name(item.entity))), prose(item.summary)
            job.check_domain(entity)
            details, key = check_json(item.details), item.key and label(item.key)
            record = record_change(
                tx, entity, label(item.kind), job.time(item.at), summary=summary, details=details, key=key
            )
            job.report.count("events", "added" if record else "unchanged", f"{tx.names.text(entity)}: {summary}")
