"""Questions to the log's own tables, for features that need less than whole records, or must see past the reader.

They ignore who is reading, and `known_at` unless given `through`. What a caller is shown must come through a `View`.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from watchkeep.core.backends.database import Connection, Row
from watchkeep.core.kinds import ClockRecord, DropRecord
from watchkeep.core.log import recorded_at
from watchkeep.core.proof.header import unpack_header
from watchkeep.core.records import CORE, ERASED, Space, Verdict
from watchkeep.core.time import LONGEST_SILENCE, Jump
from watchkeep.core.verdicts import UNJUDGED, Standing, settle

Numbers = Iterable[int]
_LAST_CHARACTER = "\U0010ffff"


def _select(
    db: Connection, select: str, conditions: dict[str, Any], rest: str = "", limit: int | None = None
) -> list[Row]:
    """Each condition has one parameter, and is left out if that is None."""
    given = {
        condition: value if isinstance(value, int | str) else list(value)
        for condition, value in conditions.items()
        if value is not None
    }
    sql = f"{select} WHERE {' AND '.join(given) or '1 = 1'} {rest}"
    return db.query(sql, *given.values()) if limit is None else db.query(f"{sql} LIMIT ?", *given.values(), limit)


# Records


def positions_of(
    db: Connection,
    kinds: Iterable[str],
    *,
    after: int = 0,
    through: int | None = None,
    limit: int | None = None,
    newest_first: bool = False,
) -> list[int]:
    """The records of these kinds, in log order."""
    order = "ORDER BY position DESC" if newest_first else "ORDER BY position"
    span = {"position > ?": after, "position <= ?": through}
    # One kind at a time, so that the index gives the order.
    found = [
        row[0]
        for kind in kinds
        for row in _select(db, "SELECT position FROM records", {"kind = ?": kind, **span}, order, limit)
    ]
    return sorted(found, reverse=newest_first)[:limit]


def last_of(db: Connection, kinds: Collection[str], *, through: int) -> int:
    """The position of the latest record of any of these kinds, or 0."""
    one = "(SELECT MAX(position) FROM records WHERE kind = ? AND position <= ?)"
    (row,) = db.query(
        f"SELECT {', '.join([one] * len(kinds))}", *(value for kind in kinds for value in (kind, through))
    )
    return max(position or 0 for position in row)


def kinds_at(db: Connection, positions: Numbers) -> dict[int, str]:
    return dict(db.query("SELECT position, kind FROM records WHERE position IN ?", list(positions)))


def count_kinds(db: Connection, *, after: int = 0, through: int) -> dict[str, int]:
    # From the start, the index on kind is quicker than the table.
    span = {"position > ?": after, "position <= ?": through} if after else {"position + 0 <= ?": through}
    return dict(_select(db, "SELECT kind, COUNT(*) FROM records", span, "GROUP BY kind"))


def position_at(db: Connection, time: int) -> int:
    """The last record that was recorded at or before a time, or 0."""
    size = db.value("SELECT size FROM head")
    return bisect_right(range(1, size + 1), time, key=lambda position: recorded_at(db, position))


def header_at(db: Connection, position: int) -> bytes:
    (row,) = db.query("SELECT position, kind, recorded_at, header FROM records WHERE position = ?", position)
    return unpack_header(*row)


# Parts. None of these gives a core.


def part_names(db: Connection, positions: Numbers, *, dropped_too: bool = False) -> list[tuple[int, str]]:
    """Pairs of a position and the name of a part that it still has."""
    kept = "" if dropped_too else " AND dropped IS NULL"
    return db.query(f"SELECT position, name FROM parts WHERE position IN ? AND name != ?{kept}", list(positions), CORE)


def part_bodies(db: Connection, positions: Numbers, names: Iterable[str]) -> list[tuple[int, str, bytes]]:
    """The position, name and body of those of these parts that are still kept, in no order."""
    sql = "SELECT position, name, body FROM parts WHERE position IN ? AND name IN ? AND dropped IS NULL"
    return db.query(sql, list(positions), list(names))


def part_sql(column: str, name: str) -> str:
    """An expression for a feature's own query: the body of one part of the record in this column."""
    return f"(SELECT body FROM parts WHERE parts.position = {column} AND name = '{name}')"


def parts_between(db: Connection, after: int, through: int) -> Iterator[tuple[int, str, bytes]]:
    """Like `part_bodies`, for a stretch of the log, as a stream."""
    return db.stream(f"SELECT position, name, body {_kept_parts(after, through)}")


def part_bytes(db: Connection, after: int, through: int) -> int:
    return int(db.value(f"SELECT SUM(LENGTH(body)) {_kept_parts(after, through)}") or 0)


def _kept_parts(after: int, through: int) -> str:
    return f"FROM parts WHERE position > {after} AND position <= {through} AND name != '{CORE}' AND dropped IS NULL"


def with_parts(
    db: Connection,
    *,
    kinds: Iterable[str] | None = None,
    name: str | None = None,
    but: Collection[str] = (),
    after: int = 0,
    through: int | None = None,
) -> list[int]:
    """The records that still have the part `name` or, without one, any part that is not in `but`. In log order."""
    conditions = {
        "kind IN ?": kinds,
        "name = ?": name,
        "name NOT IN ?": [CORE, *but],
        "position > ?": after,
        "position <= ?": through,
    }
    select = "SELECT DISTINCT position FROM records JOIN parts USING (position)"
    return sorted(row[0] for row in _select(db, select, conditions, "AND dropped IS NULL"))


# References


def references(
    db: Connection,
    targets: Numbers,
    *,
    kinds: Iterable[str] | None = None,
    not_kinds: Iterable[str] | None = None,
    via: str | None = None,
    not_via: Iterable[str] | None = None,
    through: int | None = None,
    limit: int | None = None,
) -> list[tuple[int, int, str]]:
    """What refers to these records or entities, as (target, position, via), in no order.

    `via` is ABOUT, NEEDS, DERIVED, or the name of the part that quotes the target.
    """
    conditions = {
        "target IN ?": targets,
        "kind IN ?": kinds,
        "kind NOT IN ?": not_kinds,
        "via = ?": via,
        "via NOT IN ?": not_via,
        "position <= ?": through,
    }
    return _select(db, "SELECT target, position, via FROM refs", conditions, limit=limit)


def first_references(db: Connection, entities: Numbers, *, not_kind: str, through: int) -> dict[int, int]:
    """One record that refers to each of these entities, if any does."""
    first = "SELECT position FROM refs WHERE target = number AND position <= ? AND kind != ? LIMIT 1"
    rows = db.query(f"SELECT number, ({first}) FROM names WHERE number IN ?", through, not_kind, list(entities))
    return {entity: position for entity, position in rows if position}


# Verdicts


class VerdictRow(NamedTuple):
    target: int
    position: int
    verdict: Verdict
    recorded_at: int
    successor: int | None


def verdicts(
    db: Connection,
    *,
    targets: Numbers | None = None,
    successors: Numbers | None = None,
    verdict: Verdict | None = None,
    after: int | None = None,
    through: int | None = None,
) -> list[VerdictRow]:
    """The verdicts that pass every filter given, in log order."""
    # "+ 0" keeps the query on the index of the targets or the successors.
    position = "position" if targets is None and successors is None else "position + 0"
    conditions = {
        "target IN ?": targets,
        "successor IN ?": successors,
        "verdict = ?": verdict,
        f"{position} > ?": after,
        f"{position} <= ?": through,
    }
    rows = _select(db, "SELECT target, position, verdict, recorded_at, successor FROM annotations", conditions)
    return sorted(map(VerdictRow._make, rows), key=lambda row: row.position)


def standings(db: Connection, positions: Numbers, through: int | None = None) -> dict[int, Standing]:
    """Where each record stands once the verdicts on it are applied."""
    if not (wanted := list(positions)):
        return {}
    found: defaultdict[int, list[Any]] = defaultdict(list)
    sql = "SELECT target, position, verdict, recorded_at, successor FROM annotations WHERE target IN ?"
    for target, *verdict in db.query(sql, wanted):
        if through is None or verdict[0] <= through:
            found[target].append(verdict)
    return dict.fromkeys(wanted, UNJUDGED) | {target: settle(sorted(rows)) for target, rows in found.items()}


def judged_sql(column: str, verdict: Verdict | None = None) -> str:
    """A condition for a feature's own query: the record in this column has had a verdict, or this verdict."""
    which = f" AND verdict = '{verdict}'" if verdict else ""
    return f"EXISTS (SELECT 1 FROM annotations WHERE target = {column}{which})"


# Names, moves and settings


class NameRow(NamedTuple):
    number: int
    space: Space
    text: str | None
    """None once it is erased."""
    domain: int


_NAMES = "SELECT number, space, text, domain FROM names"


def names_at(db: Connection, numbers: Numbers) -> list[NameRow]:
    """Those of these positions that are names, in order."""
    return [NameRow._make(row) for row in db.query(f"{_NAMES} WHERE number IN ? ORDER BY number", list(numbers))]


def name_texts(db: Connection, numbers: Collection[int]) -> list[str]:
    """The texts of these names, for an `Index`, which has no `View` to ask."""
    return db.name_texts(numbers) if db.name_texts else [row.text or ERASED for row in names_at(db, numbers)]


def names_after(db: Connection, space: Space, position: int) -> list[int]:
    """The numbers of the names that were first mentioned after a position."""
    # Joining '' keeps the query on the key.
    return db.column("SELECT number FROM names WHERE number > ? AND space || '' = ?", position, space)


def names_starting(
    db: Connection, space: Space, prefix: str, *, after: str | None = None, limit: int | None = None
) -> list[NameRow]:
    """In order of their text, which is past `after`."""
    lower = {"text >= ?": prefix} if after is None else {"text > ?": after}
    conditions = {"space = ?": space, **lower, "text < ?": prefix + _LAST_CHARACTER}
    return [NameRow._make(row) for row in _select(db, _NAMES, conditions, "ORDER BY text", limit)]


def domain_sql(column: str) -> str:
    """An expression for a feature's own query: today's domain of the entity in this column."""
    return f"(SELECT domain FROM names WHERE number = {column})"


def moves(
    db: Connection, *, entities: Numbers | None = None, after: int | None = None, through: int | None = None
) -> list[tuple[int, int]]:
    """Pairs of an entity and the domain that it moved to, in log order. `dict` of them gives where each ended up."""
    conditions = {"entity IN ?": entities, "position > ?": after, "position <= ?": through}
    return _select(db, "SELECT entity, domain FROM moves", conditions, "ORDER BY position")


def setting_positions(db: Connection, section: str, key: str | None = None) -> list[int]:
    """Every value that a section, or one key in it, has had, in log order."""
    sql = "SELECT position FROM settings WHERE section = ?"
    return sorted(db.column(sql, section) if key is None else db.column(f"{sql} AND name = ?", section, key))


def settings_version(query: Callable[..., list[Row]], section: str) -> tuple[Hashable, int]:
    """In one statement: what changes whenever a section's settings do, even by a restore, and the log's latest time."""
    latest = "SELECT hashes FROM records WHERE position = (SELECT MAX(position) FROM settings WHERE section = ?)"
    last_drop = f"SELECT MAX(position) FROM records WHERE kind = '{DropRecord.kind}'"
    rows = query(f"SELECT ({latest}), ({last_drop}), (SELECT MAX(recorded_at) FROM head)", section)
    return rows[0][:2], rows[0][2]


# Drops and clocks


def drops_of(db: Connection, positions: Numbers) -> list[int]:
    """The drops that took parts of these records."""
    return sorted(set(db.column("SELECT position FROM drops WHERE target IN ?", list(positions))))


def dropped_after(db: Connection, position: int) -> list[int]:
    """The records that have lost parts to the drops after a position."""
    return db.column("SELECT target FROM drops WHERE cause IN ('erased', 'expired') AND position > ?", position)


def last_erasure(db: Connection) -> int:
    return int(db.value("SELECT MAX(position) FROM drops WHERE cause = 'erased'") or 0)


_FIRST_DATED = 2  # The first record, the signing key, dates from the epoch.


def find_jumps(db: Connection, size: int, now: int) -> list[Jump]:
    """The jumps up to `now` that no admin has confirmed, oldest first."""
    if size < _FIRST_DATED:
        return []
    confirmed = positions_of(db, [ClockRecord.kind], through=size, limit=1, newest_first=True)

    def time_of(position: int) -> int:
        return now if position > size else recorded_at(db, position)

    def between(low: int, high: int) -> list[Jump]:
        # Record times never go back, so a short stretch of the log can hold no long gap.
        start, end = time_of(low), min(now, time_of(high))
        if end - start <= LONGEST_SILENCE:
            return []
        middle = (low + high) // 2
        return [Jump(start, end)] if middle == low else between(low, middle) + between(middle, high)

    return between(max(confirmed, default=_FIRST_DATED), size + 1)
