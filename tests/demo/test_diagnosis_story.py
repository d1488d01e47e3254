from rich.console import Console

import watchkeep
from watchkeep.demo import diagnosis
from watchkeep.demo.stage import Clock, Stage


def test_the_critic_overturns_the_nearest_text_and_a_new_failure_is_unknown(tmp_path, capsys, clock):
    with watchkeep.open(tmp_path / "demo.db", embedder=None, clock=clock) as memory:
        diagnosis.tell(Stage(memory, Console(), Clock(clock.now), clock.now))
    printed = capsys.readouterr().out
    openings = [" ".join(line.split()[:2]) for line in printed.splitlines()]
    assert "Unknown: there is no closed incident to compare this with. Look first at db:orders" in printed
    assert "overturned connection_leak" in openings
    faults = ["missing_index", "connection_leak", "pool_ceiling_lowered", "retry_storm"]
    end = openings.index("Unknown: this")
    assert openings[end - 4 : end] == [f"Likely {fault}" for fault in faults]
    assert "Look first at service:search: logs shows “10:46:02 ERROR handshake" in printed
    assert "perhaps expired_certificate on service:mailer" in printed
    assert "metrics push" not in printed
    assert len(openings) <= 50
