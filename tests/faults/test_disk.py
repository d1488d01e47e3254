import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

from tests.faults.workload import PROCESSES, opened, step, tally
from watchkeep import Unavailable

HERE = Path(__file__).parent
NOBODY = 65534


def in_child(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=PROCESSES) as pool:
        return pool.submit(function, *arguments).result()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="injecting I/O errors needs Linux and cc")
@pytest.mark.parametrize(("error", "writers"), [("EIO", "w"), ("EIO", "wx"), ("ENOSPC", "wx")])
def test_an_error_at_each_write_and_sync_of_a_commit(tmp_path, error, writers):
    library = tmp_path / "failing_disk.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "failing_disk.c", "-ldl"], check=True)
    command = [sys.executable, "-m", "tests.faults.failing_disk", tmp_path, error, *writers]
    environment = os.environ | {"LD_PRELOAD": str(library)}
    counts = json.loads(subprocess.check_output(command, env=environment, cwd=HERE.parents[1]))
    assert counts["failed_writes"] > 10
    assert counts["failed_syncs"] > 0, "a commit that never syncs is not durable"
    if error == "EIO" and len(writers) > 1:
        assert counts["refused"] == 0, "after a shared commit fails, each of its writes is tried alone"
    else:
        assert counts["refused"] > counts["failed_syncs"]
    assert (counts["lost"], counts["torn"], counts["problems"]) == (0, 0, 0)


def fill_up(path):
    acknowledged = []
    with opened(path) as memory:
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
        with pytest.raises(Unavailable, match="disk"):
            for number in range(1000):
                step(memory, "w", number)
                acknowledged.append(("w", number))
        assert len(memory.graph.facts()) == 3 * len(acknowledged)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        step(memory, "after", 0)
    return [*acknowledged, ("after", 0)]


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path):
    acknowledged = in_child(fill_up, tmp_path / "store.db")
    assert len(acknowledged) > 2
    with opened(tmp_path / "store.db") as memory:
        assert not +tally(memory, acknowledged)


def use_read_only(folder):
    with opened(folder / "store.db") as memory:
        tally(memory, [])  # loads what is imported lazily, while the interpreter's files can still be read
    folder.chmod(0o555)
    if os.geteuid() == 0:
        for path in folder.iterdir():
            os.chown(path, NOBODY, NOBODY)
        os.setuid(NOBODY)
    with opened(folder / "store.db") as memory:
        with pytest.raises(Unavailable, match="readonly"):
            step(memory, "w", 1)
        assert not +tally(memory, [("w", 0)])
        assert memory.ledger.checkpoint().size == memory.position()
    with pytest.raises(Unavailable):
        opened(folder / "new.db")


def test_a_read_only_folder_refuses_writes_and_still_reads_and_verifies():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with opened(folder / "store.db") as memory:
            step(memory, "w", 0)
        in_child(use_read_only, folder)
        assert sorted(path.name for path in folder.iterdir()) == ["store.db", "store.db.key"]
