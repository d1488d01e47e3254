"""Who is calling."""

from datetime import datetime

from watchkeep.model.principals import EVERYONE, Role
from watchkeep.model.results import Answer
from watchkeep.model.time import moment
from watchkeep.operations.base import Calls, read
from watchkeep.store.view import View


class Caller(Answer):
    name: str
    role: Role
    domains: list[str] | None
    now: datetime
    """The time by the store's clock. `at` is later, if that clock once ran ahead."""


@read(EVERYONE)
def whoami(view: View) -> Caller:
    """The caller's name, role and domains, and the log's position."""
    reader = view.reader
    domains = None if reader.domains is None else list(reader.domains)
    return Caller(name=reader.name, role=reader.role, domains=domains, now=moment(view.now))


class CallerCalls(Calls):
    whoami = whoami
