"""Whole jobs in the console, with the slips that people make on the way."""

from datetime import timedelta

import pytest

from tests.support.imports import alert_group, stream
from tests.support.warehouse import Shop
from watchkeep import Cause, InvalidInput

CRM = {
    "account.csv": "Id,Name,Website\nA2,Acme Corp,acme.example\n",
    "contact.csv": "Id,FirstName,LastName,Email,Title,AccountId\n"
    "C1,Jonas,Weber,jonas@acme.example,CTO,A2\nC2,Priya,Shah,priya@acme.example,Buyer,A2\n",
    "opportunity.csv": "Id,Name,AccountId,Amount,StageName\nO1,Acme renewal,A2,50000,Negotiation\n",
}


def files(texts, field="file"):
    return [(field, (name, text.encode())) for name, text in texts.items()]


def drafted(ada):
    return ada.submit(ada.open("/settings/imports"), "rehearse", files=files(CRM), drafting="yes")


def test_a_mapping_is_drafted_edited_applied_and_fits_the_next_download(site, ada, clock):
    page = drafted(ada)
    draft = page.html.select_one("textarea").get_text()
    refused = ada.submit(page, "try_mapping", mapping=draft + "oops: [")
    assert refused.status == 400 and "oops" in refused.text("textarea") and "watchkeep-" not in refused.text()
    page = ada.submit(refused, "try_mapping", mapping=draft)
    saved = ada.submit(page, "try_mapping", saving="yes").response.text
    assert "Dry run" in page.text() and site.admin.graph.entities() == []
    ada.submit(page, "apply")
    assert site.admin.graph.get("account:A2").entity.name == "Acme Corp"

    clock.advance(days=7)
    again = {"opportunity (1).csv": CRM["opportunity.csv"].replace("50000", "60000")}
    upload = files(again) + files({"mapping.yaml": saved}, "mapping")
    ada.submit(ada.submit(page, "rehearse", files=upload), "apply")
    assert [fact.value for fact in site.admin.graph.facts("opportunity:O1") if fact.predicate == "amount"] == [60000]
    refused = ada.submit(page, "rehearse", files=files({"my list.csv": "colour,size\nred,big\n"}))
    assert refused.text("[role=alert]").startswith("my list.csv: ")


def test_what_review_confirms_is_not_briefed_as_unconfirmed(site, ada, clock):
    ada.submit(ada.submit(drafted(ada), "try_mapping"), "apply")
    clock.advance(days=2)
    mail = (
        f"From: Priya Shah <priya@acme.example>\nTo: dana@seller.example\nSubject: renewal\n"
        f"Date: {clock.now - timedelta(days=1):%a, %d %b %Y %H:%M:%S} +0000\n\n"
        "Jonas Weber has left Acme. I am now VP of Procurement. We sign only on Thursdays.\n"
    )
    ada.submit(ada.submit(ada.open("/settings/imports"), "rehearse", files=files({"a.eml": mail})), "apply")
    page = ada.open("/review?kind=candidate")
    assert 'Priya Shah title "VP of Procurement"' in page.text(".title") and 'title "Buyer")' in page.text()
    for item in site.admin.review("candidate"):
        site.admin.settle(item.id, "confirm")
    confirmed, _, unconfirmed = ada.open("/entities/account:A2").text(".brief").partition("Unconfirmed observations")
    assert "VP of Procurement" in confirmed and "left on" in confirmed and "Thursdays" in unconfirmed
    assert "VP" not in unconfirmed and "has left" not in unconfirmed


def test_an_alert_that_outlives_its_incident_says_so_and_is_not_its_own_precedent(site, ada, clock):
    memory = site.admin
    memory.import_file(stream(alert_group(service="checkout", alertname="PoolExhausted")))
    memory.watch.run()
    path = f"/notices/{memory.watch.notices()[0].id}"
    stale = ada.open(path)
    ada.submit(stale, "escalate")
    (incident,) = memory.episodes.find(kind="incident")
    memory.episodes.close(incident.id, "succeeded", cause=Cause(entity="service:checkout", fault="leak"), fix="Undo")
    memory.watch.run()
    page = ada.open(path)
    assert f"Its incident, {incident.id}, has been closed, but this is still firing" in page.text(".banner")
    assert "Worked 1 of" not in page.text() and "it caused" not in page.text().lower()
    assert ada.submit(stale, "escalate").status == 409 and len(memory.episodes.find(kind="incident")) == 1
    ada.submit(page, "escalate")
    assert {"open", "succeeded"} <= set(ada.open("/memory?kind=episode").text(".rows .tag").split())


def test_loads_with_different_faults_are_each_named(site, ada, clock, tmp_path):
    shop = Shop(site.admin, clock, tmp_path / "shop.db").create()
    ada.submit(ada.submit(ada.open("/settings/monitors"), "cover", include="All"), "cover", agreed="yes")
    shop.next_day("UPDATE orders SET amount = amount * 100, country = NULL WHERE {new}")
    shop.next_day(skip=["orders"])
    clock.advance(hours=12)
    shop.look()
    (notice,) = site.admin.watch.notices()
    assert "no rows have arrived" in notice.text and "100 times" in notice.text and "earlier one" not in notice.text
    page = ada.open(f"/notices/{notice.id}")
    assert page.html.select_one(".card h3").get_text() == "rows" and "150%" not in page.text()
    assert "is null 0%" in ada.open(f"/entities/{notice.entity}").text(".measures")


def test_an_impossible_audit_does_not_look_clean(site, ada, clock):
    with site.open("bot", "agent") as bot:
        bot.recall("limit")
    page = ada.open("/ledger?agent=bot&since=2026-12-02&through=2026-12-01")
    assert "“From” is after “To”" in page.text("[role=alert]") and "Nothing" not in page.text()
    with pytest.raises(InvalidInput, match="is after until"):
        site.admin.ledger.deliveries(since="2026-12-02", until="2026-12-01")
    assert ada.open("/ledger?agent=Bot").text("#namesakes a") == "bot"
    export = ada.open(f"/ledger/report?agent=bot&since={clock.now.date()}").response
    assert f"evidence-bot-from-{clock.now.date()}.tlog-proof" in export.headers["Content-Disposition"]


def test_the_same_attempt_is_asked_about(site, ada):
    incident = site.admin.episodes.open("Slow", about="db:orders")
    page = ada.submit(ada.open(f"/diagnose?episode={incident.id}"), "attempt", action="Restart")
    asked = ada.submit(page, "attempt", action="restart.")
    (first,) = site.admin.episodes.get(incident.id).episode.attempts
    assert "recorded this already" in asked.text("[role=alert]")
    assert "Result of attempt 2" in ada.submit(asked, "attempt", sure=first.id).text()


def test_a_lesson_a_runbook_and_a_proposed_cause_are_shown(site, ada, tmp_path):
    memory = site.admin
    past = memory.episodes.open("Pool exhausted\nThe team saw timeouts.", about="db:orders")
    memory.episodes.close(past.id, "succeeded", cause=Cause(entity="db:orders", fault="leak"), fix="Roll <b>back")
    page = ada.open("/memory?q=pool")
    assert page.text(".title") == "Pool exhausted" and "Fix: Roll <b>back" in page.text(".lesson")

    vague = memory.episodes.open("Pool exhausted again", about="db:orders")
    memory.episodes.close(vague.id, "succeeded", cause=Cause(description="A leak in db:orders used up the pool."))
    page = ada.open("/review?kind=incident")
    assert [page.html.select_one(f"[name={name}]")["value"] for name in ("entity", "fault")] == ["db:orders", "leak"]
    assert "It is like Pool exhausted. Its cause:" in page.text()

    (tmp_path / "PoolExhausted.md").write_text("# PoolExhausted\n\n## Mitigation\n\n- Raise the pool size to 40.\n")
    memory.import_file(tmp_path / "PoolExhausted.md")
    memory.import_file(stream(alert_group(service="checkout", alertname="PoolExhausted")))
    memory.watch.run()
    for path in ("/notices/", "/diagnose?notice="):
        assert "Raise the pool size" in ada.open(path + memory.watch.notices()[0].id).text("#runbook")
