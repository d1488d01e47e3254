"""The records of samples, check results, job runs and changes."""

from typing import Any, Literal

from watchkeep.core.records import Record, bytes_part, field, json_part, text_part

CheckStatus = Literal["pass", "warn", "fail", "error", "skipped", "unchecked"]
CheckKind = Literal["run", "test", "freshness"]


class SamplesRecord(Record, kind="samples", expires="samples", measurement=True):
    """A block of points of one series."""

    times: list[int]
    """Those of its first and its last point."""
    metric: str = text_part()
    points: bytes = bytes_part()


class CheckRecord(Record, kind="check", expires="samples", measurement=True):
    """One result of a check. One that derives from a result only holds that result's message, for one domain."""

    time: int
    check_kind: CheckKind = field(stored_as="kind")
    status: CheckStatus
    first_result: int | None = field(default=None, stored_as="thread")
    """The position of the check's first result, if this is a later one."""
    ended: bool | None = None
    """The check will not be run again."""
    check: dict[str, Any] = json_part({})
    """Its "name", its "run" and, since format 2, its "key"."""
    text: str | None = text_part(prose=True)

    @property
    def check_number(self) -> int:
        """What all results of one check share."""
        return self.first_result or self.position


class JobRunRecord(Record, kind="job_run", expires="samples", measurement=True):
    """All that is known so far of one run of a job."""

    run: dict[str, Any] = json_part({})
    """Its "id" and its "progress"."""


class ChangeRecord(Record, kind="event", expires="samples"):
    """Something was done to an entity, such as a deploy."""

    time: int
    event: dict[str, Any] = json_part({})
    """Its "kind", its "details" and the sender's "key" for it."""
    text: str | None = text_part(prose=True)
