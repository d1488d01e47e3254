"""What is asked often loads no more records as history grows, and still sees each new write."""

import pytest

from watchkeep.core import log
from watchkeep.episodes.models import Cause

API = "service:api"


@pytest.fixture
def loaded(monkeypatch):
    """Counts the records that a call loads, once it has been made before."""
    counts, load = [], log.load
    monkeypatch.setattr(log, "load", lambda db, wanted: counts.append(len(found := load(db, wanted))) or found)

    def count(call):
        call()
        call()
        counts.clear()
        call()
        return sum(counts)

    return count


def add_history(memory, clock, numbers):
    with memory.batch():
        for number in numbers:
            clock.advance(hours=1)
            memory.graph.put(f"service:s{number}", criticality=0.9)
            memory.remember(f"Deploy {number} went well", about=API, thread="deploys")
            episode = memory.episodes.open(f"Slow {number}", about=API)
            memory.episodes.close(episode.id, "succeeded", cause=Cause(entity=API, fault="leak"))
    clock.advance(days=60)


def test_frequent_calls_load_no_more_as_history_grows(local, clock, loaded):
    calls = {
        "pass": local.watch.run,
        "status": local.status,
        "duplicates": lambda: local.review("duplicate", about=API, limit=5),
        "incidents": lambda: local.review("incident", limit=5),
        "about": lambda: local.about(API, limit=5),
    }
    add_history(local, clock, range(20))
    before = {name: loaded(call) for name, call in calls.items()}
    add_history(local, clock, range(20, 50))
    assert {name: count for name, call in calls.items() if (count := loaded(call)) > before[name]} == {}
    assert local.about(API, limit=5).left_out == {"notes": 45, "episodes": 45}


def test_a_page_of_readings_loads_only_the_start_of_a_series(local, clock, loaded):
    with local.batch():
        for number in range(160):
            clock.advance(hours=1)
            local.watch.observe(API, "cpu", [(clock.now, number)])
    assert loaded(lambda: local.watch.readings(API, "cpu", limit=5)) < 20
    assert [one.value for one in local.watch.readings(API, "cpu")] == list(range(160))


def test_what_is_kept_follows_writes_domains_and_known_at(local, clock):
    def figures(memory, **when):
        return memory.status(**when).sections.get("ingestion lag"), len(memory.review(kind="incident", **when))

    local.graph.put("db:pay", domain="hr")
    empty, position = figures(local), local.position()
    episode = local.episodes.open("Slow", about="db:pay")
    assert figures(local)[1] == 1
    assert figures(local.acting_as("olga", role="operator", domains=["sales"])) == empty
    assert figures(local, known_at=position) == empty
    local.annotate(episode.id, "retracted")
    assert figures(local)[1] == 0


def test_a_proposal_to_monitor_is_withdrawn_once_a_series_arrives(local, clock):
    local.graph.put(API, criticality=0.9)
    assert [len(local.watch.run().proposals) for _ in range(3)] == [1, 0, 0]
    local.watch.observe(API, "cpu", [(clock.now, 50)])
    local.watch.run()
    assert [one.state for one in local.watch.proposals(state="any")] == ["withdrawn"]
