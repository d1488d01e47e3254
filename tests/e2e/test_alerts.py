"""From an alert to its owner's one message, through `watchkeep serve` and its background loop."""

import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from types import SimpleNamespace

import httpx2
import pytest

import watchkeep
from tests.support.processes import eventually, free_port, program, serving, started
from watchkeep import Cause


@pytest.fixture
def outside():
    """A service for Prometheus to scrape, and the owner's chat."""
    state = SimpleNamespace(errors=1, messages=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(f"pool_errors {state.errors}\n".encode())

        def do_POST(self):
            state.messages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.reply(b"ok")

        def reply(self, body):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *line):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        state.address = f"127.0.0.1:{listener.server_port}"
        yield state
        listener.shutdown()


@pytest.fixture
def admin(target):
    """A store in which the orders database has had two faults, each with an alert of its own."""
    with watchkeep.open(target, embedder=None) as memory:
        memory.graph.put("db:orders", criticality=0.9)
        memory.graph.state("db:orders", "owned_by", "team:payments", valid_from="2026-01-01")
        memory.watch.configure(group_wait="5s")
        memory.watch.route("team:payments", url="env:PAYMENTS_CHAT")
        faults = [("PoolExhausted", "connection_leak", "restart the workers"), ("DiskFull", "full_disk", "add a disk")]
        for days, (alert, fault, fix) in enumerate(faults * 4, 2):
            began = datetime.now(UTC) - timedelta(days=days)
            signals = {"db:orders": {alert: "firing"}}
            past = memory.episodes.open(f"{alert} on orders", about="db:orders", signals=signals, occurred_at=began)
            cause = Cause(entity="db:orders", fault=fault)
            memory.episodes.close(past.id, "succeeded", cause=cause, fix=fix, occurred_at=began + timedelta(hours=1))
        yield memory


@pytest.fixture
def url(admin, target, outside, tmp_path):
    with serving(target, tmp_path / "server.log", PAYMENTS_CHAT=f"http://{outside.address}/chat") as url:
        yield url


@contextmanager
def prometheus_and_alertmanager(folder, scraped, url, token):
    alertmanager = f"127.0.0.1:{free_port()}"
    rule = {"alert": "PoolExhausted", "expr": "pool_errors > 0", "labels": {"entity": "db:orders"}}
    webhook = {"url": f"{url}/v1/webhooks/alertmanager", "http_config": {"authorization": {"credentials": token}}}
    files = {
        "rules": {"groups": [{"name": "orders", "rules": [rule]}]},
        "prometheus": {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "orders", "static_configs": [{"targets": [scraped]}]}],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": [alertmanager]}]}]},
        },
        "alertmanager": {
            "route": {"receiver": "watchkeep", "group_wait": "0s", "group_interval": "1s", "repeat_interval": "2s"},
            "receivers": [{"name": "watchkeep", "webhook_configs": [webhook]}],
        },
    }
    for name, content in files.items():
        (folder / f"{name}.yaml").write_text(json.dumps(content))
    commands = {
        "alertmanager": [
            program("prometheus-alertmanager", "alertmanager"),
            f"--storage.path={folder}/silences",
            f"--web.listen-address={alertmanager}",
            "--cluster.listen-address=",
        ],
        "prometheus": [
            program("prometheus"),
            f"--storage.tsdb.path={folder}/series",
            "--web.listen-address=127.0.0.1:0",
            "--rules.alert.resend-delay=1s",
        ],
    }
    first, second = (
        started([*command, f"--config.file={folder}/{name}.yaml"], folder / f"{name}.log")
        for name, command in commands.items()
    )
    with first, second:
        yield


def test_a_firing_rule_becomes_one_episode_a_diagnosis_and_one_message(admin, url, outside, tmp_path):
    token = admin.token.create("alertmanager", role="ingest").token
    with prometheus_and_alertmanager(tmp_path, outside.address, url, token):
        (message,) = eventually(lambda: outside.messages)
        (alert,) = admin.episodes.find(kind="alert")
        assert (alert.about, alert.outcome) == (["db:orders"], None)
        assert "PoolExhausted" in message and "connection_leak" in message and "restart the workers" in message
        assert admin.diagnoses.accuracy().waiting == 1
        outside.errors = 0
        eventually(lambda: admin.episodes.find(kind="alert")[0].recovered_at)
        eventually(lambda: not admin.watch.notices())
    deliveries = (tmp_path / "server.log").read_text().count("/v1/webhooks/alertmanager")
    assert deliveries > 2
    assert (len(admin.episodes.find(kind="alert")), len(outside.messages)) == (1, 1)


def test_forty_alerts_along_one_path_send_the_owner_one_message(admin, url, outside):
    path = ["db:orders", *(f"model:step-{number}" for number in range(1, 40))]
    with admin.batch():
        for upstream, downstream in pairwise(path):
            admin.graph.state(downstream, "depends_on", upstream, valid_from="2026-01-01")
            admin.graph.state(downstream, "owned_by", "team:payments", valid_from="2026-01-01")
    headers = {"Authorization": f"Bearer {admin.token.create('alertmanager', role='ingest').token}"}
    began = datetime.now(UTC).isoformat()
    # The origin's alert is the last to arrive.
    for start in range(30, -1, -10):
        labels = [
            {"alertname": "PoolExhausted" if one == path[0] else "Stale", "entity": one}
            for one in path[start : start + 10]
        ]
        body = {"alerts": [{"status": "firing", "labels": one, "startsAt": began} for one in labels]}
        httpx2.post(f"{url}/v1/webhooks/alertmanager", json=body, headers=headers, timeout=60).raise_for_status()
    assert outside.messages == []
    eventually(lambda: outside.messages)
    admin.watch.run()
    (message,) = outside.messages
    assert message.startswith("db:orders")
    for expected in ("39 victims", "Verdict: likely", "restart the workers", "Precedents: ", "Ruled out: "):
        assert expected in message
