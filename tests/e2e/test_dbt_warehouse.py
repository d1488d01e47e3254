"""A real dbt-duckdb project through weeks of loads, one of which turns euros into cents and passes every dbt test."""

import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

import watchkeep
from tests.support.warehouse import Shop
from tests.watch.notices.conftest import hook  # noqa: F401

DBT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "watchkeep-tests/dbt/bin/dbt"
PROJECT = {
    "dbt_project.yml": "{name: shop, profile: shop, models: {+materialized: table}}",
    "profiles.yml": "shop: {target: prod, outputs: {prod: {type: duckdb, path: shop.duckdb}}}",
    "models/stg_orders.sql": "select id, amount, country, created_at from {{ source('raw', 'orders') }}",
    "models/revenue.sql": "select created_at::date as day, sum(amount) total from {{ ref('stg_orders') }} group by 1",
    "models/countries.sql": "select country, count(*) as orders from {{ ref('stg_orders') }} group by 1",
    "models/schema.yml": """
sources:
  - name: raw
    schema: main
    tables: [{name: orders, config: {loaded_at_field: created_at, meta: {owner: ingestion}}}]
models:
  - name: stg_orders
    columns: [{name: id, data_tests: [unique, not_null]}, {name: amount, data_tests: [not_null]}]
exposures:
  - {name: board_pack, type: dashboard, owner: {name: finance}, depends_on: ["ref('revenue')"]}
  - {name: world_map, type: dashboard, owner: {name: marketing}, depends_on: ["ref('countries')"]}
""",
}


@pytest.fixture
def build(tmp_path):
    if not DBT.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("dbt is not installed; run .ci/install-dbt")
    (tmp_path / "models").mkdir()
    for name, text in PROJECT.items():
        (tmp_path / name).write_text(text)

    def run():
        command = [DBT, "build", "--profiles-dir", ".", "--no-send-anonymous-usage-stats", "--no-version-check"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == 0 and "WARN=0 ERROR=0" in done.stdout, done.stdout
        return tmp_path / "target"

    return run


def test_a_change_of_unit_is_one_notice_on_the_source(build, clock, tmp_path, hook):  # noqa: F811
    import duckdb

    clock.now = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)  # dbt dates its files by the real one
    with watchkeep.open(tmp_path / "store.db", embedder=None, clock=clock) as mem:
        shop = Shop(mem, clock, tmp_path / "shop.duckdb", "duckdb", duckdb.connect).create(days=28)
        mem.import_file(build() / "manifest.json")
        assert len(mem.watch.cover("shop").tables) == 4
        mem.watch.route("team:ingestion", url="env:DATA")
        mem.watch.route(url="env:FALLBACK")

        def days(count, factor=1):
            for _ in range(count):
                clock.advance(days=1)
                shop.execute(shop.insert("orders", shop.day(), factor=factor))
            build()
            return shop.look()

        assert [days(1), days(3), days(1)] == [[]] * 3
        (notice,) = days(1, factor=100)
        assert (notice.entity, notice.columns, notice.quiet) == ("source:shop.raw.orders", ["amount"], False)
        assert set(notice.victims) == {"model:shop.stg_orders", "model:shop.revenue"}
        assert {one.entity for one in notice.affected} == {*notice.victims, "exposure:shop.board_pack"}
        (message,) = hook.texts("data")
        assert "amount is about 100 times its usual size" in message and "Hurts: board_pack" in message
        assert "world_map" not in message and "countries" not in message

        shop.execute("UPDATE orders SET amount = amount / 100 WHERE amount > 500")
        assert days(1) == [] and shop.ending(notice) is None
        shop.later()
        assert len(hook.requests) == 2 and "Recovered" in hook.texts("data")[1]
