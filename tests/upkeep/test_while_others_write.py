"""Erasure, the rewrite of the file and rebuilds take turns with other writers, and survive being interrupted."""

import json
import random
import threading
from contextlib import closing

import pytest

import watchkeep
from tests.support.stores import everything_in, raw
from watchkeep import Conflict, NotFound, Unavailable
from watchkeep.core import lookups
from watchkeep.core.backends import rewrite, sqlite
from watchkeep.core.backends.database import Table
from watchkeep.core.writer import Writer
from watchkeep.upkeep import erasing, queries, rebuilding
from watchkeep.upkeep.mentions import Sought, parts_holding, words_in


def after(monkeypatch, owner, name, action, *, call=1):
    """Run an action once, when the given call of a function has returned."""
    original, calls = getattr(owner, name), []

    def wrapped(*args, **kwargs):
        result = original(*args, **kwargs)
        calls.append(1)
        if len(calls) == call:
            action()
        return result

    monkeypatch.setattr(owner, name, wrapped)


def crash():
    raise KeyboardInterrupt


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(erasing, "_MOST_RECORDS_AT_ONCE", 5)
    monkeypatch.setattr(erasing, "_RECORDS_PER_DROP", 3)
    monkeypatch.setattr("watchkeep.core.session.STEP_SECONDS", 0)
    monkeypatch.setattr(queries, "BLOCK", 8)


def test_the_words_of_a_text_never_rule_out_a_match():
    chance, matches = random.Random(1), 0
    pieces = ["Bob", "mü", "mue", "Mu", "e", "ller", "ß", "SS", "山", "田", "김", "ส", "é", "_", ":", "ﬁ", "कि", "4"]
    gaps = ["", "", " ", "\n> ", ", ", ".", "-", "\u200b", "\u00a0", "\\n", "\u2019"]
    for _ in range(25):
        own = chance.choices(pieces, k=chance.randint(1, 3))
        sought = Sought(chance.choice(["", " "]).join(own), is_name=chance.random() < 0.5)
        for _ in range(60):
            text = "".join(one + chance.choice(gaps) for one in [chance.choice(pieces), *own, chance.choice(pieces)])
            parts = [(1, "text", chance.choice([text, json.dumps(text), json.dumps(json.dumps(text))]).encode())]
            if any(parts_holding(parts, [sought])):
                matches += 1
                assert any(words <= words_in(parts) for words in sought.word_sets), (sought.text, text)
    assert matches > 200


def test_an_erasure_reads_only_the_blocks_that_may_hold_its_target(local, small_steps, monkeypatch):
    local.graph.put("person:p1", name="Dana Müller")
    mention = local.remember("Ask MUELLER,\nDana")
    episode = local.episodes.open("Slow", payload=json.dumps({"by": "x\nPerson:P1"}))
    with local.batch():
        for number in range(160):
            local.remember(f"The pool holds {number}")
    read, original = [], lookups.parts_between
    monkeypatch.setattr(lookups, "parts_between", lambda db, *span: read.append(span) or original(db, *span))
    plan = local.erase("person:p1", reason="asked", dry_run=True)
    assert ([one.id for one in plan.kept], plan.erased[-1].id) == ([mention.id], episode.id)
    assert len(read) <= 4


def test_no_filter_keeps_an_erased_word(local, small_steps):
    def may_hold():
        with local._transport.session.read() as view:
            return bool(list(queries.likely_spans(view.db, [[b"xylophone"]], after=0, through=8)))

    note = local.remember("xylophone")
    for number in range(8):
        local.remember(f"The pool holds {number}")
    assert may_hold()
    local.erase(note.id, reason="asked")
    assert not may_hold()


def test_what_is_written_while_an_erasure_plans_goes_too(local, target, monkeypatch):
    local.remember("Takes xylophone lessons", about="person:zelda")

    def write():
        local.remember("Ask PERSON:ZELDA for the marimba")
        local.dispatch("bot", "Who takes lessons?", about="person:zelda")

    original = erasing._Job.carry_out
    monkeypatch.setattr(erasing._Job, "carry_out", lambda *args: write() or original(*args))
    local.erase("person:zelda", reason="asked")
    assert [word for word in (b"xylophone", b"marimba", b"zelda") if word in everything_in(target)] == []


def test_several_targets_go_together_or_not_at_all(mem):
    mem.graph.link("person:ann", "person:ann-old")
    notes = [mem.remember(f"{name} is away", about=f"person:{name}") for name in ("ann", "bo", "cy")]
    with pytest.raises(NotFound):
        mem.erase(["person:ann", "person:nobody"], reason="asked")
    asked = ["person:ann", "person:ann-old", "person:bo"]
    erasure = mem.erase(asked, reason="person:ann and person:bo asked", idempotency_key="k")
    assert {one.id for one in erasure.erased} >= {notes[0].id, notes[1].id}
    assert [note.id for note in mem.notes()] == [notes[2].id]
    assert mem.history(erasure.id)[0].text.endswith("[erased] and [erased] asked")
    assert mem.erase(asked, reason="person:ann and person:bo asked", idempotency_key="k") == erasure
    mem.readmit("person:ann")
    mem.readmit("person:bo")


def many_about_zelda(memory):
    memory.graph.put("person:zelda", name="Zelda Quux")
    notes = [memory.remember(f"Takes xylophone lesson {number}", about="person:zelda") for number in range(12)]
    memory.graph.state("site:hq", "remark", value=notes[0].text, evidence=notes[0].id)
    memory.remember("Ask person:zelda for the xylophone", about="db:orders")
    return notes


def test_a_large_erasure_lets_others_write_and_takes_their_copies(local, target, small_steps, monkeypatch):
    notes, between = many_about_zelda(local), []

    def write():
        between.append(local.status().degraded)
        local.dispatch("bot", "Who takes lessons?", about="person:zelda")
        local.remember("Has a marimba", about="person:zelda")

    writer = threading.Thread(target=write)
    after(monkeypatch, erasing.ErasurePlan, "roots", lambda: (writer.start(), writer.join()))
    erasure = local.erase("person:zelda", reason="asked")
    assert "under way" in between[0][0]
    assert {one.id for one in erasure.erased} >= {note.id for note in notes}
    assert [word for word in (b"xylophone", b"marimba", b"zelda") if word in everything_in(target)] == []
    assert local.status().degraded == []


@pytest.mark.parametrize("drops", [2, 5])
def test_an_interrupted_erasure_is_reported_and_finished(local, target, small_steps, monkeypatch, drops):
    notes = many_about_zelda(local)
    after(monkeypatch, Writer, "drop", crash, call=drops)
    with pytest.raises(KeyboardInterrupt):
        local.erase("person:zelda", reason="asked")
    assert any("interrupted" in line for line in local.status().degraded)
    local.hold(notes[0].id, reason="case 31")
    assert "legal hold" in local.retention.run().degraded[0]
    with pytest.raises(Conflict):
        local.erase("person:zelda", reason="asked")
    local.release(notes[0].id, reason="settled")
    local.retention.run()
    assert local.status().degraded == []
    assert [word for word in (b"xylophone", b"Quux", b"zelda") if word in everything_in(target)] == []


def test_a_rewrite_in_steps_clears_stale_copies_and_keeps_what_is_written_meanwhile(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_LARGEST_VACUUMED", 0)
    monkeypatch.setattr(rewrite, "_STEP_SECONDS", 0)
    chance, path = random.Random(3), tmp_path / "store.db"
    names = [f"{chance.getrandbits(60):x}" for _ in range(3000)]
    tables = [Table("one", "name TEXT, n INTEGER", "name, n"), Table("two", "name TEXT, n INTEGER", "n", ("name",))]
    rows = {number: name * chance.randint(1, 20) for number, name in enumerate(names)}
    with closing(sqlite.SqliteDatabase(path)) as database:
        with database.transaction("write") as db:
            for table in tables:
                db.create(table)
                for number, name in rows.items():
                    db.insert(table.name, (name, number))
                db.query(f"DELETE FROM {table.name} WHERE n % 2 = 0")
        rows = {number: name for number, name in rows.items() if number % 2}
        transaction, fresh = database.transaction, iter(range(10_000, 20_000))

        def after_another_writer(mode):
            if mode == "cache":
                gone, changed = chance.sample(sorted(rows), 2)
                rows.pop(gone)
                rows[changed], rows[new := next(fresh)] = f"{chance.random()}", f"{chance.random()}"
                with transaction("cache") as db:
                    for table in tables:
                        db.query(f"DELETE FROM {table.name} WHERE n = ?", gone)
                        db.query(f"UPDATE {table.name} SET name = ? WHERE n = ?", rows[changed], changed)
                        db.insert(table.name, (rows[new], new))
            return transaction(mode)

        monkeypatch.setattr(database, "transaction", after_another_writer)
        database.scrub(1)
        files = everything_in(path)
        assert [name for name in names[::2] if name.encode() in files] == []
        with transaction("read") as db:
            assert [dict(db.query(f"SELECT n, name FROM {table.name}")) for table in tables] == [rows, rows]
            assert (db.tables(), db.check_storage()) == ({"one", "two"}, [])
            assert db.value("SELECT COUNT(*) FROM sqlite_master WHERE type = 'index' AND tbl_name = 'two'") == 1


def test_a_rewrite_that_was_killed_is_reported_and_finished(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_LARGEST_VACUUMED", 0)
    path = tmp_path / "store.db"
    with watchkeep.open(path, embedder=None) as memory:
        note = memory.remember("xylophone")
        with monkeypatch.context() as killed:
            killed.setattr(rewrite, "remove_leftovers", lambda database: None)
            after(killed, rewrite._Copy, "_copy_some", crash)
            with pytest.raises(KeyboardInterrupt):
                memory.erase(note.id, reason="asked")
        kept = memory.remember("The pool holds fifty")
        assert "erased text" in memory.status().degraded[0]
        memory.retention.run()
        assert (memory.status().degraded, memory.recall("pool").hits[0].id) == ([], kept.id)
        assert memory.ledger.verify(deep=True).ok
        assert b"xylophone" not in everything_in(path)


def test_erasures_that_wait_together_share_a_rewrite(tmp_path, monkeypatch):
    path, rewrites, waiting = tmp_path / "store.db", [], threading.Semaphore(0)
    after(monkeypatch, sqlite.SqliteDatabase, "_rewrite", lambda: rewrites.append(2), call=2)
    sole = rewrite.sole_rewriter
    monkeypatch.setattr(rewrite, "sole_rewriter", lambda path: waiting.release() or sole(path))
    with watchkeep.open(path, embedder=None) as memory:
        notes = [memory.remember(f"xylophone {number}") for number in range(4)]
        threads = [threading.Thread(target=memory.erase, args=[one.id], kwargs={"reason": "asked"}) for one in notes]
        with sole(path):
            for thread in threads:
                thread.start()
                assert waiting.acquire(timeout=30)
        for thread in threads:
            thread.join()
        assert (rewrites, b"xylophone" in everything_in(path)) == ([], False)


def test_a_rebuild_mends_rows_while_others_write(local, target, monkeypatch):
    note = local.remember("The pool holds fifty", about="db:orders")
    with raw(target) as run:
        run("DELETE FROM refs")
        run("INSERT INTO drops VALUES (2, 3, 'expired')")
        run("UPDATE names SET text = 'db:wrong' WHERE text = 'db:orders'")
    monkeypatch.setattr(rebuilding.schema, "rebuild", lambda *_: pytest.fail("it locked the store"))
    written = []

    def write(done, total):
        written.append(local.remember(f"Written during round {len(written)}"))

    local.rebuild(progress=write)
    assert len(written) == 2
    assert [one.id for one in local.about("db:orders").notes] == [note.id]
    assert local.ledger.verify(deep=True).ok


def test_a_failure_between_steps_says_that_the_erasure_is_partly_done(local, small_steps, monkeypatch):
    def fail():
        raise Unavailable("the disk is full")

    many_about_zelda(local)
    after(monkeypatch, Writer, "drop", fail, call=2)
    with pytest.raises(Unavailable, match=r"the disk is full.*partly done"):
        local.erase("person:zelda", reason="asked")
