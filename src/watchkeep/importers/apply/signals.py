"""Samples, check results and change events."""

import zlib
from collections.abc import Callable
from typing import Any

from watchkeep.feeds.changes import record_change
from watchkeep.feeds.checks import record_check
from watchkeep.feeds.samples import record_samples
from watchkeep.graph.entities import describe
from watchkeep.importers.apply.job import Job, label, prose
from watchkeep.importers.items import Change, Check, Item, Samples, Unreported
from watchkeep.importers.profiles import answering_to
from watchkeep.model import limits
from watchkeep.model.inputs import check_json
from watchkeep.model.text import plural


def apply_samples(job: Job, items: list[Samples]) -> None:
    for item in items:
        with job.writing(item) as tx:
            entity, used = (job.entity(item.entity), frozenset()) if item.entity else job.subject(item.labels)
            if entity is None:
                entity = job.exact(f"series:{job.file_stem}")
                job.report.remark(f"no entity is named, so the points go to {tx.names.text(entity)}; see --about")
            job.check_domain(entity)
            others = ",".join(f'{name}="{value}"' for name, value in sorted(item.labels.items()) if name not in used)
            metric = _metric_name(f"{item.metric}{{{others}}}" if others else item.metric)
            added = record_samples(tx, entity, metric, item.points)
            job.report.count("samples", "added", f"{tx.names.text(entity)} {metric}: {plural(added, 'point')}", added)
            job.report.count("samples", "unchanged", number=len(item.points) - added)


def _metric_name(name: str) -> str:
    """A name that must be cut still has to differ from its neighbours'."""
    if len(name) <= limits.NAME_CHARACTERS:
        return label(name)
    return label(f"{name[: limits.NAME_CHARACTERS - 9]}…{zlib.crc32(name.encode(errors='replace')):08x}")


def apply_checks(job: Job, items: list[Check]) -> None:
    job.numbers(item.entity for item in items)
    for item in items:
        with job.writing(item) as tx:
            entity, name = _checked_entity(job, item), label(item.name)
            job.checked.add(entity)
            job.check_domain(entity)
            message, run = prose(item.message), label(item.run)
            record = record_check(tx, entity, name, item.status, item.at, kind=item.kind, message=message, run=run)
            job.report.count(
                "checks", "added" if record else "unchanged", f"{tx.names.text(entity)} {name}: {item.status}"
            )


def _checked_entity(job: Job, item: Check) -> int:
    if not item.fallback:
        return job.exact(item.entity)
    if known := answering_to(job.tx, label(item.entity)):
        return job.exact(job.tx.names.text(known[-1]))
    job.report.remark(f"results of tests that no imported manifest ties to a model are kept on {item.fallback}")
    return job.exact(item.fallback)


def apply_unreported(job: Job, items: list[Unreported]) -> None:
    # The file does not name its project, and its sources may come from a package.
    sql = "SELECT origin FROM profiles WHERE entity IN ?"
    origins = {job.origin} if job.options.origin else {job.origin, *job.tx.db.column(sql, list(job.checked))}
    positions = job.tx.db.column("SELECT position FROM profiles WHERE origin IN ?", list(filter(None, origins)))
    for item in items:
        owed = [
            profile.about[0]
            for profile in job.tx.stream(sorted(positions))
            if profile.json("profile", {}).get("attributes", {}).get("freshness")
            and profile.about[0] not in job.checked
        ]
        message = "it has a freshness rule but no result; dbt leaves out a table that is missing"
        live = [entity.id for entity in describe(job.tx, owed).values() if not entity.retired_at]
        apply_checks(job, [Check(id, "freshness", "freshness", "unchecked", item.at, item.run, message) for id in live])


def apply_changes(job: Job, items: list[Change]) -> None:
    for item in items:
        with job.writing(item) as tx:
            entity, summary = job.entity(item.entity), prose(item.summary)
            job.check_domain(entity)
            details, key = check_json(item.details), item.key and label(item.key)
            record = record_change(
                tx, entity, label(item.kind), job.time(item.at), summary=summary, details=details, key=key
            )
            job.report.count("events", "added" if record else "unchanged", f"{tx.names.text(entity)}: {summary}")


WRITERS: dict[type[Item], Callable[[Job, list[Any]], None]] = {
    Samples: apply_samples,
    Check: apply_checks,
    Unreported: apply_unreported,
    Change: apply_changes,
}
