"""Keeping out of an import what was erased from the store."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from watchkeep.core.erased import fact_text, was_erased, without_erased
from watchkeep.importers import items
from watchkeep.importers.apply.job import Job, prose


def cleared(job: Job, item: items.Item) -> items.Item | None:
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
            return None if erased(item.text) else replace(item, text=_scrubbed(job, item.text))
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
