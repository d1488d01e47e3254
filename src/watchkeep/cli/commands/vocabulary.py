"""`watchkeep episodes faults` and `watchkeep episodes reasons`."""

from typing import TYPE_CHECKING

from watchkeep.cli.base import Limit, command
from watchkeep.cli.run import Columns, Run
from watchkeep.core.text import plural

if TYPE_CHECKING:
    from watchkeep.episodes.api import Term


_TERMS: Columns["Term"] = {"name": lambda term: term.name, "episodes": lambda term: str(term.episodes)}


@command("list", does="read", example="episodes faults list")
def list_faults(run: Run, limit: Limit = None) -> None:
    """List the faults, the most common first."""
    empty = "No faults yet. Pass --fault to `watchkeep episodes close`."
    run.show_listing(run.memory.episodes.faults.list(limit=limit), _TERMS, empty=empty)


@command("rename", does="change", example="episodes faults rename leak connection_leak")
def rename_fault(run: Run, fault: str, name: str) -> None:
    """Give a fault a new name, in past episodes too."""
    _show(run, run.memory.episodes.faults.rename(fault, name))


@command("merge", does="change", example="episodes faults merge no_index missing_index")
def merge_faults(run: Run, fault: str, into: str) -> None:
    """Make two faults one."""
    _show(run, run.memory.episodes.faults.merge(fault, into))


@command("list", does="read", example="episodes reasons list")
def list_reasons(run: Run, limit: Limit = None) -> None:
    """List the reasons, the most common first."""
    run.show_listing(run.memory.episodes.reasons.list(limit=limit), _TERMS, empty="")


@command("add", does="write", example="episodes reasons add over_quota")
def add_reason(run: Run, reason: str) -> None:
    """Add a reason."""
    _show(run, run.memory.episodes.reasons.add(reason))


@command("rename", does="change", example="episodes reasons rename timeout too_slow")
def rename_reason(run: Run, reason: str, name: str) -> None:
    """Give a reason a new name, in past episodes too."""
    _show(run, run.memory.episodes.reasons.rename(reason, name))


def _show(run: Run, term: "Term") -> None:
    run.show(term, f"{term.name} is used by {plural(term.episodes, 'episode')}.")
