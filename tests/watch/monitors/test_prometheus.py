import json
import shutil
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl

import pytest

import watchkeep


class Prometheus(BaseHTTPRequestHandler):
    """Answers each step of a range query for every label set in `server.series`, or with `server.reply`."""

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.asked.append({**form, "path": self.path, "authorization": self.headers["Authorization"]})
        self.server.asked[-1]["tenant"] = self.headers["X-Scope-OrgID"]
        start, end, step = (int(float(form[name])) for name in ("start", "end", "step"))
        result = [
            {"metric": labels, "values": [[time, value] for time in range(start, end + 1, step)]}
            for labels, value in self.server.series
        ]
        answer = {"status": "success", "data": {"result": result}} | self.server.amend(start, end)
        code, body = self.server.reply or (200, json.dumps(answer).encode())
        self.send_response(code)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        rules = [{"name": name, "query": query, "type": "alerting"} for name, query in self.server.rules]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"status": "success", "data": {"groups": [{"rules": rules}]}}).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def prometheus(local, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Prometheus) as server:
        server.asked, server.reply, server.amend = [], None, lambda start, end: {}
        server.rules = []
        server.series = [({"job": "cart"}, "1.5"), ({"job": "pay"}, "2"), ({"job": "idle"}, "NaN")]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        monkeypatch.setenv("METRICS_TOKEN", "open-sesame")
        local.watch.connect(
            "metrics", "prometheus", f"http://127.0.0.1:{server.server_port}/", password="env:METRICS_TOKEN"
        )
        local.watch.monitor("errors", "metrics", "service:{job}", query='rate(errors{code="5&0"}[5m])', every="1h")
        yield server
        server.shutdown()


def test_one_query_backfills_four_weeks_for_many_entities_and_then_keeps_up(local, clock, prometheus):
    assert [(one.points, one.problems) for one in local.watch.poll()] == [(2 * (28 * 24 + 1), [])]
    assert [(one.entity, one.metric, one.latest.value) for one in local.watch.baselines()] == [
        ("service:cart", "errors", 1.5),
        ("service:pay", "errors", 2),
    ]
    (asked,) = prometheus.asked
    assert (asked["path"], asked["query"]) == ("/api/v1/query_range", 'rate(errors{code="5&0"}[5m])')
    assert asked["authorization"] == "Bearer open-sesame"
    clock.advance(minutes=59)
    assert local.watch.poll() == []
    clock.advance(hours=2, minutes=5)
    assert local.watch.poll()[0].points == 6


def test_a_long_backfill_keeps_within_the_cap_on_points(local, prometheus):
    prometheus.series = prometheus.series[:1]
    local.watch.monitor("errors", "metrics", "service:cart", query="up", every="2m")
    assert local.watch.poll()[0].points == 28 * 720 + 1
    assert max((float(one["end"]) - float(one["start"])) / 120 for one in prometheus.asked) < 11_000


def test_an_outage_is_reported_without_the_token_and_made_up_for(local, clock, prometheus):
    local.watch.poll()
    prometheus.reply = 400, b'{"status": "error", "errorType": "bad_data", "error": "open-sesame has expired"}'
    clock.advance(hours=1)
    problem = "Prometheus refused the query: [env:METRICS_TOKEN] has expired"
    assert local.watch.poll().degraded == [f"monitor errors: {problem}"]
    assert local.watch.monitors()[0].problems == [problem]
    prometheus.reply = None
    clock.advance(hours=1)
    assert (local.watch.poll()[0].points, local.watch.monitors()[0].problems) == (4, [])


@pytest.mark.parametrize(
    ("series", "reply", "problem"),
    [
        ([], None, "matches no series"),
        ([({"pod": "a"}, "1")], None, "no label 'job'"),
        ([({"job": "a", "pod": "1"}, "1"), ({"job": "a", "pod": "2"}, "2")], None, "several series map to one"),
        ([], (502, b"<html>Bad gateway</html>"), "not a Prometheus result (HTTP 502)"),
    ],
)
def test_what_cannot_be_fed_is_said(local, prometheus, series, reply, problem):
    prometheus.series, prometheus.reply = series, reply
    (polled,) = local.watch.poll()
    assert (polled.points, len(polled.problems)) == (0, 1)
    assert problem in polled.problems[0]


def test_a_captured_answer_is_read(local, prometheus, shared):
    prometheus.reply = 200, (shared / "formats/prometheus/captured_gap.json").read_bytes()
    local.watch.monitor("errors", "metrics", "service:cart", query="up", every="1h")
    (series,) = json.loads(prometheus.reply[1])["data"]["result"]
    assert local.watch.poll()[0].points == len(series["values"])


def test_a_secret_is_read_at_each_use(local, prometheus, monkeypatch):
    monkeypatch.delenv("METRICS_TOKEN")
    assert (local.watch.poll()[0].problems, prometheus.asked) == (["env:METRICS_TOKEN is empty or not set"], [])


def test_a_connection_in_use_stays(local, prometheus):
    with pytest.raises(watchkeep.Conflict, match="errors"):
        local.watch.disconnect("metrics")
    local.watch.unmonitor("errors")
    local.watch.disconnect("metrics")
    assert (local.watch.poll(), local.watch.monitors(), local.watch.connections()) == ([], [], [])


@pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not on PATH")
def test_a_real_prometheus(new_target, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    (tmp_path / "prometheus.yml").write_text("{}")
    program = ["prometheus", f"--web.listen-address={address}", "--log.level=error", "--query.max-samples=500"]
    with subprocess.Popen(program, cwd=tmp_path) as server, watchkeep.open(new_target("sqlite"), embedder=None) as mem:
        try:
            mem.watch.connect("metrics", "prometheus", f"http://{address}")
            query = 'label_replace(vector(2), "job", "cart", "", "")'
            mem.watch.monitor("two", "metrics", "service:{job}", query=query, every="15m")
            mem.watch.monitor("broken", "metrics", "service:cart", query="sum(")
            deadline = time.monotonic() + 60
            while mem.watch.poll("two").degraded and time.monotonic() < deadline:
                time.sleep(0.1)
            (learnt,) = mem.watch.baselines()
            assert (learnt.entity, learnt.points, learnt.latest.value) == ("service:cart", 28 * 96 + 1, 2)
            assert "parse error" in mem.watch.poll("broken")[0].problems[0]
        finally:
            server.terminate()


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        ({"status": "error", "error": "timed out", "data": {"result": []}}, "refused the query: timed out"),
        (
            {"status": "success", "data": {"result": [{"metric": {"job": "cart"}, "histograms": [[1, {"sum": "2"}]]}]}},
            "native histograms are left out",
        ),
    ],
)
def test_an_answer_with_no_usable_points_says_why(local, prometheus, reply, problem):
    prometheus.reply = 200, json.dumps(reply).encode()
    assert problem in local.watch.poll()[0].problems[0]


@pytest.mark.parametrize("partial", [{"warnings": ["store-1: connection refused"]}, {"isPartial": True}])
def test_a_partial_answer_is_not_stored_and_is_asked_for_again(local, clock, prometheus, partial):
    local.watch.poll()
    prometheus.amend = lambda start, end: partial
    clock.advance(hours=1)
    (polled,) = local.watch.poll()
    assert (polled.points, "partial" in polled.problems[0]) == (0, True)
    prometheus.amend = lambda start, end: {"warnings": ["PromQL info: metric might not be a counter"]}
    clock.advance(hours=1)
    assert local.watch.poll()[0].points == 4


@pytest.mark.parametrize(
    "trouble",
    [
        {"warnings": ["store-1: connection refused"]},
        {"status": "error", "error": "query processing would load too many samples into memory"},
        {"status": "error", "errorType": "timeout", "error": "query timed out"},
    ],
)
def test_trouble_with_the_past_does_not_keep_the_present_from_being_watched(local, clock, prometheus, trouble):
    prometheus.amend = lambda start, end: trouble if start < clock().timestamp() - 86_400 else {}
    (polled,) = local.watch.poll()
    assert (polled.points, len(polled.problems)) == (2, 1)
    prometheus.amend = lambda start, end: {}
    assert local.watch.poll("errors")[0].points == 2 * 28 * 24


def test_options_are_sent_as_headers_or_refused(local, prometheus):
    target = local.watch.connections()[0].target
    with pytest.raises(watchkeep.InvalidInput, match="X-Scope-OrgID; 'tenant' is none"):
        local.watch.connect("metrics", "prometheus", target, options={"tenant": "shop"})
    local.watch.connect("metrics", "prometheus", target, options={"X-Scope-OrgID": 7})
    local.watch.poll()
    assert prometheus.asked[0]["tenant"] == "7"


def test_a_reader_of_some_domains_learns_nothing_of_the_monitors_of_others(local, prometheus):
    local.graph.put("table:layoffs", domain="hr")
    local.watch.connect("layoffs", "sqlite", "/absent.db")
    local.watch.monitor("layoffs", "layoffs", "table:layoffs", table="layoffs")
    local.watch.monitor("errors", "metrics", "service:{job}", query="layoffs_total")
    local.watch.monitor("cart", "metrics", "service:cart", query="up")
    prometheus.reply = 422, b'{"status": "error", "error": "duplicate series for {job=layoffs}"}'
    local.watch.poll()
    reader = local.acting_as("fin", role="admin", domains=["finance"])
    watch = reader.watch
    told = [*watch.monitors(), reader.status().sections]
    assert "layoffs" not in repr(told)
    assert [(one.name, len(one.problems)) for one in watch.monitors()] == [("cart", 1)]
    for call in (watch.connections, watch.poll, lambda: watch.disconnect("layoffs")):
        with pytest.raises(watchkeep.Forbidden):
            call()
