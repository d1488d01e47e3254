"""What a pass over many tables of 30 columns costs outside the warehouse, once each has eight weeks of daily records.

Every table has the same rows, so the warehouse answers each query once and the answer is replayed for the other tables.
"""

import re
import resource
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partialmethod
from multiprocessing import get_context
from pathlib import Path
from random import Random
from unittest.mock import patch

import watchkeep
from watchkeep.connectors.warehouse.database import Database

_START = datetime(2026, 1, 5, tzinfo=UTC)
_COLUMNS = [*(f"n{n}_of_{{0}} REAL" for n in range(15)), *(f"t{n}_of_{{0}} TEXT" for n in range(14)), "at TIMESTAMP"]


def _load(file: Path, day: int) -> None:
    random = Random(day)
    rows = [
        (
            *(round(random.lognormvariate(3, 1), 2) for _ in range(15)),
            *(f"Label {random.randrange(3 + column**2)}" for column in range(14)),
            str(_START + timedelta(day + random.random())),
        )
        for _ in range(int(random.gauss(200, 10)))
    ]
    with closing(sqlite3.connect(file)) as db, db:
        db.executemany(f"INSERT INTO table_0 VALUES ({', '.join('?' * 30)})", rows)


def _replayed(database: Database, ask, answers: dict, waited: list[float], sql: str) -> list:
    began = time.perf_counter()
    if (sql := re.sub(r"table_\d+", "table_0", sql)) not in answers:
        answers[sql] = ask(database, sql)
    waited.append(time.perf_counter() - began)
    return answers[sql]


def _pass(folder: Path, day: int, label: str | None = None) -> None:
    now, waited = _START + timedelta(day + 1, hours=6), list[float]()
    with (
        patch.object(Database, "rows", partialmethod(_replayed, Database.rows, {}, waited)),
        watchkeep.open(folder / "store.db", embedder=None, clock=lambda: now) as mem,
    ):
        began, position = time.perf_counter(), mem.position()
        if not mem.watch.connections():
            mem.watch.connect("warehouse", "sqlite", str(folder / "warehouse.db"))
            mem.watch.cover("warehouse")
        else:
            mem.watch.run()
        seconds, written = time.perf_counter() - began - sum(waited), mem.position() - position
    if label:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{label}: {seconds:.1f} s, {peak:.0f} MB at most, {written:,} records", flush=True)


def measure(folder: Path, tables: int) -> None:
    create = f"CREATE TABLE {{0}} ({', '.join(_COLUMNS)});"
    with closing(sqlite3.connect(file := folder / "warehouse.db")) as db:
        db.executescript("BEGIN;" + "".join(create.format(f"table_{n}") for n in range(tables)) + "COMMIT")
    labels = {55: "covering", 56: "the next day's pass", 111: "a pass after eight more weeks"}
    for day in range(112):
        _load(file, day)
        if day in labels:
            # In a process of its own, so that nothing is warm and the peak is its own.
            (process := get_context("spawn").Process(target=_pass, args=(folder, day, labels[day]))).start()
            process.join()
        elif day > 55:
            _pass(folder, day)
    print(f"the store: {(folder / 'store.db').stat().st_size / 2**20:.0f} MB")
