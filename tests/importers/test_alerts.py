import json

import pytest

import watchkeep
from tests.support.imports import alert_group, component, edges, manifest, model, stream, write
from watchkeep.importers.formats.alerts import fingerprint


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
