import pytest

from watchkeep.core.errors import Conflict, Forbidden, InvalidInput
from watchkeep.core.time import micros
from watchkeep.episodes.models import Cause
from watchkeep.graph.entities import mention_all
from watchkeep.graph.facts import state_fact
from watchkeep.review.duplicates import alike_pairs


def queue(mem, *arguments, **options):
    return [(item.kind, item.id) for item in mem.review(*arguments, **options)]


def test_observations_are_listed_most_used_first_and_settled(mem):
    bot = mem.acting_as("bot", role="agent")
    used = bot.remember("It leaks memory.", about="service:pay")
    unused = bot.graph.state("service:mail", "runs_on", "host:a")
    mem.dispatch("worker", "look", about="service:pay")
    assert [(item.id, item.uses) for item in mem.review()] == [(used.id, 1), (unused.id, 0)]
    assert queue(mem, about="host:a") == [("observation", unused.id)]
    before = mem.position()
    assert mem.settle(unused.id, "confirm").changes == {unused.id: "confirmed"}
    assert [told.agent for told in mem.settle(used.id, "retract").spread.told] == ["worker"]
    assert (queue(mem), len(mem.graph.facts())) == ([], 1)
    assert len(mem.review(known_at=before)) == 2
    with pytest.raises(Forbidden):
        bot.settle(used.id, "confirm")


def test_an_observation_is_shown_beside_what_it_contradicts(mem):
    bot = mem.acting_as("bot", role="agent")
    held = mem.remember("Ana is on call.", about="team:a", key="on-call")
    owner = mem.graph.state("service:pay", "owned_by", "team:a", valid_from="2026-01-01")
    seen = bot.remember("Nobody has the pager this week.", about="team:a", key="on-call")
    moved = bot.graph.state("service:pay", "owned_by", "team:b")
    bot.graph.state("service:pay", "owned_by", "team:a", valid_from="2026-02-01")
    assert [[record.id for record in item.records] for item in mem.review()] == [
        [moved.id, owner.id],
        [seen.id, held.id],
    ]
    assert mem.settle(seen.id, "confirm").changes == {seen.id: "confirmed", held.id: "replaced"}


def test_keeping_one_side_of_a_conflict_revives_nothing(mem):
    ana, bo = mem.acting_as("ana"), mem.acting_as("bo")
    bo.graph.state("service:pay", "owned_by", "team:old", valid_from="2026-01-01")
    right = ana.graph.state("service:pay", "owned_by", "team:a", valid_from="2026-01-01")
    wrong = bo.graph.state("service:pay", "owned_by", "team:b", valid_from="2026-01-01")
    (item,) = mem.review()
    assert (item.kind, [record.id for record in item.records]) == ("conflict", [wrong.id, right.id])
    assert mem.settle(right.id, "keep").changes == {right.id: "confirmed", wrong.id: "ended"}
    assert ([fact.object for fact in mem.graph.facts()], queue(mem)) == (["team:a"], [])
    with pytest.raises(Conflict, match="no conflict"):
        mem.settle(right.id, "keep")


@pytest.mark.parametrize(("winner", "holder"), [(0, "team:ours"), (1, "team:theirs")])
def test_a_conflict_between_a_person_and_an_import(local, tmp_path, winner, holder):
    catalog = tmp_path / "catalog-info.yaml"
    catalog.write_text(
        "apiVersion: backstage.io/v1alpha1\nkind: Component\nmetadata: {name: pay}\nspec: {owner: theirs}"
    )
    local.graph.state("component:pay", "owned_by", "team:ours", valid_from="2026-01-01")
    local.import_file(catalog)
    (item,) = local.review()
    local.settle(item.records[::-1][winner].id, "keep")
    local.import_file(catalog)
    assert ([fact.object for fact in local.graph.facts(predicate="owned_by")], queue(local)) == ([holder], [])
    assert local.graph.get("component:pay", at="2026-02-01").owner == "team:ours"


def test_keeping_an_imported_exception_lets_the_standing_fact_resume(local):
    local.graph.state("service:pay", "owned_by", "team:ours", valid_from="2026-01-01")
    with local._transport.session.write() as tx:
        pay, cover = mention_all(tx, ["service:pay", "team:cover"])
        window = {"valid_from": micros("2026-05-01"), "valid_to": micros("2026-07-01")}
        imported = state_fact(tx.stamping(origin="rota"), pay, "owned_by", cover, **window)
    assert queue(local) == [("conflict", imported.id)]
    local.settle(imported.id, "keep")
    assert [local.graph.get("pay", at=at).owner for at in ("2026-06-01", "2026-08-01")] == ["team:cover", "team:ours"]
    assert queue(local) == []


def test_near_copies_are_found_however_far_apart(local):
    with local.batch():
        old = local.remember("The pool limit is 50.", about="db:main")
        for number in range(30):
            local.remember(f"{number:o} " + chr(0x4E00 + number) * 9, about="db:main")
        local.remember("The pool limit is 60.", about="db:other")
    new = local.remember("The pool limit is 80.", about="db:main")
    assert new.similar == []
    assert [[record.id for record in item.records] for item in local.review()] == [[new.id, old.id]]
    assert local.settle(new.id, "keep").changes == {new.id: "confirmed", old.id: "replaced"}
    assert queue(local) == []


def test_near_copies_that_are_both_right_stay_settled_until_another_comes(mem):
    first = mem.remember("Shard 1 lives in Frankfurt.", about="db:main")
    mem.remember("Shard 2 lives in Frankfurt.", about="db:main")
    mem.settle(first.id, "keep-all")
    assert (queue(mem), len(mem.about("db:main").notes)) == ([], 2)
    third = mem.remember("Shard 3 lives in Frankfurt.", about="db:main")
    assert queue(mem) == [("duplicate", third.id)]


def test_near_copies_among_very_many_notes():
    texts = [f"{number * 2654435761 % 2**32:08x} {number * 40503 % 2**16:04x}" for number in range(1500)]
    texts[3], texts[1400] = "the pool limit is 50", "the pool limit is 80"
    texts[7], texts[1200] = "ana owns the nightly export job", "zoe owns the nightly export job"
    assert {(3, 1400), (7, 1200)} <= set(alike_pairs(texts))


def test_stale_memories_are_revalidated_by_confirming(mem, clock):
    old = mem.remember("Backups run at two.", about="db:main")
    clock.advance(days=200)
    overtaken = mem.remember("Ids are integers.", about="model:orders")
    mem.remember("Fresh.", about="db:main")
    clock.advance(hours=1)
    mem.watch.change("model:orders", "schema")
    reasons = {item.id: item.reasons[0] for item in mem.review("stale")}
    assert reasons == {
        old.id: "not revalidated for 200 days",
        overtaken.id: "model:orders changed schema on 2026-12-18 13:00",
    }
    assert mem.status().sections["memories"] == {"retained": 3, "learnt_live": 3, "stale": 2}
    for record in reasons:
        mem.settle(record, "confirm")
    assert queue(mem) == []


def test_a_dispute_spreads_to_what_was_derived_and_names_who_was_told(mem):
    bad = mem.remember("The limit is 50.", about="db:main")
    bundle = mem.dispatch("first", "tune it", about="db:main")
    report = mem.write_back("Tuned", bundle=bundle.id, about="service:pay", learned=["Forty workers are safe."])
    mem.settle(report.learned[0], "confirm")
    mem.dispatch("second", "scale it", about="service:pay")
    mem.dispatch("third", "something else", about=mem.graph.put("db:other").id)
    mem.annotate(bad.id, "disputed", reason="it is 20")
    spread = mem.spread(bad.id)
    assert [derived.id for derived in spread.derived][:2] == [report.id, *report.learned]
    assert [(told.agent, bad.id in told.records) for told in spread.told] == [("first", True), ("second", False)]
    assert {item.id: item.reasons for item in mem.review()} == {
        bad.id: ["disputed by admin: it is 20"],
        report.learned[0]: [f"derived from {bad.id}, which is disputed"],
    }
    mem.settle(bad.id, "confirm")
    assert queue(mem) == []


def test_an_incident_gets_its_cause_in_one_step(mem):
    known = mem.episodes.open("Checkout timeouts on the pool", about="service:pay")
    mem.episodes.close(known.id, "succeeded", cause=Cause(entity="db:main", fault="leak"))
    bare = mem.episodes.open("Checkout timeouts again", about="service:pay")
    mem.episodes.close(bare.id, "unknown")
    mem.episodes.open("A passing alert", about="service:pay", kind="alert")
    (item,) = mem.review()
    assert (item.id, [(other.id, other.cause.fault) for other in item.similar]) == (bare.id, [(known.id, "leak")])
    with pytest.raises(InvalidInput, match="entity"):
        mem.settle(bare.id, "explain")
    mem.settle(bare.id, "explain", entity="db:main", fault="leak")
    assert ([episode.cause.fault for episode in mem.episodes.find(about="db:main")], queue(mem)) == (["leak"] * 2, [])


def test_an_incident_lacked_its_cause_until_that_was_found(mem):
    incident = mem.episodes.open("Down", about="service:pay", occurred_at="2026-05-01")
    mem.episodes.close(incident.id, "succeeded", cause=Cause(fault="leak"), occurred_at="2026-05-03")
    assert [item.id for item in mem.review(at="2026-05-02")] == [incident.id]
    assert list(mem.review(at="2026-05-03")) == []


def test_a_proposed_cause_is_an_observation(mem):
    incident = mem.episodes.open("Down", about="service:pay")
    mem.acting_as("bot", role="agent").episodes.explain(incident.id, cause=Cause(entity="db:main", fault="leak"))
    (item,) = mem.review()
    assert [record.text for record in item.records] == ["cause: db:main; fault: leak", "Down"]
    mem.settle(item.id, "confirm")
    assert not mem.episodes.find()[0].observed


def test_post_mortems_go_from_import_through_labelling_to_backtest(local, shared):
    for path in sorted((shared / "formats" / "postmortems").glob("*.md")):
        local.import_file(path)
    items = local.review("incident")
    prometheus = [item for item in items if "Prometheus" in item.records[0].text[:80]]
    assert len(prometheus) == 3
    assert all(item.passages for item in prometheus)
    assert {other.id for other in prometheus[0].similar} >= {item.id for item in prometheus[1:]}
    assert local.status().sections["memories"]["learnt_live"] == 0
    for item in prometheus:
        local.settle(item.id, "explain", entity="service:prometheus", fault="wal_replay")
    assert len(local.review("incident")) == len(items) - 3
    backtest = local.backtest()
    assert {replay.episode for replay in backtest.replays} == {item.id for item in prometheus}
    assert backtest.right > 0


def test_the_queue_keeps_to_the_readers_domains(mem):
    note = mem.acting_as("bot", role="agent").remember("The limit is 50.", about="db:main")
    mem.remember("The limit is 80.", about="db:main", domain="hr")
    mem.dispatch("worker", "look", about="db:main", domains=["hr"])
    outsider = mem.acting_as("ops", role="operator", domains=[])
    assert [(item.kind, item.uses) for item in mem.review()] == [("duplicate", 2)]
    assert [(item.kind, item.id, item.uses) for item in outsider.review()] == [("observation", note.id, 0)]
    assert outsider.spread(note.id).told == []


def test_erased_records_leave_the_queue(mem):
    bot = mem.acting_as("bot", role="agent")
    records = [bot.remember(f"The limit is {n}.", about="db:main") for n in (50, 80)]
    records += [bot.graph.state("db:main", "size", value=1), bot.decide("Grow it"), bot.episodes.open("Down")]
    assert len(mem.review()) == 4
    for record in records:
        mem.erase(record.id, reason="asked")
    assert queue(mem) == []


def test_the_whole_queue_compares_the_latest_subjects_and_says_so(local, monkeypatch):
    monkeypatch.setattr("watchkeep.review.queue._COMPARED", 2)
    local.remember("The pool holds 50 connections.", about="db:old")
    older = local.remember("The pool holds 80 connections.", about="db:old")
    local.remember("The queue holds 50 messages.")
    newer = local.remember("The queue holds 80 messages.")
    queue = local.review()
    assert [item.id for item in queue] == [newer.id]
    assert "latest subjects only" in queue.degraded[0]
    assert [item.id for item in local.review("duplicate")] == [newer.id, older.id]
    narrowed = local.review(about="db:old")
    assert ([item.id for item in narrowed], narrowed.degraded) == ([older.id], [])


def test_a_large_count_of_stale_memories_is_marked_as_an_estimate(local, monkeypatch):
    monkeypatch.setattr("watchkeep.review.queue._EXAMINED", 4)
    for number in range(8):
        local.remember(f"Note {number}", occurred_at="2020-01-01", tags=["pinned"] if number < 4 else [])
    counts = local.status().sections["memories"]
    assert counts == {"retained": 8, "learnt_live": 8, "stale": 4, "stale_estimated_from": 4}


def test_a_finding_that_a_line_quotes_has_been_told(mem):
    incident = mem.episodes.open("Checkout is slow", about="service:pay")
    (finding,) = mem.episodes.close(incident.id, "succeeded", fix="Restart the pool").findings
    bundle = mem.dispatch("bot", "Look at it", about="service:pay")
    assert [told.id for told in mem.ledger.told(finding)] == [bundle.id]
    assert [(told.agent, told.deliveries) for told in mem.spread(finding).told] == [("bot", [bundle.id])]
