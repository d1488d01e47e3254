import pytest

from watchkeep.core.errors import Forbidden, InvalidInput
from watchkeep.review.api import promote_in_background

CLAIM = "The pool leaks on restart."


@pytest.fixture
def agents(mem):
    return [mem.acting_as(name, role="agent") for name in ("ada", "bea", "cy")]


def test_nothing_is_promoted_until_there_is_a_policy(mem, agents):
    note, _ = (agent.remember(CLAIM, about="db:main") for agent in agents[:2])
    assert mem.promotion.run().promoted == []
    assert mem.review()[0].reasons == ["ada and bea agree"]
    assert mem.promotion.set(3).promoted == []
    agents[2].remember(CLAIM.upper().rstrip("."), about="db:main")
    assert mem.promotion.run().promoted == [note.id]
    assert (mem.note(note.id).status, mem.promotion.run().promoted) == ("confirmed", [])
    assert mem.promotion.set(None).authors is mem.promotion.get().authors is None


def test_facts_are_promoted_unless_they_contradict_a_confirmed_one(mem, agents):
    mem.graph.state("db:main", "owned_by", "team:a", valid_from="2026-01-01")
    for agent in agents:
        agent.graph.state("db:main", "owned_by", "team:b")
        agent.graph.state("db:main", "size", value=agent.whoami().name)
        agent.graph.state("db:main", "engine", value="postgres")
    assert len(mem.promotion.set(2).promoted) == 1
    assert [fact.said() for fact in mem.graph.facts()] == ["team:a", "postgres"]
    assert len(mem.review()) == 4


def test_facts_that_end_at_different_times_do_not_agree(mem, agents):
    agents[0].graph.state("contract:c7", "discount", value=0.15)
    agents[1].graph.state("contract:c7", "discount", value=0.15, valid_to="2026-07-01")
    assert mem.promotion.set(2).promoted == []


@pytest.mark.parametrize("repeat", ["remember", "write_back"])
def test_an_echo_counts_for_nothing(mem, agents, repeat):
    agents[0].remember(CLAIM, about="db:main")
    bundle = mem.dispatch("bea", "look", about="db:main")
    if repeat == "remember":
        agents[1].remember(CLAIM, about="db:main")
    else:
        agents[1].write_back("Looked", bundle=bundle.id, learned=[CLAIM])
    assert mem.promotion.set(2).promoted == []
    (item,) = mem.review("observation")
    assert (item.authors, item.echoes) == (["ada"], ["bea"])


def test_being_told_afterwards_is_no_echo(mem, agents):
    note, _ = (agent.remember(CLAIM, about="db:main") for agent in agents[:2])
    mem.dispatch("bea", "look", about="db:main")
    assert mem.promotion.set(2).promoted == [note.id]


def test_a_retracted_claim_cannot_come_back_through_those_who_were_told_it(mem, agents):
    source = mem.remember(f"Beware. {CLAIM} Restart twice.", about="db:main")
    for name in ("ada", "bea"):
        mem.dispatch(name, "look", about="db:main")
    mem.annotate(source.id, "retracted")
    for agent in agents[:2]:
        agent.remember(CLAIM, about="db:main")
    assert mem.promotion.set(2).promoted == []


def test_one_caller_under_two_names_is_one_author(mem, agents):
    for name in ("one", "two"):
        agents[0].acting_as(name).remember(CLAIM, about="db:main")
    assert mem.promotion.set(2).promoted == []


def test_the_background_loop_applies_the_policy(local):
    local.promotion.set(2)
    notes = [local.acting_as(name, role="agent").remember(CLAIM) for name in ("ada", "bea")]
    promote_in_background(local._transport.session)
    assert local.note(notes[0].id).status == "confirmed"


def test_only_an_admin_sets_it_and_one_author_is_no_agreement(mem):
    with pytest.raises(InvalidInput):
        mem.promotion.set(1)
    with pytest.raises(Forbidden):
        mem.acting_as("ops", role="operator").promotion.set(2)
