import subprocess
import sys
from datetime import UTC, datetime

import pytest

import watchkeep
from watchkeep import Cause, Forbidden, InvalidInput, NotFound, Unavailable
from watchkeep.client import mirror, remote

SLOW = {"db:orders": {"scans": {"before": [1, 2, 1, 2], "during": [90, 95]}}}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", ())
    # On a busy machine even a refused connection can be slow, and the server would then be left alone for a while.
    monkeypatch.setattr(mirror, "_PATIENCE", 0)
    monkeypatch.setattr("watchkeep.upkeep.mirror._PAGE_POSITIONS", 25)


@pytest.fixture
def opener(flaky, tmp_path):
    def open_mirror(token):
        return watchkeep.open(flaky.url, token=token, mirror=tmp_path / "local.db", embedder=None)

    return open_mirror


@pytest.fixture
def operator(flaky):
    return flaky.site.token("ada", "operator", domains=["shop"])


@pytest.fixture
def on_disk(tmp_path):
    return lambda text: any(text.encode() in file.read_bytes() for file in tmp_path.glob("local.db*"))


def fill(admin):
    admin.remember("salaries are paid from service:secret-placeholder", about="service:secret-placeholder", domain="hr")
    admin.remember("the queue drains at night", about="queue:late", domain="hr")
    admin.graph.put("db:orders", domain="shop", aliases=["orders database"], criticality=0.9)
    admin.graph.put("db:secret-payroll", domain="hr")
    admin.graph.state("service:checkout", "depends_on", "db:orders")
    admin.graph.state("db:secret-payroll", "depends_on", "db:orders")
    admin.graph.state("db:orders", "owned_by", "team:first", valid_from="2026-01-01")
    admin.graph.state("db:orders", "owned_by", "team:second", valid_from="2026-02-01")
    admin.edit(admin.remember("orders is slow on Monday", about="db:orders").id, "orders is slow on Friday")
    admin.remember("orders fill the queue", about="queue:late")
    shared, wrong = admin.remember("orders are slow in winter"), admin.remember("orders are never slow")
    hr = admin.acting_as("secret-person", role="operator", domains=["hr"])
    hr.annotate(shared.id, "disputed", reason="a secret reason")
    hr.annotate(wrong.id, "retracted", reason="a secret reason")
    hr.graph.end(
        admin.graph.state("service:checkout", "runs_in", value="eu", valid_from="2026-01-01").id, valid_to="2026-02-01"
    )
    hr.episodes.close(admin.episodes.open("orders slow everywhere").id, "succeeded", fix="a secret fix")
    for _ in range(3):
        signals = SLOW | {"db:secret-payroll": {"secret-metric": 1}}
        episode = admin.episodes.open("orders slow", about="db:orders", signals=signals, payload="a secret payload")
        admin.episodes.close(
            episode.id, "succeeded", cause=Cause(entity="db:orders", fault="missing_index"), fix="index"
        )
    admin.decide("keep the orders index", about="db:orders", why="it was slow without")
    admin.watch.change("db:orders", "deploy", "dropped an index")
    admin.watch.observe("db:orders", "scans", [(datetime.now(UTC), 90)])
    admin.episodes.open("orders is timing out", about="db:orders", kind="alert")
    admin.watch.configure(weights={"criticality": 1}, group_wait=0)
    admin.watch.run()
    bundle = admin.dispatch("bot", "look at orders", about="db:orders", domains=["shop"])
    admin.write_back("looked", bundle=bundle.id, learned=["orders scans are slow"], open_threads=["check the replica"])
    admin.annotate(bundle.cited[0], "disputed")


def answers(memory, at):
    asked = memory.as_of(at)
    return [
        asked.recall("orders slow queue"),
        asked.brief("why is the orders database slow?"),
        asked.diagnose("orders slow", about="db:orders", signals=SLOW),
        asked.graph.facts(),
        asked.graph.entities(),
        asked.episodes.find(),
        asked.watch.notices(),
        asked.about("db:orders"),
        asked.decisions(),
        asked.whoami(),
    ]


@pytest.mark.parametrize("domains", [["shop"], None])
def test_the_mirror_gives_the_servers_answers_and_says_that_it_did(flaky, opener, domains):
    token = flaky.site.token("ada", "operator", domains=domains)
    with opener(token) as memory:
        fill(flaky.admin)
        memory.sync()
        live = answers(memory, now := datetime.now(UTC))
    flaky.stop()
    with opener(token) as memory:
        mirrored = answers(memory, now)
    assert live[0].hits and live[1].cited and live[2].hypotheses
    for theirs, ours in zip(live, mirrored, strict=True):
        assert ours.model_dump(exclude={"degraded"}) == theirs.model_dump(exclude={"degraded"})
        assert "from the mirror, a copy " in ours.degraded[0]


def test_the_copy_holds_nothing_that_the_operator_may_not_see(flaky, opener, operator, on_disk, tmp_path):
    fill(flaky.admin)
    with opener(operator):
        assert on_disk("slow on Friday")
        assert not on_disk("secret") and not on_disk("drains") and not on_disk("expires_at")
        assert {file.stat().st_mode & 0o777 for file in tmp_path.glob("local.db*")} == {0o600}


@pytest.mark.parametrize("loss", ["erased note", "erased entity", "moved entity", "revoked token", "narrower token"])
def test_erasures_and_lost_rights_reach_the_copy(flaky, opener, operator, on_disk, loss):
    admin = flaky.admin
    admin.graph.put("person:zebedee", domain="shop")
    note = admin.remember("owes the marmalade invoice", about="person:zebedee")
    admin.remember("a shared invoice")
    with opener(operator):
        assert on_disk("marmalade") and on_disk("zebedee")
    token = flaky.site.token("ada", "operator", domains=[]) if loss == "narrower token" else operator
    {
        "erased note": lambda: admin.erase(note.id, reason="asked"),
        "erased entity": lambda: admin.erase("person:zebedee", reason="asked"),
        "moved entity": lambda: admin.graph.put("person:zebedee", domain="hr"),
        "revoked token": lambda: admin.token.revoke("ada"),
    }.get(loss, lambda: None)()
    with opener(token) as memory:
        assert not on_disk("marmalad")
        assert on_disk("zebedee") == (loss == "erased note")
        flaky.stop()
        if loss == "revoked token":
            with pytest.raises(Unavailable, match="no copy"):
                memory.recall("invoice")
        else:
            assert [hit.text for hit in memory.recall("invoice").hits] == ["a shared invoice"]


def test_an_entity_that_moves_into_sight_brings_its_past(flaky, opener, operator):
    flaky.admin.graph.put("db:ledger", domain="hr")
    flaky.admin.remember("the ledger locks at noon", about="db:ledger")
    with opener(operator) as memory:
        flaky.stop()
        assert memory.recall("ledger").hits == []
        flaky.admin.graph.put("db:ledger", domain="shop")
        flaky.start()
        memory.sync()
        flaky.stop()
        assert len(memory.recall("ledger").hits) == 1
        with pytest.raises(NotFound):
            memory.acting_as("bot", domains=[]).graph.get("db:ledger")


def test_queued_writes_survive_a_crash_and_arrive_once_in_order(flaky, opener, tmp_path, on_disk):
    token = flaky.site.token("bot", "agent")
    flaky.stop()
    script = (
        "import os, sys, watchkeep\n"
        "memory = watchkeep.open(sys.argv[1], token=sys.argv[2], mirror=sys.argv[3], embedder=None)\n"
        "memory.remember('first rhubarb')\n"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, flaky.url, token, tmp_path / "local.db"], check=True)
    with opener(token) as memory:
        queued = memory.remember("second rhubarb", about="db:orders")
        assert (queued.queued, queued.id, queued.text, queued.about) == (True, None, "second rhubarb", ["db:orders"])
        assert len(memory.sync().waiting) == 2
        down_until = datetime.now(UTC)
        flaky.start()
        assert len(memory.recall("rhubarb").hits) == 2
        assert memory.sync().waiting == []
    notes = list(reversed(flaky.admin.notes()))
    assert [(note.text, note.author, note.sightings) for note in notes] == [
        ("first rhubarb", "bot", 1),
        ("second rhubarb", "bot", 1),
    ]
    assert all(note.occurred_at < down_until for note in notes)
    assert not on_disk("rhubarb")


def test_a_workers_report_waits_for_the_server(flaky, opener):
    token = flaky.site.token("bot", "worker")
    flaky.admin.dispatch("bot", "look at orders")
    with opener(token) as worker:
        bundle = worker.missions.take().bundle
        flaky.stop()
        report = worker.write_back("done", bundle=bundle.id, learned=["a lesson"], decisions=["wait"])
        assert (report.queued, report.id, report.summary, report.learned) == (True, None, "done", [])
    flaky.start()
    with opener(token):
        assert [(mission.state, mission.outcome) for mission in flaky.admin.ledger.missions()] == [
            ("reported", "succeeded")
        ]


def test_expiry_reaches_the_copy(flaky, opener, operator):
    flaky.admin.remember("the invoice is late")
    with opener(operator) as memory:
        flaky.admin.retention.set("narratives", 0, confirm=True)
        flaky.admin.retention.run()
        memory.sync()
        flaky.stop()
        assert memory.recall("invoice").hits == []


def test_the_commands(flaky, operator, cli, monkeypatch):
    for name, value in {"DB": flaky.url, "TOKEN": operator, "MIRROR": "local.db"}.items():
        monkeypatch.setenv(f"WATCHKEEP_{name}", value)
    flaky.admin.remember("the replica lags")
    assert "0 writes waiting" in cli("sync").out
    flaky.stop()
    found = cli("recall", "replica")
    assert "the replica lags" in found.out and "from the mirror" in found.err
    assert cli("remember", "failed over").out.startswith("Queued")
    assert cli("remember", "failed back", "--json").json()["queued"]
    assert "2 writes waiting" in cli("sync").out
    cli("remember", "not mine to write", "--domain", "hr")
    flaky.start()
    assert "0 writes waiting, 1 refused\n" in cli("sync").out
    assert "0 writes waiting, 1 refused and now discarded\n" in cli("sync", "--discard-refused").out
    assert "0 writes waiting, 0 refused\n" in cli("sync").out


@pytest.mark.parametrize("key", [None, "mine"])
def test_a_write_that_got_through_before_it_was_queued_is_not_repeated(flaky, opener, operator, key):
    with opener(operator) as memory:
        flaky.losing = 1
        assert memory.remember("only once", idempotency_key=key).queued
        status = memory.sync()
    assert (status.waiting, status.refused) == ([], [])
    assert [note.sightings for note in flaky.admin.notes()] == [1]


def test_a_refused_write_is_kept_and_holds_up_no_other(flaky, opener, operator):
    with opener(operator) as memory:
        flaky.stop()
        memory.remember("not mine to write", domain="hr")
        memory.remember("mine")
        assert memory.recall("mine").degraded[1] == "the answer leaves out 2 queued writes"
        flaky.start()
        (refused,) = memory.sync().refused
        assert refused.arguments["text"] == "not mine to write" and "outside the domains" in refused.refusal
        assert [note.text for note in flaky.admin.notes()] == ["mine"]
        memory.sync(discard_refused=True)
        assert memory.sync().refused == []


def test_a_queued_write_follows_its_name_to_a_new_token_and_to_no_other_name(flaky, opener, operator):
    with opener(operator) as memory:
        flaky.stop()
        memory.remember("written by ada")
    flaky.admin.token.revoke("ada")
    flaky.start()
    with opener(operator) as memory, pytest.raises(Forbidden):
        memory.sync()
    with opener(flaky.site.token("grace", "operator")) as memory:
        assert len(memory.sync().waiting) == 1
    with opener(flaky.site.token("ada", "operator")):
        assert [note.author for note in flaky.admin.notes()] == ["ada"]


def test_other_writes_are_unavailable_and_an_agent_has_no_copy(flaky, opener, operator):
    flaky.admin.remember("for operators")
    with opener(operator) as memory:
        flaky.stop()
        with pytest.raises(Unavailable):
            memory.graph.put("db:orders")
    with opener(flaky.site.token("bot", "agent")) as memory, pytest.raises(Unavailable, match="no copy"):
        memory.recall("operators")


def test_the_copy_is_searched_by_meaning_also_after_it_is_made_afresh(flaky, operator, tmp_path):
    flaky.admin.graph.put("db:orders", domain="shop")
    flaky.admin.remember("The invoice was paid twice", about="db:orders")
    flaky.admin.remember("The server ran out of disk space")
    with watchkeep.open(flaky.url, token=operator, mirror=tmp_path / "local.db") as memory:
        memory.sync()
        flaky.admin.graph.put("db:orders", domain="hr")
        memory.sync()
        flaky.stop()
        found = memory.recall("storage is full on the machine")
    assert ([hit.text for hit in found.hits], len(found.degraded)) == (["The server ran out of disk space"], 1)


def test_in_an_outage_a_read_that_the_copy_cannot_answer_is_not_retried(flaky, opener, operator, monkeypatch):
    with opener(operator) as memory:
        flaky.stop()
        memory.recall("anything")
        monkeypatch.setattr(remote, "_PAUSES", (0,))
        monkeypatch.setattr(remote.random, "uniform", lambda *_: pytest.fail("it paused to try again"))
        with pytest.raises(Unavailable):
            memory.status()
        flaky.start()
        assert memory.status().holds == 0


def test_a_store_is_never_taken_for_a_mirror(opener, operator, tmp_path):
    with watchkeep.open(tmp_path / "local.db", embedder=None) as own:
        own.remember("keep me")
        with pytest.raises(InvalidInput, match="a store of its own"):
            opener(operator)
        assert len(own.notes()) == 1
