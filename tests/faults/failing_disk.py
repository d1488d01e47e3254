"""Run with failing_disk.c preloaded: fails each write and sync of a commit in turn, and prints what came of it."""

import ctypes
import errno
import itertools
import json
import shutil
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from tests.faults.workload import opened, shared_step, step, tally
from tests.support.stores import gathered
from watchkeep import Unavailable


def variable(name):
    return ctypes.c_int.in_dll(ctypes.CDLL(None), name)


def attempt(memory, writers):
    """Those whose step was acknowledged. Several share one commit."""
    calls = gathered(memory, *(partial(shared_step, memory, writer, 1) for writer in writers))
    assert all(isinstance(call.exception(), Unavailable | None) for call in calls)
    return [(writer, 1) for writer, call in zip(writers, calls, strict=True) if not call.exception()]


def sweep(folder, code, writers):
    counts, acknowledged = Counter(), [("w", 0)]
    variable("fault_errno").value, variable("fault_lasts").value = code, code == errno.ENOSPC
    with opened(folder / "before.db") as memory:
        step(memory, "w", 0)
    for call in itertools.count(1):
        work = folder / str(call)
        work.mkdir()
        with opened(shutil.copy(folder / "before.db", work / "store.db")) as memory:
            variable("calls_until_fault").value = call
            done = attempt(memory, writers)
            refused = len(done) < len(writers)
            untouched = variable("calls_until_fault").value and not refused
            variable("calls_until_fault").value = 0
            # The files as a crash at this moment would leave them.
            for suffix in "", "-wal":
                shutil.copy(work / f"store.db{suffix}", work / f"crashed.db{suffix}")
            with opened(work / "crashed.db") as crashed:
                counts.update(tally(crashed, [*acknowledged, *done]))
            again = attempt(memory, writers)
            assert len(again) == len(writers)
            counts.update(tally(memory, [*acknowledged, *again]), refused=refused)
        if untouched:
            break
    return counts


if __name__ == "__main__":
    counts = sweep(Path(sys.argv[1]), getattr(errno, sys.argv[2]), sys.argv[3:])
    print(json.dumps({**counts, **{name: variable(name).value for name in ("failed_writes", "failed_syncs")}}))
