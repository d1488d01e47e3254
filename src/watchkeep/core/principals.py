"""Who is calling, and what that lets them do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from watchkeep.core.errors import Forbidden

Role = Literal["admin", "operator", "agent", "worker", "ingest"]
Source = Literal["human", "system", "feedback", "agent", "tool", "monitor"]
Roles = frozenset[Role]

ADMINS: Roles = frozenset({"admin"})
OPERATORS: Roles = ADMINS | {"operator"}
READERS: Roles = OPERATORS | {"agent"}
SENDERS: Roles = READERS | {"ingest"}
REPORTERS: Roles = READERS | {"worker"}
EVERYONE: Roles = SENDERS | REPORTERS

PRIVATE = "private:"
"""Begins the name of a domain's private part. Its operators hold that too, but an agent only if it is named."""

_MAY_BECOME: dict[Role, Roles] = {"admin": EVERYONE, "operator": EVERYONE - ADMINS}
_SOURCE_OF_ROLE: dict[Role, Source] = {"agent": "agent", "worker": "agent", "ingest": "monitor"}


@dataclass(frozen=True, slots=True)
class Principal:
    name: str
    role: Role = "admin"
    domains: tuple[str, ...] | None = None
    """None is every domain. Shared entities are open to all."""
    by_hand: bool = False
    """A person is calling, by the command line or the console."""
    via: str | None = None
    """Who took this name, unless an admin gave it: one caller under two names is still one author."""

    @property
    def confirms(self) -> bool:
        return self.role in OPERATORS

    @property
    def source(self) -> Source:
        return _SOURCE_OF_ROLE.get(self.role, "human" if self.by_hand else "system")

    def holds(self, domain: str | None) -> bool:
        if domain and domain.startswith(PRIVATE) and domain not in (self.domains or ()):
            return self.confirms and self.holds(domain.removeprefix(PRIVATE))
        return not domain or self.domains is None or domain in self.domains

    def narrowed(self, name: str, role: Role | None, domains: Sequence[str] | None) -> "Principal":
        """This caller under another name, with the same rights or fewer."""
        role = role or self.role
        if role != self.role and role not in _MAY_BECOME.get(self.role, ()):
            raise Forbidden(f"{self.name} has the role {self.role} and cannot act as {role}")
        if self.role == "worker" and name != self.name:
            raise Forbidden(f"{self.name} is a worker and cannot take another name")
        if missing := [domain for domain in domains or () if not self.holds(domain)]:
            raise Forbidden(f"{self.name} does not hold the domain {missing[0]!r}")
        held = self.domains if domains is None else tuple(dict.fromkeys(domains))
        via = self.via or (None if self.role == "admin" or name == self.name else self.name)
        return Principal(name, role, held, self.by_hand, via)
