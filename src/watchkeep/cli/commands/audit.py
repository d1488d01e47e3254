"""`watchkeep ledger`: what each agent was told."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import Limit, command
from watchkeep.cli.run import Columns, Run
from watchkeep.core.files import write_private
from watchkeep.core.text import clip, plural

if TYPE_CHECKING:
    from watchkeep.ledger.audit import Given


BundleId = Annotated[str, Argument(help="A bundle's id, or its mission's.")]
State = Literal["dispatched", "fetched", "acknowledged", "reported", "closed"]

_GIVEN: Columns["Given"] = {
    "id": lambda given: given.id,
    "when": lambda given: given.given_at,
    "way": lambda given: given.way if given.received else f"{given.way}, not fetched",
    "asked": lambda given: clip(given.asked, 70),
}


@command(does="read", example="ledger bundle r7k2m9qx | sha256sum")
def bundle(run: Run, bundle: BundleId) -> None:
    """Print exactly the text that was delivered."""
    given = run.memory.ledger.bundle(bundle)
    # A brief holds no control characters, and a pipe must get the very bytes that were hashed.
    run.show(given, lambda: print(given.text, end="\n" if sys.stdout.isatty() else ""))


@command(does="read", example="ledger missions --agent triage-bot")
def missions(
    run: Run,
    agent: Annotated[str | None, Option(help="Only this agent's.")] = None,
    state: Annotated[State | None, Option()] = None,
    limit: Limit = 50,
) -> None:
    """List the missions, the latest first."""
    run.show_listing(
        run.memory.ledger.missions(agent, state=state, limit=limit),
        {
            "id": lambda mission: mission.id,
            "dispatched": lambda mission: mission.dispatched_at,
            "agent": lambda mission: mission.agent,
            "state": lambda mission: mission.state,
            "outcome": lambda mission: mission.outcome,
            "task": lambda mission: clip(mission.task, 70),
        },
        empty="No missions. Start one with `watchkeep dispatch AGENT TASK`.",
    )


@command(does="read", example="ledger mission r7k2m9qx")
def mission(run: Run, mission: Annotated[str, Argument(help="Its id, its label or a bundle's id.")]) -> None:
    """Show a mission's chain of custody."""
    chain = run.memory.ledger.mission(mission)

    def render() -> None:
        run.fields(chain.mission.model_dump(include={"id", "agent", "task", "state", "outcome"}))
        run.say()
        run.table(
            chain.steps,
            {
                "id": lambda step: step.id,
                "when": lambda step: step.recorded_at,
                "step": lambda step: step.step,
                "by": lambda step: step.author,
                "detail": lambda step: step.detail and clip(step.detail, 90),
            },
        )

    run.show(chain, render)


@command(does="read", example='ledger knew triage-bot --at "2026-03-01 09:30"')
def knew(
    run: Run, agent: str, since: Annotated[str | None, Option(metavar="TIME", help="Skip what is older.")] = None
) -> None:
    """Show all that an agent had been given by a time."""
    known = run.memory.ledger.knew(agent, since=since)

    def render() -> None:
        columns = {**_GIVEN, "cited": lambda given: clip(", ".join(given.cited), 60)}
        run.table(known.given, columns, empty=f"The ledger holds nothing given to {agent}. See `ledger missions`.")
        run.say("\nThe ledger cannot see:")
        for blind_spot in known.blind_spots:
            run.say(f"- {blind_spot}")

    run.show(known, render)


@command(does="read", example="ledger told r7k2m9qx")
def told(run: Run, record: Annotated[str, Argument(help="A memory's id.")], limit: Limit = 50) -> None:
    """Show who was given a memory, and what they did next."""
    run.show_listing(
        run.memory.ledger.told(record, limit=limit),
        {
            "agent": lambda given: given.agent,
            **_GIVEN,
            "next": lambda given: "; ".join(f"{act.step} {clip(act.detail or act.id, 60)}" for act in given.next),
        },
        empty=f"No agent is on record as given {record}. `watchkeep why {record}` shows what came from it.",
    )


@command(does="read", example="ledger diff r7k2m9qx")
def diff(run: Run, bundle: BundleId) -> None:
    """Show what has changed since a bundle was put together."""
    found = run.memory.ledger.diff(bundle)

    def render() -> None:
        for change in found.changes:
            by = f" by {change.successor}" if change.successor else ""
            run.fields({f"{change.became}{by}:": change.line.removeprefix("- "), "  because": change.reason})
        for item in found.added:
            run.fields({"new:": item.text.removeprefix("- ")})

    run.show(found, render if found.changes or found.added else f"Nothing has changed since {found.bundle}.")


@command(does="manage", example="ledger report --since 2026-01-01 --until 2026-04-01 --out q1.tlog-proof")
def report(
    run: Run,
    since: Annotated[str, Option(metavar="TIME")],
    until: Annotated[str | None, Option(metavar="TIME", help="[default: now]")] = None,
    out: Annotated[Path, Option("--out", "-o", metavar="FILE")] = Path("evidence.tlog-proof"),
) -> None:
    """Export a period's missions and deliveries as an evidence pack that verifies offline."""
    pack = run.memory.ledger.report(since=since, until=until)
    write_private(out, pack.text.encode())
    counted = plural(sum(pack.records.values()), "record")
    run.show(
        pack, f"Wrote {counted} to {out}. Check it anywhere with:\n  watchkeep ledger check {out} --key {pack.key}"
    )
