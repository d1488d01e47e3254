"""Importing once more costs the same however many imports came before."""

import json
import sqlite3

import pytest

import watchkeep

MAPPING = {"type": "account", "key": "id", "name": "id", "values": {"arr": {"column": "arr"}}}


def compose(n, now):
    apps = "".join(f"  s{k}: {{image: 'app:{n}', depends_on: [d{n}]}}\n" for k in range(3))
    return f"services:\n{apps}  d{n}: {{}}\n"


def table(n, now):
    return "id,arr\n" + "".join(f"{k},{n}\n" for k in range(3))


def notes(n, now):
    return f"# Notes\n\n- The export takes {n} minutes.\n- Deploys are on Mondays.\n"


def series(n, now):
    return f"timestamp,value\n{now},{n}\n"


def changes(n, now):
    return json.dumps({"service": "api", "kind": "deploy", "summary": f"v{n}", "at": now})


def lineage(n, now):
    run = {"eventType": "COMPLETE", "eventTime": now, "run": {"runId": f"r{n}"}, "producer": "p"}
    return json.dumps(run | {"job": {"namespace": "etl", "name": "j"}, "outputs": [{"namespace": "db", "name": "t"}]})


def manifest(n, now):
    model = {"name": "m", "resource_type": "model", "description": f"Take {n}.", "meta": {"owner": f"team{n % 2}"}}
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "generated_at": now}
    return json.dumps({"metadata": metadata | {"project_name": "shop"}, "nodes": {"model.shop.m": model}})


def incidents(n, now):
    return f"id,title,date,cause,service\nINC-{n},Search was slow,{now},A full disk,search\n"


def mail(n, now):
    return f"From: a@firm.example\nTo: b@own.example\nSubject: Matter {n}\nMessage-ID: <{n}@x>\n\nInvoice {n} is due.\n"


@pytest.mark.parametrize("content", [compose, table, notes, series, changes, lineage, manifest, incidents, mail])
def test_an_import_does_not_read_its_history(content, tmp_path, clock, monkeypatch):
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        driver = connect(*arguments, **options)
        driver.set_progress_handler(lambda: steps.append(1), 20)
        return driver

    monkeypatch.setattr(sqlite3, "connect", counting)
    path, costs = tmp_path / ("MEMORY.md" if content is notes else "input"), []
    with watchkeep.open(tmp_path / "ops.db", embedder=None, clock=clock) as memory, memory.batch():
        for number in range(36):
            clock.advance(hours=1)
            path.write_text(content(number, clock().isoformat()))
            steps.clear()
            assert memory.import_file(path, mapping=MAPPING if content is table else ()).files[0].kinds
            costs.append(len(steps))
    assert min(costs[-3:]) < 1.15 * max(costs[12:15])
