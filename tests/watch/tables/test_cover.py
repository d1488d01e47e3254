import json
from datetime import timedelta
from pathlib import Path

import pytest

import watchkeep
from tests.support import postgres
from tests.support.warehouse import Shop

CENTS = "UPDATE orders SET amount = amount * 100 WHERE {new}"


def manifest(folder, **models):
    """A project with the source raw.orders, and these models of it."""
    source = {"name": "orders", "source_name": "raw", "schema": "main", "identifier": "orders"}
    source |= {"loaded_at_field": "created_at", "meta": {"owner": "ingestion"}}
    nodes = {
        f"model.shop.{name}": {"name": name, "schema": "main", "alias": name, "compiled_code": sql}
        | {"depends_on": {"nodes": ["source.shop.raw.orders"]}, "meta": {"owner": f"{name}-team"}}
        for name, sql in models.items()
    }
    metadata = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json", "project_name": "shop"}
    content = {"metadata": metadata, "nodes": nodes, "sources": {"source.shop.raw.orders": source}}
    (folder / "manifest.json").write_text(json.dumps(content))
    return folder / "manifest.json"


def test_one_notice_at_the_source_names_only_those_who_use_the_column(shop, tmp_path):
    shop.create().create("revenue", days=0).execute("INSERT INTO revenue SELECT * FROM orders")
    del shop.tables["revenue"]
    shop.watch.cover("shop")
    models = {"revenue": "select * from main.orders", "countries": "select country from main.orders"}
    shop.memory.import_file(manifest(tmp_path, **models))
    (notice,) = shop.next_day(CENTS, "INSERT INTO revenue SELECT * FROM orders WHERE {new}")
    assert (notice.entity, notice.owner, notice.quiet) == ("source:shop.raw.orders", "team:ingestion", False)
    assert notice.victims == ["model:shop.revenue"]
    assert [(one.entity, one.owner) for one in notice.affected] == [("model:shop.revenue", "team:revenue-team")]
    assert [(one.entity, one.why) for one in shop.watch.tables()] == [
        ("model:shop.revenue", "inferred"),
        ("source:shop.raw.orders", "as it was named"),
    ]
    # A fault in a column that the broken one does not feed is another fault.
    spoils = "INSERT INTO revenue SELECT * FROM orders WHERE {new}", "UPDATE revenue SET country = '' WHERE {new}"
    assert sorted(one.columns for one in shop.next_day(*spoils, CENTS)) == [["amount"], ["country"]]
    (own,) = (one for one in shop.watch.notices() if one.columns == ["country"])
    assert shop.watch.investigate(own.id).steps[0].entity == "model:shop.revenue"


def test_a_label_that_is_lost_hurts_every_reader_and_one_that_is_renamed_only_its_own(shop, tmp_path):
    models = {"revenue": "select amount from main.orders", "countries": "select country from main.orders"}
    shop.memory.import_file(manifest(tmp_path, **models))
    label = "UPDATE orders SET country = IIF(id % 12 = 0, 'XX', IIF(id % 2, 'DE', 'FR'))"
    shop.create(days=0).execute(*(shop.insert("orders", shop.day(ago), rows=400) for ago in range(15, 0, -1)), label)
    shop.watch.cover("shop")

    def hurt(spoil):
        load = shop.insert("orders", shop.day(0), rows=400)
        (notice,) = shop.next_day(load, label, spoil + " AND country = 'XX'", skip=["orders"])
        return notice.columns, sorted(one.entity.rpartition(".")[2] for one in notice.affected)

    assert hurt("UPDATE orders SET country = 'US' WHERE id >= 7000") == (["country"], ["countries"])
    shop.later(label)
    assert hurt("DELETE FROM orders WHERE id >= 7400") == (["country"], ["countries", "revenue"])


def test_a_dropped_column_is_one_notice_with_the_models_that_it_stops(shop, tmp_path):
    shop.memory.import_file(manifest(tmp_path, revenue="select amount, coupon from main.orders"))
    shop.create(days=9).create("revenue", days=9).watch.cover("shop")
    (notice,) = shop.next_day("ALTER TABLE orders DROP COLUMN coupon", skip=["revenue"])
    assert (notice.entity, notice.victims) == ("source:shop.raw.orders", ["model:shop.revenue"])


def test_a_time_column_that_cannot_be_used_is_named(shop):
    shop.create(days=2, time="TEXT", stamp=lambda time: f"'{time:%m/%d/%Y}'")
    assert shop.watch.cover("shop").tables[0].why == "created_at is empty, or in a format that cannot be read"
    with pytest.raises(watchkeep.InvalidInput, match="orders has no column nope"):
        shop.watch.cover("shop", time_columns={"orders": "nope"})


def test_a_source_that_nothing_reads_is_quiet(shop, tmp_path):
    shop.memory.import_file(manifest(tmp_path))
    shop.create().watch.cover("shop")
    assert shop.next_day(CENTS)[0].why_quiet == "nothing reads it"


def test_a_dry_run_shows_choices_and_queries_and_stores_nothing(shop, cli):
    shop.create(days=7).create("orders_old", days=1).execute("CREATE VIEW recent AS SELECT * FROM orders")
    before = shop.memory.position()
    found = shop.watch.cover("shop", exclude="*_OLD", dry_run=True)
    assert shop.memory.position() == before
    assert found.left_out["main.orders_old"] == "it is excluded" and "view" in found.left_out["main.recent"]
    ((query,),) = (table.queries for table in found.tables)
    assert "`created_at` >= '2026-04-05'" in query and query.endswith("GROUP BY 1")

    cli("watch", "connect", "shop", "sqlite", shop.target)
    printed = cli("watch", "cover", "shop", "--include", "recent", "--time-column", "recent=created_at").out
    assert "Covering 1 table of shop." in printed and "it is not included" in printed
    assert "table:recent" in cli("watch", "tables").out and "main.recent" in cli("watch", "table", "recent").out


def test_each_form_of_time_and_a_local_day(shop):
    forms = {
        "seconds": ("INTEGER", lambda time: int(time.timestamp())),
        "milliseconds": ("", lambda time: int(time.timestamp() * 1000)),
        "keys": ("INTEGER", lambda time: f"{time:%Y%m%d}"),
        "offsets": ("TEXT", lambda time: f"'{time + timedelta(hours=9):%Y-%m-%dT%H:%M:%S}+09:00'"),
        "tokyo": ("TEXT", lambda time: f"'{time - timedelta(hours=9):%Y-%m-%dT%H:%M:%S}Z'"),
    }
    for name, (type, stamp) in forms.items():
        shop.create(name, days=9, time=type, stamp=stamp)
    found = {one.entity: (one.time_column, one.schedule) for one in shop.watch.cover("shop").tables}
    assert found.pop("table:tokyo") == ("created_at", "day, from 15:00 UTC")
    assert set(found.values()) == {("created_at", "day")}
    assert shop.next_day() == []
    assert len(shop.next_day(skip=forms)) == len(forms)


def test_weekly_loads(shop):
    shop.create(days=0, time="DATE", stamp=lambda time: f"'{time:%Y-%m-%d}'")
    shop.execute(*(shop.insert("orders", shop.day(1 + 7 * ago), rows=30) for ago in range(8)))
    assert shop.watch.cover("shop").tables[0].schedule == "week, from Monday"
    assert [len(shop.next_day(skip=["orders"])) for _ in range(7)] == [0] * 6 + [1]


def test_the_budget_goes_to_what_matters_and_later_tables_are_covered(shop):
    shop.create("a", days=1).create("b", days=1)
    shop.memory.graph.state("exposure:board", "depends_on", "table:b")
    found = shop.watch.cover("shop", budget=1)
    assert ([one.entity for one in found.tables], found.waiting) == (["table:b"], ["main.a"])
    shop.create("c", days=1).later()
    shop.later()
    assert [one.entity for one in shop.watch.tables()] == ["table:a", "table:b", "table:c"]


def test_no_value_is_stored_and_a_table_goes_with_its_domain_and_its_erasure(local, clock, tmp_path):
    shop = Shop(local, clock, tmp_path / "shop.db").create(days=9)
    local.graph.put("table:orders", domain="finance")
    local.watch.cover("shop")
    (notice,) = shop.next_day("UPDATE orders SET country = 'Ann Smith', id = 4915112345678 WHERE {new}")
    history = local.watch.table("orders")
    assert "Smith" not in notice.text + history.model_dump_json()
    assert [one.values[-1] for one in history.metrics if one.column == "id" and one.measure == "size"] == [None]
    sales = local.acting_as("sam", role="admin", domains=["sales"])
    assert sales.watch.tables() == [] and sales.watch.notices() == []
    with pytest.raises(watchkeep.Forbidden):
        sales.watch.cover("shop", dry_run=True)
    local.erase("table:orders", reason="a test")
    assert local.watch.tables() == [] and local.watch.notices() == []


def test_uncovering_ends_the_notices(covered):
    (notice,) = covered.next_day(CENTS)
    with pytest.raises(watchkeep.Conflict, match="uncover"):
        covered.watch.disconnect("shop")
    covered.watch.uncover("shop")
    assert covered.later() == [] and covered.ending(notice) == "the table is no longer covered"


def test_a_warehouse_that_stays_out_of_reach_is_a_notice(shop):
    shop.create(days=1).watch.cover("shop")
    shop.target.rename(moved := shop.target.with_suffix(".moved"))
    told = [shop.clock.advance(hours=2) and shop.watch.run().notices for _ in range(3)]
    assert [[(one.entity, one.quiet) for one in each] for each in told] == [[], [], [("warehouse:shop", False)]]
    moved.rename(shop.target)
    assert shop.later() == []


def assert_covered(shop, broken):
    """A table that cannot be read stops no other, and its error quotes no value."""
    shop.create(days=8).create("texts", days=8, time="TEXT").execute(broken)
    found = shop.watch.cover("shop", include=["orders", "texts", "broken"])
    assert [(one.time_column, one.loads) for one in found.tables] == [("created_at", 7)] * 2
    assert len(found.degraded) == 1 and "example.com" not in found.model_dump_json()
    shop.execute("DROP VIEW broken")
    (notice,) = shop.next_day(CENTS)
    assert notice.text.startswith("amount is about 100 times")


BROKEN = "CREATE VIEW broken AS SELECT CAST(email AS INTEGER) AS n FROM orders"


def test_duckdb(shop, tmp_path):
    duckdb = pytest.importorskip("duckdb")
    assert_covered(Shop(shop.memory, shop.clock, tmp_path / "shop.duckdb", "duckdb", duckdb.connect), BROKEN)


def test_postgresql(shop, new_target):
    schema = new_target("postgres").rpartition("=")[2]
    import psycopg

    url = f"{postgres.URL}?options=-csearch_path%3D{schema}"
    there = Shop(shop.memory, shop.clock, url, "postgresql", psycopg.connect)
    there.execute(f"CREATE SCHEMA IF NOT EXISTS {schema}")
    assert_covered(there, BROKEN)

    role = f"{schema}_reader"
    there.execute(f"CREATE ROLE {role}", f"GRANT USAGE ON SCHEMA {schema} TO {role}")
    try:
        there.execute(f"GRANT SELECT ON orders TO {role}", "ALTER TABLE orders ADD props JSONB, ADD tags TEXT[]")
        shop.watch.uncover("shop")
        shop.watch.connect("shop", "postgresql", f"{url}%20-crole%3D{role}")
        found = shop.watch.cover("shop", include=[f"{schema}.orders", f"{schema}.texts"])
        assert [name.rpartition(".")[2] for name, why in found.left_out.items() if "may read" in why] == ["texts"]
        told = there.later(f"REVOKE SELECT ON orders FROM {role}")
        assert any("may no longer be read" in notice.text for notice in told)
    finally:
        there.execute(f"DROP OWNED BY {role}", f"DROP ROLE {role}")


def test_a_mistyped_driver_is_refused_and_a_relative_path_is_pinned(shop):
    with pytest.raises(watchkeep.InvalidInput, match="no driver 'sqllite'; did you mean sqlite"):
        shop.watch.connect("other", "sqllite", "shop.db")
    shop.watch.connect("other", "sqlite", "shop.db")
    assert shop.watch.connections()[0].target == str(Path("shop.db").absolute())


def test_a_query_of_ones_own_gives_a_number(shop):
    shop.create(days=1)

    def ask(query):
        shop.watch.monitor("mine", "shop", "table:orders", query=query)
        return shop.watch.poll("mine")[0].problems

    assert ask("SELECT COUNT(DISTINCT country) FROM orders WHERE coupon <> 'DROP; INTO';") == []
    assert [one.value for one in shop.watch.readings("table:orders", "mine")] == [3]
    assert ask("SELECT email FROM orders") == ["the query must give one row with one number, and gave something else"]
    for query in "DELETE FROM orders", "SELECT 1; DROP TABLE orders", "WITH d AS (DELETE FROM orders) SELECT 1":
        with pytest.raises(watchkeep.InvalidInput, match="one SELECT"):
            ask(query)
