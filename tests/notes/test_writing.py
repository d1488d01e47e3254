import pytest

from tests.recall.helpers import texts
from watchkeep import Conflict, Forbidden, InvalidInput, NotFound


def test_a_note_keeps_what_it_was_given(mem):
    mem.graph.put("db:orders", domain="finance")
    given = {"key": "limit", "thread": "inc-4", "speaker": "Ana", "tags": ["a", "b"]}
    note = mem.remember("The limit is 50", about="orders", occurred_at="2026-05-01", **given)
    stored = mem.note(note.id)
    assert stored.model_dump(include=set(given)) == given
    assert (stored.about, stored.domain, stored.status) == (["db:orders"], "finance", "confirmed")
    assert (stored.occurred_at.month, stored.recorded_at.month) == (5, 6)


def test_the_same_note_again_is_a_sighting(mem, clock):
    first = mem.remember("The limit is 50", about=["db:a", "db:b"])
    before = mem.position()
    clock.advance(days=1)
    again = mem.remember("The limit is 50", about=["db:b", "db:a"])
    assert (again.id, again.sightings) == (first.id, 2)
    assert [hit.sightings for hit in mem.recall("limit").hits] == [2]
    assert mem.note(first.id, known_at=before).sightings == 1


def test_another_argument_makes_another_note(mem):
    others = {"about": "db:a", "domain": "ops", "occurred_at": "2026-01-01", "thread": "t", "valid_to": "2030-01-01"}
    mem.remember("The limit is 50")
    for name, value in others.items():
        assert mem.remember("The limit is 50", **{name: value}).sightings == 1


def test_a_hidden_or_retracted_note_is_not_sighted(mem):
    hidden = mem.remember("The limit is 50", domain="finance")
    own = mem.acting_as("bot", role="agent", domains=["ops"]).remember("The limit is 50")
    assert (own.id != hidden.id, own.domain, own.similar) == (True, "ops", [])
    mem.annotate(hidden.id, "retracted")
    assert mem.remember("The limit is 50", domain="finance").id != hidden.id


def test_a_sighting_is_hidden_with_its_writers_domain(mem):
    note = mem.remember("The limit is 50")
    assert mem.acting_as("bot", role="agent", domains=["ops"]).remember("The limit is 50").id == note.id
    assert mem.note(note.id).sightings == 2
    assert mem.acting_as("other", domains=["finance"]).note(note.id).sightings == 1


def test_only_an_operators_repeat_confirms_an_observation(mem):
    mem.acting_as("a", role="agent").remember("The limit is 50")
    assert mem.acting_as("b", role="agent").remember("The limit is 50").status == "observed"
    assert mem.remember("The limit is 50").status == "confirmed"


def test_a_near_copy_is_stored_and_pointed_out(mem):
    old = mem.remember("limit is 50", about="db:orders")
    mem.remember("limit is 60", about="db:users")
    mem.remember("vacuum runs at night", about="db:orders")
    assert [other.id for other in mem.remember("limit is 80", about="db:orders").similar] == [old.id]
    assert sorted(texts(mem.recall("limit", about="db:orders"))) == ["limit is 50", "limit is 80"]


def test_a_key_replaces_the_note_with_the_same_entities(mem):
    old = mem.remember("limit is 50", about="db:orders", key="limit")
    mem.remember("limit is 10", about="db:users", key="limit")
    before = mem.position()
    new = mem.remember("limit is 80", about="db:orders", key="limit")
    assert (new.replaces, new.similar, mem.note(old.id).replaced_by) == ([old.id], [], new.id)
    assert texts(mem.notes(key="limit")) == ["limit is 80", "limit is 10"]
    assert texts(mem.recall("limit", about="db:orders", known_at=before)) == ["limit is 50"]
    assert mem.remember("limit is 50", about="db:orders", key="limit").replaces == [new.id]


def test_a_key_follows_a_link(mem):
    old = mem.remember("limit is 50", about="db:old", key="limit")
    mem.graph.put("db:old"), mem.graph.put("db:new")
    mem.graph.link("db:old", "db:new")
    assert mem.remember("limit is 80", about="db:new", key="limit").replaces == [old.id]


def test_an_observation_never_replaces_a_confirmed_note(mem):
    bot = mem.acting_as("bot", role="agent")
    stated = mem.remember("limit is 50", key="limit")
    guess = bot.remember("limit is 70", key="limit")
    better = bot.remember("limit is 80", key="limit")
    assert (guess.replaces, better.replaces) == ([], [guess.id])
    with pytest.raises(Forbidden):
        bot.edit(stated.id, "limit is 1")
    assert mem.remember("limit is 90", key="limit").replaces == [stated.id, better.id]


def test_an_edit_replaces_only_the_text(mem, clock):
    old = mem.remember("limit is 50", about="db:orders", thread="t", tags="pool", domain="ops")
    before = mem.position()
    clock.advance(days=1)
    new = mem.edit(old.id, "limit is 80")
    kept = {"about", "thread", "tags", "domain", "occurred_at"}
    assert new.model_dump(include=kept) == old.model_dump(include=kept)
    assert texts(mem.recall("limit", tags="pool")) == ["limit is 80"]
    assert texts(mem.recall("limit", known_at=before)) == ["limit is 50"]
    with pytest.raises(Conflict, match=new.id):
        mem.edit(old.id, "limit is 90")


def test_erasing_a_successor_revives_nothing(mem):
    new = mem.edit(mem.remember("limit is 50").id, "limit is 80")
    mem.erase(new.id, reason="test")
    assert texts(mem.recall("limit")) == []
    assert mem.note(new.id).text == "[erased]"
    with pytest.raises(Conflict, match="erased"):
        mem.edit(new.id, "limit is 90")


def test_a_note_with_an_end_becomes_history(mem, clock):
    mem.remember("deploys are frozen", valid_to="2026-06-05")
    assert texts(mem.recall("frozen")) == ["deploys are frozen"]
    clock.advance(days=7)
    assert texts(mem.recall("frozen")) == texts(mem.notes()) == texts(mem.recall("frozen", at="2026-06-05")) == []
    assert texts(mem.recall("frozen", at="2026-06-04")) == texts(mem.notes(ended=True)) == ["deploys are frozen"]
    assert "ended on 2026-06-05" in mem.recall("frozen", ended=True).hits[0].why


def test_notes_are_listed_by_occurrence_in_stable_pages(mem):
    for day in (2, 3, 1):
        mem.remember(f"day {day}", occurred_at=f"2026-05-0{day}")
    page = mem.notes(limit=2)
    mem.remember("day 4", occurred_at="2026-05-04")
    assert texts(page) + texts(mem.notes(limit=2, cursor=page.cursor)) == ["day 3", "day 2", "day 1"]


def test_a_credential_is_masked_before_it_is_compared_or_indexed(mem):
    text = "connect with postgresql://app:hunter2secret@db/orders"
    note = mem.remember(text)
    assert note.masked
    assert mem.remember(text).id == note.id
    assert texts(mem.recall("hunter2secret")) == []


def test_a_refused_note_writes_nothing(mem):
    before = mem.position()
    for arguments, error, message in [
        ({"text": " "}, InvalidInput, "empty"),
        ({"text": "x" * 65_537}, InvalidInput, "64 KiB"),
        ({"text": "x", "about": "db:new", "valid_to": "2020-01-01"}, InvalidInput, "must be after"),
        ({"text": "x", "about": ["db:new", "nothing"]}, NotFound, "nothing"),
    ]:
        with pytest.raises(error, match=message):
            mem.remember(**arguments)
    assert mem.position() == before


def test_a_key_follows_links_on_many_entities(local):
    new = [f"model:m{n}" for n in range(30)]
    old = [f"{entity}_old" for entity in new]
    first = local.remember("Rebuilt on Monday", about=old, key="status")
    for others in (old[1:], [*old, "model:extra"]):
        local.remember("Another slot", about=others, key="status")
    for pair in zip(new, old, strict=True):
        local.graph.put(pair[0])
        local.graph.link(*pair)
    assert local.remember("Rebuilt tonight", about=new[:15] + old[15:], key="status").replaces == [first.id]
