"""`memory.episodes.faults` and `memory.episodes.reasons`."""

from collections import Counter
from collections.abc import Iterable

from watchkeep.core.errors import Conflict, NotFound
from watchkeep.core.inputs import Name
from watchkeep.core.operations import Calls, CallStyle, listing, write
from watchkeep.core.principals import OPERATORS
from watchkeep.core.results import Written
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.reading import find_episodes
from watchkeep.episodes.vocabulary import FAULTS, REASONS, reasons


class Term(Written):
    name: str
    episodes: int
    """How many use it."""


def _faults(view: View) -> Counter[str]:
    counted = (episode.cause for episode in find_episodes(view) if not episode.incident)
    return Counter(cause.fault for cause in counted if cause and cause.fault)


def _reasons(view: View) -> Counter[str]:
    counts = Counter(dict.fromkeys(reasons(view), 0))
    counts.update(episode.reason for episode in find_episodes(view) if episode.reason)
    return counts


def _terms(counts: Counter[str]) -> list[Term]:
    return [Term(name=name, episodes=counts[name]) for name in sorted(counts, key=lambda name: (-counts[name], name))]


def _require(counts: Counter[str], *terms: str) -> None:
    if missing := [term for term in terms if term not in counts]:
        raise NotFound(f"there is no term {missing[0]!r}; those in use are {', '.join(sorted(counts)[:20]) or 'none'}")


@listing()
def list_faults(view: View) -> Iterable[Term]:
    """The faults that causes name, the most common first."""
    return _terms(_faults(view))


@write(OPERATORS)
def rename_fault(tx: Writer, fault: Name, name: Name) -> Term:
    """Give a fault a new name, in past episodes too."""
    counts = _faults(tx)
    _require(counts, fault)
    if name in counts:
        raise Conflict(f"{name!r} is a fault already; merge the two if they are one")
    FAULTS.rename(tx, fault, name)
    return Term(name=name, episodes=counts[fault])


@write(OPERATORS)
def merge_faults(tx: Writer, fault: Name, into: Name) -> Term:
    """Make two faults one, under the second's name."""
    counts = _faults(tx)
    _require(counts, fault, into)
    FAULTS.rename(tx, fault, into)
    return Term(name=into, episodes=counts[fault] + counts[into])


@listing()
def list_reasons(view: View) -> Iterable[Term]:
    """The reasons for which an episode can fail, the most common first."""
    return _terms(_reasons(view))


@write(OPERATORS)
def add_reason(tx: Writer, reason: Name) -> Term:
    """Add a reason for which an episode can fail."""
    REASONS.add(tx, reason)
    return Term(name=reason, episodes=_reasons(tx)[reason])


@write(OPERATORS)
def rename_reason(tx: Writer, reason: Name, name: Name) -> Term:
    """Give a reason a new name, in past episodes too. If that name is in use, the two become one."""
    counts = _reasons(tx)
    _require(counts, reason)
    REASONS.rename(tx, reason, name)
    return Term(name=name, episodes=counts[reason] + counts[name])


class Faults(Calls[CallStyle]):
    list = list_faults
    rename = rename_fault
    merge = merge_faults


class Reasons(Calls[CallStyle]):
    list = list_reasons
    add = add_reason
    rename = rename_reason
