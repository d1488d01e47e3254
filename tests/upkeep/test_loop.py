import threading
import time

import pytest

from tests.support.processes import eventually
from watchkeep import Unavailable
from watchkeep.core.principals import Principal
from watchkeep.memory import open_session
from watchkeep.upkeep.loop import CHORES, Chore, Loop


@pytest.fixture
def session(local, target, clock):
    session = open_session(target, Principal("loop"), embedder=None, clock=clock)
    yield session
    session.store.close()


def counting(runs, name):
    return [Chore("count", 0, lambda session: runs.append(name))]


def test_of_two_loops_one_works_and_the_other_takes_over_when_it_dies(session, local, monkeypatch):
    runs = []
    first, second = Loop(session, counting(runs, "first")), Loop(session, counting(runs, "second"))
    for loop in first, second, first, second:
        loop.run_due()
    assert (runs, local.status().chores) == (["first", "first"], ["count"])
    later = time.time() + 31
    monkeypatch.setattr(time, "time", lambda: later)
    for loop in second, first:
        loop.run_due()
    assert runs[2:] == ["second"]


def test_a_lease_outlasts_a_slow_chore_and_is_given_up_on_stopping(session, local, monkeypatch):
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    started, finish, runs = threading.Event(), threading.Event(), []
    slow = Loop(session, [Chore("count", 60, lambda session: (started.set(), finish.wait(30)))], lease=0.1)
    rival = Loop(session, counting(runs, "rival"))
    with slow.in_background():
        assert started.wait(30)
        now[0] += 60
        eventually(lambda: local.status().chores)
        rival.run_due()
        finish.set()
    assert runs == []
    rival.run_due()
    assert runs == ["rival"]


def test_a_failing_chore_is_logged_stops_no_other_and_is_left_to_other_loops(session, local, caplog):
    def unreachable(session):
        raise Unavailable("the feed is down")

    runs = []
    Loop(session, [Chore("poll", 1, unreachable), Chore("bug", 1, lambda _: 1 / 0), *counting(runs, "ran")]).run_due()
    assert (runs, local.status().chores) == (["ran"], ["count"])
    assert [record.getMessage() for record in caplog.records] == [
        "poll failed: the feed is down",
        "bug failed: division by zero",
    ]


def test_the_shipped_chores_sweep_expire_and_sign(session, local, clock, caplog):
    episode = local.episodes.open("Never closed", payload="raw")
    clock.advance(days=31)
    Loop(session, CHORES).run_due()
    swept = local.episodes.get(episode.id).episode
    assert (swept.outcome, swept.payload, caplog.records) == ("unknown", "expired", [])
    assert local.status().signed == local.position()


def test_a_woken_chore_runs_without_waiting_for_its_time(session):
    ran = threading.Semaphore(0)
    loop = Loop(session, [Chore("rare", 3600, lambda session: ran.release())])
    with loop.in_background():
        for _ in range(3):
            assert ran.acquire(timeout=30)
            loop.wake("rare")
