"""A floor under recall's accuracy, on the first groups of each question set and with no embedder."""

from statistics import mean

import pytest

import watchkeep
from benchmarks import recall as benchmark


@pytest.mark.parametrize(("name", "groups", "floor"), [("locomo", 2, 79), ("timeqa", 40, 77), ("musique", 1, 77)])
def test_recall_finds_the_evidence(shared, tmp_path, name, groups, floor):
    shares = []
    for number, group in enumerate(benchmark.read_set(shared / "data" / "recall" / name)[:groups]):
        with watchkeep.open(tmp_path / f"{number}.db", embedder=None) as memory:
            shares += benchmark.ask(memory, group, benchmark.fill(memory, group.texts), benchmark.DEPTHS[name])
    assert mean(shares) >= floor
