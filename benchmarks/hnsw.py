"""Recall through pgvector's HNSW index, beside the exact answers of the same store.

    python -m benchmarks.hnsw FOLDER

FOLDER and the cache are those of benchmarks/speed, so the texts and vectors are real and the model is in no figure.
It starts PostgreSQL on loopback from the programs on the PATH, which need pgvector 0.8 or later. The store is a tenth
larger than the most that is searched exactly. The exit status is 1 if a search keeps under 95% of the exact top 10.
"""

import argparse
import gc
import json
import os
import sys
import tempfile
import time
import tracemalloc
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import psycopg

import watchkeep
from benchmarks.speed import corpus
from benchmarks.speed.embedder import StoredEmbedder
from benchmarks.speed.systems import batches
from tests.support import postgres
from watchkeep.recall import hnsw

_LEAST_KEPT = 0.95
_PATIENCE_SECONDS = 3600
# For each search: the reader's domains, and the tags that it asks for.
_SEARCHES = {
    "every domain": (None, ()),
    "one domain, with 11 notes in 12": (["large"], ()),
    "that domain, and a tag on 1 note in 4": (["large"], "common"),
    "that domain, and a tag on 1 note in 50": (["large"], "rare"),
}


def workload(options, folder, notes):
    queries = corpus.prepare(options.data, options.cache / "vectors", folder, notes=notes, samples=200)
    written = json.loads((folder / "workload.json").read_text())
    texts = [text for _, _, text in written["notes"] + written["spare"]]
    vectors = dict(zip(texts + queries, np.load(folder / "vectors.npy"), strict=True))
    return texts[:notes], queries[: options.queries], StoredEmbedder(written["model"], vectors)


def load(memory, texts):
    for batch in batches(list(enumerate(texts))):
        with memory.batch():
            for number, text in batch:
                tags = ["common"] * (number % 4 == 1) + ["rare"] * (number % 50 == 1)
                memory.remember(text, domain="large" if number % 12 else "small", tags=tags)


def ask(memory, search, queries, at, *, approximate):
    """The ids that each query finds, and the seconds that it takes."""
    domains, tags = _SEARCHES[search]
    reader, found, seconds = memory.acting_as("reader", domains=domains), [], []
    reader.recall("a first search, which fills the caches", tags=tags, at=at)
    for query in queries:
        started = time.perf_counter()
        answer = reader.recall(query, tags=tags, at=at)
        seconds.append(time.perf_counter() - started)
        if [reason.partition(":")[0] for reason in answer.degraded] != ["approximate"] * approximate:
            raise SystemExit(f"{search}: an answer's `degraded` is {answer.degraded}")
        found.append({hit.id for hit in answer.hits})
    return found, seconds


def held_bytes(opener, search, queries, at, *, approximate):
    """What Python and numpy still hold for a newly opened store after these searches, and the most that they held."""
    tracemalloc.start()
    with opener() as memory:
        ask(memory, search, queries, at, approximate=approximate)
        gc.collect()
        sizes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return sizes


def measure(opener, queries, at, *, approximate):
    with opener() as memory:
        answers = {search: ask(memory, search, queries, at, approximate=approximate) for search in _SEARCHES}
    return {
        search: (*answers[search], held_bytes(opener, search, queries[:20], at, approximate=approximate))
        for search in _SEARCHES
    }


def wait(condition):
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up after {_PATIENCE_SECONDS} seconds")
        time.sleep(2)


@contextmanager
def stage(name):
    started = time.monotonic()
    yield
    print(f"{name}: {time.monotonic() - started:.0f} s", flush=True)


def report(exact, approximate, notes):
    """Returns whether every search kept enough."""
    print("\n| search | by | exact top 10 kept | p50, ms | p95, ms | bytes a record, held | at the peak |")
    print("|---" * 7 + "|")
    shares = []
    for search, (wanted, _, _) in exact.items():
        for way, (found, seconds, sizes) in (("scan", exact[search]), ("HNSW", approximate[search])):
            shares.append(sum(map(len, map(set.intersection, wanted, found))) / sum(map(len, wanted)))
            figures = [*np.percentile(seconds, [50, 95]) * 1e3, *np.divide(sizes, notes)]
            print(f"| {search} | {way} | {shares[-1]:.1%} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |")
    return min(shares) >= _LEAST_KEPT


def run(options, folder, url, database):
    if not database.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'").fetchone():
        raise SystemExit("this PostgreSQL has no pgvector; put the programs of one that has it first on the PATH")
    texts, queries, embedder = workload(options, folder, options.threshold * 11 // 10)
    print(f"{len(texts):,} notes, exact up to {options.threshold:,}; {len(queries)} queries; {os.cpu_count()} cores.")
    opener = partial(watchkeep.open, url, embedder=embedder, key=folder / "key")
    with stage("Loading"), opener() as memory:
        load(memory, texts)
        wait(lambda: not memory.recall(queries[0]).degraded)
        at = memory.whoami().at
    # Until the extension is there, every search is exact.
    exact = measure(opener, queries, at, approximate=False)
    database.execute("CREATE EXTENSION vector")
    built = "SELECT 1 FROM pg_index WHERE indisvalid AND pg_get_indexdef(indexrelid) LIKE '%USING hnsw%'"
    with stage("Building the index"), opener() as memory:
        wait(lambda: memory.recall(queries[0]) and database.execute(built).fetchone())
    return report(exact, measure(opener, queries, at, approximate=True), len(texts))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("--queries", type=int, default=100)
    parser.add_argument("--threshold", type=int, default=hnsw.EXACT_UP_TO, help="lower it for a trial on a small store")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/watchkeep-benchmarks")
    options = parser.parse_args()
    if options.queries < 1 or options.threshold < 1_000:
        parser.error("it takes at least one query, and a threshold of at least 1,000")
    hnsw.EXACT_UP_TO = options.threshold
    with (
        tempfile.TemporaryDirectory() as folder,
        postgres.Server() as server,
        psycopg.connect(server.url, autocommit=True) as database,
    ):
        return 0 if run(options, Path(folder), server.url, database) else 1


if __name__ == "__main__":
    sys.exit(main())
