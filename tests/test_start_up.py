import subprocess
import sys

import pytest

import watchkeep
from watchkeep.surface import Surface

_FIRST_RECALL = """
import sys, watchkeep
with watchkeep.open(sys.argv[1], embedder=None) as memory:
    memory.remember("The orders job runs at night.")
    assert memory.recall("orders").hits
    print(*sys.modules)
    assert memory.graph.entities() == []
"""


def test_a_first_recall_loads_no_other_feature(tmp_path):
    command = [sys.executable, "-c", _FIRST_RECALL, tmp_path / "new.db"]
    loaded = set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())
    assert "watchkeep.recall.search" in loaded
    assert not loaded & {"watchkeep.surface", "watchkeep.diagnosis.answer", "watchkeep.importers.run"}
    assert not loaded & {"numpy.ma", "watchkeep.watch.baselines.detector"}


def test_a_handle_shows_the_whole_surface(local):
    assert {name for name in dir(Surface) if name[0] != "_"} <= set(dir(watchkeep.Memory)) <= set(dir(local))
    with pytest.raises(AttributeError, match="'Memory' has no attribute 'recal'"):
        local.recal("orders")


def test_a_schema_describes_own_and_inherited_fields():
    fields = watchkeep.Hit.model_json_schema()["properties"]
    assert fields["score"]["description"] == "Comparable only within one answer."
    assert fields["sightings"]["description"] == "How many times it has been written."
