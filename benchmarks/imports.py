"""How fast imports are, and how they scale. Usage: python benchmarks/imports.py [--models N] [--rows N] [--mails N]

Each figure comes from a process of its own, on generated files, through `import_file` with the shipped defaults.
`--waits N` is the number of rows during whose import an agent reads and writes, from a thread and from another
process. `--db URL` runs that part on an empty PostgreSQL database.
"""

import argparse
import json
import os
import random
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import watchkeep

MAPPING = {
    "type": "account",
    "key": "id",
    "name": "name",
    "references": {"owned_by": {"column": "owner", "type": "person"}},
}


def write_manifest(path, models):
    """Each model has up to two parents, eight documented columns, an owner, a test and 600 bytes of SQL."""
    rng, nodes = random.Random(0), {}
    for number in range(models):
        name = f"model_{number}"
        parents = {f"model.bench.model_{rng.randrange(number)}" for _ in range(2 if number else 0)}
        nodes[f"model.bench.{name}"] = {
            "name": name,
            "alias": name,
            "resource_type": "model",
            "relation_name": f'"warehouse"."main"."{name}"',
            "original_file_path": f"models/area_{number % 50}/{name}.sql",
            "description": f"One row for each thing of kind {number}.",
            "checksum": {"name": "sha256", "checksum": f"{rng.getrandbits(256):064x}"},
            "config": {"enabled": True, "materialized": "table"},
            "meta": {"owner": f"team_{number % 50}"},
            "columns": {f"column_{n}": {"name": f"column_{n}", "data_type": "text", "meta": {}} for n in range(8)},
            "raw_code": "select a, b, c from somewhere\n" * 20,
            "depends_on": {"nodes": sorted(parents)},
        }
        nodes[f"test.bench.unique_{name}.{number:010x}"] = {
            "name": f"unique_{name}",
            "resource_type": "test",
            "attached_node": f"model.bench.{name}",
            "depends_on": {"nodes": [f"model.bench.{name}"]},
        }
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "generated_at": "2026-01-01T00:00:00Z",
        "project_name": "bench",
    }
    path.write_text(json.dumps({"metadata": metadata, "nodes": nodes}))


def write_series(path, rows):
    with path.open("w") as file:
        file.write("timestamp,value\n")
        for row in range(rows):
            file.write(
                f"{time.strftime('%Y-%m-%d %H:%M:%S', time.gmtime(1_700_000_000 + 60 * row))},{row % 997 / 10}\n"
            )


def write_accounts(path, rows):
    with path.open("w") as file:
        file.write("id,name,owner,city\n")
        file.writelines(f"{row},Account {row},owner_{row % 500},Springfield\n" for row in range(rows))


def write_mailbox(path, mails):
    """Threads of four between 20 colleagues and 2,000 people at 200 firms. Each has 60 new words and a quotation."""
    rng, words = random.Random(0), [f"word{number}" for number in range(5000)]
    with path.open("w") as file:
        for number in range(mails):
            thread, when = number // 4, time.gmtime(1_700_000_000 + 300 * number)
            people = [f"person{thread % 2000}@firm{thread % 200}.example", f"colleague{thread % 20}@own.example"]
            sender, recipient = people[:: 1 if number % 2 else -1]
            text = "\n".join(" ".join(rng.choices(words, k=10)) + "." for _ in range(6))
            file.write(
                f"From {sender} {time.asctime(when)}\nFrom: {sender}\nTo: {recipient}\nSubject: Matter {thread}\n"
                f"Message-ID: <{number}@own.example>\nReferences: <{4 * thread}@own.example>\n\n{text}\n\n"
                f"On {time.asctime(when)}, {recipient} wrote:\n" + "> what was written before\n" * 30 + "\n"
            )


def measure(store, path, options):
    with watchkeep.open(store) as memory:
        wall, cpu = time.perf_counter(), time.process_time()
        report = memory.import_file(path, **options)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return wall, cpu, peak, report.added


def in_a_new_process(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def run(title, generate, size, **options):
    seconds = []
    for count in (size // 10, size):
        with TemporaryDirectory() as folder:
            path = Path(folder, "input")
            in_a_new_process(generate, path, count)
            for step in ("first", "again"):
                wall, cpu, peak, added = in_a_new_process(measure, Path(folder, "store.db"), path, options)
                print(
                    f"{title:<9}{count:>10,} {step:<6}{wall:8.1f} s {cpu:8.1f} s CPU {peak:6.0f} MB {added:>10,} added",
                    flush=True,
                )
                seconds.append(cpu)
    print(f"{title:<9} ten times the input took {seconds[2] / seconds[0]:.1f} times the CPU")


def act_as_agent(memory, folder):
    """How long each recorded read and each write took, until the import was over."""
    agent, seconds = memory.acting_as("agent", role="agent"), {"read": [], "write": []}
    agent.tools.call("look_up", {"entity": "service:checkout"})
    agent.remember("The first note loads the embedder", about="service:checkout")
    Path(folder, f"ready-{os.getpid()}").touch()
    while not Path(folder, "over").exists():
        started = time.perf_counter()
        agent.tools.call("look_up", {"entity": "service:checkout"})
        read = time.perf_counter()
        agent.remember(f"The export ran late at {started}", about="source:orders")
        seconds["read"].append(read - started)
        seconds["write"].append(time.perf_counter() - read)
        time.sleep(0.5)
    return seconds


def act_in_a_process(store, folder):
    with watchkeep.open(store) as memory:
        return act_as_agent(memory, folder)


def measure_waits(rows, url):
    with TemporaryDirectory() as folder, watchkeep.open(store := url or Path(folder, "store.db")) as memory:
        path = Path(folder, "input")
        memory.graph.put("service:checkout")
        with ThreadPoolExecutor(1) as thread, ProcessPoolExecutor(1, get_context("spawn")) as process:
            agents = {
                "thread": thread.submit(act_as_agent, memory, folder),
                "process": process.submit(act_in_a_process, store, folder),
            }
            try:
                while len(list(Path(folder).glob("ready-*"))) < 2 and not any(one.done() for one in agents.values()):
                    time.sleep(0.1)
                # The second import ends a fifth of the rows.
                for count in (rows, rows * 4 // 5):
                    in_a_new_process(write_accounts, path, count)
                    started = time.perf_counter()
                    report = memory.import_file(path, mapping=MAPPING)
                    took = time.perf_counter() - started
                    print(f"waits    {count:>10,} rows {took:8.1f} s {report.added:>10,} added {report.ended:,} ended")
            finally:
                Path(folder, "over").touch()
            for place, agent in agents.items():
                for call, seconds in agent.result().items():
                    print(
                        f"waits    {call:<6}in another {place:<8} median {median(seconds):5.2f} s,"
                        f" longest {max(seconds):5.2f} s of {len(seconds):,}"
                    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=10_000)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--mails", type=int, default=100_000)
    parser.add_argument("--waits", type=int, default=1_000_000)
    parser.add_argument("--db")
    arguments = parser.parse_args()
    if arguments.waits:
        measure_waits(arguments.waits, arguments.db)
    if arguments.models:
        run("manifest", write_manifest, arguments.models)
    if arguments.rows:
        run("series", write_series, arguments.rows)
        run("accounts", write_accounts, arguments.rows, mapping=MAPPING)
    if arguments.mails:
        run("mailbox", write_mailbox, arguments.mails)


if __name__ == "__main__":
    main()
