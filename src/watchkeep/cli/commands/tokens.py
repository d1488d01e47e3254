"""`watchkeep token create`, which prints the token alone, and `revoke`, whose argument would clash with --token."""

from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from watchkeep.cli.base import command
from watchkeep.cli.run import Run


@command(does="write", example="token create triage-bot --role agent --domain finance --expires-in 90d")
def create(
    run: Run,
    name: Annotated[str, Argument(help="Who will hold it. Their records carry this name.")],
    role: Annotated[Literal["admin", "operator", "agent", "worker", "ingest"], Option(help="What it may do.")],
    domain: Annotated[list[str] | None, Option(help="A domain that it holds. Repeat for more. [default: all]")] = None,
    shared_only: Annotated[bool, Option("--shared-only", help="It holds no domain.")] = False,
    expires_in: Annotated[str | None, Option(metavar="DURATION", help="Such as 12h or 90d. [default: never]")] = None,
    signing_secret: Annotated[
        str | None, Option(metavar="env:NAME|file:PATH", help="For signed webhooks, as the server finds it.")
    ] = None,
) -> None:
    """Make a token and print it, this once."""
    from watchkeep.access.render import scope_of

    if domain and shared_only:
        raise BadParameter("give --domain or --shared-only, not both")
    made = run.memory.token.create(
        name,
        role=role,
        domains=[] if shared_only else domain or None,
        expires_in=expires_in,
        signing_secret=signing_secret,
    )
    run.show(made, made.token)
    if not run.json:
        run.warn(f"{made.name} is {made.role} in {scope_of(made.domains)}; keep the token, as it is not shown again")


@command(does="change", example="token revoke triage-bot")
def revoke(run: Run, name: Annotated[str, Argument(help="A token's id, or a name for all of its tokens.")]) -> None:
    """Revoke a token, at once on every server."""
    run.show(run.memory.token.revoke(name))
