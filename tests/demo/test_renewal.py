from datetime import datetime

import pytest
from rich.console import Console

import watchkeep
from watchkeep.demo import renewal
from watchkeep.demo.stage import Clock, Stage


@pytest.mark.parametrize("today", ["2026-07-02T00:00Z", "2026-12-25T12:00Z", "2028-07-01T23:00Z"])
def test_the_renewal_brief_knows_what_similarity_does_not(tmp_path, capsys, today):
    clock = Clock(datetime.fromisoformat(today))
    with watchkeep.open(tmp_path / "demo.db", embedder=None, clock=clock) as memory:
        renewal.tell(Stage(memory, Console(), clock, clock.now))
    printed = capsys.readouterr().out
    now, rest = printed.split("top 10 by similarity")
    similar, spring = rest.split("$ watchkeep brief")
    holds, ended = now.split("## Recently ended or changed")
    assert "signs only in the last week of a quarter" in holds
    assert "discount 15% (expired" in ended
    assert "championed_by person:casey-champion (ended" in ended
    assert "approved by Fran Finance. Why: two late deliveries" in ended
    assert "is on a 15% discount" in similar
    assert "discount 15% (from" in spring
    assert "casey-champion (from" in spring
    assert len(printed.splitlines()) <= 38
