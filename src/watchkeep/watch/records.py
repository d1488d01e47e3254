"""The records that the watch writes: notices, proposals, the steps that each takes, and missed incidents."""

from typing import Any, Literal

from watchkeep.core.records import Record, field, json_part, text_part

Kind = Literal[
    "error", "failure", "stale", "warning", "unchecked", "skipped", "spike", "shift", "flat", "silence", "alert",
    "precursor", "load",
]  # fmt: skip
Action = Literal["route", "incident", "fix", "monitor", "sensitivity"]
StepName = Literal[
    "worsened", "aggravated", "eased", "triaged", "routed", "held", "cleared", "acknowledged", "snoozed", "dismissed",
    "reopened", "escalated", "released", "closed", "resolved", "looked", "attended", "shown",
    "approved", "rejected", "withdrawn", "started", "deferred", "succeeded", "failed", "unknown", "undone",
]  # fmt: skip


class NoticeRecord(Record, kind="notice", expires="narratives"):
    """One symptom of one entity, as it was first seen. It is derived from its evidence."""

    symptom_kind: Kind = field(stored_as="kind")
    since: int
    size: float
    expected_by: int | None = None
    historical: bool | None = None
    until: int | None = None
    subject: str | None = text_part()
    columns: list[str] | None = json_part()
    text: str | None = text_part(prose=True)


class ProposalRecord(Record, kind="proposal", expires="narratives"):
    """Something that the watch would do. A message is a proposal with the action `route`."""

    action: Action
    notice: int | None = None
    text: str | None = text_part(prose=True)
    plan: dict[str, Any] = json_part()
    grounds: list[Any] = json_part()
    """The lines that it rests on, each as its text, its records and its entities."""


class StepRecord(Record, kind="watch_step", expires="narratives"):
    """One thing that happened to a notice or a proposal."""

    target: int = field(parent=True)
    step: StepName
    time: int
    until: int | None = None
    """The end of a snooze, or the time of the next attempt."""
    link: int | None = None
    """The record that goes with it, such as an incident, a message or a decision."""
    symptom_kind: Kind | None = field(default=None, stored_as="kind")
    size: float | None = None
    """With `symptom_kind`, what a notice has worsened or eased to."""
    recovered: bool | None = None
    """Whether a resolved notice was seen to recover. Format 1 did not say."""
    held_until: int | None = None
    """The end of a webhook's Retry-After."""
    posted: str | None = None
    """The address of a message that begins a thread."""
    digest: int | None = None
    """Of the status that is `shown` on that message."""
    text: str | None = text_part(prose=True)


class MissRecord(Record, kind="miss", expires="narratives"):
    """No notice came before the incident that it is derived from."""

    text: str | None = text_part(prose=True)
