"""How `watchkeep watch` prints a pass, a notice and a report."""

from typing import TYPE_CHECKING

from watchkeep.cli.commands.watch_actions import PROPOSAL_COLUMNS
from watchkeep.cli.run import Columns, Run
from watchkeep.core.text import clip, plural
from watchkeep.core.time import SECOND, show_duration

if TYPE_CHECKING:
    from datetime import timedelta

    from watchkeep.watch.api import NoticeDetail
    from watchkeep.watch.notices.triage import Notice
    from watchkeep.watch.passes import Pass
    from watchkeep.watch.report import Report

_VICTIMS_SHOWN = 3

NOTICE_COLUMNS: "Columns[Notice]" = {
    "id": lambda notice: notice.id,
    "score": lambda notice: notice.score,
    "entity": lambda notice: notice.entity,
    "what": lambda notice: clip(notice.text, 160 if notice.kind == "precursor" else 100),
    "owner": lambda notice: notice.owner,
    "victims": lambda notice: _some(notice.victims),
    "state": lambda notice: notice.state if notice.state != "open" else notice.quiet and "quiet",
}


def show_pass(run: Run, done: "Pass", heading: str | None = None) -> None:
    counts = {"new": done.raised, "resolved": done.resolved, "missed": done.missed}
    tally = ", ".join(f"{len(ids)} {name}" for name, ids in counts.items() if ids) or "nothing new"
    if heading:
        run.say(f"{heading}: {tally}", style="bold")
    empty = "Nothing is amiss in what has been fed. Feed it with `watchkeep import` or `watchkeep watch observe`."
    run.table(done.notices, NOTICE_COLUMNS, empty="" if heading else empty)
    if done.proposals:
        run.say()
        run.table(done.proposals, PROPOSAL_COLUMNS)
    if not heading and (done.notices or done.resolved or done.missed):
        more = " `watchkeep watch notice ID` explains one." if done.notices else ""
        run.say(f"\n{plural(len(done.notices), 'open notice')}; {tally}.{more}")


def show_detail(run: Run, detail: "NoticeDetail") -> None:
    one = detail.notice
    nearest = f" (the nearest, of {one.owner_of})" if one.owner_of != one.entity else ""
    run.fields(
        {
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
            "incident": one.incident,
            "evidence": one.evidence,
            "diagnosis": detail.diagnosis.summary,
        }
    )
    run.say(f"\nScore {one.score:.2f}", style="bold")
    run.table(one.factors, {"factor": str, "value": one.factors.get, "why": lambda name: clip(one.reasons[name], 100)})
    if one.effects:
        run.say()
        run.table(one.effects, {"victim": lambda effect: effect.entity, "what": lambda effect: clip(effect.text, 100)})
    if detail.proposals:
        run.say()
        run.table(detail.proposals, PROPOSAL_COLUMNS)
    if detail.steps:
        run.say()
        run.table(
            detail.steps,
            {"when": lambda s: s.time, "step": lambda s: s.step, "by": lambda s: s.author, "note": lambda s: s.text},
        )


def show_report(run: Run, found: "Report") -> None:
    run.fields(
        {
            "since": found.since,
            "caught": f"{found.caught} of {plural(found.caught + found.missed, 'incident')}",
            "missed": str(found.missed),
            "median lead": _lead(found.median_lead),
            "false alarms": f"{found.false_alarms} ({found.dismissed} dismissed)",
            "notices": f"{found.notices} ({found.quiet} quiet), and {found.expected} expected",
        }
    )
    if found.incidents:
        run.say()
        run.table(
            found.incidents,
            {
                "incident": lambda one: one.incident,
                "when": lambda one: one.occurred_at,
                "what": lambda one: clip(one.summary, 80),
                "warning": lambda one: f"{one.notice}, {_lead(one.lead)} ahead" if one.lead else one.notice or "missed",
                "lesson": lambda one: one.proposals,
            },
        )
    if found.adjustments:
        run.say()
        run.table(found.adjustments, PROPOSAL_COLUMNS)


def _lead(lead: "timedelta | None") -> str | None:
    return None if lead is None else show_duration(lead.total_seconds() * SECOND)


def _some(names: list[str]) -> list[str]:
    more = len(names) - _VICTIMS_SHOWN
    return [*names[:_VICTIMS_SHOWN], f"and {more} more"] if more > 1 else names
