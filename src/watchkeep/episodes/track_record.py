"""Has this worked before? Only closed episodes count, and each counts once for a fix."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from watchkeep.core.results import Model
from watchkeep.core.text import fold
from watchkeep.episodes.models import Episode, Result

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
    """One for each fix that was tried, the most successful first."""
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
