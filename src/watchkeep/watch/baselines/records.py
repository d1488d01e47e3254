"""The records of what people say about a series: what is expected of it, and how readily it deviates."""

from typing import Any

from watchkeep.core.records import Record, json_part, text_part


class ExpectationRecord(Record, kind="expectation"):
    text: str | None = text_part(prose=True)
    rule: dict[str, Any] | None = json_part()


class SensitivityRecord(Record, kind="sensitivity"):
    """At 2 a series' limits are half as wide; at 0.5, twice."""

    value: float
    metric: str | None = text_part()
    text: str | None = text_part(prose=True)
