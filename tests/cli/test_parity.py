"""Python, the command line and the model's tools use the same words. Each exception stands here with its reason."""

import pytest
import typer

from scripts.reference import commands_of
from watchkeep.cli.tree import whole_app
from watchkeep.surface import OPERATIONS
from watchkeep.tools.api import TOOLS

COMMANDS = {
    words.replace(" ", ".").replace("-", "_"): command
    for words, command in commands_of(typer.main.get_command(whole_app()))
}
# `import` is a keyword in Python.
COMMANDS["import_file"] = COMMANDS.pop("import")

WITHOUT_A_COMMAND = {
    "items": "LangGraph's store; a person finds its values with `recall` and `notes`",
    "search_mode": "`recall` says the same in a note",
    "sync_page": "only a mirror calls it; a person runs `sync`",
    "tools": "written for a model; `mcp` serves them",
    "watch.bind": "it takes a Python function",
    "watch.dry_run": "it is `watch route --dry-run`",
}
WITHOUT_AN_OPERATION = {
    "demo": "a tour",
    "hook": "a way in",
    "mcp": "a way in",
    "serve": "a way in",
    "ui": "a way in",
    "ledger.check": "it needs no store",
    "missions.check": "it needs no store",
    "missions.take": "`poll`, `fetch` and `acknowledge` in turn",
    "position": "a method of `Memory`",
}

# The store, the form of the output, paging, and arguments that are Python functions.
PLUMBING = {"db", "token", "json", "out", "trace", "verbose", "cursor", "idempotency_key", "progress", "counter"}
# For a command: its words that are no argument of the operation, and the arguments that they stand for.
SPELT_OTHERWISE = {
    "boot": ("", "session resumed"),  # of a model, which the hook has
    "brief": ("", "session"),
    "copy": ("source", ""),  # the store, as `cp` takes it
    "decide": ("valid_from valid_to", ""),  # of each fact
    "episodes.close": ("fault", ""),  # of the cause
    "episodes.explain": ("fault", ""),
    "episodes.reclassify": ("fault", ""),
    "extract": ("file", "text"),
    "import_file": ("paths suggest_mapping", "path"),
    "import_rules.set": ("file", "entities labels"),
    "token.create": ("shared_only", ""),  # domains=[]
    "token.revoke": ("name", ""),  # `--token` is the caller's own
    "watch.observe": ("value occurred_at", "points"),
    "watch.route": ("dry_run", ""),
    "watch.run": ("every", ""),
}

# A model picks from one flat list, so a tool's name says what it acts on.
TOOL_OPERATIONS = {
    "look_up": ["about"],
    "notices": ["watch.notices", "watch.investigate"],
    "state_fact": ["graph.state"],
    "open_episode": ["episodes.open"],
    "record_attempt": ["episodes.attempt"],
    "close_episode": ["episodes.close"],
    "dispute": ["annotate"],
}


def words_of(command):
    """Each flag and argument as help shows it."""
    return {
        (max(p.opts, key=len) if p.param_type_name == "option" else p.metavar or p.name)
        .strip("-")
        .replace("-", "_")
        .lower(): p
        for p in command.params
    }


def test_operations_and_commands_pair_off():
    unpaired = {name if name in WITHOUT_A_COMMAND else name.split(".")[0] for name in OPERATIONS.keys() - COMMANDS}
    assert unpaired == WITHOUT_A_COMMAND.keys()
    assert COMMANDS.keys() - OPERATIONS == WITHOUT_AN_OPERATION.keys()


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() & OPERATIONS))
def test_a_command_takes_its_operations_arguments(name):
    arguments = set(OPERATIONS[name].signature.parameters)
    # A flag that repeats is in the singular: --tag for tags.
    words = {
        next(iter(arguments & {f"{word}s", f"{word}es"}), word) if parameter.multiple else word
        for word, parameter in words_of(COMMANDS[name]).items()
    }
    own, replaced = SPELT_OTHERWISE.get(name, ("", ""))
    assert words - arguments - PLUMBING == set(own.split())
    assert arguments - words - PLUMBING == set(replaced.split())


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_takes_some_of_its_operations_arguments(tool):
    names = TOOL_OPERATIONS.get(tool, [tool])
    arguments = {word for name in names for word in (*OPERATIONS[name].own_parameters, *words_of(COMMANDS[name]))}
    assert set(TOOLS[tool].own_parameters) <= arguments


def test_whoami_names_the_caller(cli):
    cli("remember", "Anything")
    assert cli("whoami").out == "tester is admin in every domain.\n"
