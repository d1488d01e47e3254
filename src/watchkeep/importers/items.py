"""What a parser yields. Items are plain data: times are microseconds since the epoch, or None if the file has none."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from watchkeep.feeds.checks import Progress
from watchkeep.feeds.records import CheckKind, CheckStatus
from watchkeep.graph.column_lineage import Reads

FRESHNESS_KEY = "from dbt"
"""The key of a declared freshness check, as stores already hold it."""


@dataclass(slots=True, kw_only=True)
class Item:
    line: int | None = None


@dataclass(slots=True)
class Origin(Item):
    """What the file says of itself. It comes before the items that it speaks for."""

    name: str | None = None
    at: int | None = None
    snapshot: str | None = None
    """Names what the file lists in full, so that whatever it leaves out has ended."""
    lasting: Sequence[str] = ()
    """Types of entity that it only mentions, which live on when it no longer does."""
    lacks_line_end: bool = False
    """Its last line is not ended. If that is new, and things have gone from it, it was probably cut short."""


@dataclass(slots=True)
class Entity(Item):
    id: str
    name: str | None = None
    aliases: Sequence[str] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Rules match `path`, `tags`, `group` and `labels`. A change of `columns` or `checksum` is an event."""
    identifiers: Sequence[str] = ()
    """What other systems call the same thing."""
    at: int | None = None


@dataclass(slots=True)
class Fact(Item):
    subject: str
    predicate: str
    object: str | None = None
    value: Any = None
    valid_from: int | None = None
    valid_to: int | None = None
    by_name: bool = False
    """The object is `type:name`, where the name is one that the entity goes by and need not be its key."""


@dataclass(slots=True)
class Note(Item):
    text: str
    about: Sequence[str] = ()
    at: int | None = None
    key: str | None = None
    """The source's own id. A note with a known key and other text replaces the earlier one."""
    thread: str | None = None
    speaker: str | None = None
    until: int | None = None
    tags: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Person:
    name: str | None
    address: str | None = None
    """An email address, in lower case."""
    handle: str | None = None
    """Their id in a chat or a help desk, such as `zendesk/123`."""
    is_bot: bool = False

    @property
    def shown(self) -> str | None:
        return self.name or self.address or self.handle


@dataclass(slots=True)
class Message(Item):
    """A mail, a post, a comment or a speaker's turn: only what its speaker newly wrote."""

    text: str
    key: str
    """The same in every file that holds the message. Equal keys at different times are two messages."""
    thread: str
    speaker: Person | None = None
    audience: Sequence[Person] = ()
    about: Sequence[str] = ()
    at: int | None = None
    within: tuple[int, int] | None = None
    """For a turn, how far into the call it comes, and how long the call is."""
    title: str = ""
    """The subject, the channel or the call's name."""
    asked: Mapping[str, str] | None = None
    """The questions that it quotes, by how its answer to each begins."""
    parent: str | None = None
    """The key of the message that it answers."""
    serial: int | None = None
    """It tells apart messages with one key and time."""
    loose: bool = False
    """It stands in a channel, where the message before it may be on another matter."""
    edited_at: int | None = None
    privacy: Literal["private", "mail"] | None = None
    """Mail is private unless a customer takes part."""


@dataclass(slots=True)
class Ticket(Item):
    """A help desk's ticket as it stood at a time. The messages about it tell whose it is."""

    id: str
    subject: str
    values: Mapping[str, str]
    at: int | None = None


@dataclass(slots=True)
class OwnDomain(Item):
    """A mail domain of one's own staff."""

    name: str


@dataclass(slots=True)
class ColumnLineage(Item):
    """Which columns an entity reads of other tables."""

    entity: str
    tables: Sequence[str]
    version: str
    """It changes with the code. One that only begins the stored version knows less of the same code."""
    trace: Callable[[], Mapping[str, Reads]]
    """Works it out, for those tables that it can."""
    at: int | None = None


@dataclass(slots=True)
class Description(Item):
    """What a table and its columns are said to hold, as passages to search. They replace its earlier ones."""

    entity: str
    passages: Sequence[str]


@dataclass(slots=True)
class Samples(Item):
    entity: str | None
    metric: str
    points: Sequence[tuple[int, float]]
    labels: Mapping[str, str] = field(default_factory=dict)
    """They choose the entity when none is given, and tell one series of the metric from another."""


@dataclass(slots=True)
class Check(Item):
    entity: str
    """An id, or an identifier that an imported entity answers to."""
    name: str
    kind: CheckKind
    status: CheckStatus
    at: int
    run: str
    message: str | None = None
    fallback: str | None = None
    """The entity that takes the result when nothing answers to the identifier."""
    key: str | None = None
    """The sender's id for the check, where its name may not tell it from another."""
    reused: bool = False
    """Nothing ran, so it can repeat a pass but cannot end a failure."""


@dataclass(slots=True)
class Declared(Item):
    """The name of every test and hook of a dbt project, by key. The checks of any others have ended."""

    checks: Mapping[str, str]
    projects: Sequence[str]
    """The entities that hold the results of its hooks, and of tests that are tied to no model."""
    without_freshness: Collection[str]
    """Its sources that have no freshness rule."""


@dataclass(slots=True)
class JobRun(Item):
    """What one file tells of a run. Its other events may come in other files, earlier or later."""

    job: str
    id: str
    progress: Progress


@dataclass(slots=True)
class Unreported(Item):
    """This run owed a freshness result for every entity that declares the check. Those without one are unchecked."""

    at: int
    run: str


@dataclass(slots=True)
class Change(Item):
    entity: str
    kind: str
    summary: str
    at: int | None = None
    key: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Alert(Item):
    """One message about an alert. One with a `comment` says nothing of the alert's state."""

    key: str
    summary: str
    labels: Mapping[str, str] = field(default_factory=dict)
    started_at: int | None = None
    """None when the sender gives no start: the message is then about the key's latest occurrence."""
    at: int | None = None
    """When it was resolved, or the comment was made."""
    sent_at: int | None = None
    """When the sender wrote the message. Only PagerDuty says."""
    logged: bool = False
    """It comes from a log of many messages, so it need not be true now."""
    resolved: bool = False
    vanished: bool = False
    """It was resolved only because its rule or its data went away, so it has not recovered."""
    moved: bool = False
    """It has passed to the entity that its labels now name."""
    severity: str | None = None
    signals: Mapping[str, float] = field(default_factory=dict)
    comment: str | None = None
    payload: Mapping[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Incident(Item):
    key: str
    summary: str
    at: int | None = None
    ended_at: int | None = None
    about: Sequence[str] = ()
    """Ids, or the names of services."""
    severity: str | None = None
    cause: str | None = None
    cause_entity: str | None = None
    fault: str | None = None
    fix: str | None = None
    still_open: bool = False
    """It is not said to be over, so its `fix` is not known to have worked."""
    has_id: bool = False
    """The key holds its system's own id, and not merely a title."""
    failed: Sequence[str] = ()
    """What was tried and did not help."""
    passages: Sequence[str] = ()
    """Sentences that may state the cause, for a person to choose from."""
    text: str | None = None


@dataclass(slots=True)
class WriteBack(Item):
    report: Any
    """The file's content, as a `missions` report."""


@dataclass(slots=True)
class Include(Item):
    """Another file to import, relative to this one."""

    target: str
    hops: int = 20
    """How long a chain of includes may lead to it."""


@dataclass(slots=True)
class Skip(Item):
    reason: str
    invalid: bool = True
    """False for something well formed that is passed over. A file of nothing but invalid records fails."""


@dataclass(slots=True)
class Remark(Item):
    text: str


@dataclass(slots=True)
class Tally(Item):
    """How much the file held, in the format's own terms."""

    counts: Mapping[str, int]


def slug(words: str) -> str:
    """Words as an entity type, a predicate or a column's name."""
    return re.sub(r"[\W_]+", "_", words.casefold()).strip("_")


def present(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
