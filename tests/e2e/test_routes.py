"""Every route, with every role, with another domain's tokens, and with whatever Schemathesis makes up."""

import base64
import json
import os
import re
import shutil
from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.generation import GenerationMode

import watchkeep
from tests.conftest import Clock
from tests.support import server
from tests.support.routes import DB, EVERYONE, HIDDEN, OPEN, ROUTES, address, body_for, seed
from watchkeep.console.pages import PAGES
from watchkeep.server.app import ENDPOINTS
from watchkeep.server.openapi import describe

# They take a batch, so they skip what they may not write and report it.
SKIPPING = {"webhooks/alertmanager", "webhooks/grafana", "webhooks/changes", "import_file", "watch/dry_run"}
# The seeded proposal has not been carried out, and no model is set.
CONFLICTING = {"watch/undo", "extraction/explain"}
JSON = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
EXAMPLES = int(os.environ.get("WATCHKEEP_TEST_EXAMPLES", "10"))


@pytest.fixture(scope="module")
def seeded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeded")
    with watchkeep.open(folder / "test.db", embedder=None, clock=Clock()) as admin:
        ids = seed(admin)
        insiders = {role: admin.token.create(role, role=role).token for role in EVERYONE}
        outsiders = {
            role: admin.token.create(f"hr-{role}", role=role, domains="hr").token for role in EVERYONE - {"admin"}
        }
    return SimpleNamespace(folder=folder, ids=ids, insiders=insiders, outsiders=outsiders)


@pytest.fixture
def site(seeded, tmp_path, clock, request):
    """A copy for each route, with no background loop: a made-up connection, monitor or route is never used."""
    with server.site(shutil.copytree(seeded.folder, tmp_path / "copy") / "test.db", clock=clock) as serving:
        if "/mcp" in request.node.name:
            with server.running(serving.app) as url:
                yield replace(serving, url=url)
        else:
            yield serving


def test_the_walk_knows_every_route(site):
    console = {"/static", "/sign-in", "/sign-out", *(page.path for page in PAGES)}
    routes = [route for route in site.app.routes if route.path not in console]
    assert {(method, route.path) for route in routes for method in route.methods - {"HEAD"}} == set(
        map(address, ROUTES)
    )


def test_the_consoles_pages_are_shut_until_one_signs_in(site):
    for page in PAGES:
        path = re.sub(r"\{.*?\}", DB, page.path)
        for response in site.get(path), site.post(path, headers={"Origin": site.url.rpartition("/")[0]}):
            assert (path, response.status_code) == (path, 303)
            assert "/sign-in?" in response.headers["Location"]


def call(site, seeded, route, token, headers=None):
    method, path = address(route)
    if method == "GET":
        return site.get(path, token)
    return site.post(path, token, JSON | (headers or {}), content=body_for(route, seeded.ids))


def call_from_outside(site, seeded, route, role):
    """An admin's token holds every domain, so it narrows itself."""
    if role in seeded.outsiders:
        return call(site, seeded, route, seeded.outsiders[role])
    narrowing = {"Watchkeep-Acting-As": json.dumps([{"name": "hr-admin", "domains": ["hr"]}])}
    return call(site, seeded, route, seeded.insiders[role], narrowing)


@pytest.mark.parametrize("route", ROUTES)
def test_a_route_takes_its_roles_and_no_other(site, seeded, route):
    if (roles := ROUTES[route][0]) is OPEN:
        assert call(site, seeded, route, None).status_code == 200
        return
    start = site.admin.position()
    assert [call(site, seeded, route, token).status_code for token in (None, "wk_wrong")] == [401, 401]
    for role in sorted(EVERYONE - roles):
        assert (role, call(site, seeded, route, seeded.insiders[role]).status_code) == (role, 403)
    assert site.admin.position() == start
    # The first call may use up what the body names.
    first, *others = (call(site, seeded, route, seeded.insiders[role]) for role in sorted(roles))
    assert first.status_code == (409 if route in CONFLICTING else 200), first.text
    for response in others:
        assert response.status_code < 500 and "needs the role" not in response.text


@pytest.mark.parametrize("route", [route for route, (roles, _) in ROUTES.items() if roles])
def test_another_domains_token_learns_nothing_and_changes_nothing(site, seeded, route):
    roles, body = ROUTES[route]
    names_finance = route not in SKIPPING and re.search(rf"\$|{DB}|finance", str(body))
    before = finance(site.admin)
    for role in sorted(roles):
        response = call_from_outside(site, seeded, route, role)
        assert HIDDEN not in with_base64_decoded(response.text).lower(), role
        assert response.status_code in ((403, 404) if names_finance else (200, 403, 404, 409)), (role, response.text)
    assert finance(site.admin) == before


@pytest.mark.parametrize("route", ["recall", "/mcp", "sync_page", "ledger/receipt", "ledger/report", "missions/fetch"])
def test_the_walk_would_notice_a_leak(site, seeded, route):
    answer = call(site, seeded, route, seeded.insiders["admin"]).json()
    assert HIDDEN in with_base64_decoded(json.dumps(answer.get("receipt", answer)))


def finance(admin):
    """All that is known of the domain."""
    listings = admin.history(DB), admin.graph.facts(DB), admin.episodes.find(about=DB), admin.notes(about=DB)
    return [listing.items for listing in listings]


def with_base64_decoded(text, depth=2):
    runs = re.findall(r"[A-Za-z0-9+/]{4,}", text.replace("\\n", " ")) if depth else ()
    decoded = (base64.b64decode(run[: len(run) // 4 * 4]).decode("latin-1") for run in runs)
    # Ids, hashes and salts are random, and may spell anything.
    plain = re.sub(r"[A-Za-z0-9+/]{20,}|\br[a-z0-9]{7}\b", " ", text)
    readable = (one for one in decoded if one.isascii())
    return " ".join([plain, *(with_base64_decoded(one, depth - 1) for one in readable)])


@cache
def schema():
    return schemathesis.openapi.from_dict(describe(ENDPOINTS))


@pytest.mark.parametrize("endpoint", ENDPOINTS, ids=lambda endpoint: endpoint.path)
def test_schemathesis_finds_no_server_error(site, seeded, endpoint):
    operation = schema()[endpoint.path][endpoint.method]
    route = next(route for route in ROUTES if address(route)[1] == endpoint.path)
    working = None if isinstance(ROUTES[route][1], str) else json.loads(body_for(route, seeded.ids))
    headers = {"Authorization": f"Bearer {seeded.insiders['admin']}", "Accept": JSON["Accept"]}

    @given(st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)), st.data())
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        derandomize=True,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    def check(case, data):
        # Made-up ids stop at NotFound, so some of the arguments are swapped for ones that work.
        if isinstance(case.body, dict) and isinstance(working, dict) and working:
            case.body |= {name: working[name] for name in data.draw(st.sets(st.sampled_from(sorted(working))))}
        response = case.call(base_url=site.url, headers=headers)
        assert response.status_code < 500, (case.body, response.text)

    check()
    assert site.admin.ledger.verify(deep=True).problems == []
