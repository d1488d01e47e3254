"""A small store with many kinds of record in it, and ways into it behind the product's back."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

from watchkeep.episodes.models import Cause


def populate(memory):
    memory.graph.put("db:orders", name="Orders", domain="shop")
    memory.graph.put("service:checkout", domain="shop")
    memory.graph.declare("pool_size", single=True)
    memory.graph.state("service:checkout", "depends_on", "db:orders", idempotency_key="edge")
    note = memory.remember("The pool drains when the nightly export runs. Größe: 日本語", about="db:orders")
    fact = memory.graph.state("db:orders", "pool_size", value=50, valid_from="2026-01-01", evidence=note.id)
    memory.graph.end(fact.id, valid_to="2027-01-01")
    memory.annotate(note.id, "disputed", reason="only on Mondays")
    episode = memory.episodes.open(
        "Checkout is slow", about="service:checkout", signals={"db:orders": {"waits": 12}}, payload=b"\xff\x00 raw"
    )
    memory.episodes.close(episode.id, "succeeded", cause=Cause(entity="db:orders", fault="leak"), fix="Restart it")
    memory.episodes.open("Orders are late", about="db:orders")
    memory.watch.observe("db:orders", "rows", [("2026-05-01", 1.0), ("2026-05-02", 2.0)])
    erased = memory.remember("A regrettable remark", about="db:orders")
    memory.erase(erased.id, reason="regretted")
    return SimpleNamespace(note=note, fact=fact, episode=episode, erased=erased)


def waiting_writes(memory, count):
    """Returns once this many writes are queued for a shared commit."""
    deadline = time.monotonic() + 30
    while len(memory._transport.session.store._commits._waiting) < count:
        assert time.monotonic() < deadline, "the write was never queued"
        time.sleep(0.001)


def gathered(memory, *calls):
    """Makes these writes share one transaction, in this order. Gives their futures, all done."""
    futures = []
    with ThreadPoolExecutor(len(calls)) as pool, memory.batch():
        for call in calls:
            futures.append(pool.submit(call))
            waiting_writes(memory, len(futures))
    return futures


@contextmanager
def raw(target):
    """Runs SQL on a store as an intruder would. The result is the statement's rows."""
    if not str(target).startswith("postgresql://"):
        with closing(sqlite3.connect(target, isolation_level=None)) as connection:
            yield lambda sql: connection.execute(sql).fetchall()
        return
    import psycopg

    url, _, schema = target.rpartition("schema=")
    with psycopg.connect(url[:-1], autocommit=True, options=f"-c search_path={schema}") as connection:
        yield lambda sql: cursor.fetchall() if (cursor := connection.execute(sql)).description else []


def everything_in(target):
    """Every byte of a SQLite store's files, or of a PostgreSQL store's live rows."""
    if not str(target).startswith("postgresql://"):
        return b"".join(path.read_bytes() for path in Path(target).parent.glob(Path(target).name + "*"))
    with raw(target) as run:
        tables = run("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        values = [value for (table,) in tables for row in run(f"SELECT * FROM {table}") for value in row]
    return b"\n".join(value if isinstance(value, bytes) else str(value).encode() for value in values)
