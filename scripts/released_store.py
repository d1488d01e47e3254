"""Writes the store, export and receipt that every later release must open: `python -m scripts.released_store`.

They hold every kind of record and of setting, and are made through the public API alone.
"""

import argparse
import gzip
import io
import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import watchkeep
from watchkeep import Cause, Memory

RELEASED = Path(__file__).parents[1] / "tests/released"
DB, SERVICE = "db:orders", "service:checkout"
COMPOSE = {"services": {"checkout": {"image": "checkout:1", "depends_on": ["cache"]}, "cache": {}}}
LABELS = {"alertname": "QueueIsLong", "service": "mailer"}
ALERT = {"status": "firing", "startsAt": "2026-06-01T11:00:00Z", "fingerprint": "5f1c"}
JOB_START = {
    "eventType": "START",
    "eventTime": "2026-06-01T11:00:00Z",
    "producer": "https://example.com/scheduler",
    "schemaURL": "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
    "run": {"runId": "0190a1b2-0000-7000-8000-000000000001"},
    "job": {"namespace": "etl", "name": "load"},
}
MANIFEST = {
    "metadata": {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "generated_at": "2026-06-01T06:00:00Z",
        "project_name": "shop",
    },
    "nodes": {
        "model.shop.sales": {"name": "sales", "description": "Amounts are in cents."},
        "model.shop.takings": {
            "name": "takings",
            "raw_code": "select sum(amount) as total from {{ ref('sales') }}",
            "depends_on": {"nodes": ["model.shop.sales"]},
        },
    },
}
MAIL = b"""Delivered-To: sam@vendor.example
From: Ada Buyer <ada@acme.example>
To: Sam Seller <sam@vendor.example>
Date: Mon, 4 May 2026 09:00:00 +0000
Message-ID: <1@acme.example>
Subject: Renewal

I only sign on Thursdays.
"""


class Letters:
    """An embedder with no model, so that the store also holds vectors."""

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return [self.embed_query(text) for text in texts]

    def embed_query(self, text: str) -> list[float]:
        return [text.lower().count(letter) for letter in "abcdefghijklmnopqrstuvwxyz"]


class Clock:
    def __init__(self, now: datetime) -> None:
        self.now = now

    def __call__(self) -> datetime:
        return self.now


def write_files(folder: Path) -> int:
    """Returns the format that they have. The private key stays behind in a temporary folder."""
    clock = Clock(datetime(2024, 3, 1, 12, tzinfo=UTC))
    with TemporaryDirectory() as scratch:
        store = Path(scratch, "store.db")
        with watchkeep.open(store, embedder=Letters(), clock=clock) as memory:
            memory.graph.put("team:payments")
            clock.now = datetime(2026, 3, 1, 12, tzinfo=UTC)
            memory.retention.run(trust_clock=True)
            memory.remember("The trial cluster is cold on Sundays.", about=DB)
            memory.watch.observe(DB, "retired_metric", [("2026-03-01", 1)])
            memory.episodes.open("A stale page", kind="action", payload="output that will expire")
            clock.now = datetime(2026, 6, 1, 12, tzinfo=UTC)
            for tell in (_graph, _notes, _episodes, _watch):
                tell(memory)
            bundle = _missions(memory)
            clock.now += timedelta(hours=2)
            _settings(memory)
            _warehouse(memory, Path(scratch, "warehouse.db"))
            _business(memory)
            _forgetting(memory)
            memory.ledger.rotate(reason="yearly")
            receipt = memory.ledger.receipt(bundle)
            memory.export(Path(scratch, "export.jsonl"))
            (folder / "receipt.tlog-proof").write_bytes(receipt.text.encode())
            (folder / "public-key.txt").write_text(f"{receipt.key}\n")
            format = memory.status().format
        # Most of a small store is empty pages.
        (folder / "store.db.gz").write_bytes(gzip.compress(store.read_bytes(), mtime=0))
        shutil.copyfile(Path(scratch, "export.jsonl"), folder / "export.jsonl")
    return format


def _graph(memory: Memory) -> None:
    memory.import_rules.set(entities=[{"id": "service:*", "domain": "shop", "criticality": 0.9}])
    memory.import_file(io.BytesIO(json.dumps(COMPOSE).encode()), origin="production", at="2026-05-01")
    graph = memory.graph
    graph.put(DB, name="Orders", aliases=["shop.main.orders"], domain="shop", criticality=1)
    graph.put("db:orders-old", domain="shop")
    graph.link(DB, "db:orders-old", reason="renamed")
    graph.declare("pool_size", single=True)
    graph.state(SERVICE, "depends_on", DB, valid_from="2026-01-01", idempotency_key="edge")
    graph.state(DB, "owned_by", "team:payments", valid_from="2026-01-01")
    graph.state(DB, "pool_size", value=50, valid_from="2026-01-01")
    graph.end(graph.state(DB, "pool_size", value=80, valid_from="2026-04-01").id, valid_to="2027-01-01", reason="moves")


def _notes(memory: Memory) -> None:
    draft = memory.remember("The pool drains at midnight.", about=DB)
    note = memory.edit(draft.id, "The pool drains during the nightly export. Größe: 日本語")
    memory.remember(note.text, about=DB)
    bot = memory.acting_as("triage-bot", role="agent", domains=["shop"])
    guess = bot.remember("The cache needs no warming.", about="service:cache", tags=["guess"])
    memory.annotate(guess.id, "disputed", reason="It does after a deploy.")
    memory.annotate(bot.remember("Backups are optional.", about=DB).id, "retracted", reason="They are not.")
    memory.annotate(bot.remember("Failover takes a minute.", about=DB).id, "confirmed")
    memory.decide("Keep the export at night.", about=DB, why="Traffic is lowest then.", evidence=note.id)
    memory.extract("We decided to page team:payments before any restart of db:orders.", about=DB)
    memory.items.refresh([memory.items.put(["prefs"], "colour", {"value": "green"}, ttl="3650d").id])


def _episodes(memory: Memory) -> None:
    episodes = memory.episodes
    signals = {DB: {"waits": {"before": [1, 2, 1], "during": [40, 55]}, "state": "locked"}}
    incident = episodes.open("Checkout is slow", about=DB, occurred_at="2026-05-10", signals=signals, payload=b"\xff\0")
    alert = episodes.open("Latency is high", about=SERVICE, kind="alert", occurred_at="2026-05-10")
    episodes.join(incident.id, [alert.id])
    episodes.attempt(incident.id, "Restart the pods", result="failed", occurred_at="2026-05-10T00:30")
    cause = Cause(entity=DB, fault="no_index")
    episodes.close(incident.id, "succeeded", cause=cause, fix="Add the index", occurred_at="2026-05-10T01:00")
    episodes.faults.rename("no_index", "missing_index")
    again = episodes.open("Checkout is slow again", about=DB, occurred_at="2026-05-20", signals=signals)
    memory.diagnoses.record(again.id)
    memory.learn_normal({"service:mailer": {"logs": "started\nlistening on port 25"}})
    misfiled = episodes.open("Mail is late", about="service:post", occurred_at="2026-05-21")
    episodes.close(misfiled.id, "unknown", occurred_at="2026-05-22")
    episodes.reclassify(misfiled.id, about="service:mailer", reason="It was the mailer.")


def _watch(memory: Memory) -> None:
    watch = memory.watch
    watch.observe(DB, "rows", [(f"2026-05-{day}", 1000 + day) for day in range(29, 32)])
    watch.tune(DB, "rows", 2, reason="It matters.")
    watch.expect(DB, "Loads are late on Mondays.", days=["monday"], late=True)
    watch.change(SERVICE, "deploy", summary="Version 2", occurred_at="2026-05-09")
    watch.check(DB, "not_null", "pass", occurred_at="2026-05-31")
    watch.configure(group_wait=0, incident_from=0)
    memory.episodes.open("The cache is down", about="service:cache", kind="alert")
    watch.run()
    watch.acknowledge(watch.notices(about="service:cache")[0].id, reason="Looking.")
    for severity in ("warning", "critical"):
        _send(
            memory, {"version": "4", "receiver": "r", "alerts": [ALERT | {"labels": LABELS | {"severity": severity}}]}
        )
    _send(memory, JOB_START)


def _send(memory: Memory, body: object) -> None:
    memory.import_file(io.BytesIO(json.dumps(body).encode()))


def _missions(memory: Memory) -> str:
    """Returns the id of a bundle, one line of which is later erased."""
    memory.acting_as("triage-bot", role="agent", domains=["shop"]).tools.call("recall", {"query": "nightly export"})
    memory.remember("The vault phrase is xylophone.", about=DB, key="secret")
    bundle = memory.dispatch("worker", "Why does the pool drain?", about=DB, domains="shop")
    worker = memory.acting_as("worker", role="worker", domains=["shop"])
    worker.missions.fetch(bundle.id)
    worker.missions.acknowledge(bundle.id, sha256=bundle.sha256)
    worker.write_back("The export holds every connection.", bundle=bundle.id, learned=["Mondays are busiest."])
    return bundle.id


def _settings(memory: Memory) -> None:
    """These come after the only pass of the watch, so nothing that they name is ever called."""
    watch = memory.watch
    watch.policy("fix", "ask", domain="shop")
    watch.route("team:payments", url="env:PAYMENTS_WEBHOOK")
    watch.register("add-index", fault="missing_index", entity=DB)
    watch.connect("warehouse", "sqlite", "env:WAREHOUSE")
    watch.monitor("order-rows", "warehouse", DB, table="orders")
    memory.extraction.use_model("https://models.invalid/v1", "small", api_key="env:MODEL_KEY")
    memory.promotion.set(3)
    memory.profiles.put("far", [{"hops": 3}])
    memory.episodes.sweep_after("mission", "12h")
    memory.episodes.reasons.add("weather")
    memory.token.revoke(memory.token.create("retired-bot", role="agent", domains="shop").id)


def _warehouse(memory: Memory, path: Path) -> None:
    _send(memory, MANIFEST)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE visits (visited_on DATE, seconds REAL)")
        rows = [(f"2026-05-{day:02}", 10 + row) for day in range(1, 32) for row in range(30)]
        db.executemany("INSERT INTO visits VALUES (?, ?)", rows)
    with patch.dict(os.environ, WAREHOUSE=str(path)):
        memory.watch.cover("warehouse")


def _business(memory: Memory) -> None:
    memory.graph.put("account:acme", name="Acme GmbH")
    memory.graph.put("contact:ada", name="Ada Buyer", aliases=["ada@acme.example"])
    memory.graph.state("contact:ada", "account", "account:acme", valid_from="2026-01-01")
    memory.import_file(io.BytesIO(MAIL))


def _forgetting(memory: Memory) -> None:
    memory.graph.put("person:zelda", name="Zelda Quux")
    memory.remember("Prefers marzipan.", about="person:zelda")
    # Only an erasure that takes several steps leaves a setting.
    with patch("watchkeep.upkeep.erasing._MOST_RECORDS_AT_ONCE", 1):
        memory.erase("person:zelda", reason="request 114")
    memory.erase(memory.notes(key="secret")[0].id, reason="a secret")
    memory.hold(SERVICE, reason="case 30")
    memory.release(SERVICE, reason="settled")
    memory.hold("team:payments", reason="case 31")
    for category in ("samples", "narratives"):
        memory.retention.set(category, "60d", confirm=True)
    memory.retention.run()
    memory.retention.set("narratives", "default", confirm=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replace", action="store_true", help="only for a format that has not been released")
    replace = parser.parse_args().replace
    with TemporaryDirectory() as made:
        folder = RELEASED / f"format-{write_files(Path(made))}"
        if folder.exists() and not replace:
            sys.exit(f"{folder} exists, and a released format's files never change. Raise FORMAT in core/log.py.")
        folder.mkdir(exist_ok=True)
        for file in Path(made).iterdir():
            shutil.copyfile(file, folder / file.name)
    print(f"Wrote {folder}")


if __name__ == "__main__":
    main()
