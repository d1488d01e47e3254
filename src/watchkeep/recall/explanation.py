"""Why a hit stands where it does, in words."""

from watchkeep.core.time import show_time
from watchkeep.core.view import View
from watchkeep.notes.reading import Appraised
from watchkeep.notes.records import end_of
from watchkeep.recall.arrays import Numbers
from watchkeep.recall.scoring import Ranking
from watchkeep.recall.subjects import Subjects

_REASONS = {
    "meaning": "is close in meaning",
    "title": "has the query's words as its title",
    "speaker": "was said by someone the query names",
    "date": "happened in the period the query names",
    "years": "speaks of the years the query names",
    "neighbours": "stands next to notes that match",
    "reply": "answers a question that matches",
    "thread": "is in a thread that matches",
    "hop": "shares a name with a better hit",
}
_WORTH_SAYING = 0.1
_WORDS_SHOWN = 8


class Explainer:
    def __init__(self, view: View, ranking: Ranking, notes: Numbers, subjects: Subjects) -> None:
        self._view, self._named, self._near = view, subjects.named, subjects.near
        self._words = [word.text for word in ranking.matches.words]
        self._matched = ranking.matches.table(notes).T.tolist()
        self._gains = {name: gains[notes].tolist() for name, gains in ranking.signals.items()}
        self._sufficient = {name: mask[notes].tolist() for name, mask in ranking.sufficient.items()}

    def why(self, place: int, appraised: Appraised) -> list[str]:
        """The signals that counted for the note at this place, strongest first, then what counted against it."""
        gains = sorted(((gains[place], name) for name, gains in self._gains.items()), reverse=True)
        counted = [
            name
            for gain, name in gains
            # Some note is always the closest in meaning, which is worth saying only if it is close.
            if (name in self._sufficient and self._sufficient[name][place])
            or (gain >= _WORTH_SAYING and name != "meaning")
        ]
        return [self._reason(name, place, appraised) for name in counted] + self._cautions(appraised)

    def _reason(self, signal: str, place: int, appraised: Appraised) -> str:
        if signal == "keywords":
            matched = [word for word, score in zip(self._words, self._matched[place], strict=True) if score]
            return f"matches {', '.join(matched[:_WORDS_SHOWN])}"
        if signal == "entity":
            name, about = self._view.names.text, appraised.record.about
            if named := [entity for entity in about if entity in self._named]:
                return f"is about {name(named[0])}, which the query names"
            near = next(entity for entity in about if entity in self._near)
            return f"is about {name(near)}, next to {name(self._near[near])} in the graph"
        return _REASONS[signal]

    def _cautions(self, appraised: Appraised) -> list[str]:
        record, marks = appraised.record, appraised.marks
        status = appraised.standing.status(record.confirmed)
        cautions = {"confirmed": [], "observed": ["observed, not confirmed"], "disputed": ["disputed"]}[status]
        if (end := end_of(record)) is not None and end <= self._view.now:
            cautions.append(f"ended on {show_time(end)}")
        return [*cautions, *(f"stale: {reason}" for reason in marks.stale), *marks.doubts]
