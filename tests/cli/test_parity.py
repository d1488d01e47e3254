"""Python, the command line and the model's tools offer the same things, in the same words."""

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
WITHOUT_A_COMMAND = {
    "import_file": "it is `import`, which is a keyword in Python",
    "items": "LangGraph's store; a person finds its values with `recall` and `notes`",
    "learn_normal": "it takes whole looks, which a program gathers; a connection learns them by itself",
    "remember_many": "a person loads a file with `import`",
    "search_mode": "`recall` says the same in a note",
    "sync_page": "only a mirror calls it; a person runs `sync`",
    "tools": "written for a model; `mcp` serves them",
    "watch.bind": "it takes a Python function",
    "watch.dry_run": "it is `watch route --dry-run`",
}
# A model picks from one flat list, so a tool's name says what it acts on.
TOOL_OPERATIONS = {
    "look_up": ["about"],
    "notices": ["watch.notices", "watch.investigate"],
    "state_fact": ["graph.state"],
    "open_episode": ["episodes.open", "watch.escalate"],
    "inspect": ["watch.look"],
    "acknowledge": ["watch.acknowledge"],
    "record_attempt": ["episodes.attempt"],
    "close_episode": ["episodes.close"],
    "dispute": ["annotate"],
}


def test_every_operation_has_a_command_or_a_reason_not_to():
    assert [name for name in OPERATIONS.keys() - COMMANDS if not name.startswith(tuple(WITHOUT_A_COMMAND))] == []


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tool_takes_some_of_its_operations_arguments(tool):
    names = TOOL_OPERATIONS.get(tool, [tool])
    arguments = {word for name in names for word in OPERATIONS[name].own_parameters}
    flags = {flag.strip("-").replace("-", "_") for name in names for one in COMMANDS[name].params for flag in one.opts}
    assert set(TOOLS[tool].own_parameters) <= arguments | flags
