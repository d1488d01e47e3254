import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

import watchkeep
from tests.support import postgres
from watchkeep.watch.monitors.settings import could_fill

ORDERS = [
    'CREATE TABLE "Order Lines" (loaded_at TIMESTAMP)',
    """INSERT INTO "Order Lines" VALUES ('2026-06-01 09:00:00'), ('2026-05-01 00:00:00'), (NULL)""",
]


def execute(database, *statements):
    with closing(database):
        for statement in statements:
            database.execute(statement)
        database.commit()


@pytest.fixture
def shop(tmp_path):
    execute(sqlite3.connect(tmp_path / "shop #1.db"), *ORDERS)
    return tmp_path / "shop #1.db"


def probe(memory, table='"Order Lines"', **options):
    memory.watch.monitor("lines", "shop", "table:lines", table=table, **options)
    (polled,) = memory.watch.poll("lines")
    return polled


def assert_probed(memory, table='"Order Lines"'):
    assert probe(memory, table, updated_column="loaded_at", max_age="2h").problems == []
    assert [(one.metric, one.latest.time.hour, one.latest.value) for one in memory.watch.baselines()] == [
        ("row_count", 12, 3),
        ("updates", 9, 1),
    ]
    assert [(one.status, one.message) for one in memory.watch.checks()] == [("fail", "the newest row is 3 hours old")]


def test_sqlite(mem, shop):
    mem.watch.connect("shop", "sqlite", str(shop))
    assert_probed(mem)


def test_duckdb(local, tmp_path):
    execute(pytest.importorskip("duckdb").connect(tmp_path / "shop.duckdb"), *ORDERS)
    local.watch.connect("shop", "duckdb", str(tmp_path / "shop.duckdb"))
    assert_probed(local, 'shop.main."Order Lines"')


def test_any_driver_by_its_module_with_options_by_reference(local, shop, tmp_path):
    (tmp_path / "where").write_text(f"{shop}\n")
    local.watch.connect("shop", "sqlite3.dbapi2", options={"database": f"file:{tmp_path / 'where'}"})
    assert_probed(local)


def test_postgresql_is_read_and_cannot_be_written(local, new_target, monkeypatch):
    schema = new_target("postgres").rpartition("=")[2]
    import psycopg

    execute(
        psycopg.connect(postgres.URL),
        f"CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = {schema}; CREATE SEQUENCE tickets",
        "CREATE VIEW sly AS SELECT 1 WHERE nextval('tickets') > 0",
        *ORDERS,
    )
    monkeypatch.setenv("SHOP_URL", postgres.URL)
    local.watch.connect("shop", "postgresql", "env:SHOP_URL")
    assert_probed(local, f'{schema}."Order Lines"')
    assert "read-only transaction" in probe(local, f"{schema}.sly").problems[0]


def test_a_table_that_stops_being_loaded_falls_silent(local, clock, shop):
    local.watch.connect("shop", "sqlite", str(shop))
    for _ in range(8):
        execute(sqlite3.connect(shop), f"""INSERT INTO "Order Lines" VALUES ('{clock.advance(hours=6)}')""")
        probe(local, updated_column="loaded_at")
    last = clock.now
    while not local.watch.deviations(metric="updates") and clock.advance(hours=1) < last + timedelta(days=1):
        local.watch.poll()
    assert local.watch.deviations()[0].summary == "no updates for 11 hours, where the usual gap is 6 hours"


def test_a_missing_file_or_table_is_reported_and_not_made(local, shop, tmp_path):
    local.watch.connect("shop", "sqlite", str(shop))
    assert probe(local, "orders").problems == ["cannot read orders: no such table: orders"]
    local.watch.connect("shop", "sqlite", str(tmp_path / "typo.db"))
    assert "unable to open" in probe(local).problems[0]
    assert not (tmp_path / "typo.db").exists()


@pytest.mark.parametrize("table", ["a; DROP TABLE a", "a--", '"a" "b"', "(SELECT 1)", "f()", '"a\\"', "`a;b`", "a..b"])
def test_a_table_is_a_name_and_nothing_more(local, shop, table):
    local.watch.connect("shop", "sqlite", str(shop))
    with pytest.raises(watchkeep.InvalidInput, match="not a SQL name"):
        probe(local, table)


@pytest.mark.parametrize(
    "given",
    [
        {"target": "postgresql://ops:hunter2@db.example/shop"},
        {"target": "host=db.example password=hunter2"},
        {"password": "hunter2"},
        {"options": {"passwd": "hunter2"}},
    ],
)
def test_a_literal_secret_is_refused_and_not_repeated(local, given):
    with pytest.raises(watchkeep.InvalidInput, match="env:NAME or file:PATH") as refusal:
        local.watch.connect("shop", "postgresql", **given)
    assert "hunter2" not in str(refusal.value)


def test_only_an_admin_names_a_connection(mem, shop):
    with pytest.raises(watchkeep.Forbidden):
        mem.acting_as("ann", role="operator").watch.connect("shop", "sqlite", str(shop))


def noticed(memory):
    return sorted((notice.entity, notice.kind) for notice in memory.watch.run().notices)


def test_a_stale_notice_follows_its_monitor_and_ends_with_it(mem, shop):
    mem.watch.connect("shop", "sqlite", str(shop))
    options = {"table": '"Order Lines"', "updated_column": "loaded_at", "max_age": "2h"}
    mem.watch.monitor("lines", "shop", "table:typo", **options)
    assert noticed(mem) == [("table:typo", "stale")]
    mem.watch.monitor("lines", "shop", "table:lines", **options)
    assert noticed(mem) == [("table:lines", "stale")]
    mem.watch.monitor("lines", "shop", "table:lines", **options, every="2h")
    assert mem.watch.run().resolved == []
    mem.watch.unmonitor("lines")
    assert noticed(mem) == []
    assert mem.watch.checks() == []


def test_only_the_series_of_a_removed_monitor_may_fall_silent(local, clock, shop):
    local.watch.connect("shop", "sqlite", str(shop))
    for name in "gone", "fed":
        local.watch.monitor(name, "shop", f"table:{name}", table='"Order Lines"')
    for _ in range(72):
        clock.advance(hours=1)
        local.watch.poll()
        local.watch.observe("table:other", "row_count", [(clock.now, 3)])
    local.watch.unmonitor("gone")
    local.watch.unmonitor("fed")
    clock.advance(hours=1)
    local.watch.observe("table:fed", "row_count", [(clock.now, 3)])
    clock.advance(hours=12)
    assert noticed(local) == [("table:fed", "silence"), ("table:other", "silence")]


@pytest.mark.parametrize(
    ("template", "text", "expected"),
    [
        ("service:{job}", "service:cart", True),
        ("service:{job}", "db:cart", False),
        ("table:a[1]*", "table:a[1]*", True),
        ("table:a[1]*", "table:a1", False),
        ("{__name__}", "errors", True),
    ],
)
def test_what_a_template_could_have_fed(template, text, expected):
    assert could_fill(template, text) is expected


def test_the_commands(cli, shop):
    assert cli("watch", "connect", "shop", "sqlite", shop).out == "Saved the connection shop.\n"
    assert "one SELECT" in cli("watch", "monitor", "lines", "shop", "table:lines", "--query", "up").err
    cli("watch", "monitor", "lines", "shop", "table:lines", "--table", '"Order Lines"', "--every", "1d")
    assert "never" in cli("watch", "monitors").out
    assert cli("watch", "poll", "--json").json()["items"] == [{"name": "lines", "points": 1, "problems": []}]
    assert (cli("watch", "unmonitor", "lines").code, cli("watch", "disconnect", "shop").code) == (0, 0)
    assert "No connections" in cli("watch", "connections").out


def test_the_command_warns_of_an_entity_that_nothing_else_names(cli, shop):
    cli("watch", "connect", "shop", "sqlite", shop)
    cli("graph", "state", "model:revenue", "depends_on", "table:lines")
    monitor = ("watch", "monitor", "--table", '"Order Lines"', "lines", "shop")
    assert "nothing else is known of table:liens" in cli(*monitor, "table:liens").err
    assert cli(*monitor, "table:lines").err == ""


@pytest.mark.parametrize("value", [20260301, 1772323200, 1772323200000, "'2026-03-01'"])
def test_each_form_of_time_is_read(local, shop, value):
    execute(sqlite3.connect(shop), f"CREATE TABLE days AS SELECT {value} AS day")
    local.watch.connect("shop", "sqlite", str(shop))
    assert probe(local, "days", updated_column="day").problems == []
    assert local.watch.readings("table:lines", "updates")[0].time.isoformat() == "2026-03-01T00:00:00+00:00"


def test_the_command_passes_a_timeout_as_a_number(cli, shop):
    cli("watch", "connect", "shop", "sqlite", shop, "--option", "timeout=5")
    cli("watch", "monitor", "lines", "shop", "table:lines", "--table", '"Order Lines"')
    assert cli("watch", "poll", "--json").json()["items"] == [{"name": "lines", "points": 1, "problems": []}]
