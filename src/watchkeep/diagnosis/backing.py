"""Whether the evidence bears out a likeness. Many faults share an alert's name, a pod's state or a stack's frames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Case, Floats, Grid, Live
from watchkeep.diagnosis.line_matching import Match, Sign, signs
from watchkeep.diagnosis.terms import TERM, key_words, pack_terms
from watchkeep.diagnosis.unusual import Mark
from watchkeep.episodes.logs import complaints

FIRING = "firing"


def backing(live: Live, cases: Sequence[Case], grid: Grid) -> Floats:
    """For each case, the share of confidence that is allowed where only words can be compared. At 0, none."""
    prints, lines = live.fingerprint, live.lines
    alerts = [column for column in range(len(prints.names)) if prints.labels and prints.show(column) == FIRING]
    # Which alerts fire together says something. One alert, and that there was a deploy, say little.
    telling = np.array([not metric.startswith("recent ") for _, metric in prints.names], bool)
    telling[alerts] = len({prints.names[column][1] for column in alerts}) > 1
    measured = (grid.cells[:, telling] >= 0).any(axis=1)

    errors = [mark.text for entity in lines.marks for mark in lines.telling(entity) if mark.error]
    named = [_terms(words) for words in complaints("\n".join(errors) or live.text)]
    quotes = [_terms(text) for text in errors]

    def is_told(case: Case) -> bool:
        """Its words, as of a post-mortem, name what is wrong now or quote a line."""
        said = set(np.frombuffer(case.symptom + case.findings, TERM)["bucket"].tolist())
        return any(terms <= said for terms in named) or any(2 * len(terms & said) > len(terms) for terms in quotes)

    def share(case: Case, is_measured: bool) -> float:
        if case.lines or is_measured or not (errors or alerts) or is_told(case):
            return 1
        elsewhere = case.subjects and live.subjects and live.surroundings.isdisjoint(map(live.own_id, case.subjects))
        return 0 if errors or elsewhere else tuning.SAME_ALERT

    return np.array([share(case, bool(one)) for case, one in zip(cases, np.asarray(measured), strict=True)], np.float64)


def _terms(text: str) -> set[int]:
    return set(np.frombuffer(pack_terms(text), TERM)["bucket"].tolist())


def contradicts(live: Live, case: Case, match: Match | None) -> bool:
    """Whether one of its looks had errors that are not repeated now, though that look was taken."""
    ours = _complaints(live.lines.marks.get(match.now, ())) if match else set()
    by_look: defaultdict[str, list[Sign]] = defaultdict(list)
    for sign in signs(live, case, match):
        if sign.mark.error and sign.shown is not None:
            by_look[sign.mark.line.look].append(sign)

    # It says what was said then and nothing else, so what is missing is no other story.
    if ours and ours <= _complaints(sign.mark for errors in by_look.values() for sign in errors):
        return False

    def is_repeated(errors: list[Sign]) -> bool:
        if theirs := _complaints(sign.mark for sign in errors):
            return not theirs.isdisjoint(ours)
        return any(sign.live and not complaints(sign.live.text) for sign in errors)

    # Looks that say what was wrong decide, if there are any. The others differ with the stage that a failure is at.
    telling = [errors for errors in by_look.values() if _complaints(sign.mark for sign in errors)]
    return not all(map(is_repeated, telling or by_look.values()))


def _complaints(marks: Iterable[Mark]) -> set[str]:
    return {"".join(key_words(words)) for mark in marks if mark.error for words in complaints(mark.text)}
