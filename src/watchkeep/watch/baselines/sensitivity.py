"""How readily one series deviates. At 2 its limits are half as wide; at 0.5, twice."""

from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import Field

from watchkeep.core.errors import InvalidInput
from watchkeep.core.view import R, View
from watchkeep.core.writer import Writer
from watchkeep.watch.baselines.records import SensitivityRecord

DEFAULT = 1.0
LEAST, MOST = 0.01, 10.0

Sensitivity = Annotated[float, Field(ge=LEAST, le=MOST)]


def set_sensitivity(
    tx: Writer, entity: int, metric: str, value: float, *, reason: str | None = None, derived_from: Iterable[int] = ()
) -> SensitivityRecord:
    """Retracting the record undoes the adjustment, and the one before it holds again."""
    if not LEAST <= value <= MOST:
        raise InvalidInput(f"a sensitivity runs from {LEAST:g} to {MOST:g}, not {value:g}")
    draft = SensitivityRecord(metric=metric, value=float(value), text=reason)
    return tx.append(draft, about=[entity], derived_from=derived_from)


def adjustments(view: View, entities: Collection[int] | None = None) -> list[SensitivityRecord]:
    """Those that stand, oldest first."""
    return [record for record in standing_about(view, SensitivityRecord, entities) if record.metric]


def sensitivity(view: View, entity: int, metric: str) -> float:
    records = adjustments(view, view.linked([entity]))
    return next((record.value for record in reversed(records) if record.metric == metric), DEFAULT)


def standing_about(view: View, kind: type[R], entities: Collection[int] | None) -> list[R]:
    """The records of a kind about these entities, or about any, that have not been withdrawn. Oldest first."""
    records = list(view.each(kind) if entities is None else view.load(kind, view.about(entities, [kind.kind])).values())
    standings = view.standings(record.position for record in records)
    return [record for record in records if standings[record.position].live]
