"""No caveat, suggestion or error of a brief, the review queue or a mission names what its reader may not see."""

from functools import partial

import pytest

from watchkeep import WatchkeepError

SECRET = "zebra"
"""It stands in every name and text of the domain hr."""


@pytest.fixture
def eng(local):
    local.graph.put(f"db:{SECRET}-payroll", name=f"Payroll {SECRET}", aliases=["payroll"], domain="hr")
    local.graph.put("service:shop")
    return local.acting_as("erin", role="operator", domains=["eng"])


def said(*calls):
    """Each call's whole result, or its error."""
    texts = []
    for call in calls:
        try:
            texts.append(call().model_dump_json())
        except WatchkeepError as error:
            texts.append(str(error))
    return [text for text in texts if SECRET in text.lower()]


def make_a_hub(local, hub):
    with local.batch():
        local.graph.state("service:shop", "depends_on", hub)
        for number in range(60):
            local.graph.state(hub, "depends_on", f"db:part-{number}")


def test_briefs_and_look_ups(local, eng):
    make_a_hub(local, f"db:{SECRET}-payroll")
    local.graph.state("service:shop", "consumes_api", "api:pay")
    local.graph.state(f"db:{SECRET}-payroll", "provides_api", "api:pay")
    local.graph.link("service:shop", local.graph.put(f"service:{SECRET}").id)
    local.graph.put(f"service:{SECRET}", domain="hr")
    note = local.remember("It is slow on Mondays", about="service:shop")
    local.watch.change(f"service:{SECRET}", "schema", summary=f"{SECRET} changed")
    local.acting_as("hana", role="operator", domains=["hr"]).annotate(note.id, "disputed", reason=SECRET)
    assert said(partial(local.brief, "why is shop slow?"))
    for reader in (eng, local.acting_as("bot", role="agent", domains=["eng"])):
        for name in ("service:shop", "api:pay", "db:part-1", "payroll", "payrol", "db:payroll", "db:zebr-payroll"):
            assert not said(
                partial(reader.brief, "why is payroll slow?", about=name),
                partial(reader.brief, f"why is {name} slow?", budget=20),
                partial(reader.about, name, limit=1),
                partial(reader.tools.call, "look_up", {"entity": name}),
                partial(reader.tools.call, "brief", {"task": "slow", "about": [name]}),
                partial(reader.review, about=name),
                partial(reader.dispatch, "bot", "look", about=name),
                reader.boot,
            )


def test_the_queue_and_its_conflicts(local, eng):
    hana = local.acting_as(f"{SECRET}-boss", role="operator", domains=["hr"])
    old, new = (local.remember(f"The pool limit is {limit}", about="service:shop") for limit in (50, 80))
    hana.remember(f"The pool limit is {SECRET}", about="service:shop")
    hana.annotate(old.id, "disputed", reason=SECRET)
    hana.dispatch(f"{SECRET}-bot", SECRET, about=["service:shop", "payroll"], domains=["hr"])
    incident = local.episodes.open("The shop is down", about="service:shop")
    hana.settle(incident.id, "explain", entity="payroll", fault=f"{SECRET}_fault")
    assert said(local.review)
    assert not said(
        eng.review,
        partial(eng.spread, old.id),
        partial(eng.ledger.told, old.id),
        partial(eng.settle, old.id, "confirm", seen=1),
        partial(eng.settle, incident.id, "explain", entity="service:shop", fault="overload"),
        partial(eng.settle, new.id, "keep", seen=1),
        partial(eng.annotate, new.id, "retracted"),
    )


def test_a_bundles_caveats(local, eng):
    make_a_hub(local, f"db:{SECRET}-payroll")
    worker = local.acting_as("bot", role="worker", domains=[])
    without = local.dispatch("bot", "look", about=["service:shop", "payroll"])
    assert not said(partial(worker.missions.fetch, without.id), partial(worker.missions.supplement, without.id, "more"))
    # No line fits, so only a caveat names the hub.
    wide = local.dispatch("other", "look", about="service:shop", domains=["hr"], budget=8)
    assert (wide.cited, SECRET in wide.caveats[0]) == ([], True)
    for read in (eng.ledger.bundle, eng.ledger.mission, eng.ledger.diff, eng.ledger.receipt, eng.missions.fetch):
        assert not said(partial(read, wide.id))


def test_what_has_changed_since_a_bundle(local, eng):
    note = local.remember("It is slow on Mondays", about="service:shop")
    bundle = local.dispatch("bot", "look", about="service:shop", domains=["hr"])
    local.acting_as("hana", role="operator", domains=["hr"]).annotate(note.id, "disputed", reason=SECRET)
    assert said(partial(local.acting_as("bot", role="worker", domains=[]).missions.fetch, bundle.id))
    for reader in (eng, local.acting_as("bot", role="agent", domains=["eng"])):
        assert [change.became for change in reader.missions.fetch(bundle.id).changes] == ["disputed"]
        assert not said(partial(reader.missions.fetch, bundle.id), partial(reader.ledger.diff, bundle.id))


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("look_up", {"entity": "payroll"}),
        ("brief", {"task": "Is payroll up?"}),
        ("brief", {"task": "look", "about": ["db:front"], "budget": 50}),
    ],
)
def test_an_answer_that_names_an_entity_and_cites_nothing_of_it(local, eng, tool, arguments):
    for number in range(12):
        local.remember(f"Note {number}", about="db:front")
    local.graph.state("db:front", "depends_on", "service:shop")
    make_a_hub(local, local.graph.put(f"db:the {SECRET} hub", domain="hr").id)
    assert said(partial(local.acting_as("bot", role="agent").tools.call, tool, arguments))
    assert not said(partial(eng.ledger.knew, "bot"))
