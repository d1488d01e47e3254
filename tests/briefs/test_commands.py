def test_decide_then_brief_about_and_decisions(cli):
    facts = ["--fact", "contract:c7 discount=0.15", "--fact", "contract:c7 signed_by person:kim"]
    made = cli("decide", "15% off", "--why", "the outage", "--approved-by", "Finance", *facts, "--json").json()
    assert [(fact["value"], fact["object"]) for fact in made["facts"]] == [(0.15, None), (None, "person:kim")]
    assert "approved by Finance. Why: the outage." in cli("brief", "renew c7").out
    assert made["id"] in cli("brief", "renew", "--about", "c7", "--json").json()["cited"]
    assert "contract:c7 discount 0.15" in cli("about", "c7").out
    assert "Finance      the outage" in cli("decisions", "--like", "outage").out
    assert "raise --budget" in cli("brief", "renew c7", "--budget", 3).out


def test_empty_results_say_what_to_try(cli):
    cli("graph", "put", "service:pay")
    assert "watchkeep remember" in cli("brief", "anything").out
    assert "--tag pinned" in cli("boot", "bot").out
    assert "watchkeep decide" in cli("decisions").out
    assert "Nothing to review" in cli("review").out


def test_profiles(cli):
    assert cli("profiles", "put", "sourcing", "--route", "supplied_by,made_by:upstream:3", "--route", "*").code == 0
    assert "supplied_by,made_by:upstream:3:0.7, *:both:1:0.7" in cli("profiles", "list").out
    assert cli("profiles", "remove", "sourcing").code == 0
    wrong = cli("profiles", "put", "x", "--route", "a:sideways")
    assert wrong.code != 0
    assert "direction" in wrong.err


def test_a_fact_that_cannot_be_read_is_refused(cli):
    refused = cli("decide", "x", "--fact", "contract:c7 discount")
    assert refused.code != 0
    assert "SUBJECT PREDICATE=VALUE" in refused.err


def test_review_settle_spread_and_promotion(cli):
    old, new = (cli("remember", f"The limit is {n}", "-a", "db:main", "--json").json()["id"] for n in (50, 80))
    cli("dispatch", "bot", "look", "--about", "db:main")
    listed = cli("review").out
    assert f"watchkeep settle {new} keep | keep-all | retract" in listed
    assert "told to agents 2 times" in listed
    assert f"{old} is replaced." in cli("settle", new, "keep").out
    assert "bot" in cli("spread", old).out
    assert "Agents that were told" in cli("settle", new, "retract").out
    assert "once 2 independent authors" in cli("promotion", "set", "2").out
    assert cli("promotion", "run", "--json").json()["promoted"] == []
    cli("promotion", "set", "off")
    assert "Only people" in cli("promotion", "get").out
