"""A real Kubernetes control plane on loopback, with one node whose kubelet is a stand-in that serves logs."""

import datetime
import ipaddress
import json
import os
import secrets
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.kubernetes import kubeconfig, thing
from tests.support.processes import eventually, free_port, program, started

INSTALLED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "watchkeep-tests", "kubernetes", "bin")


def self_signed(folder, name):
    """Writes NAME.crt and NAME.key. The certificate is its own authority, for 127.0.0.1 and for the user NAME."""
    key, now = rsa.generate_private_key(65537, 2048), datetime.datetime.now(datetime.UTC)
    subject, day = x509.Name.from_rfc4514_string(f"CN={name}"), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (folder / f"{name}.crt").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.TraditionalOpenSSL, plain))
    return folder / f"{name}.crt", folder / f"{name}.key"


class ControlPlane:
    """Acts as its administrator. `logs` is by workload and `previous`."""

    def __init__(self, folder):
        self.folder, self.logs = folder, {}
        self.port, self.token = free_port(), secrets.token_hex()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = self_signed(folder, "server")
        self.user_certificate, self.user_key = self_signed(folder, "dana")
        self.http = httpx2.Client(
            base_url=self.url,
            verify=ssl.create_default_context(cafile=self.certificate),
            headers={"Authorization": f"Bearer {self.token}"},
            trust_env=False,
            timeout=60,
        )

    def kubeconfig(self, name, user):
        return kubeconfig(self.folder / f"{name}.yaml", self.url, user, **{"certificate-authority": "server.crt"})

    def apply(self, *objects):
        for one in objects:
            metadata, api = one["metadata"], one["apiVersion"]
            inside = f"namespaces/{metadata['namespace']}/" if "namespace" in metadata else ""
            path = f"/{'apis' if '/' in api else 'api'}/{api}/{inside}{one['kind'].lower()}s/{metadata['name']}"
            self.patch(f"{path}?fieldManager=test&force=true&fieldValidation=Strict", one, "apply-patch+yaml")

    def patch(self, path, body, kind="merge-patch+json"):
        response = self.http.patch(path, content=json.dumps(body), headers={"Content-Type": f"application/{kind}"})
        assert response.is_success, response.text

    def pods(self, namespace, app):
        return self.http.get(f"/api/v1/namespaces/{namespace}/pods?labelSelector=app%3D{app}").json()["items"]

    def token_of(self, namespace, account):
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token"
        return self.http.post(path, json={"spec": {}}).raise_for_status().json()["status"]["token"]

    def is_ready(self):
        with suppress(httpx2.TransportError):
            return self.http.get("/readyz").is_success


@contextmanager
def _kubelet(plane):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, _, query = self.path.partition("?")
            app = path.split("/")[3].partition("-")[0]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(plane.logs.get((app, "previous=true" in query), "").encode())

        def log_message(self, *line):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.certificate, plane.key)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()


@contextmanager
def control_plane(folder):
    plane = ControlPlane(folder)
    (folder / "tokens.csv").write_text(f"{plane.token},admin,admin,system:masters\n")
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    as_admin = [f"--kubeconfig={plane.kubeconfig('admin', {'token': plane.token})}"]
    as_admin += ["--secure-port=0", "--leader-elect=false"]
    own = {"HOME": str(folder), "KUBECONFIG": "", "KUBERNETES_SERVICE_HOST": "", "KUBERNETES_SERVICE_PORT": ""}
    with ExitStack() as stack:

        def start(name, *arguments):
            command = [program(name, INSTALLED / name), *arguments]
            # An API server takes a minute to drain its watches.
            stack.callback(stack.enter_context(started(command, folder / f"{name}.log", **own)).kill)

        start(
            "etcd",
            *(f"--data-dir={folder}/etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            *(
                f"--listen-peer-urls={peer}",
                f"--initial-advertise-peer-urls={peer}",
                f"--initial-cluster=default={peer}",
            ),
        )
        start(
            "kube-apiserver",
            *(f"--etcd-servers={etcd}", f"--secure-port={plane.port}", f"--cert-dir={folder}"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *(f"--tls-cert-file={plane.certificate}", f"--tls-private-key-file={plane.key}"),
            *(f"--token-auth-file={folder}/tokens.csv", f"--client-ca-file={plane.user_certificate}"),
            *("--authorization-mode=RBAC", "--service-cluster-ip-range=192.0.2.0/24"),
            *(f"--service-account-key-file={plane.key}", f"--service-account-signing-key-file={plane.key}"),
            *(f"--service-account-issuer={plane.url}", "--kubelet-preferred-address-types=InternalIP"),
        )
        stack.enter_context(plane.http)
        eventually(plane.is_ready, 180)
        start("kube-controller-manager", *as_admin, "--controllers=deployment,replicaset,statefulset,serviceaccount")
        start("kube-scheduler", *as_admin)
        room = {"cpu": "4", "memory": "8Gi", "pods": "110"}
        status = {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": stack.enter_context(_kubelet(plane))}},
        }
        plane.apply(thing("Node", "worker-1", None))
        plane.patch("/api/v1/nodes/worker-1/status", {"status": status})
        plane.patch("/api/v1/nodes/worker-1", {"spec": {"taints": None}})
        yield plane
