import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from watchkeep import Conflict, Forbidden, InvalidInput, NotFound


def values(listing):
    return [fact.value for fact in listing]


def test_known_at_is_inclusive_as_a_time_or_a_position(mem, clock):
    mem.graph.state("x:a", "n", value=1)
    first, position = clock.now, mem.position()
    clock.advance(hours=1)
    mem.graph.state("x:a", "n", value=2, valid_from="2026-01-01")
    assert values(mem.graph.facts(known_at=first)) == values(mem.graph.facts(known_at=position)) == [1]
    assert mem.graph.facts(known_at=position).at == first
    assert values(mem.graph.facts(at=first)) == [1, 2]
    assert mem.graph.facts(known_at=first - timedelta(microseconds=1)) == []
    with pytest.raises(InvalidInput, match="positions run from 0"):
        mem.graph.facts(known_at=mem.position() + 1)


def test_record_time_never_goes_back(mem, clock):
    first = mem.graph.state("x:a", "n", value=1)
    clock.advance(days=-1)
    assert mem.graph.state("x:a", "n", value=2).recorded_at == first.recorded_at
    assert values(mem.graph.facts()) == [1, 2]


def test_a_handle_can_default_to_past_clocks(mem):
    mem.graph.state("x:a", "n", value=1)
    then = mem.as_of(known_at=mem.position())
    mem.graph.state("x:a", "n", value=2)
    assert values(then.graph.facts()) == [1]


def test_an_idempotency_key_belongs_to_its_author_and_its_call(mem):
    first = mem.graph.state("x:a", "n", value=1, idempotency_key="k")
    position = mem.position()
    assert mem.graph.state("x:a", "n", value=1, idempotency_key="k") == first
    with pytest.raises(Conflict, match="different call"):
        mem.graph.state("x:a", "n", value=2, idempotency_key="k")
    assert mem.position() == position
    assert mem.acting_as("other").graph.state("x:a", "n", value=1, idempotency_key="k").id != first.id


def test_a_result_is_kept_for_a_week_and_its_key_for_good(local, clock):
    before = local.remember("Names the author and the entity", about="db:orders") and local.position()
    first = local.remember("Queued in a mirror", about="db:orders", idempotency_key="k")
    assert local.position() == before + 1, "the key needs no record of its own"
    clock.advance(days=6)
    local.retention.run()
    assert local.remember("Queued in a mirror", about="db:orders", idempotency_key="k") == first
    clock.advance(days=2)
    local.retention.run()
    with pytest.raises(Conflict, match="nothing was written"):
        local.remember("Queued in a mirror", about="db:orders", idempotency_key="k")
    local.rebuild()
    with pytest.raises(Conflict, match="nothing was written"):
        local.remember("Queued in a mirror", about="db:orders", idempotency_key="k")
    assert local.note(first.id).sightings == 1


def test_an_erasure_takes_the_results_that_copy_from_it_and_no_others(local):
    secret = local.remember("The vault phrase is xylophone", about="db:vault", idempotency_key="own")
    assert local.remember("The vault phrase is saxophone", about="db:vault", idempotency_key="near").similar
    other = local.remember("Nothing to do with it", idempotency_key="other")
    local.erase(secret.id, reason="secret")
    for text, key in ("The vault phrase is xylophone", "own"), ("The vault phrase is saxophone", "near"):
        with pytest.raises(Conflict, match="dropped"):
            local.remember(text, about="db:vault", idempotency_key=key)
    assert local.remember("Nothing to do with it", idempotency_key="other") == other


def test_a_handle_never_widens(mem):
    bot = mem.acting_as("bot", role="agent", domains=["hr"])
    assert bot.acting_as("helper").whoami().domains == ["hr"]
    for wider in ({"role": "operator"}, {"domains": ["hr", "finance"]}):
        with pytest.raises(Forbidden):
            bot.acting_as("bot", **wider)


def test_a_batch_sees_its_own_writes_and_others_see_them_only_after(local):
    with ThreadPoolExecutor(1) as other, local.batch():
        local.graph.state("x:a", "n", value=1)
        assert values(local.graph.facts()) == [1]
        assert other.submit(local.graph.facts).result() == []
    assert values(local.graph.facts()) == [1]


def test_an_exception_undoes_a_whole_batch(local):
    position = local.position()
    with pytest.raises(KeyError), local.batch():
        local.remember("a passing thought", about="x:a")
        assert local.recall("thought").hits
        raise KeyError
    assert (local.position(), local.graph.entities(), local.recall("thought").hits) == (position, [], [])


def test_a_failed_call_leaves_nothing_and_its_batch_goes_on(local):
    with local.batch():
        with pytest.raises(NotFound):
            local.graph.state("x:half", "depends_on", "unknown name")
        local.graph.state("x:a", "n", value=1)
    assert [entity.id for entity in local.graph.entities()] == ["x:a"]


def test_threads_share_one_handle(local):
    start = threading.Barrier(4)

    def work(worker):
        start.wait()
        for number in range(10):
            local.graph.state("x:a", "n", value=worker * 10 + number)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sorted(values(local.graph.facts())) == list(range(40))


@pytest.mark.parametrize("read_first", [False, True])
def test_a_failed_inner_batch_keeps_what_came_before_it(local, read_first):
    with local.batch():
        local.remember("before")
        with pytest.raises(KeyError), local.batch():
            local.remember("undone", about="x:undone")
            if read_first:
                assert len(local.notes()) == 2
            raise KeyError
        local.remember("after")
    assert ([note.text for note in local.notes()], local.graph.entities()) == (["after", "before"], [])


def test_a_time_at_the_calendars_edge_is_an_ordinary_error(mem):
    with pytest.raises(InvalidInput, match="years 1 to 9999"):
        mem.watch.report(at="0001-01-01")
