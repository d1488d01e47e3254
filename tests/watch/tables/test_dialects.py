"""The warehouses that no test can reach. Their SQL is parsed in their own dialect, translated, and run on DuckDB."""

import pytest
import sqlglot

from tests.support.warehouse import Shop
from watchkeep.connectors.warehouse import database

duckdb = pytest.importorskip("duckdb")

OPTIONS = {"bigquery": {"location": "EU"}, "databricks": {"http_path": "/sql/1", "catalog": "shop"}}


class StandIn:
    def __init__(self, file, dialect):
        self.db, self.dialect = duckdb.connect(file), dialect
        self.db.execute("SET TimeZone = 'UTC'")
        self.db.execute("CREATE TEMP MACRO farm_fingerprint(x) AS hash(x); CREATE TEMP MACRO xxhash64(x) AS hash(x)")
        self.db.execute("""
            CREATE TEMP VIEW columns AS SELECT *, data_type AS full_data_type, 'NO' AS is_hidden,
                'NO' AS is_partitioning_column FROM information_schema.columns WHERE table_catalog = 'shop'
        """)

    def cursor(self):
        return Cursor(self)

    def close(self):
        self.db.close()


class Cursor:
    def __init__(self, stand_in):
        self.db, self.dialect, self.fetchall = stand_in.db, stand_in.dialect, stand_in.db.fetchall

    def execute(self, sql):
        query = sqlglot.parse_one(sql, self.dialect)
        for table in query.find_all(sqlglot.exp.Table):
            if place := {"COLUMNS": "temp.columns", "TABLES": "information_schema.tables"}.get(
                table.name.split(".")[-1]
            ):
                table.replace(sqlglot.exp.to_table(place).as_(table.alias))
        self.db.execute(query.sql("duckdb"))

    def close(self):
        pass


@pytest.mark.parametrize("driver", OPTIONS)
def test_the_sql_of(driver, shop, tmp_path, monkeypatch):
    file = tmp_path / "shop.duckdb"
    there = Shop(shop.memory, shop.clock, file, "duckdb", duckdb.connect).create(days=8, time="TEXT")
    there.execute("CREATE TABLE nested AS SELECT [id] AS tags, DATE '2026-01-01' AS due FROM orders")
    monkeypatch.setitem(database._OPENERS, driver, lambda target, **options: StandIn(file, driver))
    shop.watch.connect("shop", driver, "shop", options=OPTIONS[driver])
    assert [(one.time_column, one.loads) for one in shop.watch.cover("shop").tables] == [(None, 1), ("created_at", 7)]
    (notice,) = there.next_day("INSERT INTO orders SELECT * FROM orders WHERE {new} AND id % 4 = 0")
    assert notice.text.startswith("20% of the rows are duplicates")
