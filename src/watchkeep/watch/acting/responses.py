"""What to propose for an open notice: a message to its owner, an incident, and the fix that worked before."""

from collections.abc import Iterator
from functools import partial

from watchkeep.briefing.entries import Line
from watchkeep.diagnosis.results import Diagnosis
from watchkeep.episodes.threads import load_threads
from watchkeep.model.records import Record
from watchkeep.model.text import clip, inline, plural
from watchkeep.model.time import DAY, HOUR, SECOND
from watchkeep.store.view import View
from watchkeep.store.writer import Writer
from watchkeep.watch.acting.cases import Case, Cases
from watchkeep.watch.acting.proposals import Draft, Tracked, load_proposals, pending, propose
from watchkeep.watch.acting.settings import ROUTES, Destination, destination, handler_for, policy_for
from watchkeep.watch.notices.board import Board, Entry
from watchkeep.watch.notices.findings import OF_SERIES, Finding, findings_about, load_findings
from watchkeep.watch.planning import Write
from watchkeep.watch.steps import PROPOSAL, latest, take_step

# Alerts that keep arriving hold a message back for at most this many waits.
_LONGEST_WAIT = 4
# A series that flaps in and out of its limits is reported once in this time.
_FLAPPING = HOUR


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
    if finding.state in ("resolved", "dismissed"):
        return f"its notice is {finding.state}"
    if proposal.action == "incident" and finding.incident:
        return "its notice has an incident already"
    if proposal.action == "route" and finding.state in ("acknowledged", "snoozed"):
        return f"its notice is {finding.state}"
    return None


def responses(view: View) -> Iterator[Write]:
    board = Board(view)
    cases, has_routes, has_precedents = Cases(board), bool(ROUTES.all(view)), _knows_causes(view)
    for entry in board.entries(board.open_groups()):
        if entry.notice.quiet or _gathering(board, entry):
            continue
        members = [finding.position for finding in entry.group.members]
        earlier = [
            one for one in load_proposals(view, view.derived_from(members, [PROPOSAL])) if one.last != "withdrawn"
        ]
        proposed = {one.action for one in earlier}
        drafts: list[Draft] = []
        if "incident" not in proposed and not entry.notice.incident and _grave(board, entry):
            drafts.append(_incident(cases.of(entry)))
        alerting = any(finding.symptom.kind == "alert" for finding in entry.group.members)
        if (has_precedents or alerting) and not latest(entry.group.origin.steps, "triaged"):
            yield partial(_record_triage, case=cases.of(entry), diagnosis=cases.of(entry).diagnosis)
            drafts += [] if "fix" in proposed else _fix(cases.of(entry))
        yield from (partial(propose, draft=draft) for draft in drafts)
        if has_routes and entry.notice.state != "acknowledged":
            yield from _route(view, cases, entry, [draft.action for draft in drafts if _asks(view, draft)])


def _knows_causes(view: View) -> bool:
    sql = "SELECT position FROM records WHERE kind = 'finding' LIMIT 1"
    return view.db.value(sql) is not None


def _gathering(board: Board, entry: Entry) -> bool:
    """Its alerts are still arriving, and the origin may be among those to come."""
    alerts = [one.symptom.evidence[0] for one in entry.group.members if one.symptom.kind == "alert"]
    ages = [board.view.at - record.recorded_at for record in board.view.records(alerts).values()]
    wait = board.settings.group_wait.total_seconds() * SECOND
    return bool(ages) and min(ages) < wait and max(ages) < _LONGEST_WAIT * wait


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
    from watchkeep.diagnosis.scoring import record_diagnosis

    origin = case.entry.group.origin
    if origin.symptom.kind == "alert":
        for alert in tx.records(origin.symptom.evidence).values():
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


def _route(view: View, cases: Cases, entry: Entry, waiting: list[str]) -> Iterator[Write]:
    """One message for a group and a destination. Findings that join the group later count as told."""
    if (found := destination(view, entry.owner)) is None:
        view.degrade(f"nobody is told of {entry.notice.id}: there is no route for its owner, and no fallback")
        return
    members = entry.group.members
    sent = messages_to(view, members, found)
    if message := min(sent.values(), default=None):
        untold = [finding for finding in members if finding.position not in sent]
        yield from (partial(take_step, target=one.record, name="routed", link=message) for one in untold)
    elif not _flapping(view, entry.group.origin, found):
        yield partial(
            _propose_message, draft=_message(cases.of(entry, found.route.domains), found, waiting), entry=entry
        )


def messages_to(view: View, findings: list[Finding], found: Destination) -> dict[int, int]:
    """For each finding that has one, its message to this destination. Setting a route again retries a failure."""
    links = [(one.position, step.link or 0) for one in findings for step in one.steps if step.name == "routed"]
    loaded = {one.record.position: one for one in load_proposals(view, {link for _, link in links})}

    def counts(message: Tracked | None) -> bool:
        if message is None:
            return True
        lapsed = message.last == "withdrawn" or (message.last == "failed" and message.record.position < found.set_at)
        return message.plan["url"] == found.route.url and not lapsed

    return {position: link for position, link in links if counts(loaded.get(link))}


def _flapping(view: View, origin: Finding, found: Destination) -> bool:
    if origin.symptom.kind not in OF_SERIES:
        return False
    lately = [
        one
        for one in findings_about(view, origin.record.about, since=view.at - DAY)
        if one.symptom.pattern == origin.symptom.pattern and view.at - one.record.recorded_at < _FLAPPING
    ]
    return bool(messages_to(view, lately, found))


def _message(case: Case, found: Destination, waiting: list[str]) -> Draft:
    route, notice, origin = found.route, case.entry.notice, case.entry.group.origin
    owner = case.entry.owner
    text = f"Tell {route.owner or 'the fallback route'} about {notice.entity or 'an alert'}: {notice.text}"
    line = Line(text, (origin.position,), (*origin.record.about, *filter(None, [owner])))
    about = {"notice": notice.id, "link": case.link(), "verdict": case.diagnosis.verdict}
    plan = {
        **route.model_dump(include={"url", "format", "secret"}),
        "data": about | notice.model_dump(mode="json", include={"entity", "kind", "score", "owner", "since"}),
    }
    return Draft("route", origin.symptom.entity, line, plan, case.lines(waiting), origin.position)


def _propose_message(tx: Writer, draft: Draft, entry: Entry) -> Record:
    message = propose(tx, draft)
    for finding in entry.group.members:
        take_step(tx, finding.record, "routed", link=message.position)
    return message
