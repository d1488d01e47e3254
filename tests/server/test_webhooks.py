import gzip
import hmac
import json
import time

import pytest

from tests.support.stores import gathered
from watchkeep import InvalidInput
from watchkeep.importers.options import ImportOptions
from watchkeep.server import webhooks

PAGERDUTY, GRAFANA = "/v1/webhooks/pagerduty", "/v1/webhooks/grafana"


@pytest.fixture
def ingest(site):
    return site.token("sender", "ingest")


@pytest.fixture
def signer(site, monkeypatch):
    def make(secret):
        monkeypatch.setenv("SIGNED_WITH", secret)
        return site.admin.token.create("signer", role="ingest", signing_secret="env:SIGNED_WITH")

    return make


def sign(secret, body):
    return hmac.new(secret.encode(), body, "sha256").hexdigest()


def test_alertmanagers_repeats_and_retries_make_one_episode_an_occurrence(site, ingest, shared):
    lines = (shared / "formats/alertmanager/captured_deliveries.jsonl").read_text().splitlines()
    bodies = [sent["body"] for sent in map(json.loads, lines) if sent["path"] == "/all"]
    for body in bodies:
        assert site.post("/v1/webhooks/alertmanager", ingest, content=body).status_code == 200
    episodes = site.admin.episodes.find(at="2030-01-01")
    assert [(episode.kind, bool(episode.recovered_at)) for episode in episodes] == [("alert", True)] * 3
    position = site.admin.position()
    site.post("/v1/webhooks/alertmanager", ingest, content=bodies[0])
    assert site.admin.position() == position


def test_a_token_may_be_the_password_of_basic_authentication(site, ingest, shared):
    body = (shared / "formats/grafana/zulip_v11_firing_values.json").read_bytes()
    assert site.post(GRAFANA, content=body, auth=("grafana", "wrong")).status_code == 401
    assert site.post(GRAFANA, content=body, auth=("grafana", ingest)).json()["added"]
    assert site.post("/v1/whoami", auth=("grafana", ingest)).status_code == 401


def test_pagerdutys_own_test_vector(site, signer, shared):
    vector = json.loads((shared / "formats/pagerduty/signed_priority_updated.vector.json").read_text())
    body = (shared / "formats/pagerduty/signed_priority_updated.body.json").read_bytes()
    made = signer(vector["published_test_secret"])
    headers = {"X-PagerDuty-Signature": f"{vector['invalid_header']},{vector['valid_header']}"}
    assert site.post(PAGERDUTY, headers=headers, content=body + b" ").status_code == 401
    assert site.admin.episodes.find() == []
    for _ in range(2):
        assert site.post(PAGERDUTY, headers=headers, content=body).status_code == 200
    assert [episode.author for episode in site.admin.episodes.find()] == ["signer"]
    site.admin.token.revoke(made.id)
    assert site.post(PAGERDUTY, headers=headers, content=body).status_code == 401


def test_pagerduty_is_never_refused_for_what_is_not_its_fault(site, signer, monkeypatch):
    signer("s3")
    body = b'{"event": {"event_type": "something.new", "occurred_at": "2026-06-01T11:00:00Z"}}'
    headers = {"X-PagerDuty-Signature": f"v1={sign('s3', body)}"}
    assert site.post(PAGERDUTY, headers=headers, content=body).status_code == 200
    monkeypatch.delenv("SIGNED_WITH")
    assert site.post(PAGERDUTY, headers=headers, content=body).status_code == 503


@pytest.mark.parametrize(("age", "status"), [(None, 200), (10, 200), (3600, 401)])
def test_grafanas_signature_with_and_without_a_timestamp(site, signer, shared, age, status):
    signer("s3")
    signed = body = (shared / "formats/grafana/zulip_v11_firing_values.json").read_bytes()
    headers = {}
    if age:
        headers["X-Grafana-Alerting-Timestamp"] = stamp = str(int(time.time()) - age)
        signed = f"{stamp}:".encode() + body
    headers["X-Grafana-Alerting-Signature"] = sign("s3", signed)
    assert site.post(GRAFANA, headers=headers, content=body).status_code == status


def test_lineage_arrives_singly_or_in_a_gzipped_batch(site, ingest, shared):
    first, *rest = (shared / "formats/openlineage/airflow.jsonl").read_bytes().splitlines()
    assert site.post("/api/v1/lineage", ingest, content=first).status_code == 200
    batch = gzip.compress(b"[" + b",".join(rest) + b"]")
    assert site.post("/api/v1/lineage/batch", ingest, {"Content-Encoding": "gzip"}, content=batch).status_code == 200
    assert [len(site.admin.graph.entities(type)) for type in ("job", "dataset")] == [16, 13]


def test_a_change_sent_twice_is_one_event(site, ingest):
    change = {"entity": "service:checkout", "kind": "deploy", "summary": "v42", "id": "run-7"}
    for _ in range(2):
        assert site.post("/v1/webhooks/changes", ingest, json=change).status_code == 200
    assert [event.summary for event in site.admin.watch.changes()] == ["v42"]


@pytest.mark.parametrize(
    "path", ["/v1/webhooks/alertmanager", GRAFANA, PAGERDUTY, "/v1/webhooks/changes", "/api/v1/lineage"]
)
def test_a_body_of_another_kind_is_refused_and_writes_nothing(site, ingest, path):
    position = site.admin.position()
    for body in (b"", b"kind: deploy", b"7", b'{"hello": "world"}'):
        assert site.post(path, ingest, content=body).status_code == 400, body
    assert site.admin.position() == position


def test_webhooks_wait_for_a_shared_commit_and_a_bad_one_spoils_no_other(local):
    def send(body):
        options = ImportOptions(format="changes", origin="changes")
        return lambda: webhooks._import(local._transport.session, json.dumps(body).encode(), options)

    changes = [{"entity": f"service:{name}", "kind": "deploy", "summary": name} for name in "ab"]
    first, bad, second = gathered(local, send(changes[0]), send({"kind": 1}), send(changes[1]))
    assert (first.result().added, second.result().added) == (1, 1)
    assert isinstance(bad.exception(), InvalidInput)
    assert sorted(change.summary for change in local.watch.changes()) == ["a", "b"]
