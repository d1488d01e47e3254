"""A column of a mapped table holds one value for its row, though the same predicate may hold many elsewhere."""

import re
from collections.abc import Iterable

from watchkeep.core.view import View
from watchkeep.graph.queries import mapped_columns
from watchkeep.graph.records import BUILT_IN, FactRecord, declared_single, is_single

STATES = ("stage", "stage_name", "status", "is_closed")
"""The predicates that say whether a deal or a ticket is over."""
_CLOSED = re.compile(r"closed|won|lost|solved|resolved|done|expired|cancel|true", re.IGNORECASE)


def is_closed(fact: FactRecord) -> bool:
    return fact.predicate in STATES and bool(_CLOSED.match(str(fact.value)))


class Columns:
    """The mapped columns among some predicates. What has been declared of a predicate overrides them."""

    def __init__(self, view: View, predicates: Iterable[str] | None = None) -> None:
        self._view = view
        rows = mapped_columns(view, None if predicates is None else set(predicates).difference(BUILT_IN))
        self.predicates = {name for name in {row[0] for row in rows} if name and declared_single(view, name) is None}
        self._origins: dict[tuple[str, str], set[int]] = {}
        for predicate, origin, type in rows:
            if predicate in self.predicates:
                self._origins.setdefault((predicate, type), set()).add(origin)

    def origins(self, subject: int, predicate: str) -> set[int]:
        """Those whose tables have this column for entities of the subject's type."""
        if predicate not in self.predicates:
            return set()
        return self._origins.get((predicate, self._view.names.text(subject).partition(":")[0]), set())


def maybe_single(view: View, predicates: Iterable[str]) -> set[str]:
    """Those that hold one value at a time for some subjects, if not for all."""
    wanted = set(predicates)
    singles = {name for name in wanted if is_single(view, name)}
    return singles | Columns(view, wanted - singles).predicates
