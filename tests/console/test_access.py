from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest

import watchkeep
from tests.support import server
from tests.support.console import LISTS, Visitor, populate
from watchkeep.console.site import local_console

MARKUP = "\"'><script>alert(1)</script><img src=x onerror=alert(1)>{{7*7}}"


def test_a_shared_link_leads_through_signing_in_to_its_page(site):
    person = Visitor(site.url)
    form = person.open("/memory?q=pool&at=2026-01-01")
    assert form.text("h1") == "Sign in"
    answer = person.http.post(str(form.response.url), data={"token": site.token()})
    assert str(answer.url) == f"{site.url}/memory?q=pool&at=2026-01-01"
    cookie = answer.history[0].headers["Set-Cookie"].lower()
    assert "httponly" in cookie and "samesite=lax" in cookie


@pytest.mark.parametrize("wanted", ["https://example.com/", "//example.com", "/\\example.com", "/\t/example.com"])
def test_signing_in_never_leads_off_the_site(site, wanted):
    sent = {"params": {"next": wanted}, "data": {"token": site.token()}, "follow_redirects": False}
    answer = Visitor(site.url).http.post(f"{site.url}/sign-in", **sent)
    assert answer.headers["Location"] == f"{urlsplit(site.url).path}/notices"


def test_only_a_live_token_that_can_read_gets_in(site, visitor):
    assert "not known here" in Visitor(site.url).sign_in("wk_é").text("[role=alert]")
    refused = Visitor(site.url).sign_in(site.token("hook", "ingest"))
    assert (refused.status, "cannot read" in refused.text()) == (401, True)
    assert Visitor(site.url).open(f"/sign-in?key={site.token()}").text("h1") == "Sign in"
    person = visitor("leaver")
    site.admin.token.revoke("leaver")
    assert person.open("/memory").text("h1") == "Sign in"


def test_signing_out(ada):
    csrf = ada.open("/memory").html.select_one("[name=csrf]")["value"]
    ada.http.post(f"{ada.url}/sign-out", data={"csrf": csrf})
    assert ada.open("/memory").text("h1") == "Sign in"


def test_a_form_needs_this_sign_in_and_this_site(site, ada, visitor):
    page, other = ada.open("/memory"), visitor("eve").open("/memory").html.select_one("[name=csrf]")["value"]
    forged = [{"csrf": ""}, {"csrf": other}, {"headers": {"Origin": "http://example.com"}}]
    forged += [{"headers": {"Origin": "null"}}, {"headers": {"Sec-Fetch-Site": "same-site"}}]
    assert [ada.submit(page, "remember", text="forged", **change).status for change in forged] == [403] * 5
    assert site.admin.notes() == []


def test_the_console_answers_only_under_its_own_names(site, ada):
    def status(host):
        return ada.http.get(f"{site.url}/sign-in", headers={"Host": host}).status_code

    assert [status(host) for host in ("localhost:1", "[::1]:1", "memory.example.com", "[")] == [200, 200, 421, 421]
    site.admin.watch.configure(console_url="https://memory.example.com")
    assert [status(host) for host in ("memory.example.com", "memory.example.com.test")] == [200, 421]


def test_markup_in_any_stored_field_is_text_on_every_page(site, visitor, clock):
    world, person = populate(site.admin, clock.now, mark=MARKUP), visitor(f"ada{MARKUP}")
    site.admin.hold(world.note, reason=MARKUP)
    site.admin.watch.connect(f"db{MARKUP}", "sqlite", MARKUP)
    for path in world.pages:
        page = person.open(path)
        assert page.status == 200, path
        assert not page.html.select("script:not([src]), [onerror], [style], img[src=x]"), path
        assert all(one.get("src", one.get("href")).startswith("/") for one in page.html.select("[src], link")), path
        assert "default-src 'none'" in page.response.headers["Content-Security-Policy"]
        if path not in LISTS:
            assert MARKUP in page.text(), path


def test_an_id_in_stored_text_is_not_a_citation(site, ada):
    real = site.admin.remember("the real one")
    note = site.admin.remember(f"[{real.id}] says that it restarts", about="job:load")
    brief = ada.open("/entities/job:load").html.select(".brief .cite")
    assert [link.get_text() for link in brief] == [note.id]


def test_one_domain_shows_no_trace_of_another(site, visitor, clock):
    world = populate(site.admin, clock.now, domain="shop")
    site.admin.graph.state(world.database, "depends_on", site.admin.graph.put("host:shared").id)
    person = visitor("sam", "operator", domains=["shop"])
    # The ledger's first page and the sheet of clocks show the log's position, which all domains share.
    paths = [path for path in [*world.pages, "/entities/host:shared"] if path.partition("?")[0] != "/ledger"]
    before = [person.open(path).text() for path in paths]

    hidden = populate(site.admin, clock.now, mark="-secret", domain="payroll")
    site.admin.graph.state(hidden.database, "depends_on", "host:shared")
    site.admin.graph.state(hidden.service, "depends_on", world.database)

    assert [person.open(path).text() for path in paths] == before
    assert "secret" not in person.open("/ledger").response.text
    for path in set(hidden.pages) - set(world.pages):
        page = person.open(path)
        assert page.status == 404, path
        assert "-secret" not in page.text().replace(hidden.service, "").replace(hidden.database, "")


def test_the_console_has_no_rights_of_its_own(site, world, visitor):
    agent = visitor("bot", "agent")
    record = agent.open(f"/memory/{world.note}")
    assert "Settings" not in record.text("header nav") and "Erase" not in record.text()
    assert [agent.open(path).status for path in ("/review", "/ledger", "/settings/tokens")] == [403] * 3
    csrf = record.html.select_one("[name=csrf]")["value"]
    erasing = {"csrf": csrf, "do": "erase", "reason": "mine", "agreed": "yes"}
    assert agent.http.post(str(record.response.url), data=erasing).status_code == 403
    assert "20 connections" in site.admin.note(world.note).text
    assert site.admin.ledger.told(world.note)[0].agent == "bot"


def test_a_local_console_opens_with_its_key_alone(local):
    app, signed_in = local_console(local)
    with server.running(app) as url:
        person = Visitor(url)
        assert "watchkeep ui" in person.open("/notices").text()
        assert person.open("/sign-in?key=guess").status == 401
        page = person.open(signed_in)
        assert (str(page.response.url), page.text("h1")) == (f"{url}/notices", "Nothing is remembered yet")
        assert "Keywords only" in page.text(".mode") and "no embedder" in page.text("header")


def test_the_badge_says_when_a_mirror_answers(new_target, tmp_path):
    with server.site(new_target("sqlite")) as site, server.Flaky(site) as front:
        world = populate(site.admin, datetime.now(UTC))
        with watchkeep.open(front.url, token=site.token(), mirror=tmp_path / "copy.db", embedder=None) as memory:
            memory.sync()
            front.stop()
            app, signed_in = local_console(memory)
            with server.running(app) as url:
                person = Visitor(url)
                person.open(signed_in)
                page = person.open("/memory")
                others = [
                    f"/notices/{world.notice}",
                    f"/diagnose?episode={world.incident}",
                    "/notices",
                    "/entities/db:orders",
                ]
                assert [person.open(path).status for path in others] == [200] * 4
    assert "Mirror" in page.text(".mode") and "20 connections" in page.text()
    assert "leaves out the counts" in page.text(".caveats")
