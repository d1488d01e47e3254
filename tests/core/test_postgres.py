"""Changes that travel with a later statement."""

import pytest

import watchkeep
from tests.support.stores import raw


@pytest.fixture
def target(new_target):
    return new_target("postgres")


def test_a_change_that_fails_beside_the_commit_leaves_nothing(local, target):
    local.remember("first")
    position = local.position()
    with raw(target) as run:
        run("ALTER TABLE calls ADD CONSTRAINT closed CHECK (false)")
        with pytest.raises(watchkeep.Corrupt, match="closed"):
            local.remember("second", idempotency_key="k")
        assert local.position() == position
        run("ALTER TABLE calls DROP CONSTRAINT closed")
    local.remember("second", idempotency_key="k")
    assert sorted(note.text for note in local.notes()) == ["first", "second"]


def test_nothing_commits_without_a_change_that_could_not_be_sent(local):
    database = local._transport.session.store.database
    with pytest.raises(watchkeep.InvalidInput), database.transaction("cache") as db:
        db.query("UPDATE head SET recorded_at = ?", 1)
        db.query("UPDATE head SET identity = ?", "\0")
        with pytest.raises(watchkeep.InvalidInput):
            db.value("SELECT size FROM head")
    with database.transaction("read") as db:
        assert db.value("SELECT recorded_at FROM head") != 1


def test_a_refused_read_keeps_its_connection_and_prepared_statements(local):
    database = local._transport.session.store.database
    for _ in range(8):
        with pytest.raises(watchkeep.NotFound):
            local.graph.get("db:absent")
    with database.transaction("read") as db:
        assert db.value("SELECT COUNT(*) FROM pg_prepared_statements") > 0


def test_a_store_on_several_hosts_is_named_by_each_with_its_port():
    postgres = pytest.importorskip("watchkeep.core.backends.postgres")
    database = postgres.PostgresDatabase("postgresql://me:hunter22@a:1,b:2/ops")
    assert database.name == "postgresql://a:1,b:2/ops?schema=watchkeep"


def test_writes_leave_a_connection_that_has_turned_read_only(local):
    local.remember("before")
    for driver in local._transport.session.store.database._pool._idle:
        driver.execute("SET default_transaction_read_only = on")
    local.remember("after")
    assert len(local.notes()) == 2
