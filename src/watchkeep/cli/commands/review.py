"""The commands of review that are more than a call: `promotion set`, `position` and `payload`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput
from watchkeep.core.files import write_private
from watchkeep.core.text import plural


@command("set", does="write", example="promotion set 2\npromotion set off")
def set_policy(run: Run, authors: Annotated[str, Argument(help="How many must agree, or off.")]) -> None:
    """Set the policy, and apply it."""
    if authors != "off" and not authors.isdecimal():
        raise InvalidInput(f"{authors!r:.80} is neither a number of authors nor off")
    run.show(run.memory.promotion.set(None if authors == "off" else int(authors)))


@command(does="read", example="position")
def position(run: Run) -> None:
    """Print the log's position, to pass to --known-at later."""
    caller = run.memory.whoami()
    run.show(caller, str(caller.position))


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
