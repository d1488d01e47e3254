"""Writing many notes in one call."""

import pytest

from watchkeep import Forbidden, InvalidInput, NotFound

NOTES = [
    {"text": "The export runs late"},
    {"text": "The pool limit is 50", "about": "db:orders", "key": "pool"},
    {"text": "Written before"},
    {"text": "The export runs late"},
    {"text": "The export runs late", "domain": "data"},
    {"text": "The pool limit is 80", "about": ["db:orders"], "key": "pool", "tags": ["b", "a"]},
    {"text": "The pool limit is 50", "about": "db:orders", "key": "pool"},
    {"text": "Frozen", "occurred_at": "2020-01-01", "valid_to": "2090-01-01", "thread": "ops", "speaker": "Ana"},
]


def test_repeats_and_keys_work_as_if_each_were_written_in_turn(mem):
    before = mem.remember("Written before")
    loaded = mem.remember_many(NOTES)
    ids = loaded.ids
    assert (loaded.repeats, ids[2], ids[3], len(set(ids))) == (2, before.id, ids[0], 7)
    notes = [mem.note(one) for one in ids]
    assert [note.text for note in notes] == [given["text"] for given in NOTES]
    assert [note.sightings for note in notes] == [2, 1, 2, 2, 1, 1, 1, 1]
    assert [notes[place].replaced_by for place in (1, 5, 6)] == [ids[5], ids[6], None]
    assert (notes[4].domain, notes[5].tags, notes[5].about) == ("data", ["a", "b"], ["db:orders"])
    assert (notes[7].occurred_at.year, notes[7].valid_to.year, notes[7].speaker) == (2020, 2090, "Ana")
    assert [hit.id for hit in mem.recall("pool limit")] == [ids[6]]


def test_an_agents_notes_are_observed_masked_and_in_its_domain(local):
    shared, source = local.remember("Drain it first"), local.remember("The runbook")
    agent = local.acting_as("bot", role="agent", domains=["data"])
    notes = [{"text": "Drain it first"}, {"text": "Log in with password=hunter2secret", "evidence": source.id}]
    loaded = agent.remember_many(notes)
    assert (loaded.ids[0], loaded.masked) == (shared.id, ["password"])
    local.annotate(source.id, "disputed")
    note = local.note(loaded.ids[1])
    assert (note.status, note.domain, note.text) == ("observed", "data", "Log in with password=[masked:password]")
    assert note.doubts == [f"derived from {source.id}, which is disputed"]


@pytest.mark.parametrize(
    ("bad", "error"),
    [
        ({"text": " "}, InvalidInput),
        ({"text": "x", "abuot": "db:orders"}, InvalidInput),
        ({"text": "x", "valid_to": "2001-01-01"}, InvalidInput),
        ({"text": "x", "evidence": "r0000000"}, NotFound),
        ({"text": "x", "domain": "hr"}, Forbidden),
    ],
)
def test_one_bad_note_is_named_and_nothing_is_written(local, bad, error):
    position = local.position()
    with pytest.raises(error, match=r"^notes\.1\b"):
        local.acting_as("ops", role="operator", domains=["data"]).remember_many([{"text": "a", "about": "db:new"}, bad])
    assert local.position() == position


def test_none_writes_nothing_and_too_many_are_refused(local):
    position = local.position()
    assert local.remember_many([]).ids == []
    with pytest.raises(InvalidInput, match="at most 10,000"):
        local.remember_many([{"text": ""}] * 10_001)
    assert local.position() == position


def test_a_call_repeated_under_its_key_writes_nothing(mem):
    first, position = mem.remember_many(NOTES, idempotency_key="load"), mem.position()
    assert mem.remember_many(NOTES, idempotency_key="load") == first
    assert mem.position() == position


def test_repeats_are_found_far_apart_in_a_long_list(local):
    loaded = local.remember_many([{"text": f"Shard {number % 300} is full"} for number in range(600)])
    assert (loaded.repeats, loaded.ids[300:], len(set(loaded.ids))) == (300, loaded.ids[:300], 300)
