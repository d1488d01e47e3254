import pytest

from watchkeep import Forbidden, InvalidInput, NotFound


def ids(listing):
    return [entity.id for entity in listing]


def test_put_changes_only_the_fields_given(mem):
    mem.graph.put("model:orders", name="Orders", aliases=["shop.main.orders"], domain="finance", criticality=0.9)
    before = mem.position()
    entity = mem.graph.put("model:orders", name="All orders")
    assert (entity.type, entity.name, entity.aliases) == ("model", "All orders", ["shop.main.orders"])
    assert (entity.domain, entity.criticality) == ("finance", 0.9)
    assert mem.graph.get("model:orders", known_at=before).entity.name == "Orders"


def test_putting_the_same_again_writes_nothing(mem):
    mem.graph.put("model:orders", name="Orders", domain="finance")
    position = mem.position()
    mem.graph.put("model:orders", name="Orders", domain="finance")
    assert mem.position() == position


@pytest.mark.parametrize("name", ["team:cafe", "CAFÉ CREW", "Cafe\u0301 crew", " the baristas "])
def test_a_name_resolves_whatever_its_case_or_form(mem, name):
    mem.graph.put("team:cafe", name="Café Crew", aliases="The Baristas")
    assert mem.graph.get(name).entity.id == "team:cafe"


def test_two_matches_are_listed_and_none_suggests_near_ones(mem):
    for entity in ("model:orders", "source:orders", "db:db-01"):
        mem.graph.put(entity)
    with pytest.raises(InvalidInput, match="model:orders, source:orders"):
        mem.graph.get("orders")
    with pytest.raises(NotFound, match="did you mean db:db-01"):
        mem.graph.get("db-02")


def test_a_name_that_was_given_up_no_longer_resolves(mem):
    mem.graph.put("team:a", name="Old")
    before = mem.position()
    mem.graph.put("team:a", name="New")
    assert mem.graph.get("old", known_at=before).entity.id == "team:a"
    with pytest.raises(NotFound):
        mem.graph.get("old")


def test_an_unknown_id_makes_a_placeholder_and_an_unknown_name_nothing(mem):
    mem.graph.state("model:a", "depends_on", "source:b")
    assert [(entity.id, entity.placeholder) for entity in mem.graph.entities()] == [
        ("model:a", True),
        ("source:b", True),
    ]
    with pytest.raises(NotFound):
        mem.graph.state("model:c", "depends_on", "nothing")
    assert ids(mem.graph.entities("model")) == ["model:a"]


def test_hidden_and_missing_read_alike_but_a_write_is_forbidden(mem):
    outsider = mem.acting_as("bot", role="agent", domains=["hr"])
    with pytest.raises(NotFound) as missing:
        outsider.graph.get("model:salaries")
    mem.graph.put("model:salaries", domain="finance")
    mem.graph.put("model:salary", domain="finance")
    mem.graph.state("model:salaries", "depends_on", "source:bank")
    with pytest.raises(NotFound) as hidden:
        outsider.graph.get("model:salaries")
    assert str(hidden.value) == str(missing.value)
    assert outsider.graph.entities() == []
    with pytest.raises(Forbidden):
        outsider.graph.state("model:salaries", "size", value=1)


def test_moving_an_entity_takes_its_records_along_even_in_the_past(mem):
    mem.graph.put("model:a", domain="hr")
    mem.graph.state("model:a", "size", value=1)
    before = mem.position()
    reader = mem.acting_as("bot", role="agent", domains=["hr"])
    assert len(reader.graph.facts()) == 1
    mem.acting_as("ops", role="operator", domains=["hr", "finance"]).graph.put("model:a", domain="finance")
    assert reader.graph.facts(known_at=before) == []
    assert [entity.domain for entity in mem.graph.entities(known_at=before)] == ["hr"]


@pytest.mark.parametrize(("held", "old", "new"), [(["hr"], "hr", "finance"), (None, "hr", ""), (None, "", "hr")])
def test_an_operator_moves_entities_only_between_its_own_domains(mem, held, old, new):
    mem.graph.put("model:a", domain=old)
    with pytest.raises(Forbidden):
        mem.acting_as("ops", role="operator", domains=held).graph.put("model:a", domain=new)


def test_linked_ids_share_their_facts_until_the_link_is_undone(mem):
    mem.graph.state("service:pay", "owned_by", "team:a", valid_from="2026-01-01")
    mem.graph.state("service:payments", "owned_by", "team:b", valid_from="2026-02-01")
    mem.graph.link("service:pay", "service:payments")
    linked = mem.position()
    assert [(fact.subject, fact.object) for fact in mem.graph.facts("service:pay")] == [("service:payments", "team:b")]
    mem.graph.unlink("service:payments", "service:pay")
    assert mem.graph.get("service:pay").owner == "team:a"
    assert mem.graph.get("service:pay", known_at=linked).linked == ["service:payments"]


def test_a_link_stays_within_one_domain(mem):
    mem.graph.put("service:a", domain="hr")
    with pytest.raises(InvalidInput, match="one domain"):
        mem.graph.link("service:a", "service:b")


def test_pages_do_not_shift_under_later_writes(mem):
    for name in "bcd":
        mem.graph.put(f"x:{name}")
    first = mem.graph.entities(limit=2)
    mem.graph.put("x:a")
    second = mem.graph.entities(limit=2, cursor=first.cursor)
    assert (ids(first), ids(second), second.cursor) == (["x:b", "x:c"], ["x:d"], None)


@pytest.mark.parametrize("typed", ["xheckout-api", "checkout-apx", "chekcout-api"])
def test_a_typo_anywhere_is_suggested_among_many_names_and_hidden_ones_take_no_place(local, typed):
    with local.batch():
        local.graph.put("service:checkout-api")
        for number in range(130):
            local.graph.put(f"service:d{number}-job")
            local.graph.put(f"service:checkout-api{number}-api", domain="hr")
    with pytest.raises(NotFound, match=r"did you mean service:checkout-api\?"):
        local.acting_as("bot", role="agent", domains=[]).graph.get(typed)
