"""Whose a memory is, and whether its user has since said otherwise."""

import pytest


def say(memory, text, user="user:alice", **message):
    return memory.extract([{"content": text, **message}], about=user).memories[0]


def stale(memory, **options):
    return [note.text for note in memory.notes(about="user:alice", **options) if note.stale]


@pytest.mark.parametrize(
    ("namespace", "user"),
    [(["acme", "memories", "bob"], "bob"), (["acme", "bob", "memories"], "bob"), (["bob", "memories", "facts"], "bob")],
)
def test_an_item_is_its_users_and_not_its_tenants(local, namespace, user):
    local.items.put(namespace, "drink", {"likes": "tea"})
    assert not list(local.notes(about="user:acme"))
    local.erase(f"user:{user}", reason="asked")
    assert not local.items.search().items


def test_a_later_statement_marks_the_one_that_it_outdates(local):
    for number, (earlier, later, marked) in enumerate(
        [
            ("I live in Berlin.", "I moved to Lisbon.", True),
            ("I live in Berlin.", "I don't live in Berlin any more.", True),
            ("I work at Acme.", "I now work for Globex.", True),
            ("My email is a@example.com.", "My new email is b@example.com.", True),
            ("I'm vegetarian.", "I'm no longer vegetarian.", True),
            ("I smoke cigars.", "I quit smoking.", True),
            ("I don't like coffee.", "I like coffee now.", True),
            ("I live in Berlin.", "My sister moved to Lisbon.", False),
            ("I live in Berlin.", "I might move to Lisbon.", False),
            ("I live in Berlin.", "I moved to Lisbon in 2010.", False),
            ("I live in Berlin.", "I live in a flat.", False),
            ("I live in Berlin.", "If it works out, I no longer live in Berlin.", False),
            ("I'm allergic to nuts.", "I'm allergic to cats.", False),
            ("I'm allergic to nuts.", "I'm not allergic to cats.", False),
            ("My son is allergic to nuts.", "I'm no longer allergic to nuts.", False),
        ]
    ):
        old, new = (say(local, text, f"user:u{number}").id for text in (earlier, later))
        assert (bool(local.note(old).stale), local.note(new).stale) == (marked, []), later


def test_the_mark_reaches_recall_and_briefs_and_follows_what_is_visible(mem):
    old, before = say(mem, "I live in Berlin."), mem.whoami().position
    new = say(mem, "I no longer live in Berlin.")
    assert [hit.id for hit in mem.recall("Where does she live?", about="user:alice")] == [new.id, old.id]
    lines = mem.brief("Where to ship?", about="user:alice").items
    assert [line.cited[0] for line in lines if "superseded" in line.text] == [old.id]
    assert stale(mem, known_at=before) == []
    mem.erase(new.id, reason="asked")
    assert stale(mem) == []


def test_the_latest_word_is_what_was_said_last_and_may_be_read(local):
    for text in ("I live in Berlin.", "I live in Lisbon.", "I live in Berlin."):
        say(local, text)
    say(local, "I live in Oslo.", "user:bob")
    assert stale(local) == ["I live in Lisbon."]
    say(local.acting_as("nurse", role="agent", domains=["health"]), "I moved to Davos.")
    assert stale(local.acting_as("clerk", role="agent", domains=["sales"])) == ["I live in Lisbon."]
