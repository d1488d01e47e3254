"""The questions that are asked when a mission has gone wrong."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from watchkeep.core.ids import record_id
from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.time import HOUR, moment
from watchkeep.core.view import View
from watchkeep.episodes.reading import load_chains
from watchkeep.missions.bundles import bundle_text
from watchkeep.missions.custody import chain_of
from watchkeep.missions.queries import CustodyIndex
from watchkeep.missions.write_backs import write_back_of
from watchkeep.review.spread import STATEMENTS, TELLINGS, gist, tellings_of

BLIND_SPOTS = [
    "its prompt, its model's training, and whatever its tools, files and other agents told it",
    "reads in Python or on the command line that open the store's file or database directly",
    "reads under an operator's or an admin's token, and answers from a mirror while the server was down",
]

_ACTS = (*STATEMENTS, "annotation")
_ACTS_SHOWN = 5
_ACTS_SEARCHED = 1_000
_STEP_NAMES = {"bundle": "dispatched", "write-back": "reported", "closing": "closed"}


class Step(Model):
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
    given_at: datetime
    received: bool
    """False for a bundle that is not on record as fetched or reported on."""
    mission: str | None
    cited: list[str]
    text: str
    """The text that it was given or, for an answer that is not text, its JSON."""


class Told(Given):
    next: list[Step]
    """The mission's write-back, or the first things that the agent wrote in the following hour."""


def mission_steps(view: View, mission: int) -> list[Step]:
    records = chain_of(view, mission)
    thread = load_chains(view, [mission]).get(mission)
    closings = [record for _, record in thread.visible("closing")] if thread else []
    return [_step(view, record) for record in sorted(records + closings, key=lambda record: record.position)]


def given_to(view: View, agent: str, since: int | None) -> list[Given]:
    """All that an agent had been given by `at`, the oldest first."""
    sql = (
        "SELECT position FROM custody JOIN records USING (position) WHERE agent = ? AND step IN ?"
        " AND recorded_at >= ? AND recorded_at <= ? ORDER BY position"
    )
    given = view.db.column(sql, view.names.number("author", agent), list(TELLINGS), since or 0, view.at)
    return [present_given(view, record) for record in view.stream(given)]


def told_of(view: View, record: Record) -> Iterator[Told]:
    """Each time that a record was put before an agent, the latest first."""
    for given in view.stream([telling for _, telling in reversed(tellings_of(view, [record.position]))]):
        if given.recorded_at <= view.at:
            yield Told(**dict(present_given(view, given)), next=[_step(view, act) for act in _acts_after(view, given)])


def present_given(view: View, record: Record) -> Given:
    data = record.data
    fields: dict[str, Any]
    if record.kind == "bundle":
        text = bundle_text(record)
        fields = {"way": "dispatch", "asked": record.shown("task"), "text": text, "received": _received(view, record)}
    else:
        asked = f"{data['operation']} {record.shown('request')}"
        text = record.json("answer", {}).get("text") or record.shown("answer")
        fields = {"way": data["way"], "asked": asked, "text": text, "received": True}
    return Given(
        id=record.id,
        agent=view.names.text(data["agent"]),
        given_at=moment(record.recorded_at),
        mission=record_id(data["mission"]) if "mission" in data else None,
        cited=[record_id(position) for position in record.derived_from],
        **fields,
    )


def evidence(view: View, since: int, until: int) -> list[Record]:
    """Every record of custody that was written in a period, with the missions' openings and closings."""
    records = []
    for record in view.scan(CustodyIndex.kinds, newest_first=True):
        if record.recorded_at < since:
            break
        if record.recorded_at < until:
            records.append(record)
    for thread in load_chains(
        view, {record.data["mission"] for record in records if "mission" in record.data}
    ).values():
        records += [thread.opening, *(record for _, record in thread.visible("closing"))]
    return sorted(records, key=lambda record: record.position)


def _received(view: View, bundle: Record) -> bool:
    steps = view.stream(view.db.column("SELECT position FROM custody WHERE bundle = ? ORDER BY 1", bundle.position))
    return any(step.recorded_at <= view.at for step in steps)


def _acts_after(view: View, given: Record) -> list[Record]:
    if given.kind == "bundle":
        return list(filter(None, [write_back_of(view, given.data["mission"])]))
    following = islice(view.scan(_ACTS, after=given.position), _ACTS_SEARCHED)
    soon = takewhile(lambda act: act.recorded_at <= given.recorded_at + HOUR, following)
    return list(islice((act for act in soon if act.author == given.data["agent"]), _ACTS_SHOWN))


def _step(view: View, record: Record) -> Step:
    data = record.data
    code = data.get("outcome") or data.get("verdict") or data.get("predicate")
    said = [code, record.shown("task"), gist(view, record) if record.kind == "finding" else record.shown()]
    if record.kind == "custody":
        said = [record_id(data["bundle"])]
    return Step(
        id=record.id,
        step=data.get("step") or _STEP_NAMES.get(record.kind, record.kind),
        author=view.names.text(record.author),
        recorded_at=moment(record.recorded_at),
        detail=": ".join(filter(None, said)) or None,
    )
