"""Episodes as callers get them, and the track record of the fixes in them."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from statistics import median
from typing import Any, Literal

from pydantic import ValidationError

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import Name, Text, explain
from watchkeep.core.principals import Source
from watchkeep.core.records import Status
from watchkeep.core.results import Model, Written
from watchkeep.core.text import fold
from watchkeep.episodes.records import Kind as Kind
from watchkeep.episodes.records import Outcome as Outcome
from watchkeep.episodes.records import Result as Result


class Cause(Model):
    """Where the trouble lay and what kind it was. Any field may be missing."""

    entity: Name | None = None
    fault: Name | None = None
    """A term that other incidents share, such as "missing_index"."""
    description: Text | None = None

    def __init__(self, **fields: str | None) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InvalidInput(f"cause.{explain(error)}") from None

    @property
    def title(self) -> str:
        """Its fault and entity or, with neither, its description."""
        return " on ".join(filter(None, (self.fault, self.entity))) or self.description or ""

    def __str__(self) -> str:
        return ": ".join(dict.fromkeys(filter(None, (self.title, self.description))))


class Attempt(Model):
    id: str
    action: str
    result: Result
    detail: str | None
    occurred_at: datetime
    author: str


class Finding(Model):
    """What someone learnt about an episode, when it closed or later."""

    id: str
    cause: Cause | None
    fix: str | None
    discriminator: str | None
    """What told it apart from its look-alikes."""
    fixed_by: str | None
    author: str
    status: Status


class Episode(Written):
    id: str
    kind: Kind
    summary: str
    """[erased] or [expired] once it is gone."""
    about: list[str]
    severity: str | None
    occurred_at: datetime
    outcome: Outcome | None
    """None while it is open."""
    closed_at: datetime | None
    recovered_at: datetime | None
    """When an alert stopped firing, which says nothing about why."""
    reason: str | None
    """Why it failed."""
    cause: Cause | None
    fix: str | None
    discriminator: str | None
    fixed_by: str | None
    findings: list[str]
    """The records that the cause, fix and discriminator come from."""
    proposed: list[Finding]
    """Observed findings, kept apart from the confirmed account until someone confirms them."""
    attempts: list[Attempt]
    incident: str | None
    """The incident that it joined."""
    members: list[str]
    """The alerts and reports that joined it."""
    superseded_by: str | None
    details: dict[str, Any]
    """What its source said besides, such as an alert's labels."""
    payload: Literal["kept", "expired", "erased"] | None
    status: Status
    observed: bool
    """Its outcome or its explanation is one that nobody has confirmed."""
    precedent: bool
    """It is closed, undisputed and counted in its own right, so it may be learnt from."""
    time_warning: str | None
    """Why its occurrence time is implausible."""
    author: str
    source: Source
    origin: str | None
    recorded_at: datetime

    @property
    def seconds_to_close(self) -> float | None:
        return None if self.closed_at is None else (self.closed_at - self.occurred_at).total_seconds()


_RESULT_OF_OUTCOME: dict[str | None, Result] = {"succeeded": "worked", "failed": "failed"}


class TrackRecord(Model):
    fix: str
    worked: int
    failed: int
    unknown: int
    """Never counted as failures."""
    median_seconds: float | None
    """From opening to closing, where it worked."""
    episodes: list[str]


def fix_key(fix: str) -> str:
    """Equal for two wordings that differ only in case, spacing or a full stop."""
    return " ".join(fold(fix).split()).rstrip(".")


def track_records(episodes: Iterable[Episode]) -> list[TrackRecord]:
    """One for each fix that was tried, the most successful first. Each closed episode counts once for a fix."""
    tries: defaultdict[str, list[tuple[str, Result, Episode]]] = defaultdict(list)
    for episode in episodes:
        if episode.precedent:
            for key, (fix, result) in _tried(episode).items():
                tries[key].append((fix, result, episode))
    return sorted(map(_tally, tries.values()), key=lambda record: (-record.worked, record.failed, record.fix))


def _tried(episode: Episode) -> dict[str, tuple[str, Result]]:
    """The last word on each thing tried in one episode."""
    tried = {fix_key(attempt.action): (attempt.action, attempt.result) for attempt in episode.attempts}
    if episode.fix:
        _, attempted = tried.get(fix_key(episode.fix), ("", "unknown"))
        tried[fix_key(episode.fix)] = (episode.fix, _RESULT_OF_OUTCOME.get(episode.outcome, attempted))
    return {key: pair for key, pair in tried.items() if key not in ("[erased]", "[expired]")}


def _tally(tries: list[tuple[str, Result, Episode]]) -> TrackRecord:
    results = [result for _, result, _ in tries]
    times = [e.seconds_to_close or 0 for _, result, e in tries if result == "worked" and e.outcome == "succeeded"]
    return TrackRecord(
        fix=tries[0][0],
        worked=results.count("worked"),
        failed=results.count("failed"),
        unknown=results.count("unknown"),
        median_seconds=median(times) if times else None,
        episodes=[episode.id for _, _, episode in tries],
    )
