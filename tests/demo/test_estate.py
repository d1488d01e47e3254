import re
from datetime import UTC, datetime, timedelta

from rich.console import Console

import watchkeep
from watchkeep.demo import estate
from watchkeep.demo.stage import Clock, Stage


def test_six_weeks_of_a_data_estate(tmp_path, capsys):
    today = datetime(2026, 6, 3, tzinfo=UTC)
    clock = Clock(today - timedelta(weeks=7))
    with watchkeep.open(tmp_path / "demo.db", embedder=None, clock=clock) as memory:
        estate.tell(Stage(memory, Console(), clock, today))
        (notice,) = memory.watch.notices()
        report = memory.watch.report()
    printed = " ".join(capsys.readouterr().out.split())

    assert re.search(r"[1-6] recorded as expected.* spiked [3-6] times. Alerts raised: 0", printed)
    assert (notice.entity, notice.owner) == (estate.SALES, "team:ingestion")
    assert set(notice.victims) == {estate.REVENUE, estate.MARGIN, estate.BOARD}
    assert [one.caught for one in report.incidents if "Prices" in one.summary] == [False, False, False, True]
    assert [one.caught for one in report.incidents if "Refunds" in one.summary] == [False, True]
    assert clock.now <= today
