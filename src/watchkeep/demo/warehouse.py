"""A warehouse is covered with one command, and a load whose euros have become cents is caught at its source."""

import json
import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from watchkeep.demo.stage import Stage

PAYMENTS = "source:till.raw.payments"

_MODELS = {
    "takings": ("finance", "select date(loaded_at) as day, sum(amount) as total from main.payments group by 1"),
    "methods": ("checkout", "select method, count(*) as payments from main.payments group by 1"),
}
_DASHBOARDS = {"cash_report": "takings", "checkout_funnel": "methods"}


def tell(stage: Stage) -> None:
    stage.scene("Is the data right? A warehouse that nobody has set a monitor on")
    watch, clock, random = stage.memory.watch, stage.clock, Random(3)
    tonight = stage.today - timedelta(hours=1)
    with TemporaryDirectory() as folder, closing(sqlite3.connect(file := Path(folder, "warehouse.db"))) as db:
        db.execute("CREATE TABLE payments (amount REAL, method TEXT, loaded_at TIMESTAMP)")
        db.execute("CREATE TABLE takings (day DATE, total REAL)")
        for ago in range(35, 0, -1):
            _load(db, random, tonight - timedelta(ago))
        clock.now = tonight - timedelta(minutes=30)
        stage.memory.import_file(_manifest(Path(folder)))
        watch.connect("warehouse", "sqlite", str(file))
        stage.ask("watch cover warehouse")
        for table in watch.cover("warehouse").tables:
            stage.answer(f"{table.entity}: a load each day, by {table.time_column}; learnt from {table.loads}")

        stage.narrate("Tonight the provider sent cents in place of euros. Every dbt test would pass.")
        _load(db, random, tonight, factor=100)
        clock.now = tonight + timedelta(minutes=5)
        stage.ask("watch run")
        for notice in (one for one in watch.run().notices if one.kind == "load"):
            stage.answer(f"{notice.entity}: {notice.text}")
            stage.answer(f"  owner {notice.owner}; it hurts {', '.join(one.entity for one in notice.affected)}")

        with db:
            db.execute("UPDATE payments SET amount = amount / 100 WHERE loaded_at = ?", [tonight.isoformat()])
            db.execute("UPDATE takings SET total = total / 100 WHERE day = ?", [tonight.date().isoformat()])
        clock.now = tonight + timedelta(minutes=30)
        watch.poll("warehouse")
        if watch.run().resolved:
            stage.narrate("What reads only the payment method was left in peace. A reload ended the notice.")
        watch.uncover("warehouse")
        watch.disconnect("warehouse")


def _load(db: sqlite3.Connection, random: Random, time: datetime, factor: int = 1) -> None:
    count = round(random.gauss(140 if time.weekday() >= 5 else 90, 5))
    amounts = [round(random.lognormvariate(4, 0.6), 2) * factor for _ in range(count)]
    rows = [(amount, random.choice(["card", "card", "invoice", "wallet"]), time.isoformat()) for amount in amounts]
    with db:
        db.executemany("INSERT INTO payments VALUES (?, ?, ?)", rows)
        db.execute("INSERT INTO takings VALUES (?, ?)", [time.date().isoformat(), sum(amounts)])


def _manifest(folder: Path) -> Path:
    """As much of dbt's as the story needs."""
    source = PAYMENTS.replace(":", ".")
    payments = {"name": "payments", "source_name": "raw", "schema": "main", "identifier": "payments"}
    manifest = {
        "metadata": {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "till"},
        "sources": {source: payments | {"meta": {"owner": "ingestion"}}},
        "nodes": {
            f"model.till.{name}": {
                "name": name,
                "schema": "main",
                "alias": name,
                "compiled_code": sql,
                "meta": {"owner": owner},
                "depends_on": {"nodes": [source]},
            }
            for name, (owner, sql) in _MODELS.items()
        },
        "exposures": {
            f"exposure.till.{name}": {"name": name, "depends_on": {"nodes": [f"model.till.{model}"]}}
            for name, model in _DASHBOARDS.items()
        },
    }
    (file := folder / "manifest.json").write_text(json.dumps(manifest))
    return file
