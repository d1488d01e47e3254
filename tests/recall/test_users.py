"""A memory for each user: added, searched, listed and erased by `user:NAME`."""

import json

import pytest

import watchkeep
from tests.recall.helpers import texts
from watchkeep.memory import as_agent

ALLERGY, SALARY = "Is allergic to peanuts", "Earns 90k and loves peanuts"


def two_users(memory):
    memory.remember(ALLERGY, about=["user:alice", "shop:berlin"])
    memory.remember(SALARY, about=["user:bob", "shop:berlin"])
    memory.remember("Sells peanuts", about="shop:berlin")
    memory.graph.state("user:alice", "married_to", "user:bob")


def test_a_users_memories_are_searched_listed_and_erased(mem):
    two_users(mem)
    mem.items.put(["users", "alice"], "drink", {"likes": "oolong"}, text="Likes oolong")
    mem.items.put(["users", "bob"], "drink", {"likes": "mate"}, text="Likes mate")
    assert texts(mem.recall("peanuts", about="user:alice")) == [ALLERGY]
    assert texts(mem.recall("likes", about="user:alice")) == ["Likes oolong"]
    assert set(texts(mem.notes(about="user:alice"))) == {ALLERGY, "Likes oolong"}
    mem.erase("user:alice", reason="she asked")
    assert not texts(mem.notes(about="user:alice"))
    assert [item.value for item in mem.items.search(["users"]).items] == [{"likes": "mate"}]
    assert set(texts(mem.notes(about="user:bob"))) == {SALARY, "Likes mate"}
    mem.remember("Is back", about="user:alice")
    assert texts(mem.notes(about="user:alice")) == ["Is back"]


def test_a_new_user_has_no_memories(local):
    two_users(local)
    local.decide("Stock more peanuts", about="shop:berlin")
    for reader in (local, local.acting_as("bot", role="agent")):
        assert not reader.recall("peanuts", about="user:new")
        assert not list(reader.notes(about="user:new"))
        assert not list(reader.decisions("user:new"))
        assert texts(reader.notes(about=["user:new", "shop:berlin"])) == ["Sells peanuts"]
    erasure = local.erase("user:new", reason="asked")
    assert (erasure.id, erasure.erased) == (None, [])
    with pytest.raises(watchkeep.NotFound):
        local.recall("peanuts", about="shop:new")


def test_an_agent_gets_a_personal_memory_only_by_asking_about_its_user(local):
    two_users(local)
    local.decide("Refund the peanuts", about=["user:bob", "shop:berlin"])
    bot = local.acting_as("bot", role="agent")
    assert texts(bot.recall("Does Bob love peanuts?")) == texts(bot.notes()) == ["Sells peanuts"]
    assert texts(bot.recall("peanuts", about="shop:berlin")) == ["Sells peanuts"]
    assert not list(bot.decisions())
    assert "90k" not in bot.tools.call("recall", {"query": "peanuts"}).text
    assert "90k" in bot.tools.call("recall", {"query": "peanuts", "about": ["user:bob"]}).text
    for reader in (bot, local):
        assert set(texts(reader.recall("peanuts", about=["user:alice", "shop:berlin"]))) == {ALLERGY, "Sells peanuts"}
    assert len(local.recall("peanuts")) == 4


def test_a_user_is_reached_by_a_linked_id(local):
    two_users(local)
    local.graph.put("contact:c1")
    local.graph.link("contact:c1", "user:alice")
    local.items.put(["users", "alice"], "drink", {"likes": "oolong"})
    assert texts(local.acting_as("bot", role="agent").notes(about="contact:c1")) == [ALLERGY]
    local.erase("contact:c1", reason="she asked")
    assert not local.items.search().items


def test_a_users_memories_keep_to_domains_and_to_the_past(local):
    local.remember(ALLERGY, about="user:alice")
    before = local.search_mode().position
    local.acting_as("nurse", role="agent", domains=["health"]).items.put(["users", "alice"], "pills", {"a": 1})
    assert len(list(local.notes(about="user:alice"))) == 2
    assert texts(local.notes(about="user:alice", known_at=before)) == [ALLERGY]
    assert texts(local.acting_as("clerk", role="operator", domains=["sales"]).notes(about="user:alice")) == [ALLERGY]


def test_erasure_takes_items_under_the_usual_namespaces_and_lists_the_doubtful(tmp_path):
    hers = [
        (["users", "alice", "facts"], "k"),
        (["acme", "user", "alice"], "k"),
        (["users"], "alice"),
        (["memories", "alice"], "k"),
        (["alice", "memories"], "k"),
        (["chats", "user:alice"], "k"),
    ]
    others = [(["users", "alice2"], "k"), (["users", "bob", "alice"], "k"), (["projects", "alice"], "k")]
    with watchkeep.open(tmp_path / "store.db", embedder=None) as memory:
        bot = as_agent(memory, "langgraph", "bot")
        for namespace, key in hers:
            bot.items.put(namespace, key, {"secret": "quokka"})
            bot.items.get(namespace, key)
            bot.items.put(namespace, key, {"secret": "wombat"})
        bot.items.search(["users", "alice", "empty"], query="bilby")
        bot.recall("dingo", about="user:alice")
        stored = [bot.items.put(namespace, key, {"n": 1}).id for namespace, key in others]
        erasure = memory.erase("user:alice", reason="user:alice asked")
        assert {item.id for item in memory.items.search().items} == set(stored)
        assert stored[2] in {record.id for record in erasure.kept}
        assert memory.ledger.verify(deep=True).ok
    left = (tmp_path / "store.db").read_bytes()
    assert not [word for word in (b"quokka", b"wombat", b"bilby", b"dingo", b"user:alice") if word in left]


@pytest.mark.parametrize("name", ["7", "u1", "ann@example-com"])
def test_erasure_leaves_no_trace_of_a_namespace_and_spares_the_next(local, name):
    bot = as_agent(local, "langgraph", "bot")
    for user in (name, f"{name}7", f"{name}X".upper()):
        bot.items.put(["users", user], "k", {"n": 1})
    assert len(list(bot.items.namespaces())) == 3
    erasure = local.erase(f"user:{name}", reason="asked")
    assert [record.kind for record in erasure.erased] == ["note", "delivery"]
    assert len(local.items.search().items) == 2


def test_one_users_few_notes_need_less_likeness_than_a_large_stores(tmp_path):
    with watchkeep.open(tmp_path / "store.db") as memory:
        memory.remember("Alice has a peanut allergy", about="user:alice")
        chat = [{"role": "user", "content": "Hi! I live in Berlin."}, {"role": "assistant", "content": "Noted!"}]
        memory.extract(chat, about="user:bob")
        assert texts(memory.recall("Any dietary restrictions?", about="user:alice")) == ["Alice has a peanut allergy"]
        assert texts(memory.recall("Where is he based?", about="user:bob")) == ["I live in Berlin."]
        assert not memory.recall("Why is checkout slow?", about="user:alice")


def test_a_mem0_export_becomes_personal_notes(local, tmp_path):
    export = tmp_path / "mem0.json"
    export.write_text(json.dumps({"results": [{"id": "1", "memory": ALLERGY, "user_id": "alice", "agent_id": "bot"}]}))
    local.import_file(export)
    bot = local.acting_as("bot", role="agent")
    assert texts(bot.notes(about="user:alice")) == [ALLERGY]
    assert not texts(bot.notes(about="agent:bot"))
