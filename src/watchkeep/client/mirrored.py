"""Calls to a server that fall back on a mirror when it cannot be reached."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, TypeVar, get_origin

from pydantic import BaseModel, create_model

from watchkeep.client import wire
from watchkeep.client.mirror import Mirror
from watchkeep.client.remote import RemoteTransport, encode_request, keyed
from watchkeep.core.errors import Unavailable
from watchkeep.core.masking import Masker
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Role
from watchkeep.core.results import Answer
from watchkeep.core.text import plural
from watchkeep.upkeep.mirror import sync

M = TypeVar("M", bound=BaseModel)

_QUEUED = frozenset({"remember", "write_back"})
# The other lists in their results hold ids, which the server has yet to give.
_ECHOED_LISTS = frozenset({"about", "tags", "topics"})
_MIRRORED = frozenset(
    {"recall", "brief", "diagnose", "note", "notes", "episodes.get", "episodes.find"}
    | {"graph.get", "graph.entities", "graph.facts", "graph.walk"}
    | {"about", "boot", "decisions", "search_mode", "watch.notice", "watch.notices", "whoami"}
)


@dataclass(frozen=True)
class MirroredTransport:
    remote: RemoteTransport
    mirror: Mirror

    def call(self, operation: Operation[..., M], request: BaseModel) -> M:
        if operation is sync:
            return operation.result.model_validate(self.mirror.sync(discard_refused=dict(request)["discard_refused"]))
        if operation.name in _MIRRORED:
            return self._read(operation, request)
        if operation.name in _QUEUED:
            return self._write_or_queue(operation, request)
        with suppress(Unavailable):
            self.mirror.send_queued()
        result = self.remote.call(operation, request)
        if operation.name == "erase":
            self.mirror.sync_quietly()
        elif not isinstance(result, Answer):
            self.mirror.sync_soon()
        return result

    def acting_as(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "MirroredTransport":
        remote = self.remote.narrowed(name, role, domains)
        with suppress(Unavailable), self.mirror.online():
            remote.check_rights()
        return MirroredTransport(remote, self.mirror)

    def batch(self) -> AbstractContextManager[object]:
        return self.remote.batch()

    def close(self) -> None:
        if not self.remote.narrowings:
            self.mirror.close()

    def _read(self, operation: Operation[..., M], request: BaseModel) -> M:
        mirror = self.mirror
        with suppress(Unavailable):
            mirror.send_queued()
        try:
            with mirror.online():
                return self.remote.send(operation, encode_request(request), retry=False)
        except Unavailable as error:
            failure = str(error)
        try:
            result, source = mirror.replica.answer(
                operation, request, mirror.connection.token_id, self.remote.narrowings
            )
        except Unavailable as error:
            raise Unavailable(f"{failure}; {error}") from None
        degraded = [f"{source}, because {failure}"]
        if waiting := sum(not entry.refusal for entry in mirror.outbox.entries()):
            degraded.append(f"the answer leaves out {plural(waiting, 'queued write')}")
        return result.model_copy(update={"degraded": [*degraded, *result.__dict__["degraded"]]})

    def _write_or_queue(self, operation: Operation[..., M], request: BaseModel) -> M:
        own_key, request = dict(request)[wire.KEY] is None, keyed(request)
        try:
            self.mirror.send_queued()
            with self.mirror.online():
                result = self.remote.send(operation, encode_request(request), retry=False)
        except Unavailable as error:
            # A note dates from when it was made, not from when it arrives.
            if own_key and dict(request).get("occurred_at", "") is None:
                request = request.model_copy(update={"occurred_at": datetime.now(UTC)})
            masker, arguments = Masker(), wire.decode(encode_request(request))
            masked = masker.data(arguments) | {wire.KEY: arguments[wire.KEY]}
            self.mirror.outbox.add(operation.name, wire.encode(masked), self.remote.headers, own_key=own_key)
            reason = f"queued in the mirror's outbox, because {error}"
            return _queued(operation.result, operation.parse(masked), reason, masker.kinds)
        self.mirror.sync_soon()
        return result


def _queued(result: type[M], request: BaseModel, reason: str, masked: list[str]) -> M:
    """A result of the usual type that repeats what was asked. What only the server knows is None."""
    lists = {name for name, field in result.model_fields.items() if get_origin(field.annotation) is list}
    fields: dict[str, Any] = {name: value for name, value in request if name in result.model_fields.keys() - lists}
    fields |= {name: list(getattr(request, name, ())) if name in _ECHOED_LISTS else [] for name in lists}
    queued: M = _queued_type(result).model_construct(**fields | {"degraded": [reason], "masked": masked})
    return queued


@cache
def _queued_type(result: type[BaseModel]) -> Any:
    fields: dict[str, Any] = dict.fromkeys(result.model_fields, (Any, None))
    fields |= {"queued": (bool, True), "degraded": (list[str], [])}
    return create_model(f"Queued{result.__name__}", __base__=result, **fields)
