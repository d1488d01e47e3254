"""Fixtures for the contract suite. A test that takes `mem` runs on every back end, and over HTTP."""

import json
import os
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import watchkeep
from tests.support import postgres
from watchkeep.cli import main

SHARED = Path(__file__).resolve().parents[2] / "shared"
BACK_ENDS = ["sqlite", "postgres"]
WAYS = [*BACK_ENDS, "http"]


def pytest_collection_modifyitems(items):
    """`make test` leaves these to `make test-all`, so that it stays under five minutes."""
    for item in items:
        over_http = hasattr(item, "callspec") and item.callspec.params.get("mem") == "http"
        if over_http or item.path.parent.name == "faults" or item.path.name in ("test_accuracy.py", "test_typing.py"):
            item.add_marker("slow")


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. pytest lists the failures after it, so they come last."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", ()))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count} skipped: {reason.removeprefix('Skipped: ')}")


class Clock:
    """A clock that moves only when told."""

    def __init__(self):
        self.now = datetime(2026, 6, 1, 12, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **delta):
        self.now += timedelta(**delta)
        return self.now


@dataclass
class Output:
    code: int
    out: str
    err: str

    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture(scope="session")
def shared():
    """The folder of sample files and benchmark data that lies beside the checkout."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"the sample files are not at {SHARED}")
    return SHARED


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("WATCHKEEP_", "KUBERNETES_SERVICE_")) and not name.startswith("WATCHKEEP_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    # No test may reach the cluster of the machine that it runs on.
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def new_target(tmp_path_factory):
    """Makes the path or URL for a new store on a back end."""
    with ExitStack() as stack:

        def make(back_end):
            if back_end != "postgres":
                return str(tmp_path_factory.mktemp("store") / "test.db")
            if not postgres.URL:
                pytest.skip(postgres.SKIPPED)
            return stack.enter_context(postgres.schema())

        yield make


@pytest.fixture(params=BACK_ENDS)
def target(request, new_target):
    return new_target(request.param)


@pytest.fixture
def local(target, clock):
    """A store in this process, for batches and for what takes the caller's files or objects."""
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        yield memory
        assert_sound(memory)


@pytest.fixture(params=WAYS)
def mem(request, new_target, clock):
    """An admin's handle on an empty store with no embedder. The store is verified after the test."""
    if request.param == "http":
        from tests.support.server import served

        opened = served(new_target("sqlite"), clock=clock)
    else:
        opened = watchkeep.open(new_target(request.param), embedder=None, clock=clock)
    with opened as memory:
        yield memory
        assert_sound(memory)


def assert_sound(memory):
    assert memory.ledger.verify(deep=True).problems == []


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder, with no embedder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WATCHKEEP_EMBEDDER", "none")
    monkeypatch.setenv("WATCHKEEP_AUTHOR", "tester")

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        return Output(code, *capsys.readouterr())

    return run
