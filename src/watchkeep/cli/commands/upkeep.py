"""Commands that look after a store."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from watchkeep.cli.base import Limit, command
from watchkeep.cli.commands import forgetting
from watchkeep.cli.run import Columns, Run, progress_bar
from watchkeep.core.text import clip, plural

if TYPE_CHECKING:
    from watchkeep.upkeep.history import HistoryEntry, RelatedRecord, Why
    from watchkeep.upkeep.status import StoreStatus


_ENTRY: "Columns[HistoryEntry]" = {
    "id": lambda entry: entry.id,
    "recorded": lambda entry: entry.recorded_at,
    "kind": lambda entry: entry.kind,
    "status": lambda entry: entry.status,
    "author": lambda entry: entry.author,
    "text": lambda entry: clip(entry.text, 300),
}


@command(does="read", example="history r7k2m9qx\nhistory service:checkout")
def history(run: Run, target: forgetting.Target, limit: Limit = None) -> None:
    """Show every version and annotation of a record or an entity."""
    entries = run.memory.history(target, limit=limit)
    run.show_listing(entries, _ENTRY, empty="Nothing is recorded about it. Add a note with `watchkeep remember`.")


@command(does="read", example="why r7k2m9qx")
def why(run: Run, record: Annotated[str, Argument(help="A record's id.")]) -> None:
    """Show what a record came from, and what came from it."""
    found = run.memory.why(record)
    run.show(found, lambda: _show_why(run, found))


def _show_why(run: Run, found: "Why") -> None:
    entry = found.record
    place = ":".join(str(step) for step in (entry.file, entry.line) if step)
    provenance = {"source": entry.source, "about": entry.about, "origin": entry.origin, "file": place}
    run.fields({title: read(entry) for title, read in _ENTRY.items()} | provenance)
    columns: Columns[RelatedRecord] = {**_ENTRY, "through": lambda step: step.through if step.hops > 1 else None}
    for title, steps in ("It came from", found.sources), ("From it came", found.derived):
        run.say(f"\n{title}:" if steps else f"\n{title}: no other record.")
        run.table(steps, columns)


@command(does="read", example="status")
def status(run: Run) -> None:
    """Show what the store holds, how far it is signed, and what is waiting."""
    found = run.memory.status()
    run.show(found, lambda: _show_status(run, found))


def _show_status(run: Run, found: "StoreStatus") -> None:
    run.fields(
        {
            "store": f"{found.store} (format {found.format})",
            "log": f"{plural(found.position, 'record')}, signed up to {found.signed:,}",
            "last write": found.last_write,
            "key": found.key,
            "records": [f"{count:,} {kind}" for kind, count in found.records.items()],
            "legal holds": found.holds or None,
            "background": found.chores
            or "no loop is running; start `watchkeep serve` or `watchkeep watch run --every 1m`",
        }
    )
    for title, figures in found.sections.items():
        run.say(f"\n{title}", style="bold")
        run.fields({name.replace("_", " "): value for name, value in figures.items()})


@command(does="manage", example="rebuild")
def rebuild(run: Run) -> None:
    """Make every index afresh from the log."""
    with progress_bar("Rebuilding") as progress:
        done = run.memory.rebuild(progress=progress)
    run.show(done, f"Rebuilt the indexes from {plural(done.size, 'record')}.")


@command(does="offline", example="copy ops.db backup.db\ncopy ops.db postgresql://db.internal/ops")
def copy(
    run: Run,
    source: Annotated[str, Argument(help="A SQLite file or a PostgreSQL URL. It may be in use.")],
    target: Annotated[str, Argument(help="A new file, or a URL whose schema is new.")],
) -> None:
    """Back up a store, or move it between SQLite and PostgreSQL, with the same ids and tree root."""
    reading = replace(run, db=source, embedder="none")
    with progress_bar("Copying") as progress:
        done = reading.memory.copy(target, progress=progress)
    file = reading.session.store.key_file.path
    how = f"WATCHKEEP_KEY={file}" if file.is_file() else "WATCHKEEP_KEY to the original store's key file"
    key = f"The private key was not copied. To sign, set {how}"
    run.show(done, f"Copied {plural(done.size, 'record')}, with the root {done.root}\n{key}")


@command(does="manage", example="export ops.jsonl")
def export(run: Run, path: Annotated[Path, Argument(help="A new file.")]) -> None:
    """Write the whole store as JSON Lines, which `watchkeep import` restores into a new store."""
    with progress_bar("Exporting") as progress:
        done = run.memory.export(path, progress=progress)
    run.show(done, f"Exported {plural(done.size, 'record')} to {path}, with the root {done.root}")
