import pytest

import watchkeep
from watchkeep.core.errors import NotFound
from watchkeep.core.ids import record_id


def statuses(memory, *about, **options):
    return [(one.name, one.status) for one in memory.watch.checks(about, **options)]


def test_the_latest_result_is_the_latest_in_time(mem):
    mem.watch.check("model:a", "unique", "fail", message="3 rows", occurred_at="2026-03-02")
    position = mem.position()
    mem.watch.check("model:a", "unique", "pass", occurred_at="2026-03-03")
    mem.watch.check("model:a", "unique", "warn", occurred_at="2026-03-01")
    assert statuses(mem) == [("unique", "pass")]
    assert statuses(mem, at="2026-03-01T12:00") == [("unique", "warn")]
    assert mem.watch.checks(known_at=position)[0].message == "3 rows"
    assert statuses(mem, "model:a", since="2026-03-02") == [("unique", "fail"), ("unique", "pass")]


def test_a_result_is_stored_once_for_each_run(mem, clock):
    assert mem.watch.check("model:a", "run", "error", run="r1").id
    clock.advance(hours=1)
    assert mem.watch.check("model:a", "run", "error", run="r1").id is None
    assert mem.watch.check("model:a", "run", "error", run="r2").id
    assert mem.watch.check("model:a", "run", "error").id is None


def test_retracting_a_result_brings_back_the_one_before(mem, clock):
    mem.watch.check("model:a", "unique", "fail")
    wrong = mem.watch.check("model:a", "unique", "pass", occurred_at=clock.advance(hours=1))
    mem.annotate(wrong.id, "retracted", reason="it ran on the wrong schema")
    assert statuses(mem) == [("unique", "fail")]


def test_erasing_a_result_does_not(mem, clock):
    mem.watch.check("model:a", "unique", "fail")
    mem.erase(mem.watch.check("model:a", "unique", "pass", occurred_at=clock.advance(hours=1)).id, reason="private")
    assert statuses(mem) == []


def test_changes_are_listed_by_time_and_stored_once(mem, clock):
    mem.watch.change("service:a", "Deploy", "1.4", details={"commit": "9f2c"}, key="d-17")
    mem.watch.change("service:a", "config", occurred_at="2026-03-01")
    clock.advance(hours=1)
    assert mem.watch.change("service:a", "deploy", "1.4", key="d-17").id is None
    assert mem.watch.change("service:a", "config", occurred_at="2026-03-01").id is None
    assert [(one.kind, one.details) for one in mem.watch.changes()] == [("config", {}), ("deploy", {"commit": "9f2c"})]
    assert len(mem.watch.changes("service:a", since="2026-04-01")) == len(mem.watch.changes(at="2026-04-01")) == 1


def test_feeds_follow_their_entity_out_of_sight(mem):
    sender = mem.acting_as("ci", role="ingest")
    sender.watch.check("model:pay", "unique", "fail")
    sender.watch.change("model:pay", "schema")
    outsider = mem.acting_as("bot", role="agent", domains=["shop"])
    assert len(outsider.watch.checks()) == len(outsider.watch.changes()) == 1
    mem.graph.put("model:pay", domain="finance")
    assert len(outsider.watch.checks()) == len(outsider.watch.changes()) == 0
    with pytest.raises(watchkeep.Forbidden):
        sender.watch.checks()


def test_the_commands(cli):
    for day in range(1, 26):
        stored = cli("watch", "observe", "table:a", "rows", 100 + day % 3, "--occurred-at", f"2026-03-{day:02}")
    assert stored.out.startswith("Stored. Normal: expected ")
    assert "Deviates" in cli("watch", "observe", "table:a", "rows", 0, "--occurred-at", "2026-03-26").out
    assert "covers lateness on Mondays (UTC)" in cli("watch", "expect", "table:a", "Slow", "--late", "--day", "mon").out
    assert "rows dropped to 0, where about 101 is normal" in cli("watch", "deviations", "--at", "2026-03-26").out
    assert cli("watch", "tune", "table:a", "rows", 2, "--json").json()["sensitivity"] == 2
    assert cli("watch", "baselines", "--json").json()["items"][0]["points"] == 26
    assert "deviates" in cli("watch", "readings", "table:a", "rows", "--since", "2026-03-26").out
    assert "Slow" in cli("watch", "expectations").out
    cli("watch", "check", "table:a", "unique", "fail", "--message", "3 rows")
    cli("watch", "change", "table:a", "schema", "--detail", "added=note")
    assert "3 rows" in cli("watch", "checks").out
    assert cli("watch", "changes", "--json").json()["items"][0]["details"] == {"added": "note"}


@pytest.mark.parametrize("spelling", ["service:payments_api", "service:Payments-API"])
def test_a_change_reaches_the_entity_that_an_alert_would(local, spelling):
    local.graph.put("component:payments-api")
    local.watch.change(spelling, "deploy")
    assert [one.entity for one in local.watch.changes()] == ["component:payments-api"]


def test_what_one_domain_says_of_a_shared_entity_stays_in_that_domain(local):
    local.graph.put("service:shared")
    hr = local.acting_as("hanna", role="operator", domains=["hr"]).watch
    hr.change("service:shared", "config", "layoff payroll")
    hr.expect("service:shared", "layoff payroll", late=True)
    other = local.acting_as("bot", role="agent", domains=["eng"]).watch
    assert [(len(one.changes()), len(one.expectations())) for one in (hr, local.watch, other)] == [
        (1, 1),
        (1, 1),
        (0, 0),
    ]


def test_a_shared_entitys_check_fails_for_all_and_its_message_stays_in_its_domain(local, clock):
    local.graph.state("model:shared", "owned_by", "team:data")
    local.watch.route("team:data", url="env:DATA")
    hr = local.acting_as("hanna", role="agent", domains=["hr"])
    other = local.acting_as("sam", role="operator", domains=["eng"])
    for _ in range(2):
        hr.watch.check("model:shared", "run", "error", kind="run", message="layoff payroll", run="1")
    message_id = record_id(local.position())
    assert "layoff" in hr.history(message_id).model_dump_json()
    with pytest.raises(NotFound):
        other.history(message_id)
    for reader, message in (hr, "layoff payroll"), (local, "layoff payroll"), (other, None):
        for found in reader.watch.checks(), reader.watch.checks("model:shared", since="2020-01-01"):
            assert [(one.status, one.message) for one in found] == [("error", message)]
    for _ in range(2):
        local.watch.run()
        clock.advance(minutes=5)
    assert [one.owner for one in other.watch.notices()] == ["team:data"]
    assert [one.action for one in other.watch.proposals(state="any")] == ["route"]
    assert "layoff" not in other.watch.notices().model_dump_json() + other.history("model:shared").model_dump_json()


def test_a_shared_series_is_tuned_for_all_and_the_reason_stays_in_its_domain(local):
    local.watch.observe("model:shared", "rows", [("2026-01-01", 1)])
    hr = local.acting_as("hanna", role="operator", domains=["hr"])
    other = local.acting_as("sam", role="operator", domains=["eng"])
    hr.watch.tune("model:shared", "rows", 0.5, reason="layoff payroll")
    assert [one.sensitivity for one in other.watch.baselines()] == [0.5]
    assert ["layoff" in reader.history("model:shared").model_dump_json() for reader in (hr, other)] == [True, False]
