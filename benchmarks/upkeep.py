"""How long erasure, retention and a rebuild take on SQLite, and the longest that they keep a writer waiting.

    python benchmarks/upkeep.py --size 1000000 --keep FOLDER

The store is that of scale.py, and one that it has kept in the same folder is reused. The work is done on a copy.
Another process writes a note every 20 ms, and times each call.
"""

import argparse
import os
import shutil
import tempfile
import time
from multiprocessing import get_context
from pathlib import Path

from scale import SIZE_STEP, built, service

import watchkeep

LARGE = "service:chatty"


def keep_writing(path, ready, stop, waits):
    with watchkeep.open(path, embedder=None) as memory:
        memory.remember(f"Warming up at {time.time()}", about="service:writer")
        ready.set()
        longest = 0
        while not stop.wait(0.02):
            started = time.perf_counter()
            memory.remember(f"Still here at {time.time()}", about="service:writer")
            longest = max(longest, time.perf_counter() - started)
    waits.put(longest)


def measure(path, name, work):
    context = get_context("spawn")
    ready, stop, waits = context.Event(), context.Event(), context.Queue()
    writer = context.Process(target=keep_writing, args=(path, ready, stop, waits))
    writer.start()
    try:
        if not ready.wait(60):
            raise SystemExit("the writer did not start")
        started = time.perf_counter()
        result = work()
        seconds = time.perf_counter() - started
    finally:
        stop.set()
    print(
        f"| {name:<44} | {seconds:8.2f} | {waits.get(timeout=400):8.2f} |", *getattr(result, "degraded", []), flush=True
    )
    writer.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=100_000, help=f"notes, a multiple of {SIZE_STEP}")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to keep the store")
    options = parser.parse_args()
    if options.size <= 0 or options.size % SIZE_STEP:
        parser.error(f"the size is a multiple of {SIZE_STEP}")
    many = options.size // 20
    with tempfile.TemporaryDirectory() as temporary:
        home = options.keep or Path(temporary)
        built(home, 0, options.size)
        path = shutil.copytree(home / str(options.size), Path(temporary, "copy")) / "scale.db"
        with watchkeep.open(path, embedder=None) as memory:
            with memory.batch():
                for number in range(many):
                    memory.remember(f"Request {number} was slow", about=LARGE)
                    memory.watch.observe("host:a", "cpu", [(f"{2000 + number % 20}-01-01", number)])
            memory.retention.run()
            memory.retention.set("samples", "1s", confirm=True)
            os.sync()
            print(f"{options.size:,} notes, {path.stat().st_size / 1e6:,.0f} MB\n")
            print(f"| {'':<44} | Takes, s | Longest wait of a writer, s |\n|---|---|---|")
            one, twenty = service(0, 0), [service(0, number) for number in range(1, 21)]
            for name, work in {
                "Nothing, for 2 s": lambda: time.sleep(2),
                "Finding what to erase (a dry run)": lambda: memory.erase(one, reason="asked", dry_run=True),
                "Erasing one entity": lambda: memory.erase(one, reason="asked"),
                "Erasing twenty in one call": lambda: memory.erase(twenty, reason="asked"),
                f"Erasing one with {many:,} notes": lambda: memory.erase(LARGE, reason="asked"),
                f"A retention run that expires {many:,} records": memory.retention.run,
                "A rebuild": memory.rebuild,
            }.items():
                measure(path, name, work)
            if not (verdict := memory.ledger.verify(deep=True)).ok:
                raise SystemExit(f"the store no longer verifies: {verdict.problems}")


if __name__ == "__main__":
    main()
