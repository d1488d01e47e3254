import json
import os
import signal
import subprocess
import sys
import time


def test_from_a_failed_run_to_an_incident(cli, hook, tmp_path):
    cli("graph", "state", "exposure:board", "depends_on", "model:orders")
    assert "Feed it with" in cli("watch", "run").out
    cli("graph", "put", "model:orders", "--criticality", "1")
    cli("watch", "check", "model:orders", "run", "error", "--kind", "run", "--message", "no such \x1b[31mcolumn")
    cli("watch", "check", "exposure:board", "run", "skipped", "--kind", "run")
    assert cli("watch", "route", "--url", "env:FALLBACK").code == 0
    shown = cli("watch", "run").out
    assert "exposure:board" in shown and "1 open notice; 1 new" in shown and "\x1b" not in shown
    (notice,) = [item["id"] for item in cli("watch", "notices", "--json").json()["items"]]
    assert "Waiting for approval: incident" in hook.texts()[0]

    assert "has criticality 1" in cli("watch", "notice", notice).out
    assert "model:orders" in cli("watch", "investigate", notice).out
    for verb, *more in (["acknowledge"], ["snooze", "1h"], ["reopen"]):
        assert notice in cli("watch", verb, notice, *more).out
    (proposal,) = cli("watch", "proposals", "--json").json()["items"]
    assert "opened the incident" in cli("watch", "approve", proposal["id"]).out
    assert (
        cli("episodes", "find", "--kind", "incident", "--json").json()["items"][0]["id"]
        in cli("watch", "escalate", notice).out
    )
    assert "1 of 1 incident" in cli("watch", "report").out

    body = {"status": "firing", "alerts": [{"labels": {"service": "api"}, "startsAt": "2026-01-01T00:00:00Z"}]}
    (tmp_path / "alert.json").write_text(json.dumps(body))
    assert "one message is sent to the fallback route" in cli("watch", "route", "--dry-run", "alert.json").out


def test_settings_are_set_and_listed(cli):
    assert "size=0.5" in cli("watch", "configure", "--weight", "size=0.5").out
    assert cli("watch", "settings", "--json").json()["weights"]["size"] == 0.5
    cli("watch", "policy", "fix", "auto", "--domain", "finance")
    assert "finance" in cli("watch", "policies").out
    cli("watch", "register", "restart", "--fault", "stuck")
    assert "a bound function" in cli("watch", "handlers").out
    cli("watch", "route", "team:data", "--url", "env:DATA")
    assert "env:DATA" in cli("watch", "routes").out
    assert cli("watch", "unroute", "team:data").code == cli("watch", "unregister", "restart").code == 0
    assert "three incidents" in cli("watch", "precursors").out
    for arguments in (["route"], ["route", "--dry-run", "absent.json"], ["run", "--every", "0s"], ["notice", "nope"]):
        refused = cli("watch", *arguments)
        assert refused.code == 1 and refused.err.count("\n") == 1


def test_two_loops_send_one_message_and_stop_cleanly(cli, hook):
    cli("watch", "check", "model:orders", "run", "error", "--kind", "run")
    cli("watch", "route", "--url", "env:FALLBACK")
    command = [sys.executable, "-m", "watchkeep", "watch", "run", "--every", "1s"]
    loops = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=os.environ) for _ in "ab"]
    try:
        assert all(b"watching every" in loop.stderr.readline() for loop in loops)
        deadline = time.monotonic() + 60
        while not hook.requests and time.monotonic() < deadline:
            time.sleep(0.05)
    finally:
        for loop in loops:
            loop.send_signal(signal.SIGTERM)
        printed = b"".join(loop.communicate(timeout=60)[0] for loop in loops)
    assert [loop.returncode for loop in loops] == [0, 0]
    assert len(hook.requests) == printed.count(b": 1 new") == 1
