import asyncio
import random

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp
from langgraph.store.memory import InMemoryStore

from watchkeep import InvalidInput
from watchkeep.integrations.langgraph import WatchkeepStore, memory_tools

LABELS = ["a", "ab", "b", "*", "ü/%"]
FILTERS = [None, {"n": 1}, {"n": {"$gte": 1, "$ne": 2}}, {"n": {"$lt": "2"}}, {"d": {"x": [1]}}, {"missing": None}]


@pytest.fixture
def store(mem):
    return WatchkeepStore(mem, name="bot")


def contents(items):
    return sorted((item.namespace, item.key, repr(item.value)) for item in filter(None, items))


@pytest.mark.parametrize("seed", range(2))
def test_random_operations_agree_with_the_reference_store(store, seed):
    rng, reference = random.Random(seed), InMemoryStore()

    def path(least=1):
        return tuple(rng.choices(LABELS[: rng.choice([2, 5])], k=rng.randint(least, 2)))

    for _ in range(90):
        namespace, key, roll = path(), rng.choice("xy"), rng.random()
        if roll < 0.45:
            value = {"n": rng.randint(0, 3), "d": {"x": [rng.randint(0, 1)], "y": "text"}} if roll < 0.35 else None
            ops = [PutOp(namespace, key, value), GetOp(namespace, key)]
            assert contents(store.batch(ops)) == contents(reference.batch(ops))
        elif roll < 0.8:
            prefix, options = path(0), {"filter": rng.choice(FILTERS), "query": rng.choice([None, "text"]), "limit": 99}
            found = store.search(prefix, **options)
            assert contents(found) == contents(reference.search(prefix, **options))
            assert contents(store.search(prefix, **options | {"offset": 1, "limit": 2})) == contents(found[1:3])
        else:
            # The reference goes on listing a namespace that has been emptied, so ask a copy of what it holds.
            filled = InMemoryStore()
            filled.batch([PutOp(item.namespace, item.key, item.value) for item in reference.search((), limit=99)])
            options = {
                "prefix": path(0),
                "suffix": path(0),
                "max_depth": rng.choice([None, 1]),
                "offset": rng.randint(0, 1),
            }
            assert store.list_namespaces(**options) == filled.list_namespaces(**options)


def test_search_ranks_by_the_indexed_fields_and_is_recorded(mem, store):
    store.put(("users", "u1"), "food", {"text": "likes ramen", "private": "sushi"}, index=["text"])
    store.put(("users", "u1"), "drink", {"text": "prefers tea with sushi"})
    store.put(("users", "u2"), "food", {"text": "likes sushi"})
    found = store.search(("users", "u1"), query="sushi")
    assert [(item.key, item.score is not None) for item in found] == [("drink", True), ("food", False)]
    assert "prefers tea" in mem.ledger.knew("bot").given[-1].text
    assert [hit.status for hit in mem.recall("ramen").hits] == ["observed"]


def test_a_delete_is_a_retraction_and_history_stays(mem, store, clock):
    store.put(("n",), "k", {"v": 1})
    created, before = clock.now, mem.position()
    clock.advance(hours=1)
    store.put(("n",), "k", {"v": 2})
    item = asyncio.run(store.aget(("n",), "k"))
    assert (item.value, item.created_at, item.updated_at) == ({"v": 2}, created, clock.now)
    store.delete(("n",), "k")
    assert store.get(("n",), "k") is None
    old = mem.items.get(["n"], "k", known_at=before).item
    assert old.value == {"v": 1}
    mem.erase(old.id, reason="asked to")
    assert mem.items.get(["n"], "k", known_at=before).item is None


def test_the_time_to_live_runs_from_the_last_access(store, clock):
    store.put(("n",), "k", {"v": 1}, ttl=10)
    alive = []
    for refresh in (True, False, False):
        clock.advance(minutes=8)
        alive.append(store.get(("n",), "k", refresh_ttl=refresh) is not None)
    assert (alive, store.list_namespaces()) == ([True, True, False], [])


def test_domains_keep_their_values_apart(mem):
    hr, finance = (WatchkeepStore(mem.acting_as(name, domains=[name])) for name in ("hr", "finance"))
    hr.put(("n",), "k", {"v": "hr"})
    assert (finance.get(("n",), "k"), finance.list_namespaces()) == (None, [])


def test_what_is_not_understood_is_refused(store):
    with pytest.raises(InvalidNamespaceError):
        store.batch([GetOp(("a.b",), "k")])
    with pytest.raises(InvalidInput, match="not understood"):
        store.search((), filter={"n": {"$in": [1]}})


def test_a_real_graph_uses_the_tools_and_the_store(local):
    note = local.remember("The export runs late", about="source:orders")
    script = iter([("look_up", {"entity": "ordres"}), ("recall", {"query": "export"}), None])

    def model(state, *, store):
        if call := next(script):
            return {"messages": [AIMessage("", tool_calls=[{"name": call[0], "args": call[1], "id": call[0]}])]}
        store.put(("answers",), "last", {"text": state["messages"][-1].content})
        return {"messages": [AIMessage("It runs late.")]}

    graph = StateGraph(MessagesState).add_node(model).add_node("tools", ToolNode(memory_tools(local, name="bot")))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    messages = graph.compile(store=WatchkeepStore(local, name="bot")).invoke({"messages": [HumanMessage("Why?")]})[
        "messages"
    ]
    assert (messages[2].status, "did you mean source:orders" in messages[2].content) == ("error", True)
    assert [(given.way, given.text) for given in local.ledger.knew("bot").given] == [("langgraph", messages[4].content)]
    assert note.id in local.items.get(["answers"], "last").item.value["text"]


def test_an_item_reaches_no_brief_tool_or_review(local):
    store, bot = WatchkeepStore(local, name="bot"), local.acting_as("bot", role="agent")
    for user in ("bob", "eve"):
        store.put(("users", user), "profile", {"text": "Bob earns 90k and wants a dinner reservation"})
    answers = [
        bot.brief("dinner reservation", about=()),
        local.brief("dinner reservation"),
        bot.recall("dinner reservation"),
        bot.notes(),
        bot.boot(),
        bot.tools.call("recall", {"query": "dinner reservation"}),
        local.dispatch("bot", "Book a dinner reservation"),
        local.review(),
        bot.remember("Bob earns 80k and wants a dinner reservation"),
    ]
    assert [answer for answer in answers if "90k" in answer.model_dump_json()] == []
    assert store.search(("users", "bob"), query="dinner")[0].score


def test_a_value_comes_back_as_it_was_given_or_is_refused(local):
    store, value = WatchkeepStore(local), {"next_page_token": "CAESBwiAgICAgAE", "routing_key": "orders.created"}
    store.put(("sync",), "cursor", value)
    with pytest.raises(InvalidInput, match=r"db\.password holds a credential"):
        store.put(("sync",), "cursor", {"db": {"host": "a", "password": "letmein"}})
    with pytest.raises(InvalidInput, match="not a string"):
        store.put(("sync",), "cursor", {"pages": [{1: "a"}]})
    assert store.get(("sync",), "cursor").value == value
