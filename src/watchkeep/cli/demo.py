"""`watchkeep demo`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from watchkeep.cli.base import command, group
from watchkeep.cli.run import Run

commands = group()


@command(commands, does="offline", example="demo\ndemo tour.db --replace")
def demo(
    run: Run,
    file: Annotated[Path, Argument(help="Where to leave the store.")] = Path("watchkeep-demo.db"),
    replace: Annotated[bool, Option("--replace", help="Start again if an earlier demo left this file.")] = False,
) -> None:
    """Build a store for a fictional company, and tell a few stories from it."""
    from watchkeep.demo.tour import give_tour

    tour = give_tour(run, file, replace=replace)
    run.show(
        tour,
        f"\nThe store is yours to explore:\n  export WATCHKEEP_DB={shlex.quote(tour.store)}\n"
        "  watchkeep watch notices\n  watchkeep review\n  watchkeep ui",
    )
