import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.watch.notices.helpers import assert_settled, chain, entities, fail, feed, steady
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from watchkeep.episodes.models import Cause


@pytest.fixture
def project(local, clock, shared):
    clock.now = datetime(2026, 12, 25, 12, tzinfo=UTC)
    folder = shared / "formats/dbt/v12_captured_failures"
    local.import_file(folder)
    local.watch.run()
    return folder


def test_a_dbt_run_is_reported_most_consequential_first(local, project):
    notices = local.watch.notices()
    assert [(notice.entity.rpartition(".")[2], notice.kind) for notice in notices] == [
        ("stg_payments", "error"),
        ("stg_orders", "failure"),
        ("raw_payments", "stale"),
        ("raw_empty", "stale"),
        ("raw_customers", "warning"),
        ("stg_customers", "warning"),
        ("raw_missing", "unchecked"),
    ]
    assert notices[0].victims == ["model:shop.revenue", "exposure:shop.board_dashboard"]
    assert (notices[5].owner, notices[5].owner_of) == ("team:Growth", "model:shop.stg_customers")
    assert notices[3].owner is None
    assert_settled(local)


@pytest.mark.parametrize("pass_between", [False, True])
def test_the_next_failure_is_diagnosed_from_the_last(local, clock, project, tmp_path, pass_between):
    first = local.watch.notices()[0]
    incident = local.watch.escalate(first.id)
    cause = Cause(entity="source:shop.raw.raw_payments", fault="renamed_column")
    local.episodes.close(incident.id, "succeeded", cause=cause, fix="select amount as amount_cents")
    if pass_between:
        assert first.entity not in entities(local.watch.run().notices)
        assert_settled(local)
    clock.advance(days=1)
    shutil.copytree(project, tmp_path / "next")
    for path in (tmp_path / "next").glob("*.json"):
        artifact = json.loads(path.read_text().replace("2026-12-25T", "2026-12-26T"))
        artifact["metadata"]["invocation_id"] = "the-next-run"
        path.chmod(0o600)
        path.write_text(json.dumps(artifact))
    local.import_file(tmp_path / "next")

    done = local.watch.run()
    assert done.raised == [done.notices[0].id] != [first.id]
    lead = local.watch.notice(done.raised[0]).diagnosis.hypotheses[0]
    assert (lead.cause, lead.fix) == (cause, "select amount as amount_cents")


def test_deviations_along_a_path_are_one_notice_that_resolves_on_recovery(mem, clock):
    chain(mem, "model:a", "model:unwatched", "model:b", "model:c")
    for name in "abc":
        steady(mem, clock, f"model:{name}")
    assert mem.watch.run().notices == []

    (notice,) = feed(mem, clock, a=10, b=10, c=10).notices
    assert (notice.entity, notice.victims) == ("model:a", ["model:b", "model:c"])
    assert mem.watch.notice(notice.effects[0].id).notice.id == notice.id
    assert entities(mem.watch.notices("model:c")) == ["model:a"]
    before = mem.watch.notices()

    done = feed(mem, clock, a=100, b=100, c=100)
    assert done.notices == [] and len(done.resolved) == 3
    assert [(one.id, len(one.victims)) for one in mem.watch.notices(state="resolved")] == [(notice.id, 2)]
    assert mem.watch.notices(at=before.at, known_at=before.position) == before


def test_a_spike_between_two_passes_is_recorded_as_resolved(mem, clock):
    steady(mem, clock, "model:a")
    mem.watch.run()
    start = clock.now
    clock.advance(hours=2)
    mem.watch.observe("model:a", "rows", [(start + timedelta(hours=1), 500), (clock.now, 100)])
    assert mem.watch.run().notices == []
    assert [one.kind for one in mem.watch.notices(state="resolved")] == ["spike"]
    assert_settled(mem)


def test_a_deviation_that_grows_keeps_its_notice_and_scores_higher(mem, clock):
    steady(mem, clock, "model:a")
    (first,) = feed(mem, clock, a=106).notices
    (later,) = feed(mem, clock, a=900).notices
    assert later.id == first.id and later.score > first.score and "900" in later.text


def test_a_cycle_has_one_origin_and_a_failure_keeps_its_own_notice(mem, clock):
    chain(mem, "service:a", "service:b", "service:c", "service:d", "service:e", "service:a", "job:report")
    for name in "cdeab":
        mem.episodes.open("Slow", about=f"service:{name}", kind="alert")
        clock.advance(seconds=1)
    fail(mem, "job:report")
    assert sorted(entities(mem.watch.run().notices)) == ["job:report", "service:c"]


def test_an_old_deviation_upstream_does_not_swallow_a_new_one(mem, clock):
    chain(mem, "service:db", "service:api")
    mem.episodes.open("DiskFilling", about="service:db", kind="alert")
    mem.watch.run()
    clock.advance(days=3)
    mem.episodes.open("Errors", about="service:api", kind="alert")
    assert entities(mem.watch.run().notices) == ["service:db", "service:api"]


def test_a_failed_run_that_is_next_skipped_has_not_recovered(mem, clock):
    for status, remaining in (("error", 1), ("skipped", 1), ("pass", 0)):
        clock.advance(hours=1)
        fail(mem, "model:a", status)
        assert len(mem.watch.run().notices) == remaining


def test_every_factor_is_shown_and_the_weights_are_settings(mem):
    chain(mem, "model:used", "exposure:board")
    mem.graph.put("model:vital", criticality=1)
    for name in ("used", "vital", "idle"):
        fail(mem, f"model:{name}")
    notices = mem.watch.run().notices
    assert entities(notices) == ["model:used", "model:vital", "model:idle"]
    weights = mem.watch.settings().weights
    assert notices[0].score == pytest.approx(sum(weights[f] * v for f, v in notices[0].factors.items()), abs=1e-4)
    assert notices[0].reasons["use_cases"] == "exposure:board lies downstream"

    mem.watch.configure(weights={"criticality": 5})
    assert mem.watch.notices()[0].entity == "model:vital"
    for bad in ({"luck": 1}, {"size": -1}, dict.fromkeys(weights, 0)):
        with pytest.raises(InvalidInput):
            mem.watch.configure(weights=bad)


def test_what_came_often_and_led_to_nothing_scores_lower(mem, clock):
    for _ in range(3):
        for status in ("error", "pass"):
            for entity in ("model:noisy", "model:telling"):
                fail(mem, entity, status)
            mem.watch.run()
            clock.advance(hours=1)
        mem.episodes.open("Wrong totals", about="model:telling")
        clock.advance(days=2)
    for entity in ("model:noisy", "model:telling"):
        fail(mem, entity)
    telling, noisy = mem.watch.run().notices
    assert (telling.factors["history"], noisy.factors["history"]) == (0.8, 0.2)
    assert "came before an incident 3 times of 3" in telling.effects[0].text
    assert noisy.reasons["history"] == "seen 3 times before, and none led to an incident"


def test_the_owner_is_today_s_or_the_nearest(mem, clock):
    chain(mem, "source:a", "model:b", "model:c")
    mem.graph.state("model:c", "owned_by", "team:far")
    fail(mem, "source:a")
    assert mem.watch.run().notices[0].owner_of == "model:c"
    mem.graph.state("source:a", "owned_by", "team:near")
    assert mem.watch.notices()[0].owner == "team:near"


def test_a_renamed_entity_keeps_its_consumers_and_a_retired_one_is_left_alone(mem, clock):
    chain(mem, "model:old", "model:b")
    mem.graph.put("model:new")
    mem.graph.link("model:old", "model:new")
    fail(mem, "model:new")
    fail(mem, "model:b", "skipped")
    assert mem.watch.run().notices[0].victims == ["model:b"]
    mem.graph.put("model:new", retired_at=clock.now)
    assert mem.watch.run().notices == []


def test_what_is_expected_is_recorded_with_its_reason_until_it_outlasts_it(mem, clock):
    steady(mem, clock, "model:a")
    memory = mem.watch.expect("model:a", "Late on Mondays", late=True, days="monday")
    clock.advance(hours=8)
    assert mem.watch.run().notices == []
    (expected,) = mem.watch.notices(state="expected")
    assert (expected.kind, expected.expected_by, expected.quiet) == ("silence", memory.id, True)
    clock.advance(hours=8)
    assert [one.kind for one in mem.watch.run().notices] == ["silence"]


def test_acknowledging_snoozing_dismissing_and_reopening(mem, clock):
    fail(mem, "model:a")
    (notice,) = mem.watch.run().notices
    assert mem.watch.acknowledge(notice.id).state == mem.watch.notices()[0].state == "acknowledged"
    assert mem.watch.snooze(notice.id, "2h").snoozed_until == clock.now + timedelta(hours=2)
    assert mem.watch.notices() == []
    clock.advance(hours=2)
    assert mem.watch.notices()[0].state == "open"

    mem.watch.dismiss(notice.id, reason="a known flake")
    fail(mem, "model:a")
    assert mem.watch.run().notices == []
    assert mem.watch.reopen(notice.id).state == "open"
    steps = mem.watch.notice(notice.id).steps
    assert [(step.step, step.text) for step in steps[-2:]] == [("dismissed", "a known flake"), ("reopened", None)]

    with pytest.raises(InvalidInput, match="future"):
        mem.watch.snooze(notice.id, until="2020-01-01")
    with pytest.raises(Forbidden):
        mem.acting_as("bot", role="agent").watch.dismiss(notice.id)
    clock.advance(hours=1)
    fail(mem, "model:a", "pass")
    mem.watch.run()
    with pytest.raises(Conflict, match="resolved"):
        mem.watch.acknowledge(notice.id)


def test_escalating_opens_one_incident_that_the_alerts_join(mem):
    chain(mem, "service:db", "service:api")
    alerts = [mem.episodes.open("Down", about=entity, kind="alert").id for entity in ("service:db", "service:api")]
    (notice,) = mem.watch.run().notices
    incident = mem.watch.escalate(notice.id, severity="high")
    assert (incident.about, incident.members) == (["service:db"], alerts)
    assert mem.watch.escalate(notice.id).id == mem.watch.notices()[0].incident == incident.id


def test_an_alert_with_no_entity_is_a_notice_too(mem):
    alert = mem.episodes.open("TargetsDown: nothing is being scraped", kind="alert")
    (notice,) = mem.watch.run().notices
    assert (notice.entity, notice.quiet, mem.watch.investigate(notice.id).steps) == (None, False, [])
    mem.episodes.recover(alert.id)
    assert mem.watch.run().resolved == [notice.id]


def test_a_reader_gets_what_it_would_if_hidden_records_did_not_exist(mem):
    mem.graph.put("service:vault", domain="finance")
    mem.graph.put("exposure:payroll", domain="finance", criticality=1)
    chain(mem, "service:vault", "service:api", "exposure:payroll")
    mem.graph.state("service:vault", "owned_by", "team:finance")
    for entity in ("service:vault", "service:api"):
        mem.episodes.open("Down", about=entity, kind="alert")
    (whole,) = mem.watch.run().notices
    assert whole.entity == "service:vault"

    outsider = mem.acting_as("bot", role="agent", domains=["sales"])
    (own,) = outsider.watch.notices()
    assert (own.entity, own.owner, own.factors["consumers"], own.factors["use_cases"]) == ("service:api", None, 0, 0)
    assert [lead.entity for lead in outsider.watch.investigate(own.id).steps] == ["service:api"]
    assert "vault" not in outsider.watch.notice(own.id).model_dump_json()
    with pytest.raises(NotFound):
        outsider.watch.notice(whole.id)


def test_a_restricted_operator_s_pass_records_its_own_notices_and_says_what_it_left(mem):
    mem.graph.put("model:theirs", domain="finance")
    for entity in ("model:theirs", "model:ours"):
        fail(mem, entity)
    done = mem.acting_as("ana", role="operator", domains=["sales"]).watch.run()
    assert entities(done.notices) == ["model:ours"] and "every domain" in done.degraded[0]
    assert len(mem.watch.run().raised) == 1


@pytest.mark.parametrize("target", ["entity", "evidence"])
def test_erasure_takes_the_notice_and_all_that_quotes_it(mem, hook, target):
    mem.graph.put("model:private", criticality=1)
    mem.watch.configure(incident_from=0)
    mem.watch.route(url="env:FALLBACK")
    fail(mem, "model:private", message="row for jo@example.com")
    done = mem.watch.run()
    incident, message = done.proposals
    mem.watch.approve(incident.id)
    mem.erase("model:private" if target == "entity" else done.notices[0].evidence[0], reason="asked")

    assert mem.watch.run().notices == []
    left = [mem.episodes.find(), mem.decisions(), mem.watch.proposals(state="any"), mem.ledger.bundle(message.bundle)]
    assert not any("example.com" in answer.model_dump_json() for answer in left)


def test_a_retracted_notice_is_not_raised_again(mem):
    fail(mem, "model:a")
    mem.annotate(mem.watch.run().raised[0], "retracted")
    assert mem.watch.run().notices == []


def test_investigate_leads_past_the_healthy_to_what_changed(mem, clock):
    for upstream in ("source:healthy", "source:unknown", "source:changed"):
        chain(mem, upstream, "model:a")
    change = mem.watch.change("source:changed", "schema", "dropped a column")
    fail(mem, "source:healthy", "pass")
    clock.advance(minutes=30)
    mem.episodes.open("RowsLow", about="model:a", kind="alert")
    found = mem.watch.investigate(mem.watch.run().raised[0], steps=3)
    assert (entities(found.steps), found.left_out) == (["source:changed", "model:a", "source:unknown"], 1)
    assert found.steps[0].why[0] == "schema 30 minutes before it began: dropped a column"
    assert found.steps[0].evidence == [change.id]


def test_a_dismissal_does_not_hide_a_new_fault_after_a_recovery_that_no_pass_saw(mem, clock):
    steady(mem, clock, "model:a")
    fail(mem, "model:b")
    for notice in feed(mem, clock, a=900).notices:
        mem.watch.dismiss(notice.id)
    fail(mem, "model:b", message="again")
    assert feed(mem, clock, a=900).notices == []

    mem.watch.observe("model:a", "rows", [(clock.advance(hours=1), 100)])
    fail(mem, "model:b", "pass")
    clock.advance(minutes=1)
    fail(mem, "model:b")
    done = feed(mem, clock, a=0)
    assert (entities(done.notices), len(done.resolved)) == (["model:b", "model:a"], 2)
    assert_settled(mem)


def test_a_feed_that_reports_on_yesterday_is_late_only_when_later_than_usual(mem, clock):
    def report(days):
        yesterday = clock.now.date() - timedelta(days=1)
        mem.watch.observe("model:a", "rows", [(yesterday - timedelta(days=age), 100 + age % 3) for age in range(days)])

    report(30)
    clock.advance(days=1)
    report(1)
    clock.advance(hours=36)
    assert (mem.watch.run().notices, mem.watch.baselines()[0].due) == ([], clock.now + timedelta(hours=1))
    clock.advance(hours=2)
    assert [(one.kind, one.historical) for one in mem.watch.run().notices] == [("silence", False)]


@pytest.mark.parametrize(("minutes", "historical"), [(10, False), (25 * 60, True)])
def test_a_series_that_ends_in_a_spike_is_history_only_after_a_day(mem, clock, minutes, historical):
    points = [(clock.now - timedelta(minutes=minutes + age), 100 + age % 3 if age else 900) for age in range(60)]
    mem.watch.observe("model:a", "rows", points)
    assert [(one.kind, one.historical) for one in mem.watch.run().notices] == [("spike", historical)]


def test_status_counts_what_the_reader_sees_of_the_watch(mem, clock):
    mem.graph.put("model:a", criticality=1, domain="finance")
    chain(mem, "model:a", "exposure:board")
    steady(mem, clock, "model:a")
    fail(mem, "model:a")
    mem.watch.run()
    assert mem.status().sections["watch"] == {
        "series": 1,
        "open notices": 1,
        "proposals waiting for approval": 1,
        "routes": "none, so nobody is told; add one with `watchkeep watch route`",
    }
    assert "watch" not in mem.acting_as("sam", role="operator", domains=["sales"]).status().sections


def test_investigate_finds_an_unwatched_origin_from_what_is_in_trouble_below_it(mem):
    for model in ("model:a", "model:b", "model:c"):
        chain(mem, "source:origin", model)
        mem.episodes.open("RowsLow", about=model, kind="alert")
    for model in ("model:a", "model:fine"):
        chain(mem, "source:innocent", model)
    fail(mem, "model:fine", "pass")
    mem.watch.run()
    order = entities(mem.watch.investigate(mem.watch.notices("model:a")[0].id).steps)
    assert (order[0], order[-1]) == ("source:origin", "source:innocent")
