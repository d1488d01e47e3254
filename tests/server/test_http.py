import gzip
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import server
from tests.support.processes import eventually
from watchkeep.core import limits
from watchkeep.server.monitoring import JsonLines
from watchkeep.surface import OPERATIONS

GZIP = {"Content-Encoding": "gzip"}


def problem(response):
    assert response.headers["Content-Type"] == "application/problem+json"
    body = response.json()
    assert body["status"] == response.status_code
    assert {"type", "title", "detail"} <= body.keys()
    return response.status_code, body["error"]


def test_health_and_the_document_need_no_token(site):
    assert [site.get(path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    paths = site.get("/openapi.json").json()["paths"]
    assert {"/v1/" + name.replace(".", "/") for name, call in OPERATIONS.items() if not call.local} <= paths.keys()


def test_readiness_fails_when_the_store_does(new_target):
    with server.site(new_target("sqlite")) as site:
        site.app.state.gate.store.database.close()
        assert problem(site.get("/readyz")) == (503, "Unavailable")
        assert site.get("/healthz").status_code == 200


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/v1/remember", b"{", (400, "InvalidInput")),
        ("/v1/remember", b"\xff\xfe\xfd", (400, "InvalidInput")),
        ("/v1/remember", b"[]", (400, "InvalidInput")),
        ("/v1/remember", b"[" * 100_000, (400, "InvalidInput")),
        ("/v1/remember", b'{"text": "\\ud800"}', (400, "InvalidInput")),
        ("/v1/remember", b'{"text": "a", "\\ud800": 1}', (400, "InvalidInput")),
        ("/v1/recall", b'{"query": "a", "limit": %s}' % (b"9" * 5000), (400, "InvalidInput")),
        ("/v1/episodes/open", b'{"summary": "a", "payload": {"base64": "!"}}', (400, "InvalidInput")),
        ("/v1/graph/get", b'{"entity": "db:none"}', (404, "NotFound")),
        ("/v1/nothing", b"{}", (404, "NotFound")),
        ("/v1/export", b'{"path": "x"}', (404, "NotFound")),
        ("/healthz", b"", (405, "InvalidInput")),
    ],
    ids=lambda value: str(value)[:24],
)
def test_errors_are_problems(site, path, body, expected):
    assert problem(site.post(path, site.token(), content=body)) == expected


def test_a_missing_token_is_a_challenge(site):
    response = site.post("/v1/whoami")
    assert problem(response) == (401, "Forbidden")
    assert response.headers["WWW-Authenticate"].startswith("Bearer")


def test_the_header_for_acting_as_never_widens(site):
    token = site.token("bot", "agent", domains=["shop"])
    for step in ({"role": "admin"}, {"domains": ["finance"]}):
        headers = {"Watchkeep-Acting-As": json.dumps([{"name": "other", **step}])}
        assert problem(site.post("/v1/whoami", token, headers)) == (403, "Forbidden")
    assert problem(site.post("/v1/whoami", token, {"Watchkeep-Acting-As": "admin"})) == (400, "InvalidInput")


def test_a_body_may_be_gzipped(site):
    body = gzip.compress(b'{"text": "in two') + gzip.compress(b' members"}')
    assert site.post("/v1/remember", site.token(), GZIP, content=body).json()["text"] == "in two members"
    for damaged in (body[:-4], b"plain"):
        assert problem(site.post("/v1/remember", site.token(), GZIP, content=damaged)) == (400, "InvalidInput")
    assert site.post("/v1/remember", site.token(), {"Content-Encoding": "br"}, content=body).status_code == 415


def test_the_limit_on_a_body_holds_however_it_is_sent(site):
    token, body = site.token(), b'{"text": "fits"}' + b" " * limits.HTTP_BODY_BYTES
    for headers, content in ({}, body), ({}, iter([body])), (GZIP, gzip.compress(body, 1)):
        response = site.post("/v1/remember", token, headers, content=content)
        assert problem(response) == (413, "InvalidInput")
        assert "32 MiB" in response.json()["detail"]
    assert site.admin.notes() == []


def test_each_token_has_its_own_rate(new_target):
    with server.site(new_target("sqlite"), rate_limit=0.01) as site:
        eager, other = site.token(), site.token()
        assert site.post("/v1/whoami", eager).status_code == 200
        response = site.post("/v1/whoami", eager)
        assert problem(response) == (429, "Unavailable")
        assert 0 < int(response.headers["Retry-After"]) <= 100
        assert site.post("/v1/webhooks/alertmanager", eager, json={}).status_code == 503
        assert site.post("/v1/whoami", other).status_code == 200


def test_reads_and_readiness_answer_while_writers_queue(site):
    token, waiting = site.token(), 45
    with ThreadPoolExecutor(waiting) as writers, site.admin.batch():
        writes = [writers.submit(site.post, "/v1/graph/put", token, json={"entity": f"db:{n}"}) for n in range(waiting)]
        eventually(lambda: f"active {waiting + 1}.0" in site.get("/metrics", token).text)
        assert site.get("/readyz").status_code == 200
        assert site.post("/v1/graph/entities", token).json()["items"] == []
    assert {write.result().status_code for write in writes} == {200}


def test_metrics_count_by_route_and_status(site):
    token = site.token()
    site.post("/v1/remember", token, json={"text": "a note"})
    site.post("/v1/remember", json={"text": "a note"})
    site.post("/v1/a-private-path", token)
    text = site.get("/metrics", token).text
    assert 'watchkeep_requests_total{route="/v1/remember",status="200"} 1.0' in text
    assert 'watchkeep_requests_total{route="/v1/remember",status="401"} 1.0' in text
    assert f"watchkeep_log_records {site.admin.position()}.0" in text
    assert "private" not in text


def test_logs_hold_no_text_and_no_token_even_after_a_fault(site, caplog, monkeypatch):
    def fail(view, query, **filters):
        raise KeyError(query)

    caplog.set_level(logging.INFO, "watchkeep")
    monkeypatch.setattr(OPERATIONS["recall"], "function", fail)
    token = site.token()
    site.post(f"/v1/remember?token={token}", token, json={"text": "the merger is off"})
    failed = site.post("/v1/recall", token, json={"query": "the merger"})
    logging.getLogger("a.library").warning("could not parse 'the merger'")
    site.get("/healthz")
    assert problem(failed) == (500, "Unavailable")
    lines = [JsonLines().format(record) for record in caplog.records]
    assert not any(private in text for text in (*lines, failed.text) for private in ("merger", token[-20:]))
    (fault,) = (line for line in map(json.loads, lines) if line["level"] == "error")
    assert (fault["exception"], fault["request"]) == ("KeyError", failed.headers["X-Request-Id"])
    assert json.loads(lines[0])["route"] == "/v1/remember"
