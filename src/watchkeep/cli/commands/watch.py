"""The commands of `watchkeep watch` that are more than one call."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from watchkeep.cli.base import Reason, command
from watchkeep.cli.run import Run
from watchkeep.core.errors import InvalidInput, Unavailable

Owner = Annotated[str | None, Argument(help="A team or a person. [default: the fallback]")]
Url = Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where the webhook's URL is kept.")]
Secret = Annotated[str | None, Option(metavar="env:NAME|file:PATH", help="Where the key that signs it is kept.")]


@command("run", does="change", example="watch run\nwatch run --every 1m")
def run_(
    run: Run,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Keep running, with the sweeper and retention.")
    ] = None,
) -> None:
    """Record what departs from normal, propose actions, and take those that are allowed."""
    if every is None:
        run.show(run.memory.watch.run())
    else:
        _loop(run, every)


@command(
    does="change",
    example="watch route team:payments --url env:PAYMENTS_HOOK\nwatch route --dry-run alert.json",
)
def route(
    run: Run,
    owner: Owner = None,
    url: Url = None,
    secret: Secret = None,
    format: Annotated[str | None, Option(help="slack or signed. [default: signed if it has a secret]")] = None,
    domain: Annotated[list[str] | None, Option(help="A further domain that its messages may draw on.")] = None,
    dry_run: Annotated[Path | None, Option(metavar="FILE", help="Show what these alerts would do; - is stdin.")] = None,
) -> None:
    """Send an owner's notices to a webhook, or try an alert against the rules and routes."""
    if dry_run and not (owner or url or secret or format or domain):
        body = sys.stdin.buffer.read() if str(dry_run) == "-" else dry_run.read_bytes()
        run.show(run.memory.watch.dry_run(body.decode("utf-8-sig", "replace")))
    elif url and not dry_run:
        done = run.memory.watch.route(owner, url=url, format=format, secret=secret, domains=domain or ())
        run.show(done, f"Saved the route for {done.name}." if owner else "Saved the fallback route.")
    else:
        raise InvalidInput("give --url to set a route, or --dry-run FILE alone to try one")


@command(does="change", example="watch approve r4m7x2kq")
def approve(run: Run, proposal: Annotated[str, Argument(help="A proposal's id.")], reason: Reason = None) -> None:
    """Approve a proposal, and carry it out. If that fails, so does the command."""
    done = run.memory.watch.approve(proposal, reason=reason)
    if done.state == "failed":
        raise Unavailable(f"{done.id} was approved, and failed: {done.detail}")
    run.show(done)


def _loop(run: Run, every: str) -> None:
    import logging
    import signal
    from contextlib import suppress

    from watchkeep.core.inputs import parse_duration
    from watchkeep.core.session import Session
    from watchkeep.upkeep.loop import CHORES, Chore, Loop
    from watchkeep.watch.passes import run_pass
    from watchkeep.watch.render import PassInLoop

    if (seconds := parse_duration(every).total_seconds()) < 1:
        raise InvalidInput("--every must be a second or more")
    said: list[str] = []

    def one_pass(session: Session) -> None:
        done = run_pass(session)
        changed = done.raised or done.resolved or done.proposals or done.missed or done.degraded != said
        said[:] = done.degraded
        if changed and run.json:
            print(done.model_dump_json(), flush=True)
        elif changed:
            run.show(PassInLoop(**dict(done)))

    logging.basicConfig(format="note: %(message)s")
    loop = Loop(run.session, [Chore("watch", seconds, one_pass), *(one for one in CHORES if one.name != "watch")])
    signal.signal(signal.SIGTERM, lambda *_: loop.stop())
    run.warn(f"watching every {every}; Ctrl-C stops it")
    with suppress(KeyboardInterrupt):
        loop.run()
