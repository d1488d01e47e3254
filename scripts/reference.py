"""Prints docs/reference.md: every operation, command and tool, from the code."""

import inspect
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import typer

from watchkeep.cli.tree import whole_app
from watchkeep.core.operations import Operation
from watchkeep.core.principals import ADMINS, OPERATORS
from watchkeep.surface import OPERATIONS
from watchkeep.tools.api import TOOLS

_INTRODUCTION = """\
# Reference

`make reference` writes this page from the code. `help(mem.graph.state)` and `watchkeep graph state --help` say more.

## Python and HTTP

`watchkeep.open(target, *, embedder="default", clock=None, token=None, key=None, mirror=None, create=True)` returns a
`Memory`, which is safe to share between threads. Beside the operations below it has `position()`, `acting_as()`,
`as_of()`, `batch()`, `mission()`, `aio` and `close()`. A server has a route for each, such as `POST /v1/graph/state`,
but for those marked local.

- Every read also takes `at=` and `known_at=`, and its result has `at`, `position` and `degraded`.
- A `Listing` is a sequence with those fields. It is whole unless you pass `limit=`; then page on with `cursor=`.
- Every write also takes `idempotency_key=`. A repeat by the same author returns the first result.
- Every error is a `WatchkeepError`: `InvalidInput`, `NotFound`, `Forbidden`, `Conflict`, `Unavailable` or `Corrupt`.
- Who: the least role. An operator may do all that an agent, a worker or an ingest token may, and an admin everything.
"""
_COMMANDS = """\
## Commands

A command has its operation's words, and a flag for each option: `valid_from=` is `--valid-from`. A flag that repeats is
in the singular: `tags=` is `--tag`. Every command takes `--json`. The store is `--db`, else `WATCHKEEP_DB`, else
`./watchkeep.db`.
"""
_TOOLS = """
## Tools

These are offered to a model [through MCP and the frameworks](agents.md).
"""


def page() -> str:
    lines = [_INTRODUCTION]
    for group, names in groupby(sorted(OPERATIONS, key=lambda name: (_group(name), name)), _group):
        lines += [f"### {group}\n", "| Operation | Returns | Who | Does |", "|---|---|---|---|"]
        lines += [*(_operation(OPERATIONS[name]) for name in names), ""]
    lines += [_COMMANDS, "| `watchkeep …` | Does |", "|---|---|"]
    lines += [
        f"| `{name}` | {_summary(command.help)} |" for name, command in commands_of(typer.main.get_command(whole_app()))
    ]
    lines += [_TOOLS, "| Tool | Tells the model |", "|---|---|"]
    lines += [f"| `{name}({_arguments(tool)})` | {_summary(tool.__doc__)} |" for name, tool in TOOLS.items()]
    return "\n".join(lines) + "\n"


def _group(name: str) -> str:
    return "mem." + name.partition(".")[0] if "." in name else "mem"


def _arguments(operation: Operation[..., Any]) -> str:
    own = [operation.signature.parameters[name] for name in operation.own_parameters]
    return ", ".join(
        p.name if p.default is inspect.Parameter.empty and p.kind is not p.KEYWORD_ONLY else f"{p.name}=" for p in own
    )


def _operation(operation: Operation[..., Any]) -> str:
    arguments = _arguments(operation)
    least = sorted(operation.roles - OPERATORS or operation.roles - ADMINS or ADMINS)
    who = ", ".join([*least, "local"] if operation.local else least)
    return (
        f"| `{operation.name}({arguments})` | `{operation.result.__name__}` | {who} | {_summary(operation.__doc__)} |"
    )


def commands_of(parent: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in parent.commands.items():
        yield from (
            commands_of(command, f"{prefix}{name} ") if hasattr(command, "commands") else [(prefix + name, command)]
        )


def _summary(text: str | None) -> str:
    return " ".join((text or "").partition("\n\n")[0].split()).replace("|", "\\|")


if __name__ == "__main__":
    print(page(), end="")
