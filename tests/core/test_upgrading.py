"""A store of release 0.1.0 whose time goes back, and keyed calls that are repeated after an upgrade."""

import gzip
import io
import json
import tarfile
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from pydantic import create_model

import watchkeep
from tests.core.format_1.calls import MAPPING, START, keyed_calls
from tests.support.stores import raw
from watchkeep.core import log
from watchkeep.core.kinds import CallRecord, KeyRecord, UpgradeRecord
from watchkeep.core.records import system_record
from watchkeep.server import uploads
from watchkeep.surface import OPERATIONS

COMPOSE = "services:\n  db: {}\n  web: {depends_on: [db]}\n"


@pytest.fixture
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    packed = Path(__file__).with_name("format_1") / "store.db.gz"
    (path := tmp_path / "old.db").write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def opened(target):
    return watchkeep.open(target, embedder=None, clock=lambda: START + timedelta(days=1))


def times_in(path):
    with raw(path) as run:
        return [time for (time,) in run("SELECT recorded_at FROM records ORDER BY position")]


def append_dated(memory, draft, time, parts=()):
    with memory._transport.session.write() as tx:
        head = tx.transaction.head
        head.recorded_at = time
        log.append(tx.db, head, system_record(draft, position=head.size + 1, recorded_at=time), dict(parts))


def test_it_opens_verifies_and_exports(old, target):
    times = times_in(old)
    assert sum(later < earlier for earlier, later in pairwise(times)) == 2
    with opened(old) as memory, opened(target) as restored:
        assert memory.position() == len(times) + 1
        memory.rebuild()
        memory.export("old.jsonl")
        restored.import_file("old.jsonl")
        for store in (memory, restored):
            assert store.ledger.verify(deep=True).problems == []
            assert [fact.value for fact in store.graph.facts("account:1", "tier", known_at=len(times))] == ["gold"]


def test_known_at_goes_by_the_latest_time_so_far(old):
    times = times_in(old)
    with opened(old) as memory:
        for time in set(times[1:]) - {max(times)}:
            moment = START + timedelta(microseconds=time - int(START.timestamp()) * 10**6)
            known = next(position for position, later in enumerate(times) if later > time)
            assert memory.notes(known_at=moment).position == known


def test_its_keyed_calls_get_their_first_results(old):
    with opened(old) as memory:
        size = memory.position()
        assert keyed_calls(memory)[0] == memory.episodes.find(about="service:web")[0].id
        for other in ({"origin": "erp"}, {"origin": "crm", "end_missing": True}):
            with pytest.raises(watchkeep.Conflict, match="different call"):
                memory.import_file("accounts.csv", mapping=MAPPING, idempotency_key="import", **other)
        assert memory.position() == size


def test_no_later_record_may_go_back(old, tmp_path):
    for path in (old, tmp_path / "new.db"):
        with opened(path) as memory:
            memory.remember("A note")
            append_dated(memory, CallRecord(), 5, {"key": b"k", "outcome": b"{}"})
            (problem,) = memory.ledger.verify().problems
            assert "its time is before" in problem


def test_an_upgrade_record_excuses_no_other_kind(tmp_path):
    with opened(tmp_path / "new.db") as memory:
        memory.remember("A note")
        append_dated(memory, KeyRecord(key=memory.status().key), 5)
        with memory._transport.session.read() as view:
            setbacks = log.find_setbacks(view.db)
        append_dated(memory, UpgradeRecord(setbacks=setbacks), setbacks[0][1])
        assert "its time is before" in memory.ledger.verify().problems[0]


def test_a_write_from_an_imports_progress_does_not_set_the_time_back(local, clock, tmp_path):
    def note(*_):
        clock.advance(seconds=1)
        local.remember("Importing")

    (path := tmp_path / "compose.yaml").write_text(COMPOSE)
    first = local.import_file(path, progress=note, idempotency_key="k")
    assert local.ledger.verify(deep=True).problems == []
    assert local.import_file(path, progress=print, idempotency_key="k") == first


def test_a_repeat_outlasts_a_new_optional_argument(local, monkeypatch):
    first = local.remember("A note", idempotency_key="k")
    operation = OPERATIONS["remember"]
    function = operation.function
    monkeypatch.setattr(operation, "request", create_model("Next", __base__=operation.request, added=(int, 3)))
    monkeypatch.setattr(operation, "function", lambda tx, added, **arguments: function(tx, **arguments))
    assert local.remember("A note", about=[], idempotency_key="k") == first
    with pytest.raises(watchkeep.Conflict, match="different call"):
        local.remember("A note", added=4, idempotency_key="k")


def test_an_upload_is_known_whichever_options_its_client_lists(local):
    def sent(content=COMPOSE, **options):
        described = {"options": options, "paths": ["compose.yaml"], "streams": [], "idempotency_key": "k"}
        with tarfile.open(fileobj=(body := io.BytesIO()), mode="w") as tar:
            for name, text in ("upload.json", json.dumps(described)), ("compose.yaml", content):
                (member := tarfile.TarInfo(name)).size = len(text)
                tar.addfile(member, io.BytesIO(text.encode()))
        body.seek(0)
        return uploads._import_tar(local._transport.session, body, None)

    assert sent() == sent(domain=None, end_missing=False)
    for other in ({"end_missing": True}, {"content": COMPOSE + "  cache: {}\n"}):
        with pytest.raises(watchkeep.Conflict, match="different call"):
            sent(**other)
