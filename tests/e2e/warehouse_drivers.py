"""Run by test_warehouse_drivers.py, in the environment that has the cloud warehouses' drivers. Nothing is sent."""

import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import fakesnow
import snowflake.connector
from databricks.sql import client as databricks
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery

import watchkeep

NOW = [datetime(2026, 6, 2, 6, tzinfo=UTC)]


def snowflake_on_fakesnow(mem):
    def load(db, day, factor=1):
        times = (day + timedelta(minutes=24 * n) for n in range(60))
        rows = (f"({(20 + n) * factor}, '{'AB'[n % 2]}', {n % 3 == 0}, '{at}')" for n, at in enumerate(times))
        db.cursor().execute(f"INSERT INTO orders VALUES {', '.join(rows)}")

    with fakesnow.patch(), closing(snowflake.connector.connect(database="shop", schema="public")) as db:
        db.cursor().execute("CREATE TABLE orders (amount NUMBER(10, 2), kind TEXT, gift BOOLEAN, ts TIMESTAMP_NTZ)")
        for ago in range(1, 10):
            load(db, datetime(2026, 6, 2) - timedelta(ago))  # noqa: DTZ001
        mem.watch.connect("snow", "snowflake", "account", user="reader", options={"database": "shop"})
        found = mem.watch.cover("snow")
        assert [(one.entity, one.time_column) for one in found.tables] == [("table:orders", "TS")], found
        load(db, datetime(2026, 6, 2), 100)  # noqa: DTZ001
        NOW[0] += timedelta(1)
        assert [one.columns for one in mem.watch.run().notices] == [["AMOUNT"]]


def bigquery_as_far_as_its_client(mem):
    mem.watch.connect("bq", "bigquery", "shop", options={"location": "EU", "maximum_bytes_billed": "1000"})
    with (
        patch("google.auth.default", return_value=(AnonymousCredentials(), "other")),
        patch.object(bigquery.Client, "query_and_wait", autospec=True, side_effect=ValueError("stopped")) as asked,
    ):
        assert "stopped" in refusal(mem, "bq")
    client, sql = asked.call_args.args
    limits = asked.call_args.kwargs["job_config"]
    assert (client.project, client.location) == ("shop", "EU") and "`region-eu`.INFORMATION_SCHEMA.COLUMNS" in sql
    assert (limits.maximum_bytes_billed or client.default_query_job_config.maximum_bytes_billed) == 1000


def databricks_as_far_as_its_constructor(mem):
    mem.watch.connect("dbx", "databricks", "host.example", options={"http_path": "/sql/1", "catalog": "shop"})
    with patch.object(databricks.Connection, "__init__", autospec=True, side_effect=ValueError("stopped")) as made:
        assert "stopped" in refusal(mem, "dbx")
    assert made.call_args.args[1:3] == ("host.example", "/sql/1") and made.call_args.kwargs["catalog"] == "shop"


def refusal(mem, name):
    try:
        return mem.watch.cover(name)
    except watchkeep.Unavailable as error:
        return str(error)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for check in snowflake_on_fakesnow, bigquery_as_far_as_its_client, databricks_as_far_as_its_constructor:
            with watchkeep.open(f"{folder}/{check.__name__}.db", embedder=None, clock=lambda: NOW[0]) as memory:
                check(memory)
