"""Carrying calls to a store that is open in this process. `client` carries them to a server."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import TypeVar

from pydantic import BaseModel

from watchkeep.core.masking import mask
from watchkeep.core.operations import Operation
from watchkeep.core.principals import Role
from watchkeep.core.results import Answer
from watchkeep.core.session import Session
from watchkeep.missions.deliveries import delivered

M = TypeVar("M", bound=BaseModel)

# These tell the caller nothing from memory, or leave a record of their own.
_UNRECORDED = frozenset(
    {"whoami", "search_mode", "ledger.keys", "missions.poll", "missions.fetch", "missions.supplement"}
)


@dataclass(frozen=True)
class LocalTransport:
    """Carries calls to a store that is open in this process."""

    session: Session
    way: str | None = None
    """The way in, such as "http" or "mcp". With one, each answer to an agent is recorded as a delivery."""
    owns_store: bool = False

    def call(self, operation: Operation[..., M], request: BaseModel) -> M:
        to_an_agent = not self.session.principal.confirms
        if self.way and to_an_agent and issubclass(operation.result, Answer) and operation.name not in _UNRECORDED:
            asked = {name: getattr(request, name) for name in sorted(request.model_fields_set - {"idempotency_key"})}
            # An answer may repeat words of the question, and is logged exactly as it is given.
            clean = request.model_copy(update={name: mask(v)[0] for name, v in asked.items() if isinstance(v, str)})
            return delivered(
                self.session, self.way, operation.name, asked, lambda: operation.perform(self.session, clean)
            )
        return operation.perform(self.session, request)

    def acting_as(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "LocalTransport":
        principal = self.session.principal.narrowed(name, role, domains)
        return LocalTransport(replace(self.session, principal=principal), self.way)

    def batch(self) -> AbstractContextManager[object]:
        return self.session.write()

    def close(self) -> None:
        if self.owns_store:
            self.session.store.close()
