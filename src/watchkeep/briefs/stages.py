"""What one cell says of how much a business record matters now: whether it is open, urgent, or a key person."""

import re
from enum import IntEnum
from functools import lru_cache

from watchkeep.graph.people import ROLES


class Trait(IntEnum):
    PLAIN = 0
    CLOSED = 1
    OPEN = 2
    OPEN_DEAL = 3
    PERSON = 4
    KEY = 5
    """An urgent ticket, or someone who decides."""


_STATUS = re.compile(r"(^|_)(status|state)$")
_STAGE = re.compile(r"stage(_?(name|id|label))?$")
_CLOSED_FLAG = re.compile(r"(^|_)(is_?)?(closed|resolved|done)$")
_PRIORITY = re.compile(r"priority|severity|urgency")
_CLOSED = re.compile(
    r"[\W\d]*(closed|won|lost|solved|resolved|done|complete|fixed|cancel|expired|terminated|inactive|churned|archived"
    r"|rejected|disqualified|paid|geschlossen|erledigt|gelöst|gewonnen|verloren)",
    re.IGNORECASE,
)
_URGENT = re.compile(r"high|urgent|critical|blocker|(p|sev ?)?[01]\b|hoch|dringend", re.IGNORECASE)
_DECIDES = re.compile(
    r"champion|sign|buyer|decision|sponsor|procurement|purchas|chief|\bc[a-z]{1,2}o\b|\bvp\b|president|head of|director"
    r"|founder|geschäftsführ|einkauf",
    re.IGNORECASE,
)
_DAY = re.compile(r"(\d{4})-(\d\d)-(\d\d)")
_BOOKKEEPING = re.compile(r"modif|sync|stamp|updated|viewed|referenced|birth")


@lru_cache(maxsize=1024)
def _column(predicate: str) -> re.Pattern[str] | None:
    return next((kind for kind in (_STAGE, _STATUS, _CLOSED_FLAG, _PRIORITY) if kind.search(predicate.lower())), None)


def trait_of(predicate: str, value: object) -> Trait | None:
    """None for a column that says nothing of the kind."""
    column, text = _column(predicate), str(value)
    if column is _CLOSED_FLAG:
        return Trait.CLOSED if text.lower() in ("true", "yes", "1") else Trait.PLAIN
    if column is _PRIORITY:
        return Trait.KEY if _URGENT.match(text) else Trait.PLAIN
    if column:
        return Trait.CLOSED if _CLOSED.match(text) else Trait.OPEN_DEAL if column is _STAGE else Trait.OPEN
    if predicate in ROLES:
        return Trait.KEY if _DECIDES.search(text) else Trait.PERSON
    return None


def day_of(predicate: str, value: object) -> int | None:
    """A date in a record's life, as the number YYYYMMDD."""
    found = _DAY.match(value) if isinstance(value, str) else None
    return int("".join(found.groups())) if found and not _BOOKKEEPING.search(predicate.lower()) else None
