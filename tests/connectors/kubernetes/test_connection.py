"""Following a cluster: signing in, the graph, and change events."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.kubernetes import TOKEN, kubeconfig, service, thing, workload
from watchkeep import InvalidInput


def visit(memory):
    return memory.watch.poll("prod")[0].problems


def changes(memory, entity):
    return [change.summary for change in memory.watch.changes(entity)]


def test_the_graph_follows_the_cluster_and_a_quiet_one_adds_nothing(local, api, config, clock):
    api.put(thing("Node", "worker-1", None), service("cart"))
    api.roll_out(workload("cart"))
    api.roll_out(workload("web", labels={"team": "front"}, env={"CART": "cart:80"}))
    api.roll_out(workload("old"))
    local.watch.connect("prod", "kubernetes", config)
    assert visit(local) == []
    assert local.about("web").owner == "team:front"
    assert [fact.object for fact in local.graph.facts("web", "depends_on")] == ["service:shop/cart"]
    before = local.position()
    api.requests.clear()
    clock.advance(minutes=1)
    visit(local)
    assert local.position() == before
    assert not any("replicasets" in path or "secrets" in path for path in api.requests)
    del api.objects["deployments", "shop", "old"]
    visit(local)
    assert local.graph.get("service:shop/old").entity.retired_at == clock.now


def test_a_rollout_and_an_edited_config_map_say_what_changed_and_show_no_credential(ops, api, config, clock):
    def web(image, word, workers):
        env, sources = {"WORD": word, "WORKERS": workers}, [{"configMapRef": {"name": "web"}}]
        return workload("web", image=f"registry.example/web:{image}", env=env, args=["--pin", workers], envFrom=sources)

    def settings(**data):
        clock.advance(minutes=1)
        api.put(thing("ConfigMap", "web", data={"POOL": "50", "BANNER": "hello", "DB_PASSWORD": "first"} | data))
        visit(ops)

    api.roll_out(web("1.0", "swordfish", "4"))
    ops.watch.connect("prod", "kubernetes", config)
    settings()
    api.roll_out(web("1.1", "marlin", "8"))
    settings(POOL="5", BANNER="marlin")
    settings(POOL="5", BANNER="marlin", DB_PASSWORD="second")
    assert sorted(changes(ops, "web")) == [
        "ConfigMap web: POOL 50 → 5; BANNER changed",
        "ConfigMap web: edited, perhaps in a credential",
        "rollout of revision 1: image registry.example/web:1.0",
        "rollout of revision 2: app image web:1.0 → web:1.1; app env WORKERS 4 → 8; app env WORD changed; "
        "app argument --pin changed",
    ]
    kept = repr([ops.about("web"), list(ops.watch.changes("web")), ops.watch.look("web")])
    assert not any(word in kept for word in ("swordfish", "marlin", "second'"))


def test_a_missing_permission_is_named_and_ends_nothing(ops, api, config):
    api.roll_out(workload("web"))
    api.put(thing("Node", "worker-1", None))
    ops.watch.connect("prod", "kubernetes", config)
    visit(ops)
    api.denied = {"deployments", "configmaps"}
    assert visit(ops)[0].startswith("it lacks the permission to list deployments, configmaps; if it may read only")
    assert ops.graph.get("web").entity.retired_at is None


def test_a_connection_can_keep_to_some_namespaces(ops, api, config):
    api.roll_out(workload("web"))
    api.roll_out(workload("payroll", "people"))
    api.denied = {"nodes", "namespaces"}
    ops.watch.connect("prod", "kubernetes", config, options={"namespaces": "shop"})
    assert visit(ops) == []
    assert {one.id for one in ops.graph.entities()} == {"service:shop/web", "namespace:shop"}


def test_the_context_is_the_one_that_was_current_at_the_connection(ops, api, config, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", config)
    ops.watch.connect("prod", "kubernetes")
    Path(config).write_text(json.dumps(json.loads(Path(config).read_text()) | {"current-context": "another"}))
    monkeypatch.setenv("KUBECONFIG", f"{config}-gone")
    assert visit(ops) == []
    with pytest.raises(InvalidInput, match=r"no context 'another'; give .* one of test"):
        ops.watch.connect("prod", "kubernetes", config)
    with pytest.raises(InvalidInput, match=r"cannot read .*-gone"):
        ops.watch.connect("prod", "kubernetes")


def test_an_exec_plugin_is_run_once_and_a_failure_to_sign_in_is_named(ops, api, tmp_path):
    def problems(user):
        ops.watch.connect("prod", "kubernetes", kubeconfig(tmp_path / "own", api.url, user))
        return visit(ops)

    def plugin(code):
        return {"exec": {"command": sys.executable, "args": ["-Sc", code], "env": [{"name": "T", "value": TOKEN}]}}

    runs = tmp_path / "runs"
    answer = "print(json.dumps({'status': {'token': os.environ['T']}}))"
    good = plugin(f"import json, os; open({str(runs)!r}, 'a').write('x'); {answer}")
    assert problems(good) == problems(good) == []
    assert runs.read_text() == "x"
    assert problems(plugin("raise SystemExit('sign in again')"))[0].endswith("failed: sign in again")
    assert "HTTP 401" in problems({"token": "expired"})[0]
