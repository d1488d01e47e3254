"""The Slack app, against a stand-in for the Web API."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import urlencode

import pytest
from slack_sdk.signature import SignatureVerifier

from watchkeep import InvalidInput

TOKEN, SECRET = "xoxb-test", "signing"


class Slack(HTTPServer):
    """One channel, #pay. As Slack does, it refuses with HTTP 200, and updates a message only by the channel's id."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.messages, self.refusals, self.calls = {}, [], 0

    def answer(self, method, token, sent):
        self.calls += 1
        if token != f"Bearer {TOKEN}":
            return {"ok": False, "error": "invalid_auth"}
        if sent["channel"] not in (("C1",) if method == "chat.update" else ("C1", "#pay")):
            return {"ok": False, "error": "channel_not_found"}
        if method == "chat.update" and sent["ts"] not in self.messages:
            return {"ok": False, "error": "message_not_found"}
        stamp = sent.get("ts", f"1700000000.{len(self.messages):06}")
        self.messages[stamp] = self.messages.get(stamp, {}) | sent
        return {"ok": True, "channel": "C1", "ts": stamp}

    def shown(self):
        """Each message as its text, its buttons and the place of its thread's first."""
        return [
            (
                "".join(piece.get("text") or piece["url"] for piece in text["elements"][0]["elements"]),
                {button["action_id"]: button["value"] for block in rest for button in block["elements"]},
                list(self.messages).index(message["thread_ts"]) if "thread_ts" in message else None,
            )
            for message in self.messages.values()
            for text, *rest in [message["blocks"]]
        ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.refusals:
            status, headers, body = self.server.refusals.pop(0)
        else:
            answer = self.server.answer(self.path.removeprefix("/api/"), self.headers["authorization"], sent)
            status, headers, body = 200, {}, json.dumps(answer)
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def slack(monkeypatch):
    with Slack() as server:
        monkeypatch.setenv("WATCHKEEP_SLACK_API", f"http://127.0.0.1:{server.server_port}/api/")
        monkeypatch.setenv("BOT", TOKEN)
        monkeypatch.setenv("SIGNING", SECRET)
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def begin(memory, summary="payments are down", channel="#pay"):
    memory.watch.configure(group_wait=0)
    memory.watch.route(url=f"slack:{channel}", secret="env:BOT")
    memory.graph.state("service:checkout", "depends_on", "service:pay", valid_from="2020-01-01")
    alert = memory.episodes.open(summary, about="service:pay", kind="alert", severity="warning")
    return alert, memory.watch.run()


def test_a_notice_is_one_thread_that_follows_it_to_its_recovery(local, slack, clock):
    first, ran = begin(local)
    notice = ran.notices[0].id
    [(text, buttons, _)] = slack.shown()
    assert "payments are down" in text and buttons == dict.fromkeys(["acknowledge", "snooze", "dismiss"], notice)
    local.watch.run()
    assert slack.calls == 1

    clock.advance(minutes=1)
    second = local.episodes.open("checkout is slow", about="service:checkout", kind="alert", severity="warning")
    local.watch.run()
    [(text, _, _)] = slack.shown()
    assert text.startswith("Open. It has spread to service:checkout\n")

    for alert in (first, second):
        local.episodes.recover(alert.id)
    for _ in range(2):
        local.watch.run()
        clock.advance(minutes=11)
    (text, buttons, _), (reply, _, thread) = slack.shown()
    assert (text.split()[0], buttons, reply.split()[0], thread) == ("Recovered", {}, "Recovered:", 0)


def test_a_further_critical_alert_is_a_reply_that_the_channel_sees(local, slack, clock):
    local.episodes.open("no payments at all", about="service:pay", kind="alert", severity="critical")
    begin(local)
    clock.advance(minutes=6)
    local.episodes.open("checkout is down", about="service:checkout", kind="alert", severity="critical")
    local.watch.run()
    assert [thread for _, _, thread in slack.shown()] == [None, 0]
    assert list(slack.messages.values())[1]["reply_broadcast"]


def test_the_status_names_nothing_that_the_channel_may_not_see(local, slack):
    local.graph.put("service:checkout", domain="shop")
    begin(local)
    local.episodes.open("checkout is slow", about="service:checkout", kind="alert", severity="warning")
    local.watch.run()
    assert "checkout" not in json.dumps(slack.messages)


def test_stored_text_mentions_nobody(local, slack):
    begin(local, "<!channel> see <https://evil.example|our docs>")
    [message] = slack.messages.values()
    assert "<" not in message["text"]
    assert {piece["type"] for piece in message["blocks"][0]["elements"][0]["elements"]} == {"text", "link"}
    assert "<!channel> see <https://evil.example|our docs>" in slack.shown()[0][0].replace("‹", "<")


@pytest.mark.parametrize(
    "refusal",
    [
        (429, {"Retry-After": "90"}, '{"ok": false, "error": "ratelimited"}'),
        (200, {}, '{"ok": false, "error": "internal_error"}'),
        (502, {}, "<html>Bad Gateway</html>"),
        (200, {}, ""),
    ],
)
def test_a_message_is_sent_again_when_slack_is_busy(local, slack, clock, refusal):
    slack.refusals.append(refusal)
    begin(local)
    assert not slack.messages
    clock.advance(seconds=91)
    local.watch.run()
    assert len(slack.messages) == 1


def test_a_wrong_channel_or_route_is_named(local, slack):
    assert "channel_not_found; invite the app" in str(begin(local, channel="#typo")[1].degraded)
    with pytest.raises(InvalidInput, match="needs a secret"):
        local.watch.route(url="slack:#pay")
    with pytest.raises(InvalidInput, match="never stored"):
        local.watch.route(url="slack:#pay", secret=TOKEN)


def press(site, act, notice, *, secret=SECRET, age=0):
    payload = {"type": "block_actions", "user": {"id": "U1", "username": "ana"}}
    body = urlencode({"payload": json.dumps(payload | {"actions": [{"action_id": act, "value": notice}]})})
    stamp = str(int(time.time()) - age)
    signature = SignatureVerifier(secret).generate_signature(timestamp=stamp, body=body)
    headers = {"X-Slack-Signature": signature, "X-Slack-Request-Timestamp": stamp}
    return site.post("/v1/webhooks/slack", headers=headers, content=body).status_code


def test_a_signed_button_acts_and_shows_who_pressed_it(site, slack):
    admin = site.admin
    notice = begin(admin)[1].notices[0].id
    admin.token.create("slack", role="operator", signing_secret="env:SIGNING")
    assert [press(site, "dismiss", notice, secret="wrong"), press(site, "dismiss", notice, age=600)] == [401, 401]
    assert (press(site, "erase", notice), admin.watch.notice(notice).notice.state) == (400, "open")
    for act, state in [("acknowledge", "acknowledged"), ("snooze", "snoozed"), ("dismiss", "dismissed")]:
        assert (press(site, act, notice), admin.watch.notice(notice).notice.state) == (200, state)
    admin.watch.run()
    [(text, buttons, _)] = slack.shown()
    assert text.startswith("Dismissed: slack dismissed it") and "(ana, in Slack)" in text and not buttons
