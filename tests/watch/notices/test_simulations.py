"""A few seeds of each simulation. `benchmarks/watch.py` runs many."""

import random

from benchmarks import watch as simulate
from watchkeep.core.time import DAY
from watchkeep.watch.precursors import associate


def test_investigate_always_lists_the_origin_of_a_simulated_fault():
    """How soon they reach it is the benchmark's to measure."""
    assert [seed for seed in range(4) if simulate.origins(seed)["investigate"] is None] == []


def test_only_a_planted_precursor_is_reported():
    for seed in range(2):
        assert simulate.precursors(seed, planted=False) == []
        assert simulate.precursors(seed, planted=True) == ["backfill"]


def test_unrelated_events_pass_for_a_precursor_in_under_one_run_of_twenty():
    def fooled(chance):
        incidents, *patterns = (sorted(chance.randrange(42 * DAY) for _ in range(10)) for _ in range(11))
        return any(associate(events, incidents, 0, 42 * DAY, len(patterns)) for events in patterns)

    assert sum(fooled(random.Random(seed)) for seed in range(200)) <= 10


def test_an_estate_on_a_random_graph():
    assert [name for name, right in simulate.estate(0).items() if not right] == []
