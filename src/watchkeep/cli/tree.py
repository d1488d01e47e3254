"""The tree of commands, and the options that come before any of them. A run loads only the command that it names."""

import inspect
import os
import pkgutil
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Option

from watchkeep.cli import commands
from watchkeep.cli.base import COMMANDS, AsJson, first_sentence
from watchkeep.cli.run import Run

# What `watchkeep --help` lists, so that it need load no command.
OVERVIEW = {
    "Start": "demo import ui status",
    "Notes": "remember recall edit note notes extract extraction",
    "Context": "brief boot about decide decisions graph profiles",
    "Trouble": "watch diagnose episodes backtest diagnoses",
    "Review": "review settle annotate quarantine spread promotion",
    "Provenance": "history why payload",
    "Agents": "dispatch write-back missions ledger mcp hook",
    "Imports": "import-rules origins",
    "Forgetting": "erase readmit retention hold holds release",
    "Running it": "serve token whoami position sync copy export rebuild",
}


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"watchkeep {version('watchkeep')}")
        raise typer.Exit


def _start(
    invocation: typer.Context,
    db: Annotated[
        str,
        Option(envvar="WATCHKEEP_DB", metavar="STORE", help="A SQLite file, a postgresql:// URL or a server's URL."),
    ] = "watchkeep.db",
    token: Annotated[str | None, Option(envvar="WATCHKEEP_TOKEN", help="For a server.")] = None,
    author: Annotated[
        str | None, Option(envvar="WATCHKEEP_AUTHOR", help="Write under this name, not your login.")
    ] = None,
    embedder: Annotated[str, Option(envvar="WATCHKEEP_EMBEDDER", help="A model's id or folder, or none.")] = "default",
    key: Annotated[str | None, Option(envvar="WATCHKEEP_KEY", metavar="FILE", help="The signing key.")] = None,
    mirror: Annotated[
        str | None, Option(envvar="WATCHKEEP_MIRROR", metavar="FILE", help="A local copy, for when the server is down.")
    ] = None,
    as_json: AsJson = False,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Memory for agents that act."""
    invocation.obj = Run(db=db, token=token, author=author, embedder=embedder, key=key, mirror=mirror, json=as_json)


def app_for(arguments: Sequence[str]) -> typer.Typer:
    if "_WATCHKEEP_COMPLETE" in os.environ:
        return whole_app()
    word = _first_word(arguments)
    # An unknown word gets every command, so that the error can suggest a near one.
    return _app([] if word is None else [word] if any(word in line.split() for line in OVERVIEW.values()) else None)


def whole_app() -> typer.Typer:
    return _app(None)


def _app(words: list[str] | None) -> typer.Typer:
    """The commands that begin with these words, or all of them."""
    listed = "\n".join(f"  {topic:<12}{names.replace(' ', ', ')}" for topic, names in OVERVIEW.items())
    example = "  watchkeep demo\n  watchkeep import target/ && watchkeep watch run\n  watchkeep watch --help"
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(epilog=f"\b\nCommands:\n{listed}\n\n\b\nExample:\n{example}")(_start)
    if words == []:
        return app
    modules = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    # The hook runs on every turn of an agent, so it loads no other commands.
    for module in ["serving"] if words == ["hook"] else modules:
        import_module(f"{commands.__name__}.{module}")
    summaries = {} if words and (words[0],) in COMMANDS else dict(_derive(words))
    tree: dict[tuple[str, ...], typer.Typer] = {(): app}
    for path, add in sorted(COMMANDS.items()):
        if words is None or path[0] in words:
            add(_group(tree, path[:-1], summaries))
    return app


def _derive(words: list[str] | None) -> Iterator[tuple[tuple[str, ...], str]]:
    """Declare the operations' commands, and yield the path and summary of each group."""
    from watchkeep.cli.derive import derive
    from watchkeep.core.operations import Group, Operation
    from watchkeep.memory import Memory

    def walk(calls: Any, names: Sequence[str], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
        for name in names:
            member = getattr(calls, name, None)
            if isinstance(member, Operation) and member.command:
                derive(member)
            elif isinstance(member, Group):
                inner = (*path, name.replace("_", "-"))
                yield inner, inspect.cleandoc(member.calls.__doc__ or "")
                yield from walk(member.calls, dir(member.calls), inner)

    return walk(Memory, dir(Memory) if words is None else [word.replace("-", "_") for word in words], ())


def _group(
    tree: dict[tuple[str, ...], typer.Typer], path: tuple[str, ...], summaries: dict[tuple[str, ...], str]
) -> typer.Typer:
    if path not in tree:
        text = summaries.get(path, "")
        tree[path] = typer.Typer(
            help=text, short_help=first_sentence(text), no_args_is_help=True, rich_markup_mode=None
        )
        _group(tree, path[:-1], summaries).add_typer(tree[path], name=path[-1])
    return tree[path]


def _first_word(arguments: Sequence[str]) -> str | None:
    """The command's name, unless help is asked for before it."""
    words = iter(arguments)
    for word in words:
        if word == "--help":
            break
        if not word.startswith("-"):
            return word
        if word != "--json" and "=" not in word:
            next(words, None)
    return None
