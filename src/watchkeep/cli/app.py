"""The tree of commands, and the options that come before any of them."""

import copy
from collections.abc import Sequence
from typing import Annotated

import typer
from typer import Option

from watchkeep.cli import (
    agents,
    audit,
    context,
    demo,
    diagnosis,
    episodes,
    extraction,
    graph,
    imports,
    ledger,
    missions,
    notes,
    records,
    review,
    serve,
    tokens,
    ui,
    upkeep,
)
from watchkeep.cli.base import AsJson, group
from watchkeep.cli.run import Run
from watchkeep.cli.watch import feeds, notices

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"watchkeep {version('watchkeep')}")
        raise typer.Exit


@app.callback(epilog="\b\nExample:\n  watchkeep demo\n  watchkeep import target/ && watchkeep watch run")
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
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True, help="Print it.")] = False,
) -> None:
    """Memory for agents that act."""
    invocation.obj = Run(db=db, token=token, author=author, embedder=embedder, key=key, mirror=mirror, json=as_json)


def _mount(name: str, summary: str, *parts: typer.Typer) -> None:
    commands = group(summary)
    for part in parts:
        commands.add_typer(part)
    app.add_typer(commands, name=name)


def app_for(arguments: Sequence[str]) -> typer.Typer:
    """Only the commands that these arguments name, because building them all takes longer than running most."""
    named = _named(app, arguments)
    return named if "--help" not in arguments and _has_commands(named) else app


def _named(commands: typer.Typer, words: Sequence[str]) -> typer.Typer:
    kept = copy.copy(commands)
    kept.registered_commands = [command for command in commands.registered_commands if command.name in words]
    kept.registered_groups = [part for part in commands.registered_groups if part.name in words]
    for part in commands.registered_groups:
        if not part.name and part.typer_instance and _has_commands(inner := _named(part.typer_instance, words)):
            kept.add_typer(inner)
    return kept


def _has_commands(commands: typer.Typer) -> bool:
    return bool(commands.registered_commands or commands.registered_groups)


for module in (demo, imports, notes, context, review, diagnosis, missions, extraction, records):
    app.add_typer(module.commands)
_mount("graph", "Entities, facts and lineage.", graph.commands)
_mount("episodes", "Incidents, alerts and what was done about them.", episodes.commands)
_mount("watch", "Learn what is normal and notice what is not.", notices.commands, feeds.commands)
_mount("ledger", "What each agent was told, and the proof.", audit.commands, ledger.commands)
for module in (upkeep, tokens, serve, ui, agents):
    app.add_typer(module.commands)
