"""What the features do for the console's sake, through the API alone."""

import pytest

import watchkeep
from watchkeep import Cause, Conflict, Forbidden, NotFound


def test_entities_are_found_by_a_part_a_text_or_a_slip(mem):
    for entity in ("source:orders", "model:fct_orders", "service:foo", "model:fctxorders"):
        mem.graph.put(entity)
    mem.graph.put("account:7", name="Müller GmbH")
    mem.graph.put("table:secret_orders", domain="hr")
    mem.graph.put("table:plain")
    before = mem.position()
    mem.graph.put("table:plain", aliases="orderly")
    graph = mem.acting_as("sam", role="operator", domains=[]).graph

    def ids(found):
        return [entity.id for entity in found]

    assert ids(graph.entities(matching="T_ORD")) == ["model:fct_orders"]
    assert (
        ids(graph.entities(matching="ord sour")) == ids(graph.entities("source", matching="rder")) == ["source:orders"]
    )
    assert ids(graph.entities(matching="mull")) == ["account:7"]
    assert ids(graph.entities(matching="secret")) == ids(graph.entities(matching="%")) == []
    assert ids(graph.entities(matching="orderly", known_at=before)) == []
    assert ids(graph.entities(named_in="p99 of foo is high, says secret_orders")) == ["service:foo"]
    assert [graph.near(name)[0].id for name in ("Source:Orders", "source:ordres", "db:orders")] == ["source:orders"] * 3
    assert graph.near("source:orders") == graph.near("service:bar") == []
    assert "table:secret_orders" not in ids(graph.near("table:secret_order"))


def test_an_incidents_entities_and_attempts_are_corrected(mem, clock):
    episodes, restricted = mem.episodes, mem.acting_as("sam", role="operator", domains=[]).episodes
    incident = episodes.attempt(episodes.open("Slow", about="db:wrong").id, "Restart", "worked")
    episodes.close(incident.id, "succeeded", cause=Cause(fault="leak"))
    before, attempts = mem.position(), {incident.attempts[0].id: "failed"}
    corrected = episodes.reclassify(incident.id, reason="misread", about="db:right", attempts=attempts, seen=before)
    assert (corrected.about, corrected.cause.fault) == (["db:right"], "leak")
    assert [(one.action, one.result) for one in corrected.attempts] == [("Restart", "failed")]
    assert (len(episodes.find(about="db:right")), len(episodes.find(about="db:wrong"))) == (1, 0)
    assert episodes.find(about="db:wrong", known_at=before)[0].attempts[0].result == "worked"
    with pytest.raises(Conflict, match="was corrected by"):
        episodes.reclassify(incident.id, reason="late", fix="Wait", seen=before)

    episodes.reclassify(incident.id, reason="private", about=mem.graph.put("db:pay", domain="hr").id)
    assert restricted.get(incident.id).episode.about == ["db:right"]
    mem.erase(incident.id, reason="asked")
    assert not {"misread", "Restart"} & {word for one in mem.history(incident.id) for word in one.text.split()}


def test_restoring_puts_a_record_back_as_it_stood(local):
    bot = local.acting_as("bot", role="agent")
    observed, disputed = bot.remember("The disk is full"), local.remember("The disk is new")
    local.annotate(disputed.id, "disputed")
    for note in (observed, disputed):
        local.annotate(note.id, "retracted")
        with pytest.raises(Forbidden):
            bot.annotate(note.id, "restored")
        local.annotate(note.id, "restored")
    assert {hit.id: hit.status for hit in local.recall("disk").hits} == {
        observed.id: "observed",
        disputed.id: "disputed",
    }
    assert {item.kind for item in local.review()} == {"observation", "dispute"}
    with pytest.raises(Conflict, match="not retracted"):
        local.annotate(observed.id, "restored")


def test_a_policy_keeps_its_limit_and_can_be_removed(local):
    watch, defaults = local.watch, list(local.watch.policies())
    watch.policy("fix", "auto", domain="finanse", per_hour=1)
    assert watch.policy("fix", "ask", domain="finanse").per_hour == 1
    local.graph.put("db:books", domain="finance")
    with pytest.raises(NotFound, match="did you mean finance"):
        watch.policy("fix", "auto", domain="finanse", new_domain=False)
    watch.unpolicy("fix", domain="finanse")
    assert list(watch.policies()) == defaults
    with pytest.raises(NotFound):
        watch.unpolicy("fix")


def test_deliveries_by_agent_and_period(mem, clock):
    mem.remember("The limit is 10", about="db:orders")
    began, first = clock.now, mem.dispatch("ann", "Look at it", about="db:orders")
    clock.advance(days=1)
    second, other = mem.dispatch("ann", "Look again"), mem.dispatch("bob", "Mend it")
    hidden = mem.dispatch("ann", "Pay", about=mem.graph.put("db:pay", domain="hr").id, domains="hr")
    ledger = mem.acting_as("sam", role="operator", domains=[]).ledger

    def ids(*agent, **period):
        return [one.id for one in ledger.deliveries(*agent, **period)]

    assert ids() == [other.id, second.id, first.id] and mem.ledger.deliveries("ann")[0].id == hidden.id
    assert (ids("ann", since=clock.now), ids("nobody")) == ([second.id], [])
    assert ids(until=clock.now) == ids(at=began) == [first.id]
    assert [one.task for one in ledger.missions(at=began)] == ["Look at it"]
    pack = ledger.report(since=began, agent="bob")
    checked = watchkeep.check_receipt(pack.text, pack.key)
    assert {one.id for one in (checked.record, *checked.others)} == {other.id, other.mission}
