"""Format versions, foreign databases, and what is particular to PostgreSQL."""

import os
import threading
from contextlib import closing

import pytest

import watchkeep
from tests.support.stores import populate, raw
from watchkeep import InvalidInput, NotFound, Unavailable
from watchkeep.core import log, schema
from watchkeep.core.backends.database import Table
from watchkeep.core.index import Index
from watchkeep.core.store import open_store
from watchkeep.features import INDEXES


def opened(target, **options):
    return watchkeep.open(target, embedder=None, **options)


class NextRelease(Index):
    kinds = ("note",)
    tables = (Table("note_positions", "position INTEGER", key="position"),)
    broken = False

    def apply(self, db, record):
        if self.broken:
            raise KeyboardInterrupt
        db.insert("note_positions", (record.position,))


def test_an_older_store_migrates_in_one_transaction_and_a_newer_one_is_refused(target, monkeypatch):
    with opened(target) as old_process, raw(target) as run:
        populate(old_process)
        with monkeypatch.context() as release:
            release.setattr(log, "FORMAT", 3)
            (index := NextRelease()).broken = True
            with pytest.raises(KeyboardInterrupt):
                open_store(target, [*INDEXES, index], clock=None, key=None, create=False)
            assert run("SELECT format, (SELECT COUNT(*) FROM facts) FROM head") == [(2, 2)]
            open_store(target, [*INDEXES, NextRelease()], clock=None, key=None, create=False).close()
            assert run("SELECT format, (SELECT COUNT(*) FROM note_positions) FROM head") == [(3, 2)]
        with pytest.raises(Unavailable, match="format 3"):
            old_process.remember("in the old format")
    with pytest.raises(InvalidInput, match="has format 3, but this release reads up to 2"):
        opened(target)


def test_a_migration_changes_a_tables_columns_and_drops_a_retired_one(target, monkeypatch):
    class Earlier(NextRelease):
        tables = (*NextRelease.tables, Table("retired", "text TEXT", key="text"))

    class Later(NextRelease):
        tables = (Table("note_positions", "position INTEGER, text TEXT", key="position"),)

        def apply(self, db, record):
            db.insert("note_positions", (record.position, record.text))

    with opened(target) as memory:
        memory.remember("kept")
    for index, retired in (Earlier(), ()), (Later(), ("retired",)):
        monkeypatch.setattr(log, "FORMAT", log.FORMAT + 1)
        monkeypatch.setattr(schema, "RETIRED_TABLES", retired)
        store = open_store(target, [*INDEXES, index], clock=None, key=None, create=False)
        with closing(store), store.database.transaction("read") as db:
            assert ("retired" in db.tables()) == (not retired)
    with raw(target) as run:
        assert run("SELECT text FROM note_positions") == [("kept",)]


def test_a_rebuild_mends_a_store_that_lacks_a_derived_table(target):
    with opened(target) as memory, raw(target) as run:
        populate(memory)
        run("DROP TABLE facts")
    with opened(target) as memory:
        assert memory.ledger.verify(deep=True).problems == ["the table facts is missing"]
        memory.rebuild()
        assert len(memory.graph.facts()) == 2


def test_a_read_creates_no_store_and_a_foreign_database_is_left_alone(target):
    with pytest.raises(NotFound):
        opened(target, create=False)
    with raw(target) as run:
        if "schema=" in target:
            run(f"CREATE SCHEMA {target.rpartition('=')[2]}")
        run("CREATE TABLE invoices (total INTEGER)")
    with pytest.raises(InvalidInput, match="not a watchkeep store"):
        opened(target)


def test_one_process_sees_anothers_writes_and_drops_at_once(target):
    with opened(target) as writer, opened(target) as reader:
        first = writer.remember("pool one")
        assert len(reader.recall("pool").hits) == 1
        second = writer.remember("pool two")
        writer.erase(first.id, reason="asked")
        assert [hit.id for hit in reader.recall("pool").hits] == [second.id]


def test_reads_go_on_during_a_batch_and_see_none_of_it(target):
    with opened(target) as memory, memory.batch():
        memory.remember("uncommitted")
        seen = []
        readers = [threading.Thread(target=lambda: seen.append(memory.position())) for _ in range(24)]
        for reader in readers:
            reader.start()
        for reader in readers:
            reader.join()
        assert seen == [1] * 24


def test_stores_in_one_database_share_neither_records_nor_a_lock(new_target):
    with opened(new_target("postgres")) as first, opened(new_target("postgres")) as second, first.batch():
        first.remember("mine")
        second.remember("theirs")
        assert [note.text for note in second.notes()] == ["theirs"]


@pytest.mark.parametrize("rest", ["/db?schema=a;b", "/db?nonsense=1", "/db%zz"])
def test_a_bad_url_is_refused_without_its_password(rest):
    pytest.importorskip("psycopg")
    with pytest.raises(InvalidInput) as refusal:
        opened(f"postgresql://me:hunter22@127.0.0.1{rest}")
    assert "hunter22" not in str(refusal.value)


def test_a_missing_database_is_unavailable_without_the_password(new_target):
    url = new_target("postgres").replace("@", ":hunter22@").replace("/postgres?", "/absent?")
    with pytest.raises(Unavailable, match="does not exist") as refusal:
        opened(url)
    assert "hunter22" not in str(refusal.value)


@pytest.mark.parametrize("wrong", [{"target": None}, {"clock": 5}, {"key": b"k"}, {"mirror": 5}])
def test_an_argument_of_the_wrong_type_is_named_and_makes_no_store(tmp_path, wrong):
    with pytest.raises(watchkeep.InvalidInput, match=next(iter(wrong))):
        watchkeep.open(**{"target": tmp_path / "new.db", **wrong})
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize("wrong", [{"name": None}, {"name": b"x"}, {"role": []}, {"domains": 0}])
def test_acting_as_refuses_an_argument_of_the_wrong_type(local, wrong):
    with pytest.raises(watchkeep.InvalidInput, match=r"name|role"):
        local.acting_as(**{"name": "bot", **wrong})


def test_a_sqlite_that_is_too_old_is_refused_before_a_file_is_made(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    with pytest.raises(Unavailable, match=r"SQLite 3\.35 or later"):
        opened(tmp_path / "old.db")
    assert list(tmp_path.glob("old.db*")) == []


@pytest.mark.skipif(os.name != "posix", reason="POSIX modes")
def test_a_store_and_what_is_written_from_it_are_private(cli, tmp_path):
    note = cli("remember", "The salary review is in March", "--json").json()["id"]
    with opened(tmp_path / "watchkeep.db") as memory:
        memory.remember("while the WAL exists")
        memory.dispatch("bot", "Plan the review")
        cli("copy", "watchkeep.db", "backup.db")
        cli("export", "log.jsonl")
        cli("ledger", "receipt", note, "--out", "receipt")
        cli("ledger", "report", "--since", "2020-01-01", "--out", "report")
        modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.iterdir() if path.is_file()}
    assert modes.keys() >= {"watchkeep.db-wal", "watchkeep.db-shm", "backup.db", "log.jsonl", "receipt", "report"}
    assert set(modes.values()) == {0o600}
