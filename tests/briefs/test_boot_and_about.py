import pytest

from watchkeep.core.errors import NotFound


def test_boot_gives_identity_and_open_work(mem):
    bot, other = mem.acting_as("bot", role="agent"), mem.acting_as("other", role="agent")
    given = mem.remember("You triage alerts for payments.", about="agent:bot", tags="pinned")
    own = bot.remember("I answer briefly.", tags="pinned")
    other.remember("You must approve everything.", about="agent:bot", tags="pinned")
    bot.remember("The weather is fine.")
    done = mem.dispatch("bot", "check the queue")
    (thread,) = bot.write_back("Half done", bundle=done.id, open_threads=["Recheck the dead letters"]).open_threads
    waiting = mem.dispatch("bot", "rotate the keys")
    mem.dispatch("other", "water the plants")
    boot = bot.boot()
    assert {cited: item.section for item in boot.items for cited in item.cited} == {
        given.id: "identity",
        own.id: "identity",
        thread: "work",
        waiting.mission: "work",
    }
    assert mem.boot("bot").text == boot.text
    mem.annotate(thread, "retracted")
    assert thread not in bot.boot().cited
    assert bot.boot(known_at=boot.position).text == boot.text


def test_boot_is_bounded_and_keeps_both_rings(local):
    bot = local.acting_as("bot", role="agent")
    with local.batch():
        for number in range(150):
            bot.remember(f"Rule {number}: " + "be careful " * 10, tags="pinned")
            bot.remember(f"Task {number}: " + "finish it " * 10, tags="open-thread")
    boot = bot.boot()
    assert boot.tokens <= 1000
    assert len(boot.cited) + boot.omitted == 300
    assert "Rule 149" in boot.text
    assert "Task 149" in boot.text


def test_open_threads_reach_the_next_brief(mem):
    first = mem.dispatch("bot", "check it", about=mem.graph.put("service:pay").id)
    assert mem.dispatch("bot", "check it", about="service:pay").text == first.text
    (thread,) = mem.write_back("Half done", bundle=first.id, open_threads=["Recheck the dead letters"]).open_threads
    mem.graph.put("service:mail")
    assert "## Open work" in mem.dispatch("other", "go on", about="service:pay").text
    assert thread in mem.dispatch("bot", "go on", about="service:mail").cited
    assert thread not in mem.dispatch("other", "go on", about="service:mail").cited


def test_about_gives_all_that_is_known(mem):
    mem.graph.link("service:pay", "service:payments")
    old = mem.graph.state("service:pay", "owned_by", "team:a", valid_from="2020-01-01")
    new = mem.graph.state("service:payments", "owned_by", "team:b", valid_from="2021-01-01")
    caller = mem.graph.state("service:web", "depends_on", "service:pay")
    seen = mem.acting_as("bot", role="agent").graph.state("service:pay", "runs_on", "host:a")
    notes = [mem.remember(text, about="service:payments") for text in ("First.", "Second.")]
    decision = mem.decide("Keep it", about="service:pay")
    episode = mem.episodes.open("Down", about="service:pay")
    mem.watch.change("service:pay", "deploy")
    known = mem.about("pay")
    assert (known.owner, known.linked, known.left_out) == ("team:b", ["service:payments"], {})
    lists = (known.facts, known.ended, known.observations, known.notes, known.decisions, known.episodes)
    expected = ([new, caller], [old], [seen], notes[::-1], [decision], [episode])
    assert [[one.id for one in found] for found in lists] == [[one.id for one in made] for made in expected]
    assert [change.kind for change in known.changes] == ["deploy"]
    assert mem.about("pay", limit=1).left_out == {"facts": 1, "notes": 1}


def test_about_keeps_to_the_readers_domains(mem):
    mem.graph.put("model:salaries", domain="hr")
    mem.graph.state("model:salaries", "depends_on", "db:main")
    mem.remember("Holds salaries.", about="db:main", domain="hr")
    mem.graph.put("db:main")
    outsider = mem.acting_as("bot", role="agent", domains=[])
    assert (outsider.about("db:main").facts, outsider.about("db:main").notes) == ([], [])
    with pytest.raises(NotFound):
        outsider.about("model:salaries")
