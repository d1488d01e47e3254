"""`watchkeep watch`: the pass, notices, and what they teach."""

from typing import Annotated, Literal

from typer import Argument, Option

from watchkeep.cli.base import About, Limit, Reason, command
from watchkeep.cli.commands.watch_output import NOTICE_COLUMNS, show_detail, show_pass, show_report
from watchkeep.cli.run import Run
from watchkeep.core.text import plural
from watchkeep.core.time import show_time

NoticeId = Annotated[str, Argument(metavar="NOTICE", help="A notice's id.")]
State = Literal["open", "acknowledged", "snoozed", "escalated", "dismissed", "expected", "resolved", "any"]


@command("run", does="change", example="watch run\nwatch run --every 1m")
def run_(
    run: Run,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="Keep running, with the sweeper and retention.")
    ] = None,
) -> None:
    """Record what departs from normal, propose actions, and take those that are allowed."""
    if every is not None:
        _loop(run, every)
        return
    done = run.memory.watch.run()
    run.show(done, lambda: show_pass(run, done))


@command(does="read", example="watch notices --about revenue\nwatch notices --state resolved")
def notices(
    run: Run,
    about: About = None,
    state: Annotated[State | None, Option(help="[default: open, acknowledged and escalated]")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="How far back resolved notices go.")] = None,
    limit: Limit = None,
) -> None:
    """List the notices, most urgent first."""
    found = run.memory.watch.notices(about or (), state=state, since=since, limit=limit)
    run.show_listing(found, NOTICE_COLUMNS, empty="No such notices. `watchkeep watch run` looks for new ones.")


@command(does="read", example="watch notice r4m7x2kq")
def notice(run: Run, id: NoticeId) -> None:
    """Show a notice: its score factor by factor, its victims, its diagnosis and what has been done."""
    detail = run.memory.watch.notice(id)
    run.show(detail, lambda: show_detail(run, detail))


@command(does="read", example="watch investigate r4m7x2kq")
def investigate(run: Run, id: NoticeId, steps: Annotated[int, Option(help="At most this many.")] = 10) -> None:
    """Say where to look first for a notice's origin, and why."""
    found = run.memory.watch.investigate(id, steps=steps)

    def render() -> None:
        run.table(
            found.steps,
            {
                "look at": lambda lead: lead.entity,
                "share": lambda lead: lead.score,
                "why": lambda lead: "; ".join(lead.why),
                "owner": lambda lead: lead.owner,
            },
            empty="This alert has no entity. Map its labels to one with `watchkeep import-rules set`.",
        )
        if found.left_out:
            run.say(f"{plural(found.left_out, 'less likely entity', 'less likely entities')} left out.")

    run.show(found, render)


@command(does="change", example="watch acknowledge r4m7x2kq")
def acknowledge(run: Run, id: NoticeId, reason: Reason = None) -> None:
    """Say that someone is on a notice."""
    done = run.memory.watch.acknowledge(id, reason=reason)
    run.show(done, f"Acknowledged {done.id}.")


@command(does="change", example="watch snooze r4m7x2kq 4h")
def snooze(
    run: Run,
    id: NoticeId,
    duration: Annotated[str | None, Argument(help="Such as 30m, 4h or 2d.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="A time, in place of a duration.")] = None,
    reason: Reason = None,
) -> None:
    """Put a notice aside. It comes back if it has not recovered by then."""
    done = run.memory.watch.snooze(id, duration, until=until, reason=reason)
    run.show(done, f"Snoozed {done.id} until {show_time(done.snoozed_until or 0)}.")


@command(does="change", example='watch dismiss r4m7x2kq --reason "a planned backfill"')
def dismiss(run: Run, id: NoticeId, reason: Reason = None) -> None:
    """Call a notice a false alarm, which teaches the watch."""
    done = run.memory.watch.dismiss(id, reason=reason)
    run.show(done, f"Dismissed {done.id}.")


@command(does="change", example="watch reopen r4m7x2kq")
def reopen(run: Run, id: NoticeId, reason: Reason = None) -> None:
    """Undo an acknowledgement, a snooze or a dismissal."""
    done = run.memory.watch.reopen(id, reason=reason)
    run.show(done, f"{done.id} is {done.state}.")


@command(does="change", example="watch escalate r4m7x2kq --severity high")
def escalate(
    run: Run,
    id: NoticeId,
    summary: Annotated[str | None, Option(help="[default: the notice's words]")] = None,
    severity: Annotated[str | None, Option(help="In your own terms.")] = None,
) -> None:
    """Turn a notice into an incident."""
    incident = run.memory.watch.escalate(id, summary=summary, severity=severity)
    run.show(incident, f"The incident is {incident.id}. Close it with `watchkeep episodes close {incident.id}`.")


@command(does="read", example="watch precursors --about revenue")
def precursors(run: Run, about: About = None, limit: Limit = None) -> None:
    """List the events that tend to come before incidents."""
    run.show_listing(
        run.memory.watch.precursors(about or (), limit=limit),
        {
            "incidents on": lambda one: one.entity,
            "evidence": lambda one: one.text,
            "by chance": lambda one: f"{one.p_value:.1g}",
        },
        empty="None stands out from chance. It takes three incidents on one entity, each soon after the same event.",
    )


@command(does="read", example="watch report --since 2026-03-01")
def report(
    run: Run, since: Annotated[str | None, Option(metavar="TIME", help="[default: six weeks ago]")] = None
) -> None:
    """Show what was caught and missed, the false alarms, the lead time and the adjustments."""
    found = run.memory.watch.report(since=since)
    run.show(found, lambda: show_report(run, found))


def _loop(run: Run, every: str) -> None:
    import logging
    import signal
    from contextlib import suppress

    from watchkeep.core.errors import InvalidInput
    from watchkeep.core.inputs import parse_duration
    from watchkeep.core.session import Session
    from watchkeep.upkeep.loop import CHORES, Chore, Loop
    from watchkeep.watch.passes import run_pass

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
            new = done.model_copy(update={"notices": [one for one in done.notices if one.id in done.raised]})
            run.show(done, lambda: show_pass(run, new, heading=show_time(done.at)))

    logging.basicConfig(format="note: %(message)s")
    loop = Loop(run.session, [Chore("watch", seconds, one_pass), *(one for one in CHORES if one.name != "watch")])
    signal.signal(signal.SIGTERM, lambda *_: loop.stop())
    run.warn(f"watching every {every}; Ctrl-C stops it")
    with suppress(KeyboardInterrupt):
        loop.run()
