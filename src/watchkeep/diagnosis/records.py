"""The record of a diagnosis, which is kept so that it can be graded when its episode closes."""

from typing import Literal

from watchkeep.core.records import Record, field, json_part

Verdict = Literal["likely", "unsure", "unknown"]


class DiagnosisRecord(Record, kind="diagnosis", expires="narratives"):
    episode: int = field(parent=True)
    verdict: Verdict
    confidence: float
    answer: list[str | None] | None = json_part()
    """The leading cause's entity and fault."""
