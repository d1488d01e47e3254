"""A mission is an episode, with the bundles given for it and a record of each step of their custody."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal

from watchkeep.core.errors import Conflict, InvalidInput
from watchkeep.core.ids import position_of, record_id
from watchkeep.core.records import Record
from watchkeep.core.results import Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Outcome
from watchkeep.episodes.reading import load_chains
from watchkeep.episodes.writing import open_episode
from watchkeep.missions.bundles import bundles_of

State = Literal["dispatched", "fetched", "acknowledged", "reported", "closed"]
"""A mission is "closed" when it ended with no report: it was swept to `unknown`, or an operator closed it."""

_PAGE = 200


class Mission(Model):
    id: str
    agent: str
    task: str
    state: State
    outcome: Outcome | None
    bundles: list[str]
    """The first, and then any supplements."""
    dispatched_at: datetime


def mission_for(
    tx: Writer, agent: str, task: str, anchors: Sequence[int], name: str | None, domains: Sequence[int]
) -> Record:
    """The agent's open mission with this id or label, else a new one in the `domains` that its bundle cites."""
    if name and position_of(name):
        mission = tx.record(name, "episode")
        if _agent_of(tx, mission) != agent:
            raise InvalidInput(f"{name} is not a mission of {agent}")
        require_open(tx, mission.position)
        return mission
    for mission in labelled(tx, name) if name else ():
        if _agent_of(tx, mission) == agent and is_open(tx, mission.position):
            return mission
    return open_episode(tx, task, anchors, kind="mission", key=name and _key(name), domains=domains)


def labelled(view: View, label: str) -> Iterator[Record]:
    """The missions that were dispatched under a label, the latest first."""
    return view.stream(
        view.db.column("SELECT position FROM episodes WHERE external_key = ? ORDER BY 1 DESC", _key(label))
    )


def is_open(view: View, mission: int) -> bool:
    thread = load_chains(view, [mission]).get(mission)
    return thread is not None and thread.closing is None


def require_open(view: View, mission: int) -> None:
    if not is_open(view, mission):
        raise Conflict(f"the mission {record_id(mission)} has ended")


def steps_of(view: View, bundle: Record) -> set[str]:
    return set(
        view.db.column("SELECT step FROM custody WHERE bundle = ? AND position <= ?", bundle.position, view.position)
    )


def record_step(tx: Writer, bundle: Record, step: Literal["fetched", "acknowledged"]) -> Record:
    data = {"step": step, "bundle": bundle.position, "mission": bundle.data["mission"], "agent": bundle.data["agent"]}
    return tx.append_untyped(
        "custody", {}, data=data, needs=bundle.needs, domains=bundle.domains, derived_from=[bundle.position]
    )


def chain_of(view: View, mission: int) -> list[Record]:
    """Its bundles, their custody and its write-back, in order."""
    return list(
        view.stream(view.db.column("SELECT position FROM custody WHERE mission = ? ORDER BY position", mission))
    )


def describe_mission(view: View, mission: int) -> Mission | None:
    """None when it is no mission or has been retracted, or the reader may see none of its bundles."""
    chain = chain_of(view, mission)
    bundles = [record for record in chain if record.kind == "bundle"]
    thread = load_chains(view, [mission]).get(mission)
    if not bundles or thread is None or thread.opening.data["kind"] != "mission":
        return None
    steps = {record.data.get("step", record.kind) for record in chain}
    reached: dict[State, bool] = {
        "reported": "write-back" in steps,
        "closed": thread.closing is not None,
        "acknowledged": "acknowledged" in steps,
        "fetched": "fetched" in steps,
        "dispatched": True,
    }
    return Mission(
        id=thread.opening.id,
        agent=view.names.text(bundles[0].data["agent"]),
        task=thread.opening.shown(),
        state=next(state for state, so in reached.items() if so),
        outcome=thread.closing.data["outcome"] if thread.closing else None,
        bundles=[bundle.id for bundle in bundles],
        dispatched_at=moment(bundles[0].recorded_at),
    )


def missions_of(view: View, agent: str | None) -> Iterator[Mission]:
    """The latest first."""
    own, number = ("", []) if agent is None else (" AND agent = ?", [view.names.number("author", agent)])
    sql = f"SELECT DISTINCT mission FROM custody WHERE step = 'bundle' AND mission < ?{own} ORDER BY 1 DESC LIMIT ?"
    below = view.position
    while page := view.db.column(sql, below, *number, _PAGE):
        yield from filter(None, (describe_mission(view, mission) for mission in page))
        below = page[-1]


def open_missions(view: View, agent: str) -> dict[int, int]:
    """The position of each of an agent's open missions, and of its first bundle, the oldest first."""
    sql = (
        "SELECT mission, MIN(position) FROM custody WHERE agent + 0 = ? AND step = 'bundle' AND position + 0 <= ?"
        " AND mission IN (SELECT position FROM open_episodes WHERE kind = 'mission'"
        " UNION SELECT episode FROM episode_events WHERE position > ? AND kind = 'closing') GROUP BY mission ORDER BY 1"
    )
    rows = view.db.query(sql, view.names.number("author", agent), view.position, view.position)
    threads = load_chains(view, [mission for mission, _ in rows])
    return {mission: bundle for mission, bundle in rows if mission in threads and threads[mission].closing is None}


def waiting_for(view: View, agent: str) -> Iterator[Record]:
    """The first bundle of each open mission that an agent has not acknowledged."""
    first_bundles = view.stream(list(open_missions(view, agent).values()))
    return (bundle for bundle in first_bundles if "acknowledged" not in steps_of(view, bundle))


def _agent_of(view: View, mission: Record) -> str | None:
    return next((view.names.text(bundle.data["agent"]) for bundle in bundles_of(view, mission.position)), None)


def _key(label: str) -> str:
    return f"mission {label}"
