"""The terms for faults and for reasons of failure. Records keep the term as written, and reads apply renames."""

from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.results import Model
from watchkeep.core.settings import Setting
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes import queries
from watchkeep.episodes.records import spelling_key

BUILT_IN_REASONS = (
    "exception",
    "fix_did_not_work",
    "missing_context",
    "permission_denied",
    "timeout",
    "tool_error",
    "wrong_diagnosis",
)


class _Entry(Model):
    now_called: str | None = None


class Vocabulary:
    def __init__(self, section: str) -> None:
        self._entries = Setting(section, _Entry)

    def renames(self, view: View) -> dict[str, str]:
        """Each term that was added or renamed, and what it is called now."""
        steps = {term: entry.now_called for term, entry in self._entries.all(view).items()}
        current = {}
        for term in steps:
            path = [term]
            while (following := steps.get(path[-1])) and following not in path:
                path.append(following)
            current[term] = path[-1]
        return current

    def add(self, tx: Writer, term: str) -> None:
        if (current := self.renames(tx).get(term, term)) != term:
            raise Conflict(f"{term!r} has been renamed to {current!r}")
        self._put(tx, term)

    def rename(self, tx: Writer, old: str, new: str) -> None:
        if old == new:
            raise InvalidInput(f"{old!r} already has that name")
        if self.renames(tx).get(new, new) != new:
            # An earlier name comes back into use.
            self._put(tx, new)
        self._put(tx, old, now_called=new)

    def _put(self, tx: Writer, term: str, now_called: str | None = None) -> None:
        """Like a note, a restricted writer's term stays in that writer's domain."""
        self._entries.put(tx, _Entry(now_called=now_called), term, domains=tx.domains_for([]))


FAULTS = Vocabulary("faults")
REASONS = Vocabulary("reasons")


def usual_spelling(view: View, fault: str) -> str:
    """The way in which this fault was first written, if it has been."""
    first = next(view.stream(queries.spellings_of(view.db, fault, limit=None if view.restricted else 1)), None)
    return first.shown("fault") if first else fault


def reasons(view: View) -> list[str]:
    renames = REASONS.renames(view)
    return sorted({renames.get(term, term) for term in (*BUILT_IN_REASONS, *renames)})


def known_reason(view: View, reason: str) -> str:
    """The reason's name today."""
    reason = REASONS.renames(view).get(reason, reason)
    known = {spelling_key(term): term for term in reasons(view)}
    if spelling_key(reason) not in known:
        raise InvalidInput(f"{reason!r} is not a known reason; add it, or use one of {', '.join(known.values())}")
    return known[spelling_key(reason)]
