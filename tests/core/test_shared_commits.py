"""Callers that wait share a transaction, and long work lets others in."""

import fcntl
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import watchkeep
from tests.support.stores import gathered, raw, waiting_writes
from watchkeep.core import session as sessions
from watchkeep.core.backends.database import Undecided
from watchkeep.core.backends.turns import ProcessTurns, ThreadTurns
from watchkeep.notes.records import NoteRecord
from watchkeep.notes.writing import write_note


@pytest.fixture
def session(local):
    return local._transport.session


def texts(memory):
    return sorted(note.text for note in memory.notes())


def test_waiting_callers_share_one_transaction_and_each_gets_its_own_answer(local, session):
    def write(text):
        return lambda: session.commit(lambda tx: (write_note(tx, text).record.text, tx.transaction))

    answers = [call.result() for call in gathered(local, *map(write, "abc"))]
    assert [text for text, _ in answers] == texts(local) == ["a", "b", "c"]
    assert len({id(transaction) for _, transaction in answers}) == 1


def test_callers_in_one_transaction_see_those_before_them(local):
    first, retry, repeat, near = gathered(
        local,
        lambda: local.remember("The pool holds 50 connections", about="db:orders", idempotency_key="k"),
        lambda: local.remember("The pool holds 50 connections", about="db:orders", idempotency_key="k"),
        lambda: local.remember("The pool holds 50 connections", about="db:orders"),
        lambda: local.remember("The pool holds 80 connections", about="db:orders"),
    )
    assert retry.result() == first.result()
    assert (repeat.result().id, repeat.result().sightings) == (first.result().id, 2)
    assert [note.id for note in near.result().similar] == [first.result().id]


@pytest.mark.parametrize("error", [KeyError, KeyboardInterrupt])
@pytest.mark.parametrize("stage", ["buffered", "sent", "bad row", "bad query"])
def test_one_callers_failure_leaves_nothing_and_fails_no_other(local, session, stage, error):
    def fail(tx):
        write_note(tx, "doomed", domain="never")
        if stage == "sent":
            tx.db.flush()
        elif stage == "bad row":
            return tx.db.insert("names", (tx.names.number("domain", "never"), "domain", "twice", 0))
        elif stage == "bad query":
            tx.db.query("SELECT 1 FROM no_such_table")
        raise error

    before, failed, after = gathered(
        local,
        lambda: local.remember("before"),
        lambda: session.commit(fail),
        lambda: local.remember("after", domain="x"),
    )
    assert isinstance(failed.exception(), watchkeep.Corrupt if stage.startswith("bad") else error)
    assert [local.note(call.result().id).text for call in (before, after)] == ["before", "after"]
    assert texts(local) == ["after", "before"]
    assert local.remember("again", domain="never").domain == "never"


def test_nothing_is_answered_seen_or_signed_before_the_commit(local, session):
    local.remember("old")
    size, reached, go_on = local.position(), threading.Event(), threading.Event()

    def pause(tx):
        tx.db.flush()
        reached.set()
        assert go_on.wait(30)

    with ThreadPoolExecutor(2) as pool:
        with local.batch():
            written = pool.submit(local.remember, "new")
            waiting_writes(local, 1)
            pool.submit(session.commit, pause)
            waiting_writes(local, 2)
        assert reached.wait(30)
        seen = (written.done(), local.recall("new").hits, local.ledger.checkpoint().size)
        go_on.set()
    assert seen == (False, [], size)
    assert [hit.id for hit in local.recall("new").hits] == [written.result().id]


def test_an_interrupted_caller_withdraws_its_write_and_no_other(local, request):
    # A shell's background job starts with SIGINT ignored.
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    holding = threading.Event()

    def hold_then_interrupt(pool):
        with local.batch():
            holding.set()
            waiting_writes(local, 1)
            other = pool.submit(local.remember, "kept")
            waiting_writes(local, 2)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            assert interrupted.wait(30)
        return other.result()

    interrupted = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        holder = pool.submit(hold_then_interrupt, pool)
        assert holding.wait(30)
        with pytest.raises(KeyboardInterrupt):
            local.remember("withdrawn")
        interrupted.set()
        assert holder.result().text == "kept"
    assert texts(local) == ["kept"]


def test_a_commit_whose_answer_was_lost_is_not_made_again(local, session, monkeypatch):
    database = session.store.database
    begin = database.transaction

    @contextmanager
    def losing_the_answer(mode):
        with begin(mode) as db:
            yield db
        if threading.current_thread().name == "watchkeep-commits":
            raise Undecided("lost")

    monkeypatch.setattr(database, "transaction", losing_the_answer)
    calls = gathered(local, lambda: local.remember("a"), lambda: local.remember("b"))
    assert [type(call.exception()) for call in calls] == [Undecided] * 2
    assert [note.sightings for note in local.notes()] == [1, 1]


def test_a_step_that_fails_undoes_only_itself(local, session, monkeypatch):
    monkeypatch.setattr(sessions, "STEP_SECONDS", 0)

    def write(tx, some):
        return [write_note(tx, str(1 // number)).record.text for number in some]

    assert session.in_steps([], write) == []
    with pytest.raises(ZeroDivisionError):
        session.in_steps([1, 2, 0, -1], write)
    assert texts(local) == ["0", "1"]


def test_another_process_writes_between_the_steps_of_long_work(local, session, target, monkeypatch):
    monkeypatch.setattr(sessions, "STEP_SECONDS", 0)

    def someone_waits():
        if not target.startswith("postgresql"):
            with Path(f"{target}-next").open() as place:
                try:
                    return fcntl.flock(place, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return True
        with raw(target) as run:
            return run("SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted")

    def write(tx, steps):
        (step,) = steps
        pool.submit(other.remember, f"between {step}")
        while not someone_waits():
            time.sleep(0.001)
        time.sleep(0.02)  # Its first try, which does not wait, may be what was seen.
        write_note(tx, f"step {step}")

    # A second handle has locks and connections of its own, as a process does.
    with watchkeep.open(target, embedder=None) as other, ThreadPoolExecutor(1) as pool:
        session.in_steps(range(3), write)
    with session.read() as view:
        order = [note.text for note in view.each(NoteRecord)]
    assert order == [f"{who} {step}" for step in range(3) for who in ("step", "between")]


def test_threads_get_their_turns_in_order_and_one_that_gives_up_holds_up_nobody():
    turns, order = ThreadTurns(), []

    def take(name):
        assert turns.acquire(timeout=30)
        order.append(name)
        turns.release()

    assert turns.acquire(timeout=0)
    with ThreadPoolExecutor(3) as pool:
        for number in range(3):
            pool.submit(take, number)
            while len(turns._line) < number + 2:
                time.sleep(0.001)
        assert not turns.acquire(timeout=0)
        turns.release()
        take("again")
    assert order == [0, 1, 2, "again"]


def test_a_suspended_process_in_the_line_does_not_stop_the_others(tmp_path, monkeypatch):
    monkeypatch.setattr("watchkeep.core.backends.turns._STALLED_SECONDS", 0.01)
    (path := tmp_path / "store.db").touch()
    first, second = ProcessTurns(path), ProcessTurns(path)
    with Path(f"{path}-next").open("w") as suspended:
        fcntl.flock(suspended, fcntl.LOCK_EX)
        assert first.acquire(timeout=30)
        assert not second.acquire(timeout=0.03)
        first.release()
    assert second.acquire(timeout=30), "the waits that were given up have let go"
    second.release()
