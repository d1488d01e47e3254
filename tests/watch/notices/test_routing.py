"""Who is told what, and when."""

import gzip
import io
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import watchkeep
from tests.watch.notices.helpers import assert_settled, chain, entities, fail, feed, steady
from watchkeep.core.errors import Conflict


class Pager:
    """An Alertmanager that feeds a store, and the routes of team:data and the fallback."""

    def __init__(self, mem, clock, hook):
        self.mem, self.clock, self.hook = mem, clock, hook
        self.heard = 0
        chain(mem, "service:db", "service:api")
        mem.graph.state("service:db", "owned_by", "team:data")
        mem.graph.state("service:api", "owned_by", "team:web")
        mem.watch.route("team:data", url="env:DATA")
        mem.watch.route(url="env:FALLBACK")

    def send(self, labels, start, end=None):
        alert = {
            "status": "resolved" if end else "firing",
            "labels": labels,
            "startsAt": start.isoformat(),
            "endsAt": end.isoformat() if end else "0001-01-01T00:00:00Z",
            "fingerprint": "-".join(labels.values()),
        }
        body = io.BytesIO(json.dumps({"version": "4", "status": alert["status"], "alerts": [alert]}).encode())
        self.mem.import_file(body, format="alertmanager")

    def fire(self, service, name="Down", severity="critical", **labels):
        alert = {"alertname": name, "service": service, "severity": severity, **labels}, self.clock.now
        self.send(*alert)
        return alert

    def resolve(self, alert):
        self.send(*alert, self.clock.now)

    def wait(self, minutes=1):
        """Time passes between two passes. Returns the routes that were told."""
        self.mem.watch.run()
        self.clock.advance(minutes=minutes)
        self.mem.watch.run()
        new, self.heard = self.hook.requests[self.heard :], len(self.hook.requests)
        return sorted(path[1:] for path, _, _ in new)

    def events(self):
        sent = self.mem.watch.proposals(state="succeeded", action="route")
        return [one.plan["event"] for one in reversed(sent)]


@pytest.fixture
def pager(local, clock, hook):
    return Pager(local, clock, hook)


@pytest.mark.parametrize(
    ("origin", "minutes", "absorbed"),
    [
        ({}, 5, True),
        ({"env": "prod"}, 5, True),
        ({"severity": "warning"}, 5, False),
        ({}, 90, False),
        ({"env": "staging"}, 5, False),
        ({"cluster": "us"}, 5, False),
    ],
)
def test_only_what_plausibly_explains_an_alert_absorbs_it(pager, local, origin, minutes, absorbed):
    pager.fire("db", **origin)
    assert pager.wait(minutes) == ["data"]
    local.watch.acknowledge(local.watch.notices()[0].id)
    pager.fire("db", "Slow", cluster="eu")
    assert pager.wait(5) == ["data"] and len(local.watch.notices()) == (1 if absorbed else 2)
    assert_settled(local)


@pytest.mark.parametrize("act", ["acknowledge", "snooze", "dismiss"])
@pytest.mark.parametrize("arrives_first", [False, True])
def test_another_owner_s_critical_alert_is_told_whatever_was_done(pager, local, act, arrives_first):
    pager.fire("db")
    pager.wait()
    if arrives_first:
        pager.fire("api", "Errors")
    (notice,) = local.watch.run().notices
    getattr(local.watch, act)(notice.id, *["4h"] * (act == "snooze"))
    if not arrives_first:
        pager.fire("api", "Errors")
    assert pager.wait() == ["fallback"] and "Errors" in pager.hook.texts()[0]
    assert pager.wait(60) == []


def test_another_owner_s_warning_is_told_only_once_it_has_lasted(pager):
    pager.fire("db")
    pager.fire("api", severity="warning")
    assert [pager.wait(minutes) for minutes in (1, 28, 1, 600)] == [["data"], [], ["fallback"], []]


@pytest.mark.parametrize("act", [None, "acknowledge", "dismiss"])
def test_a_deviation_that_gets_much_worse_is_told_again(mem, clock, hook, act):
    mem.watch.configure(notify_from=0)
    mem.watch.route(url="env:FALLBACK")
    steady(mem, clock, "model:a")
    (notice,) = feed(mem, clock, a=106).notices
    if act:
        getattr(mem.watch, act)(notice.id)
    assert [(one.id, one.state) for one in feed(mem, clock, a=900).notices] == [(notice.id, "open")]
    assert len(hook.texts()) == 2 and "900" in hook.texts()[1]
    assert_settled(mem)


def test_a_priority_that_swings_is_told_when_it_first_rises(pager, local, clock):
    start = clock.now.isoformat()
    told = []
    for priority in ("P4", "P1", "P4", "P1"):
        data = {"type": "incident", "id": "Q1", "status": "triggered", "title": "Slow", "created_at": start}
        data |= {"service": {"id": "S", "summary": "db"}, "priority": {"summary": priority}}
        kind = "incident.priority_updated" if told else "incident.triggered"
        event = {"id": str(len(told)), "event_type": kind, "occurred_at": clock.now.isoformat(), "data": data}
        local.import_file(io.BytesIO(json.dumps({"event": event}).encode()), format="pagerduty")
        told.append(len(pager.wait()))
    assert (told, pager.events()) == ([1, 1, 0, 0], ["trouble", "worse"])


def test_a_storm_that_the_graph_cannot_explain_is_a_few_messages_that_name_it_all(pager):
    alerts = [pager.fire(f"s{number}") for number in range(8)]
    assert pager.wait() == ["fallback"]
    for number in range(8, 16):
        alerts.append(pager.fire(f"s{number}"))
        pager.wait(0.5)
    pager.wait(5)
    assert len(pager.hook.texts()) == 6
    assert all(f"service:s{number} " in " ".join(pager.hook.texts()).replace(": ", " ") for number in range(16))
    for alert in alerts[1:]:
        pager.resolve(alert)
    assert pager.wait(10) == ["fallback"] and "14 other notices ended" in pager.hook.texts()[-1]


def test_a_storm_of_warnings_does_not_hold_up_a_critical_alert(pager):
    for number in range(6):
        pager.fire(f"s{number}", severity="warning")
        told = pager.wait(0.5)
    assert told == []
    pager.fire("api")
    assert pager.wait(0.5) == ["fallback"] and "service:api" in pager.hook.texts()[-1].splitlines()[0]


def test_a_flapping_alert_is_told_once_again_if_it_stays_and_once_when_it_has_recovered(pager):
    for _ in range(5):
        alert = pager.fire("db")
        pager.wait(3)
        pager.resolve(alert)
        pager.wait(3)
    alert = pager.fire("db")
    assert (pager.wait(4), pager.events()) == ([], ["trouble"])
    assert (pager.wait(1), pager.wait(60)) == (["data"], [])
    pager.resolve(alert)
    assert (pager.wait(60), pager.wait(30), pager.wait(600)) == ([], ["data"], [])
    assert pager.events() == ["trouble", "reminder", "recovery"]


def test_a_slowly_flapping_check_is_a_few_messages(pager, local):
    for status in ("error", "pass") * 6:
        fail(local, "model:a", status)
        pager.wait(15)
    assert pager.events() == ["trouble", "recovery", "trouble"]


def test_all_who_were_told_hear_of_the_recovery_and_of_the_next_outage(pager, local):
    for _ in range(2):
        alerts = pager.fire("db"), pager.fire("api")
        assert pager.wait() == ["data", "fallback"]
        for alert in alerts:
            pager.resolve(alert)
        assert (pager.wait(9), pager.wait(30)) == ([], ["data", "fallback"])
        assert "Recovered" in pager.hook.texts("data")[-1]
    assert_settled(local)


def test_several_pods_in_one_outage_are_not_flaps(pager):
    alerts = [pager.fire("db", replica=str(number)) for number in range(3)]
    assert pager.wait() == ["data"]
    for alert in alerts:
        pager.resolve(alert)
    assert pager.wait(10) == ["data"]


def test_nobody_hears_of_a_recovery_who_did_not_hear_of_the_trouble(pager, local):
    alert = pager.fire("db")
    local.watch.acknowledge(local.watch.run().raised[0])
    pager.resolve(alert)
    assert pager.wait(60) == []


def test_a_new_outage_is_told_though_no_resolution_came(pager):
    for _ in range(2):
        pager.fire("db")
        assert pager.wait(180) == ["data"]
    assert pager.events() == ["trouble", "trouble"]


def test_a_critical_alert_that_flaps_slowly_must_last_longer_each_time(pager):
    for _ in range(8):
        alert = pager.fire("db")
        for _ in range(3):
            pager.wait(4)
        pager.resolve(alert)
        pager.wait(5)
    assert pager.events() == ["trouble", "reminder", "reminder"]


def test_an_alert_that_outlives_its_origin_is_told(pager):
    origin = pager.fire("db")
    pager.wait()
    pager.fire("db", "Corrupt", "error")
    assert pager.wait(50) == []
    pager.resolve(origin)
    assert (pager.wait(20), pager.wait(10)) == ([], ["data"])
    assert "Corrupt" in pager.hook.texts("data")[-1]


@pytest.mark.parametrize("outcome", ["abandoned", "succeeded"])
def test_a_firing_alert_outlives_its_incident(pager, local, outcome):
    pager.fire("db")
    pager.wait()
    (notice,) = local.watch.notices()
    local.episodes.close(local.watch.escalate(notice.id).id, outcome)
    assert [(one.id, one.state, one.incident) for one in local.watch.run().notices] == [(notice.id, "open", None)]
    assert (pager.wait(30), pager.wait(300)) == (["data"], [])


@pytest.mark.parametrize(
    ("service", "label", "owner", "route"),
    [
        ("stray", "Data", "team:data", "data"),
        ("stray", "data-team", "team:data", "data"),
        ("stray", "search", "team:search", "fallback"),
        ("api", "data", "team:web", "fallback"),
    ],
)
def test_a_team_label_routes_when_the_graph_knows_no_owner(pager, local, service, label, owner, route):
    chain(local, "service:api", "service:stray")
    pager.fire(service, team=label)
    assert (pager.wait(), local.watch.notices()[0].owner) == ([route], owner)


def test_a_critical_alert_reaches_someone_whatever_the_graph_and_the_routes_say(pager, local, clock):
    local.graph.put("service:db", retired_at=clock.now, criticality=0)
    pager.hook.replies.append(404)
    pager.fire("db")
    assert (pager.wait(), pager.wait()) == (["data"], ["fallback"])
    assert pager.wait(60) == ["data"]

    local.watch.unroute()
    local.graph.put("service:vault", domain="finance")
    pager.fire("vault")
    assert pager.wait() == []
    pager.fire("stray")
    assert pager.wait() == ["data"]


def test_a_disputed_or_unimportant_origin_silences_nothing(pager, local, clock):
    pager.fire("db")
    local.annotate(local.watch.run().raised[0], "disputed")
    pager.fire("db", "Slow")
    assert pager.wait() == ["data"]

    chain(local, "model:a", "model:b")
    local.graph.put("model:a", criticality=0)
    local.graph.put("model:b", criticality=1)
    local.watch.configure(weights={"use_cases": 0})
    for name in "ab":
        steady(local, clock, f"model:{name}")
    feed(local, clock, a=106, b=106)
    assert [(one.entity, one.quiet) for one in local.watch.notices("model:b")] == [("model:a", False)]


def test_a_flaky_check_goes_quiet_until_it_keeps_failing(local, clock):
    def result(status):
        clock.advance(days=1)
        local.watch.check("model:a", "unique_id", status)
        return local.watch.run().notices

    local.graph.put("model:a", criticality=1)
    for _ in range(3):
        (notice,) = result("fail")
        assert not notice.quiet
        local.watch.dismiss(notice.id, reason="races the load")
        result("pass")
    flaky = "flaky, as it was dismissed 3 times: races the load"
    assert [result("fail")[0].why_quiet for _ in range(3)] == [flaky, flaky, None]
    result("pass")
    assert not local.watch.reopen(result("fail")[0].id).quiet


def test_the_models_that_a_failed_hook_stopped_are_its_victims(pager, local):
    local.watch.check("model:other", "run", "skipped", kind="run", run="another")
    local.watch.check("project:shop", "shop-on-run-start-0", "error", kind="run", run="nightly")
    for name in "ab":
        local.watch.check(f"model:{name}", "run", "skipped", kind="run", run="nightly")
    assert pager.wait() == ["fallback"] and "Not built because of it: model:a, model:b\n" in pager.hook.texts()[0]
    for about in ((), "model:b", "project:shop"):
        assert [(one.entity, one.victims) for one in local.watch.notices(about)] == [
            ("project:shop", ["model:a", "model:b"])
        ]


def test_a_series_that_stays_at_a_new_level_is_not_called_recovered(local, clock, hook):
    local.watch.configure(notify_from=0)
    local.watch.route(url="env:FALLBACK")
    steady(local, clock, "model:a")
    for hour in range(100):
        if feed(local, clock, a=50 + hour % 3).resolved:
            break
    feed(local, clock, a=51)
    assert "taken as normal" in hook.texts()[-1] and "Recovered" not in " ".join(hook.texts())


def test_a_skipped_model_is_a_victim_however_long_it_waits(local, clock):
    chain(local, "model:a", "model:b")
    for day in range(16):
        clock.advance(days=1)
        fail(local, "model:a", "pass" if day < 12 else "error")
        fail(local, "model:b", "pass" if day < 12 else "skipped")
        if day < 12:
            local.watch.observe("model:b", "run_seconds", [(clock.now, 1 + day % 3 / 10)])
        else:
            local.watch.run()
    local.watch.check("model:b", "freshness", "fail", kind="freshness")
    assert entities(local.watch.run().notices) == ["model:a"]


@pytest.mark.parametrize(
    ("first", "did", "second"),
    [
        ("escalate", "escalated", "dismiss"),
        ("acknowledge", "acknowledged", "dismiss"),
        ("dismiss", "dismissed", "acknowledge"),
        ("dismiss", "dismissed", "escalate"),
    ],
)
def test_an_act_that_would_undo_a_colleague_s_is_a_conflict(local, first, did, second):
    ana, bob = (local.acting_as(name, role="operator").watch for name in ("ana", "bob"))
    fail(local, "model:a")
    (notice,) = local.watch.run().raised
    getattr(ana, first)(notice)
    with pytest.raises(Conflict, match=f"ana {did} it at "):
        getattr(bob, second)(notice)
    assert local.watch.notice(notice).notice.state == did
    bob.reopen(notice)
    getattr(bob, second)(notice)
    assert local.watch.notice(notice).steps[-1].author == "bob"


def test_dismissing_a_warning_does_not_dismiss_the_critical_alert_that_absorbed_it(pager, local):
    pager.fire("api", severity="warning")
    (warning,) = local.watch.run().raised
    pager.fire("db")
    (critical,) = local.watch.run().raised
    with pytest.raises(Conflict, match=f"joined {critical}"):
        local.watch.dismiss(warning)


def test_trouble_is_told_after_the_clock_jumped_years_ahead(pager, local, clock):
    clock.advance(days=3650)
    local.remember("written while the clock was wrong")
    clock.advance(days=-3650)
    alert = pager.fire("db")
    local.watch.check("model:a", "run", "error", kind="run", occurred_at=clock.now)
    assert pager.wait() == ["data", "fallback"]
    pager.resolve(alert)
    assert (pager.wait(5), pager.wait(5)) == ([], ["data"])


def test_settings_name_no_domain_that_their_reader_lacks(local):
    local.graph.put("team:layoffs", domain="hr")
    local.watch.route("team:layoffs", url="env:DATA")
    local.watch.route(url="env:FALLBACK", domains=["hr", "sales"])
    local.watch.policy("fix", "auto", domain="hr")
    local.watch.register("layoffs", fault="late", entity="team:layoffs")
    watch = local.acting_as("sam", role="operator", domains=["sales"]).watch
    assert [(one.owner, one.domains) for one in watch.routes()] == [(None, ["sales"])]
    assert ({one.domain for one in watch.policies()}, watch.handlers()) == ({None}, [])


def test_a_route_that_refuses_a_critical_alert_has_a_stand_in_without_a_fallback(pager, local):
    local.watch.unroute()
    local.watch.route("team:web", url="env:FIXER")
    pager.hook.replies.append(404)
    pager.fire("db")
    assert (pager.wait(), pager.wait()) == (["data"], ["fixer"])


@pytest.mark.parametrize("acknowledged", [False, True])
def test_a_second_critical_alert_on_one_service_is_told_by_name(pager, local, acknowledged):
    pager.fire("db", "CertExpires")
    pager.wait()
    pager.wait(49)
    if acknowledged:
        local.watch.acknowledge(local.watch.notices()[0].id)
    pager.fire("db", "Down")
    assert (pager.wait(), pager.wait(600)) == (["data"], [])
    text = pager.hook.texts("data")[-1]
    assert text.startswith("service:db (critical): Down") and "because of" not in text


def test_critical_alerts_that_keep_joining_a_notice_are_told_together(pager):
    for number in range(11):
        pager.fire("db", f"Alert{number}x")
        pager.wait()
    pager.wait(5)
    assert pager.events() == ["trouble", "more", "more"]
    assert all(f"Alert{number}x" in " ".join(pager.hook.texts("data")) for number in range(11))


@pytest.mark.parametrize("how", ["webhook down", "between passes", "only the resolution"])
def test_a_critical_alert_that_ended_untold_is_told_once(pager, local, clock, how):
    alert = {"alertname": "Down", "service": "db", "severity": "critical"}, clock.now
    if how != "only the resolution":
        pager.send(*alert)
    if how == "webhook down":
        pager.hook.replies.append(429)
        pager.wait(0.5)
        clock.advance(minutes=2.5)
    else:
        clock.advance(minutes=3)
    pager.resolve(alert)
    assert (pager.wait(10), pager.wait(60), pager.events()) == (["data"], [], ["recovery"])
    headline, duration, _ = pager.hook.texts("data")[-1].splitlines()
    assert headline.startswith("Fired and recovered: service:db") and "lasted 3 minutes" in duration
    assert_settled(local)


def test_an_old_log_and_a_new_route_bring_no_news_of_the_past(pager, local, clock):
    pager.send({"alertname": "Old", "service": "db", "severity": "critical"}, *[clock.now - timedelta(hours=2)] * 2)
    alert = pager.fire("api")
    pager.wait()
    pager.resolve(alert)
    assert pager.wait(10) == ["fallback"]
    local.watch.route("team:web", url="env:FIXER")
    assert pager.wait(30) == []


def test_a_delayed_recovery_does_not_follow_the_return_of_the_trouble(pager):
    alert = pager.fire("db")
    pager.wait()
    pager.resolve(alert)
    pager.hook.replies.append(503)
    pager.wait(10)
    pager.fire("db")
    pager.wait(0.3)
    pager.wait(20)
    assert pager.events() == ["trouble", "trouble"]


def test_a_message_that_was_erased_before_it_went_is_sent_anew(pager, local, clock):
    deploy = local.watch.change("service:db", "deploy", "v2 by ana")
    clock.advance(minutes=1)
    pager.hook.replies.append(503)
    pager.fire("db")
    pager.wait()
    local.erase(deploy.id, reason="asked")
    assert pager.wait() == ["data"] and "by ana" not in pager.hook.texts("data")[-1]


def test_a_page_goes_out_though_its_diagnosis_fails(pager, monkeypatch):
    monkeypatch.setattr("watchkeep.watch.notices.where_to_look.diagnose_group", lambda *_: 1 / 0)
    pager.fire("db")
    assert pager.wait() == ["data"] and "Incomplete: the diagnosis failed" in pager.hook.texts("data")[0]


def test_workloads_of_one_name_in_two_namespaces_are_told_apart(pager):
    for team in ("data", "shop"):
        pager.fire("redis", severity="warning", namespace=team, team=team)
    assert pager.wait() == ["data", "fallback"]


@pytest.mark.parametrize("overlap", [False, True])
def test_a_recovery_gives_the_sender_s_end_and_the_whole_of_a_rolling_outage(pager, clock, overlap):
    old = pager.fire("db", replica="0")
    for number in range(1, 4):
        pager.wait(20 - overlap)
        new = pager.fire("db", replica=str(number))
        if overlap:
            pager.wait()
        pager.resolve(old)
        old = new
    end = clock.now
    pager.wait(180)
    pager.send(*old, end)
    pager.wait()
    assert pager.events() == ["trouble", "recovery"]
    assert f"minutes, until {end:%Y-%m-%d %H:%M}" in pager.hook.texts("data")[-1]
    assert "lasted 60 minutes" in pager.hook.texts("data")[-1]


def test_an_upgrade_tells_nothing_twice_and_its_open_notices_go_on(tmp_path, clock, hook):
    """Format 1 wrote this store. At 11:00 it told of a failed run and of critical alerts on db, api and gone.

    It had the graph and the routes of `Pager`, and saw gone recover at 11:52.
    """
    packed = Path(__file__).with_name("told-under-format-1.db.gz")
    (tmp_path / "old.db").write_bytes(gzip.decompress(packed.read_bytes()))
    start, clock.now = datetime(2026, 6, 1, 11, tzinfo=UTC), datetime(2026, 6, 1, 12, tzinfo=UTC)
    db, api = (({"alertname": "Down", "service": name, "severity": "critical"}, start) for name in ("db", "api"))
    with watchkeep.open(tmp_path / "old.db", embedder=None, clock=clock) as memory:
        before = {one.id: (one.entity, one.victims) for one in memory.watch.notices()}
        assert sorted(before.values()) == [("model:a", []), ("service:db", ["service:api"])]
        pager = Pager(memory, clock, hook)
        pager.send(*db)
        assert (pager.wait(), pager.wait(60), pager.wait(600)) == ([], [], [])
        assert {one.id for one in memory.watch.notices()} == before.keys()

        for alert in (db, api):
            pager.resolve(alert)
        fail(memory, "model:a", "pass")
        assert pager.wait(10) == ["data", "fallback"] and not memory.watch.notices()
        assert hook.texts("data")[0].startswith("Recovered: service:db")
        assert hook.texts()[0].startswith("Recovered: model:a")
        pager.fire("db")
        assert pager.wait() == ["data"]
