import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from watchkeep.cli import main
from watchkeep.cli.tree import OVERVIEW, whole_app

ROOT = typer.main.get_command(whole_app())


def walk(command, path=()):
    if not hasattr(command, "commands"):
        yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from walk(child, (*path, name))


COMMANDS = dict(walk(ROOT))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_every_command_has_help_json_and_examples_that_parse(path):
    command, name = COMMANDS[path], " ".join(path)
    assert command.help
    assert any("--json" in parameter.opts for parameter in command.params)
    examples = [line.partition(f" {name}") for line in command.epilog.splitlines() if f" {name}" in line]
    assert examples
    for _, _, arguments in examples:
        words = shlex.split(re.split(r" [|&<>] ?", arguments)[0], comments=True)
        try:
            command.make_context(name, words).close()
        except typer.BadParameter as error:
            # The files that examples name are not here.
            assert re.search("No such file|does not exist", error.format_message())


def test_help_names_an_argument_by_its_flag():
    assert "`--valid-to`" in COMMANDS["graph", "end"].help


def test_the_overview_lists_every_command_once_and_each_group_has_help():
    assert sorted(" ".join(OVERVIEW.values()).split()) == sorted(ROOT.commands)
    assert [name for name, command in ROOT.commands.items() if not command.help] == []


@pytest.mark.parametrize(
    ("typed", "offered"), [("ret", "retention"), ("graph st", "state"), ("erase --dr", "--dry-run")]
)
def test_the_shell_completes_commands_and_flags(cli, monkeypatch, capsys, typed, offered):
    monkeypatch.setenv("_WATCHKEEP_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"watchkeep {typed}")
    monkeypatch.setenv("COMP_CWORD", str(len(typed.split())))
    with pytest.raises(SystemExit):
        main([])
    assert capsys.readouterr().out.split() == [offered]


def test_the_hook_loads_no_other_command():
    program = "import sys; from watchkeep.cli.tree import app_for; app_for(['hook']); print(sorted(sys.modules))"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert re.findall(r"'watchkeep\.(surface|cli\.derive|cli\.commands\.\w+)'", loaded) == ["cli.commands.serving"]


def test_whoami_names_the_caller(cli):
    cli("remember", "Anything")
    assert cli("whoami").out == "tester is admin in every domain.\n"


def test_help_loads_no_heavy_package():
    program = "import sys, watchkeep.cli as c; c.main(['--help']); print(sorted(sys.modules), file=sys.stderr)"
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert "Memory for agents" in run.stdout
    assert not re.findall(r"'(numpy|pydantic|onnxruntime|fastapi|mcp|cryptography)'", run.stderr)


def test_a_read_never_creates_a_store(cli):
    result = cli("graph", "facts")
    assert (result.code, list(Path().glob("*.db*"))) == (1, [])
    assert "there is no store at watchkeep.db" in result.err


def test_the_store_is_named_before_or_after_the_command_or_in_the_environment(cli, monkeypatch):
    cli("--db", "a.db", "graph", "put", "x:one")
    cli("graph", "put", "x:two", "--db", "a.db")
    monkeypatch.setenv("WATCHKEEP_DB", "a.db")
    assert [entity["id"] for entity in cli("graph", "entities", "--json").json()["items"]] == ["x:one", "x:two"]


def test_reads_take_both_clocks(cli):
    cli("graph", "state", "x:a", "tier", "--value", "gold", "--valid-from", "2026-01-01", "--valid-to", "2026-02-01")
    position = cli("position").out.strip()
    fact = cli("graph", "facts", "--at", "2026-01-15", "--json").json()["items"][0]
    assert (fact["value"], fact["source"], fact["author"]) == ("gold", "human", "tester")
    cli("annotate", fact["id"], "retracted")
    assert "Try --history" in cli("graph", "facts", "--at", "2026-01-15").out
    assert "gold" in cli("graph", "facts", "--at", "2026-01-15", "--known-at", position).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["graph", "facts", "--at", "31/12/2026"], "is not a time"),
        (["graph", "facts", "--known-at", "99999"], "positions run from 0"),
        (["graph", "get", "ordres"], "did you mean model:orders"),
        (["graph", "put", "orders"], "type:name"),
        (["graph", "put", "x:" + "y" * 600], "512 characters"),
        (["graph", "put", "x:y", "--criticality", "2"], "criticality"),
        (["remember", "x" * 70_000], "64 KiB"),
        (["annotate", "r0000000", "disputed"], "there is no record"),
        (["episodes", "close", "r0000000", "won"], "'won'"),
        (["episodes", "open", "x", "--payload", "missing.txt"], "missing.txt"),
        (["grpah"], "No such command"),
        (["graph", "entities", "--db", "notes.txt"], "not a watchkeep store"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_a_short_message_and_writes_nothing(cli, arguments, message):
    cli("graph", "put", "model:orders")
    Path("notes.txt").write_text("not a database, but long enough to be taken for one " * 40)
    position = cli("position").out
    result = cli(*arguments)
    assert (result.code != 0, result.out, message in result.err) == (True, "", True), result.err
    assert len(result.err.splitlines()) <= 2
    assert cli("position").out == position


def test_stored_text_cannot_drive_the_terminal_or_forge_a_row(cli):
    cli("episodes", "open", "[bold red]one[/]\x1b[2J\nrow two :smile:")
    lines = cli("episodes", "find").out.splitlines()
    assert len(lines) == 2
    assert "[bold red]one[/]\ufffd[2J row two :smile:" in lines[1]


def test_a_mission_travels_as_files(cli):
    cli("remember", "The export runs late", "--about", "source:orders")
    bundle = cli("dispatch", "bot", "Why late?", "--about", "orders", "--out", "work", "--json").json()
    key = cli("ledger", "keys").out.strip()
    assert cli("missions", "check", "work", "--key", key).out.startswith("OK")
    assert cli("ledger", "bundle", bundle["id"]).out == Path("work/bundle.md").read_text() == bundle["text"]
    report = Path("work/write-back.json")
    report.write_text(
        json.dumps(json.loads(report.read_text()) | {"summary": "Waited", "learned": ["It lands by nine"]})
    )
    assert cli("import", report).code == 0
    chain = cli("ledger", "mission", bundle["id"], "--json").json()
    assert (chain["mission"]["state"], chain["write_back"]["agent"]) == ("reported", "bot")
    Path("work/bundle.md").write_text(bundle["text"].replace("late", "fine"))
    assert "does not match its hash" in cli("missions", "check", "work", "--key", key).err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("95", 95), ("-.5", -0.5), ("True", True), ("false", False), ("007", "007"), ('"5"', "5"), ("nan", "nan")],
)
def test_a_typed_value_means_the_same_in_a_fact_and_in_a_signal(cli, typed, meant):
    fact = cli("graph", "state", "db:a", "level", f"--value={typed}", "--json").json()
    episode = cli("episodes", "open", "Slow", "--signal", f"db:a/level={typed}", "--json").json()
    signals = cli("episodes", "get", episode["id"], "--json").json()["signals"]
    assert (fact["value"], signals["db:a"]["level"]) == (meant, meant)


def test_a_value_that_is_a_commands_name_does_not_choose_the_command(cli):
    assert cli("--author", "hook", "--json", "remember", "recall").json()["text"] == "recall"
    assert "graph" in cli("--help", "remember").out


def test_an_option_that_goes_before_the_command_says_so(capsys):
    assert main(["token", "create", "ada", "--embedder", "none"]) == 2
    assert "`watchkeep --embedder VALUE COMMAND`" in capsys.readouterr().err
