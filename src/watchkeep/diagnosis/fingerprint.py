"""An incident's signals as numbers that can be compared. What cannot be read is unobserved, and is left out."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from watchkeep.core.text import fold
from watchkeep.diagnosis.arrays import Floats, Mask, Table, code

RawSignals = Mapping[str, Mapping[str, Any]]

ENTRY = np.dtype(
    [("entity", "u4"), ("metric", "u4"), ("level", "f8"), ("before", "f4"), ("change", "f4"), ("kind", "u4")]
)
LARGEST = 1e30
TINY = 1e-30
DEVIATING_Z = 4.0
DEVIATING_SHARE = 0.01
STEADY_CHANGE = 0.15
STRAY_SHARE = 0.05
STRAY_CHANGE = 2.0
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
    labels: dict[int, str]
    """The text of each label, by the code that stands for it in `level`."""

    @property
    def calm(self) -> bool:
        """It has windows, and no more of them deviate, or by more, than is usual in a healthy system."""
        windows = np.count_nonzero(self.entries["kind"] == Kind.WINDOW)
        strays = np.abs(self.entries["change"][self.deviates])
        return bool(windows and len(strays) <= STRAY_SHARE * windows and (strays < STRAY_CHANGE).all())

    def show(self, index: int) -> str:
        return show_entry(self.entries[index], self.labels)


def fingerprint(signals: RawSignals) -> Fingerprint:
    return fingerprints([signals])[0]


def fingerprints(incidents: Sequence[RawSignals]) -> list[Fingerprint]:
    """Many at once, for speed. Each is sorted by name, so the order in which a caller listed them changes nothing."""
    named = [[(entity, metric) for entity in sorted(each) for metric in sorted(each[entity])] for each in incidents]
    values = [each[entity][metric] for each, names in zip(incidents, named, strict=True) for entity, metric in names]
    entries, deviates = np.zeros(len(values), ENTRY), np.zeros(len(values), bool)
    coded = cache(code)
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
            measured = _measure(before[seen], during[seen])
            entries["before"][rows], entries["level"][rows], entries["change"][rows], deviates[rows] = measured

    prints, start = [], 0
    for names in named:
        kept = start + np.flatnonzero(~np.isnan(entries["level"][start : start + len(names)]))
        labels = {code(texts[row]): texts[row] for row in kept.tolist() if row in texts}
        prints.append(Fingerprint([names[row - start] for row in kept.tolist()], entries[kept], deviates[kept], labels))
        start += len(names)
    return prints


def show_entry(entry: np.void, labels: Mapping[int, str]) -> str:
    if entry["kind"] == Kind.LABEL:
        return labels[int(entry["level"])]
    if entry["kind"] == Kind.NUMBER:
        return show_number(entry["level"], 5)
    if abs(entry["change"]) < STEADY_CHANGE:
        return f"steady at {show_number(entry['level'])}"
    direction = "up" if entry["change"] > 0 else "down"
    return f"{direction} from {show_number(entry['before'])} to {show_number(entry['level'])}"


def show_number(number: float, digits: int = 3) -> str:
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e12 else f"{number:,.{digits}g}"


def _readable(windows: Sequence[Sequence[float]]) -> Floats:
    rows = np.array(windows, float)
    return np.where(np.abs(rows) <= LARGEST, rows, np.nan)


def _measure(before: Floats, during: Floats) -> tuple[Floats, Floats, Floats, Mask]:
    """Each window's change is free of its unit and level: how sure the move is, times how large it is."""
    usual, now = _median(before), np.nanmean(during, axis=1)
    move = now - usual
    size = np.maximum(np.maximum(np.abs(usual), np.abs(now)), TINY)
    spread = np.nanstd(before, axis=1)
    noise = np.maximum.reduce([1.4826 * _median(np.abs(before - usual[:, None])), 0.5 * spread, 0.01 * size])
    z = np.abs(move) / noise
    share = np.abs(move) / (np.abs(usual) + np.abs(now) + TINY)
    change = np.sign(move) * np.log1p(z) * z**2 / (z**2 + 1) * np.sqrt(share)

    # One blip in a quiet series moves the mean, but no further than the mean's own error.
    error = np.nanstd(during, axis=1) / np.sqrt((~np.isnan(during)).sum(axis=1))
    steady = np.abs(move) > np.maximum(DEVIATING_Z * np.maximum(noise, spread), 1.5 * error)
    return usual, now, change, steady & (share > DEVIATING_SHARE)


def _median(rows: Floats) -> Floats:
    """As `np.nanmedian` by row, which is many times slower on short rows."""
    ordered, counts = np.sort(rows, axis=1), (~np.isnan(rows)).sum(axis=1)
    index = np.arange(len(rows))
    return np.asarray((ordered[index, (counts - 1) // 2] + ordered[index, counts // 2]) / 2)
