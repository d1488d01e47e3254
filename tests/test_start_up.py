import re
import subprocess
import sys
from pathlib import Path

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


def test_opening_a_store_registers_every_kind_of_record():
    """One that is not registered would load as a plain `Record`, with none of its policy."""
    program = "import watchkeep.features, watchkeep.core.records as records; print(*records.KINDS)"
    registered = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    source = "".join(path.read_text() for path in Path(watchkeep.__file__).parent.rglob("*.py"))
    assert set(registered.split()) == set(re.findall(r'^class \w+\(\s*\w*Record,\s+kind="(.+?)"', source, re.MULTILINE))
