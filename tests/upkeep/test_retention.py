from datetime import timedelta

import pytest

from tests.support.stores import everything_in, populate
from watchkeep import Conflict, Forbidden, InvalidInput

CATEGORIES = ["payloads", "samples", "narratives", "annotations", "bundles"]


def test_by_default_only_payloads_expire_and_the_episode_says_so(mem, clock):
    records = populate(mem)
    assert [(rule.category, rule.keep) for rule in mem.retention.rules()] == [
        ("payloads", timedelta(days=30)),
        *((category, None) for category in CATEGORIES[1:]),
    ]
    clock.advance(days=29)
    assert mem.retention.run().expired == {}
    clock.advance(days=1)
    assert mem.retention.run(dry_run=True).expired == {"payloads": 1}
    assert mem.payload(records.episode.id).state == "kept"
    assert mem.retention.run().expired == {"payloads": 1}
    episode = mem.episodes.get(records.episode.id).episode
    assert (episode.payload, episode.fix, mem.payload(episode.id).state) == ("expired", "Restart it", "expired")
    assert mem.ledger.verify().expired == 1
    position = mem.position()
    assert (mem.retention.run().expired, mem.position()) == ({}, position)


def test_a_rule_for_a_source_overrides_its_categorys(mem, clock):
    kept = mem.remember("by the owner")
    mem.acting_as("bot", role="agent").remember("by an agent")
    mem.retention.set("narratives", "1w")
    mem.retention.set("narratives", "forever", source="system")
    clock.advance(days=8)
    fresh = mem.acting_as("bot", role="agent").remember("recent")
    mem.retention.run()
    assert {note.id for note in mem.notes()} == {kept.id, fresh.id}
    assert mem.retention.set("narratives", "default", source="system", confirm=True).keep == timedelta(weeks=1)
    mem.retention.run()
    assert mem.note(kept.id).text == "[expired]"


def test_the_harshest_rules_spare_the_graph_the_settings_and_the_verdicts(local, target, clock):
    records = populate(local)
    local.annotate(local.graph.state("db:orders", "tier", value=1).id, "retracted", reason="a typo")
    local.remember("an idempotent xylophone", idempotency_key="k")
    before = list(local.graph.facts()), list(local.graph.entities())
    for category in CATEGORIES:
        local.retention.set(category, "1s")
    clock.advance(minutes=1)
    assert local.retention.run().expired.keys() == set(CATEGORIES) - {"bundles"}
    assert (local.graph.facts(), local.graph.entities()) == before
    assert [rule.keep for rule in local.retention.rules()] == [timedelta(seconds=1)] * 5
    assert local.recall("pool").hits == []
    assert local.episodes.get(records.episode.id).episode.outcome == "succeeded"
    local.erase(records.fact.id, reason="to scrub the file")
    assert not any(text in everything_in(target) for text in (b"xylophone", b"nightly", b"a typo", b"Restart it"))


def test_a_hold_on_an_episode_spares_its_payload_and_its_findings(mem, clock):
    records = populate(mem)
    mem.hold(records.episode.id, reason="case 31")
    mem.retention.set("narratives", "1d")
    clock.advance(days=31)
    assert mem.retention.run().held == 4
    episode = mem.episodes.get(records.episode.id).episode
    assert (episode.summary, episode.payload, episode.fix) == ("Checkout is slow", "kept", "Restart it")


def test_rules_are_checked_and_are_for_admins(mem):
    for category, keep in ("notes", "1d"), ("samples", "soon"):
        with pytest.raises(InvalidInput):
            mem.retention.set(category, keep)
    with pytest.raises(Forbidden):
        mem.acting_as("olga", role="operator").retention.set("samples", "1d")


def test_retention_on_the_command_line(cli):
    cli("remember", "short-lived")
    assert cli("retention", "set", "narratives", "0s", "--source", "human").code == 1
    assert cli("retention", "set", "narratives", "0s", "--source", "human", "--confirm").code == 0
    assert "for 30 days" in cli("retention", "rules").out
    assert cli("retention", "run", "--dry-run").out == "Would expire narratives: 1 record.\n"
    assert cli("retention", "run").out == "Expired narratives: 1 record.\n"
    assert "is not a length of time" in cli("retention", "set", "samples", "soon").err


def test_months_and_years_are_understood(mem):
    days = {"6 months": 183, "6mo": 183, "1y": 365, "7 Years": 2557, "30D": 30, "2 weeks": 14, "720min": 0.5}
    assert {keep: mem.retention.set("samples", keep).keep / timedelta(days=1) for keep in days} == days
    assert mem.retention.set("samples", timedelta(seconds=7)).keep == timedelta(seconds=7)


@pytest.mark.parametrize("keep", ["6M", "6 M", "6m", 90])
def test_an_ambiguous_period_is_refused(local, keep):
    with pytest.raises(InvalidInput, match="ambiguous"):
        local.retention.set("narratives", keep)


def test_a_rule_that_would_drop_records_now_counts_them_and_needs_a_confirmation(mem, clock):
    held, *_ = (mem.remember(text) for text in ("evidence", "old", "older"))
    mem.hold(held.id, reason="case 31")
    clock.advance(days=10)
    mem.remember("new")
    with pytest.raises(Conflict, match="would drop 2 records of narratives"):
        mem.retention.set("narratives", "1w")
    assert mem.retention.run().expired == {}
    mem.retention.set("narratives", "1w", confirm=True)
    mem.retention.set("narratives", "8d")
    assert mem.retention.run().expired == {"narratives": 2}


def test_an_expired_payload_leaves_the_files_of_an_open_store(local, target, clock):
    local.episodes.open("Slow", payload="xylophone " * 2000)
    clock.advance(days=31)
    assert local.retention.run().degraded == []
    assert b"xylophone" not in everything_in(target)
