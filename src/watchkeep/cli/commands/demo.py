"""`watchkeep demo`."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run


@command(does="offline", example="demo\ndemo tour.db --replace")
def demo(
    run: Run,
    file: Annotated[Path, Argument(help="Where to leave the store.")] = Path("watchkeep-demo.db"),
    replace: Annotated[bool, Option("--replace", help="Start again if an earlier demo left this file.")] = False,
) -> None:
    """Build a store for a fictional company, and tell a few stories from it."""
    from watchkeep.demo.tour import give_tour

    tour = give_tour(run, file, replace=replace)
    run.show(tour, "\n  ".join(["\nThe store is yours to explore:", *next_steps(tour.store)]))


def next_steps(store: str) -> list[str]:
    """After `make demo` the command is in an environment that has not been activated."""
    activate = Path(sys.prefix, "bin", "activate")
    first = [f". {shlex.quote(str(activate))}"] if not shutil.which("watchkeep") and activate.is_file() else []
    commands = ["watchkeep watch notices", "watchkeep review", "watchkeep ui"]
    return [*first, f"export WATCHKEEP_DB={shlex.quote(store)}", *commands]
