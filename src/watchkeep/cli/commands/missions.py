"""Dispatching missions, working on them and writing back."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, command
from watchkeep.cli.commands.keys import trusted_keys
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural

if TYPE_CHECKING:
    from watchkeep.missions.assignments import Assignment
    from watchkeep.missions.bundles import Bundle


_KEY = Option(help="A trusted public key, or a file with one a line. Repeat for more.")
Budget = Annotated[int, Option(help="At most this many tokens.")]
Folder = Annotated[Path | None, Option("--out", "-o", metavar="DIR", help="Write the mission as files, to carry away.")]


@command(does="change", example='dispatch triage-bot "Why is revenue late?" --about revenue --domain finance')
def dispatch(
    run: Run,
    agent: Annotated[str, Argument(help="Who is to do it.")],
    task: str,
    about: About = None,
    budget: Budget = 1500,
    domain: Annotated[list[str] | None, Option(help="Draw on this domain. [default: the agent's token's]")] = None,
    mission: Annotated[str | None, Option(help="A label of your own, or an open mission's id.")] = None,
    profile: Annotated[str | None, Option(help="The kind of brief, such as incident.")] = None,
    out: Folder = None,
) -> None:
    """Brief an agent for a task, and commit what it is told to the ledger."""
    if out and out.exists() and any(out.iterdir()):
        raise InvalidInput(f"{out} is not empty; give each mission its own folder")
    bundle = run.memory.dispatch(
        agent, task, about=about or (), budget=budget, domains=domain or None, mission=mission, profile=profile
    )
    if not out:
        run.show(bundle, lambda: _show_bundle(run, bundle))
        return
    assignment = run.memory.missions.fetch(bundle.id, idempotency_key=None)
    assignment.save(out)
    run.show(
        bundle,
        f"Wrote bundle {bundle.id} to {out}. On the worker:\n"
        f"  watchkeep missions check {out} --key {assignment.key or 'KEY'}\n"
        f"Then fill in write-back.json, bring it back, and run:\n  watchkeep import {out / 'write-back.json'}",
    )


@command(does="change", example='write-back "Reran the load" --bundle r7k2m9qx --learned "It locks at 02:00"')
def write_back(
    run: Run,
    summary: str,
    bundle: Annotated[str | None, Option(help="The bundle that the work relied on.")] = None,
    outcome: Annotated[Literal["succeeded", "failed", "abandoned", "unknown"], Option()] = "succeeded",
    reason: Annotated[str | None, Option(help="Why it failed; see `episodes reasons list`.")] = None,
    about: About = None,
    topic: Annotated[list[str] | None, Option(help="Repeat for more.")] = None,
    decision: Annotated[list[str] | None, Option(help="Something decided. Repeat for more.")] = None,
    learned: Annotated[list[str] | None, Option(help="Something to remember. Repeat for more.")] = None,
    open_thread: Annotated[list[str] | None, Option(help="Unfinished work. Repeat for more.")] = None,
) -> None:
    """Report on a piece of work, and close its mission."""
    report = run.memory.write_back(
        summary,
        bundle=bundle,
        outcome=outcome,
        reason=reason,
        about=about or (),
        topics=topic or (),
        decisions=decision or (),
        learned=learned or (),
        open_threads=open_thread or (),
    )
    if report.queued:
        run.show(report, "Queued until the server can be reached.")
        return
    made = [(report.learned, "note"), (report.decisions, "decision"), (report.open_threads, "open thread")]
    held = ", ".join(plural(len(ids), noun) for ids, noun in made if ids)
    closed = f" Mission {report.mission} {report.outcome}." if report.mission else ""
    run.show(report, f"Recorded {report.id}{f', with {held}' if held else ''}, as observed.{closed}")


@command(does="read", example="--db https://memory.example missions poll")
def poll(run: Run, limit: Limit = None) -> None:
    """List your missions that wait to be taken."""
    run.show_listing(
        run.memory.missions.poll(limit=limit),
        {"mission": lambda m: m.id, "dispatched": lambda m: m.dispatched_at, "task": lambda m: m.task},
        empty="No mission waits for you. `watchkeep ledger missions` lists everyone's.",
    )


@command(does="manage", example="missions take --key trusted-keys.txt --out work/")
def take(run: Run, key: Annotated[list[str] | None, _KEY] = None, out: Folder = None) -> None:
    """Fetch, check and acknowledge your oldest waiting mission."""
    from watchkeep.missions.assignments import require_room

    if out:
        # Once it is acknowledged, a mission is not offered again.
        require_room(out)
    assignment = run.memory.missions.take(keys=trusted_keys(key) if key else None)
    if assignment is None:
        run.say("null" if run.json else "No mission waits for you.")
    else:
        _hand_over(run, assignment, out)


@command(does="change", example="missions fetch r7k2m9qx")
def fetch(run: Run, bundle: Annotated[str, Argument(help="A bundle's id or a mission's.")], out: Folder = None) -> None:
    """Fetch a bundle, with what has been disputed or replaced since."""
    _hand_over(run, run.memory.missions.fetch(bundle), out)


@command(does="change", example="missions acknowledge r7k2m9qx --sha256 9f86d0…")
def acknowledge(run: Run, bundle: str, sha256: Annotated[str, Option(help="Of the text that arrived.")]) -> None:
    """Take a mission on."""
    run.show(run.memory.missions.acknowledge(bundle, sha256=sha256), f"Acknowledged {bundle}.")


@command(does="change", example='missions supplement r7k2m9qx "Who owns the loader?" --about loader')
def supplement(run: Run, mission: str, task: str, about: About = None, budget: Budget = 1500) -> None:
    """Ask for another bundle on an open mission."""
    bundle = run.memory.missions.supplement(mission, task, about=about or (), budget=budget)
    run.show(bundle, lambda: _show_bundle(run, bundle))


@command(does="offline", example="missions check work/ --key trusted-keys.txt")
def check(run: Run, folder: Path, key: Annotated[list[str], _KEY]) -> None:
    """Verify a mission's files, with no store and no network."""
    from watchkeep.missions.assignments import Assignment, check_assignment

    assignment = Assignment.load(folder)
    check_assignment(assignment, trusted_keys(key))
    bundle = assignment.bundle
    run.show(assignment, f"OK: this is bundle {bundle.id} for {bundle.agent}, as the ledger holds it.")


def _hand_over(run: Run, assignment: "Assignment", out: Path | None) -> None:
    if out:
        assignment.save(out)
    run.show(assignment, f"Wrote the mission to {out}." if out else lambda: _show_bundle(run, assignment.bundle))
    for change in assignment.changes:
        run.warn(f"{change.record} has since been {change.became}" + (f": {change.reason}" if change.reason else ""))


def _show_bundle(run: Run, bundle: "Bundle") -> None:
    run.fields({"bundle": bundle.id, "mission": bundle.mission, "task": bundle.task, "sha256": bundle.sha256})
    run.say(f"\n{bundle.text}")
