"""What an operation on one record or one neighbourhood costs as a SQLite store grows.

    python benchmarks/scale.py

A store of size N has N notes, N edges and N/10 entities, in neighbourhoods of 100 entities that are alike at every
size. Every entity also has an edge to one hub, which so grows with the store. Texts and vectors are synthetic, and no
model runs. Each size grows from the one before, in a process of its own.
With --keep, stores and their bulk figures are reused by the next run, and the operations are timed on a copy.
"""

import argparse
import json
import os
import random
import resource
import shutil
import statistics
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from itertools import accumulate, product
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import watchkeep

HUB = "cluster:main"
DOMAINS = 20
ENTITIES = 100
EDGES_AND_NOTES_EACH = 10
SIZE_STEP = ENTITIES * EDGES_AND_NOTES_EACH
WORDS = ["".join(letters) for letters in product("bdfgklmprt", "aeiou", "bdgklmnprt", "aeiou", "bkmpz")]
ZIPF = list(accumulate(1 / rank for rank in range(20, 20 + len(WORDS))))
SECONDS_PER_OPERATION = 3
GROWTH_TO_MARK = 2


class WordEmbedder:
    """The sum of a random vector for each word, as long as the default model's."""

    def __init__(self):
        self._table = np.random.default_rng(0).standard_normal((8192, 384), np.float32)

    def embed_query(self, text):
        return self._table[[zlib.crc32(word) % len(self._table) for word in text.encode().split()]].sum(axis=0)

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def sentence(chance, words=16):
    return " ".join(chance.choices(WORDS, cum_weights=ZIPF, k=words))


def service(neighbourhood, number):
    return f"service:n{neighbourhood}-{number % ENTITIES}"


def domain_of(neighbourhood):
    return f"domain-{neighbourhood % DOMAINS}"


def add_neighbourhood(memory, neighbourhood):
    chance = random.Random(neighbourhood)
    with memory.batch():
        for number in range(ENTITIES):
            memory.graph.put(service(neighbourhood, number), domain=domain_of(neighbourhood))
            memory.graph.state(service(neighbourhood, number), "runs_on", HUB)
        for number, step in product(range(ENTITIES), range(1, EDGES_AND_NOTES_EACH + 1)):
            memory.graph.state(service(neighbourhood, number), "depends_on", service(neighbourhood, number + step))
            memory.remember(sentence(chance), about=service(neighbourhood, number))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def grow(folder, smaller, size):
    with watchkeep.open(folder / "scale.db", embedder=WordEmbedder()) as memory:
        before, started, cpu = memory.position(), time.perf_counter(), time.process_time()
        for neighbourhood in range(smaller // SIZE_STEP, size // SIZE_STEP):
            add_neighbourhood(memory, neighbourhood)
            if neighbourhood % 50 == 49:
                print(f"size {(neighbourhood + 1) * SIZE_STEP:,} of {size:,}", file=sys.stderr)
        records = memory.position()
    return {
        "records in the log": records,
        "bulk load from the size before, records a second": (records - before) / (time.perf_counter() - started),
        "the same, a second of CPU": (records - before) / (time.process_time() - cpu),
        "peak memory while loading, MB": peak_megabytes(),
        "size on disk, MB": sum(path.stat().st_size for path in folder.iterdir()) / 1e6,
    }


class Stopwatch:
    """Times calls by name. One that has used up its time is skipped, unless a later call needs its result."""

    def __init__(self):
        self.seconds, self.degraded, self.readers = defaultdict(list), set(), set()

    def needed(self, name, call, *arguments, **options):
        started = time.perf_counter()
        result = call(*arguments, **options)
        self.seconds[name].append(time.perf_counter() - started)
        self.degraded |= {f"{name}: {reason}" for reason in getattr(result, "degraded", [])}
        return result

    def __call__(self, name, call, *arguments, **options):
        if len(self.seconds[name]) < 3 or sum(self.seconds[name]) < SECONDS_PER_OPERATION:
            self.needed(name, call, *arguments, **options)


def misspell(memory, entity):
    with suppress(watchkeep.NotFound):
        memory.graph.get(f"{entity}x")


def visit(memory, timed, chance, neighbourhood, number):
    """Every operation once, in one neighbourhood."""
    entity, domain, graph = service(neighbourhood, number), domain_of(neighbourhood), memory.graph
    reader, query = memory.acting_as("reader", role="operator", domains=[domain]), sentence(chance, 5)
    if domain not in timed.readers:
        timed.readers.add(domain)
        timed.needed("a reader's first search in a process (a scan)", reader.notes, about=entity)
    old = timed.needed("notes about an entity", reader.notes, about=entity)[-1]
    timed("note", reader.note, old.id)
    timed("why", reader.why, old.id)
    timed("history", reader.history, old.id)
    timed("ledger.receipt", memory.ledger.receipt, old.id)
    timed("graph.get", reader.graph.get, entity)
    timed("graph.facts by subject", reader.graph.facts, entity)
    timed("graph.facts by object", reader.graph.facts, object=entity)
    timed("graph.walk upstream", reader.graph.walk, entity)
    timed("graph.walk downstream", reader.graph.walk, entity, direction="downstream")
    timed("about", reader.about, entity)
    timed("recall about an entity", reader.recall, sentence(chance, 5), about=entity)
    timed("recall in a domain (a scan)", reader.recall, query)
    timed("recall over all domains (a scan)", memory.recall, query)
    timed("brief", reader.brief, sentence(chance, 5), about=entity)
    timed("brief at a hub (a scan)", memory.brief, query, about=HUB)
    timed("graph.walk at a hub", graph.walk, HUB, direction="downstream", predicates="runs_on")
    timed("graph.facts at a hub, a page", graph.facts, object=HUB, limit=20)
    timed("an unknown name", misspell, reader, entity)
    timed("review about an entity", reader.review, about=entity)
    timed("review, a page (a scan)", memory.review, limit=20)
    timed("status (a scan)", memory.status)
    timed("graph.put", graph.put, entity, criticality=chance.random())
    fact = timed.needed("graph.state", graph.state, entity, "replicas", value=chance.random(), valid_from="2020-01-01")
    timed("graph.end", graph.end, fact.id)
    note = timed.needed("remember", memory.remember, sentence(chance), about=entity)
    note = timed.needed("edit", memory.edit, note.id, sentence(chance))
    timed("annotate", memory.annotate, note.id, "disputed", reason="It is out of date.")
    timed("decide", memory.decide, sentence(chance), about=entity)
    episode = timed.needed("episodes.open", memory.episodes.open, sentence(chance), about=entity)
    timed("episodes.close", memory.episodes.close, episode.id, "succeeded", fix="Restarted it.")
    timed("episodes.find", reader.episodes.find, about=entity)
    timed("watch.observe", memory.watch.observe, entity, "latency", [("2020-01-01", chance.random())])
    bundle = timed.needed("dispatch", memory.dispatch, "worker", query, about=entity, domains=[domain])
    timed("ledger.bundle", memory.ledger.bundle, bundle.id)
    timed("ledger.told", memory.ledger.told, old.id)
    timed("write_back", memory.write_back, sentence(chance), bundle=bundle.id)


def probe(folder, size, samples):
    chance, timed, started = random.Random("probe"), Stopwatch(), time.perf_counter()
    with watchkeep.open(folder / "scale.db", embedder=WordEmbedder()) as memory:
        memory.recall(sentence(chance, 5))
        first = time.perf_counter() - started
        for place in chance.sample(range(size // SIZE_STEP * ENTITIES), samples):
            visit(memory, timed, chance, *divmod(place, ENTITIES))
        # Once and last, because it writes the whole file anew.
        oldest = memory.notes(about=service(0, 0))[-1]
        timed("erase a note (one sample)", memory.erase, oldest.id, reason="It was asked for.")
    for reason in sorted(timed.degraded):
        print(f"At {size:,}, {reason}.", flush=True)
    medians = {f"{name}, ms": 1e3 * statistics.median(seconds) for name, seconds in timed.seconds.items()}
    return {"peak memory in use, MB": peak_megabytes(), "open and first recall, s": first, **medians}


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def built(home, smaller, size):
    """The bulk figures of the store of this size, which is made unless an earlier run finished it."""
    folder, figures = home / str(size), home / f"{size}.json"
    if figures.exists():
        print(f"The store of {size:,} and its bulk figures are from {time.ctime(figures.stat().st_mtime)}.")
    else:
        if folder.exists():
            raise SystemExit(f"{folder} is not a finished store; remove it")
        if smaller:
            shutil.copytree(home / str(smaller), folder)
        folder.mkdir(parents=True, exist_ok=True)
        figures.write_text(json.dumps(in_new_process(grow, folder, smaller, size)))
    return json.loads(figures.read_text())


def print_table(results):
    first, *_, last = results.values()
    print(f"\n| {'':<50} |", *(f"{size:>12,} |" for size in results), "ratio | |")
    print("|---" * (len(results) + 3) + "|")
    for name in first:
        ratio, is_local = last[name] / first[name], name.endswith(", ms") and "a scan" not in name
        cells = (f"{row[name]:>12,.{2 if row[name] < 100 else 0}f} |" for row in results.values())
        print(f"| {name:<50} |", *cells, f"{ratio:5.2f} | {'grows' if is_local and ratio > GROWTH_TO_MARK else ''} |")
    print(f"\nOperations are medians, each after writes. 'grows' marks a ratio above {GROWTH_TO_MARK}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--samples", type=int, default=25, choices=range(1, ENTITIES + 1), metavar="N")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the stores")
    parser.add_argument("--prepare", action="store_true", help="only build the stores in --keep")
    options = parser.parse_args()
    sizes = sorted(set(options.sizes))
    if len(sizes) < 2 or any(size <= 0 or size % SIZE_STEP for size in sizes):
        parser.error(f"give two or more sizes, each a multiple of {SIZE_STEP}")
    if options.prepare and not options.keep:
        parser.error("--prepare needs --keep")
    with tempfile.TemporaryDirectory() as temporary:
        home = options.keep or Path(temporary)
        results = {size: built(home, smaller, size) for smaller, size in zip([0, *sizes], sizes, strict=False)}
        if options.prepare:
            return
        for size in sizes:
            folder = home / str(size)
            if options.keep:
                folder = shutil.copytree(folder, Path(temporary, str(size)))
            # Or the first durable write would wait for the whole copy to reach the disk.
            os.sync()
            results[size] |= in_new_process(probe, folder, size, options.samples)
    print_table(results)


if __name__ == "__main__":
    main()
