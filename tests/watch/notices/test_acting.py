import base64
import hmac
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta

import pytest

import watchkeep
from tests.watch.notices.helpers import assert_settled, chain, fail, feed, steady
from watchkeep.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from watchkeep.episodes.models import Cause
from watchkeep.watch.passes import attend_to_alerts

KEY = b"0123456789abcdef01234567"
FAULTS = {
    "missing_index": ("add the index on orders", {"query_ms": 900, "idle_connections": 2}),
    "leak": ("restart the workers", {"query_ms": 5, "idle_connections": 95}),
}


def teach(mem, clock, entity="db:orders"):
    for turn in range(4):
        for fault, (fix, signals) in FAULTS.items():
            values = {name: value + turn for name, value in signals.items()}
            episode = mem.episodes.open("PoolExhausted: no free connection", about=entity, signals={entity: values})
            clock.advance(hours=1)
            mem.episodes.close(episode.id, "succeeded", cause=Cause(entity=entity, fault=fault), fix=fix)


def exhaust(mem, entity="db:orders"):
    signals = {entity: FAULTS["missing_index"][1]}
    return mem.episodes.open("PoolExhausted: no free connection", about=entity, kind="alert", signals=signals)


def recur(mem, clock):
    """The fault comes and goes. Returns the proposal to fix it, as it stood while the alert fired."""
    alert = exhaust(mem)
    clock.advance(minutes=1)
    (fix,) = [one for one in mem.watch.run().proposals if one.action == "fix"]
    mem.episodes.recover(alert.id)
    mem.watch.run()
    return fix


def assert_signed(request):
    _, headers, body = request
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256")).decode()
    return json.loads(body)


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("KEY", "whsec_" + base64.b64encode(KEY).decode())


def test_forty_alerts_along_a_path_send_the_owner_one_message(local, clock, hook):
    path = ["db:orders", *(f"service:s{number}" for number in range(39))]
    with local.batch():
        chain(local, *path)
    local.graph.state("db:orders", "owned_by", "team:data")
    teach(local, clock)
    local.watch.route("team:data", url="env:DATA")
    local.watch.route(url="env:FALLBACK")
    local.watch.configure(console_url="https://watch.example/")
    for entities in (path[20:39], path[1:20]):
        for entity in entities:
            local.episodes.open("Slow", about=entity, kind="alert")
        local.watch.run()
        clock.advance(seconds=5)
    origin = exhaust(local)
    clock.advance(seconds=20)
    (notice,) = local.watch.run().notices
    local.episodes.open("Slow", about=path[39], kind="alert")
    clock.advance(minutes=1)
    assert len(local.watch.run().notices[0].victims) == 39
    local.episodes.recover(origin.id)
    local.watch.run()

    (text,) = hook.texts("data")
    for expected in (
        "spread to 38 others",
        "Likely cause: missing_index",
        "add the index on orders",
        "Ruled out: leak",
    ):
        assert expected in text
    assert text.endswith(f"https://watch.example/notices/{notice.id}")
    assert hook.texts("fallback") == []


def test_a_message_is_an_action_with_an_outcome_and_a_bundle(mem, hook):
    mem.watch.route(url="env:FALLBACK")
    fail(mem, "model:a", message="<!channel> & <https://evil.example|click>\n# heading")
    (sent,) = mem.watch.run().proposals
    assert (sent.action, sent.state) == ("route", "succeeded")
    assert [(one.id, one.outcome) for one in mem.episodes.find(kind="action")] == [(sent.episode, "succeeded")]
    (text,) = hook.texts()
    assert "<" not in text and "\n#" not in text and "&lt;!channel&gt; &amp;" in text
    assert mem.ledger.bundle(sent.bundle).text.splitlines() == sent.grounds
    assert_settled(mem)
    assert len(hook.requests) == 1


def test_a_signed_message_is_retried_under_one_id_and_not_repeated_after_a_restart(target, clock, hook, key):
    def run():
        with watchkeep.open(target, embedder=None, clock=clock) as memory:
            return memory.watch.run()

    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        memory.watch.route(url="env:FALLBACK", secret="env:KEY")
        fail(memory, "model:a")
    hook.replies += [503, 429]
    assert "HTTP 503" in run().degraded[0]
    for seconds, requests in ((29, 1), (1, 2), (59, 2), (1, 3), (3600, 3)):
        clock.advance(seconds=seconds)
        run()
        assert len(hook.requests) == requests
    assert len({headers["webhook-id"] for _, headers, _ in hook.requests}) == 1
    assert assert_signed(hook.requests[-1])["data"]["entity"] == "model:a"
    assert len({body for _, _, body in hook.requests}) == 1
    first = datetime.fromisoformat(assert_signed(hook.requests[0])["timestamp"]).timestamp()
    assert [int(headers["webhook-timestamp"]) - first for _, headers, _ in hook.requests] == [0, 30, 90]


def test_a_message_whose_attempt_died_is_sent_again_under_the_same_id(local, clock, hook, key, monkeypatch):
    local.watch.route(url="env:FALLBACK", secret="env:KEY")
    fail(local, "model:a")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("watchkeep.watch.acting.performing._finish", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        local.watch.run()
    local.watch.run()
    assert len(hook.requests) == 1
    clock.advance(minutes=2)
    assert [one.state for one in local.watch.run().proposals] == ["succeeded"]
    first, second = (headers["webhook-id"] for _, headers, _ in hook.requests)
    assert first == second


def test_two_passes_at_once_act_once(target, clock, hook):
    with (
        watchkeep.open(target, embedder=None, clock=clock) as one,
        watchkeep.open(target, embedder=None, clock=clock) as two,
    ):
        one.watch.route(url="env:FALLBACK")
        for number in range(5):
            fail(one, f"model:m{number}")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda memory: memory.watch.run(), [one, two, one, two]))
        assert len(one.watch.notices()) == len(hook.requests) == 5


def test_a_refused_message_is_reported_without_its_url_and_goes_once_the_route_is_mended(mem, hook):
    mem.watch.route(url="env:DATA")
    hook.replies.append(404)
    fail(mem, "model:a")
    done = mem.watch.run()
    assert done.proposals[0].state == "failed" and "env:DATA answered HTTP 404" in done.degraded[0]
    assert "127.0.0.1" not in done.model_dump_json()
    assert_settled(mem)
    mem.watch.route(url="env:FALLBACK")
    mem.watch.run()
    assert len(hook.texts()) == 1


def test_nobody_is_told_of_what_is_quiet_old_or_has_recovered(mem, clock, hook):
    mem.watch.route(url="env:NOT_SET")
    fail(mem, "model:recovers")
    assert "env:NOT_SET is empty or not set" in mem.watch.run().degraded[0]
    clock.advance(minutes=5)
    fail(mem, "model:recovers", "pass")
    mem.watch.route(url="env:FALLBACK")
    fail(mem, "model:minor", "warn")
    mem.watch.check("model:old", "run", "error", kind="run", occurred_at=clock.now - timedelta(days=9))
    done = mem.watch.run()
    assert [notice.quiet for notice in done.notices] == [True, True] and hook.requests == []
    assert [one.state for one in mem.watch.proposals(state="any")] == ["withdrawn"]

    fail(mem, "model:old")
    mem.watch.run()
    assert len(hook.texts()) == 1


def test_a_flapping_series_is_reported_once_an_hour(mem, clock, hook):
    mem.watch.configure(notify_from=0)
    mem.watch.route(url="env:FALLBACK")
    steady(mem, clock, "model:a")
    feed(mem, clock, a=500)
    for value in (100, 900):
        clock.advance(minutes=5)
        mem.watch.observe("model:a", "rows", [(clock.now, value)])
        done = mem.watch.run()
    assert len(done.raised) == len(hook.requests) == 1


def test_a_message_names_another_domain_only_if_its_route_may(mem, hook):
    mem.graph.put("model:payroll", domain="finance")
    chain(mem, "model:a", "model:payroll")
    fail(mem, "model:a")
    fail(mem, "model:payroll", "skipped")
    for url, domains in (("env:FALLBACK", ()), ("env:DATA", "finance")):
        mem.watch.route(url=url, domains=domains)
        mem.watch.run()
    assert "payroll" not in hook.texts()[0] and "payroll" in hook.texts("data")[0]
    assert len(mem.acting_as("bot", role="agent", domains=[]).watch.proposals(state="any")) == 1


def test_an_owner_with_no_route_is_not_passed_over_in_silence(mem):
    mem.watch.route("team:data", url="env:DATA")
    fail(mem, "model:a")
    assert "no route for its owner, and no fallback" in mem.watch.run().degraded[0]


def test_a_dry_run_shows_the_message_and_writes_nothing(mem, hook):
    chain(mem, "service:db", "service:api")
    mem.graph.state("service:db", "owned_by", "team:data")
    mem.watch.route("team:data", url="env:DATA")
    labels = [{"alertname": "Down", "service": "db"}, {"alertname": "Slow", "service": "api"}, {"alertname": "Odd"}]
    body = {"status": "firing", "alerts": [{"labels": one, "startsAt": "2020-01-01T00:00:00Z"} for one in labels]}
    before = mem.position()
    routed, stray = mem.watch.dry_run(json.dumps(body))
    assert (routed.origin, routed.route, routed.outcome) == (
        "service:db",
        "env:DATA",
        "one message is sent to team:data",
    )
    assert "Also failing: service:api" in routed.message
    assert (stray.entities, stray.message) == ([], None)
    assert (mem.position(), hook.requests) == (before, [])
    with pytest.raises(InvalidInput):
        mem.watch.dry_run("{}")


def test_policies_suggest_ask_or_act_by_domain(mem):
    mem.watch.configure(incident_from=0)
    for mode in ("suggest", "ask", "auto"):
        mem.graph.put(f"model:{mode}", domain=mode)
        mem.watch.policy("incident", mode, domain=mode)
        fail(mem, f"model:{mode}")
    suggested, waiting, done = mem.watch.run().proposals
    assert (suggested.state, waiting.state, done.state) == ("suggested", "waiting", "succeeded")
    with pytest.raises(Conflict, match="only suggests"):
        mem.watch.approve(suggested.id)
    with pytest.raises(Forbidden):
        mem.acting_as("bot", role="agent").watch.approve(waiting.id)

    approved = mem.acting_as("ana", role="operator", domains=["ask"]).watch.approve(waiting.id, reason="it is real")
    rejected = mem.watch.reject(suggested.id)
    assert {one.id for one in mem.episodes.find(kind="incident")} == {approved.made, done.made}
    assert {one.id for one in mem.decisions()} == {approved.decision, rejected.decision}
    with pytest.raises(Conflict):
        mem.watch.approve(waiting.id)
    assert_settled(mem)


def test_a_fix_needs_a_handler_and_an_approval(mem, clock, hook, key):
    teach(mem, clock)
    exhaust(mem)
    clock.advance(minutes=1)
    mem.watch.run()
    (fix,) = mem.watch.proposals(action="fix")
    assert fix.state == "suggested" and "add the index on orders" in fix.text
    with pytest.raises(Conflict, match="no handler"):
        mem.watch.approve(fix.id)
    with pytest.raises(Forbidden):
        mem.acting_as("ana", role="operator").watch.register("index", fault="missing_index")

    mem.watch.register("index", fault="missing_index", url="env:FIXER", secret="env:KEY")
    mem.watch.run()
    assert (mem.watch.proposals(action="fix")[0].state, hook.requests) == ("waiting", [])
    assert mem.watch.approve(fix.id).state == "succeeded"
    (request,) = hook.requests
    assert assert_signed(request)["data"].items() >= {"entity": "db:orders", "fault": "missing_index"}.items()


def test_automatic_fixes_are_rate_limited_and_ask_again_after_a_failure(local, clock):
    teach(local, clock)
    applied = []
    with pytest.raises(NotFound):
        local.watch.bind("index", applied.append)
    local.watch.register("index", fault="missing_index")
    local.watch.bind("index", applied.append)
    local.watch.policy("fix", "auto", per_hour=2)
    assert [recur(local, clock).state for _ in range(3)] == ["succeeded", "succeeded", "waiting"]
    assert [remedy.fault for remedy in applied] == ["missing_index"] * 2

    clock.advance(hours=2)
    local.watch.bind("index", lambda remedy: 1 / 0)
    failed = recur(local, clock)
    assert failed.state == "failed" and "ZeroDivisionError" in failed.detail
    assert recur(local, clock).state == "waiting"
    assert [one.mode for one in local.watch.policies() if one.action == "fix"] == ["ask"]


def test_a_fix_from_unconfirmed_precedents_is_never_automatic(local, clock):
    teach(local.acting_as("bot", role="agent"), clock)
    applied = []
    local.watch.register("index", fault="missing_index")
    local.watch.bind("index", applied.append)
    local.watch.policy("fix", "auto")
    exhaust(local)
    clock.advance(minutes=1)
    local.watch.run()
    assert applied == []


def test_no_incident_is_proposed_where_one_is_open(mem):
    mem.watch.configure(incident_from=0)
    mem.episodes.open("Already on it", about="model:a")
    for entity in ("model:a", "model:b"):
        fail(mem, entity)
    assert [one.entity for one in mem.watch.run().proposals] == ["model:b"]


def test_a_webhook_that_is_down_gets_one_try_a_pass(mem, hook):
    mem.watch.route(url="env:FALLBACK")
    hook.replies.append(503)
    for entity in ("model:a", "model:b"):
        fail(mem, entity)
    for requests in (1, 2):
        mem.watch.run()
        assert len(hook.requests) == requests


def test_the_alert_chore_runs_a_pass_only_for_alerts(target, clock):
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        session = memory._transport.session
        fail(memory, "model:a")
        attend_to_alerts(session)
        assert memory.watch.notices() == []
        exhaust(memory)
        attend_to_alerts(session)
        assert len(memory.watch.notices()) == 2


def test_an_approved_monitor_runs_and_can_be_undone(mem, clock, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.execute("CREATE TABLE orders AS SELECT 1 AS id")
    for name in ("table:orders", "table:absent", "account:acme"):
        mem.graph.put(name, criticality=0.9)
    assert [one.state for one in mem.watch.run().proposals] == ["suggested"] * 2
    mem.watch.connect("shop", "sqlite", str(tmp_path / "shop.db"))
    orders, absent = mem.watch.run().proposals
    assert len(mem.watch.proposals()) == 2

    assert mem.watch.approve(orders.id).state == "succeeded"
    assert mem.watch.approve(absent.id).state == "failed"
    clock.advance(hours=1)
    mem.watch.run()
    assert [reading.value for reading in mem.watch.readings("table:orders", "row_count")] == [1, 1]
    assert mem.watch.undo(orders.id).state == "undone"
    assert mem.watch.monitors() == []
    assert_settled(mem)


def test_a_batch_takes_no_action(local, hook):
    local.watch.route(url="env:FALLBACK")
    with local.batch():
        fail(local, "model:a")
        assert "batch" in local.watch.run().degraded[0]
    assert hook.requests == []
    local.watch.run()
    assert len(hook.requests) == 1


@pytest.mark.parametrize(
    "call",
    [
        lambda watch: watch.route(url="https://hooks.example/secret"),
        lambda watch: watch.route(url="env:A", format="signed"),
        lambda watch: watch.register("h", fault="f", url="env:A"),
        lambda watch: watch.configure(console_url="javascript:alert(1)"),
        lambda watch: watch.policy("reboot", "auto"),
    ],
)
def test_a_bad_setting_is_refused(local, call):
    before = local.position()
    with pytest.raises(InvalidInput):
        call(local.watch)
    assert local.position() == before
