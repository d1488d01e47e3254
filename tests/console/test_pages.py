import json
from datetime import timedelta

import pytest

import watchkeep
from tests.support import server
from tests.support.console import LISTS, Visitor, compose_file, populate
from watchkeep.console.pages import diagnose


def test_every_page_of_an_empty_store(ada):
    assert {path: ada.open(path).status for path in LISTS} == dict.fromkeys(LISTS, 200)
    assert "watchkeep import" in ada.open("/").text()


def test_every_page_and_citation_opens_on_each_back_end(target, clock):
    with server.site(target, clock=clock) as site:
        world, person = populate(site.admin, clock.now), Visitor(site.url)
        person.sign_in(site.token())
        pages = [person.open(path) for path in world.pages]
        assert [page.status for page in pages] == [200] * len(pages)
        assert all(
            page.html.select("header [name=at]") and page.html.select("header [name=known_at]") for page in pages
        )
        for record in {link.get_text() for page in pages for link in page.html.select(".cite")}:
            assert person.open(f"/records/{record}").status == 200, record


def test_a_notice_has_its_answer_its_series_and_its_handling(site, world, ada):
    page = ada.open(f"/notices/{world.notice}")
    assert "Missing index on db:orders" in page.text(".answer") and "Create the index" in page.text(".answer")
    assert len(page.html.select(".chart circle.bad")) == 1 and page.html.select(".chart path.band")
    page = ada.submit(page, "acknowledge")
    assert site.admin.watch.notice(world.notice).steps[-1].author == "ada"
    page = ada.submit(page, "dismiss", reason="a backfill")
    assert "All quiet" in ada.open("/notices").text() and "a backfill" in page.text(".steps")
    ada.submit(ada.submit(page, "reopen"), "snooze", duration="4h")
    assert site.admin.watch.notice(world.notice).notice.state == "snoozed"


@pytest.mark.parametrize(("do", "state"), [("approve", "succeeded"), ("reject", "rejected")])
def test_deciding_a_proposal(site, ada, clock, do, state):
    site.admin.watch.configure(incident_from=0.3)
    site.admin.graph.put("job:load", criticality=1)
    site.admin.watch.check("job:load", "run", "error", kind="run")
    site.admin.watch.run()
    ada.submit(ada.open("/notices"), do)
    assert [one.state for one in site.admin.watch.proposals(state="any", action="incident")] == [state]


def test_a_pasted_alert_is_diagnosed_at_a_url_and_can_become_an_incident(site, world, ada):
    signals = json.dumps(site.admin.episodes.get(world.incident).signals)
    page = ada.submit(ada.open("/diagnose"), "ask", symptom="Pool exhausted", about=world.service, signals=signals)
    assert "symptom=Pool+exhausted" in str(page.response.url)
    assert "Connection leak" in page.text(".hypothesis:has(.tag:-soup-contains('ruled out'))")
    assert "connection_age" in page.text("table") and "without memory" in page.text()
    page = ada.submit(ada.submit(page, "open_incident"), "attempt", action="Waited", result="failed")
    ada.submit(page, "close", discriminator="rows are up")
    closed = site.admin.episodes.get(page.response.url.params["episode"]).episode
    assert (closed.outcome, closed.cause.fault, closed.source) == ("succeeded", "missing_index", "human")
    assert (closed.attempts[0].action, site.admin.diagnoses.accuracy().right) == ("Waited", 1)


def test_an_alert_too_long_for_a_url_is_still_diagnosed(world, ada):
    page = ada.submit(ada.open("/diagnose"), "ask", symptom="Pool exhausted " * 2000)
    assert page.html.select(".answer") and not page.response.url.query


def test_a_refused_form_says_why_and_keeps_what_was_typed(ada):
    page = ada.submit(ada.open("/memory"), "remember", text="a long thought", about="nobody")
    assert (page.status, page.text("details[open] textarea")) == (404, "a long thought")
    assert "nobody" in page.text("[role=alert]")
    page = ada.submit(ada.open("/diagnose"), "ask", symptom="slow", signals="{oops")
    assert "JSON" in page.text("[role=alert]") and page.text("textarea") == "slow {oops"


@pytest.mark.parametrize(
    "path",
    [
        "/notices?at=yesterday",
        "/notices?known_at=99999",
        "/notices?state=loud",
        "/review?cursor=7",
        "/entities/db:orders?hops=9",
        "/entities/db:orders?most=²",
    ],
)
def test_a_bad_parameter_is_named(site, ada, path):
    site.admin.graph.put("db:orders")
    page = ada.open(path)
    assert (page.status, page.text("h1")) in [(400, "Bad Request"), (422, "Unprocessable Entity")]


def test_both_clocks_travel_with_the_links_and_offer_no_writes(site, ada, clock):
    note = site.admin.remember("the limit is 10", about="db:orders")
    pinned = ada.open("/memory").link("header a:-soup-contains('Pin this moment')")
    clock.advance(days=1)
    site.admin.edit(note.id, "the limit is 50")
    page = ada.open(pinned)
    assert page.text(".title") == "the limit is 10"
    record = ada.open(page.link(".title"))
    assert "limit is 50" not in record.text() and not record.html.select("main form")
    assert ada.open("/memory").text(".title") == "the limit is 50"
    assert "No notes yet" in ada.open("/memory?at=2020-01-01").text()


@pytest.mark.parametrize("path", ["/memory", "/memory?q=widget"])
def test_long_lists_are_paged(site, ada, path):
    with site.admin.batch():
        for number in range(30):
            site.admin.remember(f"widget {number}")
    first = ada.open(path)
    second = ada.open(first.link("[rel=next]"))
    titles = [title.get_text() for page in (first, second) for title in page.html.select(".title")]
    assert (len(titles), len(set(titles)), second.html.select("[rel=next]")) == (30, 30, [])
    assert ada.open("/memory").text(".stats") == "Retained30Learnt live30Stale0"


def test_a_stale_figure_from_a_sample_is_marked_as_an_estimate(site, ada, monkeypatch):
    for number in range(8):
        site.admin.remember(f"Note {number}", occurred_at="2020-01-01")
    assert ada.open("/memory").text(".stats") == "Retained8Learnt live8Stale8"
    monkeypatch.setattr("watchkeep.review.queue._EXAMINED", 4)
    assert ada.open("/memory").text(".stats") == "Retained8Learnt live8Stale (estimate)about 8"


def test_correcting_a_record(site, world, ada):
    page = ada.submit(ada.open(f"/memory/{world.note}"), "edit", text="It holds 50\r\npassword=hunter2hunter2")
    assert "masked" in page.text("[role=status]") and "triage-bot" in page.text("#told")
    current = str(page.response.url).rpartition("/")[2]
    for verdict in ("disputed", "retracted", "confirmed"):
        page = ada.submit(page, "annotate", verdict=verdict)
        assert site.admin.why(current).record.status == verdict


def test_a_page_that_a_colleague_has_overtaken_undoes_nothing(site, world, ada):
    site.admin.annotate(world.note, "disputed")
    pages = {"settle": ada.open("/review?kind=dispute"), "annotate": ada.open(f"/memory/{world.note}")}
    site.admin.annotate(world.note, "retracted", reason="it is gone")
    for form, page in pages.items():
        assert "was retracted by" in ada.submit(page, form, action="confirm", verdict="confirmed").text("main")
    assert site.admin.note(world.note).retracted


def test_erasing_shows_what_would_go_before_it_goes(site, world, ada):
    page = ada.submit(ada.open(f"/memory/{world.note}"), "erase", reason="asked to")
    assert world.bundle in page.text(".alarming") and "20 connections" in site.admin.note(world.note).text
    ada.submit(page, "erase", agreed="yes")
    mission = ada.open(f"/ledger/{world.bundle}")
    assert "[erased]" in mission.text(".exact") and "20 connections" not in mission.text()
    assert "erased, as the log proves" in ada.submit(mission, "verify_receipt").text("[role=status]")
    assert "erased" in ada.open(f"/memory/{world.note}").text("article")


def test_pages_survive_the_erasure_of_an_entity(site, world, ada):
    page = ada.submit(ada.open(f"/entities/{world.database}"), "erase", reason="gone")
    assert "Erased" in ada.submit(page, "erase", agreed="yes").text("[role=status]")
    for path in world.pages:
        assert ada.open(path).status in (200, 404), path


def test_settling_a_conflict(site, ada):
    kept = site.admin.graph.state("job:load", "owned_by", "team:a", valid_from="2026-01-01")
    site.admin.acting_as("kim").graph.state("job:load", "owned_by", "team:b", valid_from="2026-01-01")
    page = ada.submit(ada.open("/review?kind=conflict"), "settle", action="keep", record=kept.id)
    assert "Nothing to review" in page.text() and site.admin.graph.get("job:load").owner == "team:a"


def test_around_a_hub_trouble_is_drawn_and_the_rest_is_folded(site, ada):
    with site.admin.batch():
        for number in range(40):
            site.admin.graph.state(f"model:m{number:02}", "depends_on", "dataset:s3://a/../hub?x#y")
        site.admin.graph.state("report:sales", "depends_on", "model:m39")
    site.admin.watch.check("report:sales", "rows", "fail")
    site.admin.watch.run()
    page = ada.open(ada.open("/entities").link(".title"))
    assert "sales" in page.text(".node.origin") and "m39" in page.text(".graph")
    assert "33 more" in page.text(".node.folded") and len(page.html.select(".node")) == 10
    assert "12 more" in ada.open(page.link(".node.folded")).text(".node.folded")


def test_the_timeline_shows_which_fact_holds_under_an_exception(site, ada):
    site.admin.graph.declare("discount", single=True)
    site.admin.graph.state("contract:c7", "discount", value=0, valid_from="2026-01-01")
    site.admin.graph.state("contract:c7", "discount", value=0.15, valid_from="2026-03-01", valid_to="2026-04-01")
    for at, bars in {"2026-03-15": ["over", "confirmed"], "2026-05-01": ["confirmed", "over"]}.items():
        assert [
            bar["class"][0] for bar in ada.open(f"/entities/contract:c7?at={at}").html.select(".timeline rect")
        ] == bars


def test_a_mission_shows_the_exact_bundle_and_gives_a_receipt(site, world, ada):
    site.admin.annotate(world.note, "disputed", reason="it is 50 now")
    page = ada.open(ada.open("/ledger").link(".title"))
    assert page.html.select_one(".exact").get_text() == site.admin.ledger.bundle(world.bundle).text
    assert "it is 50 now" in page.text() and "Traffic peaks on Fridays" in page.text()
    receipt = ada.open(page.link("[download]")).response.text
    assert watchkeep.check_receipt(receipt, site.admin.ledger.keys()[0].key).record.id == world.bundle
    assert "The log verifies" in ada.submit(ada.open("/ledger"), "verify_log", deep="yes").text("[role=status]")


def test_a_token_is_shown_once_and_can_be_revoked(site, ada):
    page = ada.open("/settings/tokens")
    assert "These domains" in ada.submit(page, "create_token", name="bot", domains="shop").text("[role=alert]")
    token = ada.submit(page, "create_token", name="bot", reach="named", domains="shop, hr").text(".secret")
    with watchkeep.open(site.url, token=token) as bot:
        assert bot.whoami().domains == ["shop", "hr"]
    page = ada.open("/settings/tokens")
    assert token not in page.response.text
    ada.submit(page, "revoke_token", item=site.admin.token.list("bot")[0].id)
    assert site.admin.token.list("bot")[0].state == "revoked"


def test_monitors_policies_and_retention(site, ada, tmp_path):
    admin = site.admin
    page = ada.submit(
        ada.open("/settings/monitors"), "connect", name="dw", driver="sqlite", target=str(tmp_path / "no")
    )
    page = ada.submit(page, "monitor", name="orders", entity="table:orders", table="orders", every="2h")
    assert admin.watch.monitors()[0].every == timedelta(hours=2)
    page = ada.submit(page, "poll")
    assert admin.watch.monitors()[0].problems[0] in page.text("table")
    ada.submit(ada.submit(page, "unmonitor"), "disconnect")
    assert admin.watch.connections() == []

    page = ada.submit(ada.open("/settings/policies"), "set_policy", action="fix", mode="auto", per_hour="2")
    ada.submit(ada.submit(page, "set_thresholds", notify_from="0.45"), "set_promotion", authors="3")
    assert ("fix", "auto", 2) in [(one.action, one.mode, one.per_hour) for one in admin.watch.policies()]
    assert (admin.watch.settings().notify_from, admin.promotion.get().authors) == (0.45, 3)

    page = ada.submit(ada.open("/settings/retention"), "set_retention", category="samples", keep="90d")
    assert "90 days" in page.text("table") and "nothing" in ada.submit(page, "preview_retention").text("[role=status]")
    page = ada.submit(page, "hold", target=admin.remember("evidence").id, reason="audit")
    assert len(admin.holds()) == 1
    ada.submit(page, "release", reason="over")
    assert admin.holds() == []


def test_an_upload_is_rehearsed_and_then_applied_once_by_its_owner(site, ada, visitor):
    page = ada.submit(ada.open("/settings/imports"), "rehearse", files={"file": ("compose.yaml", compose_file("web"))})
    assert "service:web" in page.text() and site.admin.graph.entities() == []
    eve = visitor("eve")
    csrf = eve.open("/memory").html.select_one("[name=csrf]")["value"]
    assert eve.submit(page, "apply", csrf=csrf).status == 404
    assert "Imported" in ada.submit(page, "apply").text("[role=status]")
    assert [entity.id for entity in site.admin.graph.entities()] == ["service:web"]
    assert "upload the file again" in ada.submit(page, "apply").text("[role=alert]")
    assert "junk.bin" in ada.submit(page, "rehearse", files={"file": ("junk.bin", b"\0\1\2")}).text("[role=alert]")


def test_a_long_history_is_replayed_only_when_asked(world, ada, monkeypatch):
    assert ada.open("/diagnose/backtest").html.select(".chart")
    monkeypatch.setattr(diagnose, "_REPLAYED_UNASKED", 3)
    waiting = ada.open("/diagnose/backtest")
    assert not waiting.html.select(".chart") and "Live diagnoses" in waiting.text()
    assert ada.open("/diagnose/backtest?replay=yes&since=").html.select(".chart")
    assert "Nothing to replay" in ada.open("/diagnose/backtest?replay=yes&since=2999-01-01").text()


def test_the_edges_of_time_and_a_form_with_no_item_are_no_fault(world, ada):
    for day in ("0001-01-01", "9999-12-31"):
        assert ada.open(f"/entities/{world.database}?at={day}").status < 500
    form = {"csrf": ada.open("/memory").html.select_one("[name=csrf]")["value"], "do": "poll"}
    assert 400 <= ada.http.post(f"{ada.url}/settings/monitors", data=form).status_code < 500


def test_a_note_in_doubt_links_to_the_record_that_it_rests_on(site, ada):
    source = site.admin.remember("The limit is 10")
    note = site.admin.remember("Batch by tens", evidence=[source.id])
    site.admin.annotate(source.id, "disputed")
    page = ada.open(f"/memory/{note.id}")
    assert page.text(".banner.warn .cite") == source.id
    assert "The limit is 10" in ada.open(page.link(".banner.warn .cite")).text()
