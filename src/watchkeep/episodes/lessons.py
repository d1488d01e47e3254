"""What an episode taught, in the short form that goes with a search hit."""

from collections.abc import Iterable

from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.text import clip, inline
from watchkeep.core.view import View
from watchkeep.episodes.models import Cause, Episode, track_records
from watchkeep.episodes.reading import load_episodes
from watchkeep.episodes.records import EpisodeRecord

_CHARACTERS = 300
_MOST_FAILED = 3


class Lesson(Model):
    cause: Cause | None
    """Never one that proved wrong."""
    fix: str | None
    """Never one that failed."""
    failed: list[str]
    """What was tried, and did not work."""
    observed: bool
    """Nobody has confirmed it."""
    records: list[str]
    """The findings and attempts that it quotes."""

    def lines(self) -> list[str]:
        cause = str(self.cause or "")
        said = [("Cause", cause), ("Fix", self.fix), *(("Did not work", one) for one in self.failed[:_MOST_FAILED])]
        mark = " (unconfirmed)" if self.observed else ""
        return [f"{label}{mark}: {clip(inline(text), _CHARACTERS)}" for label, text in said if text]


def lessons_of(view: View, records: Iterable[Record]) -> dict[int, Lesson]:
    """By position, for the closed and undisputed episodes among these that have something to tell."""
    episodes = load_episodes(view, [record.position for record in records if isinstance(record, EpisodeRecord)])
    lessons = {position: _lesson(episode) for position, episode in episodes.items() if episode.precedent}
    return {position: lesson for position, lesson in lessons.items() if lesson.cause or lesson.fix or lesson.failed}


def _lesson(episode: Episode) -> Lesson:
    failed = [record.fix for record in track_records([episode]) if record.failed]
    return Lesson(
        cause=None if episode.reason == "wrong_diagnosis" else episode.cause,
        fix=None if episode.fix in failed else episode.fix,
        failed=failed,
        observed=episode.observed,
        records=[*episode.findings, *(attempt.id for attempt in episode.attempts if attempt.action in failed)],
    )
