"""What to propose for an open notice: its messages, an incident, and the fix that worked before."""

from collections.abc import Iterator
from functools import partial

from watchkeep.briefs.entries import Line
from watchkeep.core.records import Record
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import SECOND
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.diagnosis.results import Diagnosis
from watchkeep.episodes.chains import load_threads
from watchkeep.watch.acting.batching import Batcher
from watchkeep.watch.acting.cases import Case, Cases
from watchkeep.watch.acting.proposals import Draft, Tracked, load_proposals, pending, propose
from watchkeep.watch.acting.routing import Due, Held, Router
from watchkeep.watch.acting.settings import ROUTES, handler_for, policy_for
from watchkeep.watch.notices.listing import Board, Entry
from watchkeep.watch.notices.symptoms import OPEN, Finding, load_findings
from watchkeep.watch.planning import Write
from watchkeep.watch.steps import PROPOSAL, latest, take_step

# Alerts that keep arriving hold a message back for at most this many waits.
_LONGEST_WAIT = 4


def withdrawals(view: View) -> Iterator[Write]:
    """What has not begun is withdrawn once its notice no longer calls for it."""
    idle = [one for one in pending(view) if "notice" in one.record.data and one.last in (None, "approved")]
    findings = {one.position: one for one in load_findings(view, {one.record.data["notice"] for one in idle})}
    for proposal in idle:
        if reason := obsolete(proposal, findings.get(proposal.record.data["notice"])):
            yield partial(take_step, target=proposal.record, name="withdrawn", text=reason)


def obsolete(proposal: Tracked, finding: Finding | None) -> str | None:
    if finding is None or finding.retracted or finding.status == "disputed":
        return "its notice has been retracted, disputed or erased"
    plan = proposal.plan if proposal.action == "route" else {}
    if plan.get("event") == "recovery" or (plan.get("downstream") and finding.state != "resolved"):
        return None
    if finding.state in ("resolved", "dismissed"):
        return f"its notice is {finding.state}"
    if proposal.action == "incident" and finding.incident:
        return "its notice has an incident already"
    if proposal.action == "route" and finding.state in ("acknowledged", "snoozed"):
        return f"its notice is {finding.state}"
    return None


def responses(view: View) -> Iterator[Write]:
    board = Board(view)
    cases, router, groups = Cases(board), Router(board), board.groups()
    has_routes, has_precedents = bool(ROUTES.all(view)), _knows_causes(view)
    due, waiting = list[Due](), dict[int, list[str]]()
    # One that was put aside may still hold a critical alert of another owner, or an effect that has got worse.
    for entry in board.entries([one for one in groups if one.origin.state not in ("expected", "resolved")]):
        if entry.notice.quiet:
            continue
        ready = not _gathering(board, entry)
        if ready and entry.notice.state in OPEN:
            yield from _remedies(board, cases, entry, waiting, has_precedents=has_precedents)
        for outcome in router.route(entry) if has_routes else ():
            if isinstance(outcome, Held):
                for finding in outcome.findings:
                    yield partial(take_step, target=finding.record, name="held", link=outcome.message)
            elif ready:
                due.append(outcome)
    if has_routes:
        yield from Batcher(board, cases, waiting).messages([*due, *router.recoveries(groups)])


def _remedies(
    board: Board, cases: Cases, entry: Entry, waiting: dict[int, list[str]], *, has_precedents: bool
) -> Iterator[Write]:
    """Propose an incident and a fix, each once, and note in `waiting` those that will need approval."""
    view, members = board.view, entry.group.members
    earlier = load_proposals(view, view.derived_from([finding.position for finding in members], [PROPOSAL]))
    proposed = {one.action for one in earlier if one.last != "withdrawn"}
    case, drafts = cases.about(entry.group.origin, None), list[Draft]()
    if "incident" not in proposed and not entry.notice.incident and _grave(board, entry):
        drafts.append(_incident(case))
    alerting = any(finding.symptom.kind == "alert" for finding in members)
    if (has_precedents or alerting) and not latest(entry.group.origin.steps, "triaged"):
        yield partial(_record_triage, case=case, diagnosis=case.diagnosis)
        drafts += [] if "fix" in proposed else _fix(case)
    yield from (partial(propose, draft=draft) for draft in drafts)
    waiting[entry.group.origin.position] = [draft.action for draft in drafts if _asks(view, draft)]


def _knows_causes(view: View) -> bool:
    sql = "SELECT position FROM records WHERE kind = 'finding' LIMIT 1"
    return view.db.value(sql) is not None


def _gathering(board: Board, entry: Entry) -> bool:
    """Its alerts are still arriving, and the origin may be among those to come."""
    view, wait = board.view, board.settings.group_wait.total_seconds() * SECOND
    arrivals = [alert.record.written_at for one in entry.group.members if (alert := one.symptom.alert)]
    return bool(arrivals) and not (view.waited(max(arrivals), wait) or view.waited(min(arrivals), _LONGEST_WAIT * wait))


def _grave(board: Board, entry: Entry) -> bool:
    """It scores high enough for an incident, and nobody has opened one by hand."""
    if entry.notice.score < board.settings.incident_from or entry.notice.kind == "precursor":
        return False
    view = board.view
    sql = "SELECT position FROM open_episodes WHERE kind = 'incident' AND position IN ?"
    return not load_threads(view, view.db.column(sql, view.about(view.linked(entry.group.entities), ["episode"])))


def _asks(view: View, draft: Draft) -> bool:
    possible = draft.action != "fix" or handler_for(view, draft.plan["fault"], draft.entity)
    return bool(possible) and policy_for(view, draft.action, draft.entity).mode == "ask"


def _record_triage(tx: Writer, case: Case, diagnosis: Diagnosis) -> Record:
    from watchkeep.diagnosis.grading import record_diagnosis

    origin = case.entry.group.origin
    if origin.symptom.kind == "alert":
        for alert in tx.records(origin.symptom.evidence[:1]).values():
            record_diagnosis(tx, alert, diagnosis)
    return take_step(tx, origin.record, "triaged")


def _incident(case: Case) -> Draft:
    notice, origin = case.entry.notice, case.entry.group.origin
    text = f"Open an incident for {notice.entity or 'an alert'}, which scores {notice.score:.2f}: {notice.text}"
    line = Line(text, (origin.position,), origin.record.about)
    return Draft("incident", origin.symptom.entity, line, grounds=case.lines(), notice=origin.position)


def _fix(case: Case) -> list[Draft]:
    answer, origin = case.diagnosis, case.entry.group.origin
    if answer.verdict != "likely" or not (lead := answer.hypotheses[0]).fix or origin.symptom.kind == "precursor":
        return []
    entity = (lead.cause.entity and case.view.names.number("entity", lead.cause.entity)) or origin.symptom.entity
    worked = f", which has worked {plural(lead.track_record.worked, 'time')}" if lead.track_record else ""
    text = f"Apply the fix for {inline(str(lead.cause)) or 'a likely repeat'}{worked}: {clip(inline(lead.fix), 300)}"
    plan = {"fault": lead.cause.fault, "fix": lead.fix, "confirmed": not lead.observed}
    return [Draft("fix", entity, Line(text, *case.sources), plan, case.lines(), origin.position)]
