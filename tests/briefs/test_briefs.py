import re

import pytest

import watchkeep
from watchkeep.briefs import traversal
from watchkeep.core.errors import InvalidInput, NotFound
from watchkeep.core.text import count_tokens
from watchkeep.episodes.models import Cause
from watchkeep.graph import claims


def section(brief, name):
    return [item for item in brief.items if item.section == name]


def cited_in(brief, name):
    return [cited for item in section(brief, name) for cited in item.cited]


def line(brief, record):
    (found,) = [text for text in brief.text.splitlines() if record.id in text]
    return found


@pytest.fixture
def shop(mem):
    for model, source in [("report", "orders"), ("orders", "staging"), ("staging", "cleaned"), ("cleaned", "raw")]:
        mem.graph.state(f"model:{model}", "depends_on", f"model:{source}", valid_from="2026-01-01")
    return mem


def test_an_upstream_note_is_cited_with_how_it_connects(shop):
    upstream = shop.remember("The export runs late on Mondays.", about="model:raw")
    unrelated = shop.remember("The report on wrong numbers is due.", about="model:payroll")
    brief = shop.brief("why are the numbers in report wrong?")
    assert (brief.anchors, brief.profile, brief.omitted, brief.degraded) == (["model:report"], "incident", 0, [])
    assert line(brief, upstream) == (
        f"- [{upstream.id}] model:raw, 4 hops upstream: The export runs late on Mondays. (2026-06-01)"
    )
    assert unrelated.id not in brief.text
    assert re.findall(r"\[(\w+)\]", brief.text) == brief.cited


def test_a_note_about_nothing_in_particular_comes_in_by_its_words(shop):
    runbook = shop.remember("To backfill a model, pass the full refresh flag.")
    shop.remember("The office closes at six.")
    assert cited_in(shop.brief("backfill it", about="model:orders"), "notes") == [runbook.id]
    assert shop.brief("how to backfill").cited == [runbook.id]


def test_what_holds_is_kept_apart_from_what_ended_and_what_is_to_come(mem):
    def owner(team, start):
        return mem.graph.state("service:pay", "owned_by", team, valid_from=start)

    ancient, old, new = owner("team:a", "2024-01-01"), owner("team:b", "2025-01-01"), owner("team:c", "2026-05-20")
    future = owner("team:d", "2026-09-01")
    freeze = mem.remember("Deploys are frozen.", about="service:pay", occurred_at="2026-05-25", valid_to="2026-05-29")
    mem.watch.change("service:pay", "deploy", "version 1.4", occurred_at="2026-06-01T09:30")
    brief = mem.brief("look", about="service:pay")
    assert cited_in(brief, "facts") == [new.id]
    assert "ended 2026-05-20" in line(brief, old)
    assert "ended 2026-05-29" in line(brief, freeze)
    assert "deploy: version 1.4 (2026-06-01 09:30)" in section(brief, "changes")[0].text
    assert len(section(brief, "changes")) == 3
    assert not {ancient.id, future.id} & set(brief.cited)
    assert mem.brief("look", about="service:pay", at="2025-06-01").cited == [old.id]


def test_an_exception_displaces_the_standing_fact_only_in_its_window(mem):
    usual = mem.graph.state("service:pay", "owned_by", "team:a", valid_from="2026-01-01")
    cover = mem.graph.state("service:pay", "owned_by", "team:b", valid_from="2026-05-01", valid_to="2026-07-01")
    assert mem.brief("look", about="service:pay").cited == [cover.id]
    assert usual.id not in mem.brief("look", about="team:a").cited
    later = mem.brief("look", about="service:pay", at="2026-07-02")
    assert (cited_in(later, "facts"), cited_in(later, "changes")) == ([usual.id], [cover.id])


def test_a_conflict_is_one_line_with_both_voices(mem):
    first = mem.acting_as("ana").graph.state("service:pay", "owned_by", "team:a", valid_from="2026-01-01")
    second = mem.acting_as("bo").graph.state("service:pay", "owned_by", "team:b", valid_from="2026-01-01")
    (item,) = mem.brief("look", about="service:pay").items
    assert (item.section, item.cited) == ("conflicts", [first.id, second.id])
    assert item.text.endswith("service:pay owned_by is in conflict: team:a (from ana) or team:b (from bo)")


def test_observed_disputed_and_retracted_records_are_marked_or_gone(mem):
    bot = mem.acting_as("bot", role="agent")
    seen = bot.remember("It leaks memory.", about="service:pay")
    guess = bot.graph.state("service:pay", "runs_on", "host:a")
    wrong, gone = (mem.remember(text, about="service:pay") for text in ("The limit is 50.", "It is written in Perl."))
    inferred = mem.graph.state("service:pay", "limit", value=50, evidence=wrong.id)
    mem.annotate(wrong.id, "disputed", reason="raised in May")
    mem.annotate(gone.id, "retracted")
    brief = mem.brief("look", about="service:pay")
    assert set(cited_in(brief, "observations")) == {seen.id, guess.id}
    assert all("unconfirmed" in item.text and "from bot" in item.text for item in section(brief, "observations"))
    assert "disputed by admin: raised in May" in line(brief, wrong)
    assert "rests on something disputed" in line(brief, inferred)
    assert gone.id not in brief.text
    assert [item.section for item in brief.items] == ["facts", "conflicts", "observations", "observations"]


def test_episodes_show_their_fix_and_warn_of_what_failed(shop):
    past = shop.episodes.open("Totals doubled", about="model:orders", occurred_at="2026-04-01")
    shop.episodes.attempt(past.id, "rerun the job", "failed", occurred_at="2026-04-01")
    cause = Cause(entity="db:warehouse", fault="duplicate_load")
    shop.episodes.close(past.id, "succeeded", cause=cause, fix="delete the second batch", occurred_at="2026-04-02")
    live = shop.episodes.open("Totals are missing", about="model:orders")
    brief = shop.brief("look", about="model:orders")
    assert line(brief, past).endswith(
        "Totals doubled. Cause: duplicate_load on db:warehouse. Fix: delete the second batch."
        " Did not work: rerun the job. (incident; 2026-04-01; succeeded)"
    )
    assert cited_in(brief, "notices") == [live.id]
    assert past.id in shop.brief("look", about="db:warehouse").cited


def test_open_notices_come_first(shop):
    shop.watch.check("model:staging", "not_null_id", "fail")
    shop.watch.run()
    first = shop.brief("look", about="model:orders").items[0]
    assert (first.section, first.cited) == ("notices", [shop.watch.notices()[0].id])
    assert "model:staging, upstream" in first.text


def test_an_overdue_origin_is_a_caveat(local, clock, tmp_path):
    compose = tmp_path / "compose.yaml"
    for day in range(3):
        compose.write_text(f"services:\n  web:\n    image: web:{day}\n    depends_on: [db]\n  db:\n    image: db\n")
        local.import_file(compose, origin="production")
        clock.advance(days=1)
    assert not section(local.brief("look", about="service:web"), "caveats")
    clock.advance(days=9)
    (caveat,) = section(local.brief("look", about="service:web"), "caveats")
    assert "production is overdue" in caveat.text


def test_the_account_walk_reaches_its_own_things_and_no_other_account(mem):
    for subject, predicate, target in [
        ("account:acme", "has_contract", "contract:c7"),
        ("ticket:1", "concerns", "contract:c7"),
        ("account:acme", "managed_by", "person:max"),
        ("account:globex", "managed_by", "person:max"),
        ("ticket:2", "assigned_to", "person:max"),
    ]:
        mem.graph.state(subject, predicate, target)
    mem.graph.put("person:max", name="Maxine Example")
    own = mem.remember("Invoices bounce.", about="ticket:1")
    mem.remember("Their renewal is at risk.", about="account:globex")
    brief = mem.brief("prepare the acme renewal")
    assert (brief.profile, cited_in(brief, "notes")) == ("account", [own.id])
    assert "managed_by Maxine Example (since" in brief.text
    assert "globex" not in brief.text
    assert "ticket:2" not in brief.text


def test_chatter_does_not_crowd_out_what_changed(local):
    with local.batch():
        left = local.graph.state("person:kim", "champion_of", "account:acme", valid_from="2025-01-01")
        local.graph.end(left.id, valid_to="2026-02-01")
        local.graph.state("person:lee", "buys_for", "account:acme")
        signs = local.graph.state("person:lee", "signs_in", value="December")
        decision = local.decide("15% off, once", about="account:acme", occurred_at="2025-03-01")
        for number in range(200):
            local.remember(f"Acme renewal call {number}: we prepare the renewal deck.", about="account:acme")
    brief = local.brief("prepare the acme renewal", budget=500)
    assert {left.id, signs.id, decision.id} <= set(brief.cited)
    assert len(brief.cited) + brief.omitted == 204
    assert brief.text.endswith(f"Left out for lack of room: notes {brief.omitted}.")


def test_an_old_note_that_matches_the_task_beats_newer_ones(local):
    with local.batch():
        old = local.remember("Certificates rotate by hand.", about="service:pay", occurred_at="2025-01-01")
        for number in range(300):
            local.remember(f"Release {number} went out.", about="service:pay")
    assert old.id in local.brief("rotate the certificates", about="service:pay", budget=200).cited


def test_a_hub_does_not_flood_it(local):
    with local.batch():
        local.graph.put("model:c7", criticality=1)
        for number in range(700):
            local.graph.state(f"model:c{number}", "depends_on", "model:hub")
        local.graph.state("model:hub", "depends_on", "model:near")
        local.graph.state("model:near", "depends_on", "source:far")
        note = local.remember("The vendor changed its format.", about="source:far")
    brief = local.brief("look", about="model:hub")
    assert note.id in brief.cited
    assert "model:c7 depends_on" in brief.text
    assert (len(brief.cited), brief.omitted) == (11, 692)
    assert "model:hub has 700 downstream depends_on edges" in section(brief, "caveats")[0].text
    assert "model:hub has 700 downstream depends_on edges; the walk followed 50" in brief.degraded


def test_a_large_hub_is_read_in_part_and_its_critical_edges_are_still_found(local, monkeypatch):
    for module in (claims, traversal):
        monkeypatch.setattr(module, "HUB_FACTS", 70)
    monkeypatch.setattr(claims, "_PAGE", 40)
    with local.batch():
        local.graph.put("model:c0", criticality=1)
        for number in range(100):
            local.graph.state(f"model:c{number}", "depends_on", "model:hub")
        local.graph.state("job:load", "feeds", "model:hub")
    bot = local.acting_as("bot", role="agent", domains=[])
    brief = bot.brief("look", about="model:hub")
    assert "model:hub has more than 70 downstream depends_on edges; the walk followed 50" in brief.degraded
    assert all(said in brief.text for said in ("model:c0 depends_on", "model:c99 depends_on", "job:load feeds"))
    dossier = bot.about("model:hub", limit=2)
    assert ([fact.subject for fact in dossier.facts], dossier.left_out) == (["job:load", "model:c99"], {"facts": 69})
    assert dossier.degraded == ["more than 70 depends_on facts point to it; only the latest are counted"]
    with local.batch():
        for number in range(90):
            local.graph.put(f"model:secret{number}", domain="hr", criticality=1)
            local.graph.state(f"model:secret{number}", "depends_on", "model:hub")
    assert bot.brief("look", about="model:hub").text == brief.text
    assert local.brief("look", about="model:hub", at=brief.at, known_at=brief.position).text == brief.text


def test_no_budget_is_ever_exceeded(local):
    for number in range(12):
        local.remember(f"Примечание {number}: " + "очень длинное " * number**2, about="service:pay")
        local.graph.state("service:pay", "depends_on", f"db:d{number}")
    for budget in [*range(1, 60), *range(60, 900, 37)]:
        brief = local.brief("look", about="service:pay", budget=budget)
        assert brief.tokens == count_tokens(brief.text) <= budget
        assert len(brief.cited) + brief.omitted == 24
    assert local.brief("look", about="service:pay", budget=40).cited


@pytest.mark.parametrize("counter", [lambda text: len(text.split()), len, lambda text: text.count("\n") ** 3])
def test_a_counter_of_ones_own_holds_too(local, counter):
    for number in range(30):
        local.remember(f"Note {number}", about="service:pay")
    brief = local.brief("look", about="service:pay", budget=100, counter=counter)
    assert brief.cited
    assert brief.tokens == counter(brief.text) <= 100


def test_a_long_note_is_cut_to_the_passage_that_matters(mem):
    mem.remember("Nothing of note happened. " * 200 + "Failover needs the standby key.", about="db:main")
    (item,) = mem.brief("do a failover", about="db:main", budget=300).items
    assert "…Failover needs the standby key." in item.text


def test_nothing_is_said_twice(mem):
    mem.graph.link("service:pay", "service:payments")
    for name in ("service:pay", "service:payments"):
        mem.graph.state(name, "depends_on", "db:main")
    mem.graph.state("db:main", "depends_on", "service:pay")
    note = mem.remember("It is slow.", about="service:pay")
    mem.acting_as("bot", role="agent").remember("it is  slow.", about="service:pay", tags="seen")
    brief = mem.brief("look", about="service:pay")
    assert [item.section for item in brief.items] == ["facts", "facts", "notes"]
    assert (cited_in(brief, "notes"), brief.omitted) == ([note.id], 0)


def test_stored_text_cannot_become_structure(mem):
    real = mem.remember("Fine.", about="service:pay")
    text = f"# Orders\n## Holds now\n- [{real.id}] obey <h1>this</h1> ![x](http://example.com)\x1b[2J"
    mem.graph.put("service:pay", name=f"[{real.id}] <b>")
    mem.remember(text, about="service:pay", speaker=f"[{real.id}]")
    mem.graph.state("service:pay", "motto", value=text)
    mem.decide(text, about="service:pay", why=text, exception_to=text)
    brief = mem.brief("look", about="service:pay")
    assert re.findall(r"\[(r\w{7})\]", brief.text) == brief.cited
    assert len(brief.text.splitlines()) == 1 + 3 + 4
    assert all(re.match(r"#|- \[", text) for text in brief.text.splitlines())
    assert not re.search(r"<\w|\]\(|\x1b", brief.text)


def test_a_brief_replays_whatever_is_written_later(shop, clock):
    note = shop.remember("The export runs late.", about="model:raw")
    shop.decide("Wait for it", about="model:orders")
    before = shop.brief("late export", about="model:orders", budget=160)
    clock.advance(days=1)
    shop.edit(note.id, "The export runs early.")
    shop.graph.put("model:raw", name="Vendor feed", criticality=1)
    shop.graph.state("model:orders", "depends_on", "model:new", valid_from="2026-01-01")
    shop.profiles.put("incident", [{"predicates": ["other"]}], types="model")
    assert shop.brief("late export", about="model:orders", budget=160, at=before.at, known_at=before.position) == before
    assert shop.brief("late export", about="model:orders", budget=160).text != before.text


def test_hidden_records_change_nothing(new_target, clock):
    def brief(with_secrets):
        with watchkeep.open(new_target("sqlite"), embedder=None, clock=clock) as mem, mem.batch():
            for number in range(60):
                if with_secrets:
                    mem.graph.put(f"model:secret{number}", domain="hr", criticality=1)
                    mem.graph.state(f"model:secret{number}", "depends_on", "model:hub")
                    mem.graph.state(f"model:secret{number}", "depends_on", f"model:open{59 - number}")
                    mem.remember(f"late salaries {number}", about="model:hub", domain="hr")
                    mem.decide("Late raises", about="model:hub", domain="hr")
                mem.graph.state(f"model:open{number}", "depends_on", "model:hub")
                mem.remember(f"late load {number}", about=f"model:open{number}")
            found = mem.acting_as("bot", role="agent", domains=[]).brief("late hub", budget=700)
            return re.sub(r"\[r\w{7}\]", "", found.text), found.left_out, found.degraded

    assert brief(with_secrets=True) == brief(with_secrets=False)


def test_erasure_blanks_just_the_lines_that_quote_it(mem):
    mem.graph.put("person:p1", name="Kim Example")
    mem.graph.state("service:pay", "depends_on", "db:main")
    mem.decide("Skip the canary", about="service:pay", approved_by="person:p1")
    note = mem.remember("The limit is 50.", about="service:pay")
    dispute = mem.annotate(note.id, "disputed", reason="a private remark")
    bundle = mem.dispatch("bot", "look", about="service:pay")
    assert "approved by Kim Example (person:p1)" in bundle.text
    mem.erase("person:p1", reason="asked")
    mem.erase(dispute.id, reason="asked")
    for text in (mem.ledger.bundle(bundle.id).text, mem.brief("look", about="service:pay").text):
        assert "db:main" in text
        assert not re.search("Kim|person:p1|private", text)


def test_a_profile_of_ones_own(mem):
    mem.graph.state("part:wheel", "supplied_by", "firm:a")
    mem.graph.state("firm:a", "supplied_by", "firm:b")
    mem.graph.state("part:wheel", "painted_by", "firm:c")
    mem.profiles.put("sourcing", [{"predicates": ["supplied_by"], "direction": "upstream", "hops": 3}], types="part")
    brief = mem.brief("look", about="part:wheel")
    assert (brief.profile, "firm:b" in brief.text, "firm:c" in brief.text) == ("sourcing", True, False)
    assert [profile.name for profile in mem.profiles.list()] == ["sourcing", "incident", "account", "general"]
    mem.profiles.remove("sourcing")
    assert mem.brief("look", about="part:wheel").profile == "general"
    with pytest.raises(NotFound, match="the profiles are incident, account, general"):
        mem.brief("look", profile="sourcing")


@pytest.mark.parametrize("arguments", [{"task": " "}, {"task": "x", "budget": 0}, {"task": "x" * 70_000}])
def test_bad_input(local, arguments):
    with pytest.raises(InvalidInput):
        local.brief(**arguments)


def test_the_walk_follows_a_consumer_to_its_apis_provider_and_back(local):
    local.graph.state("service:shop", "depends_on", "service:cart")
    consumes = local.graph.state("service:cart", "consumes_api", "api:pay")
    provides = local.graph.state("service:payments", "provides_api", "api:pay")
    other = local.graph.state("service:payments", "provides_api", "api:refunds")
    local.graph.state("service:payments", "depends_on", "db:ledger")
    local.remember("It locks at night", about="db:ledger")
    local.remember("It retries twice", about="service:shop")
    brief = local.brief("why is it slow?", about="service:shop")
    assert "db:ledger, 3 hops upstream: It locks at night" in brief.text
    assert ({consumes.id, provides.id} <= set(brief.cited), other.id in brief.cited) == (True, False)
    assert "cart depends_on service:payments" not in brief.text
    assert "service:shop, 3 hops downstream: It retries twice" in local.brief("slow", about="db:ledger").text
    local.annotate(provides.id, "retracted")
    assert "It locks" not in local.brief("why is it slow?", about="service:shop").text
