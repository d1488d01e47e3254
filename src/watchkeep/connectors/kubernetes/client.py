"""Reading from an API server, within a budget. It only ever sends GET."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from watchkeep.connectors.kubernetes.kubeconfig import find_access, sign_in
from watchkeep.connectors.kubernetes.objects import KINDS, Fields, Object
from watchkeep.core.errors import Unavailable
from watchkeep.core.limits import KIB
from watchkeep.watch.evidence.lookers import Budget
from watchkeep.watch.monitors.settings import Connection

if TYPE_CHECKING:
    import httpx2

NAME = re.compile(r"[a-z\d]([a-z\d.-]{0,251}[a-z\d])?", re.ASCII)
"""Names can come from an alert's labels, and become part of a path."""

_SILENCE_SECONDS = 4
_PAGE = 500
_COLOUR = re.compile(r"\x1b\[[\d;]*[a-zA-Z]")
_LOG_LINES, _LOG_BYTES = 100, 256 * KIB


class Refused(Unavailable):
    """One request failed, and others may still be answered."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Client:
    def __init__(self, http: "httpx2.Client", budget: Budget, server_name: str) -> None:
        self._http, self._budget = http, budget
        self._extensions = {"sni_hostname": server_name} if server_name else {}

    def find(self, kind: str, namespace: str, name: str) -> Object | None:
        if not NAME.fullmatch(name) or (namespace and not NAME.fullmatch(namespace)):
            return None
        try:
            return Object(kind, self._json(f"{_path(kind, namespace)}/{name}", f"get {KINDS[kind].plural}", {}))
        except Refused as refusal:
            if refusal.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def list(self, kind: str, namespace: str = "", *, labels: str = "", fields: str = "") -> list[Object]:
        """In one namespace, or in all."""
        found: list[Object] = []
        query = {"limit": str(_PAGE), "labelSelector": labels, "fieldSelector": fields}
        while True:
            page = Fields(self._json(_path(kind, namespace), f"list {KINDS[kind].plural}", query))
            if not page["kind"].text.endswith("List"):
                raise Unavailable("the server's answer is not a Kubernetes list")
            found += [Object(kind, item.value) for item in page["items"]]
            query["continue"] = page["metadata.continue"].text
            if not query["continue"]:
                return found

    def log(self, pod: Object, container: str, *, previous: bool) -> str:
        query = {"container": container, "tailLines": str(_LOG_LINES), "limitBytes": str(_LOG_BYTES)}
        path = f"{_path('Pod', pod.namespace)}/{pod.name}/log"
        text = self._get(path, "get pods/log", query | {"previous": "true" * previous}).decode(errors="replace")
        return _COLOUR.sub("", text)

    def _json(self, path: str, action: str, query: dict[str, str]) -> Any:
        try:
            return json.loads(self._get(path, action, query))
        except ValueError:
            raise Unavailable("the server's answer is not JSON; is it a Kubernetes API server?") from None

    def _get(self, path: str, action: str, query: dict[str, str]) -> bytes:
        import httpx2

        self._budget.spend(calls=1)
        body, given = bytearray(), {name: value for name, value in query.items() if value}
        try:
            with self._http.stream("GET", path, params=given, extensions=self._extensions) as response:
                for block in response.iter_bytes():
                    self._budget.spend(bytes=len(block))
                    body += block
        except httpx2.ReadTimeout:
            raise Refused(
                f"could not {action}: no answer in {_SILENCE_SECONDS} s", HTTPStatus.GATEWAY_TIMEOUT
            ) from None
        except httpx2.LocalProtocolError:
            raise Unavailable("the token has a character that HTTP does not allow") from None
        except httpx2.HTTPError as error:
            raise Unavailable(f"cannot reach the cluster: {error}") from None
        # The server's own words name objects, which not every reader of a problem may see.
        match response.status_code:
            case HTTPStatus.OK:
                return bytes(body)
            case HTTPStatus.UNAUTHORIZED:
                raise Unavailable("the cluster did not accept the credentials (HTTP 401); they may have expired")
            case HTTPStatus.FORBIDDEN:
                raise Refused(f"it lacks the permission to {action}", HTTPStatus.FORBIDDEN)
            case status:
                raise Refused(f"could not {action}: HTTP {status}", status)


def _path(kind: str, namespace: str) -> str:
    api, plural = KINDS[kind]
    root = f"apis/{api}" if "/" in api else f"api/{api}"
    return f"{root}/namespaces/{namespace}/{plural}" if namespace else f"{root}/{plural}"


@contextmanager
def connected(connection: Connection, budget: Budget) -> Iterator[Client]:
    import httpx2

    access = find_access(connection)
    cluster, credentials = access.cluster.fields, sign_in(access)
    try:
        http = httpx2.Client(
            base_url=cluster["server"].text,
            verify=credentials.tls,
            headers=credentials.headers,
            timeout=_SILENCE_SECONDS,
            proxy=cluster["proxy-url"].text or None,
            # Like kubectl, it follows HTTPS_PROXY and NO_PROXY, except to this machine.
            trust_env=urlsplit(cluster["server"].text).hostname not in ("localhost", "127.0.0.1", "::1"),
        )
    except (httpx2.InvalidURL, ValueError, ImportError):
        raise Unavailable("the server's URL, the proxy's URL or the token cannot be used") from None
    with http:
        yield Client(http, budget, cluster["tls-server-name"].text)


def namespaces_of(connection: Connection) -> list[str]:
    """Those that it is limited to. None means all."""
    return [name.strip() for name in str(connection.options.get("namespaces", "")).split(",") if name.strip()]
