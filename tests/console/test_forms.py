"""A form loses nothing that was typed, and does nothing twice."""

from tests.support.console import Seen
from watchkeep import Cause


def test_a_revoked_token_gives_the_reason_and_the_form_comes_back(site, ada):
    page = ada.open("/memory")
    site.admin.token.revoke("ada")
    assert "the token of ada is revoked" in ada.open("/review").text("[role=alert]")
    page = ada.submit(page, "remember", text="a long <thought>")
    for token in ("wk_wrong", site.token("ada")):
        assert (page.text("h1"), page.text("textarea")) == ("Sign in", "a long <thought>")
        carried = {one["name"]: one["value"] for one in page.html.select("[type=hidden]")}
        address = page.response.url.join(page.html.form["action"])
        page = Seen(ada.http.post(address, data=carried | {"token": token}))
    assert page.text("details[open] textarea") == "a long <thought>" and site.admin.notes() == []
    assert token not in page.response.text
    ada.submit(page, "remember")
    assert [note.text for note in site.admin.notes()] == ["a long <thought>"]


def test_an_edit_that_a_colleague_has_overtaken_is_kept(site, ada):
    note = site.admin.remember("The limit is 10")
    page = ada.open(f"/memory/{note.id}")
    site.admin.acting_as("kim").edit(note.id, "The limit is 20")
    page = ada.submit(page, "edit", text="The limit is 30")
    assert "replaced by kim" in page.text("[role=alert]") and page.text("form ins") == "20"
    page = ada.submit(page, "edit")
    (note,) = site.admin.notes()
    assert note.text == "The limit is 30"
    site.admin.acting_as("kim").annotate(note.id, "retracted")
    page = ada.submit(page, "edit", text="The limit is 40")
    assert "retracted by kim" in page.text("[role=alert]") and page.text(".typed textarea") == "The limit is 40"


def test_saving_unchanged_and_restoring_vouch_for_nothing(site, ada):
    note = site.admin.acting_as("bot", role="agent").remember("The limit is 10")
    page = ada.submit(ada.open(f"/memory/{note.id}"), "annotate", verdict="retracted")
    page = ada.submit(page, "annotate", verdict=page.html.select_one("button:-soup-contains(Restore)")["value"])
    assert site.admin.note(note.id).status == "observed"
    ada.submit(ada.submit(page, "annotate", verdict="disputed"), "edit")
    assert [(one.id, one.status) for one in site.admin.notes()] == [(note.id, "disputed")]


def test_a_used_name_is_replaced_only_when_asked(site, ada, tmp_path):
    page = ada.open("/settings/monitors")
    for file in ("one", "two"):
        page = ada.submit(page, "connect", name="dw", driver="sqlite", target=str(tmp_path / file))
    assert "already" in page.text(".wrong:has([name=name])") and site.admin.watch.connections()[0].target.endswith(
        "one"
    )
    page = ada.submit(page, "connect", sure="dw")
    assert site.admin.watch.connections()[0].target.endswith("two")
    assert "did you mean sqlite" in ada.submit(page, "connect", name="x", driver="sqllite").text(".wrong")
    for table in ("one", "two"):
        page = ada.submit(page, "monitor", name="rows", entity="table:orders", table=table)
    assert (page.status, site.admin.watch.monitors()[0].table) == (400, "one")
    page = ada.submit(page, "poll")
    assert "failed" in page.text(".banner.bad") and not page.html.select(".banner.good")


def test_a_slack_route_is_added_and_removed(site, ada):
    page = ada.submit(ada.open("/settings/policies"), "route", url="slack:#on-call", secret="env:WATCHKEEP_UNSET")
    assert ada.submit(page, "route", url="env:WATCHKEEP_UNSET").status == 400
    assert [route.url for route in site.admin.watch.routes()] == ["slack:#on-call"]
    ada.submit(page, "unroute")
    assert site.admin.watch.routes() == []


def test_sending_a_form_again_makes_no_second_token_or_incident(site, ada):
    page = ada.open("/settings/tokens")
    assert [ada.submit(page, "create_token", name="bot", expires_in="Never").status for _ in "12"] == [200, 409]
    assert [token.expires_at for token in site.admin.token.list("bot")] == [None]

    site.admin.graph.put("service:checkout")
    page = ada.open("/diagnose?symptom=checkout+p99+is+high")
    opened = ada.submit(page, "open_incident")
    assert "open already" in ada.submit(page, "open_incident").text("[role=status]")
    assert ada.open("/diagnose?symptom=errors+on+checkout").link(".banner a") == str(opened.response.url)
    ada.submit(opened, "attempt", action="Restarted it")
    (incident,) = site.admin.episodes.find()
    assert (incident.about, incident.attempts[0].result) == (["service:checkout"], "unknown")


def test_a_near_miss_is_asked_about_beside_its_field(site, ada):
    incident = site.admin.episodes.open("Late", about="source:orders")
    page = ada.open("/review?kind=incident")
    for slip in ("Source:Orders", "source:ordres"):
        page = ada.submit(page, "explain", action="explain", entity=slip, fault="late file", sure="other")
        assert "did you mean source:orders?" in page.text(".item details[open] .wrong:has([name=entity])")
    assert len(site.admin.graph.entities()) == 1
    ada.submit(page, "explain", action="explain", sure="source:ordres")
    assert site.admin.episodes.get(incident.id).episode.cause == Cause(entity="source:ordres", fault="late file")
    refused = ada.submit(ada.open("/memory"), "remember", text="x", valid_to="soon")
    assert "soon" in refused.text(".wrong:has([name=valid_to])") and "valid_to" not in refused.text()


def test_an_incident_is_corrected_from_its_page(site, ada):
    episodes = site.admin.episodes
    incident = episodes.attempt(episodes.open("Slow", about="db:orders").id, "Restart", "worked")
    episodes.close(incident.id, "succeeded", cause=Cause(entity="db:orders", fault="leak"), fix="Wait")
    page = ada.open(f"/memory/{incident.id}")
    fields = {"fault": "full_disk", "about": "host:nas", incident.attempts[0].id: "failed"}
    ada.submit(page, "correct", reason="misread", **fields)
    now = episodes.get(incident.id).episode
    assert (now.cause, now.fix) == (Cause(entity="db:orders", fault="full_disk"), "Wait")
    assert (now.about, now.attempts[0].result) == (["host:nas"], "failed")
    late = ada.submit(page, "correct", reason="from an old page", fix="Reboot")
    assert "was corrected by ada" in late.text("[role=alert]") and "Reboot" in late.text("details[open]")


def test_a_namesake_and_then_its_candidate_are_settled(site, ada):
    for contact, firm in (("contact:1", "Acme"), ("contact:2", "Birch")):
        site.admin.graph.put(contact, name="Sam Lee")
        site.admin.graph.state(contact, "works_at", site.admin.graph.put(f"account:{firm[0]}", name=firm).id)
    site.admin.extract([{"speaker": "Kim", "text": "Sam Lee has left the company."}])
    page = ada.open("/review?kind=namesake")
    assert "contact:2 (Birch)" in page.text("button")
    ada.submit(page, "settle", action="assign", entity="contact:2")
    page = ada.open("/review?kind=candidate")
    assert "has left" in page.text("blockquote")
    assert "confirmed" in ada.submit(page, "settle", action="confirm").text("[role=status]")
    assert site.admin.review("candidate") == []
