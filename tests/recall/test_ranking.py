import pytest

from tests.recall.helpers import texts
from watchkeep import InvalidInput, NotFound


def test_nothing_relevant_is_no_hits(embedded):
    assert embedded.recall("anything").hits == []
    embedded.remember("the disk filled up")
    for query in ("chocolate cake", "???", "of"):
        answer = embedded.recall(query)
        assert (answer.hits, answer.degraded) == ([], [])


def test_an_answer_behaves_like_a_list_of_its_hits(mem):
    notes = [mem.remember(text) for text in ("disk full", "disk slow")]
    found, nothing = mem.recall("disk"), mem.recall("cake")
    assert [hit.id for hit in found] == [note.id for note in reversed(notes)]
    assert (len(found), bool(found)) == (2, True)
    assert (len(nothing), bool(nothing), list(nothing), nothing.position) == (0, False, [], found.position)


def test_meaning_finds_what_keywords_miss(embedded):
    embedded.remember("disk full")
    embedded.remember("queries slow")
    assert [(hit.text, hit.why) for hit in embedded.recall("storage").hits] == [("disk full", ["is close in meaning"])]


def test_a_whole_identifier_outranks_its_parts(mem):
    for text in ("host 10.0.0.7 is down", "host 10.0.7.0 is down", "fct_orders is late", "orders and fct are late"):
        mem.remember(text)
    assert texts(mem.recall("10.0.0.7"))[0] == "host 10.0.0.7 is down"
    assert texts(mem.recall("fct_orders"))[0] == "fct_orders is late"


def test_a_long_text_is_found_by_its_last_word(embedded):
    note = embedded.remember("all was quiet " * 4_000 + "zeppelin")
    embedded.remember("all was quiet")
    assert [hit.id for hit in embedded.recall("zeppelin").hits] == [note.id]


def test_confirmed_ranks_above_observed_above_disputed(mem):
    mem.remember("pool limit alpha")
    mem.acting_as("bot", role="agent").remember("pool limit beta")
    mem.annotate(mem.remember("pool limit gamma").id, "disputed")
    mem.annotate(mem.remember("pool limit delta").id, "retracted")
    assert [(hit.status, hit.why[1:]) for hit in mem.recall("pool limit").hits] == [
        ("confirmed", []),
        ("observed", ["observed, not confirmed"]),
        ("disputed", ["disputed"]),
    ]


def test_recency_is_by_occurrence_and_the_future_is_unseen(mem):
    for name, day in (("new", "2026-05-30"), ("old", "2026-02-01"), ("next", "2026-07-01")):
        mem.remember(f"pool {name}", occurred_at=day)
    assert texts(mem.recall("pool")) == ["pool new", "pool old"]
    assert texts(mem.recall("pool", at="2026-02-01")) == ["pool old"]


def test_a_date_in_the_query_picks_that_day(mem):
    for month in (3, 4, 5):
        mem.remember(f"deploy failed, ticket {month}0", occurred_at=f"2026-0{month}-12T10:00")
    assert texts(mem.recall("which deploy failed on 12 March?"))[0] == "deploy failed, ticket 30"
    assert texts(mem.recall("what happened in April")) == ["deploy failed, ticket 40"]
    assert texts(mem.recall("chocolate in April")) == []


def test_years_in_a_text_count_when_they_span_the_query(mem):
    mem.remember("Ana led the team from 2001 to 2009")
    mem.remember("Bob led the team from 2010 to 2019")
    assert texts(mem.recall("who led the team in 2005"))[0].startswith("Ana")


def test_a_mention_of_the_year_does_not_outrank_the_day_asked_about(mem):
    mem.remember("The deploy failed on a full disk", occurred_at="2026-03-04T10:00")
    mem.remember("No deploy has failed so badly in 2026", occurred_at="2026-03-20")
    assert "full disk" in texts(mem.recall("which deploy failed on 4 March"))[0]


def test_a_named_speaker_outranks_a_mention(mem):
    mem.remember("the rollback worked for me", speaker="Ana Ruiz")
    mem.remember("Ana, the rollback worked", speaker="Bob")
    assert mem.recall("what did Ana say of the rollback").hits[0].speaker == "Ana Ruiz"


def test_an_answer_is_found_through_its_question_but_only_in_its_thread(mem):
    mem.remember("Which region hosts the ledger?", thread="a")
    mem.remember("Lunch is here", thread="b")
    mem.remember("Frankfurt, since spring", thread="a")
    hits = mem.recall("ledger region").hits
    assert texts(hits) == ["Which region hosts the ledger?", "Frankfurt, since spring"]
    assert "stands next to notes that match" in hits[1].why


def test_neighbours_count_for_nothing_where_a_thread_is_a_mere_pile(local):
    with local.batch():
        for n in range(120):
            local.remember(f"routine entry item{chr(97 + n % 26)}{chr(97 + n // 26)}", thread="log")
    assert texts(local.recall("itemdb")) == ["routine entry itemdb"]


def test_a_named_entity_brings_its_notes_and_its_neighbours(mem):
    mem.graph.state("service:checkout", "depends_on", "db:orders")
    for text, about in (("restarts weekly", "service:checkout"), ("locks at night", "db:orders"), ("fine", "db:users")):
        mem.remember(text, about=about)
    assert [(hit.text, hit.why) for hit in mem.recall("checkout").hits] == [
        ("restarts weekly", ["is about service:checkout, which the query names"]),
        ("locks at night", ["is about db:orders, next to service:checkout in the graph"]),
    ]


def test_a_second_hop_follows_a_name_in_the_first_hit(mem):
    for text in ("Billing is maintained by Ingrid", "On Fridays Ingrid works from Oslo", "Tom works from Rome"):
        mem.remember(text)
    hits = mem.recall("in which city is the person who maintains billing").hits
    assert texts(hits) == ["Billing is maintained by Ingrid", "On Fridays Ingrid works from Oslo"]
    assert hits[1].why == ["shares a name with a better hit"]
    assert texts(mem.recall("who maintains billing")) == ["Billing is maintained by Ingrid"]


def test_filters(mem):
    mem.remember("pool x", about="db:a", thread="t", speaker="Ana", tags="x", occurred_at="2026-05-01")
    mem.acting_as("bot", role="agent").remember("pool y", about="db:b", tags=["x", "y"], occurred_at="2026-05-02")
    mem.episodes.open("pool z", about="db:c", occurred_at="2026-05-03")
    for only, found in [
        ({}, "xyz"),
        ({"about": ["db:a", "db:b"]}, "xy"),
        ({"kind": "episode"}, "z"),
        ({"kind": ["note"], "source": "system"}, "x"),
        ({"status": "observed"}, "y"),
        ({"author": "bot"}, "y"),
        ({"author": "nobody"}, ""),
        ({"thread": "t"}, "x"),
        ({"speaker": "Ana"}, "x"),
        ({"tags": "x"}, "xy"),
        ({"tags": ["x", "y"]}, "y"),
        ({"since": "2026-05-02", "until": "2026-05-03"}, "y"),
    ]:
        assert "".join(sorted(text[-1] for text in texts(mem.recall("pool", **only)))) == found, only


def test_a_filter_applies_before_the_limit(local):
    with local.batch():
        local.remember("the pool and many other things besides", tags="rare")
        for n in range(30):
            local.remember(f"pool {n}")
    assert len(local.recall("pool", tags="rare", limit=1).hits) == 1


def test_a_filter_that_is_not_understood_is_an_error(mem):
    for bad in ({"kind": "memo"}, {"colour": "red"}, {"limit": 0}, {"since": "2026-02-01", "until": "2026-01-01"}):
        with pytest.raises(InvalidInput, match=next(iter(bad))):
            mem.recall("pool", **bad)
    with pytest.raises(NotFound):
        mem.recall("pool", about="db:nothing")


def test_a_query_that_is_cut_says_so(mem):
    mem.remember("pool")
    assert "first 256" in mem.recall(" ".join(map(str, range(300)))).degraded[0]


def test_a_hub_lends_nothing_to_its_dependants_unless_they_are_hidden(local):
    with local.batch():
        for n in range(120):
            local.graph.put(f"service:s{n}", domain="many" if n else "few")
            local.graph.state(f"service:s{n}", "depends_on", "db:main")
        local.remember("restarts weekly", about="service:s0")
    assert texts(local.recall("main")) == []
    assert texts(local.acting_as("reader", domains=["few"]).recall("main")) == ["restarts weekly"]


def test_alerts_and_missions_do_not_crowd_out_notes(mem):
    mem.remember("when the pool is exhausted, look for a leak")
    mem.dispatch("bot", "pool exhausted")
    for _ in range(12):
        mem.episodes.open("pool exhausted", kind="alert")
    hits = mem.recall("pool exhausted").hits
    assert [hit.kind for hit in hits] == ["note", "episode", "episode", "episode"]
    assert hits[1].why[-1].startswith("9 more alerts")
    assert len(mem.recall("pool exhausted", kind="episode", limit=20).hits) == 12


def test_the_first_person_is_the_user_of_a_chat(mem):
    mem.remember("adopted a beagle over the summer holidays", speaker="user")
    mem.remember("a beagle needs exercise", speaker="assistant")
    queries = ("my beagle", "what did you tell me of the beagle")
    assert [mem.recall(query).hits[0].speaker for query in queries] == ["user", "assistant"]
