"""A failover to a lagging standby, or a restore, takes the log back under a process that has the store open."""

from contextlib import contextmanager

import pytest

import watchkeep
from tests.recall.helpers import texts


@contextmanager
def lost_afterwards(memory):
    """What is written inside is gone at the end, behind the process's back."""
    database = memory._transport.session.store.database
    with database.transaction("read") as db:
        backup = {table: db.query(f"SELECT * FROM {table}") for table in db.tables()}
    yield
    with database.transaction("write") as db:
        for table, rows in backup.items():
            db.query(f"DELETE FROM {table}")
            for row in rows:
                db.insert(table, row)


@pytest.mark.parametrize("written_since", [0, 1, 5])
def test_answers_come_from_the_log_as_it_now_is(local, target, clock, written_since):
    local.remember("The pool is small")
    with lost_afterwards(local):
        local.acting_as("lost").remember("The pool leaks")
        assert len(local.recall("pool").hits) == 2
    with watchkeep.open(target, embedder=None, clock=clock) as other:
        written = [other.acting_as("ana").remember(f"Disk {n} is full").text for n in range(written_since)]
    assert texts(local.recall("pool")) == ["The pool is small"]
    assert sorted((hit.text, hit.author) for hit in local.recall("disk").hits) == [(text, "ana") for text in written]
    local.acting_as("bob").remember("The queue is long")
    assert texts(local.recall("queue")) == ["The queue is long"]
