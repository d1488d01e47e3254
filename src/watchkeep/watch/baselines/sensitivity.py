"""How readily one series deviates. At 2 its limits are half as wide; at 0.5, twice."""

from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import Field

from watchkeep.core.errors import InvalidInput
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.watch.baselines import records  # noqa: F401

DEFAULT = 1.0
LEAST, MOST = 0.01, 10.0

Sensitivity = Annotated[float, Field(ge=LEAST, le=MOST)]


def set_sensitivity(
    tx: Writer, entity: int, metric: str, value: float, *, reason: str | None = None, derived_from: Iterable[int] = ()
) -> Record:
    """Retracting the record undoes the adjustment, and the one before it holds again."""
    if not LEAST <= value <= MOST:
        raise InvalidInput(f"a sensitivity runs from {LEAST:g} to {MOST:g}, not {value:g}")
    parts = {"metric": metric, "text": reason}
    return tx.append_untyped(
        "sensitivity", parts, data={"value": float(value)}, about=[entity], derived_from=derived_from
    )


def adjustments(view: View, entities: Collection[int] | None = None) -> list[Record]:
    """Those that stand, oldest first."""
    records = view.scan(["sensitivity"]) if entities is None else view.stream(view.about(entities, ["sensitivity"]))
    kept = [record for record in records if "metric" in record.parts]
    standings = view.standings(record.position for record in kept)
    return [record for record in kept if standings[record.position].live]


def sensitivity(view: View, entity: int, metric: str) -> float:
    records = adjustments(view, view.linked([entity]))
    return next((record.data["value"] for record in reversed(records) if record.part("metric") == metric), DEFAULT)
