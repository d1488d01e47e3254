"""`watchkeep watch`: weights, routes, policies and handlers."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from watchkeep.cli.base import Limit, command, pairs
from watchkeep.cli.commands.watch_actions import Action
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput
from watchkeep.core.text import plural
from watchkeep.core.time import SECOND, show_duration

if TYPE_CHECKING:
    from watchkeep.watch.settings import WatchSettings


Owner = Annotated[str | None, Argument(help="A team or a person. [default: the fallback]")]
HandlerName = Annotated[str, Argument(help="The handler's name.")]
Url = Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where the webhook's URL is kept.")]
Secret = Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where the key that signs it is kept.")]


@command(does="read", example="watch settings")
def settings(run: Run) -> None:
    """Show the weights of a notice's score, and the scores from which something is done."""
    found = run.memory.watch.settings()
    run.show(found, lambda: _show_settings(run, found))


@command(does="write", example="watch configure --weight criticality=0.4 --notify-from 0.35")
def configure(
    run: Run,
    weight: Annotated[list[str] | None, Option(metavar="FACTOR=NUMBER", help="Repeat for more.")] = None,
    notify_from: Annotated[float | None, Option(help="The score from which the owner is told.")] = None,
    incident_from: Annotated[float | None, Option(help="The score from which an incident is proposed.")] = None,
    group_wait: Annotated[str | None, Option(metavar="DURATION", help="How long an alert waits for others.")] = None,
    recovery_wait: Annotated[str | None, Option(metavar="DURATION", help="How long a recovery must last.")] = None,
    console_url: Annotated[str | None, Option(metavar="URL", help='What messages link to; "" removes it.')] = None,
) -> None:
    """Change the settings given."""
    weights: Any = pairs(weight)
    saved = run.memory.watch.configure(
        weights=weights,
        notify_from=notify_from,
        incident_from=incident_from,
        group_wait=group_wait,
        recovery_wait=recovery_wait,
        console_url=console_url,
    )
    run.show(saved, lambda: _show_settings(run, saved))


@command(
    does="change",
    example="watch route team:payments --url env:PAYMENTS_HOOK\nwatch route --dry-run alert.json",
)
def route(
    run: Run,
    owner: Owner = None,
    url: Url = None,
    secret: Secret = None,
    format: Annotated[Literal["slack", "signed"] | None, Option(help="[default: signed if it has a secret]")] = None,
    domain: Annotated[list[str] | None, Option(help="A further domain that its messages may draw on.")] = None,
    dry_run: Annotated[Path | None, Option(metavar="FILE", help="Show what these alerts would do; - is stdin.")] = None,
) -> None:
    """Send an owner's notices to a webhook, or try an alert against the rules and routes."""
    if dry_run and not (owner or url or secret or format or domain):
        _rehearse(run, dry_run)
    elif url and not dry_run:
        done = run.memory.watch.route(owner, url=url, format=format, secret=secret, domains=domain or ())
        run.show(done, f"Saved the route for {done.name}." if owner else "Saved the fallback route.")
    else:
        raise InvalidInput("give --url to set a route, or --dry-run FILE alone to try one")


@command(does="change", example="watch unroute team:payments")
def unroute(run: Run, owner: Owner = None) -> None:
    """Remove a route."""
    run.show(run.memory.watch.unroute(owner), "Removed the route.")


@command(does="read", example="watch routes")
def routes(run: Run, limit: Limit = None) -> None:
    """List the routes."""
    run.show_listing(
        run.memory.watch.routes(limit=limit),
        {
            "owner": lambda one: one.owner or "(fallback)",
            "url": lambda one: one.url,
            "format": lambda one: one.format,
            "further domains": lambda one: one.domains,
        },
        empty="No routes, so nobody is told. Add a fallback with `watchkeep watch route --url env:NAME`.",
    )


@command(does="write", example="watch policy fix auto --domain finance --per-hour 2")
def policy(
    run: Run,
    action: Action,
    mode: Literal["suggest", "ask", "auto"],
    domain: Annotated[str | None, Option(help="[default: every domain with no policy of its own]")] = None,
    per_hour: Annotated[int | None, Option(help="Past this many, auto asks. [default: 3 for fixes]")] = None,
) -> None:
    """Say whether a kind of action is only suggested, asks for approval or is automatic."""
    done = run.memory.watch.policy(action, mode, domain=domain, per_hour=per_hour)
    run.show(done, f"The policy for {done.action}{f' in {domain}' if domain else ''} is {done.mode}.")


@command(does="read", example="watch policies")
def policies(run: Run, limit: Limit = None) -> None:
    """List the policies."""
    run.show_listing(
        run.memory.watch.policies(limit=limit),
        {
            "action": lambda one: one.action,
            "domain": lambda one: one.domain,
            "mode": lambda one: one.mode,
            "per hour": lambda one: one.per_hour,
        },
        empty="",
    )


@command(does="write", example="watch register restart --fault stuck_worker --url env:HOOK --secret env:KEY")
def register(
    run: Run,
    name: HandlerName,
    fault: Annotated[str, Option(help="The fault that it mends.")],
    entity: Annotated[str | None, Option(help="Only on this entity.")] = None,
    url: Url = None,
    secret: Secret = None,
) -> None:
    """Register a handler for fixes: a signed webhook or, with no URL, a function that Python code binds."""
    done = run.memory.watch.register(name, fault=fault, entity=entity, url=url, secret=secret)
    run.show(done, f"Registered {done.name}.")


@command(does="change", example="watch unregister restart")
def unregister(run: Run, name: HandlerName) -> None:
    """Remove a handler."""
    run.show(run.memory.watch.unregister(name), f"Removed {name}.")


@command(does="read", example="watch handlers")
def handlers(run: Run, limit: Limit = None) -> None:
    """List the handlers."""
    run.show_listing(
        run.memory.watch.handlers(limit=limit),
        {
            "name": lambda one: one.name,
            "fault": lambda one: one.fault,
            "entity": lambda one: one.entity,
            "calls": lambda one: one.url or "a bound function",
        },
        empty="No handlers, so fixes are only suggested. Add one with `watchkeep watch register`.",
    )


def _rehearse(run: Run, file: Path) -> None:
    body = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    found = run.memory.watch.dry_run(body.decode("utf-8-sig", "replace"))

    def render() -> None:
        for one in found:
            more = f", and {plural(len(one.alerts) - 1, 'more alert')}" if len(one.alerts) > 1 else ""
            run.fields(
                {
                    "alert": one.alerts[0] + more,
                    "entity": one.entities or "none: no rule matches its labels; see `watchkeep import-rules set`",
                    "origin": one.origin if [one.origin] != one.entities else None,
                    "owner": one.owner,
                    "route": one.route,
                    "outcome": one.outcome,
                }
            )
            run.say("".join(f"  | {line}\n" for line in (one.message or "").splitlines()))
        run.say("Nothing was written or sent.")

    run.show(found, render)


def _show_settings(run: Run, found: "WatchSettings") -> None:
    run.fields(
        {
            "weights": [f"{factor}={weight:g}" for factor, weight in found.weights.items()],
            "notify from": found.notify_from,
            "incident from": found.incident_from,
            "group wait": show_duration(found.group_wait.total_seconds() * SECOND),
            "recovery wait": show_duration(found.recovery_wait.total_seconds() * SECOND),
            "console url": found.console_url,
        }
    )
