from datetime import UTC, datetime
from itertools import permutations

import pytest

from watchkeep import Conflict, Forbidden, InvalidInput


def day(month, number=1):
    return datetime(2026, month, number, tzinfo=UTC)


def owners(mem, at=None, **options):
    return [fact.object for fact in mem.graph.facts("model:a", "owned_by", at=at, **options)]


def own(mem, team, start, end=None):
    return mem.graph.state("model:a", "owned_by", f"team:{team}", valid_from=start, valid_to=end)


def test_windows_are_half_open(mem):
    mem.graph.state("contract:c", "discount", value=0.15, valid_from=day(3), valid_to=day(5))
    assert [len(mem.graph.facts(at=at)) for at in (day(2, 28), day(3), day(4, 30), day(5))] == [0, 1, 1, 0]


@pytest.mark.parametrize("order", list(permutations([1, 3, 5])))
def test_the_latest_start_holds_in_whatever_order_facts_arrive(local, order):
    for month in order:
        own(local, month, day(month))
    assert [owners(local, day(month)) for month in (2, 3, 6)] == [["team:1"], ["team:3"], ["team:5"]]
    assert local.graph.facts(at=day(2))[0].valid_to == day(3)


def test_an_exception_wins_inside_its_window_and_the_later_of_two(mem):
    own(mem, "usual", day(1))
    own(mem, "later", day(3), day(4))
    own(mem, "cover", day(2), day(5))
    assert [owners(mem, day(month))[0] for month in (2, 3, 4, 5)] == [
        "team:cover",
        "team:later",
        "team:cover",
        "team:usual",
    ]


def test_an_author_corrects_itself_but_two_authors_conflict(mem):
    own(mem, "typo", day(1), day(9))
    own(mem, "a", day(1))
    assert owners(mem) == ["team:a"]
    own(mem.acting_as("other"), "b", day(1))
    assert [(fact.object, fact.conflict) for fact in mem.graph.facts()] == [("team:a", True), ("team:b", True)]


def test_ending_revives_nothing_but_retracting_does(mem):
    own(mem, "old", day(1))
    new = own(mem, "new", day(2))
    before = mem.position()
    assert mem.graph.end(new.id, valid_to=day(3)).valid_to == day(3)
    assert (owners(mem), owners(mem, known_at=before)) == ([], ["team:new"])
    with pytest.raises(Conflict, match="already ends"):
        mem.graph.end(new.id, valid_to=day(4))
    mem.annotate(new.id, "retracted")
    assert owners(mem) == ["team:old"]


def test_asking_by_object_respects_the_subjects_timeline(mem):
    own(mem, "old", day(1))
    own(mem, "new", day(2))
    assert mem.graph.facts(object="team:old") == []
    assert len(mem.graph.facts(object="team:old", history=True)) == 1


def test_an_observation_is_kept_apart_until_it_is_promoted(mem):
    bot = mem.acting_as("bot", role="agent")
    confirmed, seen = own(mem, "a", day(1)), own(bot, "b", day(2))
    assert (owners(mem), owners(mem, observed=True)) == (["team:a"], ["team:a", "team:b"])
    for call in (
        lambda: bot.graph.end(confirmed.id),
        lambda: bot.annotate(confirmed.id, "retracted"),
        lambda: bot.annotate(seen.id, "confirmed"),
    ):
        with pytest.raises(Forbidden):
            call()
    mem.annotate(seen.id, "confirmed")
    assert owners(mem) == ["team:b"]


def test_only_confirmed_undoes_retracted(mem):
    fact = own(mem, "a", day(1))
    seen = []
    for verdict in ("disputed", "retracted", "disputed", "confirmed"):
        mem.annotate(fact.id, verdict)
        seen.append([found.status for found in mem.graph.facts()])
    assert seen == [["disputed"], [], [], ["confirmed"]]


def test_a_declaration_follows_known_at(mem):
    for month in (1, 2):
        mem.graph.state("contract:c", "tier", value=month, valid_from=day(month))
    before = mem.position()
    mem.graph.declare("tier", single=True)
    assert [[fact.value for fact in mem.graph.facts(known_at=known)] for known in (before, None)] == [[1, 2], [2]]


@pytest.mark.parametrize("value", [0, False, "", "text", [1, {"a": None}]])
def test_any_json_value_comes_back(mem, value):
    mem.graph.state("x:a", "has", value=value)
    assert mem.graph.facts()[0].value == value


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either an object or a value"),
        ({"object": "x:b", "value": 1}, "not both"),
        ({"value": float("nan")}, "not a JSON value"),
        ({"value": 1, "valid_from": "2026-02-01", "valid_to": "2026-01-01"}, "must be after"),
        ({"value": 1, "valid_from": "01/02/2026"}, "not a time"),
        ({"value": 1, "valid_form": "2026-01-01"}, "valid_form: not understood"),
        ({"object": "x:" + "b" * 600}, "512 characters"),
    ],
)
def test_a_bad_fact_is_named_and_leaves_no_placeholder(mem, arguments, message):
    with pytest.raises(InvalidInput, match=message):
        mem.graph.state("x:a", "has", **arguments)
    assert mem.graph.entities() == []


def test_a_walk_goes_both_ways_survives_cycles_and_says_when_it_is_cut(mem):
    for step in range(5):
        mem.graph.state(f"m:{step}", "depends_on", f"m:{(step + 1) % 5}")
    up = mem.graph.walk("m:0")
    assert ([(step.entity, step.hops) for step in up], up.cut) == ([("m:1", 1), ("m:2", 2), ("m:3", 3)], True)
    down = mem.graph.walk("m:0", direction="downstream", hops=4)
    assert ([step.entity for step in down], down.cut, down.degraded) == (["m:4", "m:3", "m:2", "m:1"], False, [])
    assert mem.graph.walk("m:0", limit=1).degraded == ["the walk was cut at 1 entity"]


def test_a_walk_does_not_pass_through_hidden_entities(mem):
    mem.graph.put("m:secret", domain="hr")
    mem.graph.state("m:a", "depends_on", "m:secret")
    mem.graph.state("m:secret", "depends_on", "m:b")
    mem.graph.put("m:a")
    seen = mem.acting_as("bot", role="agent", domains=[]).graph.walk("m:a", hops=1)
    assert (list(seen), seen.cut) == ([], False)


def test_a_walk_reads_a_hub_in_pages_and_still_applies_timelines(local, monkeypatch):
    monkeypatch.setattr("watchkeep.graph.claims._PAGE", 2)
    for number in range(5):
        local.graph.state(f"m:{number}", "owned_by", "team:old", valid_from="2020-01-01")
    local.graph.state("m:1", "owned_by", "team:new", valid_from="2021-01-01")

    def reached(start, **options):
        return [step.entity for step in local.graph.walk(start, predicates="owned_by", **options)]

    assert reached("team:old", direction="downstream") == ["m:0", "m:2", "m:3", "m:4"]
    assert reached("team:old", direction="downstream", limit=3) == ["m:0", "m:2", "m:3"]
    assert reached("m:1") == ["team:new"]


def test_a_hub_is_read_a_page_at_a_time_in_the_order_of_the_log(local, monkeypatch):
    monkeypatch.setattr("watchkeep.graph.queries._AT_ONCE", 40)
    monkeypatch.setattr("watchkeep.graph.claims._PAGE", 25)
    with local.batch():
        stated = [local.graph.state(f"job:j{n}", "reads" if n % 3 else "depends_on", "db:hub") for n in range(120)]
    assert local.graph.facts(object="db:hub") == local.graph.facts() == stated
    assert local.graph.facts("job:j7", object="db:hub") == [stated[7]]
    walk = local.graph.walk("db:hub", direction="downstream", predicates=["reads", "depends_on"], limit=90)
    assert ([step.fact for step in walk], walk.cut) == ([fact.id for fact in stated[:90]], True)


def test_what_a_restricted_operator_states_of_a_shared_entity_stays_in_its_domain(local):
    hr, eng = (local.acting_as(name, role="operator", domains=[name]) for name in ("hr", "eng"))
    hr.graph.state("service:pay", "layoffs", value="team cut in May")
    hr.graph.state("service:pay", "affected_by", "plan:team-cut")
    hr.graph.state("service:pay", "depends_on", "db:main")
    assert len(hr.graph.facts()) == 3
    assert [fact.said() for fact in eng.graph.facts()] == ["db:main"]
    assert [entity.id for entity in eng.graph.entities()] == ["db:main", "service:pay"]
