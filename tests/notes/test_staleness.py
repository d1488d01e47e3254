import pytest

from tests.recall.helpers import texts


def test_an_old_note_is_stale_until_it_is_confirmed(mem, clock):
    note = mem.remember("pool limit is 50")
    pinned = mem.remember("I am the triage agent", tags="pinned")
    clock.advance(days=180)
    assert mem.note(note.id).stale == []
    clock.advance(days=1)
    mem.acting_as("bot", role="agent").remember("pool limit is 50")
    assert mem.recall("pool").hits[0].stale == ["not revalidated for 181 days"]
    assert mem.note(pinned.id).stale == []
    mem.annotate(note.id, "confirmed")
    assert mem.recall("pool").hits[0].stale == []


@pytest.mark.parametrize(
    ("kind", "said"), [("schema", "changed schema"), ("rewritten", "was rewritten"), ("retired", "was retired")]
)
def test_a_change_to_its_entity_makes_a_note_stale_and_ranks_it_lower(mem, clock, kind, said):
    mem.remember("join key alpha", about="model:users")
    note = mem.remember("join key beta", about="model:orders")
    before = mem.position()
    clock.advance(hours=12)
    mem.watch.change("model:users", "deploy")
    mem.watch.change("model:orders", kind)
    assert texts(mem.recall("join key", limit=1)) == ["join key alpha"]
    assert f"stale: model:orders {said} on 2026-06-02" in mem.recall("join key").hits[1].why
    assert mem.note(note.id, known_at=before).stale == mem.note(note.id, at="2026-06-01T13:00").stale == []
    assert mem.note(mem.remember("join key gamma", about="model:orders").id).stale == []
    mem.annotate(note.id, "confirmed")
    assert mem.note(note.id).stale == []


def test_a_retired_entity_makes_a_note_stale(mem):
    note = mem.remember("restart it weekly", about="service:old")
    mem.graph.put("service:old", retired_at="2026-06-02")
    assert mem.note(note.id).stale == []
    assert mem.note(note.id, at="2026-06-03").stale == ["service:old was retired on 2026-06-02"]


def test_an_episode_that_did_not_end_cleanly_is_marked(mem):
    for outcome in ("succeeded", "failed"):
        mem.episodes.close(mem.episodes.open(f"restart {outcome}").id, outcome)
    assert [hit.stale for hit in mem.recall("restart").hits] == [[], ["comes from work that failed"]]


def test_a_dispute_marks_what_derives_from_it_until_that_is_confirmed(mem):
    mem.remember("pool advice alpha")
    source = mem.remember("the replica lags")
    child = mem.remember("read from the primary", evidence=source.id)
    grandchild = mem.remember("pool advice beta", evidence=child.id)
    mem.annotate(source.id, "disputed")
    hits = mem.recall("pool advice").hits
    assert [hit.doubts for hit in hits] == [[], [f"derived from {source.id}, which is disputed"]]
    mem.annotate(child.id, "confirmed")
    assert mem.note(grandchild.id).doubts == []


def test_a_hidden_source_casts_no_doubt(mem):
    source = mem.remember("the replica lags", domain="secret")
    note = mem.remember("read from the primary", evidence=source.id)
    mem.annotate(source.id, "retracted")
    assert mem.note(note.id).doubts
    assert mem.acting_as("reader", domains=[]).note(note.id).doubts == []


def test_a_note_that_rests_on_a_failed_episode_is_stale(mem):
    episode = mem.episodes.open("failover")
    note = mem.remember("promote the replica first", evidence=episode.id)
    mem.episodes.close(episode.id, "abandoned")
    assert mem.note(note.id).stale == ["comes from work that was abandoned"]


def test_what_was_learnt_on_a_mission_carries_its_outcome_and_its_sources(mem):
    told = mem.remember("the replica lags", about="db:orders")
    bundle = mem.dispatch("bot", "fix the replica", about="db:orders")
    mem.write_back("gave up", bundle=bundle.id, outcome="failed", learned=["promote the standby first"])
    mem.annotate(told.id, "retracted")
    hit = mem.recall("standby").hits[0]
    assert (hit.stale, hit.doubts) == (["comes from work that failed"], [f"derived from {told.id}, which is retracted"])


def test_one_misdated_write_makes_no_note_stale(local, clock):
    note = local.remember("restart it weekly", about="service:old")
    local.graph.put("service:old", retired_at="2026-12-01")
    clock.advance(days=3650)
    local.remember("written while the clock was wrong")
    clock.advance(days=-3650)
    assert local.note(note.id).stale == []
    clock.advance(days=190)
    assert "service:old was retired on 2026-12-01" in local.note(note.id).stale
