"""Keyed calls for two releases. Run with release 0.1.0 in this folder, it writes store.db.gz."""

import gzip
import tempfile
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import watchkeep

START = datetime(2026, 6, 1, tzinfo=UTC)
MAPPING = {
    "type": "account",
    "key": "id",
    "values": {"tier": {"column": "tier"}},
    "references": {"owned_by": {"column": "owner", "type": "person"}},
}


def keyed_calls(memory):
    """The files are read from the current folder."""
    Path("accounts.csv").write_text("id,tier,owner\n1,gold,ann\n")
    episode = memory.episodes.open("Slow", about="service:web", payload=b"\xff", idempotency_key="open")
    cause = {"entity": "service:web", "fault": "leak"}
    return [
        episode.id,
        memory.episodes.close(episode.id, "succeeded", cause=cause, idempotency_key="close").id,
        memory.remember("It logs in with password=hunter2hunter2", idempotency_key="masked").id,
        memory.extract("The export runs late.", idempotency_key="extract").id,
        memory.watch.observe("service:web", "rows", [("2026-05-01", 1.0)], idempotency_key="observe").recorded,
        memory.watch.policy("fix", "ask", idempotency_key="policy").mode,
        memory.import_file("accounts.csv", mapping=MAPPING, origin="crm", idempotency_key="import").added,
    ]


if __name__ == "__main__":
    import contextlib

    ticks, folder = count(), tempfile.mkdtemp()
    with (
        contextlib.chdir(folder),
        watchkeep.open("store.db", embedder=None, clock=lambda: START + timedelta(seconds=next(ticks))) as memory,
    ):
        Path("compose.yaml").write_text("services:\n  db: {}\n  web: {depends_on: [db]}\n")
        memory.import_file("compose.yaml", origin="production", progress=lambda *_: memory.remember("Importing"))
        print(keyed_calls(memory), memory.ledger.verify().problems)
    Path("store.db.gz").write_bytes(gzip.compress(Path(folder, "store.db").read_bytes(), mtime=0))
