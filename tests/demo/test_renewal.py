from datetime import datetime

from rich.console import Console

import watchkeep
from watchkeep.demo import renewal
from watchkeep.demo.stage import Clock, Stage


def test_the_renewal_brief_knows_what_similarity_does_not(tmp_path, capsys):
    clock = Clock(datetime.fromisoformat("2026-12-25T00:00Z"))
    with watchkeep.open(tmp_path / "demo.db", embedder=None, clock=clock) as memory:
        renewal.tell(Stage(memory, Console(), clock, clock.now))
    printed = capsys.readouterr().out
    brief, rest = printed.split("Plain search")
    similar, settled = rest.split("$ watchkeep settle")
    for known in ("one-off", "only sign on Thursdays", "150,000", "two-year term"):
        assert known in brief
        assert known not in similar
    assert "role Champion (contradicted)" in brief
    assert "100,000. (Casey Lind, 2026-04-29; earlier statement, superseded on 2026-11-10)" in brief
    assert "30 closed tickets" in brief
    assert not any(word in brief for word in ("River", "lawyers", "calendar"))
    assert "Casey Lind (contact) left on 2026-11-10; formerly role Champion" in settled
    assert len(printed.splitlines()) <= 38
