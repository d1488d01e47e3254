"""Legal holds. While one stands, neither retention nor erasure drops anything that it covers."""

from collections.abc import Iterable

from watchkeep.core import log
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer

# The keys under which a closing, an annotation, an end or a bundle names the record that it belongs to.
_PARENTS = ("target", "episode", "fact", "mission")


def standing_holds(view: View) -> dict[int, Record]:
    """The record that placed each hold, by the position of the record or the number of the entity held."""
    sql = "SELECT position FROM records WHERE kind = 'hold' AND position <= ? ORDER BY position"
    latest = {hold.data["target"]: hold for hold in log.load(view.db, view.db.column(sql, view.position)).values()}
    return {target: hold for target, hold in latest.items() if hold.data["held"]}


def record_hold(tx: Writer, target: Record, reason: str, *, held: bool) -> Record:
    return tx.append_untyped(
        "hold",
        {"text": reason},
        data={"target": target.position, "held": held},
        needs=[target.position] if target.data.get("space") == "entity" else target.about + target.needs,
        domains=target.domains,
        derived_from=[target.position],
        quotes={"text": [target.position]},
    )


def held_among(view: View, positions: Iterable[int]) -> dict[int, Record]:
    """Those of these records that a hold covers, each with the hold.

    A hold covers its record with the verdicts, ends and closings of it; or its entity, under any linked id, with every
    record that points to it or quotes it.
    """
    if not (holds := standing_holds(view)):
        return {}
    for target, same in view.linked_sets(list(holds)).items():
        if target in holds:
            holds = dict.fromkeys(same, holds[target]) | holds
    entities = set(view.db.column("SELECT number FROM names WHERE number IN ?", list(holds)))
    covered = {}
    for position, record in log.load(view.db, positions).items():
        named = entities.intersection((*record.about, *record.needs, *set().union(*record.quotes.values())))
        parents = [record.data[key] for key in _PARENTS if isinstance(record.data.get(key), int)]
        if hold := next((holds[target] for target in (position, *parents, *sorted(named)) if target in holds), None):
            covered[position] = hold
    return covered
