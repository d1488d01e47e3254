"""`watchkeep diagnose`, which can also show its steps."""

import sys
from typing import Annotated

from typer import Argument, Option

from watchkeep.cli.base import About, command
from watchkeep.cli.run import Run
from watchkeep.cli.signals import Signal, SignalFile, read_signals
from watchkeep.core import limits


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
    critic: Annotated[bool, Option(help="Test the leading cause against its rivals.")] = True,
    trace: Annotated[bool, Option("--trace", help="Show the steps that led to the answer.")] = False,
) -> None:
    """Have we seen this, and what is it not? Nothing is written; `diagnoses record` keeps an answer to be graded."""
    if symptom == "-":
        symptom = sys.stdin.buffer.read(limits.TEXT_BYTES + 1).decode(errors="replace")
    diagnosis = run.memory.diagnose(
        symptom, about=about or (), signals=read_signals(signal, signals), episode=episode, notice=notice, critic=critic
    )
    run.show(diagnosis)
    for number, step in enumerate(diagnosis.trace if trace and not run.json else (), 1):
        run.say(f"{number}. {step}", style="dim")
