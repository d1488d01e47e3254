"""The text that an owner is sent: what broke, what changed, what to do and who is hurt, and later that it is over.

Each line lists the records and entities that it quotes, so that a message is hidden and erased with them.
"""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from watchkeep.briefs.entries import Line
from watchkeep.core.ids import position_of
from watchkeep.core.mentions import Mentions
from watchkeep.core.records import SHARED, encode_json
from watchkeep.core.text import clip, inline, plural
from watchkeep.core.time import MINUTE, moment, show_duration, show_time
from watchkeep.core.view import View
from watchkeep.diagnosis.results import Diagnosis, UnusualLine
from watchkeep.diagnosis.runbooks import runbook_for, step_lines
from watchkeep.episodes.alerts import same_environment
from watchkeep.episodes.models import fix_key, track_records
from watchkeep.episodes.reading import load_episodes
from watchkeep.graph.claims import owners
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.queries import default_name
from watchkeep.watch.lineage import FAR
from watchkeep.watch.notices import where_to_look
from watchkeep.watch.notices.looks import EXPRESSION, KeptLooks, kept_looks
from watchkeep.watch.notices.symptoms import OF_SERIES, Anomaly, spells, worst_first
from watchkeep.watch.notices.triage import ScoredGroup, Triage
from watchkeep.watch.queries import latest

if TYPE_CHECKING:
    from watchkeep.diagnosis.suspects import Suspicion


_LISTED = 3
_LISTED_IF_CRITICAL = 10
_NAMED = 5
_CHARACTERS = 300
_FIX_CHARACTERS = 600
_URL_CHARACTERS = 1000
_RUNBOOK_LINES = 8
_SAME_ENDING = 50
_LEAST_CHANGE = 0.5
"""The strength of a change that was made about a day earlier."""
_NOT_LIVE = frozenset({"staging", "development", "preprod", "qa", "uat", "sandbox", "test"})
_SEEN_BY_PEOPLE = frozenset({"exposure", "dashboard", "report", "metric", "use_case"})
_PREFIXES = {"worse": "Worse: ", "reminder": "Still going on: "}


class Quote(NamedTuple):
    entity: str
    look: str
    text: str


class Explanation:
    """A notice with its diagnosis, as one reader sees them."""

    def __init__(self, triage: Triage, notice_id: str) -> None:
        self.triage, self._notice_id = triage, notice_id
        self.view = triage.view.shifted()
        self.view.degraded = []

    @cached_property
    def scored(self) -> ScoredGroup:
        return self.triage.scored_group_of(self._notice_id)

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        """None if it failed. Whatever went wrong with the advice, the page must still go out."""
        try:
            return where_to_look.diagnose_group(self.view, self.scored.group)
        except Exception as error:
            logging.getLogger(__name__).exception("the diagnosis of %s failed", self._notice_id)
            self.view.degrade(f"the diagnosis failed with {type(error).__name__}")
            return None

    @cached_property
    def suspects(self) -> "list[Suspicion]":
        return where_to_look.origins(self.view, self.scored.group) if self.diagnosis else []

    @cached_property
    def kept(self) -> KeptLooks:
        return kept_looks(self.view, self.scored.group.members)

    @cached_property
    def quotes(self) -> list[Quote]:
        """The lines of the evidence that tell most: of the first suspect that has any, or else of the origin."""
        unusual = self.diagnosis.unusual if self.diagnosis else {}
        for entity in (*(one.entity for one in self.suspects[:1]), self.scored.notice.entity, *unusual):
            lines = [one for one in unusual.get(entity or "", ()) if one.look != EXPRESSION and not one.gone]
            if entity in self.kept.looks and lines:
                return [Quote(entity, line.look, line.text) for line in _most_telling(lines)]
        return []

    @cached_property
    def sources(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The records and the entities that the diagnosis may quote."""
        answer, view = self.diagnosis, self.view
        if answer is None:
            return (self.scored.group.origin.position,), ()
        episodes = load_episodes(view, filter(None, map(position_of, answer.episodes)))
        cited = [found for episode in episodes.values() for found in episode.findings]
        cited += [attempt.id for episode in episodes.values() for attempt in episode.attempts]
        said = [answer.summary, answer.next_check or "", *(one.ruled_out or "" for one in answer.hypotheses)]
        named = Mentions(encode_json(said))
        ids = [
            *(hypothesis.cause.entity for hypothesis in answer.hypotheses),
            *(contrast.entity for hypothesis in answer.hypotheses for contrast in hypothesis.contrasts),
            *(suspect.entity for suspect in answer.suspects),
            *self.kept.looks,
            *sorted(named.entities),
        ]
        entities = filter(None, (view.names.number("entity", one) for one in ids if one))
        records = view.records([*episodes, *filter(None, map(position_of, cited)), *named.records, *self.kept.records])
        return (self.scored.group.origin.position, *records), tuple(one for one in entities if view.sees([one]))


class Explanations:
    """What leaves the store draws only on the domains of the notice and its owner, and on any that a route adds."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._by_domains: dict[frozenset[str], Triage] = {}
        self._made: dict[tuple[frozenset[str], int], Explanation] = {}

    def about(self, anomaly: Anomaly, owner: int | None, domains: Iterable[str] = ()) -> Explanation:
        """The notice that holds an anomaly, as this owner may see it."""
        view, record = self._view, anomaly.record
        entities = [*record.about, *record.needs, *filter(None, [owner])]
        numbers = {*record.domains, *map(view.names.domain, entities)} - {SHARED}
        held = frozenset({*domains, *map(view.names.text, numbers)})
        if held not in self._by_domains:
            narrowed = view.shifted(reader=replace(view.reader, domains=tuple(sorted(held))))
            # What the pass found degraded may name things in any domain.
            narrowed.degraded = []
            self._by_domains[held] = Triage(narrowed)
        return self._made.setdefault((held, record.position), Explanation(self._by_domains[held], record.id))


def trouble_message(
    explanation: Explanation, news: Sequence[Anomaly] = (), event: str = "trouble", waiting: Sequence[str] = ()
) -> list[Line]:
    """It leads with the first of the `news`, or else with the origin. `waiting` names actions that need approval."""
    view, group = explanation.view, explanation.scored.group
    origin, visible = group.origin, view.records(one.position for one in news)
    lead, *rest = [one for one in news if one.position in visible] or [origin]
    others = [one for one in worst_first([*rest, *group.effects, origin]) if one.position != lead.position]
    alike = [one for one in others if one.symptom.identity == lead.symptom.identity]
    lines = [symptom_line(view, lead, _PREFIXES.get(event, "")), _since(explanation, lead, len(alike))]
    said = {lead.symptom.identity}
    if lead.symptom.entity != origin.symptom.entity:
        lines.append(symptom_line(view, origin, "Probably because of: "))
        said.add(origin.symptom.identity)
    others = [one for one in others if one.symptom.identity not in said]
    lines += [*_changes(explanation), *_first_suspect(explanation), *_evidence(explanation)]
    lines += [Line(text, *explanation.sources) for text in _diagnosis(explanation)]
    lines += [*_runbook(view, [lead, origin, *others]), *_affected(view, others), *_downstream(explanation)]
    degraded = dict.fromkeys([*view.degraded, *explanation.triage.view.degraded])
    lines += [Line(f"Incomplete: {_short(reason)}", *explanation.sources) for reason in islice(degraded, _LISTED)]
    gaps = islice(explanation.kept.gaps.items(), _LISTED)
    lines += [Line(f"Not seen: {_short(gap)}", (step,)) for gap, step in gaps]
    lines += _agent(view, origin)
    if waiting:
        lines.append(Line(f"Waiting for approval: {', '.join(waiting)}"))
    if (alert := lead.symptom.alert) and alert.url and not explanation.triage.settings.console_url:
        lines.append(Line(f"Source: {_short(alert.url, _URL_CHARACTERS)}", (alert.latest.position,)))
    return [*lines, _more(explanation.triage, origin.record.id)]


def recovery_message(triage: Triage, ended: Sequence[Anomaly], *, unannounced: bool) -> list[Line]:
    """It leads with the first of them. With `unannounced`, its reader never heard of the trouble."""
    view = triage.view
    visible = view.records(one.position for one in ended)
    lead, *others = (one for one in ended if one.position in visible)
    alike = [lead, *(one for one in others if one.symptom.identity == lead.symptom.identity)]
    last = max(alike, key=lambda one: one.ended_at or 0)
    if (resolution := last.resolution) and not resolution.recovered:
        why = Line(
            f"No recovery was seen: {_short(resolution.shown())}. Check that it is over.", (resolution.position,)
        )
        prefix = "No longer flagged: " if lead.symptom.kind in (*OF_SERIES, "load") else "No longer heard of: "
        lines = [symptom_line(view, lead, prefix), why]
    else:
        prefix = "Fired and recovered: " if unannounced else "Recovered: "
        lines = [symptom_line(view, lead, prefix), _duration(alike)]
    entities = [one.symptom.entity for one in others if one.symptom.entity != lead.symptom.entity]
    return [*lines, *_named(view, "Also over", entities), _more(triage, lead.record.id)]


def _duration(alike: Sequence[Anomaly]) -> Line:
    start, end = min(one.symptom.since for one in alike), max(one.ended_at or 0 for one in alike)
    times = spells(alike)
    how = f"came {times} times in" if times > 1 else "lasted"
    text = f"It {how} {show_duration(max(end - start, 0))}, until {show_time(end)} UTC."
    return Line(text, (alike[0].position,))


def link(triage: Triage, notice_id: str) -> str | None:
    console = triage.settings.console_url
    return f"{console.rstrip('/')}/notices/{notice_id}" if console else None


# What broke


def symptom_line(view: View, anomaly: Anomaly, prefix: str) -> Line:
    """As in `service:checkout (critical, production): HighErrorRate: 40% of requests fail`."""
    symptom, alert = anomaly.symptom, anomaly.symptom.alert
    facts = dict.fromkeys(filter(None, (alert.severity, alert.environment, alert.cluster))) if alert else ()
    where = [view.names.text(symptom.entity)] if symptom.entity else []
    where += [f"({_short(', '.join(facts))})"] if facts else []
    text = ": ".join(filter(None, (" ".join(where), _short(symptom.text))))
    records = (anomaly.position, *([alert.latest.position] if alert else symptom.evidence[:1]))
    return Line(prefix + text, records, (symptom.entity,) if symptom.entity else ())


def _since(explanation: Explanation, lead: Anomaly, alike: int) -> Line:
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


def _changes(explanation: Explanation) -> Iterator[Line]:
    clues = (clue for one in explanation.suspects for clue in one.clues if clue.kind == "change")
    for clue in islice((clue for clue in clues if clue.strength >= _LEAST_CHANGE), _LISTED):
        yield Line(f"Changed: {clue.entity}, {clue.reason}", clue.records)


def _first_suspect(explanation: Explanation) -> Iterator[Line]:
    if not explanation.suspects:
        return
    view, first, origin = explanation.view, explanation.suspects[0], explanation.scored.group.origin
    unsaid = (clue for clue in first.clues if clue.kind != "change" and clue.reason != origin.symptom.text)
    # A load's signals are the measures that its text has already put in words.
    unsaid = (clue for clue in unsaid if clue.records or origin.symptom.kind != "load")
    reasons = list(dict.fromkeys(_short(clue.reason).rstrip(".") for clue in unsaid))
    if any(one.entity == first.entity for one in explanation.quotes):
        reasons = ["it shows the lines below", *(one for one in reasons if "“" not in one)]
    del reasons[2:]
    if any(clue.kind == "change" and clue.strength >= _LEAST_CHANGE for clue in first.clues):
        reasons.insert(0, "it has just changed")
    if first.troubled_below:
        reasons.append(f"{plural(first.troubled_below, 'thing')} downstream of it went wrong")
    entity = view.names.number("entity", first.entity) or 0
    is_origin = first.entity == explanation.scored.notice.entity
    owner = explanation.scored.owner if is_origin else owners(view, [entity]).get(entity)
    whose = f" ({view.names.text(owner)})" if owner else ""
    why = "; ".join(reasons) or "nothing upstream explains it better"
    # A reason may quote a line from an earlier look, which it then cites.
    cited = Mentions(encode_json([clue.reason for clue in first.clues]))
    records = (*(position for clue in first.clues for position in clue.records), *view.records(cited.records))
    looked_at = view.names.numbers("entity", {*explanation.kept.looks, *cited.entities}).values()
    named = (entity, owner, *(one for one in sorted(looked_at) if view.sees([one])))
    text = f"Look first at {first.entity}{whose}: {why}"
    yield Line(text, (*records, *explanation.kept.records), tuple(filter(None, named)))


def _most_telling(lines: Sequence[UnusualLine]) -> list[UnusualLine]:
    """An event often repeats a status, and a status says that a program failed where only its log says why."""
    distinct = list({line.text[-_SAME_ENDING:]: line for line in reversed(lines)}.values())
    distinct.sort(key=lines.index)
    logged = [line for line in distinct if "logs" in line.look][:1]
    return distinct[:_LISTED] + [line for line in logged if line not in distinct[:_LISTED]]


def _evidence(explanation: Explanation) -> Iterator[Line]:
    view, kept = explanation.view, explanation.kept
    numbers = view.names.numbers("entity", kept.looks)
    for place, (entity, look, text) in enumerate(explanation.quotes):
        if not place:
            yield Line(f"Seen on {entity}:", entities=(numbers[entity],))
        yield Line(f"  | {_short(look)}: {_short(text)}", kept.records, (numbers[entity],))
    origin = explanation.scored.notice.entity or ""
    for measured in kept.looks.get(origin, {}).get(EXPRESSION, "").splitlines()[:1]:
        expression, _, value = measured.rpartition(" is ")
        yield Line(f"Measured: {_short(expression, 120)} is {_short(value)}", kept.records, (numbers[origin],))


def _agent(view: View, origin: Anomaly) -> Iterator[Line]:
    step = latest(origin.steps, "attended")
    for record in view.records([step.position] if step else []).values():
        yield Line(f"The agent {_short(view.names.text(record.author))} is looking into it.", (record.position,))


def _diagnosis(explanation: Explanation) -> Iterator[str]:
    if (answer := explanation.diagnosis) is None:
        return
    if answer.verdict == "unknown":
        yield "Cause: not known. No past incident is like this one."
        return
    lead, *rivals = answer.hypotheses
    likely, nearest = answer.verdict == "likely", answer.episodes[lead.precedents[0]]
    times = f"{len(lead.precedents)} times, as " if len(lead.precedents) > 1 else ""
    seen = f"seen {times}on {nearest.occurred_at.date()} [{nearest.id}]"
    if cause := str(lead.cause):
        yield f"{'Likely' if likely else 'Possible'} cause: {_short(cause).rstrip('.')} ({seen})"
    else:
        yield f"{'It is' if likely else 'It may be'} like an incident whose cause was never found ({seen})"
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
        yield f"Ruled out: {_short(rival.cause.title)}: {_short(rival.ruled_out or '')}"
    elif rivals and not likely and rivals[0].confidence > lead.confidence / 4 and rivals[0].cause.title:
        yield f"Or it may be: {_short(rivals[0].cause.title)}"


def _runbook(view: View, anomalies: Iterable[Anomaly]) -> Iterator[Line]:
    """That of the first alert that has one: its link, and how the imported one begins."""
    for alert in [one.symptom.alert for one in anomalies if one.symptom.alert][:_NAMED]:
        imported = runbook_for(view, alert.name, alert.entity)
        if where := alert.runbook or (imported and (imported.file or imported.title)):
            notes = imported.steps if imported else []
            quoted = (alert.latest.position, *(note.position for note in notes[:1]))
            yield Line(f"Runbook for {_short(alert.name)}: {_short(where, _URL_CHARACTERS)}", quoted)
            steps = [Line(f"  | {_short(text)}", (note.position,)) for note, text in step_lines(notes)]
            yield from steps[:_RUNBOOK_LINES]
            if len(steps) > _RUNBOOK_LINES:
                yield Line("  | (the runbook goes on)")
            return


# Who is hurt


def _affected(view: View, effects: Sequence[Anomaly]) -> Iterator[Line]:
    of_kind = {kind: [one for one in effects if one.symptom.kind == kind] for kind in ("precursor", "skipped")}
    yield from _listed(view, "Warning", of_kind["precursor"])
    yield from _listed(view, "Also failing", [one for one in effects if one.symptom.kind not in of_kind])
    yield from _named(view, "Not built because of it", [one.symptom.entity for one in of_kind["skipped"]])


def _downstream(explanation: Explanation) -> Iterator[Line]:
    """What people look at, however far down it is, and the direct consumers that have not complained yet."""
    if any(same_environment(explanation.scored.group.origin.symptom.environment, one) for one in _NOT_LIVE):
        return
    view, lineage, failing = explanation.view, explanation.triage.lineage, explanation.scored.group.entities
    hops = lineage.around(failing, "downstream", FAR)
    if (notice := explanation.scored.notice).kind == "load":
        # Only what uses the broken columns is hurt.
        users = view.names.numbers("entity", {one.entity for one in notice.affected})
        hops = {users[one.entity]: hops.get(lineage.node(users[one.entity]), 0) for one in notice.affected}
    in_use = {
        number: entity
        for number, entity in describe(view, [node for node in hops if hops[node]]).items()
        if not (entity.retired_at and entity.retired_at <= moment(view.at))
    }
    ranked = sorted(in_use, key=lambda number: -(in_use[number].criticality or 0))
    seen = [number for number in ranked if in_use[number].type in _SEEN_BY_PEOPLE]
    yield from _named(view, "Hurts", seen)
    near = [n for n in ranked if n not in seen and (hops[n] == 1 or in_use[n].criticality or notice.columns)]
    yield from _named(view, "At risk", near)


def _listed(view: View, label: str, anomalies: Sequence[Anomaly]) -> Iterator[Line]:
    """The first few in full, or more if they are critical, and the rest by name. An alert on many pods is one."""
    anomalies = list({anomaly.symptom.identity: anomaly for anomaly in anomalies}.values())
    shown = min(max(_LISTED, sum(one.pages for one in anomalies)), _LISTED_IF_CRITICAL)
    yield from (symptom_line(view, anomaly, f"{label}: ") for anomaly in anomalies[:shown])
    if rest := anomalies[shown:]:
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


def _short(text: str, characters: int = _CHARACTERS) -> str:
    return clip(inline(text), characters)
