import json
import sqlite3
from datetime import timedelta

import pytest

MODEL, SOURCE = "model.shop.orders", "source.shop.raw.orders"
POSITIVE, NEGATIVE = (f"test.shop.holds_orders_amount___0.{digest}" for digest in ("9465bb6db9", "edab732676"))
HOOK, FUNCTION = "operation.shop.shop-on-run-start-0", "function.shop.to_cents"


@pytest.fixture
def dbt(local, clock, tmp_path):
    """Imports an hour later a manifest of `nodes`, by default those with results, and the results."""

    def load(name, schema, origin, **body):
        version = f"https://schemas.getdbt.com/dbt/{schema}.json"
        metadata = {"dbt_schema_version": version, "generated_at": clock().isoformat(), "project_name": "shop"}
        (tmp_path / name).write_text(json.dumps({"metadata": metadata, **body}))
        return local.import_file(tmp_path / name, origin=origin)

    def run(results, nodes=None, *, origin=None, rule=True, seconds=2, **args):
        clock.advance(hours=1)
        reads = {"test": [MODEL], "model": [FUNCTION] if FUNCTION in results else []}
        listed = {
            key: {"name": key.split(".")[2], "depends_on": {"nodes": reads.get(key.split(".")[0], [])}}
            for key in {MODEL, *(results if nodes is None else nodes)} - {SOURCE}
        }
        source = {"name": "orders", "source_name": "raw", "freshness": {"error_after": {"count": 1}} if rule else {}}
        load("manifest.json", "manifest/v12", origin, nodes=listed, sources={SOURCE: source})
        clock.advance(seconds=5)
        rows = [{"unique_id": key, "status": status, "execution_time": seconds} for key, status in results.items()]
        schema = "sources/v3" if SOURCE in results else "run-results/v6"
        return load("results.json", schema, origin, results=rows, args={"which": "build", **args})

    return run


def failing(memory):
    return sorted((one.entity, one.name) for one in memory.watch.checks() if one.status in ("fail", "error"))


def test_tests_that_differ_only_in_their_hash_keep_their_own_results(local, dbt):
    dbt({POSITIVE: "pass", NEGATIVE: "fail"})
    dbt({NEGATIVE: "fail", POSITIVE: "pass"})
    assert failing(local) == [("model:shop.orders", "holds_orders_amount___0 (edab732676)")]
    dbt({NEGATIVE: "pass", POSITIVE: "pass"})
    assert (failing(local), len(local.watch.checks())) == ([], 2)


@pytest.mark.parametrize("key", [POSITIVE, HOOK])
def test_a_check_ends_when_it_leaves_the_manifest_and_not_before(local, clock, dbt, key):
    began = clock()
    dbt({key: "error"})
    dbt({MODEL: "success"}, [key])
    dbt({}, [], origin="development")
    (notice,) = local.watch.run().notices
    before = clock()
    dbt({MODEL: "success"})
    assert (failing(local), local.watch.run().resolved) == ([], [notice.id])
    assert "error" in [one.status for one in local.watch.checks(notice.entity, at=before)]
    assert [one.status for one in local.watch.checks(notice.entity, since=began) if one.name != "run"] == ["error"]
    dbt({key: "error"})
    assert len(failing(local)) == 1
    assert local.ledger.verify(deep=True).ok


@pytest.mark.parametrize("key", [MODEL, POSITIVE, SOURCE])
def test_a_pass_under_one_origin_resolves_nothing_under_another(local, dbt, key):
    dbt({key: "error"})
    production = failing(local)
    dbt({key: "error"}, origin="eu")
    dbt({key: "pass"}, origin="eu")
    assert failing(local) == production != []
    dbt({key: "pass"})
    assert [one.status for one in local.watch.checks()] == ["pass", "pass"]


@pytest.mark.parametrize("origin", ["dev", "shop-dev", "pr-1234", "CI"])
def test_a_development_run_raises_no_notice_and_gives_no_sample(local, dbt, origin):
    dbt({MODEL: "success"})
    for results in ({MODEL: "success"}, {MODEL: "error"}, {SOURCE: "error"}):
        assert "development run" in repr(dbt(results, origin=origin))
    assert (local.watch.run().notices, [one.points for one in local.watch.baselines()]) == ([], [1])


@pytest.mark.parametrize("origin", [None, "ci-prod", "devices"])
def test_a_target_called_dev_may_be_production(local, dbt, origin):
    dbt({MODEL: "error"}, origin=origin, target="dev")
    assert len(local.watch.run().notices) == 1


def test_a_failure_is_kept_though_its_duration_is_no_number(local, dbt):
    dbt({MODEL: "error"}, seconds="n/a")
    assert failing(local) == [("model:shop.orders", "run")]


def test_a_clock_that_was_set_ahead_hides_no_later_failure(local, clock, dbt):
    dbt({MODEL: "success"})
    clock.advance(days=3650)
    dbt({MODEL: "success"})
    clock.advance(days=-3650)
    local.watch.check("model:shop.orders", "run", "error", kind="run")
    assert failing(local) == [("model:shop.orders", "run")]


def test_a_test_moves_from_its_project_to_its_model(local, dbt):
    dbt({POSITIVE: "fail"}, [])
    assert failing(local) == [("project:shop", "holds_orders_amount___0")]
    dbt({POSITIVE: "pass"})
    assert [(one.entity, one.status) for one in local.watch.checks()] == [("model:shop.orders", "pass")]


def test_a_failed_function_has_its_models_for_victims(local, dbt):
    dbt({FUNCTION: "error", MODEL: "skipped"})
    (notice,) = local.watch.run().notices
    assert (notice.entity, notice.victims) == ("function:shop.to_cents", ["model:shop.orders"])


def test_a_failed_hook_is_not_quiet(local, dbt):
    dbt({HOOK: "error", MODEL: "skipped"})
    (notice,) = local.watch.run().notices
    assert (notice.entity, notice.quiet) == ("project:shop", False)
    assert "shop-on-run-start-0" in notice.text


@pytest.mark.parametrize(
    ("status", "args"),
    [
        ("success", {"empty": True}),
        ("success", {"sample": {"start": "2026-01-01"}}),
        ("success", {"which": "compile"}),
        ("success", {"which": "clone"}),
        ("reused", {}),
        ("no-op", {}),
    ],
)
def test_what_built_nothing_real_resolves_nothing_and_gives_no_sample(local, dbt, status, args):
    dbt({MODEL: "error"})
    dbt({MODEL: status}, **args)
    assert (failing(local), local.watch.baselines()) == ([("model:shop.orders", "run")], [])


@pytest.mark.parametrize("dbt_first", [True, False])
def test_freshness_from_dbt_and_from_each_monitor_stands_apart(local, clock, dbt, tmp_path, dbt_first):
    entity = "source:shop.raw.orders"
    with sqlite3.connect(tmp_path / "warehouse.db") as warehouse:
        for table, age in (("orders", 0), ("archive", 9)):
            warehouse.execute(f"CREATE TABLE {table} AS SELECT ? AS at", [(clock() - timedelta(days=age)).isoformat()])
    warehouse.close()
    dbt({SOURCE: "error"} if dbt_first else {})
    local.watch.connect("warehouse", "sqlite", str(tmp_path / "warehouse.db"))
    for table in ("archive", "orders"):
        local.watch.monitor(table, "warehouse", entity, table=table, updated_column="at", max_age="1d")
    local.watch.poll()
    dbt({SOURCE: "error"})
    local.watch.poll()
    names = ["freshness", "freshness (monitor archive)" if dbt_first else "freshness (from dbt)"]
    assert failing(local) == [(entity, name) for name in names]
    series = {one.metric for one in local.watch.baselines()}
    assert series == {"row_count", "updates", "row_count (orders)", "updates (orders)"}
    local.watch.unmonitor("archive")
    local.watch.unmonitor("orders")
    assert len(failing(local)) == len(local.watch.run().notices) == 1
    dbt({}, rule=False)
    assert failing(local) == []
