"""What concerns one entity or one notice takes no more of the database's steps in a larger store."""

import random
import sqlite3
from collections import Counter
from datetime import timedelta

import pytest

import watchkeep
from tests.watch.notices.helpers import chain, fail, steady


@pytest.fixture
def steps(monkeypatch):
    """Counts the instructions of SQLite's virtual machine."""
    counter, connect = Counter(), sqlite3.connect

    def counting(*arguments, **options):
        driver = connect(*arguments, **options)
        driver.set_progress_handler(lambda: counter.update(["steps"]), 10)
        return driver

    monkeypatch.setattr(sqlite3, "connect", counting)
    return counter


def pipeline(memory, clock, name):
    source, model = f"source:{name}", f"model:{name}"
    chain(memory, source, model)
    memory.graph.put(source, criticality=1)
    memory.graph.put(model, criticality=1)
    steady(memory, clock, model, hours=30)
    memory.watch.change(source, "deploy")
    memory.watch.expect(model, "late on Mondays")
    past = memory.episodes.open("wrong totals", about=model, occurred_at=clock.now - timedelta(days=3))
    memory.episodes.close(past.id, "succeeded")
    fail(memory, source)
    fail(memory, model, "skipped")


def costs(path, clock, steps, others):
    with watchkeep.open(path, embedder=None, clock=clock) as memory:
        watch, source, model = memory.watch, "source:ours", "model:ours"
        with memory.batch():
            for name in ("ours", *range(others)):
                pipeline(memory, clock, name)
            for status in ("pass", "error"):
                watch.run()
                clock.advance(minutes=1)
                fail(memory, source, status)
            watch.run()
        (notice,), (proposal, *_) = watch.notices(model), watch.proposals(source, action="incident")
        now = clock.advance(minutes=1)
        calls = {
            "observe": lambda: watch.observe(model, "rows", [(now, 100)]),
            "readings": lambda: watch.readings(model, "rows"),
            "baselines": lambda: watch.baselines(model),
            "deviations": lambda: watch.deviations(model),
            "tune": lambda: watch.tune(model, "rows", 2),
            "expect": lambda: watch.expect(model, "late on Fridays"),
            "check": lambda: fail(memory, source),
            "checks": lambda: (watch.checks(source), watch.checks(source, since="2026-01-01")),
            "change": lambda: (watch.change(source, "deploy"), watch.change(source, "deploy", key="7")),
            "changes": lambda: watch.changes(source, since="2026-01-01"),
            "notices": lambda: watch.notices(model, state="any"),
            "investigate": lambda: watch.investigate(notice.id),
            "acknowledge": lambda: watch.acknowledge(notice.id),
            "proposals": lambda: watch.proposals(source, state="any"),
            "approve": lambda: watch.approve(proposal.id),
            "escalate": lambda: watch.escalate(notice.id),
            "extract": lambda: memory.extract("ERROR the load failed again", about=source),
        }
        found = {}
        for name, call in calls.items():
            steps.clear()
            call()
            found[name] = steps.total()
        return found


def test_no_call_on_one_neighbourhood_grows_with_the_store(new_target, clock, steps):
    small, large = (costs(new_target("sqlite"), clock, steps, others) for others in (8, 50))
    assert {name: (small[name], cost) for name, cost in large.items() if cost > 1.05 * small[name] + 5} == {}


@pytest.mark.parametrize("seed", range(3))
def test_a_notice_asked_for_alone_is_as_it_is_among_all(new_target, clock, seed):
    chance, models = random.Random(seed), [f"model:m{number}" for number in range(40)]
    with watchkeep.open(new_target("sqlite"), embedder=None, clock=clock) as memory, memory.batch():
        for number, model in enumerate(models[1:], 1):
            chain(memory, chance.choice(models[max(number - 3, 0) : number]), model)
        for model in chance.sample(models, 16):
            clock.advance(minutes=1)
            if chance.random() < 0.6:
                memory.episodes.open("slow", about=model, kind="alert")
            else:
                fail(memory, model, chance.choice(["error", "skipped"]))
        notices = memory.watch.run().notices
        assert any(notice.victims for notice in notices)
        assert [memory.watch.notice(notice.id).notice for notice in notices] == notices
        for model in models:
            assert memory.watch.notices(model) == [one for one in notices if model in (one.entity, *one.victims)]
