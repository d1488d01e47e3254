import pytest

from tests.support.stores import populate
from watchkeep import NotFound


def test_history_shows_every_version_and_verdict_from_any_of_them(mem):
    first = mem.remember("The limit is 50")
    position = mem.position()
    second = mem.edit(first.id, "The limit is 80")
    mem.annotate(second.id, "disputed", reason="it is 90")
    assert mem.history(first.id) == list(mem.history(second.id))
    assert [(entry.status, entry.text) for entry in mem.history(first.id)] == [
        ("replaced", "The limit is 50"),
        ("disputed", "The limit is 80"),
        ("confirmed", f"replaced {first.id} by {second.id}"),
        ("confirmed", f"disputed {second.id}: it is 90"),
    ]
    assert [entry.status for entry in mem.history(first.id, known_at=position)] == ["confirmed"]


def test_an_entitys_history_tells_what_happened_to_it(mem):
    records = populate(mem)
    texts = [entry.text for entry in mem.history("Orders")]
    assert texts[0] == 'set name="Orders", domain="shop"'
    assert "db:orders pool_size 50, from 2026-01-01" in texts
    assert f"ended {records.fact.id} at 2027-01-01" in texts
    assert "cause: db:orders; fault: leak; fix: Restart it" in texts


def test_why_walks_both_ways(mem):
    note = mem.remember("The contract says 15%")
    fact = mem.graph.state("contract:c7", "discount", value=0.15, evidence=note.id)
    price = mem.graph.state("contract:c7", "price", value=85, evidence=fact.id)
    assert [(step.id, step.hops, step.through) for step in mem.why(note.id).derived] == [
        (fact.id, 1, note.id),
        (price.id, 2, fact.id),
    ]
    assert [step.id for step in mem.why(price.id).sources] == [fact.id, note.id]


def test_nothing_hidden_shows_or_is_passed_through(mem):
    note = mem.remember("An open note", about="db:open")
    hidden = mem.graph.state(mem.graph.put("db:payroll", domain="people").id, "size", value=1, evidence=note.id)
    mem.graph.state("db:open", "size", value=2, evidence=hidden.id)
    mem.acting_as("hr", role="operator", domains=["people"]).annotate(note.id, "disputed", reason="private reason")
    mem.hold(note.id, reason="confidential case")
    outsider = mem.acting_as("bot", role="agent", domains=[])
    assert outsider.why(note.id).derived == []
    assert [(entry.id, entry.status) for entry in outsider.history(note.id)] == [(note.id, "disputed")]
    for target in hidden.id, "db:payroll":
        with pytest.raises(NotFound):
            outsider.history(target)
    restricted = mem.acting_as("olga", role="operator", domains=[]).status()
    assert (restricted.records, restricted.last_write) == ({}, None)
    assert mem.status().last_write is not None


def test_status_counts_the_log_and_gathers_each_features_figures(mem):
    populate(mem)
    signed = mem.ledger.checkpoint().size
    mem.remember("not yet signed")
    status = mem.status()
    assert (status.signed, status.records["episode"], sum(status.records.values())) == (signed, 2, status.position)
    assert status.sections["ingestion lag"]


def test_why_on_the_command_line(cli):
    note = cli("remember", "The contract\n# says 15%", "--json").json()["id"]
    fact = cli("graph", "state", "contract:c7", "discount", "--value", "0.15", "--evidence", note, "--json").json()[
        "id"
    ]
    shown = cli("why", fact).out
    assert "The contract # says 15%" in shown.partition("It came from:")[2]


def test_status_counts_stay_right_after_writes_an_undone_batch_and_a_look_at_the_past(local):
    local.remember("one")
    then = local.status()
    with pytest.raises(KeyError), local.batch():
        local.remember("undone")
        assert local.status().records["note"] == 2
        raise KeyError
    local.graph.state("db:orders", "size", value=1)
    now = local.status()
    assert (now.records["note"], now.records["fact"], sum(now.records.values())) == (1, 1, now.position)
    assert local.status(known_at=then.position).records == then.records
    assert local.status().records == now.records
