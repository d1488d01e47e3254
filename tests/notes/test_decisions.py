import pytest

from watchkeep.core.errors import InvalidInput

DISCOUNT = {"subject": "contract:c7", "predicate": "discount", "value": 0.15, "valid_to": "2026-05-01"}


def test_a_decision_makes_its_facts_and_why_leads_back(mem):
    evidence = mem.remember("They lost a day to our outage.", about="account:acme")
    decision = mem.decide(
        "15% off, once",
        about="account:acme",
        why="the outage",
        approved_by="Finance",
        exception_to="the 5% cap",
        facts=[DISCOUNT],
        evidence=evidence.id,
        occurred_at="2026-03-01",
    )
    assert (decision.about, decision.decided_by) == (["account:acme", "contract:c7"], "admin")
    (fact,) = mem.graph.facts("contract:c7", at="2026-03-01")
    assert (fact.id, fact.evidence, decision.evidence) == (decision.facts[0].id, [decision.id], [evidence.id])
    why = mem.why(fact.id).model_dump_json()
    assert decision.id in why
    assert evidence.id in why
    assert mem.decisions("contract:c7") == [decision]
    assert "It expired on 2026-05-01" in mem.brief("renew", about="account:acme").text


def test_a_bad_fact_leaves_no_decision(mem):
    before = mem.position()
    with pytest.raises(InvalidInput, match="valid_to"):
        mem.decide("15% off", facts=[DISCOUNT])
    assert mem.position() == before


def test_was_this_granted_before(mem):
    first = mem.decide("Waive the fee", about="account:acme", why="a competitor undercut us", occurred_at="2026-01-01")
    second = mem.decide("Extend the trial", about="account:globex", occurred_at="2026-02-01")
    assert mem.decisions() == [second, first]
    assert mem.decisions(at="2026-01-15") == [first]
    assert mem.decisions(like="undercut by a competitor") == [first]
    assert mem.decisions("account:globex", like="competitor") == []
    mem.annotate(first.id, "retracted")
    assert mem.decisions() == [second]


def test_a_decisions_domain_covers_its_facts(mem):
    mem.graph.put("contract:c7")
    mem.decide("15% off", facts=[DISCOUNT], domain="sales", occurred_at="2026-03-01")
    outsider = mem.acting_as("bot", role="agent", domains=[])
    assert (outsider.decisions(), outsider.graph.facts(history=True)) == ([], [])


def test_an_agents_decision_is_settled_with_its_facts(mem):
    decision = mem.acting_as("bot", role="agent").decide("15% off", facts=[DISCOUNT | {"valid_to": None}])
    assert (decision.status, mem.graph.facts()) == ("observed", [])
    mem.settle(decision.id, "confirm")
    assert ([fact.id for fact in mem.graph.facts()], mem.review()) == ([decision.facts[0].id], [])
    mem.settle(decision.id, "retract")
    assert mem.graph.facts(observed=True) == []
