"""Where a record has gone: who was told it, and what has been derived from it."""

from collections import defaultdict
from datetime import datetime

from watchkeep.core.ids import record_id
from watchkeep.core.records import Record, kinds_where
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import clip
from watchkeep.core.time import moment
from watchkeep.core.view import View
from watchkeep.episodes.records import FindingRecord
from watchkeep.graph.records import FactRecord
from watchkeep.missions.deliveries import Telling, tellings_of
from watchkeep.missions.records import BundleRecord, DeliveryRecord
from watchkeep.notes.records import NoteRecord

# Twice around the circle from a record to a bundle, its write-back and a note. Doubts are marked as far.
_GENERATIONS = 6
_SHOWN_CHARACTERS = 200


class Derived(Model):
    id: str
    kind: str
    text: str
    author: str


class Recipient(Model):
    agent: str
    records: list[str]
    """What it was told: the record itself, or something derived from it."""
    deliveries: list[str]
    """The bundles and recorded answers that told it, oldest first."""
    last_told_at: datetime


class Spread(Answer):
    record: str
    derived: list[Derived]
    """The live memories that rest on it. Answers mark them while it is disputed or retracted."""
    told: list[Recipient]


def memory_kinds() -> list[str]:
    return kinds_where(lambda policy: policy.claim == "memory")


def spread_of(view: View, record: Record) -> Spread:
    below = [r for r in _descendants(view, record) if r.policy.claim == "memory"]
    standings = view.standings(r.position for r in below)
    by_agent: defaultdict[int, dict[Telling, set[int]]] = defaultdict(dict)
    for telling, held in tellings_of(view, [record.position, *standings]):
        by_agent[telling.agent][telling] = held
    return Spread(
        record=record.id,
        derived=[
            Derived(id=r.id, kind=r.kind, text=clip(gist(view, r), _SHOWN_CHARACTERS), author=view.names.text(r.author))
            for r in below
            if standings[r.position].live and not (isinstance(r, FindingRecord) and r.episode == record.position)
        ],
        told=[
            Recipient(
                agent=view.names.text(agent),
                records=[record_id(position) for position in sorted(set().union(*told.values()))],
                deliveries=[telling.id for telling in told],
                last_told_at=moment(max(telling.recorded_at for telling in told)),
            )
            for agent, told in by_agent.items()
        ],
    )


def _descendants(view: View, root: Record) -> list[Record]:
    """The visible records that derive from one, directly or through what agents were told, in log order."""
    kinds = [*memory_kinds(), BundleRecord.kind, DeliveryRecord.kind]
    found: dict[int, Record] = {}
    generation = [root.position]
    for _ in range(_GENERATIONS):
        children = view.stream([p for p in view.derived_from(generation, kinds) if p not in found])
        # An operator's edit stands on its own.
        records = {r.position: r for r in children if not (isinstance(r, NoteRecord) and r.revises and r.confirmed)}
        found |= records
        if not (generation := list(records)):
            break
    return [found[position] for position in sorted(found)]


def gist(view: View, record: Record) -> str:
    """What a memory of any kind says."""
    if isinstance(record, FactRecord):
        said = view.names.text(record.object) if record.object else record.shown("value")
        return f"{view.names.text(record.subject)} {record.predicate} {said}"
    return record.describe(view) if isinstance(record, FindingRecord) else record.shown()
