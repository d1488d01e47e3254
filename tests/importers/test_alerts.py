import json
from datetime import timedelta

import pytest

import watchkeep
from tests.support.imports import alert_group, component, edges, manifest, model, stream, write
from watchkeep.connectors.alertmanager import fingerprint
from watchkeep.core.time import micros
from watchkeep.episodes.alerts import environment_of, same_environment
from watchkeep.episodes.writing import open_episode
from watchkeep.graph.entities import mention


def test_the_fingerprint_is_alertmanagers(formats):
    (alert,) = json.loads((formats / "alertmanager/captured_firing.json").read_text())["alerts"]
    assert fingerprint(alert["labels"]) == alert["fingerprint"]


@pytest.mark.parametrize("order", [1, -1])
def test_repeated_deliveries_are_three_resolved_occurrences(local, formats, order):
    deliveries = map(json.loads, (formats / "alertmanager/captured_deliveries.jsonl").read_text().splitlines())
    for delivery in [delivery for delivery in deliveries if delivery["path"] == "/all"][::order]:
        local.import_file(stream(json.loads(delivery["body"])))
    episodes = local.episodes.find()
    assert [(episode.kind, episode.outcome, episode.fix) for episode in episodes] == [("alert", "unknown", None)] * 3
    assert all(episode.recovered_at > episode.occurred_at for episode in episodes)


def test_each_alert_has_its_own_status(local, formats):
    local.import_file(formats / "alertmanager/captured_mixed.json")
    assert {episode.outcome for episode in local.episodes.find()} == {None, "unknown"}


def test_a_legacy_alert_fires_recovers_and_fires_again(local, clock):
    for state in ("alerting", "alerting", "pending", "ok", "ok", "alerting"):
        clock.advance(minutes=5)
        local.import_file(stream({"ruleId": 7, "ruleName": "Disk", "state": state}))
    assert [episode.outcome for episode in local.episodes.find()] == ["unknown", None]


def test_a_pagerduty_incident_takes_notes_and_reopens(local):
    def event(kind, minute, **data):
        data = data or {"type": "incident", "id": "Q1", "title": "Slow", "service": {"summary": "checkout"}}
        return {"event": {"event_type": kind, "occurred_at": f"2026-05-01T10:{minute}:00Z", "data": data}}

    history = [
        event("incident.triggered", 10),
        event("incident.acknowledged", 11),
        event("incident.resolved", 20),
        event(
            "incident.annotated", 21, type="incident_note", incident={"id": "Q1"}, content="Killed the report query."
        ),
        event("incident.reopened", 30),
        event("service.created", 31, type="service"),
    ]
    for document in history * 2:
        local.import_file(stream(document))
    assert [(e.occurred_at.minute, e.outcome) for e in local.episodes.find()] == [(10, "unknown"), (30, None)]
    (note,) = local.notes(about="service:checkout")
    assert (note.text, note.sightings) == ("Killed the report query.", 1)
    with pytest.raises(watchkeep.InvalidInput, match="v1 or v2"):
        local.import_file(stream({"messages": [{"event": "incident.trigger"}]}))


def test_labels_find_the_entity(local):
    local.import_file(stream(component("checkout")))
    local.import_rules.set(labels=[{"labels": {"job": "postgres*"}, "entity": "database:{datname}"}])
    for labels in (
        {"job": "postgres-1", "datname": "orders"},
        {"job": "node", "service": "checkout"},
        {"job": "node"},
        {},
    ):
        local.import_file(stream(alert_group(**labels)))
    about = [episode.about for episode in local.episodes.find()]
    assert about == [["database:orders"], ["component:checkout"], ["service:node"], []]


def test_ingest_may_send_feeds_and_nothing_else(local, tmp_path):
    sender = local.acting_as("ci", role="ingest")
    sender.import_file([stream(manifest(1, model("a"), model("b", "a"))), stream(alert_group(service="api"))])
    assert len(edges(local)) == len(local.episodes.find()) == 1
    assert sender.import_file(stream(manifest(2, model("a"))), dry_run=True).files[0].differences == []
    with pytest.raises(watchkeep.Forbidden, match="not notes"):
        sender.import_file(write(tmp_path / "notes.md", "# Notes\n\nAlways restart."))
    with pytest.raises(watchkeep.Forbidden):
        local.acting_as("bot", role="agent").import_file(stream(alert_group()))


def test_a_change_is_recorded_once(local):
    change = {"service": "api", "kind": "deploy", "summary": "v2", "id": "run-7"}
    assert [local.import_file(stream(change)).added for _ in range(2)] == [1, 0]


def test_traces_name_databases_and_follow_links(local):
    def batch(service, span):
        resource = {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]}
        return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [{"traceId": "AB"} | span]}]}]}

    database = [{"key": "db.system", "value": {"stringValue": "redis"}}]
    local.import_file(
        stream(
            batch("cart", {"spanId": "02", "parentSpanId": "0A", "kind": 3, "attributes": database}),
            {"resourceLogs": []},
            batch("web", {"spanId": "0a"}),
            batch("mail", {"spanId": "03", "kind": 5, "links": [{"traceId": "ab", "spanId": "0a"}]}),
        )
    )
    assert edges(local) == [
        ("service:cart", "database:redis"),
        ("service:mail", "service:web"),
        ("service:web", "service:cart"),
    ]


def send(memory, start, end=None, *, origin=None, values=None, summary="5xx", reason=None, **labels):
    alert = {
        "status": "resolved" if end else "firing",
        "labels": {"alertname": "HighErrors", "service": "checkout", "severity": "critical", **labels},
        "annotations": {"summary": summary} | ({"grafana_state_reason": reason} if reason else {}),
        "startsAt": start.isoformat(),
        "endsAt": end.isoformat() if end else "0001-01-01T00:00:00Z",
        "values": values or {},
    }
    return memory.import_file(stream({"version": "4", "alerts": [alert]}), origin=origin)


def page(memory, kind, at, **fields):
    data = {"type": "incident", "id": "Q1", "title": "Slow", "service": {"summary": "checkout"}} | fields
    return memory.import_file(stream({"event": {"event_type": kind, "occurred_at": at.isoformat(), "data": data}}))


def states(memory):
    episodes = memory.episodes.find(kind="alert")
    return ["recovered" if one.recovered_at else "closed" if one.outcome else "open" for one in episodes]


def told(memory):
    return [notice.entity for notice in memory.watch.run().notices if not notice.quiet]


def test_a_new_start_ends_an_occurrence_whose_resolution_is_late(local, clock):
    send(local, first := clock.now)
    send(local, clock.advance(hours=3))
    assert states(local) == ["closed", "open"]
    send(local, first, first + timedelta(hours=1))
    assert states(local) == ["recovered", "open"]


@pytest.mark.parametrize(("start", "after"), [(-1, ["recovered"]), (5, ["closed", "recovered"]), (20, ["recovered"])])
def test_a_resolution_may_carry_another_start(local, clock, start, after):
    send(local, first := clock.now)
    end = clock.advance(minutes=20)
    for _ in range(2):
        send(local, first + timedelta(minutes=start), end)
    assert states(local) == after


@pytest.mark.parametrize("values", [None, {"A": 2}])
def test_a_refire_with_the_old_start_pages_however_soon_it_comes(local, clock, values):
    send(local, start := clock.now, values=values)
    send(local, start, end := clock.advance(minutes=20))
    clock.advance(seconds=20)
    send(local, start, values=values)
    send(local, start, end)
    assert (states(local), told(local)) == (["recovered", "open"], ["service:checkout"])
    send(local, start, clock.advance(minutes=20))
    assert states(local) == ["recovered", "recovered"]


def test_a_firing_message_that_its_resolution_overtook_opens_nothing(local, clock):
    send(local, start := clock.now, clock.advance(minutes=20))
    clock.advance(seconds=20)
    send(local, start)
    assert states(local) == ["recovered"]
    clock.advance(minutes=5)
    send(local, start)
    assert states(local) == ["recovered", "open"]


@pytest.mark.parametrize("reason", ["Paused", "RuleDeleted", "MissingSeries", "Updated", "NoData"])
def test_a_grafana_rule_that_stops_being_evaluated_has_not_recovered(local, clock, reason):
    send(local, start := clock.now)
    end = clock.advance(minutes=20)
    assert [send(local, start, end, reason=reason).changed for _ in range(2)] == [1, 0]
    assert states(local) == ["closed"]
    clock.advance(seconds=30)
    send(local, start)
    assert states(local) == ["closed", "open"]


@pytest.mark.parametrize("bound", [None, "2d"])
def test_the_sweeper_counts_from_the_last_repeat_though_it_was_not_written(local, clock, bound):
    send(local, start := clock.now)
    clock.advance(hours=11)
    assert not send(local, start).changed
    if bound:
        local.episodes.sweep_after("alert", bound)
    clock.advance(days=2 if bound else 7, minutes=-1)
    assert local.episodes.sweep().episodes == []
    clock.advance(hours=2)
    assert len(local.episodes.sweep().episodes) == 1


def stored_by_format_1(memory, start):
    """With no mark of how it was heard, and its annotations in the payload alone."""
    labels = {"alertname": "HighErrors", "service": "checkout", "severity": "critical"}
    payload = json.dumps({"labels": labels, "annotations": {"summary": "5xx"}})
    stored = {"severity": "critical", "payload": payload, "details": {"labels": labels}}
    with memory._transport.session.write() as writer:
        tx, key = writer.stamping(source="monitor"), f"alert/{fingerprint(labels)}"
        about = [mention(tx, "service:checkout")]
        open_episode(tx, "HighErrors: 5xx", about, kind="alert", occurred_at=micros(start), key=key, **stored)


@pytest.mark.parametrize("hours", [1, 6 * 24])
def test_an_alert_of_format_1_goes_on_repeating_and_resolves(local, clock, hours):
    stored_by_format_1(local, start := clock.now)
    clock.advance(hours=hours)
    send(local, start)
    assert (states(local), told(local)) == (["open"], ["service:checkout"])
    clock.advance(days=7, minutes=-1)
    assert local.episodes.sweep().episodes == []
    send(local, start, clock.now)
    assert (states(local), told(local)) == (["recovered"], [])


@pytest.mark.parametrize(
    ("labels", "environment"),
    [
        ({"env": "Live"}, "production"),
        ({"env": "prod-eu"}, "prod-eu"),
        ({"namespace": "dev-portal", "cluster": "prod-eu"}, "production"),
        ({"namespace": "shop-staging", "cluster": "prod-eu"}, "staging"),
        ({"namespace": "dev-shop"}, "development"),
        ({"namespace": "shop-non-prod", "cluster": "eu1"}, "preprod"),
        ({"namespace": "live-chat"}, None),
    ],
)
def test_the_environment_of_an_alert(labels, environment):
    assert environment_of(labels) == environment


def test_production_takes_in_its_regions():
    assert same_environment("production", "prod-eu") and same_environment("prod-eu", "production")
    assert all(same_environment("production", region) for region in ("eu-west-1", "us-central1", "westeurope", "eu"))
    assert not any(same_environment("production", other) for other in ("test", "test-eu-west-1", "staging-us"))
    assert not same_environment("eu-west-1", "us-east-1") and not same_environment("eu-west-1", "staging")
    assert not same_environment("prod-us", "prod-eu") and not same_environment("production", "pre-prod-eu")


def test_repeats_keep_an_alert_open_and_write_little(local, clock):
    send(local, start := clock.now)
    written = 0
    for _ in range(9 * 8):
        clock.advance(hours=3)
        written += send(local, start).changed
        assert local.episodes.sweep().episodes == []
    assert written == 9 * 2
    clock.advance(days=7, hours=12, minutes=1)
    local.episodes.sweep()
    assert states(local) == ["closed"]
    send(local, start)
    assert (states(local), told(local)) == (["open"], ["service:checkout"])


def test_an_alert_that_someone_closed_comes_back_while_it_fires(local, clock):
    (episode,) = send(local, start := clock.now).files[0].episodes
    local.episodes.close(episode, "succeeded", fix="Restarted it.")
    clock.advance(hours=4)
    send(local, start)
    assert (states(local), local.episodes.get(episode).episode.fix) == (["closed", "open"], "Restarted it.")


def test_two_named_senders_do_not_resolve_each_others_alerts(local, clock):
    send(local, start := clock.now, origin="eu")
    send(local, start, origin="us")
    send(local, start, clock.advance(minutes=5), origin="eu")
    assert states(local) == ["recovered", "open"]


def test_a_note_on_an_unseen_incident_is_only_a_note(local, clock):
    note = {"type": "incident_note", "incident": {"id": "Q9", "summary": "Slow"}, "content": "Written up."}
    page(local, "incident.annotated", clock.now, **note)
    assert (states(local), [one.text for one in local.notes()]) == ([], ["Slow: Written up."])


@pytest.mark.parametrize("name", ["\x1b[32mDown\x1b[0m", "Down\x00", ""])
def test_an_odd_name_still_pages(local, clock, name):
    send(local, clock.now, alertname=name, values={name: 1})
    assert told(local) == ["service:checkout"]


def test_a_huge_annotation_still_pages(local, clock):
    send(local, clock.now, summary="x " * 100_000)
    assert told(local) == ["service:checkout"]


def test_a_log_pages_nobody_until_its_alert_is_heard_live(local, tmp_path):
    body = alert_group(service="checkout")
    local.import_file([write(tmp_path / "old.json", json.dumps(body)), stream(body, alert_group(service="cart"))])
    assert told(local) == []
    local.import_file(stream(body))
    assert (states(local), told(local)) == (["open", "open"], ["service:checkout"])


def test_a_pagerduty_incident_changes_priority_and_service(local, clock):
    page(local, "incident.triggered", first := clock.now, priority={"summary": "P5"})
    page(local, "incident.priority_updated", clock.advance(minutes=5), priority={"summary": "P1"})
    page(local, "incident.triggered", first, priority={"summary": "P5"})
    assert [episode.severity for episode in local.episodes.find()] == ["P1"]
    moved = {"service": {"summary": "cart"}, "priority": {"summary": "P1"}}
    page(local, "incident.service_updated", clock.advance(minutes=5), **moved)
    assert told(local) == ["service:cart"]
    clock.advance(days=8)
    local.episodes.sweep()
    assert states(local) == ["closed"]
    page(local, "incident.escalated", clock.advance(minutes=1), **moved)
    assert states(local) == ["open"]


def test_a_clock_set_years_ahead_neither_sweeps_nor_silences(local, clock):
    send(local, start := clock.now)
    clock.advance(days=3650)
    local.remember("Written while the clock was wrong.")
    assert local.episodes.sweep().episodes == []
    clock.advance(days=-3650, minutes=5)
    assert local.episodes.sweep().episodes == []
    send(local, start, clock.now)
    clock.advance(minutes=5)
    send(local, start)
    assert (states(local), told(local)) == (["recovered", "open"], ["service:checkout"])


def test_a_repeat_pages_without_what_was_erased(local, clock):
    local.graph.put("customer:globex")
    local.graph.put("component:checkout")
    local.graph.put("person:oh", aliases=["Omar Haddad"])
    summary = "Checkout fails for Globex, says Omar Haddad."
    send(local, start := clock.now, customer="globex", summary=summary)
    local.erase("person:oh", reason="request")
    local.erase("customer:globex", reason="request")
    local.erase("component:checkout", reason="request")
    for _ in range(2):
        send(local, start, customer="globex", summary=summary + " Still.")
    assert told(local) == [None]
    kept = repr([local.episodes.find(), local.graph.entities()]).lower()
    assert [name for name in ("globex", "checkout", "haddad", "still") if name in kept] == ["still"]
