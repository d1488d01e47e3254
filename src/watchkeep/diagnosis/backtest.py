"""Would this have helped us? Replays the store's incidents in order, each with only those closed before it."""

from collections import Counter
from collections.abc import Sequence
from math import ceil

from watchkeep.core.time import micros_or
from watchkeep.core.view import View
from watchkeep.diagnosis.assessment import assess
from watchkeep.diagnosis.cases import Case, Label
from watchkeep.diagnosis.grading import as_cause, grade, same_cause, tally
from watchkeep.diagnosis.history import History
from watchkeep.diagnosis.questions import about_episode, linked_ids
from watchkeep.diagnosis.results import Backtest, Confusion, Replay, Score, Stage

MOST_STAGES = 8
LEAST_STAGE = 5
MOST_CONFUSIONS = 5


def backtest(view: View, *, since: int | None = None, critic: bool = True) -> Backtest:
    past = History(view)
    chosen = [case for case in past.cases if since is None or case.occurred_at >= since]
    chosen.sort(key=lambda case: case.occurred_at)
    closed = [micros_or(episode.closed_at, view.at) for episode in past.episodes(case.position for case in past.cases)]
    replays = []
    for case in chosen:
        if case.label:
            # With equal times, as in a table of dates, the order of the log says which came first.
            earlier = [
                other
                for other, time in zip(past.cases, closed, strict=True)
                if time <= case.occurred_at and (other.occurred_at, other.position) < (case.occurred_at, case.position)
            ]
            replays.append(_replay(view, past, case, case.label, earlier, critic))
    if len(replays) > 1 and not replays[-1].history:
        view.degrade("no incident closed before another began; give `close` the time at which each really ended")
    size = max(LEAST_STAGE, ceil(len(replays) / MOST_STAGES))
    stages = [replays[start : start + size] for start in range(0, len(replays), size)]
    return Backtest(
        **dict(_score(replays)),
        without_cause=len(chosen) - len(replays),
        stages=[Stage(**dict(_score(s)), history_from=s[0].history, history_to=s[-1].history) for s in stages],
        confusions=_confusions(replays),
        replays=replays,
    )


def _replay(view: View, past: History, case: Case, truth: Label, earlier: list[Case], critic: bool) -> Replay:
    episode = past.episode(case.position)
    question = about_episode(view, view.record(episode.id))
    then = view.shifted(at=micros_or(episode.recovered_at or episode.closed_at, view.at))
    ranking = assess(then, question, past, earlier, critic=critic).ranking
    verdict = ranking.verdict if ranking else "unknown"
    answer = ranking.contenders[0].label if ranking else None
    nearest = ranking.candidates.nearest_text if ranking else None
    links = linked_ids(view, filter(None, [truth.entity]))
    return Replay(
        episode=episode.id,
        occurred_at=episode.occurred_at,
        history=len(earlier),
        cause=as_cause(truth),
        seen_before=any(other.label and other.label.fault == truth.fault for other in earlier),
        verdict=verdict,
        answer=as_cause(answer) if answer else None,
        confidence=round(ranking.confidences[0], 4) if ranking else 0,
        grade=grade(verdict, answer, truth, links),
        nearest_text_right=bool(nearest and nearest.label and same_cause(nearest.label, truth, links)),
    )


def _score(replays: Sequence[Replay]) -> Score:
    return Score(
        **dict(tally([(replay.verdict, replay.grade) for replay in replays])),
        seen_before=sum(replay.seen_before for replay in replays),
        nearest_text_right=sum(replay.nearest_text_right for replay in replays),
    )


def _confusions(replays: Sequence[Replay]) -> list[Confusion]:
    wrong = ((replay.cause, replay.answer) for replay in replays if replay.grade == "wrong" and replay.answer)
    pairs = Counter(tuple(sorted(pair, key=str)) for pair in wrong)
    return [Confusion(causes=list(pair), count=count) for pair, count in pairs.most_common(MOST_CONFUSIONS)]
