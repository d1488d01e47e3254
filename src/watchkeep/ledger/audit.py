"""What an agent had been given, who was given a memory, and what they did next."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from watchkeep.core import lookups
from watchkeep.core.ids import position_of, record_id
from watchkeep.core.kinds import AnnotationRecord
from watchkeep.core.records import Record, kinds_where
from watchkeep.core.results import Model
from watchkeep.core.time import HOUR, moment
from watchkeep.core.view import View
from watchkeep.episodes.reading import load_chains
from watchkeep.episodes.records import ClosingRecord
from watchkeep.missions import queries
from watchkeep.missions.custody import chain_of
from watchkeep.missions.deliveries import Telling, tellings_of
from watchkeep.missions.records import BundleRecord, CustodyRecord, WriteBackRecord
from watchkeep.missions.write_backs import write_back_of
from watchkeep.review.spread import gist

BLIND_SPOTS = [
    "its prompt, its model's training, and whatever its tools, files and other agents told it",
    "reads in Python or on the command line that open the store's file or database directly",
    "reads under an operator's or an admin's token, and answers from a mirror while the server was down",
]

_PAGE = 100
_ACTS_SHOWN = 5
_ACTS_SEARCHED = 1_000


class Act(Model):
    """One record in a chain of custody, or one thing that an agent did."""

    id: str
    step: str
    author: str
    recorded_at: datetime
    detail: str | None


class Given(Model):
    """A bundle, or the answer to a question."""

    id: str
    agent: str
    way: str
    """The word dispatch, or the way in: http, mcp, hook or langgraph."""
    asked: str
    """The task, or the operation and its arguments."""
    question: str
    """The same in words."""
    given_at: datetime
    received: bool
    """False for a bundle that is not on record as fetched or reported on."""
    mission: str | None
    cited: list[str]
    text: str
    """The text that it was given or, for an answer that is not text, its JSON."""
    excerpts: dict[str, str] = {}
    """For an answer in JSON, the words of each record in it as they were given, by id."""


class Told(Given):
    next: list[Act]
    """The mission's write-back, or the first things that the agent wrote in the following hour."""


def mission_steps(view: View, mission: int) -> list[Act]:
    records = chain_of(view, mission)
    episode = load_chains(view, [mission]).get(mission)
    closings = episode.records(ClosingRecord) if episode else []
    return [_step(view, record) for record in sorted([*records, *closings], key=lambda record: record.position)]


def given_to(view: View, agent: str, since: int | None) -> list[Given]:
    """All that an agent had been given by `at`, the oldest first."""
    after, through = lookups.position_at(view.db, (since or 0) - 1), lookups.position_at(view.db, view.at)
    given = view.stream(queries.given_to(view.db, view.names.number("author", agent) or 0, after, through))
    return [_given(view, record) for record in given if isinstance(record, Telling)]


def given_between(view: View, agent: str | None, since: int, until: int) -> Iterator[Given]:
    """What one agent or all were given from `since` and before `until`, the latest first."""
    number = None if agent is None else view.names.number("author", agent) or 0
    after, through = lookups.position_at(view.db, since - 1), lookups.position_at(view.db, min(until - 1, view.at))
    while page := queries.latest_given(view.db, number, after, min(through, view.position), _PAGE):
        yield from (_given(view, record) for record in view.stream(page) if isinstance(record, Telling))
        through = page[-1] - 1


def told_of(view: View, record: Record) -> Iterator[Told]:
    """Each time that a record was put before an agent, the latest first."""
    for telling, _ in tellings_of(view, [record.position], newest_first=True):
        if telling.recorded_at <= view.at:
            yield Told(**dict(_given(view, telling)), next=[_step(view, act) for act in _acts_after(view, telling)])


def evidence(view: View, since: int, until: int, agent: str | None) -> list[Record]:
    """Every record of custody that was written in a period, with the missions' openings and closings."""
    later = view.scan(queries.CUSTODY_KINDS, after=lookups.position_at(view.db, since - 1))
    records = list(takewhile(lambda record: record.recorded_at < until, later))
    if agent is not None:
        number = view.names.number("author", agent)
        records = [record for record in records if record.data["agent"] == number]
    for episode in load_chains(view, {mission for record in records for mission in record.parents}).values():
        records += [episode.opening, *episode.records(ClosingRecord)]
    return sorted(records, key=lambda record: record.position)


def _given(view: View, record: Telling) -> Given:
    if isinstance(record, BundleRecord):
        way, asked, text, mission = "dispatch", record.shown("task"), record.whole_text, record_id(record.mission)
        steps = view.records(queries.of_bundle(view.db, record.position, view.position)).values()
        received = any(step.recorded_at <= view.at for step in steps)
        question, excerpts = asked, {}
    else:
        way, asked, mission = record.way, f"{record.operation} {record.shown('request')}", None
        text, received = record.answer.get("text") or record.shown("answer"), True
        question = asked if "request" in record.dropped else _in_words(record.operation, record.request)
        excerpts = {} if record.answer.get("text") else dict(_excerpts(record.answer))
    return Given(
        id=record.id,
        agent=view.names.text(record.agent),
        way=way,
        asked=asked,
        question=question,
        given_at=moment(record.recorded_at),
        received=received,
        mission=mission,
        cited=[record_id(position) for position in record.derived_from],
        text=text,
        excerpts=excerpts,
    )


def _in_words(operation: str, request: dict[str, Any]) -> str:
    """As in `recall: pool size (about db:orders; limit 5)`. Options that are empty or off are left out."""
    given = {name: value for name, value in request.items() if value}
    lead = next((name for name in ("query", "task", "symptom", "entity") if name in given), None)
    head = f"{operation}: {_plain(given.pop(lead))}" if lead else operation
    return f"{head} ({_plain(given)})" if given else head


def _plain(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name.replace('_', ' ')} {_plain(one)}" for name, one in value.items())
    return ", ".join(map(_plain, value)) if isinstance(value, list) else str(value)


def _excerpts(value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        record, words = value.get("id"), value.get("text") or value.get("summary")
        if isinstance(record, str) and isinstance(words, str) and position_of(record):
            yield record, words
        value = list(value.values())
    for one in value if isinstance(value, list) else ():
        yield from _excerpts(one)


def _acts_after(view: View, given: Telling) -> list[Record]:
    if isinstance(given, BundleRecord):
        return list(filter(None, [write_back_of(view, given.mission)]))
    kinds = [*kinds_where(lambda policy: policy.claim), AnnotationRecord.kind]
    following = islice(view.scan(kinds, after=given.position), _ACTS_SEARCHED)
    soon = takewhile(lambda act: act.recorded_at <= given.recorded_at + HOUR, following)
    return list(islice((act for act in soon if act.author == given.agent), _ACTS_SHOWN))


def _step(view: View, record: Record) -> Act:
    step, said = record.kind, [gist(view, record)]
    match record:
        case BundleRecord():
            step, said = "dispatched", [record.shown("task")]
        case CustodyRecord():
            step, said = record.step, [record_id(record.bundle)]
        case WriteBackRecord():
            step, said = "reported", [record.outcome, *said]
        case ClosingRecord():
            step, said = "closed", [record.outcome]
        case AnnotationRecord():
            said = [record.verdict, *said]
    return Act(
        id=record.id,
        step=step,
        author=view.names.text(record.author),
        recorded_at=moment(record.recorded_at),
        detail=": ".join(filter(None, said)) or None,
    )
