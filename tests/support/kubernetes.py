"""Kubernetes objects for tests, and a stand-in API server on loopback that serves them."""

import json
import threading
from contextlib import contextmanager
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

TOKEN = "token-of-the-stand-in"


def thing(kind, name, namespace="shop", *, labels=None, annotations=None, **fields):
    api = "batch/v1" if "Job" in kind else "apps/v1" if kind.endswith(("Set", "Deployment", "Revision")) else "v1"
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {"apiVersion": api, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}


def workload(name, namespace="shop", *, kind="Deployment", labels=None, annotations=None, env=None, **container):
    variables = [{"name": key, "value": value} for key, value in (env or {}).items()]
    containers = [{"name": "app", "image": f"registry.example/{name}:1.0", "env": variables, **container}]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}
    spec = {"replicas": 1, "selector": {"matchLabels": {"app": name}}, "template": template}
    if kind == "CronJob":
        spec = {"schedule": "0 * * * *", "jobTemplate": {"spec": {"template": template}}}
    return thing(kind, name, namespace, labels=labels, annotations=annotations, spec=spec)


def service(name, app=None, namespace="shop"):
    return thing("Service", name, namespace, spec={"selector": {"app": app or name}, "ports": [{"port": 80}]})


RUNNING = {
    "phase": "Running",
    "conditions": [{"type": "Ready", "status": "True"}],
    "containerStatuses": [{"name": "app", "ready": True, "restartCount": 0, "state": {"running": {}}}],
}


def crashing(reason="Error", code=1):
    state = {
        "name": "app",
        "ready": False,
        "restartCount": 4,
        "state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 40s restarting failed container"}},
        "lastState": {"terminated": {"reason": reason, "exitCode": code}},
    }
    return {"phase": "Running", "conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [state]}


def kubeconfig(path, server, user, **cluster):
    config = {
        "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": {"server": server, **cluster}}],
        "users": [{"name": "test", "user": user}],
    }
    path.write_text(json.dumps(config))
    return str(path)


class StandIn(ThreadingHTTPServer):
    """It gives lists two objects a page. `denied` holds resources, and `logs` is by pod and `previous`."""

    def __init__(self, clock):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.clock, self.url = clock, f"http://127.0.0.1:{self.server_port}"
        self.objects, self.logs, self.denied, self.requests = {}, {}, set(), []
        self.stalled, self.released = set(), threading.Event()
        self._version = 0

    def put(self, *objects):
        for one in objects:
            metadata, now = one["metadata"], self.clock().isoformat()
            self._version += 1
            metadata.setdefault("uid", f"{one['kind']}-{metadata.get('namespace')}-{metadata['name']}")
            metadata.setdefault("creationTimestamp", now)
            metadata |= {"resourceVersion": str(self._version), "managedFields": [{"time": now}]}
            self.objects[f"{one['kind'].lower()}s", metadata.get("namespace"), metadata["name"]] = one

    def roll_out(self, deployment, status=RUNNING):
        """What the controllers would do: a new revision, and one pod in this state."""
        name, namespace = deployment["metadata"]["name"], deployment["metadata"]["namespace"]
        number = 1 + sum(key[:2] == ("replicasets", namespace) and key[2].startswith(name) for key in self.objects)
        revision, template = {"deployment.kubernetes.io/revision": str(number)}, deployment["spec"]["template"]
        deployment["metadata"]["annotations"] = revision
        deployment["status"] = {"readyReplicas": int(status is RUNNING)}
        self.put(deployment)
        labels, spec = {"app": name}, {"template": deepcopy(template)}
        replicas = thing("ReplicaSet", f"{name}-{number}", namespace, labels=labels, annotations=revision, spec=spec)
        replicas["metadata"]["ownerReferences"] = [{"uid": deployment["metadata"]["uid"]}]
        self.put(replicas, thing("Pod", f"{name}-0", namespace, labels=labels, spec=template["spec"], status=status))

    def answer(self, path, query):
        steps = path.removeprefix("/api/v1/").split("/v1/")[-1].split("/")
        namespace, (plural, *rest) = (steps[1], steps[2:]) if len(steps) > 2 else (None, steps)
        resource = "pods/log" if rest[1:] else plural
        if resource in self.stalled:
            self.released.wait(60)
        if resource in self.denied:
            return 403, {"kind": "Status"}
        if rest[1:]:
            return 200, self.logs.get((rest[0], "previous" in query), "")
        if rest:
            found = self.objects.get((plural, namespace, rest[0]))
            return (200, found) if found else (404, {"kind": "Status"})
        wanted = dict(term.split("=") for term in query.get("labelSelector", "").split(",") if term)
        items = [
            one
            for (kind, home, _), one in self.objects.items()
            if kind == plural
            and namespace in (None, home)
            and wanted.items() <= one["metadata"].get("labels", {}).items()
        ]
        end = int(query.get("continue", 0)) + 2
        return 200, {
            "kind": "List",
            "items": items[end - 2 : end],
            "metadata": {"continue": str(end) * (end < len(items))},
        }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        url, allowed = urlsplit(self.path), self.headers["Authorization"] == f"Bearer {TOKEN}"
        status, body = self.server.answer(url.path, dict(parse_qsl(url.query))) if allowed else (401, {})
        self.send_response(status)
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    def log_message(self, *line):
        pass


@contextmanager
def stand_in(clock):
    with StandIn(clock) as server:
        server.handle_error = lambda *_: None  # A client that has given up has closed its socket.
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
