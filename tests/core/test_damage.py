"""Every table is damaged in every way, and verification must name the place."""

import shutil
from contextlib import suppress

import pytest

import watchkeep
from tests.support.stores import populate, raw
from watchkeep import Corrupt
from watchkeep.core import log
from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.store import open_store
from watchkeep.core.verification import Verifier
from watchkeep.features import INDEXES


class Undo(Exception):
    pass


@pytest.fixture
def damaged(target, clock):
    """Gives the problems that a verification finds after some damage, and then undoes the damage."""
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        records = populate(memory)
    store = open_store(target, INDEXES, clock=clock, key=None, create=False)

    def problems_after(damage, indexes=()):
        with suppress(Undo), store.database.transaction("cache") as db:
            damage(db)
            found = Verifier(db, indexes).problems(deep=bool(indexes))
            raise Undo
        return "\n".join(found)

    problems_after.store, problems_after.records = store, records
    yield problems_after
    store.close()


def other(value):
    if isinstance(value, bytes):
        return bytes([value[0] ^ 1]) + value[1:] if value else b"x"
    return value + "x" if isinstance(value, str) else 100_000 + (value or 0)


def blank_for(table, column):
    declared = dict(column.split()[:2] for column in table.columns.split(","))[column]
    return {"BLOB": b"", "TEXT": ""}.get(declared, 0)


def damages(table, rows):
    """A removed row, an inserted one, each column changed in turn, and two rows' contents swapped."""
    columns, key = table.column_names, [name.strip() for name in table.key.split(",")]
    blanks = [blank_for(table, column) for column in columns]

    def replacing(old, new):
        def damage(db):
            for row in old:
                where = " AND ".join(f"{name} = ?" for name in key)
                db.query(f"DELETE FROM {table.name} WHERE {where}", *(row[columns.index(name)] for name in key))
            for row in new:
                db.insert(table.name, tuple(row))
            db.flush()

        return damage

    def changed(row, column):
        place = columns.index(column)
        return [*row[:place], other(blanks[place] if row[place] is None else row[place]), *row[place + 1 :]]

    yield "inserted", replacing([], [changed(rows[-1] if rows else blanks, key[0])])
    if rows:
        yield "removed", replacing(rows[-1:], [])
        for column in columns:
            if (table.name, column) != ("head", "format"):  # refused at open, as a newer store
                yield f"changed {column}", replacing(rows[-1:], [changed(rows[-1], column)])
        first, last = rows[0], rows[-1]
        swapped = [
            [a if name in key else b for name, a, b in zip(columns, *pair, strict=True)]
            for pair in ((first, last), (last, first))
        ]
        if tuple(swapped[0]) != first:
            yield "reordered", replacing([first, last], swapped)


def test_any_damage_to_any_table_is_named(damaged):
    store, tried = damaged.store, 0
    assert damaged(lambda db: None, store.indexes) == ""
    names = store.indexes[0]  # which other indexes may read
    owners = {table: list(dict.fromkeys([names, index])) for index in store.indexes for table in index.tables}
    for table in (*log.TABLES, *owners):
        with store.database.transaction("read") as db:
            rows = db.query(f"SELECT * FROM {table.name} ORDER BY {table.key}")
        for how, damage in damages(table, rows):
            if store.database.name.startswith("postgresql") and table not in log.TABLES and how.startswith("changed"):
                continue  # the comparison is the same code on both back ends
            problems = damaged(damage, owners.get(table, ()))
            assert f"table {table.name}" in problems or (table in log.TABLES and "record r" in problems), (
                table.name,
                how,
                problems,
            )
            tried += 1
    assert tried > 50


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("UPDATE parts SET body = substr(body, 2) WHERE position = {note} AND name = 'text'", "was changed"),
        ("DELETE FROM parts WHERE position = {note} AND name = 'text'", "is missing"),
        (
            "UPDATE parts SET salt = NULL, body = NULL, dropped = 'erased' WHERE position = {note} AND name = 'text'",
            "no drop",
        ),
        ("UPDATE records SET recorded_at = recorded_at - 1 WHERE position = {note}", "time, header or hash"),
        ("DELETE FROM records WHERE position = {note}", "is missing"),
    ],
)
def test_damage_to_a_record_names_it_and_no_other(damaged, sql, complaint):
    note = damaged.records.note.id
    (problem,) = damaged(lambda db: db.query(sql.format(note=position_of(note)))).splitlines()
    assert note in problem
    assert complaint in problem


def test_an_erasure_cannot_be_passed_off_as_an_expiry(damaged):
    assert "was erased by" in damaged(
        lambda db: db.query("UPDATE parts SET dropped = 'expired' WHERE dropped = 'erased'")
    )


def test_rebuild_mends_derived_tables_and_refuses_a_damaged_log(target, clock):
    with watchkeep.open(target, embedder=None, clock=clock) as memory, raw(target) as run:
        populate(memory)
        before = memory.recall("pool"), memory.graph.facts(), memory.episodes.find()
        run("DELETE FROM facts")
        run("DROP TABLE moves")
        assert memory.ledger.verify().ok
        assert "the table moves is missing" in memory.ledger.verify(deep=True).problems
        assert memory.rebuild().size == memory.position()
        assert memory.ledger.verify(deep=True).ok
        assert (memory.recall("pool"), memory.graph.facts(), memory.episodes.find()) == before
        run("UPDATE parts SET body = substr(body, 2) WHERE name = 'value'")
        with pytest.raises(Corrupt, match="was changed"):
            memory.rebuild()
        assert run("SELECT COUNT(*) FROM facts") == [(2,)]


def test_a_byte_changed_in_the_file_fails_the_command_and_names_the_record(cli, tmp_path):
    note = cli("remember", "The limit is fifty", "--json").json()["id"]
    shutil.copy("watchkeep.db", "text.db")
    file = tmp_path / "watchkeep.db"
    file.write_bytes(file.read_bytes().replace(b"is fifty", b"is \xffifty"))
    with raw("text.db") as run:
        run("UPDATE parts SET body = CAST(x'ff' AS TEXT) WHERE body LIKE '%fifty' OR instr(body, 'fifty')")
    for store in "watchkeep.db", "text.db":
        result = cli("ledger", "verify", "--db", store)
        assert result.code == 1
        assert note in result.out


def test_a_reader_keeps_its_snapshot_through_a_rebuild(damaged, target):
    with damaged.store.transaction("read") as before, watchkeep.open(target, embedder=None) as memory:
        memory.rebuild()
        assert before.db.value("SELECT COUNT(*) FROM facts") == 2


@pytest.mark.parametrize("kind", ["fact", "drop"])
def test_a_forged_record_with_sound_hashes_is_named_without_a_crash(damaged, kind):
    def forge(db):
        head = log.read_head(db)
        log.append(
            db,
            head,
            Record.of_kind(
                kind, position=head.size + 1, recorded_at=head.recorded_at, author=0, source="system", confirmed=True
            ),
            {},
        )
        log.write_head(db, head)

    assert damaged(forge, damaged.store.indexes).startswith("record r")
