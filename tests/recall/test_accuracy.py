"""A floor under recall's accuracy, on some groups of each question set."""

from statistics import mean

import pytest

import watchkeep
from benchmarks import recall as benchmark


@pytest.mark.parametrize(("name", "groups", "floor"), [("locomo", 2, 80), ("timeqa", 40, 79), ("musique", 1, 78)])
def test_recall_finds_the_evidence(shared, tmp_path, name, groups, floor):
    shares = []
    for number, group in enumerate(benchmark.read_set(shared / "data" / "recall" / name)[:groups]):
        with watchkeep.open(tmp_path / f"{number}.db", embedder=None) as memory:
            shares += benchmark.ask(memory, group, benchmark.fill(memory, group.texts), benchmark.DEPTHS[name])
    assert mean(shares) >= floor


def test_the_default_embedder_adds_to_it(shared, tmp_path):
    shortest = min(benchmark.read_set(shared / "data" / "recall" / "locomo"), key=lambda group: len(group.texts))
    with watchkeep.open(tmp_path / "store.db") as memory:
        assert mean(benchmark.ask(memory, shortest, benchmark.fill(memory, shortest.texts), 10)) >= 86
