import json
import threading
from pathlib import Path

import pytest

import watchkeep
from tests.support.stores import populate, raw
from watchkeep import Conflict, Corrupt, Forbidden, WatchkeepError
from watchkeep.core import schema


def opened(target, **options):
    return watchkeep.open(target, embedder=None, **options)


def answers(memory):
    return memory.recall("pool"), memory.graph.facts(), memory.episodes.find(), memory.history("db:orders")


@pytest.mark.parametrize("back_end", ["sqlite", "postgres"])
def test_a_copy_has_the_same_root_ids_and_answers(local, new_target, back_end, clock):
    records, destination, reports = populate(local), new_target(back_end), []
    done = local.copy(destination, progress=lambda *report: reports.append(report))
    assert reports[-1] == (local.position(), local.position())
    with opened(destination, clock=clock) as copy:
        assert copy.ledger.checkpoint().root == local.ledger.checkpoint().root == done.root
        assert answers(copy) == answers(local)
        assert copy.payload(records.episode.id).content == b"\xff\x00 raw"
        copy.remember("It takes writes too")
        assert copy.ledger.verify(deep=True, against=local.ledger.checkpoint().text).ok
    with pytest.raises(Conflict, match="not empty"):
        local.copy(destination)


def test_a_copy_of_a_live_store_is_one_snapshot_and_holds_up_no_writer(local, tmp_path, monkeypatch):
    monkeypatch.setattr(schema, "_REPORT_EVERY", 10)
    populate(local)
    size = local.position()

    def write_meanwhile(done, total):
        writer = threading.Thread(target=local.remember, args=[f"written at {done}"])
        writer.start()
        writer.join()

    assert local.copy(tmp_path / "copy.db", progress=write_meanwhile).size == size < local.position()
    with opened(tmp_path / "copy.db") as copy:
        assert (copy.position(), copy.ledger.verify(deep=True).ok) == (size, True)


def test_damage_is_not_copied_or_exported(tmp_path):
    with opened(tmp_path / "live.db") as memory, raw(tmp_path / "live.db") as run:
        note = memory.remember("true")
        run("UPDATE parts SET body = CAST('false' AS BLOB) WHERE body = CAST('true' AS BLOB)")
        for save, name in (memory.copy, "copy.db"), (memory.export, "export.jsonl"):
            with pytest.raises(Corrupt, match=note.id):
                save(tmp_path / name)
            assert not (tmp_path / name).exists()


def test_an_export_is_restored_whole(local, new_target, tmp_path, clock):
    populate(local)
    local.export(path := tmp_path / "export.jsonl")
    assert len([json.loads(line) for line in path.read_bytes().splitlines()]) == 1 + local.position()
    with opened(new_target("sqlite"), clock=clock) as restored:
        assert restored.graph.entities() == []
        with pytest.raises(Forbidden):
            restored.acting_as("olga", role="operator").import_file(path)
        restored.import_file(path)
        restored.import_file(path)
        assert answers(restored) == answers(local)
        assert restored.ledger.verify(deep=True, against=local.ledger.checkpoint().text).ok
        restored.export(tmp_path / "again.jsonl")
        assert (tmp_path / "again.jsonl").read_bytes() == path.read_bytes()
    local.remember("one more")
    with pytest.raises(Conflict, match="new store"):
        local.import_file(path)
    with pytest.raises(Conflict, match="exists"):
        local.export(path)


DAMAGE = {
    "cut between lines": lambda lines: lines[:-1],
    "cut inside a line": lambda lines: [*lines[:-1], lines[-1][:40]],
    "a line removed": lambda lines: lines[:5] + lines[6:],
    "lines swapped": lambda lines: [*lines[:5], lines[6], lines[5], *lines[7:]],
    "text changed": lambda lines: [line.replace("nightly", "weekly") for line in lines],
    "a header changed": lambda lines: [line.replace('\\"kind\\":\\"note', '\\"kind\\":\\"link') for line in lines],
    "a newer format": lambda lines: [lines[0].replace('"format":', '"format":9'), *lines[1:]],
}


def test_a_damaged_export_restores_nothing(target, tmp_path):
    with opened(tmp_path / "source.db") as source:
        populate(source)
        source.export(tmp_path / "export.jsonl")
    lines = (tmp_path / "export.jsonl").read_text().splitlines()
    with opened(target) as memory:
        for name, damage in DAMAGE.items():
            (path := tmp_path / f"{name}.jsonl").write_text("\n".join(damage(lines)))
            with pytest.raises(WatchkeepError, match=r"damaged|upgrade"):
                memory.import_file(path)
        assert (memory.position(), memory.ledger.verify(deep=True).ok, memory.status().degraded) == (1, True, [])


def test_looking_after_a_store_on_the_command_line(cli):
    note = cli("remember", "The limit is fifty", "--json").json()["id"]
    copied, exported = cli("copy", "watchkeep.db", "backup.db"), cli("export", "all.jsonl")
    assert "100%" in copied.err
    assert "100%" in exported.err
    assert copied.out.endswith(f"set WATCHKEEP_KEY={Path('watchkeep.db.key').resolve()}\n")
    assert cli("copy", "backup.db", "again.db").out.endswith("set WATCHKEEP_KEY to the original store's key file\n")
    assert cli("import", "all.jsonl", "--db", "restored.db").code == 0
    for store in "backup.db", "restored.db":
        assert cli("rebuild", "--db", store).code == 0
        assert note in cli("recall", "limit", "--db", store).out
        assert "1 note" in cli("status", "--db", store).out
    assert "no store" in cli("copy", "absent.db", "new.db").err
    assert not Path("new.db").exists()


def test_a_copy_takes_the_vectors_along(target, tmp_path, clock):
    class Embedder:
        def __init__(self):
            self.embedded = []

        def embed_query(self, text):
            return [1.0, len(text), text.count("o"), text.count("e")]

        def embed_documents(self, texts):
            self.embedded += texts
            return [self.embed_query(text) for text in texts]

    first, second = Embedder(), Embedder()
    with watchkeep.open(target, embedder=first, clock=clock) as memory:
        note = memory.remember("The pool drains")
        hits = memory.recall("pool").hits
        memory.copy(tmp_path / "copy.db")
    with watchkeep.open(tmp_path / "copy.db", embedder=second, clock=clock) as copy:
        assert [hit.score for hit in copy.recall("pool").hits] == [hit.score for hit in hits]
    assert (note.text in first.embedded, note.text in second.embedded) == (True, False)
