"""A new process answers from the cached cases exactly as it would from the log."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import watchkeep
from tests.diagnosis.conftest import ALERT, Shop
from watchkeep.diagnosis import history
from watchkeep.episodes.models import Cause


@pytest.fixture
def decoded(monkeypatch):
    """The episodes whose signals have been read from the log."""
    positions, signals_by_record = [], history.signals_by_record
    monkeypatch.setattr(
        history, "signals_by_record", lambda view, some: positions.extend(some) or signals_by_record(view, some)
    )
    return positions


@pytest.fixture
def anew(target, clock):
    def ask(signals, domains=None, **clocks):
        with watchkeep.open(target, embedder=None, clock=clock) as memory:
            return memory.acting_as("bot", domains=domains).diagnose(ALERT, signals=signals, **clocks)

    return ask


def empty_the_cache(memory):
    with memory._transport.session.store.transaction("cache") as transaction:
        transaction.db.query("DELETE FROM cases")


@pytest.mark.parametrize("domains", [None, ["shop"]])
def test_a_new_process_decodes_no_signals(local, clock, anew, decoded, domains):
    shop = Shop(local, clock)
    local.graph.put("service:checkout", domain="shop")
    shop.history("flags", each=1)
    with local.batch():
        shop.history(each=2)
    decoded.clear()
    cached = anew(signals := shop.windows("leak"), domains)
    assert (cached.hypotheses[0].cause.fault, decoded) == ("leak", [])
    empty_the_cache(local)
    assert (anew(signals, domains), len(decoded)) == (cached, 12)


def test_a_read_fills_a_long_backlog(local, clock, anew, decoded):
    shop = Shop(local, clock)
    with local.batch():
        shop.history(each=5)
    empty_the_cache(local)
    first = anew(signals := shop.windows("leak"))
    decoded.clear()
    assert (anew(signals), decoded) == (first, [])


def test_no_cached_case_outlasts_a_change_or_shows_what_is_hidden(local, clock, anew):
    shop, episodes = Shop(local, clock), local.episodes
    local.graph.put("db:payroll", domain="hr")
    signals = shop.windows("leak") | shop.windows("leak", "db:payroll")
    disputed, renamed, corrected, joined = shop.history(each=1)
    shop.closed("leak", signals)
    shop.closed("secret", shop.windows("leak"), cause=Cause(entity="db:payroll", fault="secret"))
    member = episodes.open("slow", about="service:checkout", kind="alert", signals=shop.windows("new", "db:orders"))
    episodes.join(joined, member.id)
    episodes.explain(joined, discriminator="requests rose")
    earlier = {"at": clock.now, "known_at": local.position()}
    local.annotate(disputed, "disputed", reason="mislabelled")
    local.annotate(episodes.get(corrected).episode.findings[0], "retracted", reason="wrong")
    local.annotate(member.id, "retracted", reason="noise")
    signals |= shop.windows("new", "db:orders")

    def answers():
        return [anew(signals, domains, **clocks) for domains in (None, []) for clocks in ({}, earlier)]

    cached = answers()
    assert "secret" in cached[0].model_dump_json() and "secret" not in cached[2].model_dump_json()
    episodes.faults.rename("leak", "slow_leak")
    assert {h.cause.fault for h in anew(signals).hypotheses if renamed in h.precedents} == {"slow_leak"}
    empty_the_cache(local)
    now = {"at": cached[0].at, "known_at": cached[0].position}
    assert [anew(signals, domains, **clocks) for domains in (None, []) for clocks in (now, earlier)] == cached


@pytest.mark.parametrize("erased", ["episode", "member", "entity"])
def test_erasure_takes_the_cached_case(new_target, clock, erased):
    path = Path(new_target("sqlite"))
    with watchkeep.open(path, embedder=None, clock=clock) as memory:
        incident = memory.episodes.open(ALERT, about="service:checkout")
        alert = memory.episodes.open("slow", about="service:checkout", kind="alert")
        memory.episodes.join(incident.id, alert.id)
        ids = {"episode": incident.id, "member": alert.id, "entity": "db:orders"}
        holder = alert if erased == "member" else incident
        memory.episodes.explain(holder.id, cause=Cause(entity="db:orders", fault="zanzibar"))
        memory.episodes.close(incident.id, "succeeded")
        with closing(sqlite3.connect(path)) as db:
            assert b"zanzibar" in db.execute("SELECT outline FROM cases").fetchone()[0]
        memory.erase(ids[erased], reason="asked to")
        assert not any(b"zanzibar" in file.read_bytes() for file in path.parent.iterdir())


def test_a_damaged_case_is_reported_and_not_used(new_target, clock):
    path = new_target("sqlite")
    with watchkeep.open(path, embedder=None, clock=clock) as memory:
        Shop(memory, clock).closed("leak")
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("UPDATE cases SET outline = CAST(replace(outline, 'leak', 'lies') AS BLOB)")
        assert memory.diagnose(ALERT).hypotheses[0].cause.fault == "leak"
        assert "table cases" in memory.ledger.verify(deep=True).problems[0]


def test_a_restricted_writers_terms_stay_in_its_domain(local, clock, anew):
    shop, hr = Shop(local, clock), local.acting_as("hr-lead", role="operator", domains=["hr"])
    shop.closed("leak", signals := shop.windows("leak"))
    hr.episodes.reasons.add("layoffs")
    hr.episodes.faults.rename("leak", "sabotage")
    shop.closed("sabotage", signals)
    shop.closed("leak", signals)
    for domains, seen in ((["hr"], True), (["finance"], False)):
        reader = local.acting_as("bot", domains=domains)
        assert ("layoffs" in [term.name for term in reader.episodes.reasons.list()]) == seen
        assert ({one.cause.fault for one in anew(signals, domains).hypotheses} == {"sabotage"}) == seen
