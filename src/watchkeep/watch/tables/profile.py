"""A profile: the numbers that describe one load of a table, as one vector. None of them is a row's value."""

from functools import cache, cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
ColumnKind = Literal["number", "text", "untyped", "flag", "time", "other"]

SLOTS = 24
"""A period is cut into this many, to see whether its rows cover as much of it as usual."""
MIX = tuple(f"mix {digit}" for digit in "0123456789abcdef")
"""Labels are counted by the first digit of their MD5, so that their mix is known and no label is."""

OF_TABLE = ("rows", "duplicates", "slots", "last", "added")
ROWS, DUPLICATES, FILLED_SLOTS, LAST, ADDED = range(len(OF_TABLE))
"""`last` is the newest row's time, as a share of the period. For a table that is profiled whole it is in
days since 1970, and `added` is the rows gained in a day."""

_OF_NUMBERS = ("zeros", "negatives", "fractions", "size", "spread", "mean")
_OF_TEXT = ("empties", "padded", "upper", "lower", "length", *MIX)
LAGS = ("ahead", "behind")
"""How many days a time typically lies after its row's own, and before it."""
_OF_VALUES = ("nulls", "distinct", "repeats")
MEASURES: dict[ColumnKind, tuple[str, ...]] = {
    "number": (*_OF_VALUES, "invalid", *_OF_NUMBERS),
    "text": (*_OF_VALUES, *_OF_TEXT),
    "untyped": (*_OF_VALUES, *_OF_NUMBERS, *_OF_TEXT),
    "flag": ("nulls", "falses"),
    "time": ("nulls", "placeholders", *LAGS),
    "other": ("nulls", "empties"),
}
"""`size` and `spread` are the mean and deviation of ln|x|, and `mean` is ln of the mean of |x|."""

SHARES = (
    "duplicates", "nulls", "repeats", "zeros", "negatives", "fractions", "falses", "empties", "padded",
    "upper", "lower", "mix", "invalid", "placeholders",
)  # fmt: skip
"""Stored as counts, and judged as shares of the rows, or of the values that are not null."""


class Column(NamedTuple):
    name: str
    type: str
    """As the warehouse declares it."""
    kind: ColumnKind


class Metric(NamedTuple):
    column: str | None
    measure: str


class Layout:
    """Where each metric of a table lies in its profile."""

    def __init__(self, columns: tuple[Column, ...]) -> None:
        self.columns = columns
        groups = [(None, OF_TABLE), *((column.name, MEASURES[column.kind]) for column in columns)]
        self.metrics = [Metric(name, measure) for name, measures in groups for measure in measures]
        self.measures = np.concatenate([_names(measures) for _, measures in groups])
        """Every part of the mix goes by "mix"."""
        self.shares = np.isin(self.measures, SHARES)
        self._groups = np.repeat(np.arange(len(groups)), [len(measures) for _, measures in groups])

    @cached_property
    def index(self) -> dict[Metric, int]:
        return {metric: place for place, metric in enumerate(self.metrics)}

    def sibling(self, measure: str) -> NDArray[np.intp]:
        """For each metric, the place of this measure of the same column. Where there is none, its own."""
        places, of_group = np.flatnonzero(self.measures == measure), np.full(len(self.columns) + 1, -1)
        of_group[self._groups[places]] = places
        return np.where(of_group[self._groups] >= 0, of_group[self._groups], np.arange(len(self.metrics)))

    @cached_property
    def nulls(self) -> NDArray[np.intp]:
        return self.sibling("nulls")

    @cached_property
    def invalid(self) -> NDArray[np.intp]:
        return self.sibling("invalid")

    @cached_property
    def spreads(self) -> NDArray[np.intp]:
        return self.sibling("spread")

    def of_column(self, column: str) -> Mask:
        return np.asarray(self.nulls == self.index.get(Metric(column, "nulls")))

    def empty(self) -> Floats:
        """The profile of a period with no rows."""
        values = np.full(len(self.metrics), np.nan, np.float32)
        values[ROWS] = 0
        return values

    def taking(self, values: Floats, layout: "Layout") -> Floats:
        """Profiles that were laid out for other columns. What they lack is NaN."""
        if layout.columns == self.columns:
            return values
        places = np.array([layout.index.get(metric, -1) for metric in self.metrics])
        return np.where(places >= 0, values[..., places], np.float32("nan"))

    def counted(self, profiles: Floats) -> Floats:
        """For each metric of each profile, how many values it was measured on."""
        rows = profiles[:, ROWS, None]
        of_rows = (self.nulls == np.arange(len(self.metrics))) | (self.measures == "invalid")
        invalid = np.where(self.measures[self.invalid] == "invalid", profiles[:, self.invalid], 0)
        return np.where(of_rows, rows, rows - profiles[:, self.nulls] - invalid)

    def readable(self, profiles: Floats) -> Floats:
        """With shares in place of counts, and without logarithms."""
        profiles = profiles.astype(float)
        with np.errstate(all="ignore"):
            plain = np.where(np.isin(self.measures, ("size", "mean")), np.exp(profiles), profiles)
            return np.where(self.shares, profiles / self.counted(profiles), plain)


@cache
def _names(measures: tuple[str, ...]) -> NDArray[np.str_]:
    return np.array([measure.partition(" ")[0] for measure in measures])


layout_of = lru_cache(maxsize=16)(Layout)
