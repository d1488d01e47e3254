"""Where a record has gone: who was told it, and what has been derived from it."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime

from watchkeep.core.ids import record_id
from watchkeep.core.records import Record
from watchkeep.core.results import Answer, Model
from watchkeep.core.text import clip
from watchkeep.core.time import moment
from watchkeep.core.view import View

TELLINGS = ("bundle", "delivery")
MEMORIES = ("note", "fact", "decision", "episode", "finding", "write-back")
STATEMENTS = (*MEMORIES, "closing", "attempt")
"""All that an author can put on record about the world."""

# As far as a doubt is marked: from a record to a bundle, its write-back and a note, and once more around.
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


def tellings_of(view: View, positions: Iterable[int]) -> list[tuple[int, int]]:
    """Each of these records with each bundle or delivery that cites or quotes it, in log order. Some may be hidden.

    An id that an agent typed in its request is not something that it was told.
    """
    sql = (
        "SELECT DISTINCT target, position FROM refs WHERE target IN ? AND kind IN ? AND position <= ?"
        " AND via != 'request' ORDER BY 2, 1"
    )
    return view.db.query(sql, list(positions), list(TELLINGS), view.position)


def count_uses(view: View, positions: Iterable[int]) -> Counter[int]:
    """How many times each record has been told to an agent."""
    pairs = tellings_of(view, positions)
    if view.restricted:
        seen = {telling.position for telling in view.stream(sorted({telling for _, telling in pairs}))}
        pairs = [pair for pair in pairs if pair[1] in seen]
    return Counter(cited for cited, _ in pairs)


def descendants(view: View, roots: Iterable[int]) -> dict[int, Record]:
    """The visible records that derive from these, directly or through what agents were told."""
    found: dict[int, Record] = {}
    generation = list(roots)
    for _ in range(_GENERATIONS):
        children = [p for p in view.derived_from(generation, (*MEMORIES, *TELLINGS)) if p not in found]
        # An operator's edit stands on its own.
        records = [r for r in view.stream(children) if not ("revises" in r.data and r.confirmed)]
        found |= {record.position: record for record in records}
        if not (generation := [record.position for record in records]):
            break
    return dict(sorted(found.items()))


def spread_of(view: View, record: Record) -> Spread:
    below = [r for r in descendants(view, [record.position]).values() if r.kind in MEMORIES]
    standings = view.standings(r.position for r in below)
    pairs = tellings_of(view, [record.position, *standings])
    tellings = {telling.position: telling for telling in view.stream(sorted({telling for _, telling in pairs}))}
    by_agent: defaultdict[int, list[tuple[int, Record]]] = defaultdict(list)
    for cited, position in pairs:
        if position in tellings:
            by_agent[tellings[position].data["agent"]].append((cited, tellings[position]))
    return Spread(
        record=record.id,
        derived=[
            Derived(id=r.id, kind=r.kind, text=clip(gist(view, r), _SHOWN_CHARACTERS), author=view.names.text(r.author))
            for r in below
            if standings[r.position].live and r.data.get("episode") != record.position
        ],
        told=[
            Recipient(
                agent=view.names.text(agent),
                records=[record_id(position) for position in sorted({cited for cited, _ in told})],
                deliveries=list(dict.fromkeys(telling.id for _, telling in told)),
                last_told_at=moment(told[-1][1].recorded_at),
            )
            for agent, told in by_agent.items()
        ],
    )


def gist(view: View, record: Record) -> str:
    """What a memory of any kind says."""
    if record.kind == "fact":
        subject, *target = map(view.names.text, record.about)
        value = (target or [subject])[0] if "object" in record.data else record.shown("value")
        return f"{subject} {record.data['predicate']} {value}"
    if record.kind == "finding":
        cause = [("cause", view.names.text(entity)) for entity in record.about]
        said = [(part, record.shown(part)) for part in ("fault", "description", "fix", "discriminator")]
        return "; ".join(f"{part}: {text}" for part, text in cause + said if text)
    return record.shown()
