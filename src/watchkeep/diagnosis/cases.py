"""Incidents in the form in which they are compared, with their signals as a table of numbers."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from watchkeep.core.text import fold
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.looks import looks_in
from watchkeep.diagnosis.terms import code
from watchkeep.diagnosis.unusual import Lines

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Table = NDArray[np.void]


def stack(packed: Sequence[bytes], entry: np.dtype[np.void]) -> tuple[Table, Ints]:
    """Many packed tables as one, and the table that each entry came from."""
    sizes = np.fromiter(map(len, packed), np.int64, len(packed)) // entry.itemsize
    return np.frombuffer(b"".join(packed), entry), np.repeat(np.arange(len(packed)), sizes)


def look_up(keys: Ints, values: Ints, wanted: Ints) -> Ints:
    """The first value under each wanted key, or -1. There is at least one key."""
    keys, first = np.unique(keys, return_index=True)
    places = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[places] == wanted, values[first][places], -1)


# Signals. What cannot be read is unobserved, and is left out.

RawSignals = Mapping[str, Mapping[str, Any]]

ENTRY = np.dtype(
    [("entity", "u4"), ("metric", "u4"), ("level", "f8"), ("before", "f4"), ("change", "f4"), ("kind", "u4")]
)
LARGEST = 1e30
TINY = 1e-30
MAD_TO_SIGMA = 1.4826
FLAGS = ("true", "false")
_UNREAD = {"", "n/a", "nan", "null", "inf", "+inf", "-inf"}


class Kind(IntEnum):
    WINDOW = 0
    NUMBER = 1
    LABEL = 2


@dataclass(frozen=True, slots=True)
class Fingerprint:
    names: list[tuple[str, str]]
    """The entity and metric of each entry."""
    entries: Table
    deviates: Mask
    """The windows that moved, and stayed moved, by more than their own noise explains."""
    surprise: Floats
    """Each window's move in units of its noise, however small the move is beside its level."""
    labels: dict[int, str]
    """The text of each label, by the code that stands for it in `level`."""

    @property
    def calm(self) -> bool:
        """It has windows, and no more of them deviate, or by more, than is usual in a healthy system."""
        windows = np.count_nonzero(self.entries["kind"] == Kind.WINDOW)
        strays = np.abs(self.entries["change"][self.deviates])
        return bool(windows and len(strays) <= tuning.STRAY_SHARE * windows and (strays < tuning.STRAY_CHANGE).all())

    def show(self, index: int) -> str:
        return show_entry(self.entries[index], self.labels, moved=abs(self.surprise[index]) > tuning.DEVIATING_Z)


def fingerprint(signals: RawSignals) -> Fingerprint:
    return fingerprints([signals])[0]


def fingerprints(incidents: Sequence[RawSignals]) -> list[Fingerprint]:
    """Many at once, for speed. Each is sorted by name, so the order in which a caller listed them changes nothing."""
    named = [
        [(entity, name) for entity in sorted(each) for name in sorted(each[entity].keys() - looks_in(each[entity]))]
        for each in incidents
    ]
    values = [each[entity][metric] for each, names in zip(incidents, named, strict=True) for entity, metric in names]
    entries, deviates = np.zeros(len(values), ENTRY), np.zeros(len(values), bool)
    surprise, coded = np.zeros(len(values)), cache(code)
    entries["entity"] = [coded(entity) for names in named for entity, _ in names]
    entries["metric"] = [coded(metric) for names in named for _, metric in names]
    entries["level"] = np.nan

    texts: dict[int, str] = {}
    windows: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for row, value in enumerate(values):
        if isinstance(value, dict):
            windows[len(value["before"]), len(value["during"])].append(row)
        elif isinstance(value, bool | str):
            if (text := fold(str(value)).strip()) not in _UNREAD:
                entries["kind"][row], entries["level"][row], texts[row] = Kind.LABEL, code(text), text
        elif abs(value) <= LARGEST:
            entries["kind"][row], entries["level"][row] = Kind.NUMBER, value
    # Windows of one shape go together, so that no result depends on what else was measured with it.
    for alike in windows.values():
        before, during = (_readable([values[row][side] for row in alike]) for side in ("before", "during"))
        seen = ~np.isnan(before).all(axis=1) & ~np.isnan(during).all(axis=1)
        if len(rows := np.array(alike)[seen]):
            *measured, surprise[rows] = _measure(before[seen], during[seen])
            entries["before"][rows], entries["level"][rows], entries["change"][rows], deviates[rows] = measured

    prints, start = [], 0
    for names in named:
        kept = start + np.flatnonzero(~np.isnan(entries["level"][start : start + len(names)]))
        labels = {code(texts[row]): texts[row] for row in kept.tolist() if row in texts}
        read = [names[row - start] for row in kept.tolist()]
        prints.append(Fingerprint(read, entries[kept], deviates[kept], surprise[kept], labels))
        start += len(names)
    return prints


def show_entry(entry: np.void, labels: Mapping[int, str], *, moved: bool = False) -> str:
    if entry["kind"] == Kind.LABEL:
        return labels[int(entry["level"])]
    if entry["kind"] == Kind.NUMBER:
        return show_number(entry["level"], 5)
    if abs(entry["change"]) < tuning.STEADY_CHANGE / 2 and not moved:
        return f"steady at {show_number(entry['level'])}"
    direction = "up" if entry["change"] > 0 else "down"
    return f"{direction} from {show_number(entry['before'])} to {show_number(entry['level'])}"


def show_number(number: float, digits: int = 3) -> str:
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e12 else f"{number:,.{digits}g}"


def _readable(windows: Sequence[Sequence[float]]) -> Floats:
    rows = np.array(windows, float)
    return np.where(np.abs(rows) <= LARGEST, rows, np.nan)


def _measure(before: Floats, during: Floats) -> tuple[Floats, Floats, Floats, Mask, Floats]:
    """Each window's change is free of its unit and level: how sure the move is, times how large it is."""
    usual, now = _median(before), np.nanmean(during, axis=1)
    move = now - usual
    size = np.maximum(np.maximum(np.abs(usual), np.abs(now)), TINY)
    spread = np.nanstd(before, axis=1)
    scatter = MAD_TO_SIGMA * _median(np.abs(before - usual[:, None]))
    noise = np.maximum.reduce([scatter, 0.5 * spread, tuning.LEAST_NOISE * size])
    z = np.abs(move) / noise
    share = np.abs(move) / (np.abs(usual) + np.abs(now) + TINY)
    change = np.sign(move) * np.log1p(z) * z**2 / (z**2 + 1) * np.sqrt(share)

    error = np.nanstd(during, axis=1) / np.sqrt((~np.isnan(during)).sum(axis=1))
    steady = np.abs(move) > np.maximum(tuning.DEVIATING_Z * np.maximum(noise, spread), tuning.DEVIATING_ERRORS * error)
    return usual, now, change, steady, move / np.maximum.reduce([scatter, spread, tuning.FINE_NOISE * size])


def _median(rows: Floats) -> Floats:
    """As `np.nanmedian` by row, which is many times slower on short rows."""
    ordered, counts = np.sort(rows, axis=1), (~np.isnan(rows)).sum(axis=1)
    index = np.arange(len(rows))
    return np.asarray((ordered[index, (counts - 1) // 2] + ordered[index, counts // 2]) / 2)


# The live incident, and past ones laid out against it


def type_of(entity: str) -> str:
    return entity.partition(":")[0] if ":" in entity else ""


class Label(NamedTuple):
    """A cause as it is grouped."""

    entity: str | None
    fault: str | None


@dataclass(frozen=True, slots=True)
class Case:
    """A closed episode."""

    position: int
    occurred_at: int
    label: Label | None
    subjects: frozenset[str]
    """The entities that showed the symptom."""
    symptom: bytes
    findings: bytes
    """The terms of what was written afterwards: the fault's name, and the cause in prose."""
    signals: bytes
    labels: Mapping[int, str] = field(default_factory=dict)
    discriminator: str | None = None
    sketch: bytes = b""
    looks: Mapping[str, bytes] = field(default_factory=dict)
    """Each entity's lines, packed."""
    look_records: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By entity and look, the record that holds it."""
    lines: Lines | None = None
    """Those that are unusual. That depends on all that the reader has seen, so it is worked out for a question."""
    meaning: float = 0.0
    """How near its words are in meaning to those of the question, from 0 to 1."""


@dataclass(frozen=True)
class Live:
    """The incident to be diagnosed."""

    text: str
    fingerprint: Fingerprint
    at: int
    about: tuple[str, ...] = ()
    depends_on: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The lineage upstream of its entities."""
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each entity that is linked to others, all their ids in order."""
    lines: Lines = field(default_factory=Lines)

    @cached_property
    def subjects(self) -> tuple[str, ...]:
        return self.about or self.observed

    @cached_property
    def observed(self) -> tuple[str, ...]:
        return tuple(sorted({*(entity for entity, _ in self.fingerprint.names), *self.lines.looks}))

    def ids_of(self, entity: str) -> Sequence[str]:
        return self.aliases.get(entity, [entity])

    def own_id(self, entity: str) -> str:
        """Of linked ids, the one that this incident uses."""
        same = self.ids_of(entity)
        return next((other for other in same if other in self.surroundings), same[0])

    def movement(self, entity: str) -> float:
        entries = self.fingerprint.entries
        return float(np.square(entries["change"][entries["entity"] == code(entity)]).sum())

    @cached_property
    def surroundings(self) -> set[str]:
        return {*self.about, *self.observed, *(entity for upstream in self.depends_on.values() for entity in upstream)}


@dataclass(frozen=True)
class Grid:
    """A row per case and a column per live signal."""

    live: Table
    entries: Table
    cells: Ints
    """Where in `entries` each value is, or -1 for one that was not observed."""

    def rows(self, rows: Sequence[int]) -> "Grid":
        cells = self.cells[rows]
        observed = cells >= 0
        return Grid(
            self.live, self.entries[cells[observed]], np.where(observed, observed.cumsum().reshape(cells.shape) - 1, -1)
        )

    @cached_property
    def changes(self) -> tuple[Ints, Floats]:
        """The columns of the live windows, and their changes. The live row comes last; NaN is unobserved."""
        columns = np.flatnonzero(self.live["kind"] == Kind.WINDOW)
        values = np.where(self.entries["kind"] == Kind.WINDOW, self.entries["change"], np.nan)
        return columns, np.vstack([self._take(values, columns), self.live["change"][columns]])

    @cached_property
    def levels(self) -> tuple[Ints, Floats]:
        """The same for numbers and labels. A window's level is compared with a number, never with another window's."""
        kinds = self.entries["kind"]
        any_scalars = bool((kinds == Kind.NUMBER).any())
        columns = np.flatnonzero((self.live["kind"] != Kind.WINDOW) | any_scalars)
        ours, theirs = self.live["kind"][columns], self._take(kinds, columns)
        comparable = np.where(ours == Kind.NUMBER, theirs != Kind.LABEL, theirs == np.maximum(ours, Kind.NUMBER))
        values, flags = self._take(self.entries["level"], columns), [code(flag) for flag in FLAGS]
        comparable &= np.isin(values, flags) == np.isin(self.live["level"][columns], flags)
        values = np.where(comparable, values, np.nan)
        seen = ~np.isnan(values).all(axis=0)
        return columns[seen], np.vstack([values[:, seen], self.live["level"][columns[seen]]])

    def _take(self, values: Floats | Ints, columns: Ints) -> Floats:
        return np.asarray(np.append(values, np.nan)[self.cells[:, columns]])


def lay_out(live: Live, cases: Sequence[Case]) -> Grid:
    """Where a case watched other entities than the live ones, its metrics of the same name stand in for theirs."""
    ours = live.fingerprint.entries
    theirs, rows = stack([case.signals for case in cases] if len(ours) else [], ENTRY)
    cells = np.full((len(cases), len(ours)), -1, np.int32)
    if not len(theirs):
        return Grid(ours, theirs, cells)

    names = [
        (column, code(alias), code(metric))
        for column, (entity, metric) in enumerate(live.fingerprint.names)
        for alias in (entity, *live.aliases.get(entity, ()))
    ]
    own_columns, entities, metrics = np.array(names, np.int64).T
    columns = look_up(_keys(entities, metrics), own_columns, _keys(theirs["entity"], theirs["metric"]))

    foreign = np.flatnonzero(columns < 0)
    foreign = foreign[~np.isin(theirs["entity"][foreign], entities)]
    # Among several with one metric name, the one that moved most stands in for the one that moved most.
    foreign = foreign[np.argsort(np.abs(theirs["change"][foreign]), kind="stable")]
    loudest = np.argsort(-np.abs(ours["change"]), kind="stable")
    stand_ins = look_up(ours["metric"][loudest], loudest, theirs["metric"][foreign])
    found = stand_ins >= 0
    cells[rows[foreign[found]], stand_ins[found]] = foreign[found]

    exact = np.flatnonzero(columns >= 0)
    cells[rows[exact], columns[exact]] = exact
    return Grid(ours, theirs, cells)


def _keys(entities: Ints, metrics: Ints) -> Ints:
    return entities.astype(np.int64) << 32 | metrics
