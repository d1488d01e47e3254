"""The text that an owner is sent: what broke, what changed, what to do and who is hurt, and later that it is over.

Each line lists the records and entities that it quotes, so that a message is hidden and erased with them.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import TYPE_CHECKING

from watchkeep.briefs.entries import Line
from watchkeep.core.ids import position_of
from watchkeep.core.records import Record
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import MINUTE, moment, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.episodes.reading import load_episodes
from watchkeep.episodes.track_record import fix_key, track_records
from watchkeep.graph.claims import owners
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.queries import default_name
from watchkeep.watch.lineage import FAR
from watchkeep.watch.notices.symptoms import Anomaly
from watchkeep.watch.notices.triage import Triage
from watchkeep.watch.queries import latest

if TYPE_CHECKING:
    from watchkeep.watch.acting.cases import Case

_LISTED = 3
_NAMED = 5
_CHARACTERS = 300
_FIX_CHARACTERS = 600
_URL_CHARACTERS = 1000
_RUNBOOK_LINES = 8
_LEAST_CHANGE = 0.5
"""The strength of a change that was made about a day earlier."""
_NOT_LIVE = frozenset({"staging", "development", "preprod", "qa", "uat", "sandbox", "test"})
_SEEN_BY_PEOPLE = frozenset({"exposure", "dashboard", "report", "metric", "use_case"})


def trouble(case: "Case", waiting: Sequence[str], news: Sequence[Anomaly] = (), *, again: bool = False) -> list[Line]:
    """It leads with the worst of the `news`, or else with the origin. With `again`, its reader has heard of it."""
    view, group = case.view, case.entry.group
    lead = max(news, key=_gravity, default=group.origin)
    others = [
        one
        for one in _worst_first([*news, *group.effects])
        if one.position not in (lead.position, group.origin.position)
    ]
    headline = _symptom(view, lead, "" if not again else "Worse: " if news else "Still going on: ")
    alike = [one for one in others if one.symptom.trouble == lead.symptom.trouble]
    others = [one for one in others if one.symptom.trouble not in (lead.symptom.trouble, group.origin.symptom.trouble)]
    lines = [headline, _since(case, lead, len(alike))]
    if lead.position != group.origin.position:
        lines.append(_symptom(view, group.origin, "Probably because of: "))
    lines += [*_changes(case), *_first_suspect(case), *_cause(case), *_runbook(view, [lead, group.origin, *others])]
    lines += [*_affected(view, others), *_downstream(case)]
    degraded = dict.fromkeys([*view.degraded, *case.board.view.degraded])
    lines += [Line(f"Incomplete: {_short(reason)}", *case.sources) for reason in islice(degraded, _LISTED)]
    if waiting:
        lines.append(Line(f"Waiting for approval: {', '.join(waiting)}"))
    if (alert := lead.symptom.alert) and alert.url and not case.link():
        lines.append(Line(f"Source: {_short(alert.url, _URL_CHARACTERS)}", (alert.latest.position,)))
    return [*lines, _more(case.board, case.entry.notice.id)]


def recovery(board: Triage, told: Sequence[Anomaly]) -> list[Line]:
    view = board.view
    visible = view.records(finding.position for finding in told)
    lead, *others = (finding for finding in told if finding.position in visible)
    ended, ending = lead.ended_at or view.now, latest(lead.steps, "resolved")
    record = view.records([ending.position]).get(ending.position) if ending else None
    if record and not record.data.get("recovered", True):
        why = Line(f"No recovery was seen: {_short(record.shown())}. Check that it is over.", (record.position,))
        lines = [_symptom(view, lead, "No longer heard of: "), why]
    else:
        lasted = f"It lasted {show_duration(max(ended - lead.symptom.since, 0))}, until {show_time(ended)} UTC."
        lines = [_symptom(view, lead, "Recovered: "), Line(lasted, (lead.position,))]
    if over := [one for one in others if one.state == "resolved"]:
        lines += _named(
            view, "Also over", [one.symptom.entity for one in over if one.symptom.entity != lead.symptom.entity]
        )
    going_on = _worst_first(one for one in others if one.state != "resolved")
    lines += _listed(view, "Still failing", going_on)
    return [*lines, _more(board, lead.record.id)]


def link(board: Triage, notice_id: str) -> str | None:
    console = board.settings.console_url
    return f"{console.rstrip('/')}/notices/{notice_id}" if console else None


# What broke


def _symptom(view: View, finding: Anomaly, prefix: str) -> Line:
    """As in `service:checkout (critical, production): HighErrorRate: 40% of requests fail`."""
    symptom, alert = finding.symptom, finding.symptom.alert
    facts = dict.fromkeys(filter(None, (alert.severity, alert.environment, alert.cluster))) if alert else ()
    where = [view.names.text(symptom.entity)] if symptom.entity else []
    where += [f"({_short(', '.join(facts))})"] if facts else []
    text = ": ".join(filter(None, (" ".join(where), _short(symptom.text))))
    records = (finding.position, *([alert.latest.position] if alert else symptom.evidence[:1]))
    return Line(prefix + text, records, (symptom.entity,) if symptom.entity else ())


def _since(case: "Case", lead: Anomaly, alike: int) -> Line:
    view, entry, since = case.view, case.entry, lead.symptom.since
    text = f"Since {show_time(since)} UTC"
    text += f", {show_duration(view.now - since)} ago." if view.now - since >= 2 * MINUTE else "."
    text += f" {plural(alike, 'more alert')} like it." if alike else ""
    if lead.position != entry.group.origin.position:
        return Line(text, (lead.position,))
    victims = len(entry.notice.victims)
    text += f" It has spread to {plural(victims, 'other')}." if victims else ""
    text += f" Owner: {entry.notice.owner or 'not known'}."
    return Line(text, (lead.position,), (entry.owner,) if entry.owner else ())


# Why, and what to do


def _changes(case: "Case") -> Iterator[Line]:
    clues = (clue for one in case.origins for clue in one.clues if clue.kind == "change")
    for clue in islice((clue for clue in clues if clue.strength >= _LEAST_CHANGE), _LISTED):
        yield Line(f"Changed: {clue.entity}, {clue.reason}", clue.records)


def _first_suspect(case: "Case") -> Iterator[Line]:
    if not case.origins:
        return
    view, first, origin = case.view, case.origins[0], case.entry.group.origin
    unsaid = (clue for clue in first.clues if clue.kind != "change" and clue.reason != origin.symptom.text)
    reasons = list(dict.fromkeys(_short(clue.reason).rstrip(".") for clue in unsaid))[:2]
    if any(clue.kind == "change" and clue.strength >= _LEAST_CHANGE for clue in first.clues):
        reasons.insert(0, "it has just changed")
    if first.troubled_below:
        reasons.append(f"{plural(first.troubled_below, 'thing')} downstream of it went wrong")
    entity = view.names.number("entity", first.entity) or 0
    owner = owners(view, [entity]).get(entity)
    whose = f" ({view.names.text(owner)})" if owner else ""
    why = "; ".join(reasons) or "nothing upstream explains it better"
    records = tuple(position for clue in first.clues for position in clue.records)
    yield Line(f"Look first at {first.entity}{whose}: {why}", records, tuple(filter(None, (entity, owner))))


def _cause(case: "Case") -> Iterator[Line]:
    yield from (Line(text, *case.sources) for text in _diagnosis(case))


def _diagnosis(case: "Case") -> Iterator[str]:
    answer = case.diagnosis
    if answer.verdict == "unknown":
        yield "Cause: not known. No past incident is like this one."
        return
    lead, *rivals = answer.hypotheses
    likely, nearest = answer.verdict == "likely", answer.episodes[lead.precedents[0]]
    times = f"{len(lead.precedents)} times, as " if len(lead.precedents) > 1 else ""
    cause = ": ".join(dict.fromkeys(filter(None, (str(lead.cause), lead.cause.description))))
    seen = f"seen {times}on {nearest.occurred_at.date()} [{nearest.id}]"
    yield f"{'Likely' if likely else 'Possible'} cause: {_short(cause).rstrip('.') or 'never found'} ({seen})"
    if lead.fix and (record := lead.track_record):
        tried = record.worked + record.failed
        label = "Fix that worked" if record.worked else "Fix that was used"
        notes = [f"{record.worked} of {plural(tried, 'time')}"] if tried > 1 else []
        notes += ["nobody has confirmed it"] if lead.observed else []
        remark = f" ({'; '.join(notes)})" if notes else ""
        yield f"{label}{'' if likely else ', if so'}{remark}: {_short(lead.fix, _FIX_CHARACTERS)}"
    precedents = load_episodes(case.view, filter(None, map(position_of, lead.precedents))).values()
    failures = [one for one in track_records(precedents) if one.failed > one.worked]
    for failure in sorted(failures, key=lambda one: -one.failed)[:_LISTED]:
        if fix_key(failure.fix) != fix_key(lead.fix or ""):
            yield f"Did not work before: {_short(failure.fix)}"
    if answer.next_check:
        yield f"To be sure: {_short(answer.next_check)}"
    if rival := next((rival for rival in rivals if rival.ruled_out), None):
        yield f"Ruled out: {_short(str(rival.cause))}: {_short(rival.ruled_out or '')}"
    elif rivals and not likely and rivals[0].confidence > lead.confidence / 4 and str(rivals[0].cause):
        yield f"Or it may be: {_short(str(rivals[0].cause))}"


def _runbook(view: View, findings: Iterable[Anomaly]) -> Iterator[Line]:
    """That of the first alert that has one: its link, and how the imported one begins."""
    from watchkeep.watch.acting.runbooks import runbook_for

    alerts = [finding.symptom.alert for finding in findings if finding.symptom.alert]
    for alert in alerts[:_NAMED]:
        imported = runbook_for(view, alert.name)
        if where := alert.runbook or (imported and (imported.file or imported.title)):
            notes = imported.steps if imported else []
            quoted = (alert.latest.position, *(note.position for note in notes[:1]))
            yield Line(f"Runbook for {_short(alert.name)}: {_short(where, _URL_CHARACTERS)}", quoted)
            steps = list(_steps(notes))
            yield from steps[:_RUNBOOK_LINES]
            if len(steps) > _RUNBOOK_LINES:
                yield Line("  | (the runbook goes on)")
            return


def _steps(notes: Iterable[Record]) -> Iterator[Line]:
    """Line by line, as two commands on one line would be another command. A heading may say when a step applies."""
    from watchkeep.watch.acting.runbooks import section_of, step_text

    for section, under in groupby(notes, section_of):
        for place, note in enumerate(under):
            texts = [*([f"{section}:"] if section and not place else []), *step_text(note).splitlines()]
            shown = (text for text in map(str.strip, texts) if text and not text.startswith(("```", "~~~")))
            yield from (Line(f"  | {_short(text)}", (note.position,)) for text in shown)


# Who is hurt


def _affected(view: View, effects: Sequence[Anomaly]) -> Iterator[Line]:
    of_kind = {kind: [one for one in effects if one.symptom.kind == kind] for kind in ("precursor", "skipped")}
    yield from _listed(view, "Warning", of_kind["precursor"])
    yield from _listed(view, "Also failing", [one for one in effects if one.symptom.kind not in of_kind])
    yield from _named(view, "Not built because of it", [one.symptom.entity for one in of_kind["skipped"]])


def _downstream(case: "Case") -> Iterator[Line]:
    """What people look at, however far down it is, and the direct consumers that have not complained yet."""
    if case.entry.group.origin.symptom.environment in _NOT_LIVE:
        return
    view, lineage, failing = case.view, case.board.lineage, case.entry.group.entities
    hops = lineage.around(failing, "downstream", FAR)
    in_use = {
        number: entity
        for number, entity in describe(view, [node for node in hops if hops[node]]).items()
        if not (entity.retired_at and entity.retired_at <= moment(view.at))
    }
    ranked = sorted(in_use, key=lambda number: -(in_use[number].criticality or 0))
    seen = [number for number in ranked if in_use[number].type in _SEEN_BY_PEOPLE]
    yield from _named(view, "Hurts", seen)
    yield from _named(view, "At risk", [n for n in ranked if n not in seen and (hops[n] == 1 or in_use[n].criticality)])


def _listed(view: View, label: str, findings: Sequence[Anomaly]) -> Iterator[Line]:
    """The first few in full, and the rest by name. One alert on many pods is listed once."""
    findings = list({finding.symptom.trouble: finding for finding in findings}.values())
    yield from (_symptom(view, finding, f"{label}: ") for finding in findings[:_LISTED])
    if rest := findings[_LISTED:]:
        yield from _named(view, f"And {len(rest):,} more, on", [finding.symptom.entity for finding in rest])


def _named(view: View, label: str, entities: Iterable[int | None]) -> Iterator[Line]:
    """One line of entities, each with its owner."""
    if not (distinct := list(dict.fromkeys(filter(None, entities)))):
        return
    owned = owners(view, shown := distinct[:_NAMED])
    described = describe(view, [*shown, *owned.values()])
    names = {number: _name(entity) for number, entity in described.items()}
    items = [names[one] + (f" (owner: {names[owned[one]]})" if one in owned else "") for one in shown]
    more = f" and {len(distinct) - _NAMED:,} more" if len(distinct) > _NAMED else ""
    yield Line(f"{label}: {', '.join(items)}{more}", entities=tuple(described))


def _name(entity: Entity) -> str:
    return entity.id if entity.name == default_name(entity.id) else f"{_short(entity.name, 80)} [{entity.id}]"


def _more(board: Triage, notice_id: str) -> Line:
    return Line(link(board, notice_id) or f"More: watchkeep watch notice {notice_id}")


def _worst_first(findings: Iterable[Anomaly]) -> list[Anomaly]:
    return sorted({one.position: one for one in findings}.values(), key=_gravity, reverse=True)


def _gravity(finding: Anomaly) -> tuple[int, float]:
    return finding.symptom.severity, finding.symptom.size


def _short(text: str, characters: int = _CHARACTERS) -> str:
    return clip(inline(text), characters)
