"""Real standbys, and a real PgBouncer in transaction mode."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

import watchkeep
from tests.support import postgres
from tests.support.server import site
from tests.support.stores import everything_in, populate
from watchkeep.core import standbys

pytestmark = pytest.mark.skipif(not postgres.URL, reason=postgres.SKIPPED)


@pytest.fixture(scope="module")
def primary():
    with postgres.Server() as server:
        yield server


@pytest.fixture(scope="module")
def standby(primary):
    with postgres.Standby(primary) as server:
        yield server


@pytest.fixture
def url(primary, standby, monkeypatch):
    # A busy machine must not pass for a standby that lags.
    monkeypatch.setattr(standbys, "_PAUSES", (0, *[0.02] * 25))
    monkeypatch.setattr(standbys, "_REST_AFTER_LAG", 0)
    with postgres.schema(primary.url) as store:
        yield f"{store}&standbys={standby.address}"


def run(server, sql):
    with psycopg.connect(server.url, autocommit=True) as connection:
        return connection.execute(sql).fetchall()


@contextmanager
def paused(standby):
    run(standby, "SELECT pg_wal_replay_pause()")
    while run(standby, "SELECT pg_get_wal_replay_pause_state()") != [("paused",)]:
        pass
    try:
        yield
    finally:
        run(standby, "SELECT pg_wal_replay_resume()")


def on_standby(memory):
    return memory._transport.session.answer(lambda view: view.db.value("SELECT pg_is_in_recovery()"))


def test_a_caller_sees_its_writes_through_any_server_however_far_the_standby_lags(url, standby, monkeypatch):
    with site(url) as first, site(url) as second:
        token = first.token("bot", role="agent")
        with watchkeep.open(first.url, token=token) as writer, watchkeep.open(second.url, token=token) as reader:
            for number in range(10):
                note = writer.remember(f"Deploy {number} is done")
                assert reader.note(note.id).text == note.text
            assert on_standby(second.admin)
            monkeypatch.setattr(standbys, "_PAUSES", (0,))
            with paused(standby):
                late = writer.remember("The xylophone is tuned")
                assert [hit.id for hit in reader.recall("xylophone").hits] == [late.id]
                assert not on_standby(second.admin)
                first.admin.erase(note.id, reason="asked")
                assert reader.note(note.id).text == "[erased]"
                first.admin.token.revoke("bot")
                with pytest.raises(watchkeep.Forbidden, match="revoked"):
                    reader.recall("xylophone")
        monkeypatch.setattr(standbys, "_PAUSES", (0, *[0.05] * 100))
        assert on_standby(second.admin)


def test_the_primary_answers_when_the_standby_dies_in_mid_read_until_it_is_back(url, standby, monkeypatch):
    monkeypatch.setattr(standbys, "_REST_AFTER_FAULT", 0)
    with watchkeep.open(url, embedder=None) as memory:
        note = memory.remember("The pool holds 50 connections")
        while run(standby, "SELECT pg_last_wal_replay_lsn() < pg_last_wal_receive_lsn()") == [(True,)]:
            pass
        tries = []

        def read(view):
            tries.append(view.db.value("SELECT pg_is_in_recovery()"))
            if tries[-1]:
                standby.stop()
            return view.record(note.id).text

        assert memory._transport.session.answer(read) == note.text
        assert tries == [True, False]
        assert memory.note(note.id).text == note.text
        standby.start()
        assert any(on_standby(memory) for _ in range(20))


def test_a_server_that_holds_another_log_is_never_read(primary):
    with postgres.Server() as other, postgres.schema(primary.url) as store:
        with watchkeep.open(store.replace(primary.address, other.address), embedder=None) as stranger:
            for number in range(5):
                stranger.remember(f"Not ours {number}")
        with watchkeep.open(f"{store}&standbys={other.address}", embedder=None) as memory:
            memory.remember("Ours")
            assert [note.text for note in memory.notes()] == ["Ours"]


def test_two_stores_share_a_pgbouncer_in_transaction_mode(primary):
    with postgres.pgbouncer(primary) as pooled:
        urls = {name: f"{pooled}?schema={name}" for name in ("east", "west")}
        with site(urls["east"]) as east, site(urls["west"]) as west:
            populate(east.admin)

            def work(number):
                name, serving = ("east", east) if number % 2 else ("west", west)
                with serving.open(f"bot-{number}", role="agent") as memory:
                    for turn in range(10):
                        note = memory.remember(f"{name} {number} {turn}", about=f"zone:{name}")
                        assert memory.note(note.id).text == note.text

            with ThreadPoolExecutor(6) as pool:
                list(pool.map(work, range(6)))
            for name, serving in ("east", east), ("west", west):
                texts = [note.text for note in serving.admin.notes(about=f"zone:{name}")]
                assert len(texts) == 30
                assert serving.admin.ledger.verify(deep=True).problems == []
            assert b"regrettable" not in everything_in(f"{primary.url}?schema=east")
        for _ in range(3):
            with psycopg.connect(pooled, autocommit=True) as session:
                left = (
                    "SELECT current_setting('enable_seqscan'), current_schema(), COUNT(*) FROM pg_prepared_statements"
                )
                assert session.execute(left).fetchall() == [("on", "public", 0)], "nothing is left for other clients"


def test_a_list_of_standbys_that_is_not_one_is_refused():
    with pytest.raises(watchkeep.InvalidInput, match="HOST:PORT"):
        watchkeep.open("postgresql://127.0.0.1/ops?standbys=postgresql://b/ops")
