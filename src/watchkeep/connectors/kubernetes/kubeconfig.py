"""Where a cluster is and how to sign in: from a kubeconfig, a URL and a token, or the pod's own account."""

import base64
import json
import os
import ssl
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock

from watchkeep.connectors.kubernetes.objects import Fields
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.inputs import is_reference, reveal
from watchkeep.core.time import SECOND
from watchkeep.importers.documents import yaml_documents
from watchkeep.watch.monitors.settings import Connection

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_PLUGIN_SECONDS = 30
_PLUGIN_REUSE_SECONDS = 300


@dataclass
class Entry:
    """A cluster or a user of a kubeconfig. Its paths are relative to the folder of the file that it is in."""

    fields: Fields
    folder: Path = field(default_factory=Path)

    def content(self, name: str) -> bytes | None:
        """A certificate or a key, given as `NAME-data` or in the file `NAME`."""
        if data := self.fields[f"{name}-data"].text:
            try:
                return base64.b64decode(data)
            except ValueError:
                raise Unavailable(f"the kubeconfig's {name}-data is not base64") from None
        return _read(self.folder / path) if (path := self.fields[name].text) else None


@dataclass
class Access:
    cluster: Entry
    user: Entry
    context: str | None = None


@dataclass
class Credentials:
    tls: ssl.SSLContext
    headers: dict[str, str]


def pinned(connection: Connection) -> Connection:
    """With the files and the context that it means now, so that `kubectl config use-context` does not move it."""
    target = connection.target or _usual_files()
    if is_reference(target) or _is_url(target):
        return connection
    try:
        context = find_access(connection).context
    except Unavailable as error:
        raise InvalidInput(str(error)) from None
    if context is None:
        return connection
    files = os.pathsep.join(str(path.absolute()) for path in _paths(target))
    return connection.model_copy(update={"target": files, "options": connection.options | {"context": context}})


def find_access(connection: Connection) -> Access:
    target = reveal(connection.target) if connection.target else _usual_files()
    context = str(connection.options.get("context", ""))
    if _is_url(target):
        cluster = {"server": target, "certificate-authority": connection.options.get("ca")}
        access = Access(Entry(Fields(cluster)), Entry(Fields({})))
    elif "\n" in target or target.startswith("{"):
        scheme, _, path = (connection.target or "").partition(":")
        access = _from_kubeconfig([(target, Path(path).expanduser().parent if scheme == "file" else Path())], context)
    elif target:
        files = [(_read(path).decode("utf-8-sig", "replace"), path.parent) for path in _paths(target)]
        access = _from_kubeconfig(files, context)
    else:
        access = _own_account()
    if connection.password:
        access.user = Entry(Fields({"token": reveal(connection.password)}))
    return access


def _is_url(target: str) -> bool:
    return target.startswith(("https://", "http://"))


def _usual_files() -> str:
    default = Path("~/.kube/config").expanduser()
    return os.environ.get("KUBECONFIG") or (str(default) if default.exists() else "")


def _paths(target: str) -> list[Path]:
    """Of several, those that are missing are passed over, as kubectl does."""
    paths = [Path(path).expanduser() for path in target.split(os.pathsep) if path]
    return [path for path in paths if path.exists()] or paths[:1]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise Unavailable(f"cannot read {path}: {error.strerror}") from None


def _own_account() -> Access:
    if not (host := os.environ.get("KUBERNETES_SERVICE_HOST")):
        raise Unavailable("there is no kubeconfig, and this is not a pod; give the kubeconfig's path as the target")
    address = f"[{host}]" if ":" in host else host
    server = f"https://{address}:{os.environ.get('KUBERNETES_SERVICE_PORT', 443)}"
    cluster, user = {"server": server, "certificate-authority": "ca.crt"}, {"tokenFile": "token"}
    return Access(Entry(Fields(cluster), SERVICE_ACCOUNT), Entry(Fields(user), SERVICE_ACCOUNT))


def _from_kubeconfig(files: list[tuple[str, Path]], context: str) -> Access:
    """The first file to give a name, or the current context, wins."""
    named: dict[str, dict[str, Entry]] = {"context": {}, "cluster": {}, "user": {}}
    for text, folder in files:
        try:
            configs = [Fields(document.value) for document in yaml_documents(text)]
        except InvalidInput as error:
            raise Unavailable(f"the kubeconfig is {error}") from None
        for config in configs:
            context = context or config["current-context"].text
            for section, entries in named.items():
                for entry in config[f"{section}s"]:
                    entries.setdefault(entry["name"].text, Entry(entry[section], folder))
    contexts = named["context"]
    if not context and len(contexts) == 1:
        (context,) = contexts
    if context not in contexts:
        lacks = f"no context {context!r}" if context else "no current context"
        choice = f"; give --option context=NAME, one of {', '.join(contexts)}" if contexts else ""
        raise Unavailable(f"the kubeconfig has {lacks}{choice}")
    chosen = contexts[context].fields
    cluster = named["cluster"].get(chosen["cluster"].text)
    if cluster is None or not _is_url(cluster.fields["server"].text):
        raise Unavailable(f"the context {context!r} names no cluster with a server's URL")
    return Access(cluster, named["user"].get(chosen["user"].text) or Entry(Fields({})), context)


def sign_in(access: Access) -> Credentials:
    """Files are read each time, since a pod's token is rotated."""
    user = access.user
    token = (user.content("tokenFile") or b"").decode(errors="replace").strip() or user.fields["token"].text
    certificate, key = user.content("client-certificate"), user.content("client-key")
    if user.fields["exec"] and not (token or certificate):
        given = _plugin_credential(access)
        token = given["token"].text
        certificate, key = given["clientCertificateData"].text.encode(), given["clientKeyData"].text.encode()
    elif (user.fields["auth-provider"] or user.fields["username"]) and not (token or certificate):
        raise Unavailable("the kubeconfig's user needs a token, a client certificate or an exec plugin")
    # Impersonation is often what keeps a context from having all of its user's rights.
    if user.fields["as"] or user.fields["as-groups"]:
        raise Unavailable("the kubeconfig's user impersonates another, which watchkeep does not do")
    try:
        tls = _tls(access.cluster, certificate, key)
    except (ssl.SSLError, ValueError):
        raise Unavailable("a certificate or a key of the connection is not valid PEM, or they do not match") from None
    return Credentials(tls, {"Authorization": f"Bearer {token}"} if token else {})


def _tls(cluster: Entry, certificate: bytes | None, key: bytes | None) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if cluster.fields["insecure-skip-tls-verify"].text == "true":
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    elif authority := cluster.content("certificate-authority"):
        tls.load_verify_locations(cadata=authority.decode())
    elif cluster.fields["server"].text.startswith("https"):
        tls.load_default_certs()
    if certificate:
        # The ssl module loads a key only from a file.
        with TemporaryDirectory() as folder:
            (pair := Path(folder, "client.pem")).write_bytes(certificate + b"\n" + (key or b""))
            tls.load_cert_chain(pair, password=b"")
    return tls


_issued: dict[str, tuple[float, Fields]] = {}
_issuing = Lock()


def _plugin_credential(access: Access) -> Fields:
    """A plugin can take seconds, so its answer is reused for some minutes, or until just before it expires."""
    key = json.dumps([access.cluster.fields["server"].text, access.user.fields["exec"].value, str(access.user.folder)])
    with _issuing:
        if key not in _issued or _issued[key][0] <= time.time():
            status = _run_plugin(access)
            until = time.time() + _PLUGIN_REUSE_SECONDS
            if expiry := status["expirationTimestamp"].time:
                until = min(until, expiry / SECOND - _PLUGIN_SECONDS)
            _issued[key] = until, status
        return _issued[key][1]


def _run_plugin(access: Access) -> Fields:
    plugin, spec = access.user.fields["exec"], dict[str, object](interactive=False)
    name = plugin["command"].text
    if plugin["provideClusterInfo"].text == "true":
        authority = base64.b64encode(access.cluster.content("certificate-authority") or b"").decode()
        spec["cluster"] = {"server": access.cluster.fields["server"].text, "certificate-authority-data": authority}
    request = {"apiVersion": plugin["apiVersion"].text, "kind": "ExecCredential", "spec": spec}
    settings = {one["name"].text: one["value"].text for one in plugin["env"]}
    try:
        done = subprocess.run(
            [access.user.folder.absolute() / name if os.sep in name else name, *(one.text for one in plugin["args"])],
            env={**os.environ, **settings, "KUBERNETES_EXEC_INFO": json.dumps(request)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PLUGIN_SECONDS,
        )
        if done.returncode:
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise Unavailable(f"the exec plugin {name} failed: {said or f'it exited with {done.returncode}'}")
        return Fields(json.loads(done.stdout))["status"]
    except OSError as error:
        raise Unavailable(f"cannot run the exec plugin {name}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise Unavailable(f"the exec plugin {name} did not answer within {_PLUGIN_SECONDS} seconds") from None
    except ValueError:
        raise Unavailable(f"the exec plugin {name} did not print an ExecCredential") from None
