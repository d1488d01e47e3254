"""Passes, notices, proposals, reports and the watch's settings as text."""

from collections.abc import Iterator
from datetime import timedelta

from watchkeep.core.render import Block, Fields, Heading, Table, render, row
from watchkeep.core.text import clip, plural
from watchkeep.core.time import SECOND, show_duration, show_time
from watchkeep.watch.acting.proposals import Proposal
from watchkeep.watch.acting.responses import Rehearsal
from watchkeep.watch.api import Backlog, Handled, Looked, NoticeDetail
from watchkeep.watch.notices.triage import Notice
from watchkeep.watch.notices.where_to_look import Investigation
from watchkeep.watch.passes import Pass
from watchkeep.watch.precursors import Precursor
from watchkeep.watch.report import Report, Reviewed
from watchkeep.watch.settings import Handler, Policy, Route, WatchSettings

_VICTIMS_SHOWN = 3
_LINES_SHOWN = 3


@row(Notice, empty="No such notices. `watchkeep watch run` looks for new ones.")
def notice_row(notice: Notice) -> Fields:
    more = len(notice.victims) - _VICTIMS_SHOWN
    return {
        "id": notice.id,
        "score": notice.score,
        "entity": notice.entity,
        "what": clip(notice.text, 160 if notice.kind in ("precursor", "load") else 100),
        "owner": notice.owner,
        "victims": [*notice.victims[:_VICTIMS_SHOWN], f"and {more} more"] if more > 1 else notice.victims,
        "state": notice.state if notice.state != "open" else notice.quiet and "quiet",
    }


@row(Proposal, empty="No such proposals. `watchkeep watch run` makes them.")
def proposal_row(proposal: Proposal) -> Fields:
    what = clip(proposal.text, 100 if proposal.action in ("route", "incident") else 240)
    return {"proposal": proposal.id, "state": proposal.state, "what": what, "detail": proposal.detail}


@render.register
def whole_pass(done: Pass) -> Iterator[Block]:
    empty = "Nothing is amiss in what has been fed. Feed it with `watchkeep import` or `watchkeep watch observe`."
    yield Table(map(notice_row, done.notices), empty)
    yield from _spaced(list(map(proposal_row, done.proposals)))
    if done.notices or done.resolved or done.missed:
        more = " `watchkeep watch notice ID` explains one." if done.notices else ""
        yield f"\n{plural(len(done.notices), 'open notice')}; {_tally(done)}.{more}"


class PassInLoop(Pass):
    """A pass of `watch run --every`, which shows only what is new."""


@render.register
def news_of_pass(done: PassInLoop) -> Iterator[Block]:
    yield f"{show_time(done.at)}: {_tally(done)}"
    yield Table(notice_row(notice) for notice in done.notices if notice.id in done.raised)
    yield from _spaced(list(map(proposal_row, done.proposals)))


@render.register
def notice_detail(detail: NoticeDetail) -> Iterator[Block]:
    one = detail.notice
    nearest = f" (the nearest, of {one.owner_of})" if one.owner_of != one.entity else ""
    yield {
        "notice": one.id,
        "entity": one.entity,
        "what": one.text,
        "since": one.since,
        "state": one.state,
        "quiet": one.why_quiet,
        "where": list(filter(None, (one.environment, one.cluster))),
        "expected by": one.expected_by,
        "snoozed until": one.snoozed_until,
        "owner": one.owner and one.owner + nearest,
        "used by": [f"{user.entity} ({user.owner})" if user.owner else user.entity for user in one.affected],
        "incident": one.incident,
        "evidence": one.evidence,
        "diagnosis": detail.diagnosis.summary,
    }
    unusual: list[Fields] = [
        {"entity": entity, "look": line.look, "unusual": ("gone: " if line.gone else "") + clip(line.text, 200)}
        for entity, lines in detail.diagnosis.unusual.items()
        for line in lines[:_LINES_SHOWN]
    ]
    yield from _spaced(unusual)
    yield Heading(f"Score {one.score:.2f}")
    yield Table(
        {"factor": name, "value": one.factors[name], "why": clip(why, 100)} for name, why in one.reasons.items()
    )
    yield from _spaced([{"victim": effect.entity, "what": clip(effect.text, 100)} for effect in one.effects])
    yield from _spaced(list(map(proposal_row, detail.proposals)))
    yield from _spaced([{"when": s.time, "step": s.step, "by": s.author, "note": s.text} for s in detail.steps])


@render.register
def looked(found: Looked) -> Iterator[Block]:
    for entity, looks in found.looks.items():
        for look, text in looks.items():
            yield Heading(f"{entity}: {look}")
            yield from text.splitlines()
    if not found.looks:
        yield "No connection shows anything of it. Add a cluster with `watchkeep watch connect NAME kubernetes`."


@render.register
def leads(found: Investigation) -> Iterator[Block]:
    yield Table(
        (
            {"look at": one.entity, "share": one.score, "why": "; ".join(one.why), "owner": one.owner}
            for one in found.steps
        ),
        "This alert has no entity. Map its labels to one with `watchkeep import-rules set`.",
    )
    if found.left_out:
        yield f"{plural(found.left_out, 'less likely entity', 'less likely entities')} left out."


@render.register
def handled_notice(notice: Handled) -> Iterator[Block]:
    until = f" until {show_time(notice.snoozed_until)}" if notice.snoozed_until else ""
    yield f"{notice.id} is {notice.state}{until}."


@render.register
def decided_proposal(proposal: Proposal) -> Iterator[Block]:
    later = " The next pass carries it out." if proposal.state == "running" else ""
    yield f"{proposal.id}: {proposal.state}{f': {proposal.detail}' if proposal.detail else ''}.{later}"


@row(
    Precursor,
    empty="None stands out from chance. It takes three incidents on one entity, each soon after the same event.",
)
def precursor_row(precursor: Precursor) -> Fields:
    return {"incidents on": precursor.entity, "evidence": precursor.text, "by chance": f"{precursor.p_value:.1g}"}


@render.register
def whole_report(found: Report) -> Iterator[Block]:
    yield {
        "since": found.since,
        "caught": f"{found.caught} of {plural(found.caught + found.missed, 'incident')}",
        "missed": str(found.missed),
        "median lead": _duration(found.median_lead),
        "false alarms": f"{found.false_alarms} ({found.dismissed} dismissed)",
        "notices": f"{found.notices} ({found.quiet} quiet), and {found.expected} expected",
    }
    yield from _spaced(list(map(_reviewed_row, found.incidents)))
    yield from _spaced(list(map(proposal_row, found.adjustments)))


def _reviewed_row(one: Reviewed) -> Fields:
    return {
        "incident": one.incident,
        "when": one.occurred_at,
        "what": clip(one.summary, 80),
        "warning": f"{one.notice}, {_duration(one.lead)} ahead" if one.lead else one.notice or "missed",
        "lesson": one.proposals,
    }


@render.register
def dry_run(found: Rehearsal) -> Iterator[Block]:
    for one in found:
        more = f", and {plural(len(one.alerts) - 1, 'more alert')}" if len(one.alerts) > 1 else ""
        yield {
            "alert": one.alerts[0] + more,
            "entity": one.entities or "none: no rule matches its labels; see `watchkeep import-rules set`",
            "origin": one.origin if [one.origin] != one.entities else None,
            "owner": one.owner,
            "route": one.route,
            "outcome": one.outcome,
        }
        yield "".join(f"  | {line}\n" for line in (one.message or "").splitlines())
    yield "Nothing was written or sent."


@render.register
def whole_settings(found: WatchSettings) -> Iterator[Block]:
    yield {
        "weights": [f"{factor}={weight:g}" for factor, weight in found.weights.items()],
        "notify from": found.notify_from,
        "incident from": found.incident_from,
        "group wait": _duration(found.group_wait),
        "recovery wait": _duration(found.recovery_wait),
        "console url": found.console_url,
    }


@row(Route, empty="No routes, so nobody is told. Add a fallback with `watchkeep watch route --url env:NAME`.")
def route_row(one: Route) -> Fields:
    return {"owner": one.owner or "(fallback)", "url": one.url, "format": one.format, "further domains": one.domains}


@render.register
def saved_policy(policy: Policy) -> Iterator[Block]:
    yield f"The policy for {policy.action}{f' in {policy.domain}' if policy.domain else ''} is {policy.mode}."


@row(Handler, empty="No handlers, so fixes are only suggested. Add one with `watchkeep watch register`.")
def handler_row(one: Handler) -> Fields:
    return {"name": one.name, "fault": one.fault, "entity": one.entity, "calls": one.url or "a bound function"}


def _tally(done: Pass) -> str:
    counts = {"new": done.raised, "resolved": done.resolved, "missed": done.missed}
    return ", ".join(f"{len(ids)} {name}" for name, ids in counts.items() if ids) or "nothing new"


def _spaced(rows: list[Fields]) -> list[Block]:
    """A table after a blank line, if it has any rows."""
    return ["", Table(rows)] if rows else []


def _duration(duration: timedelta | None) -> str | None:
    return None if duration is None else show_duration(duration.total_seconds() * SECOND)


@render.register
def backlog(found: Backlog) -> Iterator[Block]:
    yield "Results wait for the next `watchkeep watch run`." if found.waiting else "No check or alert waits for a pass."
