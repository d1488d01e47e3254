"""An incident whose entities were corrected goes by the new ones, for those who may see them."""

import pytest

from watchkeep import Cause


@pytest.fixture
def incident(local):
    local.graph.put("db:payroll", domain="hr")
    opened = local.episodes.open("Queries time out", about="db:orders")
    tried = local.episodes.attempt(opened.id, "Restart", "worked").attempts[0]
    local.episodes.close(opened.id, "succeeded", cause=Cause(fault="leak"), fix="Roll back")
    reason = "it was the payroll database"
    local.episodes.reclassify(opened.id, reason=reason, about="db:payroll", fix="Wait", attempts={tried.id: "failed"})
    return opened.id


def found_under(memory, entity, incident):
    return {
        incident in [one.id for one in memory.episodes.find(about=entity)],
        incident in [one.id for one in memory.about(entity).episodes],
        incident in [hit.id for hit in memory.recall("queries time out", about=entity)],
        incident in memory.brief("Why do queries time out?", entity).text,
    }


def all_that_is_said(memory, incident):
    answers = [memory.episodes.get(incident), memory.recall("queries time out"), memory.why(incident)]
    answers += [memory.brief("Queries time out", "db:orders"), memory.diagnose("Queries time out")]
    answers += [memory.about("db:orders"), *memory.history(incident)]
    return " ".join(answer.model_dump_json() for answer in answers)


def test_it_is_listed_recalled_and_briefed_under_the_new_entities_alone(local, incident):
    assert found_under(local, "db:payroll", incident) == {True}
    assert found_under(local, "db:orders", incident) == {False}
    assert local.recall("queries time out").hits[0].about == ["db:payroll"]
    before = local.whoami().position
    local.episodes.reclassify(incident, reason="no, it was not", about="db:orders")
    assert found_under(local, "db:orders", incident) == {True}
    assert found_under(local.as_of(known_at=before), "db:orders", incident) == {False}


def test_it_moves_to_another_customers_brief_and_review(local):
    local.graph.put("account:globex")
    incident = local.episodes.open("Queries time out", about="account:acme").id
    local.episodes.reclassify(incident, reason="misfiled", about="account:globex")
    assert found_under(local, "account:globex", incident) == {True}
    assert found_under(local, "account:acme", incident) == {False}
    assert [item.records[0].about for item in local.review(about="account:globex")] == [["account:globex"]]
    assert local.review(about="account:acme") == []


def test_a_hidden_new_entity_does_not_show(local, incident):
    assert "payroll" in all_that_is_said(local, incident)
    outsider = local.acting_as("sam", role="operator", domains=["shop"])
    assert "payroll" not in all_that_is_said(outsider, incident)
    assert found_under(outsider, "db:orders", incident) == {True}


def test_nothing_of_a_new_entity_outlives_its_erasure(local, incident):
    bundle = local.dispatch("bot", "Why do queries time out?", domains=["hr"])
    assert "payroll" in bundle.text and "payroll" in all_that_is_said(local, incident)
    local.erase("db:payroll", reason="asked")
    assert "payroll" not in all_that_is_said(local, incident) + local.ledger.bundle(bundle.id).text
    assert local.episodes.get(incident).episode.fix == "Wait"
