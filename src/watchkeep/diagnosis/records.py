"""The records of a diagnosis, which is graded when its episode closes, and of how an entity looks when healthy."""

from typing import Literal

from watchkeep.core.records import Record, field, json_part

Verdict = Literal["likely", "unsure", "unknown"]


class DiagnosisRecord(Record, kind="diagnosis", expires="narratives"):
    episode: int = field(parent=True)
    verdict: Verdict
    confidence: float
    answer: list[str | None] | None = json_part()
    """The leading cause's entity and fault."""


class HealthyLooksRecord(Record, kind="healthy_looks", expires="narratives", measurement=True):
    """It is `about` the entity."""

    at: int
    looks: dict[str, str] | None = json_part()
