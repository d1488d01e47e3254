"""A read that would like to keep what it has worked out does not wait for a writer."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import watchkeep


@pytest.mark.parametrize("same_process", [True, False])
def test_reads_answer_while_a_batch_is_open(local, target, clock, same_process):
    points = [(clock.now - timedelta(hours=hour), 100 + hour % 3) for hour in range(40, 0, -1)]
    local.watch.observe("db:orders", "rows", points)
    for number in range(25):
        episode = local.episodes.open(f"orders are late {number}", about="db:orders")
        local.episodes.close(episode.id, "succeeded", cause=watchkeep.Cause(entity="db:orders", fault="lock"))
    local.rebuild()
    local.remember("Not yet under a checkpoint")
    with watchkeep.open(target, embedder=None, clock=clock) as other, ThreadPoolExecutor(1) as pool, local.batch():
        reader = local if same_process else other
        local.remember("Not yet committed")
        assert pool.submit(reader.diagnose, "orders are late").result(30).hypotheses[0].cause.fault == "lock"
        assert len(pool.submit(reader.watch.baselines).result(30)) == 1
        assert pool.submit(reader.ledger.checkpoint).result(30).size == local.position() - 1
