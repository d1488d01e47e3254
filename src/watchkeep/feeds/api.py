"""`memory.watch`: recording and listing check results and changes."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import JsonValue, Name, Names, Text, When
from watchkeep.core.operations import Calls, CallStyle, listing, write
from watchkeep.core.principals import SENDERS
from watchkeep.core.results import Model, Written
from watchkeep.core.time import micros_or, moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.feeds.changes import read_changes, record_change
from watchkeep.feeds.checks import latest_checks, messages_apart, read_checks, record_check
from watchkeep.feeds.queries import EARLIEST
from watchkeep.feeds.records import CheckKind, CheckStatus
from watchkeep.graph.entities import mention, resolve_all
from watchkeep.graph.matching import as_known


class Fed(Written):
    id: str | None
    """None when it repeated what was already stored."""


class CheckResult(Model):
    id: str
    entity: str
    name: str
    kind: CheckKind
    status: CheckStatus
    occurred_at: datetime
    message: str | None
    run: str | None


class ChangeEvent(Model):
    id: str
    entity: str
    kind: str
    occurred_at: datetime
    summary: str | None
    details: dict[str, Any]


@write(SENDERS)
def check(
    tx: Writer,
    entity: Name,
    name: Name,
    status: CheckStatus,
    *,
    kind: CheckKind = "test",
    message: Text | None = None,
    run: Name | None = None,
    occurred_at: When | None = None,
) -> Fed:
    """Record the result of a run, a test or a freshness check. The same result from the same `run` is stored once."""
    time = micros_or(occurred_at, tx.now)
    record = record_check(tx, mention(tx, entity), name, status, time, kind=kind, message=message, run=run)
    return Fed(id=record.id if record else None)


@listing(command="watch checks\nwatch checks --about model:orders --since 2026-03-01", flags=["about"])
def checks(view: View, about: Names = (), *, since: When | None = None) -> Iterable[CheckResult]:
    """The latest result of each check or, with `since`, every result from then on."""
    if since is None:
        found = latest_checks(view, chosen(view, about))
    elif about:
        found = read_checks(view, view.linked(resolve_all(view, about)), since=micros_or(since, EARLIEST))
    else:
        raise InvalidInput("since goes with about: name the entities whose history you want")
    apart = messages_apart(view, found)
    for one in found:
        yield CheckResult(
            id=one.record.id,
            entity=view.names.text(one.entity),
            name=one.name,
            kind=one.kind,
            status=one.status,
            occurred_at=moment(one.time),
            message=apart.get(one.record.position, one.message),
            run=one.run,
        )


@write(SENDERS)
def change(
    tx: Writer,
    entity: Name,
    kind: Name,
    summary: Text | None = None,
    *,
    details: JsonValue = None,
    key: Name | None = None,
    occurred_at: When | None = None,
) -> Fed:
    """Record a change to an entity, such as a deploy or a new schema. A repeat of its `key` is stored once."""
    if not isinstance(details, dict | None):
        raise InvalidInput('details: expected an object, such as {"version": "1.4"}')
    time = micros_or(occurred_at, tx.now)
    record = record_change(tx, mention(tx, as_known(tx, entity)), kind, time, summary=summary, details=details, key=key)
    return Fed(id=record.id if record else None)


@listing(command="watch changes --about service:checkout --since 2026-03-01", flags=["about"])
def changes(view: View, about: Names = (), *, since: When | None = None) -> Iterable[ChangeEvent]:
    """Change events, oldest first."""
    for one in read_changes(view, chosen(view, about), since=micros_or(since, EARLIEST)):
        yield ChangeEvent(
            id=one.record.id,
            entity=view.names.text(one.entity),
            kind=one.kind,
            occurred_at=moment(one.time),
            summary=one.summary,
            details=one.details,
        )


def chosen(view: View, about: Names) -> set[int] | None:
    """The entities named and those linked to them, or None for all."""
    return view.linked(resolve_all(view, about)) if about else None


class FeedCalls(Calls[CallStyle]):
    """Check results and changes."""

    check = check
    checks = checks
    change = change
    changes = changes
