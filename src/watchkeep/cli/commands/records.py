"""Commands that apply to a record of any kind."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import Reason, command
from watchkeep.cli.commands.review import Seen, show_spread
from watchkeep.cli.run import Run
from watchkeep.core.files import write_private
from watchkeep.core.text import plural


@command(does="change", example='annotate r7k2m9qx disputed --reason "the limit is 80 now"')
def annotate(
    run: Run,
    record: Annotated[str, Argument(help="A record's id.")],
    verdict: Annotated[Literal["confirmed", "disputed", "retracted"], Argument()],
    reason: Reason = None,
    seen: Seen = None,
) -> None:
    """Confirm, dispute or retract a record."""
    annotation = run.memory.annotate(record, verdict, reason=reason, seen=seen)
    run.show(annotation, f"{annotation.target} is {verdict}.")
    if not run.json:
        show_spread(run, annotation.target, annotation)


@command(does="read", example="position")
def position(run: Run) -> None:
    """Print the log's position, to pass to --known-at later."""
    caller = run.memory.whoami()
    run.show(caller, str(caller.position))


@command(does="change", example='quarantine triage-bot --since 2026-03-01 --reason "its parser was broken"')
def quarantine(
    run: Run,
    producer: Annotated[str, Argument(help="An author, an import's origin or a tool: entity.")],
    since: Annotated[str, Option(metavar="TIME")],
    reason: Annotated[str, Option(help="Why, for the record.")],
    until: Annotated[str | None, Option(metavar="TIME", help="[default: now]")] = None,
) -> None:
    """Dispute all that a faulty producer wrote between two times."""
    marked = run.memory.quarantine(producer, since=since, until=until, reason=reason)
    run.show(marked, f"Disputed {plural(len(marked.disputed), 'record')}.")


@command(does="read", example="payload r7k2m9qx --out logs.txt")
def payload(
    run: Run,
    record: Annotated[str, Argument(help="The record that it was stored with.")],
    out: Annotated[Path | None, Option("--out", "-o", metavar="FILE", help="Write its exact bytes here.")] = None,
) -> None:
    """Fetch the raw output that was stored with a record."""
    raw = run.memory.payload(record)
    if raw.content is None:
        run.show(raw, f"The payload of {record} has {'expired' if raw.state == 'expired' else 'been erased'}.")
        return
    content = raw.content.encode() if isinstance(raw.content, str) else raw.content
    if out:
        write_private(out, content)
    run.show(raw, f"Wrote {plural(len(content), 'byte')} to {out}." if out else content.decode(errors="replace"))
