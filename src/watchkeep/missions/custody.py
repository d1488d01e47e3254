"""A mission is an episode, with its bundles and a record of each step of their custody.

Its recipient gets an assignment, which it can carry as files and check with no store.
"""

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from watchkeep.core.errors import Conflict, Corrupt, InvalidInput, Unavailable
from watchkeep.core.files import write_private
from watchkeep.core.ids import position_of, record_id
from watchkeep.core.inputs import explain
from watchkeep.core.proof.receipts import check_receipt
from watchkeep.core.records import Record
from watchkeep.core.results import Answer, Model
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.models import Outcome
from watchkeep.episodes.queries import episodes_of, events_of, open_episodes
from watchkeep.episodes.reading import load_chains
from watchkeep.episodes.records import ClosingRecord, EpisodeRecord
from watchkeep.episodes.writing import open_episode
from watchkeep.missions import queries
from watchkeep.missions.bundles import Bundle, CitationChange, bundles_of, digest
from watchkeep.missions.records import BundleRecord, CustodyRecord, WriteBackRecord
from watchkeep.missions.write_backs import WRITE_BACK_FILE

State = Literal["dispatched", "fetched", "acknowledged", "reported", "closed"]
"""A mission is "closed" when it ended with no report: it was swept to `unknown`, or an operator closed it."""

_PAGE = 200
_MISSION, _TEXT, _RECEIPT, _WRITE_BACK = "mission.json", "bundle.md", "receipt.tlog-proof", "write-back.json"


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
    mission: Record
    if name and position_of(name):
        mission = tx.get(EpisodeRecord, name)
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
    return view.stream(sorted(episodes_of(view.db, key=_key(label)), reverse=True))


def is_open(view: View, mission: int) -> bool:
    episode = load_chains(view, [mission]).get(mission)
    return episode is not None and episode.closing is None


def require_open(view: View, mission: int) -> None:
    if not is_open(view, mission):
        raise Conflict(f"the mission {record_id(mission)} has ended")


def steps_of(view: View, bundle: BundleRecord) -> set[str]:
    return set(queries.of_bundle(view.db, bundle.position, view.position).values())


def record_step(tx: Writer, bundle: BundleRecord, step: Literal["fetched", "acknowledged"]) -> Record:
    record = CustodyRecord(step=step, bundle=bundle.position, mission=bundle.mission, agent=bundle.agent)
    return tx.append(record, needs=bundle.needs, domains=bundle.domains, derived_from=[bundle.position])


def chain_of(view: View, mission: int) -> list[Record]:
    """Its bundles, their custody and its write-back, in order."""
    return list(view.stream(queries.of_mission(view.db, mission)))


def describe_mission(view: View, mission: int) -> Mission | None:
    """None when it is no mission or has been retracted, or the reader may see none of its bundles."""
    chain = chain_of(view, mission)
    bundles = [record for record in chain if isinstance(record, BundleRecord)]
    episode = load_chains(view, [mission]).get(mission)
    if not bundles or episode is None or episode.opening.episode_kind != "mission":
        return None
    steps = {record.step if isinstance(record, CustodyRecord) else record.kind for record in chain}
    reached: dict[State, bool] = {
        "reported": WriteBackRecord.kind in steps,
        "closed": episode.closing is not None,
        "acknowledged": "acknowledged" in steps,
        "fetched": "fetched" in steps,
        "dispatched": True,
    }
    return Mission(
        id=episode.opening.id,
        agent=view.names.text(bundles[0].agent),
        task=episode.opening.shown(),
        state=next(state for state, so in reached.items() if so),
        outcome=episode.closing.outcome if episode.closing else None,
        bundles=[bundle.id for bundle in bundles],
        dispatched_at=moment(bundles[0].recorded_at),
    )


def missions_of(view: View, agent: str | None) -> Iterator[Mission]:
    """The latest first."""
    number = None if agent is None else view.names.number("author", agent) or 0
    below = view.position
    while page := queries.latest_missions(view.db, number, below, _PAGE):
        yield from filter(None, (describe_mission(view, mission) for mission in page))
        below = page[-1]


def open_missions(view: View, agent: str) -> dict[int, int]:
    """The position of each of an agent's open missions, and of its first bundle, the oldest first."""
    closed_since = [closing.episode for closing in events_of(view.db, kinds=[ClosingRecord.kind], after=view.position)]
    candidates = open_episodes(view.db, "mission") + closed_since
    bundles = queries.first_bundles(view.db, view.names.number("author", agent) or 0, candidates, view.position)
    return {mission: bundles[mission] for mission, episode in load_chains(view, bundles).items() if not episode.closing}


def waiting_for(view: View, agent: str) -> Iterator[BundleRecord]:
    """The first bundle of each open mission that an agent has not acknowledged."""
    first_bundles = view.load(BundleRecord, open_missions(view, agent).values()).values()
    return (bundle for bundle in first_bundles if "acknowledged" not in steps_of(view, bundle))


def _agent_of(view: View, mission: Record) -> str | None:
    return next((view.names.text(bundle.agent) for bundle in bundles_of(view, mission.position)), None)


def _key(label: str) -> str:
    return f"mission {label}"


class Assignment(Answer):
    bundle: Bundle
    receipt: str | None
    """None when no process with the signing key has covered the bundle yet."""
    key: str | None
    changes: list[CitationChange]
    """What has been disputed, replaced or ended since the bundle was put together."""

    def save(self, folder: str | Path) -> None:
        """Write the mission as files, with a write-back to fill in and import."""
        target, bundle = Path(folder), self.bundle
        require_room(target)
        blank = {"format": WRITE_BACK_FILE, "bundle": bundle.id, "sha256": bundle.sha256, "summary": ""}
        blank_lists: dict[str, list[str]] = {name: [] for name in ("topics", "decisions", "learned", "open_threads")}
        files = {
            _TEXT: bundle.text,
            _RECEIPT: self.receipt or "",
            _WRITE_BACK: json.dumps(blank | {"outcome": "succeeded"} | blank_lists, indent=2),
            _MISSION: self.model_dump_json(indent=2, exclude={"receipt": True, "bundle": {"text"}}),
        }
        try:
            target.mkdir(parents=True, exist_ok=True)
            for name, text in files.items():
                write_private(target / name, text.encode())
        except OSError as error:
            raise Unavailable(f"the mission cannot be saved in {target}: {error.strerror}") from None

    @classmethod
    def load(cls, folder: str | Path) -> "Assignment":
        """Read a mission's files. `check_assignment` says whether to believe them."""
        try:
            mission, text, receipt = (
                (Path(folder) / name).read_bytes().decode() for name in (_MISSION, _TEXT, _RECEIPT)
            )
            fields = json.loads(mission)
            return cls.model_validate(
                fields | {"bundle": fields["bundle"] | {"text": text}, "receipt": receipt or None}
            )
        except ValidationError as error:
            raise InvalidInput(f"{Path(folder) / _MISSION}: {explain(error)}") from None
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise InvalidInput(f"{folder} does not hold a mission, as `dispatch --out` writes one: {error}") from None


def require_room(folder: Path) -> None:
    if folder.is_file():
        raise InvalidInput(f"{folder} is a file; a mission needs a folder")
    if (folder / _MISSION).exists():
        raise Conflict(f"{folder} holds a mission already; give each its own folder")


def check_assignment(assignment: Assignment, keys: str | Sequence[str] | None) -> None:
    """Raise `Corrupt` unless the text, the task and the recipient are those that the ledger holds.

    With no keys, the key that came with the assignment is trusted, and one that is unsigned is checked by its hash.
    """
    bundle = assignment.bundle
    if bundle.sha256 is not None and digest(bundle.text) != bundle.sha256:
        raise Corrupt(f"the text of {bundle.id} does not match its hash")
    if assignment.receipt is None or assignment.key is None:
        if keys is not None:
            raise Corrupt(f"{bundle.id} came with no receipt: the store had no signing key")
        return
    proved = check_receipt(assignment.receipt, assignment.key if keys is None else keys).record
    if proved.kind != BundleRecord.kind or proved.id != bundle.id:
        raise Corrupt(f"the receipt is for {proved.id}, not for the bundle {bundle.id}")
    parts = {name: f"[{cause}]" for name, cause in proved.absent.items() if cause != "withheld"} | proved.parts
    lines = [parts.get(f"line.{number}") for number in range(proved.data["lines"])]
    if None in lines or "\n".join(map(str, lines)) != bundle.text:
        raise Corrupt(f"the text of {bundle.id} is not the one in its receipt")
    if (parts.get("task"), parts.get("agent")) != (bundle.task, bundle.agent):
        raise Corrupt(f"the task or the recipient of {bundle.id} is not the one in its receipt")
