import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.workload import BATCH, drain, kill_round, opened, shared_step, start, step, tally
from tests.support import postgres
from watchkeep import Unavailable


def test_kills_at_random_moments_lose_nothing(target, tmp_path):
    counts = kill_round(target, tmp_path / "key", kills=8, seed=1)
    assert counts["acknowledged"] >= 7 * BATCH
    assert (counts["kills"], counts["lost"], counts["torn"], counts["problems"]) == (8, 0, 0, 0)


def test_eight_processes_create_one_store_and_write_at_once(target, tmp_path):
    writers = {f"w{number}": start(target, tmp_path / "key", f"w{number}", steps=6) for number in range(8)}
    assert writers["w0"][1].poll(60)
    with opened(target, tmp_path / "key") as memory:
        seen = []
        while any(process.is_alive() for process, _ in writers.values()):
            seen.append(memory.graph.facts(predicate="wrote"))
            time.sleep(0.05)
        assert [process.exitcode for process, _ in writers.values()] == [0] * 8
        acknowledged = [done for _, receiving in writers.values() for done in drain(receiving)]
        assert len(acknowledged) == 48
        assert not +tally(memory, acknowledged)
        # A position that had committed before an earlier one would now replay with more in it.
        for facts in seen[-20:]:
            assert memory.graph.facts(predicate="wrote", at=facts.at, known_at=facts.position) == list(facts)
        assert len(memory.ledger.keys()) == len((tmp_path / "key").read_text().splitlines()) == 1


def test_a_clock_that_jumps_back_never_turns_record_time_back(mem, clock):
    first = mem.graph.state("db:orders", "size", value=1)
    clock.advance(days=-400)
    second = mem.graph.state("db:orders", "size", value=2)
    assert second.recorded_at == first.recorded_at
    assert [fact.id for fact in mem.graph.facts()] == [first.id, second.id]
    assert mem.graph.facts(known_at=clock.now) == []


@pytest.mark.skipif(not postgres.URL, reason=postgres.SKIPPED)
def test_a_postgresql_crash_in_mid_write_is_unavailable_and_a_retry_writes_once():
    with postgres.Server() as server, opened(server.url) as memory:
        with pytest.raises(Unavailable), memory.batch():
            step(memory, "doomed", 0)
            server.stop()
        with pytest.raises(Unavailable, match="refused"):
            memory.position()
        server.start()
        assert memory.graph.facts() == []

        acknowledged, refusals = [], []

        def write(name, take_step):
            number = 0
            while crashes.is_alive():
                try:
                    take_step(memory, name, number)
                    acknowledged.append((name, number))
                    number += 1
                except Unavailable:
                    refusals.append(name)
                    time.sleep(0.01)

        crashes = threading.Thread(target=lambda: [(time.sleep(0.1), server.restart()) for _ in range(3)])
        crashes.start()
        with ThreadPoolExecutor(5) as pool:
            list(pool.map(write, "abcde", [step, *[shared_step] * 4]))
        assert refusals
        assert acknowledged

        server.restart()
        assert not +tally(memory, acknowledged), "idle connections that died are replaced unseen"
