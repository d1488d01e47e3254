"""`watchkeep token` and `whoami`."""

from typing import Annotated, Literal

from typer import Argument, BadParameter, Option

from watchkeep.cli.base import Limit, command
from watchkeep.cli.run import Run
from watchkeep.core.text import plural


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
        run.warn(f"{made.name} is {made.role} in {_scope(made.domains)}; keep the token, as it is not shown again")


@command("list", does="read", example="token list")
def find(run: Run, name: Annotated[str | None, Argument(help="Only this name.")] = None, limit: Limit = None) -> None:
    """List the tokens, with those that have expired or been revoked."""
    run.show_listing(
        run.memory.token.list(name, limit=limit),
        {
            "id": lambda token: token.id,
            "name": lambda token: token.name,
            "role": lambda token: token.role,
            "domains": lambda token: _scope(token.domains),
            "state": lambda token: token.state,
            "created": lambda token: token.created_at,
            "expires": lambda token: token.expires_at,
        },
        empty="No tokens. Make one with `watchkeep token create NAME --role ROLE`.",
    )


@command(does="change", example="token revoke triage-bot")
def revoke(run: Run, name: Annotated[str, Argument(help="A token's id, or a name for all of its tokens.")]) -> None:
    """Revoke a token, at once on every server."""
    revoked = run.memory.token.revoke(name)
    run.show(revoked, f"Revoked {plural(len(revoked.tokens), 'token')} of {revoked.tokens[0].name}.")


@command(does="read", example="whoami")
def whoami(run: Run) -> None:
    """Show the name, role and domains that you act with."""
    caller = run.memory.whoami()
    run.show(caller, f"{caller.name} is {caller.role} in {_scope(caller.domains)}.")


def _scope(domains: list[str] | None) -> str:
    return "every domain" if domains is None else ", ".join(domains) or "no domain"
