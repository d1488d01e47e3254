"""What a message says, and how it is delivered."""

import io
import json
from datetime import timedelta
from email.utils import format_datetime

import pytest

import watchkeep
from tests.watch.notices.conftest import hook as hook
from tests.watch.notices.helpers import chain, fail
from watchkeep import Cause


@pytest.fixture
def shop(local, hook):
    chain(local, "service:payments", "service:checkout", "dashboard:sales")
    local.graph.state("service:payments", "owned_by", "team:payments")
    local.watch.configure(group_wait=0)
    local.watch.route(url="env:FALLBACK")
    return local


def fire(mem, clock, name, service, annotations=None, **labels):
    alert = {
        "status": "firing",
        "labels": {"alertname": name, "service": service, "severity": "critical", **labels},
        "annotations": {"summary": "it fails", **(annotations or {})},
        "startsAt": clock.now.isoformat(),
    }
    mem.import_file(io.BytesIO(json.dumps({"version": "4", "alerts": [alert]}).encode()), format="alertmanager")


def told(mem, hook):
    """The lines of the one message that a pass sends."""
    before = len(hook.texts())
    mem.watch.run()
    (text,) = hook.texts()[before:]
    return text.splitlines()


def starting(lines, label):
    return [line.removeprefix(label) for line in lines if line.startswith(label)]


def first_suspects(mem, lines, entity):
    """According to the message, `diagnose`, `notice` and `investigate`."""
    notice = mem.watch.notices(entity)[0].id
    return {
        starting(lines, "Look first at ")[0].split()[0].rstrip(":"),
        mem.diagnose(notice=notice).suspects[0].entity,
        mem.watch.notice(notice).diagnosis.suspects[0].entity,
        mem.watch.investigate(notice).steps[0].entity,
    }


def test_a_message_goes_from_what_broke_to_who_is_hurt(shop, clock, hook):
    shop.graph.put("dashboard:sales", name="Daily sales")
    shop.graph.put("person:dana", name="Dana Reyes")
    shop.graph.state("dashboard:sales", "owned_by", "person:dana")
    past = shop.episodes.open("CrashLooping: it fails", about="service:payments")
    shop.episodes.attempt(past.id, "restart the pods", "failed")
    shop.episodes.close(past.id, "succeeded", cause=Cause(entity="service:payments", fault="bad_deploy"), fix="undo it")
    clock.advance(days=3)
    shop.watch.change("service:payments", "deploy", "v3.31 by ana")
    clock.advance(minutes=2)
    fire(shop, clock, "CrashLooping", "payments", {"runbook_url": "https://wiki.example/crash"}, env="prod")
    fire(shop, clock, "Errors", "checkout", severity="warning", env="prod")
    clock.advance(minutes=3)
    lines = [line for line in told(shop, hook) if not line.startswith(("Waiting", "To be sure"))]
    assert lines == [
        "service:payments (critical, production): CrashLooping: it fails",
        "Since 2026-06-04 12:02 UTC, 3 minutes ago. It has spread to 1 other. Owner: team:payments.",
        "Changed: service:payments, deploy 2 minutes before it began: v3.31 by ana",
        "Look first at service:payments (team:payments): it has just changed;"
        " it caused 1 incident here in the last 90 days;"
        " 1 thing downstream of it went wrong",
        f"Possible cause: bad_deploy on service:payments (seen on 2026-06-01 [{past.id}])",
        "Fix that worked, if so: undo it",
        "Did not work before: restart the pods",
        "Runbook for CrashLooping: https://wiki.example/crash",
        "Also failing: service:checkout (warning, production): Errors: it fails",
        "Hurts: Daily sales [dashboard:sales] (owner: Dana Reyes [person:dana])",
        f"More: watchkeep watch notice {shop.watch.notices()[0].id}",
    ]


@pytest.mark.parametrize(
    ("minutes_before", "details", "first"),
    [
        (2, {}, "service:payments"),
        (2, {"environment": "Production"}, "service:payments"),
        (-1, {}, "service:payments"),
        (2, {"env": "staging"}, "service:checkout"),
        (40 * 60, {}, "service:checkout"),
        (-30, {}, "service:checkout"),
    ],
)
def test_all_agree_on_whether_a_deploy_to_a_dependency_is_to_blame(shop, clock, hook, minutes_before, details, first):
    deployed = clock.now - timedelta(minutes=minutes_before)
    fire(shop, clock, "Errors", "checkout", cluster="prod-eu")
    clock.advance(minutes=31)
    shop.watch.change("service:payments", "deploy", "v2", details=details, occurred_at=deployed)
    lines = told(shop, hook)
    assert first_suspects(shop, lines, "service:checkout") == {first}
    assert len(starting(lines, "Changed: ")) == (first == "service:payments")


def test_all_agree_on_an_origin_that_nothing_watches(shop, clock, hook):
    for service in ("a", "b", "c"):
        chain(shop, "db:shared", f"service:{service}")
        fire(shop, clock, "Errors", service)
    shop.watch.run()
    assert first_suspects(shop, hook.texts()[0].splitlines(), "service:a") == {"db:shared"}


def test_an_alert_in_staging_is_no_suspect_for_production(shop, clock, hook):
    fire(shop, clock, "Errors", "payments", env="staging")
    shop.watch.run()
    fire(shop, clock, "Errors", "checkout", env="prod")
    assert first_suspects(shop, told(shop, hook), "service:checkout") == {"service:checkout"}


def test_a_column_that_was_seen_to_be_gone_only_after_the_failure_is_blamed(shop, clock, hook):
    chain(shop, "source:raw", "model:clean")
    shop.watch.check("source:raw", "freshness", "pass", kind="freshness")
    fail(shop, "model:clean", message='column "amount" not found')
    clock.advance(minutes=40)
    shop.watch.change("source:raw", "schema", "removed amount")
    lines = told(shop, hook)
    assert starting(lines, "Changed: ") == ["source:raw, schema seen 40 minutes after it began: removed amount"]
    assert first_suspects(shop, lines, "model:clean") == {"source:raw"}


def test_an_imported_runbook_is_quoted_line_by_line_from_its_remedy(shop, clock, hook, tmp_path):
    (tmp_path / "runbook-crash-looping.md").write_text(
        "# CrashLooping\n\n## Meaning\n\nA pod restarts.\n\n## Mitigation\n\n### After a deploy\n\nRoll back:\n\n"
        "```sh\nkubectl rollout undo deploy/x\nkubectl rollout status deploy/x\n```\n"
    )
    shop.import_file(tmp_path / "runbook-crash-looping.md")
    fire(shop, clock, "CrashLooping", "payments")
    lines = told(shop, hook)
    assert starting(lines, "Runbook for CrashLooping: ")[0].endswith("runbook-crash-looping.md")
    assert starting(lines, "  | ")[:4] == [
        "After a deploy:",
        "Roll back:",
        "kubectl rollout undo deploy/x",
        "kubectl rollout status deploy/x",
    ]


def test_an_update_leads_with_what_is_new_and_a_recovery_with_how_long_it_lasted(shop, clock, hook):
    fire(shop, clock, "Slow", "payments", severity="warning")
    told(shop, hook)
    clock.advance(minutes=5)
    fire(shop, clock, "Slow", "payments", severity="critical")
    assert told(shop, hook)[0].endswith("service:payments (critical): Slow: it fails")
    clock.advance(minutes=7)
    for alert in shop.episodes.find(kind="alert"):
        shop.episodes.recover(alert.id)
    shop.watch.run()
    clock.advance(hours=2)
    shop.watch.run()
    last = hook.texts()[-1].splitlines()
    assert last[0].startswith("Recovered: service:payments")
    assert last[1].endswith("minutes, until 2026-06-01 12:12 UTC.")


def test_an_alert_that_fell_silent_is_not_called_recovered(shop, clock, hook):
    fire(shop, clock, "Slow", "payments")
    told(shop, hook)
    clock.advance(days=30)
    shop.episodes.sweep()
    shop.watch.run()
    clock.advance(hours=1)
    assert told(shop, hook)[0].startswith("No longer heard of: service:payments")


def test_a_message_names_nothing_of_another_domain(shop, clock, hook, tmp_path):
    for entity in ("table:layoffs", "dashboard:layoffs", "person:layoffs"):
        shop.graph.put(entity, domain="hr")
    chain(shop, "table:layoffs", "service:checkout", "dashboard:layoffs")
    shop.graph.state("dashboard:sales", "owned_by", "person:layoffs")
    shop.watch.change("table:layoffs", "schema", "layoffs gained a column")
    shop.watch.connect("layoffs-db", "sqlite", str(tmp_path / "absent.db"))
    shop.watch.monitor("layoffs-list", "layoffs-db", "table:layoffs", table="layoffs")
    past = shop.episodes.open("Errors: it fails", about=["service:checkout", "table:layoffs"])
    shop.episodes.close(past.id, "succeeded", cause=Cause(fault="layoffs"), fix="stop the layoffs")
    fire(shop, clock, "Errors", "checkout")
    assert "layoffs" in shop.watch.run().degraded[0]
    (text,) = [text for text in hook.texts() if text.startswith("service:checkout")]
    proposals = shop.acting_as("fin", role="operator", domains=["finance"]).watch.proposals(state="any")
    assert proposals and "layoffs" not in text + "".join(one.model_dump_json() for one in proposals)


@pytest.mark.parametrize(
    ("stored", "sent"),
    [
        ("ask @channel, _@here or (@ana)", "ask @\u200bchannel, _@\u200bhere or (@\u200bana)"),
        ("<@U024BE7LH> x@everyone", "&lt;@\u200bU024BE7LH&gt; x@\u200beveryone"),
        ("[the runbook](https://evil.example)", "[the runbook]\u200b(https://evil.example)"),
        ("https://blog.example/@all", "https://blog.example/%40all"),
        ("ana@shop.example pushed app@sha256:ab", "ana@shop.example pushed app@sha256:ab"),
    ],
)
def test_stored_text_mentions_nobody(shop, hook, stored, sent):
    fail(shop, "service:checkout", message=stored)
    assert told(shop, hook)[0].endswith(sent)


def ask_to_wait(hook, monkeypatch, value):
    end_headers = hook.RequestHandlerClass.end_headers

    def with_retry_after(handler):
        handler.send_header("Retry-After", value)
        end_headers(handler)

    monkeypatch.setattr(hook.RequestHandlerClass, "end_headers", with_retry_after)
    hook.replies.append(429)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_holds_the_whole_webhook_in_every_process(target, clock, hook, monkeypatch, as_date):
    def run():
        with watchkeep.open(target, embedder=None, clock=clock) as memory:
            memory.watch.run()
        return len(hook.requests)

    end = clock.now + timedelta(hours=2)
    ask_to_wait(hook, monkeypatch, format_datetime(end, usegmt=True) if as_date else "7200")
    monkeypatch.setenv("SAME", hook.url("fallback"))
    with watchkeep.open(target, embedder=None, clock=clock) as memory:
        memory.graph.state("model:b", "owned_by", "team:data")
        memory.watch.route("team:data", url="env:SAME")
        memory.watch.route(url="env:FALLBACK")
        fail(memory, "model:a")
        assert run() == 1
        # The hold outlasts the message that met it.
        fail(memory, "model:a", "pass")
        fail(memory, "model:b")
        clock.advance(minutes=119)
        assert run() == 1
        assert [one.retry_at for one in memory.watch.proposals("model:b", action="route")] == [end]
    clock.advance(minutes=1)
    assert run() == 2 and hook.texts()[1].startswith("model:b")


@pytest.mark.parametrize("value", ["soon", "-5", "0", "Thu, 01 Jan 1970 00:00:00 GMT"])
def test_a_retry_after_that_names_no_time_ahead_holds_nothing(shop, clock, hook, monkeypatch, value):
    ask_to_wait(hook, monkeypatch, value)
    fail(shop, "service:checkout")
    shop.watch.run()
    clock.advance(seconds=30)
    assert told(shop, hook)[0].startswith("service:checkout")


def test_a_message_is_tried_for_as_long_as_its_trouble_lasts(shop, clock, hook):
    hook.replies += [503] * 12
    fail(shop, "service:checkout")
    for _ in range(12):
        assert any("HTTP 503" in line for line in shop.watch.run().degraded)
        clock.advance(minutes=10)
    shop.watch.run()
    assert [one.state for one in shop.watch.proposals(state="any", action="route")] == ["succeeded"]


def test_a_message_is_not_retried_on_a_route_that_is_gone(shop, clock, hook):
    hook.replies.append(503)
    fail(shop, "service:checkout")
    shop.watch.run()
    shop.watch.route(url="env:DATA")
    clock.advance(minutes=1)
    shop.watch.run()
    assert (len(hook.texts()), len(hook.texts("data"))) == (1, 1)


@pytest.mark.parametrize(
    ("files", "quoted"),
    [
        (["payments/Errors.md", "search/Errors.md"], "payments/Errors.md"),
        (["Errors.md", "payments/Errors.md"], "payments/Errors.md"),
        (["mailer/Errors.md", "search/Errors.md"], None),
        (["checkout/Errors.md"], None),
        (["Errors.md", "checkout/Errors.md"], "Errors.md"),
        (["checkout.md", "payments.md"], "payments.md"),
        (["checkout.md"], None),
    ],
)
def test_another_service_s_runbook_is_never_quoted(shop, clock, hook, tmp_path, files, quoted):
    for name in files:
        (path := tmp_path / "runbooks" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# Errors\n\n## Mitigation\n\nFollow {name} closely.\n")
    shop.import_file(tmp_path / "runbooks")
    fire(shop, clock, "Errors", "payments")
    assert starting(told(shop, hook), "  | Follow ") == ([f"{quoted} closely."] if quoted else [])
