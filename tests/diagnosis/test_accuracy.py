"""Floors on a fixed part of the benchmark, a little under what is measured."""

import numpy as np
import pytest

from benchmarks import diagnosis as benchmark


@pytest.mark.parametrize(
    ("name", "least_right", "least_likely"), [("petshop", 27, 18), ("dbpa", 24, 13), ("nezha_ob", 14, 5)]
)
def test_the_right_cause_leads(shared, name, least_right, least_likely):
    incidents = benchmark.load(shared / "data" / "incidents" / name / "incidents.jsonl.gz")
    causes = np.array([str(benchmark.cause_of(incident)) for incident in incidents])
    kept, tested = benchmark.split(causes, benchmark.PER_CAUSE[name], seed=0)
    right, likely = [], []
    with benchmark.store_of(incidents[row] for row in kept) as memory:
        for row in np.random.default_rng(0).permutation(tested)[:30]:
            answer = memory.diagnose(benchmark.SYMPTOM, signals=benchmark.signals_of(incidents[row]))
            cause = answer.hypotheses[0].cause
            right.append((cause.entity, cause.fault) == benchmark.cause_of(incidents[row]))
            likely += right[-1:] * (answer.verdict == "likely")
    assert sum(right) >= least_right
    assert likely.count(True) >= least_likely
    assert likely.count(False) <= 2


@pytest.mark.parametrize(("name", "least_first", "least_among_three"), [("nezha_ob", 24, 37), ("petshop", 54, 60)])
def test_the_struck_entity_is_suspected(shared, name, least_first, least_among_three):
    first, among_three = benchmark.suspects(shared / "data" / "incidents" / name)
    assert first >= least_first
    assert among_three >= least_among_three
