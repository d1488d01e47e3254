"""The tree of commands, and the options that come before any of them."""

import copy
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer
from typer import Option

from watchkeep.cli.base import AsJson, group
from watchkeep.cli.run import Run

# In the order of help: a module of this package, or a group with its summary and modules.
_PARTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(
        ("demo", "imports", "notes", "context", "review", "diagnosis", "missions", "extraction", "records"), ()
    ),
    "graph": ("Entities, facts and lineage.", "graph"),
    "episodes": ("Incidents, alerts and what was done about them.", "episodes"),
    "watch": ("Learn what is normal and notice what is not.", "watch.notices", "watch.feeds"),
    "ledger": ("What each agent was told, and the proof.", "audit", "ledger"),
    **dict.fromkeys(("upkeep", "tokens", "serve", "ui", "agents"), ()),
}
# What runs on every turn of an agent is looked for first.
_MOST_OFTEN = ("agents", "notes", "context")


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


def whole_app() -> typer.Typer:
    return _app([_load(part) for part in _PARTS])


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """Only the command that these arguments name, because loading them all takes longer than running most."""
    if name := _first_word(arguments):
        for part in (*_PARTS.keys() & {name}, *_MOST_OFTEN, *_PARTS):
            if named := _named(_load(part), name):
                return _app([named])
    return whole_app()


def _app(parts: list[typer.Typer]) -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback(epilog="\b\nExample:\n  watchkeep demo\n  watchkeep import target/ && watchkeep watch run")(_start)
    for part in parts:
        app.add_typer(part)
    return app


def _load(part: str) -> typer.Typer:
    if not _PARTS[part]:
        return _commands_in(part)
    summary, *modules = _PARTS[part]
    outer, inner = group(), group(summary)
    for module in modules:
        inner.add_typer(_commands_in(module))
    outer.add_typer(inner, name=part)
    return outer


def _commands_in(module: str) -> typer.Typer:
    commands: typer.Typer = import_module(f"{__package__}.{module}").commands
    return commands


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


def _named(commands: typer.Typer, name: str) -> typer.Typer | None:
    for part in commands.registered_groups:
        if not part.name and part.typer_instance and (inner := _named(part.typer_instance, name)):
            return inner
    kept = copy.copy(commands)
    kept.registered_commands = [command for command in commands.registered_commands if command.name == name]
    kept.registered_groups = [part for part in commands.registered_groups if part.name == name]
    return kept if kept.registered_commands or kept.registered_groups else None
