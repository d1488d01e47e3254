"""The records that make up each episode, gathered under one view."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from statistics import median
from typing import Any, NamedTuple

from watchkeep.core.errors import NotFound
from watchkeep.core.ids import record_id
from watchkeep.core.records import PAYLOAD, PLACE, Record, Standing
from watchkeep.core.results import Model
from watchkeep.core.time import DAY, MINUTE, SECOND, moment, optional_moment, show_duration
from watchkeep.core.view import View
from watchkeep.episodes.models import Attempt, Cause, Episode, Finding
from watchkeep.episodes.signals import SignalSet, signals_in
from watchkeep.episodes.vocabulary import FAULTS, REASONS

UPDATE = "alert_update"
"""The kind of record which says that an alert still fires and, if it has a text, what has changed."""


class Event(NamedTuple):
    """A live record that follows an opening."""

    position: int
    kind: str
    data: dict[str, Any]
    trusted: bool
    standing: Standing
    record: Record | None
    """None when it is hidden from the reader, or is bulky signals."""

    def yields_to(self, outcome: str, *, trusted: bool) -> bool:
        """Whether a later closing overrides this one: a real outcome does `unknown`, a confirmed an observed one."""
        return (self.data["outcome"] == "unknown" and outcome != "unknown") or (trusted and not self.trusted)


@dataclass
class Chain:
    opening: Record
    standing: Standing
    events: list[Event] = field(default_factory=list)

    def visible(self, kind: str) -> list[tuple[Event, Record]]:
        return [(event, event.record) for event in self.events if event.kind == kind and event.record]

    @property
    def latest(self) -> Record:
        """The record that describes it now: the opening, or an alert's last change."""
        return next((record for _, record in reversed(self.visible(UPDATE)) if "text" in record.parts), self.opening)

    @property
    def updates(self) -> list[dict[str, Any]]:
        return [event.data for event in self.events if event.kind == UPDATE]

    @property
    def closing(self) -> Event | None:
        """The one that holds. A recovery says nothing of the outcome, so it overrides none."""
        held = None
        for event in (event for event in self.events if event.kind == "closing"):
            trusted = event.trusted and "recovered" not in event.data
            if held is None or held.yields_to(event.data["outcome"], trusted=trusted):
                held = event
        return held

    @property
    def recovered_at(self) -> int | None:
        return next((event.data["at"] for event in self.events if event.data.get("recovered")), None)

    @property
    def members(self) -> list[int]:
        joins = [event.data for event, _ in self.visible("join")]
        return [join["member"] for join in joins if join["episode"] == self.opening.position]

    @property
    def incident(self) -> int | None:
        joins = [event.data for event, _ in self.visible("join")]
        return next((join["episode"] for join in joins if join["member"] == self.opening.position), None)


def load_chains(view: View, positions: Iterable[int]) -> dict[int, Chain]:
    """The visible episodes among these that have not been retracted, in the order asked."""
    openings = {position: record for position, record in view.records(positions).items() if record.kind == "episode"}
    if not openings:
        return {}
    rows = view.db.query("SELECT * FROM episode_events WHERE episode IN ? ORDER BY episode, position", list(openings))
    rows = [row for row in rows if row[1] <= view.position and (row[5] is None or row[5] <= view.at)]
    standings = view.standings([*openings, *(row[1] for row in rows)])
    records = view.records(row[1] for row in rows if row[2] != "signals")
    events: defaultdict[int, list[Event]] = defaultdict(list)
    for episode, position, kind, confirmed, data, _ in rows:
        if (standing := standings[position]).live:
            trusted = standing.trusted(bool(confirmed))
            events[episode].append(Event(position, kind, json.loads(data), trusted, standing, records.get(position)))
    return {
        position: Chain(opening, standings[position], events[position])
        for position, opening in openings.items()
        if standings[position].verdict != "retracted"
    }


def changed_since(view: View, position: int) -> set[int]:
    """The episodes that were opened, added to or judged after a position, hidden ones included.

    An earlier `at`, renamed faults, links and moved entities change how episodes read too, and are not counted.
    """
    span = (position, view.position)
    judged = view.db.column("SELECT target FROM annotations WHERE position > ? AND position <= ?", *span)
    changed: set[int] = set()
    for select in ("SELECT position FROM episodes", "SELECT episode FROM episode_events"):
        changed.update(view.db.column(f"{select} WHERE position > ? AND position <= ?", *span))
        changed.update(view.db.column(f"{select} WHERE position IN ?", judged))
    # An incident reads differently when one of its members does.
    joins = view.db.column("SELECT data FROM episode_events WHERE episode IN ? AND kind = 'join'", list(changed))
    return changed | {json.loads(join)["episode"] for join in joins}


_PAGE = 200
_CLOCK_SKEW = 5 * MINUTE
_LATE_FOR_A_LIVE_FEED = DAY
_FOREVER = 2**62


def load_episodes(view: View, positions: Iterable[int]) -> dict[int, Episode]:
    """The visible episodes among these that have not been retracted, in the order asked."""
    threads = load_chains(view, positions)
    if not threads:
        return {}
    members = load_chains(view, [member for thread in threads.values() for member in thread.members])
    faults, reasons = FAULTS.renames(view), REASONS.renames(view)
    return {
        position: _episode(view, thread, [members[m] for m in thread.members if m in members], faults, reasons)
        for position, thread in threads.items()
    }


def load_episode(view: View, opening: Record) -> Episode:
    if episode := load_episodes(view, [opening.position]).get(opening.position):
        return episode
    raise NotFound(f"the episode {opening.id} has been retracted")


def find_episodes(
    view: View,
    *,
    about: Iterable[int] = (),
    since: int | None = None,
    until: int | None = None,
    kinds: Collection[str] = (),
    newest_first: bool = False,
) -> Iterator[Episode]:
    """Those begun by `at`, from `since` and before `until`, by occurrence. `about` matches a cause too."""
    low, high = (-_FOREVER if since is None else since, 0), (_FOREVER if until is None else until, 0)
    sql = "SELECT occurred_at, position FROM episodes WHERE happened <= ?"
    parameters: list[Any] = [view.at]
    if kinds:
        sql += " AND kind IN ?"
        parameters.append(list(kinds))
    if entities := view.linked(about):
        findings = view.about(entities, ["finding"])
        standings = view.standings(findings)
        caused = [record.data["episode"] for record in view.stream(findings) if standings[record.position].live]
        rows = view.db.query(f"{sql} AND position IN ?", *parameters, [*view.about(entities, ["episode"]), *caused])
        positions = [row[1] for row in sorted(rows, reverse=newest_first) if low < row < high]
        for start in range(0, len(positions), _PAGE):
            yield from load_episodes(view, positions[start : start + _PAGE]).values()
        return
    order = "DESC" if newest_first else "ASC"
    sql += (
        " AND (occurred_at, position) > (?, ?) AND (occurred_at, position) < (?, ?)"
        f" ORDER BY occurred_at {order}, position {order} LIMIT {_PAGE}"
    )
    while rows := view.db.query(sql, *parameters, *low, *high):
        yield from load_episodes(view, [position for _, position in rows]).values()
        low, high = (low, rows[-1]) if newest_first else (rows[-1], high)


def signals_of(view: View, positions: Iterable[int]) -> dict[int, SignalSet]:
    """Each episode's visible signals, with those of its members. Its own, and then the later, take precedence."""
    threads = load_chains(view, positions)
    members = load_chains(view, [member for thread in threads.values() for member in thread.members])
    sources = {
        position: [
            event.position
            for source in (*(members[m] for m in thread.members if m in members), thread)
            for event in source.events
            if event.kind == "signals" and not event.standing.disputed
        ]
        for position, thread in threads.items()
    }
    records = view.records(source for own in sources.values() for source in own)
    merged: dict[int, SignalSet] = {position: {} for position in threads}
    for position, own in sources.items():
        for record in filter(None, map(records.get, own)):
            for entity, metrics in signals_in(view, record).items():
                merged[position].setdefault(entity, {}).update(metrics)
    return merged


def _episode(
    view: View, thread: Chain, members: list[Chain], faults: Mapping[str, str], reasons: Mapping[str, str]
) -> Episode:
    opening, closing = thread.opening, thread.closing
    held, proposed = _findings(view, thread, members, faults)
    reason = closing.record.part("reason") if closing and closing.record else None
    successor = thread.standing.successor or (closing and closing.data.get("superseded_by"))
    outcome = closing.data["outcome"] if closing else None
    judged = [thread.standing, *([closing.standing] if closing else [])]
    disputed = any(standing.disputed for standing in judged) or any(found.status == "disputed" for found in held)
    return Episode(
        id=opening.id,
        kind=opening.data["kind"],
        summary=opening.shown(),
        about=[view.names.text(entity) for entity in opening.about],
        severity=thread.latest.part("severity"),
        occurred_at=moment(opening.data["at"]),
        outcome=outcome,
        closed_at=moment(closing.data["at"]) if closing else None,
        recovered_at=optional_moment(thread.recovered_at),
        reason=reason and reasons.get(reason, reason),
        cause=_cause(*(_first([f.cause for f in held if f.cause], field) for field in Cause.model_fields)),
        fix=_first(held, "fix"),
        discriminator=_first(held, "discriminator"),
        fixed_by=_first(held, "fixed_by"),
        findings=[finding.id for finding in held],
        proposed=proposed,
        attempts=_attempts(view, thread),
        incident=record_id(thread.incident) if thread.incident else None,
        members=[member.opening.id for member in members],
        superseded_by=record_id(successor) if successor and view.records([successor]) else None,
        details=opening.json("details", {}),
        payload=opening.dropped.get(PAYLOAD, "kept") if "payload" in opening.data else None,
        status="disputed" if disputed else thread.standing.status(opening.confirmed),
        observed=bool(closing and not closing.trusted) or any(finding.status == "observed" for finding in held),
        precedent=bool(closing)
        and outcome != "superseded"
        and not (disputed or successor or thread.incident or "text" in opening.dropped),
        time_warning=time_warning(opening),
        author=view.names.text(opening.author),
        source=opening.source,
        origin=view.names.text(opening.origin) if opening.origin else None,
        recorded_at=moment(opening.recorded_at),
    )


def _findings(
    view: View, thread: Chain, members: list[Chain], faults: Mapping[str, str]
) -> tuple[list[Finding], list[Finding]]:
    """The findings that hold, the first taking precedence, and the observed ones that are set aside."""
    found = [
        pair for source in (thread, *members) for pair in source.visible("finding") if pair[1].parts.keys() - {PLACE}
    ]
    trusted = [_finding(view, event, record, faults) for event, record in found if event.trusted]
    observed = [_finding(view, event, record, faults) for event, record in found if not event.trusted]
    closing = thread.closing
    confirmed_account = trusted or (closing and closing.trusted and closing.data["outcome"] != "unknown")
    return (trusted, observed) if confirmed_account else (observed, [])


def _finding(view: View, event: Event, record: Record, faults: Mapping[str, str]) -> Finding:
    fault = record.part("fault")
    entity = view.names.text(record.about[0]) if record.about else None
    return Finding(
        id=record.id,
        cause=_cause(entity, fault and faults.get(fault, fault), record.part("description")),
        fix=record.part("fix"),
        discriminator=record.part("discriminator"),
        fixed_by=record.part("fixed_by"),
        author=view.names.text(record.author),
        status=event.standing.status(record.confirmed),
    )


def _cause(entity: str | None, fault: str | None, description: str | None) -> Cause | None:
    # Masking can lengthen stored text past the limits that a caller's Cause is held to.
    given = entity or fault or description
    return Cause.model_construct(entity=entity, fault=fault, description=description) if given else None


def _first(items: Iterable[object], field: str) -> Any:
    return next(filter(None, (getattr(item, field) for item in items)), None)


def _attempts(view: View, thread: Chain) -> list[Attempt]:
    attempts = [
        Attempt(
            id=record.id,
            action=record.shown(),
            result="unknown" if event.standing.disputed else record.data["result"],
            detail=record.part("detail"),
            occurred_at=moment(record.data["at"]),
            author=view.names.text(record.author),
        )
        for event, record in thread.visible("attempt")
    ]
    return sorted(attempts, key=lambda attempt: attempt.occurred_at)


def time_warning(opening: Record) -> str | None:
    lag = opening.recorded_at - opening.data["at"]
    if lag < -_CLOCK_SKEW:
        return f"it is dated {show_duration(lag)} after it was recorded"
    if lag > _LATE_FOR_A_LIVE_FEED and opening.source in ("monitor", "agent") and not opening.data.get("history"):
        return f"it came from a live feed {show_duration(lag)} after it is dated"
    return None


_LATEST = 2_000


class Lag(Model):
    source: str
    """The origin of an import, else the author."""
    episodes: int
    median_seconds: float
    max_seconds: float
    implausible: int
    """Dated in the future, or far back on a live feed."""


def ingestion_lag(view: View) -> list[Lag]:
    """Over the latest episodes to be recorded."""
    by_source: defaultdict[str, list[Record]] = defaultdict(list)
    for opening in islice(view.scan(["episode"], newest_first=True), _LATEST):
        by_source[view.names.text(opening.origin or opening.author)].append(opening)
    return [_lag(source, openings) for source, openings in sorted(by_source.items())]


def _lag(source: str, openings: list[Record]) -> Lag:
    seconds = [(opening.recorded_at - opening.data["at"]) / SECOND for opening in openings]
    return Lag(
        source=source,
        episodes=len(openings),
        median_seconds=median(seconds),
        max_seconds=max(seconds),
        implausible=sum(time_warning(opening) is not None for opening in openings),
    )
