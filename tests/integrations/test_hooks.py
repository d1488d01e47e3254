import io
import json
import subprocess
import sys
import threading

import pytest

import watchkeep
from watchkeep.cli.commands import serving


@pytest.fixture
def hook(cli, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(event, *options):
        body = event if isinstance(event, bytes) else json.dumps({"session_id": "s", **event}).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(body)))
        return cli("hook", "--name", "coder", *options)

    return run


def context(output):
    return output.json()["hookSpecificOutput"]["additionalContext"]


def test_a_session_gets_context_and_writes_back(cli, hook):
    cli("remember", "Never deploy on Fridays", "--about", "agent:coder", "--tag", "pinned")
    cli("remember", "The export runs late", "--about", "source:orders")
    booted = context(hook({"hook_event_name": "SessionStart", "source": "startup"}))
    briefed = context(hook({"hook_event_name": "UserPromptSubmit", "prompt": "Why is orders stale?"}))
    assert ("Fridays" in booted, "runs late" in briefed) == (True, True)
    for _ in range(2):
        stopped = hook({"hook_event_name": "Stop", "last_assistant_message": "Moved the cron job to nine"})
        assert (stopped.code, stopped.out, stopped.err) == (0, "", "")
    given = cli("ledger", "knew", "coder", "--json").json()["given"]
    assert [(one["way"], told.endswith(one["text"])) for one, told in zip(given, [booted, briefed], strict=True)] == [
        ("hook", True)
    ] * 2
    hits = cli("recall", "cron job", "--json").json()["hits"]
    assert [(hit["author"], hit["status"]) for hit in hits] == [("coder", "observed")]


@pytest.mark.parametrize(
    "event",
    [b"", b"{not json", b"[]", {"hook_event_name": "Future"}, {"hook_event_name": "UserPromptSubmit", "prompt": "hi"}],
)
def test_a_hook_with_nothing_to_say_is_silent_and_never_blocks(cli, hook, event):
    cli("graph", "put", "x:y")
    result = hook(event)
    assert (result.code, result.out) == (0, "")


def test_a_fault_is_shown_to_the_user_and_does_not_block(hook):
    result = hook({"hook_event_name": "SessionStart"})
    assert (result.code, list(result.json())) == (0, ["systemMessage"])
    assert "there is no store at watchkeep.db" in result.json()["systemMessage"]
    assert hook({"hook_event_name": "PreToolUse"}).out == ""


def test_a_hook_loads_no_other_command(cli):
    cli("remember", "The export runs late")
    program = "import sys, watchkeep.cli as c; c.main(['--db', 'watchkeep.db', 'hook']); print(*sys.modules)"
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "prompt": "Is the export late?"})
    run = subprocess.run([sys.executable, "-c", program], input=event, capture_output=True, text=True, check=True)
    answer, loaded = run.stdout.splitlines()
    assert "runs late" in answer
    assert not {"watchkeep.cli.commands.notes", "watchkeep.surface", "rich"} & set(loaded.split())


def test_a_usage_error_does_not_reject_the_prompt(hook):
    assert hook({}, "--no-such-option").code == 1


def test_a_locked_store_does_not_hold_the_user_up(cli, hook, monkeypatch):
    monkeypatch.setattr(serving, "_HOOK_SECONDS", 0.2)
    with watchkeep.open("watchkeep.db", embedder=None) as mem, mem.batch():
        result = hook({"hook_event_name": "SessionStart"})
    assert (result.code, "did not answer" in result.json()["systemMessage"]) == (0, True)


def test_a_line_is_given_once_in_a_session_and_again_when_it_is_lost_or_changes(cli, hook):
    note = cli("remember", "Drain the stock database before a restart", "--about", "db:stock", "--json").json()["id"]
    cli("graph", "state", "service:shop", "depends_on", "db:stock")

    def told(prompt="How do I restart stock?", **fields):
        return "Drain" in hook({"hook_event_name": "UserPromptSubmit", "prompt": prompt, **fields}).out

    assert [told(), told(), told("Why is shop slow?")] == [True, False, False]
    assert [told(session_id="other"), told(agent_id="helper")] == [True, True]
    for source, again in (("resume", False), ("compact", True), ("clear", True)):
        hook({"hook_event_name": "SessionStart", "source": source})
        assert [told(), told()] == [again, False]
    cli("annotate", note, "disputed", "--reason", "no longer needed")
    assert [told(), told()] == [True, False]


def test_lines_that_arrive_after_the_timeout_are_given_again(cli, hook, monkeypatch):
    cli("remember", "Drain the stock database before a restart", "--about", "db:stock")
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "How do I restart stock?"}
    answer_hook, gave_up, finished = serving.answer_hook, threading.Event(), threading.Event()

    def late(open_agent, *rest):
        def slowly():
            gave_up.wait(30)
            return open_agent()

        answer_hook(slowly, *rest)
        finished.set()

    with monkeypatch.context() as slow:
        slow.setattr(serving, "answer_hook", late)
        slow.setattr(serving, "_HOOK_SECONDS", 0.2)
        assert "did not answer" in hook(prompt).out
    gave_up.set()
    assert finished.wait(30)
    assert "Drain" in cli("ledger", "knew", "coder", "--json").out
    assert ["Drain" in hook(prompt).out for _ in range(2)] == [True, False]


def test_lines_are_given_again_after_a_compaction_that_the_store_never_heard_of(cli, hook, monkeypatch):
    cli("remember", "Drain the stock database before a restart", "--about", "db:stock")
    prompt = {"hook_event_name": "UserPromptSubmit", "prompt": "How do I restart stock?"}
    assert "Drain" in hook(prompt).out
    with monkeypatch.context() as down:
        down.setattr(serving, "answer_hook", lambda *_: 1 / 0)
        hook({"hook_event_name": "SessionStart", "source": "compact"})
    assert ["Drain" in hook(prompt).out for _ in range(2)] == [True, False]
