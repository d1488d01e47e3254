"""From an alert to its owner's one message, through `watchkeep serve` and its background loop."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import httpx2
import pytest

import watchkeep
from tests.support.processes import eventually, serving
from tests.support.prometheus import exporter_and_chat
from watchkeep import Cause


@pytest.fixture
def outside():
    with exporter_and_chat() as state:
        yield state


@pytest.fixture
def admin(target):
    """A store in which the orders database has had two faults, each with an alert of its own."""
    with watchkeep.open(target, embedder=None) as memory:
        memory.graph.put("db:orders", criticality=0.9)
        memory.graph.state("db:orders", "owned_by", "team:payments", valid_from="2026-01-01")
        memory.watch.configure(group_wait="5s")
        memory.watch.route("team:payments", url="env:PAYMENTS_CHAT")
        faults = [("PoolExhausted", "connection_leak", "restart the workers"), ("DiskFull", "full_disk", "add a disk")]
        for days, (alert, fault, fix) in enumerate(faults * 4, 2):
            began = datetime.now(UTC) - timedelta(days=days)
            signals = {"db:orders": {alert: "firing"}}
            past = memory.episodes.open(f"{alert} on orders", about="db:orders", signals=signals, occurred_at=began)
            cause = Cause(entity="db:orders", fault=fault)
            memory.episodes.close(past.id, "succeeded", cause=cause, fix=fix, occurred_at=began + timedelta(hours=1))
        yield memory


@pytest.fixture
def url(admin, target, outside, tmp_path):
    with serving(target, tmp_path / "server.log", PAYMENTS_CHAT=f"http://{outside.address}/chat") as url:
        yield url


def test_forty_alerts_along_one_path_send_the_owner_one_message(admin, url, outside):
    path = ["db:orders", *(f"model:step-{number}" for number in range(1, 40))]
    with admin.batch():
        for upstream, downstream in pairwise(path):
            admin.graph.state(downstream, "depends_on", upstream, valid_from="2026-01-01")
            admin.graph.state(downstream, "owned_by", "team:payments", valid_from="2026-01-01")
    headers = {"Authorization": f"Bearer {admin.token.create('alertmanager', role='ingest').token}"}
    began = datetime.now(UTC).isoformat()
    # The origin's alert is the last to arrive.
    for start in range(30, -1, -10):
        labels = [
            {"alertname": "PoolExhausted" if one == path[0] else "Stale", "entity": one}
            for one in path[start : start + 10]
        ]
        body = {"alerts": [{"status": "firing", "labels": one, "startsAt": began} for one in labels]}
        httpx2.post(f"{url}/v1/webhooks/alertmanager", json=body, headers=headers, timeout=60).raise_for_status()
    assert outside.messages == []
    eventually(lambda: outside.messages)
    admin.watch.run()
    ((_, message),) = outside.messages
    assert message.startswith("db:orders")
    for expected in ("spread to 39 others", "Likely cause: connection_leak", "restart the workers", "Ruled out: "):
        assert expected in message
    assert admin.diagnoses.accuracy().waiting == 1
