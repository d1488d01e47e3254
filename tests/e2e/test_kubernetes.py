"""A real control plane, read with the role that ships in deploy/: from a bad rollout to the owner's message."""

import base64
import io
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

import watchkeep
from tests.support.control_plane import control_plane
from tests.support.kubernetes import RUNNING, crashing, kubeconfig, service, thing, workload
from tests.support.processes import eventually, serving
from tests.support.prometheus import exporter_and_chat, prometheus_and_alertmanager
from watchkeep import Cause
from watchkeep.connectors.kubernetes import kubeconfig as signing_in

DEPLOY = Path(__file__).parents[2] / "deploy" / "kubernetes"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as plane:
        for file in ("rbac.yaml", "server.yaml"):
            plane.apply(*yaml.safe_load_all((DEPLOY / file).read_text()))
        yield plane


@pytest.fixture
def admin(plane, tmp_path):
    with watchkeep.open(tmp_path / "ops.db", embedder=None) as memory:
        token = plane.token_of("watchkeep", "watchkeep")
        memory.watch.connect("cluster", "kubernetes", plane.kubeconfig("watchkeep", {"token": token}))
        memory.watch.configure(group_wait=0)
        yield memory
        assert memory.ledger.verify(deep=True).problems == []


def placed(plane, namespace, app, status):
    """Waits for the scheduler, and then reports as the kubelet would."""
    (pod,) = eventually(lambda: [one for one in plane.pods(namespace, app) if one["spec"].get("nodeName")])
    plane.patch(f"/api/v1/namespaces/{namespace}/pods/{pod['metadata']['name']}/status", {"status": status})


def fire(memory, name, **labels):
    alert = {"labels": {"alertname": name, "severity": "critical", **labels}, "startsAt": datetime.now(UTC).isoformat()}
    memory.import_file(io.BytesIO(json.dumps({"version": "4", "alerts": [alert]}).encode()))


def test_a_rollout_that_cannot_be_scheduled_is_explained_and_its_repeat_brings_the_fix(plane, admin, tmp_path):
    teams = {"checkout": "payments", "search": "discovery"}
    plane.apply(thing("Namespace", "shop", None))
    for name, team in teams.items():
        plane.apply(workload(name, labels={"team": team}), service(name))
        placed(plane, "shop", name, RUNNING)
        admin.watch.route(f"team:{team}", url=f"env:{team.upper()}")
    rule = {
        "alert": "KubeDeploymentReplicasMismatch",
        "expr": "kube_deployment_status_replicas_unavailable > 0",
        "labels": {"severity": "critical"},
    }
    token = admin.token.create("alertmanager", role="ingest").token

    def break_and_hear(name):
        plane.apply(workload(name, labels={"team": teams[name]}, resources={"requests": {"cpu": "64"}}))
        eventually(lambda: "Unschedulable" in json.dumps(plane.pods("shop", name)))
        labels = f'job="kube-state-metrics",namespace="shop",deployment="{name}"'
        outside.metrics = f"kube_deployment_status_replicas_unavailable{{{labels}}} 1\n"
        return eventually(lambda: [text for team, text in outside.messages if team == teams[name]])[0]

    with exporter_and_chat() as outside:
        hooks = {team.upper(): f"http://{outside.address}/{team}" for team in teams.values()}
        with (
            serving(str(tmp_path / "ops.db"), tmp_path / "server.log", **hooks) as url,
            prometheus_and_alertmanager(tmp_path, [rule], outside.address, url, token) as prometheus,
        ):
            admin.watch.connect("metrics", "prometheus", prometheus)
            first = break_and_hear("checkout")
            assert first.startswith("service:shop/checkout")
            assert "0/1 nodes are available: 1 Insufficient cpu" in first
            assert "rollout of revision 2: app resources requests cpu set to 64" in first
            assert "Measured: kube_deployment_status_replicas_unavailable is 1" in first
            assert "Cause: not known" in first
            assert "Not seen" not in first

            incident = admin.watch.escalate(admin.watch.notices("service:shop/checkout")[0].id)
            plane.apply(workload("checkout", labels={"team": "payments"}))
            outside.metrics = ""
            eventually(lambda: not admin.watch.notices())
            cause = Cause(entity="service:shop/checkout", fault="cpu_request_too_large")
            admin.episodes.close(incident.id, "succeeded", cause=cause, fix="Lower the CPU request to fit a node")

            second = break_and_hear("search")
            assert "cause: cpu_request_too_large on service:shop/search" in second
            assert "Lower the CPU request to fit a node" in second
    changes = [change.summary for change in admin.watch.changes("service:shop/checkout")]
    assert "rollback, as revision 3: app resources requests cpu removed" in changes


def test_a_crash_is_quoted_from_the_previous_container_and_no_credential_is_kept(plane, admin, tmp_path):
    ledger = workload("ledger", "books", kind="StatefulSet", env={"DB_PASSWORD": "correct-horse-9"})
    ledger["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "ledger"}}]
    plane.apply(thing("Namespace", "books", None, labels={"team": "finance"}), ledger)
    plane.apply(thing("ConfigMap", "ledger", "books", data={"POOL_SIZE": "50"}))
    plane.apply(thing("Secret", "ledger", "books", stringData={"key": "battery-staple-7"}))
    plane.logs["ledger", False] = "listening on :8080\n"
    placed(plane, "books", "ledger", RUNNING)
    assert admin.watch.run().degraded == []

    plane.apply(thing("ConfigMap", "ledger", "books", data={"POOL_SIZE": "0"}))
    plane.logs["ledger", True] = "signing in with correct-horse-9\npanic: the pool size must be positive\n"
    placed(plane, "books", "ledger", crashing(code=2))
    fire(admin, "KubePodCrashLooping", job="kube-state-metrics", namespace="books", pod="ledger-0")
    (notice,) = admin.watch.run().notices
    detail = admin.watch.notice(notice.id)
    assert (notice.entity, notice.owner) == ("service:books/ledger", "team:finance")
    assert "panic: the pool size must be positive" in detail.looks[notice.entity]["previous logs"]
    assert "was terminated: Error (exit code 2)" in detail.looks[notice.entity]["pods"]
    assert "Ready=True" in detail.looks["node:worker-1"]["status"]
    assert {change.summary for change in admin.watch.changes(notice.entity)} == {
        "rollout of revision 1: image registry.example/ledger:1.0",
        "ConfigMap ledger: POOL_SIZE 50 → 0",
    }
    stored = b"".join(file.read_bytes() for file in tmp_path.glob("ops.db*"))
    assert b"must be positive" in stored
    assert b"correct-horse-9" not in stored
    assert b"battery-staple-7" not in stored


def test_the_shipped_role_can_neither_write_nor_read_a_secret(plane):
    own = {"Authorization": f"Bearer {plane.token_of('watchkeep', 'watchkeep')}"}
    assert plane.http.get("/api/v1/secrets", headers=own).status_code == 403
    assert plane.http.delete("/api/v1/nodes/worker-1", headers=own).status_code == 403


def test_each_way_to_sign_in(plane, admin, tmp_path, monkeypatch):
    def problems(target=None, **settings):
        admin.watch.connect("cluster", "kubernetes", target, **settings)
        return admin.watch.poll("cluster")[0].problems

    # The certificate's user is known, and has been given no role.
    pair = {"client-certificate-data": plane.user_certificate, "client-key-data": plane.user_key}
    inline = {name: base64.b64encode(file.read_bytes()).decode() for name, file in pair.items()}
    assert problems(plane.kubeconfig("dana", inline))[0].startswith("it lacks the permission to list deployments")

    token = plane.token_of("watchkeep", "watchkeep")
    plugin = {"command": sys.executable, "args": ["-c", f"print({json.dumps({'status': {'token': token}})!r})"]}
    assert problems(plane.kubeconfig("plugin", {"exec": plugin})) == []

    (tmp_path / "token").write_text(token)
    assert problems(plane.url, password=f"file:{tmp_path}/token", options={"ca": str(plane.certificate)}) == []
    assert "certificate verify failed" in problems(kubeconfig(tmp_path / "untrusted", plane.url, {"token": token}))[0]

    (tmp_path / "ca.crt").write_bytes(plane.certificate.read_bytes())
    monkeypatch.setattr(signing_in, "SERVICE_ACCOUNT", tmp_path)
    own = {
        "HOME": tmp_path,
        "KUBECONFIG": "",
        "KUBERNETES_SERVICE_HOST": "127.0.0.1",
        "KUBERNETES_SERVICE_PORT": plane.port,
    }
    for name, value in own.items():
        monkeypatch.setenv(name, str(value))
    assert problems() == []
    assert admin.graph.get("service:watchkeep/watchkeep").entity.name == "watchkeep"
