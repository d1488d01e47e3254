"""Operations as HTTP requests."""

import uuid
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from watchkeep.client import wire
from watchkeep.client.connection import Connection
from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput, Unavailable
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Role
from watchkeep.upkeep.mirror import NO_MIRROR

M = TypeVar("M", bound=BaseModel)

# Their work grows with the store, or waits for a model or another system, so the usual timeout would cut them off.
_LONG = frozenset(
    {"backtest", "erase", "retention.run", "ledger.verify", "ledger.report"}
    | {"watch.run", "watch.poll", "watch.dry_run", "watch.approve", "extract", "extraction.run", "extraction.explain"}
)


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
            return self.connection.post(wire.path_of("import_file"), body, headers, long=True)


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
