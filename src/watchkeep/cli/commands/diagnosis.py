"""`watchkeep diagnose`, `backtest` and `diagnoses`."""

import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, command
from watchkeep.cli.run import Run
from watchkeep.cli.signals import Signal, SignalFile, read_signals
from watchkeep.core import limits
from watchkeep.core.text import inline, plural

if TYPE_CHECKING:
    from watchkeep.diagnosis.results import Backtest, Diagnosis, Tally


Critic = Annotated[bool, Option(help="Test the leading cause against its rivals.")]
Trace = Annotated[bool, Option("--trace", help="Show the steps that led to the answer.")]


@command(
    does="read",
    example='diagnose "connection pool exhausted" --about service:checkout --signal db:orders/cpu_pct=94\n'
    "diagnose - < pod-events.log\n"
    "diagnose --episode EPISODE",
)
def diagnose(
    run: Run,
    symptom: Annotated[str, Argument(help="What is wrong, in a sentence or pages of logs; - is standard input.")] = "",
    about: About = None,
    signal: Signal = None,
    signals: SignalFile = None,
    episode: Annotated[str | None, Option(help="Diagnose this episode.")] = None,
    notice: Annotated[str | None, Option(help="Diagnose this notice.")] = None,
    critic: Critic = True,
    trace: Trace = False,
) -> None:
    """Have we seen this, and what is it not? Nothing is written; `diagnoses record` keeps an answer to be graded."""
    if symptom == "-":
        symptom = sys.stdin.buffer.read(limits.TEXT_BYTES + 1).decode(errors="replace")
    diagnosis = run.memory.diagnose(
        symptom, about=about or (), signals=read_signals(signal, signals), episode=episode, notice=notice, critic=critic
    )
    run.show(diagnosis, lambda: _show_diagnosis(run, diagnosis, trace))


@command(does="read", example="backtest\nbacktest --since 2026-01-01")
def backtest(
    run: Run,
    since: Annotated[str | None, Option(metavar="TIME", help="Grade only the incidents from then on.")] = None,
    critic: Critic = True,
) -> None:
    """Would this have helped? Replay the closed incidents in order, each with only those closed before it."""
    result = run.memory.backtest(since=since, critic=critic)
    run.show(result, lambda: _show_backtest(run, result))


@command(does="change", example="diagnoses record EPISODE")
def record(
    run: Run,
    episode: Annotated[str, Argument(help="An episode's id.")],
    symptom: Annotated[str, Option(help="What is wrong, beyond what the episode says.")] = "",
    signal: Signal = None,
    signals: SignalFile = None,
    trace: Trace = False,
) -> None:
    """Diagnose an episode and keep the answer, to be graded when the episode closes with a cause."""
    diagnosis = run.memory.diagnoses.record(episode, symptom=symptom, signals=read_signals(signal, signals))
    run.show(diagnosis, lambda: _show_diagnosis(run, diagnosis, trace))


@command(does="read", example="diagnoses grades")
def grades(run: Run, limit: Limit = None) -> None:
    """List the last recorded diagnosis of each episode, and how it turned out."""
    run.show_listing(
        run.memory.diagnoses.grades(limit=limit),
        {
            "episode": lambda graded: graded.episode,
            "diagnosed": lambda graded: graded.recorded_at,
            "verdict": lambda graded: graded.verdict,
            "answer": lambda graded: graded.answer,
            "confidence": lambda graded: graded.confidence,
            "turned out": lambda graded: graded.cause,
            "grade": lambda graded: graded.grade or "waiting",
        },
        empty="No diagnosis has been recorded. Try `watchkeep diagnoses record EPISODE`.",
    )


@command(does="read", example="diagnoses accuracy")
def accuracy(run: Run) -> None:
    """Count how the recorded diagnoses have turned out."""
    score = run.memory.diagnoses.accuracy()
    run.show(score, lambda: run.fields(_counts(score) | {"waiting": score.waiting}))


def _show_diagnosis(run: Run, diagnosis: "Diagnosis", trace: bool) -> None:
    from watchkeep.diagnosis.render import report

    summary, *details = report(diagnosis)
    run.say(summary, style="bold")
    for line in details:
        run.say(line)
    if diagnosis.unknown == "no_history":
        run.say("Close incidents with `watchkeep episodes close`, or bring in post-mortems with `watchkeep import`.")
    for number, step in enumerate(diagnosis.trace if trace else (), 1):
        run.say(f"{number}. {step}", style="dim")


def _show_backtest(run: Run, result: "Backtest") -> None:
    ungraded = f"{plural(result.without_cause, 'incident')} with no labelled cause; `watchkeep review` lists them"
    if not result.replays:
        advice = "close incidents with a cause, or import post-mortems"
        run.say(f"Nothing to grade: {ungraded if result.without_cause else advice}.")
        return
    total = len(result.replays)
    run.say(f"Replayed {plural(total, 'incident')}; {result.seen_before} had a fault seen before.", style="bold")
    baseline = f"{result.nearest_text_right} right, {total - result.nearest_text_right} not"
    run.fields(_counts(result) | {"nearest text": baseline, "not graded": ungraded if result.without_cause else None})
    run.say()
    run.table(
        result.stages,
        {
            "history": lambda stage: f"{stage.history_from} to {stage.history_to}",
            "seen before": lambda stage: stage.seen_before,
            "right": lambda stage: stage.right,
            "wrong": lambda stage: stage.wrong,
            "abstained": lambda stage: stage.abstained,
            "nearest text right": lambda stage: stage.nearest_text_right,
        },
    )
    if result.confusions:
        run.say()
        run.table(
            result.confusions,
            {
                "times": lambda confusion: confusion.count,
                "most often confused": lambda confusion: inline(" and ".join(map(str, confusion.causes))),
            },
        )


def _counts(tally: "Tally") -> dict[str, object]:
    likely = tally.likely_right + tally.likely_wrong
    return {
        "right": tally.right,
        "wrong": tally.wrong,
        "abstained": tally.abstained,
        "said likely": f"{plural(likely, 'time')}, {tally.likely_right} of them right" if likely else "never",
    }
