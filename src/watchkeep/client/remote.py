"""Operations as HTTP requests to the servers of one store, with timeouts, retries and failover."""

import json
import random
import re
import ssl
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from tempfile import TemporaryFile
from typing import IO, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from watchkeep.access.api import token_id
from watchkeep.client import wire
from watchkeep.core import limits
from watchkeep.core.errors import Forbidden, InvalidInput, Unavailable, WatchkeepError
from watchkeep.core.inputs import parse_duration
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Role
from watchkeep.upkeep.mirror import NO_MIRROR

M = TypeVar("M", bound=BaseModel)
Reader = Callable[[httpx2.Response], bytes]

# Their work grows with the store, or waits for a model or another system, so the usual timeout would cut them off.
_LONG = frozenset(
    {"backtest", "erase", "retention.run", "ledger.verify", "ledger.report"}
    | {"watch.run", "watch.poll", "watch.dry_run", "watch.approve", "extract", "extraction.run", "extraction.explain"}
)
_LONG_TIMEOUT_SECONDS = 3600
_CONNECT_SECONDS = 5
_PAUSES = (0.1, 0.4, 1.5)
_ERRORS = {error.__name__: error for error in wire.STATUS_OF}
_FAILED_AT_A_PROXY = (502, 504)


class Refused(Forbidden):
    """The server does not accept the token at all."""


class Connection:
    def __init__(self, url: str, token: str | None, *, by_hand: bool = False, timeout: float = 30) -> None:
        addresses, _, options = url.partition("?")
        self.servers = [_check_address(address) for address in addresses.split(",")]
        self.timeout = _read_timeout(options) if options else timeout
        if not isinstance(token, str) or not re.fullmatch("[!-~]+", token := token.strip()):
            raise Forbidden("a server needs a token: pass token= or set WATCHKEEP_TOKEN; see `watchkeep token create`")
        self.token_id = token_id(token) or ""
        headers = {"Authorization": f"Bearer {token}"} | ({wire.BY_HAND: "true"} if by_hand else {})
        # Loading the system's certificates costs more than a call does, and plain HTTP has no use for them.
        encrypted = any(server.startswith("https:") for server in self.servers)
        self._http = httpx2.Client(headers=headers, verify=encrypted or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        self._current = 0

    def post(
        self,
        path: str,
        body: bytes | IO[bytes],
        headers: Mapping[str, str],
        *,
        long: bool = False,
        retry: bool = True,
        read: Reader = httpx2.Response.read,
    ) -> bytes:
        """What `read` makes of the answer, or the server's error. The request must be safe to repeat."""
        timeout = max(self.timeout, _LONG_TIMEOUT_SECONDS) if long else self.timeout
        deadline = time.monotonic() + self.timeout
        pauses = list(_PAUSES if retry else ())
        while True:
            try:
                response, content = self._post_to_any(path, body, headers, timeout, read)
            except Unavailable:
                if not pauses or time.monotonic() > deadline:
                    raise
                time.sleep(pauses.pop(0) * random.uniform(0.75, 1.25))
                continue
            if response.status_code == 200:
                return content
            if response.status_code != 429 or time.monotonic() + 1 > deadline:
                raise _error(response)
            time.sleep(1)

    def close(self) -> None:
        self._http.close()

    def _post_to_any(
        self, path: str, body: bytes | IO[bytes], headers: Mapping[str, str], timeout: float, read: Reader
    ) -> tuple[httpx2.Response, bytes]:
        """Try each server once, starting with the one that answered last."""
        if self._http.is_closed:
            raise Unavailable("the connection has been closed")
        failures = []
        limits = httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        for index in [(self._current + step) % len(self.servers) for step in range(len(self.servers))]:
            if not isinstance(body, bytes):
                body.seek(0)
            try:
                url = _url(self.servers[index] + path)
                with self._http.stream("POST", url, content=body, headers=headers, timeout=limits) as response:
                    content = read(response) if response.status_code == 200 else response.read()
            except httpx2.HTTPError as error:
                failures.append(f"{self.servers[index]} cannot be reached: {str(error) or type(error).__name__}")
                continue
            if response.status_code in (503, *_FAILED_AT_A_PROXY):
                failures.append(str(_error(response)))
                continue
            self._current = index
            return response, content
        raise Unavailable("; ".join(failures))


@lru_cache(maxsize=1024)
def _url(text: str) -> httpx2.URL:
    """Parsed once, as that is slow."""
    return httpx2.URL(text)


def _error(response: httpx2.Response) -> WatchkeepError:
    try:
        problem = response.json()
        return (Refused if response.status_code == 401 else _ERRORS[problem["error"]])(problem["detail"])
    except (ValueError, KeyError, TypeError):
        answer = f"{response.url} answered {response.status_code} {response.reason_phrase}"
    if response.status_code == 413:
        return InvalidInput(f"{answer}; raise the limit on bodies in the proxy in front of the server")
    return Unavailable(answer if response.status_code >= 500 else f"{answer}; is that a watchkeep server's URL?")


def _check_address(address: str) -> str:
    try:
        url = httpx2.URL(address.strip())
        valid = url.scheme in ("http", "https") and url.host and not url.userinfo and (url.port or 0) < 2**16
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid:
        raise InvalidInput("a server's URL is http(s)://HOST[:PORT][/PATH], with the token given apart")
    return str(url).rstrip("/")


def _read_timeout(options: str) -> float:
    name, _, value = options.partition("=")
    if name != "timeout" or not (seconds := parse_duration(value + "s" * value[-1:].isdigit()).total_seconds()):
        raise InvalidInput("the one option in a server's URL is a timeout, as in ?timeout=10s")
    return seconds


@dataclass(frozen=True)
class RemoteTransport:
    connection: Connection
    narrowings: tuple[wire.Narrowing, ...] = ()

    def call(self, operation: Operation[..., M], request: BaseModel) -> M:
        if operation.name == "import_file":
            return read_result(operation.result, self._upload(request))
        if operation.name == "sync":
            raise InvalidInput(NO_MIRROR)
        if operation.local:
            raise InvalidInput(f"{operation.name} works on the store's file or database, not on a server's URL")
        return self.send(operation, encode_request(keyed(request)))

    def send(self, operation: Operation[..., M], body: bytes, *, retry: bool = True) -> M:
        answer = self.connection.post(
            wire.path_of(operation.name), body, self.headers, long=operation.name in _LONG, retry=retry
        )
        return read_result(operation.result, answer)

    @property
    def headers(self) -> dict[str, str]:
        acting = {wire.ACTING_AS: wire.encode(self.narrowings, ascii_only=True).decode()} if self.narrowings else {}
        return {"Content-Type": "application/json", **acting}

    def acting_as(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "RemoteTransport":
        narrowed = self.narrowed(name, role, domains)
        with suppress(Unavailable):
            narrowed.check_rights()
        return narrowed

    def narrowed(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "RemoteTransport":
        step = wire.Narrowing(name=name, role=role, domains=domains)
        return RemoteTransport(self.connection, (*self.narrowings, step))

    def check_rights(self) -> None:
        """The server checks every call. Asking at once only refuses a widening as early as a local store does."""
        self.connection.post(wire.path_of("whoami"), b"", self.headers, retry=False)

    def batch(self) -> AbstractContextManager[object]:
        raise InvalidInput("a batch is one transaction, which cannot be held open over HTTP")

    def close(self) -> None:
        if not self.narrowings:
            self.connection.close()

    def _upload(self, request: BaseModel) -> bytes:
        """It needs no idempotency key, as importing the same files again writes nothing."""
        from watchkeep.client.uploads import TAR, pack

        with TemporaryFile() as body:
            pack(request, body)
            body.flush()
            headers = self.headers | {"Content-Type": TAR, "Content-Encoding": "gzip"}
            path = wire.path_of("import_file")
            if (progress := dict(request)["progress"]) is None:
                return self.connection.post(path, body, headers, long=True)
            headers["Accept"] = wire.LINES
            return self.connection.post(path, body, headers, long=True, read=partial(_follow_import, progress))


def _follow_import(progress: Callable[[str, int], object], response: httpx2.Response) -> bytes:
    """Pass on its progress, and return its report."""
    if not response.headers.get("Content-Type", "").startswith(wire.LINES):
        return response.read()
    for text in response.iter_lines():
        line = json.loads(text)
        if problem := line.get("problem"):
            raise _ERRORS.get(problem["error"], Unavailable)(problem["detail"])
        if line.get("report"):
            return json.dumps(line["report"]).encode()
        if line.get("done"):
            progress(line["file"], line["done"])
    raise Unavailable("the server stopped answering during the import; importing again completes it")


def keyed(request: BaseModel) -> BaseModel:
    """A write gets an idempotency key if it has none, so that sending it again is safe."""
    return (
        request.model_copy(update={wire.KEY: uuid.uuid4().hex}) if getattr(request, wire.KEY, "") is None else request
    )


def encode_request(request: BaseModel) -> bytes:
    body = wire.encode(request)
    if len(body) > limits.HTTP_BODY_BYTES:
        raise InvalidInput(
            f"the limit is {limits.HTTP_BODY_BYTES // limits.MIB} MiB; this call has {len(body):,} bytes"
        )
    return body


def read_result(result: type[M], answer: bytes) -> M:
    try:
        # A newer server may add fields.
        return result.model_validate_json(answer, extra="ignore")
    except ValidationError as error:
        raise Unavailable("the answer was not understood; is that a watchkeep server of this release?") from error
