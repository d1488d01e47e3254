import io
import json
import os
import subprocess
import sys
import tracemalloc

import pytest

import watchkeep
from watchkeep.core.limits import MIB
from watchkeep.importers.source import Source


def test_a_large_utf8_file_is_not_held_to_tell_its_encoding(tmp_path):
    path = tmp_path / "large.csv"
    path.write_text("7,Café Müller €\n" * MIB, "utf-8")
    with path.open("rb") as file:
        tracemalloc.start()
        encoding = Source(path.name, file).encoding
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert encoding == "utf_8"
    assert peak < path.stat().st_size / 2


@pytest.mark.parametrize("encoding", ["utf_8", "utf_8_sig", "utf_16", "cp1252"])
def test_the_last_character_can_decide_the_encoding(encoding):
    text = "7,plain words\n" * 80_000 + "8,Café"
    assert Source("a.csv", io.BytesIO(text.encode(encoding))).text == text


def test_what_was_imported_prints_under_an_ascii_locale(tmp_path):
    (tmp_path / "compose.yaml").write_text("services:\n  zoë: {}\n", encoding="utf-8")
    with watchkeep.open(tmp_path / "ops.db", embedder=None) as memory:
        memory.import_file(tmp_path / "compose.yaml", origin="Zoë 🎉")
    command = [sys.executable, "-m", "watchkeep", "--db", tmp_path / "ops.db", "--json", "origins"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert json.loads(printed)["items"][0]["origin"] == "Zoë 🎉"
