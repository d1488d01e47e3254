"""One write is made years ahead and the clock is put right. The watch, and all that has a deadline, go on as before."""

import io
import json
import sqlite3
from datetime import timedelta

import pytest

from tests.watch.notices.conftest import hook  # noqa: F401

YEARS = timedelta(days=3650)


@pytest.fixture
def target(new_target):
    return new_target("sqlite")


@pytest.fixture
def chat(local, hook):  # noqa: F811
    local.watch.route(url="env:FALLBACK")
    return hook


def misdate(memory, clock, work=None):
    clock.now += YEARS
    memory.remember("written under a wrong clock")
    if work:
        work()
    clock.now -= YEARS
    clock.advance(minutes=1)


def run_for(memory, clock, minutes):
    for _ in range(5):
        clock.advance(minutes=minutes / 5)
        memory.episodes.sweep()
        memory.watch.run()


def alert(memory, started, ended=None):
    status = "resolved" if ended else "firing"
    labels = {"alertname": "DiskFull", "service": "checkout", "severity": "critical"}
    one = {"status": status, "labels": labels, "annotations": {}, "startsAt": started.isoformat()}
    one |= {"endsAt": ended.isoformat()} if ended else {}
    body = {"version": "4", "status": status, "receiver": "watchkeep", "alerts": [one]}
    memory.import_file(io.BytesIO(json.dumps(body).encode()))


def test_a_live_alert_pages_is_retried_and_recovers(local, clock, chat):
    misdate(local, clock)
    chat.replies.append(503)
    alert(local, started := clock.now)
    run_for(local, clock, 10)
    assert ["DiskFull" in text for text in chat.texts()] == [True, True]
    alert(local, started, clock.now)
    run_for(local, clock, 60)
    assert (len(chat.texts()), list(local.watch.notices())) == (3, [])


def test_a_failed_check_pages_though_it_passed_under_the_wrong_clock(local, clock, chat):
    misdate(local, clock, lambda: local.watch.check("model:orders", "run", "pass", kind="run"))
    local.watch.check("model:orders", "run", "error", kind="run")
    run_for(local, clock, 5)
    assert len(chat.texts()) == 1


def test_a_snooze_lasts_its_time(local, clock):
    misdate(local, clock)
    local.watch.check("model:orders", "run", "error", kind="run")
    local.watch.run()
    local.watch.snooze(local.watch.notices()[0].id, "1h")
    run_for(local, clock, 30)
    assert list(local.watch.notices()) == []
    run_for(local, clock, 40)
    assert len(local.watch.notices()) == 1


def test_a_monitor_keeps_its_schedule(local, clock, tmp_path):
    sqlite3.connect(tmp_path / "dw.db").execute("CREATE TABLE orders (id INTEGER)").connection.close()
    local.watch.connect("dw", "sqlite", str(tmp_path / "dw.db"))
    local.watch.monitor("orders", "dw", "table:orders", table="orders", every="1h")
    misdate(local, clock, local.watch.poll)
    polls = []
    for minutes in 61, 5, 56:
        clock.advance(minutes=minutes)
        polls.append(len(local.watch.poll()))
    assert polls == [1, 0, 1]


def test_the_sweeper_closes_only_what_is_really_overdue(local, clock):
    before = local.episodes.open("Checkout is slow")
    misdate(local, clock, local.episodes.sweep)
    clock.advance(days=10)
    after = local.episodes.open("Search is slow")
    swept = []
    for days in 0, 5, 10:
        clock.advance(days=days)
        swept.append(local.episodes.sweep().episodes)
    assert swept == [[], [before.id], [after.id]]


def test_a_note_expires_by_the_clock(local, clock):
    local.remember("Deploys are frozen", valid_to=clock.now + timedelta(days=2))
    misdate(local, clock)
    local.remember("Merges are frozen", valid_to=clock.now + timedelta(days=4))
    found = []
    for _ in range(3):
        found.append(len(local.recall("frozen").hits))
        clock.advance(days=2)
    assert found == [2, 1, 0]


def test_a_mission_stays_open_for_its_day(local, clock):
    local.dispatch("bot", "Check the orders")
    misdate(local, clock, local.episodes.sweep)
    local.dispatch("bot", "Check the refunds")
    assert local.episodes.sweep().episodes == []
    clock.advance(days=2)
    assert len(local.episodes.sweep().episodes) == 2


def test_a_brief_still_gives_the_latest_change(local, clock):
    misdate(local, clock)
    local.watch.change("service:checkout", "deploy", "Rolled out v42", occurred_at=clock.now)
    assert "v42" in local.brief("Why is it slow?", about="service:checkout").text
