"""Pages say what is so, and show the evidence, the loads and the conversations."""

import pytest

import watchkeep
from tests.support.console import compose_file
from tests.support.kubernetes import TOKEN, kubeconfig, stand_in, workload
from tests.support.warehouse import Shop
from watchkeep import Cause


def test_a_notice_says_who_is_nearest_and_why_it_is_quiet(site, ada):
    site.admin.graph.state("model:orders", "depends_on", "model:raw")
    site.admin.graph.state("model:raw", "owned_by", "team:ana")
    site.admin.watch.configure(notify_from=0.99)
    site.admin.watch.check("model:orders", "run", "error", kind="run", message="Database Error " * 40)
    page = ada.open("/notices")
    assert "Not checked yet" in page.text()
    page = ada.submit(page, "run")
    assert "no owner; the nearest is team:ana, of model:raw" in page.text()
    assert site.admin.watch.notices()[0].why_quiet in page.text() and "last check" not in page.text()
    assert len(ada.open(page.link(".notice h2 a")).text("h1")) <= 110


def test_incidents_are_shown_as_they_stand(site, ada, clock):
    episodes = site.admin.episodes
    still_open = episodes.open("Still slow", about="db:orders")
    for number in range(11):
        clock.advance(hours=1)
        closed = episodes.open(f"Blip {number}", about="db:orders")
        episodes.close(closed.id, "succeeded", cause=Cause(fault=f"leak_{number}"), fix="Roll back")
    assert ada.open("/entities/db:orders").html.select_one(".title").get_text() == still_open.summary
    outcome = ada.open(f"/diagnose?episode={closed.id}").html.select_one(".answer").get_text()
    assert "Leak 10" in outcome and "Roll back" in outcome
    page = ada.open("/diagnose?symptom=slow&about=db:ordres")
    assert "Still slow" in page.text() and page.link(".bar .entity").endswith("/entities/db:orders")


def test_search_finds_part_of_a_name_and_dependents_are_listed(site, ada):
    site.admin.graph.state("model:fct_orders", "depends_on", "source:shop.orders")
    assert ada.open("/entities?name=orde").text(".title") == "fct_orders shop.orders"
    assert ada.open("/memory?q=orde").text(".bar .entity") == "model:fct_orders source:shop.orders"
    assert ada.open("/entities?name=fct_ordres").text(".bar .entity") == "model:fct_orders"
    assert ada.open("/entities?name=source:shop.orders").text("#downstream .entity") == "model:fct_orders"


def test_an_auditor_finds_and_exports_what_one_agent_was_told(site, ada, clock):
    note, day = site.admin.remember("The limit is 10", about="db:orders"), clock.now.date()
    with site.open("bot", "agent") as bot, site.open("other", "agent") as other:
        bot.recall("the limit", about="db:orders")
        other.recall("limit")
        clock.advance(days=2)
        bot.recall("something later")
    page = ada.open(f"/ledger?agent=bot&since={day}&through={day}")
    assert page.text(".title").startswith("recall: the limit (about db:orders")
    assert len(page.html.select(".title")) == 1 and "The limit is 10" in page.text(".rows .plain")
    key = site.admin.ledger.keys()[0].key
    for shown in (page, ada.open(f"/ledger?agent=bot&at={day}T23:59")):
        pack = watchkeep.check_receipt(ada.open(shown.link("form [download]")).response.text, key)
        assert (pack.record.author, list(pack.others)) == ("bot", [])
    assert "{" not in ada.open(f"/memory/{note.id}").text("#told")


def test_history_and_erasure_show_the_words(site, ada):
    preamble = " ".join(f"word{number}" for number in range(200))
    note = site.admin.edit(site.admin.remember(f"{preamble} is 10").id, f"{preamble} is 50")
    page = ada.open(f"/memory/{note.id}")
    assert (page.text("del"), page.text("ins")) == ("10", "50")
    assert "word0 word1" in ada.submit(page, "erase", reason="asked").text(".alarming li")


def test_a_database_is_covered_and_its_bad_load_is_marked(site, ada, clock, tmp_path):
    shop = Shop(site.admin, clock, tmp_path / "shop.db").create()
    page = ada.submit(ada.open("/settings/monitors"), "cover", include="All")
    assert "Would cover 1 table" in page.text("#coverage") and site.admin.watch.tables() == []
    page = ada.submit(page, "cover", agreed="yes")
    (notice,) = shop.next_day("UPDATE orders SET amount = amount * 100 WHERE {new}")
    table = ada.open(page.link("#tables a"))
    assert "bad load" in table.text("#loads") and table.html.select("#loads dt")[0].get_text() == "amount"
    assert len(table.html.select_one("#loads .chart").select("circle.bad")) == 1
    assert ada.open(f"/notices/{notice.id}").html.select(".chart circle.bad")
    ada.submit(page, "uncover")
    assert site.admin.watch.tables() == []


def test_a_cluster_is_connected_and_its_unusual_lines_are_picked_out(site, ada, clock, tmp_path):
    with stand_in(clock) as api:
        api.roll_out(workload("cart"))
        api.logs["cart-0", False] = "GET /cart 200 in 3ms"
        config = kubeconfig(tmp_path / "kubeconfig", api.url, {"token": TOKEN})
        fields = {"name": "prod", "driver": "kubernetes", "target": str(config), "options": "namespaces = shop"}
        assert ada.submit(ada.open("/settings/monitors"), "connect", **fields).html.select(".banner.good")
        site.admin.watch.run()
        api.logs["cart-0", False] += "\npanic: <b>pool</b> size must be positive"
        site.admin.watch.check("service:shop/cart", "up", "fail")
        (notice,) = site.admin.watch.run().notices
    page = ada.open(f"/notices/{notice.id}")
    assert page.text("#evidence pre mark") == "panic: <b>pool</b> size must be positive"
    assert "GET /cart" in page.text("#evidence pre")


def test_a_folder_keeps_its_names_and_an_account_has_its_conversations(site, ada):
    files = [("file", (f"ops/{name}/compose.yaml", compose_file(name))) for name in ("web", "api")]
    page = ada.submit(ada.submit(ada.open("/settings/imports"), "rehearse", files=files), "apply")
    assert [one.id for one in site.admin.graph.entities("service")] == ["service:api", "service:web"]
    assert "ops/api/compose.yaml" in page.text("h3") and "watchkeep-" not in page.text()
    assert ada.submit(page, "rehearse", files=[("file", ("../up.md", b"# Up"))]).status == 400
    refused = ada.submit(page, "rehearse", files=[("file", ("list.csv", b"colour,size\nred,big\n"))])
    assert "a table needs “Mapping”" in refused.text("[role=alert]")

    site.admin.remember("We renew in May", about="account:acme", thread="Renewal", speaker="Kim")
    page = ada.open("/entities/account:acme")
    assert "Kim: We renew in May" in page.text("#conversations") and "We renew in May" in page.text(".brief")
    assert ada.open(page.link("#conversations .title")).text(".title") == "We renew in May"


@pytest.mark.parametrize("domain", ["finance, hr", "finanse"])
def test_a_policy_that_would_do_nothing_is_refused(site, ada, domain):
    site.admin.graph.put("db:books", domain="finance")
    defaults = list(site.admin.watch.policies())
    page = ada.submit(ada.open("/settings/policies"), "set_policy", action="fix", mode="auto", domain=domain)
    assert "no entity is in the domain" in page.text(".wrong:has([name=domain])").lower()
    page = ada.submit(ada.submit(page, "set_policy", sure=domain), "remove_policy")
    assert list(site.admin.watch.policies()) == defaults
    ada.submit(page, "set_policy", action="fix", mode="auto", domain="Any")
    assert [(one.domain, one.mode) for one in site.admin.watch.policies() if one.action == "fix"] == [(None, "auto")]
