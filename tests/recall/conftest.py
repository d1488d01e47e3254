import pytest

import watchkeep
from tests.conftest import assert_sound
from tests.recall.helpers import Concepts
from watchkeep.recall import queries as entries
from watchkeep.recall import queries as index


@pytest.fixture
def small_segments(monkeypatch):
    """Lets a few dozen notes fill several segments, shelves and blocks of vectors."""
    monkeypatch.setattr(index, "SEGMENT", 8)
    monkeypatch.setattr(index, "SHELF", 2)
    monkeypatch.setattr(index, "BUCKETS", 16)
    monkeypatch.setattr(entries, "BLOCK", 4)


@pytest.fixture
def embedder():
    return Concepts()


@pytest.fixture
def embedded(target, clock, embedder):
    with watchkeep.open(target, embedder=embedder, clock=clock) as memory:
        yield memory
        assert_sound(memory)
