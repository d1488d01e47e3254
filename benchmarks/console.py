"""How fast each page of the console answers. Usage: python benchmarks/console.py [--records N] [--store FILE]

The store is generated: notes, a lineage graph with a hub, closed incidents with signals, series, notices and missions.
Pages are fetched over HTTP on loopback, signed in with a token. A note is written before each round, so that no page
is answered from a cache that only an idle store would keep.
"""

import argparse
import random
import threading
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx2

import watchkeep
from watchkeep.core.principals import Principal
from watchkeep.memory import open_session
from watchkeep.server import running
from watchkeep.server.app import create_app

STEMS = [
    "pool",
    "disk",
    "load",
    "cache",
    "queue",
    "index",
    "batch",
    "lock",
    "sync",
    "node",
    "lag",
    "path",
    "job",
    "key",
]
WORDS = [first + second for first in STEMS for second in ["", *STEMS]]
FAULTS = ["missing_index", "leak", "bad_config", "retry_storm", "disk_full", "schema_change"]
MODELS, INCIDENTS, SERIES, MISSIONS = 2000, 300, 40, 100
HUB = "model:m0"


def fill(memory, records):
    rng, now = random.Random(0), datetime.now(UTC)

    def model():
        return f"model:m{rng.randrange(MODELS)}"

    def sentence():
        return " ".join(rng.choices(WORDS, k=12))

    with memory.batch():
        for number in range(MODELS):
            name = memory.graph.put(f"model:m{number}", domain=f"d{number % 5}" if number else None).id
            memory.graph.state(name, "owned_by", f"team:t{number % 40}")
            if number:
                memory.graph.state(name, "depends_on", HUB if number % 4 == 0 else f"model:m{rng.randrange(number)}")
        for number in range(INCIDENTS + 1):
            entity, fault, began = model(), rng.choice(FAULTS), now - timedelta(days=INCIDENTS - number, hours=2)
            signals = {
                entity: {name: {"before": [1, 1.1, 0.9], "during": [9 if name == fault else 1]} for name in FAULTS}
            }
            incident = memory.episodes.open(sentence(), about=entity, occurred_at=began, signals=signals)
            if number < INCIDENTS:
                cause, ended = watchkeep.Cause(entity=entity, fault=fault), began + timedelta(hours=1)
                memory.episodes.close(incident.id, "succeeded", cause=cause, fix=f"mend {fault}", occurred_at=ended)
    agent = memory.acting_as("bot", role="agent")
    while (left := records - memory.position()) > 0:
        with memory.batch():
            for _ in range(min(left, 5000)):
                writer, age = agent if rng.random() < 0.05 else memory, timedelta(days=rng.uniform(0, 120))
                writer.remember(sentence(), about=model(), occurred_at=now - age)
    for number in range(SERIES):
        points = [(now - timedelta(hours=hours), rng.gauss(100, 3)) for hours in range(200, 0, -1)]
        memory.watch.observe(f"model:m{number * 37 + 5}", "rows", [*points, (now, 5 if number % 4 == 0 else 100)])
    memory.watch.run()
    for number in range(MISSIONS):
        bundle = memory.dispatch(f"agent{number % 5}", sentence(), about=model(), domains=[f"d{n}" for n in range(5)])
        memory.write_back(sentence(), bundle=bundle.id, learned=[sentence()])


def pages(memory):
    incident = memory.episodes.find(outcome="open", kind="incident", limit=1)[0]
    mission = memory.ledger.missions(limit=1)[0]
    return {
        "notices": "/notices",
        "a notice": f"/notices/{memory.watch.notices(state='any')[0].id}",
        "diagnose": "/diagnose",
        "a diagnosis": f"/diagnose?episode={incident.id}",
        "backtest form": "/diagnose/backtest",
        "memory": "/memory",
        "a search": "/memory?q=pool+lag",
        "a record": f"/memory/{memory.ledger.bundle(mission.bundles[0]).cited[-1]}",
        "review": "/review",
        "entities": "/entities",
        "an entity": "/entities/model:m1501",
        "a hub": f"/entities/{HUB}",
        "ledger": "/ledger",
        "a mission": f"/ledger/{mission.id}",
        **{name: f"/settings/{name}" for name in ("tokens", "monitors", "policies", "retention", "imports")},
    }


def measure(memory, client, rounds):
    paths = pages(memory)
    times = {name: [] for name in paths}
    for _ in range(rounds + 1):
        memory.remember(f"written at {time.time()}")
        for name, path in paths.items():
            wall, cpu = time.perf_counter(), time.process_time()
            client.get(path).raise_for_status()
            times[name].append((1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)))
    print(f"{memory.position():,} records; milliseconds\n{'page':14}{'median':>8}{'CPU':>8}{'first':>8}")
    for name, (first, *later) in times.items():
        print(f"{name:14}{median(wall for wall, _ in later):8.0f}{median(cpu for _, cpu in later):8.0f}{first[0]:8.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--store", type=Path, help="keep the store in this file, and use it again if it is there")
    parser.add_argument("--keywords-only", action="store_true", help="use no embedder, which builds far sooner")
    options = parser.parse_args()
    embedder = None if options.keywords_only else "default"
    with TemporaryDirectory() as folder:
        file = options.store or Path(folder, "console.db")
        new = not file.exists()
        with watchkeep.open(file, embedder=embedder) as memory:
            if new:
                fill(memory, options.records)
            store = open_session(file, Principal("server"), embedder=embedder).store
            listener, server = running.listen("127.0.0.1", 0), running.http_server(create_app(store))
            threading.Thread(target=server.run, args=([listener],), daemon=True).start()
            with httpx2.Client(base_url=running.url_of(listener), timeout=600) as client:
                client.post("/sign-in", data={"token": memory.token.create("benchmark", role="admin").token})
                measure(memory, client, options.rounds)
            store.close()


if __name__ == "__main__":
    main()
