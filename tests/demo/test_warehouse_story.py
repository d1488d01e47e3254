from datetime import UTC, datetime, timedelta

from rich.console import Console

import watchkeep
from watchkeep.demo import warehouse
from watchkeep.demo.stage import Clock, Stage


def test_cents_are_caught_at_their_source(tmp_path, capsys):
    today = datetime(2026, 6, 3, tzinfo=UTC)
    clock = Clock(today - timedelta(hours=2))
    with watchkeep.open(tmp_path / "demo.db", embedder=None, clock=clock) as memory:
        warehouse.tell(Stage(memory, Console(), clock, today))
    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count("times its usual size") == 1
    assert f"{warehouse.PAYMENTS}: amount is about 100 times its usual size" in printed
    assert "it hurts model:till.takings, exposure:till.cash_report What" in printed and clock.now <= today
