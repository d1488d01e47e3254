"""One outage, twice, through real Prometheus and Alertmanager, with Kubernetes' labels and no rules for them."""

import json
import re

import httpx2

import watchkeep
from tests.support.processes import eventually, serving
from tests.support.prometheus import exporter_and_chat, prometheus_and_alertmanager
from watchkeep import Cause

# Each component's owner, and what it depends on.
CATALOGUE = {
    "payments-api": ("payments", []),
    "checkout": ("storefront", ["payments-api"]),
    "cart": ("storefront", ["checkout"]),
    "web": ("storefront", ["checkout", "cart"]),
    "search-api": ("search", []),
}
TEAMS = ("payments", "storefront", "search", "fallback")
RUNBOOK = "https://runbooks.example/KubePodCrashLooping"
FIX, NO_FIX = "argocd app rollback payments-api", "restart the pods"


def rule(name, expr, severity, summary, **annotations):
    return {
        "alert": name,
        "expr": expr,
        "labels": {"severity": severity},
        "annotations": {"summary": summary, **annotations},
    }


RULES = [
    rule("Watchdog", "vector(1)", "none", "This always fires."),
    rule("HighLatency", "http_latency_seconds > 1", "warning", "Requests are slow."),
    rule("HighErrorRate", "http_error_ratio > 0.05", "critical", "{{ $value | humanizePercentage }} of requests fail."),
    rule(
        "KubeDeploymentReplicasMismatch",
        "kube_deployment_status_replicas_unavailable > 0",
        "warning",
        "Replicas are missing.",
    ),
    rule(
        "KubePodCrashLooping",
        "kube_pod_container_status_waiting_reason == 1",
        "critical",
        "Pod is crash looping.",
        runbook_url=RUNBOOK,
    ),
]


def sample(metric, value, **labels):
    labels = {"cluster": "prod-eu", "namespace": "shop", **labels}
    return f"{metric}{{{','.join(f'{name}={json.dumps(text)}' for name, text in labels.items())}}} {value}\n"


def storm(replica_set):
    """Three pods of payments-api crash, and all that rests on them suffers."""
    crashing = {"job": "kube-state-metrics", "container": "app", "reason": "CrashLoopBackOff"}
    pods = [f"payments-api-{replica_set}-{suffix}" for suffix in ("x2k4q", "b7mzp", "9wlrt")]
    return "".join(
        [
            *(sample("kube_pod_container_status_waiting_reason", 1, pod=pod, **crashing) for pod in pods),
            sample("http_error_ratio", 0.4, job="checkout", service="checkout"),
            *(sample("http_latency_seconds", 8, job=name, service=name) for name in ("checkout", "cart", "web")),
        ]
    )


UNRELATED = sample("kube_deployment_status_replicas_unavailable", 1, job="kube-state-metrics", deployment="search-api")
STAGING = sample("http_latency_seconds", 3, job="checkout", service="checkout", cluster="staging-eu")


def set_up(admin, folder):
    documents = [("Group", team, {"type": "team", "children": []}) for team in TEAMS[:-1]]
    for name, (owner, needs) in CATALOGUE.items():
        depends_on = [f"component:{other}" for other in needs]
        documents.append(
            ("Component", name, {"type": "service", "lifecycle": "production", "owner": owner, "dependsOn": depends_on})
        )
    (folder / "catalog-info.yaml").write_text(
        "\n---\n".join(
            f"apiVersion: backstage.io/v1alpha1\nkind: {kind}\nmetadata:\n  name: {name}\nspec: {json.dumps(spec)}"
            for kind, name, spec in documents
        )
    )
    admin.import_file(folder / "catalog-info.yaml")
    admin.graph.put("dashboard:sales", name="Daily sales")
    admin.graph.state("dashboard:sales", "depends_on", "component:checkout")
    admin.graph.state("dashboard:sales", "owned_by", "person:dana")
    for team in TEAMS:
        admin.watch.route(None if team == "fallback" else f"team:{team}", url=f"env:CHAT_{team.upper()}")
    # Only the waits differ from the defaults, so that the story takes a minute and not an hour.
    admin.watch.configure(group_wait="8s", recovery_wait="4s", console_url="https://watch.example")


class Chat:
    def __init__(self, outside, admin):
        self._messages, self._admin, self._read = outside.messages, admin, 0

    def next(self, count):
        """The next messages, as their teams and texts, in that order. No other is due or on its way."""
        eventually(lambda: len(self._messages) >= self._read + count)
        eventually(lambda: not self._admin.watch.proposals(action="route"))
        new, self._read = sorted(self._messages[self._read :]), len(self._messages)
        assert len(new) == count, new
        return new


def assert_says(message, team, start, *lines):
    """It went to this team and begins so, and these patterns begin some of its further lines, in order."""
    to, text = message
    assert to == team and text.startswith(start), message
    assert re.search(".*".join(f"^{line}" for line in lines), text, re.MULTILINE | re.DOTALL), text
    assert re.search(r"\nhttps://watch\.example/notices/\w+$", text) and "score" not in text.lower(), text


CRASHING = "component:payments-api (critical, production, prod-eu): KubePodCrashLooping: Pod is crash looping."
FAILING = "component:checkout (critical, production, prod-eu): HighErrorRate: 40% of requests fail."
HURT = re.escape("Hurts: Daily sales [dashboard:sales] (owner: person:dana)")
SUSPECT = re.escape("Look first at component:payments-api (team:payments): it has just changed")


def test_a_deploy_breaks_a_dependency_twice(target, tmp_path):
    with watchkeep.open(target, embedder=None) as admin, exporter_and_chat() as outside:
        set_up(admin, tmp_path)
        token = admin.token.create("monitoring", role="ingest").token
        chats = {f"CHAT_{team.upper()}": f"http://{outside.address}/{team}" for team in TEAMS}
        with (
            serving(target, tmp_path / "server.log", **chats) as url,
            prometheus_and_alertmanager(tmp_path, RULES, outside.address, url, token),
        ):

            def deploy(version):
                body = {"service": "payments-api", "kind": "deploy", "summary": f"{version} by ana"}
                headers = {"Authorization": f"Bearer {token}"}
                httpx2.post(f"{url}/v1/webhooks/changes", json=body, headers=headers, timeout=60).raise_for_status()

            # The heartbeat shows that all is connected.
            eventually(lambda: "/v1/webhooks/alertmanager" in (tmp_path / "server.log").read_text())
            chat = Chat(outside, admin)
            first_time(admin, outside, chat, deploy)
            second_time(outside, chat, deploy)
        assert len(outside.messages) == 12


def first_time(admin, outside, chat, deploy):
    deploy("v3.31")
    outside.metrics = storm("7d9f8b6c5") + UNRELATED + STAGING
    payments, search, storefront, staging = chat.next(4)
    changed = "Changed: component:payments-api, deploy [^\n]*: v3.31 by ana"
    runbook = f"Runbook for KubePodCrashLooping: {RUNBOOK}"
    assert_says(
        payments,
        "payments",
        CRASHING,
        changed,
        SUSPECT,
        "Cause: not known",
        runbook,
        re.escape(f"Also failing: {FAILING}"),
        HURT,
    )
    assert_says(storefront, "storefront", FAILING, re.escape(f"Probably because of: {CRASHING}"), changed, SUSPECT)
    assert_says(search, "search", "component:search-api (warning, production, prod-eu): KubeDeploymentReplicas")
    assert_says(staging, "storefront", "component:checkout (warning, staging, staging-eu): HighLatency")
    assert "payments-api" not in search[1] and "KubePodCrashLooping" not in staging[1]
    assert "Hurts" not in staging[1] and payments[1].count("crash looping") == 1

    (notice,) = admin.watch.notices("component:payments-api")
    suspects = admin.diagnose(notice=notice.id).suspects, admin.watch.investigate(notice.id).steps
    assert [ranked[0].entity for ranked in suspects] == ["component:payments-api"] * 2
    incident = admin.watch.escalate(notice.id)
    admin.episodes.attempt(incident.id, NO_FIX, "failed")

    outside.metrics = ""
    payments, search, storefront, staging = chat.next(4)
    assert_says(payments, "payments", f"Recovered: {CRASHING}", "It lasted", "Also over: [^\n]*component:web")
    assert_says(storefront, "storefront", f"Recovered: {FAILING}", "It lasted")
    assert_says(search, "search", "Recovered: component:search-api")
    assert_says(staging, "storefront", "Recovered: component:checkout (warning, staging")
    admin.episodes.close(
        incident.id, "succeeded", cause=Cause(entity="component:payments-api", fault="bad_deploy"), fix=FIX
    )


def second_time(outside, chat, deploy):
    deploy("v3.32")
    outside.metrics = storm("5c6b8f9d7")
    payments, storefront = chat.next(2)
    advice = (
        "Changed: component:payments-api, deploy [^\n]*: v3.32 by ana",
        SUSPECT,
        "(Likely|Possible) cause: bad_deploy on component:payments-api",
        f"Fix that worked[^\n]*: {FIX}",
        f"Did not work before: {NO_FIX}",
    )
    assert_says(payments, "payments", CRASHING, *advice, HURT)
    assert_says(storefront, "storefront", FAILING, *advice)

    outside.metrics = ""
    payments, storefront = chat.next(2)
    assert_says(payments, "payments", f"Recovered: {CRASHING}")
    assert_says(storefront, "storefront", f"Recovered: {FAILING}")
