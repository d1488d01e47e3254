"""Scores `watch.observe` on the Numenta Anomaly Benchmark, and times it and a pass over many series.

    python benchmarks/series.py DATA/series/nab [--only accuracy|speed]

The folder holds `combined_windows.json`, and `series.tar.gz` with a `timestamp,value` file for each of its keys.
"""

import argparse
import csv
import io
import json
import math
import random
import statistics
import tarfile
import tempfile
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import watchkeep

# The cost of a false alarm, and of a missed window.
PROFILES = {"standard": (0.11, 1.0), "low FP": (0.22, 1.0), "low FN": (0.11, 2.0)}


@dataclass
class Scored:
    """One file. A window is its first and last row."""

    times: list[datetime]
    windows: list[tuple[int, int]]
    scores: list[float]
    deviates: list[bool]

    @property
    def first_row(self) -> int:
        return min(math.floor(0.15 * len(self.times)), 750)

    def rows_in(self, window: tuple[int, int]) -> range:
        return range(max(window[0], self.first_row), window[1] + 1)

    def rows_outside(self) -> list[int]:
        inside = {row for window in self.windows for row in self.rows_in(window)}
        return [row for row in range(self.first_row, len(self.times)) if row not in inside]


def sigmoid(y: float) -> float:
    return -1.0 if y > 3 else 2 / (1 + math.exp(5 * y)) - 1


def gains(file: Scored, false_alarm: float, miss: float) -> Iterator[tuple[float, float]]:
    """Pairs of a score, and what the total gains when the threshold comes down to it."""
    for row in file.rows_outside():
        before = [window for window in file.windows if window[1] < row]
        start, end = before[-1] if before else (0, 0)
        yield file.scores[row], false_alarm * (sigmoid((row - end) / (end - start)) if end > start else -1)
    for start, end in file.windows:
        earned = -miss
        for row in sorted(file.rows_in((start, end)), key=lambda row: -file.scores[row]):
            worth = sigmoid(-(end - row + 1) / (end - start + 1)) / sigmoid(-1)
            if worth > earned:
                yield file.scores[row], worth - earned
                earned = worth


def nab_score(files: list[Scored], false_alarm: float, miss: float) -> tuple[float, float]:
    """The best score that one threshold gives over all files, and that threshold."""
    by_score: defaultdict[float, float] = defaultdict(float)
    for file in files:
        for score, gain in gains(file, false_alarm, miss):
            by_score[score] += gain
    total, best = 0.0, (0.0, 1.0)
    for threshold in sorted(by_score, reverse=True):
        total += by_score[threshold]
        best = max(best, (total, threshold))
    return 100 * best[0] / (sum(len(file.windows) for file in files) * (1 + miss)), best[1]


def load(folder: Path) -> Iterator[tuple[str, list[tuple[datetime, float]], list[tuple[int, int]]]]:
    labels = json.loads((folder / "combined_windows.json").read_text())
    with tarfile.open(folder / "series.tar.gz") as archive:
        for member in archive:
            name = "/".join(member.name.split("/")[-2:])
            if name in labels:
                rows = csv.DictReader(io.TextIOWrapper(archive.extractfile(member)))
                points = [(datetime.fromisoformat(row["timestamp"]), float(row["value"])) for row in rows]
                times = [when for when, _ in points]
                spans = [map(datetime.fromisoformat, span) for span in labels[name]]
                yield name, points, [(bisect_left(times, start), bisect_right(times, end) - 1) for start, end in spans]


def scored(
    memory: watchkeep.Memory, name: str, points: list[tuple[datetime, float]], windows: list[tuple[int, int]]
) -> Scored:
    readings = memory.watch.observe(f"series:{name}", "value", points)
    scores, deviates = [one.score for one in readings], [one.deviates for one in readings]
    return Scored([when for when, _ in points], windows, scores, deviates)


def accuracy(folder: Path, scratch: Path) -> None:
    files, wall, cpu = [], 0.0, 0.0
    with watchkeep.open(scratch / "nab.db", embedder=None) as memory:
        for name, points, windows in load(folder):
            started = time.perf_counter(), time.process_time()
            files.append(scored(memory, name, points, windows))
            wall, cpu = wall + time.perf_counter() - started[0], cpu + time.process_time() - started[1]

    for profile, costs in PROFILES.items():
        print("NAB {}: {:.1f} (threshold {:.3f}, chosen in hindsight)".format(profile, *nab_score(files, *costs)))
    caught = [any(file.deviates[row] for row in file.rows_in(window)) for file in files for window in file.windows]
    print(f"deviates catches {sum(caught)} of {len(caught)} windows ({statistics.fmean(caught):.0%})")
    weeks = [(file.times[-1] - file.times[file.first_row]) / timedelta(weeks=1) for file in files]
    flagged = [[row for row in file.rows_outside() if file.deviates[row]] for file in files]
    alarms = [sum(not file.deviates[row - 1] for row in rows) for file, rows in zip(files, flagged, strict=True)]
    rates = [count / span for count, span in zip(alarms, weeks, strict=True)]
    print(
        f"false alarms (runs of deviating points) per series a week: {sum(alarms) / sum(weeks):.2f} pooled,"
        f" {statistics.fmean(rates):.2f} mean, {statistics.median(rates):.2f} median, {max(rates):.1f} worst"
    )
    print(f"deviating points outside windows, per series a week: {sum(map(len, flagged)) / sum(weeks):.1f}")
    count = sum(len(file.times) for file in files)
    print(f"observe: {count / wall:,.0f} points a second ({count / cpu:,.0f} by CPU time)")


def speed(scratch: Path, series: int, history: int) -> None:
    noise, now = random.Random(0), datetime(2026, 6, 1, tzinfo=UTC)
    with watchkeep.open(scratch / "pass.db", embedder=None, clock=lambda: now) as memory:
        changed = range(0, series, max(series // 100, 1))
        with memory.batch():
            for number in range(series):
                ages = range(history if number in changed else 30, 0, -1)
                points = [(now - timedelta(days=age - 1), noise.gauss(100, 1)) for age in ages]
                memory.watch.observe(f"table:t{number}", "rows", points)
        memory.watch.run()
        passes = []
        for _ in range(5):
            now += timedelta(minutes=1)
            for number in changed:
                memory.watch.observe(f"table:t{number}", "rows", [(now, noise.gauss(100, 1))])
            started = time.perf_counter(), time.process_time()
            memory.watch.run()
            passes.append((time.perf_counter() - started[0], time.process_time() - started[1]))
    wall, cpu = map(statistics.median, zip(*passes, strict=True))
    print(f"a pass over {series:,} series, {len(changed)} changed, of {history:,} points: {wall:.2f} s ({cpu:.2f} CPU)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--series", type=int, default=10_000, help="series in the timed pass")
    parser.add_argument("--history", type=int, default=5_000, help="points in each series that changes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "speed":
            accuracy(arguments.data, Path(scratch))
        if arguments.only != "accuracy":
            speed(Path(scratch), arguments.series, arguments.history)


if __name__ == "__main__":
    main()
