"""A store for a fictional company, built through the public API, and a few stories told from it."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from rich.console import Console

from watchkeep import memory
from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.results import Model
from watchkeep.demo import custody, diagnosis, estate, renewal, warehouse
from watchkeep.demo.stage import Clock, Stage

_COMPANY = "company:example-outfitters"
_FILES = ("", "-wal", "-shm", ".key")


class Tour(Model):
    store: str
    records: int


def give_tour(console: Console, file: Path, *, embedder: str | None, replace: bool) -> Tour:
    if file.exists():
        _remove_earlier_demo(file, replace)
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    clock = Clock(today - timedelta(weeks=7))
    # Named, so that the demo's key is never added to the file in WATCHKEEP_KEY.
    key = file.with_name(file.name + ".key")
    with memory.open(file, embedder=embedder, clock=clock, key=key) as store:
        stage = Stage(store, console, clock, today, embedder)
        store.graph.put(_COMPANY, name="Example Outfitters (fictional)")
        stage.narrate("Example Outfitters and its people are made up. Every answer below is worked out as you watch.")
        estate.tell(stage)
        warehouse.tell(stage)
        clock.now = today
        for story in (diagnosis, renewal, custody):
            story.tell(stage)
        return Tour(store=str(file), records=store.position())


def _remove_earlier_demo(file: Path, replace: bool) -> None:
    if not replace:
        raise Conflict(f"{file} exists; pass --replace to start again, or name another file")
    with memory.open(file, embedder=None, create=False) as earlier:
        try:
            earlier.graph.get(_COMPANY)
        except NotFound:
            raise Conflict(f"{file} is not a demo's store, so it is left alone; name another file") from None
    for suffix in _FILES:
        file.with_name(file.name + suffix).unlink(missing_ok=True)
