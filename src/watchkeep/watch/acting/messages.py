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
    from watchkeep.watch.acting.cases import Explanation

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


def trouble(
    explanation: "Explanation", waiting: Sequence[str], news: Sequence[Anomaly] = (), *, again: bool = False
) -> list[Line]:
    """It leads with the worst of the `news`, or else with the origin. With `again`, its reader has heard of it."""
    view, group = explanation.view, explanation.scored.group
    lead = max(news, key=_gravity, default=group.origin)
    others = [
        one
        for one in _worst_first([*news, *group.effects])
        if one.position not in (lead.position, group.origin.position)
    ]
    headline = _symptom(view, lead, "" if not again else "Worse: " if news else "Still going on: ")
    alike = [one for one in others if one.symptom.trouble == lead.symptom.trouble]
    others = [one for one in others if one.symptom.trouble not in (lead.symptom.trouble, group.origin.symptom.trouble)]
    lines = [headline, _since(explanation, lead, len(alike))]
    if lead.position != group.origin.position:
        lines.append(_symptom(view, group.origin, "Probably because of: "))
    lines += [
        *_changes(explanation),
        *_first_suspect(explanation),
        *_cause(explanation),
        *_runbook(view, [lead, group.origin, *others]),
    ]
    lines += [*_affected(view, others), *_downstream(explanation)]
    degraded = dict.fromkeys([*view.degraded, *explanation.triage.view.degraded])
    lines += [Line(f"Incomplete: {_short(reason)}", *explanation.sources) for reason in islice(degraded, _LISTED)]
    if waiting:
        lines.append(Line(f"Waiting for approval: {', '.join(waiting)}"))
    if (alert := lead.symptom.alert) and alert.url and not explanation.link():
        lines.append(Line(f"Source: {_short(alert.url, _URL_CHARACTERS)}", (alert.latest.position,)))
    return [*lines, _more(explanation.triage, explanation.scored.notice.id)]


def recovery(triage: Triage, told: Sequence[Anomaly]) -> list[Line]:
    view = triage.view
    visible = view.records(anomaly.position for anomaly in told)
    lead, *others = (anomaly for anomaly in told if anomaly.position in visible)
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
    return [*lines, _more(triage, lead.record.id)]


def link(triage: Triage, notice_id: str) -> str | None:
    console = triage.settings.console_url
    return f"{console.rstrip('/')}/notices/{notice_id}" if console else None


# What broke


def _symptom(view: View, anomaly: Anomaly, prefix: str) -> Line:
    """As in `service:checkout (critical, production): HighErrorRate: 40% of requests fail`."""
    symptom, alert = anomaly.symptom, anomaly.symptom.alert
    facts = dict.fromkeys(filter(None, (alert.severity, alert.environment, alert.cluster))) if alert else ()
    where = [view.names.text(symptom.entity)] if symptom.entity else []
    where += [f"({_short(', '.join(facts))})"] if facts else []
    text = ": ".join(filter(None, (" ".join(where), _short(symptom.text))))
    records = (anomaly.position, *([alert.latest.position] if alert else symptom.evidence[:1]))
    return Line(prefix + text, records, (symptom.entity,) if symptom.entity else ())


def _since(explanation: "Explanation", lead: Anomaly, alike: int) -> Line:
    view, scored, since = explanation.view, explanation.scored, lead.symptom.since
    text = f"Since {show_time(since)} UTC"
    text += f", {show_duration(view.now - since)} ago." if view.now - since >= 2 * MINUTE else "."
    text += f" {plural(alike, 'more alert')} like it." if alike else ""
    if lead.position != scored.group.origin.position:
        return Line(text, (lead.position,))
    victims = len(scored.notice.victims)
    text += f" It has spread to {plural(victims, 'other')}." if victims else ""
    text += f" Owner: {scored.notice.owner or 'not known'}."
    return Line(text, (lead.position,), (scored.owner,) if scored.owner else ())


# Why, and what to do


def _changes(explanation: "Explanation") -> Iterator[Line]:
    clues = (clue for one in explanation.origins for clue in one.clues if clue.kind == "change")
    for clue in islice((clue for clue in clues if clue.strength >= _LEAST_CHANGE), _LISTED):
        yield Line(f"Changed: {clue.entity}, {clue.reason}", clue.records)


def _first_suspect(explanation: "Explanation") -> Iterator[Line]:
    if not explanation.origins:
        return
    view, first, origin = explanation.view, explanation.origins[0], explanation.scored.group.origin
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


def _cause(explanation: "Explanation") -> Iterator[Line]:
    yield from (Line(text, *explanation.sources) for text in _diagnosis(explanation))


def _diagnosis(explanation: "Explanation") -> Iterator[str]:
    answer = explanation.diagnosis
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
    precedents = load_episodes(explanation.view, filter(None, map(position_of, lead.precedents))).values()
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


def _runbook(view: View, anomalies: Iterable[Anomaly]) -> Iterator[Line]:
    """That of the first alert that has one: its link, and how the imported one begins."""
    from watchkeep.watch.acting.runbooks import runbook_for

    alerts = [anomaly.symptom.alert for anomaly in anomalies if anomaly.symptom.alert]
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


def _downstream(explanation: "Explanation") -> Iterator[Line]:
    """What people look at, however far down it is, and the direct consumers that have not complained yet."""
    if explanation.scored.group.origin.symptom.environment in _NOT_LIVE:
        return
    view, lineage, failing = explanation.view, explanation.triage.lineage, explanation.scored.group.entities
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


def _listed(view: View, label: str, anomalies: Sequence[Anomaly]) -> Iterator[Line]:
    """The first few in full, and the rest by name. One alert on many pods is listed once."""
    anomalies = list({anomaly.symptom.trouble: anomaly for anomaly in anomalies}.values())
    yield from (_symptom(view, anomaly, f"{label}: ") for anomaly in anomalies[:_LISTED])
    if rest := anomalies[_LISTED:]:
        yield from _named(view, f"And {len(rest):,} more, on", [anomaly.symptom.entity for anomaly in rest])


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


def _more(triage: Triage, notice_id: str) -> Line:
    return Line(link(triage, notice_id) or f"More: watchkeep watch notice {notice_id}")


def _worst_first(anomalies: Iterable[Anomaly]) -> list[Anomaly]:
    return sorted({one.position: one for one in anomalies}.values(), key=_gravity, reverse=True)


def _gravity(anomaly: Anomaly) -> tuple[int, float]:
    return anomaly.symptom.severity, anomaly.symptom.size


def _short(text: str, characters: int = _CHARACTERS) -> str:
    return clip(inline(text), characters)
