"""Floors on a fixed part of the Numenta Anomaly Benchmark, a little under what is measured."""

import watchkeep
from benchmarks import series as benchmark


def test_every_fifth_series_scores_as_it_did(shared, tmp_path):
    chosen = sorted(benchmark.load(shared / "data" / "series" / "nab"))[::5]
    with watchkeep.open(tmp_path / "nab.db", embedder=None) as memory:
        files = [benchmark.scored(memory, *series) for series in chosen]
    score, _ = benchmark.nab_score(files, *benchmark.PROFILES["standard"])
    caught = sum(any(file.deviates[row] for row in file.rows_in(window)) for file in files for window in file.windows)
    false_alarms = sum(file.deviates[row] > file.deviates[row - 1] for file in files for row in file.rows_outside())
    assert score >= 68
    assert caught >= 17
    assert false_alarms <= 55
