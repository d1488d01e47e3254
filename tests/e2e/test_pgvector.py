"""Recall through HNSW on a real PostgreSQL, with thresholds lowered so that a small store counts as large."""

import os
import random
import time

import psycopg
import pytest

import watchkeep
from tests.recall.helpers import Concepts, scored
from tests.support import postgres
from tests.support.stores import raw
from watchkeep.core.backends.postgres import _lock_number
from watchkeep.recall import hnsw, search

NOTES = 900
VOCABULARY = [f"w{number}" for number in range(80)]


@pytest.fixture
def url():
    if not postgres.URL:
        pytest.skip(postgres.SKIPPED)
    with psycopg.connect(postgres.URL, autocommit=True) as connection:
        if not connection.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("this PostgreSQL server has no pgvector")
        connection.execute("CREATE EXTENSION IF NOT EXISTS vector")
    with postgres.schema() as store:
        yield store


def indexed(memory_url):
    """How many vectors the HNSW table holds."""
    table = f"{memory_url.rpartition('schema=')[2]}.vector_hnsw_1"
    with psycopg.connect(postgres.URL) as connection:
        exists = connection.execute("SELECT to_regclass(%s)", [table]).fetchone()[0]
        return connection.execute(f"SELECT COUNT(embedding) FROM {table}").fetchone()[0] if exists else 0


def walks(memory_url):
    """How often the graph has been walked, by connections that have closed. None until there is a graph."""
    with raw(memory_url) as run:
        sql = "SELECT pg_stat_get_numscans(indexrelid) FROM pg_index WHERE indisvalid AND indexrelid = to_regclass"
        return next((count for (count,) in run(f"{sql}('vector_hnsw_1_graph')")), None)


def until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def share_kept(answers, exact):
    kept = sum(len({h.id for h in a.hits} & {h.id for h in e.hits}) for a, e in zip(answers, exact, strict=True))
    return kept / sum(len(answer.hits) for answer in exact)


def test_a_large_scope_is_searched_by_hnsw_and_a_small_one_exactly(url, clock, monkeypatch):
    chance = random.Random(0)
    queries = [" ".join(chance.sample(VOCABULARY, 3)) for _ in range(20)]
    with watchkeep.open(url, embedder=Concepts(), clock=clock) as memory:
        with memory.batch():
            for n in range(NOTES):
                text = " ".join(chance.sample(VOCABULARY, chance.randint(3, 9)))
                memory.remember(text, domain="small" if n % 10 == 0 else "large", tags="rare" if n % 50 == 1 else ())
            disk = memory.remember("disk", domain="large")
            memory.remember("volume", domain="small")
        large, small = (memory.acting_as("reader", domains=[domain]) for domain in ("large", "small"))
        exact = [large.recall(query) for query in queries]
        exact_rare, exact_small = large.recall(queries[0], tags="rare"), small.recall(queries[0])
        assert indexed(url) == 0

    monkeypatch.setattr(hnsw, "EXACT_UP_TO", 200)
    monkeypatch.setattr(search, "_SHORTLIST", 60)
    with watchkeep.open(url, embedder=Concepts(), clock=clock) as memory:
        large, small = (memory.acting_as("reader", domains=[domain]) for domain in ("large", "small"))
        assert large.recall(queries[0]) == exact[0], "until there is an index, the scan is exact"
        until(lambda: indexed(url) == NOTES + 2)
        # The graph is built while a writer holds the log, and the search that begins it is answered from the table.
        with raw(url) as run:
            run(f"SELECT pg_advisory_lock({_lock_number(url.rpartition('schema=')[2])})")
            assert walks(url) is None
            assert share_kept([large.recall(queries[0])], exact[:1]) >= 0.9
            until(lambda: walks(url) is not None)

        answers = [large.recall(query) for query in queries]
        assert all(answer.degraded[0].startswith("approximate") for answer in answers)
        assert share_kept(answers, exact) >= 0.95
        with monkeypatch.context() as patch:
            patch.setattr(hnsw, "_SEARCH", "SET LOCAL hnsw.ef_search = 1; SET LOCAL hnsw.iterative_scan = off")
            assert share_kept([large.recall(query) for query in queries], exact) >= 0.95, "a short walk is made good"
        assert [hit.text for hit in large.recall("storage").hits][:1] == ["disk"]
        assert {hit.domain for hit in large.recall("storage").hits} == {"large"}
        assert {hit.id for hit in large.recall(queries[0], tags="rare").hits} == {hit.id for hit in exact_rare.hits}
        assert (scored(small.recall(queries[0])), small.recall(queries[0]).degraded) == (scored(exact_small), [])

        memory.erase(disk.id, reason="test")
        assert indexed(url) == NOTES + 1
        memory.remember("disk again", domain="large")
        assert large.recall("storage").hits[0].text == "disk again"
        assert memory.ledger.verify(deep=True).problems == []
    until(lambda: walks(url) >= len(queries))
