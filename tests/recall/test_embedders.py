import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import watchkeep
from tests.recall.helpers import Concepts, texts
from tests.support.stores import raw
from watchkeep.recall import embedding
from watchkeep.recall import vectors as likeness
from watchkeep.recall.embedding import DEFAULT_MODEL


def test_the_default_model_by_id_and_by_folder(tmp_path):
    with watchkeep.open(tmp_path / "a.db") as memory:
        for text in ("The disk filled up on the primary", "The invoice is due in March", "Deploys need two approvals"):
            memory.remember(text)
        by_id = memory.recall("ran out of storage")
        assert (texts(by_id), by_id.degraded) == (["The disk filled up on the primary"], [])
        assert memory.recall("a recipe for banana bread").hits == []
    with watchkeep.open(tmp_path / "a.db", embedder=embedding._cached(DEFAULT_MODEL)) as memory:
        assert memory.recall("ran out of storage", at=by_id.at).hits == by_id.hits


def test_with_no_model_to_be_had_keywords_answer(tmp_path):
    code = (
        "import watchkeep as w; m = w.open('a.db'); m.remember('disk full'); print(m.recall('disk').model_dump_json())"
    )
    environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    answer = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment))
    assert answer["hits"][0]["text"] == "disk full"
    assert "keywords only" in answer["degraded"][0]


def test_vectors_catch_up_after_an_outage(embedded, embedder):
    embedder.down = True
    embedded.remember("disk full")
    answer = embedded.recall("disk")
    assert texts(answer) == ["disk full"]
    assert "no route to the model" in answer.degraded[0]
    assert "no route to the model" in embedded.search_mode().keywords_only
    embedder.down = False
    assert embedded.search_mode().keywords_only is None
    answer = embedded.recall("storage")
    assert (texts(answer), answer.degraded) == (["disk full"], [])


def test_a_note_that_was_undone_lends_its_vector_to_no_other(embedded):
    with embedded.batch(), pytest.raises(KeyError), embedded.batch():
        embedded.remember("disk full")
        raise KeyError
    embedded.remember("the invoice is due")
    assert embedded.recall("storage").hits == []


def test_a_refused_text_holds_up_no_other(embedded):
    with embedded.batch():
        for text in ("poison pill", "disk full"):
            embedded.remember(text)
    answer = embedded.recall("storage pill")
    assert sorted(texts(answer)) == ["disk full", "poison pill"]
    assert answer.degraded[0].startswith("1 record")


def test_each_text_is_embedded_once_and_after_its_batch(target, embedded, embedder):
    with embedded.batch():
        embedded.remember("disk full", speaker="Ana")
        assert embedder.embedded == []
    assert embedder.embedded == ["Ana: disk full"]
    with watchkeep.open(target, embedder=(later := Concepts())) as memory:
        assert texts(memory.recall("storage")) == ["disk full"]
    assert later.embedded == []


@pytest.mark.parametrize("other", [{"seed": 1}, {"dimensions": 128}])
def test_another_model_of_the_same_name_gets_its_own_vectors(target, embedded, other):
    embedded.remember("disk full")
    with watchkeep.open(target, embedder=(second := Concepts(**other))) as memory:
        assert texts(memory.recall("storage")) == texts(embedded.recall("storage")) == ["disk full"]
    assert second.embedded == ["disk full"]


def test_a_long_backlog_is_reported_and_finished_in_the_background(target, monkeypatch):
    monkeypatch.setattr(likeness, "AT_ONCE", 2)
    with watchkeep.open(target, embedder=None) as memory, memory.batch():
        for n in range(50):
            memory.remember(f"disk {n}")
    with watchkeep.open(target, embedder=(embedder := Concepts())) as memory:
        assert memory.recall("disk").degraded[0].startswith("48 records")
        deadline = time.monotonic() + 60
        while len(embedder.embedded) < 50 and time.monotonic() < deadline:
            time.sleep(0.01)
    with watchkeep.open(target, embedder=embedder) as memory:
        assert len(memory.recall("storage", limit=50).hits) == len(embedder.embedded) == 50


@pytest.mark.parametrize("vector", [[], [float("nan")], None])
def test_a_bad_vector_degrades_and_loses_nothing(embedded, embedder, vector):
    embedder.embed_query = lambda text: vector
    embedded.remember("disk full")
    answer = embedded.recall("disk")
    assert (texts(answer), len(answer.degraded)) == (["disk full"], 1)


@pytest.mark.parametrize("bad", [3, "", "./no/such/folder", "http://127.0.0.1/v1"])
def test_what_is_no_embedder_is_refused(tmp_path, bad):
    with pytest.raises(watchkeep.InvalidInput, match="embedder"):
        watchkeep.open(tmp_path / "a.db", embedder=bad)


@pytest.mark.parametrize("unnumbered", [0, 1, 2])
def test_an_openai_compatible_endpoint(tmp_path, monkeypatch, unnumbered):
    seen = set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen.add((self.path, self.headers["Authorization"], request["model"]))
            vectors = Concepts().embed_documents(request["input"])
            data = [{"index": n, "embedding": vector.tolist()} for n, vector in enumerate(vectors)]
            for item in data[:unnumbered]:
                del item["index"]
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"data": data if unnumbered == 2 else data[::-1]}).encode())

    monkeypatch.setenv("WATCHKEEP_EMBEDDER_KEY", "sesame")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with watchkeep.open(tmp_path / "a.db", embedder=f"http://127.0.0.1:{server.server_port}/v1#tiny") as memory:
            with memory.batch():
                memory.remember("disk full"), memory.remember("queries slow")
            assert texts(memory.recall("storage")) == ["disk full"]
        server.shutdown()
    assert seen == {("/v1/embeddings", "Bearer sesame", "tiny")}


@pytest.mark.parametrize("change", ["vectors SET body = zeroblob(length(body))", "vector_spaces SET name = 'other'"])
def test_deep_verification_finds_a_changed_vector(tmp_path, change):
    with watchkeep.open(tmp_path / "a.db", embedder=Concepts()) as memory:
        memory.remember("disk full")
        with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
            db.execute(f"UPDATE {change}")
        assert change.split()[0] in memory.ledger.verify(deep=True).problems[0]


def test_a_missing_run_of_vectors_is_reported_and_never_misread(tmp_path):
    with watchkeep.open(tmp_path / "a.db", embedder=Concepts()) as memory:
        memory.remember("disk full"), memory.remember("queries slow")
        with closing(sqlite3.connect(tmp_path / "a.db")) as db, db:
            db.execute("DELETE FROM vectors WHERE start = 0")
        assert "watchkeep rebuild" in memory.recall("storage").degraded[0]
        memory.rebuild()
        assert texts(memory.recall("storage")) == ["disk full"]


def test_the_default_model_does_not_take_a_shared_language_for_a_shared_meaning(tmp_path):
    notes = {
        "Warum ist die Datenbank langsam": "Die Datenbanken sind seit der Migration langsam",
        "почему база медленная": "База данных работает медленно после миграции",
        "为什么数据库变慢了": "迁移后数据库变慢",
    }
    with watchkeep.open(tmp_path / "a.db") as memory:
        for text in notes.values():
            memory.remember(text)
        assert [texts(memory.recall(query)) for query in notes] == [[text] for text in notes.values()]
        for unrelated in ("Rezept für Schokoladenkuchen", "рецепт торта", "蛋糕的做法"):
            assert memory.recall(unrelated).hits == []


def test_a_migration_drops_the_tables_of_the_former_hnsw_index(target):
    with watchkeep.open(target, embedder=None) as memory:
        memory.remember("disk full")
    with raw(target) as run:
        run("CREATE TABLE vector_hnsw_2 (entry BIGINT, embedding TEXT)")
        run("UPDATE head SET format = 1")
    with watchkeep.open(target, embedder=None) as memory:
        assert texts(memory.recall("disk")) == ["disk full"]
    with raw(target) as run:
        run("CREATE TABLE vector_hnsw_2 (entry BIGINT)")  # which fails if it is still there
