"""The write path: threads against one, an agent's recall against an operator's, waits behind long work, and sizes.

    python benchmarks/writes.py [threads] [recall] [wait] [bytes] [--db URL]

Texts and vectors are synthetic, so no figure includes a model. `make bench` has one write beside LangGraph's, and
`python -m benchmarks.soak --operations remember --embedder none` has writes through HTTP on PostgreSQL.
"""

import argparse
import multiprocessing
import random
import statistics
import tempfile
import time
import uuid
import zlib
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, takewhile
from pathlib import Path

import numpy as np

import watchkeep
from watchkeep.memory import as_agent

THREADS = 16
DOMAINS = [f"domain-{number}" for number in range(20)]
WORDS = [f"{first}{second}{third}" for first in "bdfgklmnprst" for second in ("a", "ee", "ou") for third in "bdgklmnpt"]


class Embedder:
    model = "synthetic"
    _vectors = np.random.default_rng(0).normal(size=(4096, 384)).astype(np.float32)

    def embed_query(self, text):
        return self._vectors[zlib.crc32(text.encode()) % len(self._vectors)]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]


def sentence(words=20):
    return " ".join(random.choices(WORDS, k=words))


def remember(memory, **options):
    memory.remember(sentence(), domain=random.choice(DOMAINS), **options)


def until(seconds):
    deadline = time.monotonic() + seconds
    return takewhile(lambda _: time.monotonic() < deadline, count())


def durations(call, threads, seconds):
    """Of every call, with each thread making the next as soon as the last has ended."""

    def work(_):
        return [timed(call) for _ in until(seconds)]

    with ThreadPoolExecutor(threads) as pool:
        return [one for thread in pool.map(work, range(threads)) for one in thread]


def timed(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def in_turns(first, second, seconds, rounds=3):
    """Two loads, each a call and its threads, alternate, so that both meet the same store and the same machine."""
    taken = [], []
    for _ in range(rounds):
        for (call, threads), kept in zip((first, second), taken, strict=True):
            kept += durations(call, threads, seconds / rounds)
    return taken


def filled(target, notes):
    memory = watchkeep.open(target, embedder=Embedder())
    for start in range(0, notes, 1000):
        with memory.batch():
            for _ in range(min(1000, notes - start)):
                remember(memory)
    return memory


def threads(target, options):
    with filled(target, options.notes) as memory:
        one, many = in_turns((lambda: remember(memory), 1), (lambda: remember(memory), THREADS), options.seconds)
    print(f"One write: {statistics.median(one) * 1e3:.2f} ms, {len(one) / options.seconds:,.0f} a second")
    print(f"{THREADS} threads: {len(many) / options.seconds:,.0f} a second, {len(many) / len(one):.2f} times one")


def recall(target, options):
    with filled(target, options.notes) as memory:
        operator = memory.acting_as("ada", role="operator", domains=DOMAINS[:1])
        agent = as_agent(memory, "http", "bot", DOMAINS[:1])
        loads = [(lambda reader=reader: reader.recall(sentence(5)), THREADS) for reader in (operator, agent)]
        plain, recorded = in_turns(*loads, options.seconds)
    for name, taken in ("An operator's", plain), ("An agent's", recorded):
        median = statistics.median(taken) * 1e3
        print(f"{name} recall, {THREADS} threads: {len(taken) / options.seconds:,.0f} a second, median {median:.1f} ms")
    print(f"An agent's costs {len(plain) / len(recorded):.2f} times an operator's")


def long_work(target, seconds, begun):
    with watchkeep.open(target, embedder=None) as memory:
        begun.set()
        memory._transport.session.in_steps(until(seconds), lambda _, some: [remember(memory) for _ in some])


def wait(target, options):
    processes = multiprocessing.get_context("spawn")
    with watchkeep.open(target, embedder=None) as memory:
        agent, begun = as_agent(memory, "http", "bot", ["own"]), processes.Event()
        agent.recall(agent.remember(sentence()).text)
        worker = processes.Process(target=long_work, args=(target, options.seconds, begun))
        worker.start()
        begun.wait()
        calls = [lambda: agent.remember(sentence()), lambda: agent.recall(sentence(5))]
        taken = durations(lambda: random.choice(calls)(), 4, options.seconds)
        worker.join()
    print(f"An agent's longest wait while another process writes in steps: {max(taken):.2f} s, of {len(taken)} calls")


def sizes(target, options):
    """The growth of a closed SQLite file."""
    minutes = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=number) for number in count())

    def observe(memory, points):
        memory.watch.observe("db:orders", "rows", [(next(minutes), random.gauss(100, 1)) for _ in range(points)])

    calls = max(options.notes // 10, 100)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "sizes.db")
        watchkeep.open(path, embedder=None).close()
        for name, each, call in [
            ("A sample sent alone", 1, lambda memory: observe(memory, 1)),
            ("A sample sent among 60", 60, lambda memory: observe(memory, 60)),
            ("A note, without its vector", 1, remember),
            ("The same with an idempotency key", 1, lambda memory: remember(memory, idempotency_key=uuid.uuid4().hex)),
            ("An agent's recall", 1, lambda memory: as_agent(memory, "http", "bot").recall(sentence(5))),
        ]:
            before = path.stat().st_size
            with watchkeep.open(path, embedder=None) as memory:
                for _ in range(calls):
                    call(memory)
            print(f"{name}: {(path.stat().st_size - before) / calls / each:,.0f} bytes")


MEASURES = {"threads": threads, "recall": recall, "wait": wait, "bytes": sizes}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measures", nargs="*", default=list(MEASURES), help=", ".join(MEASURES))
    parser.add_argument("--notes", type=int, default=20_000, help="in the store beforehand")
    parser.add_argument("--seconds", type=float, default=15, help="for each load")
    parser.add_argument("--db", help="a PostgreSQL URL, in place of SQLite; each measure leaves a schema there")
    options = parser.parse_args()
    if unknown := set(options.measures) - MEASURES.keys():
        parser.error(f"there is no measure {unknown.pop()!r}")
    for name in options.measures:
        with tempfile.TemporaryDirectory() as folder:
            in_schema = f"{options.db}{'&' if '?' in (options.db or '') else '?'}schema=bench_{uuid.uuid4().hex}"
            MEASURES[name](in_schema if options.db else f"{folder}/store.db", options)


if __name__ == "__main__":
    main()
