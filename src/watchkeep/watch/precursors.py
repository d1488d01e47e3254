"""Precursors: the events, on an entity or upstream, that come before its incidents more often than by chance."""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from watchkeep.core.ids import record_id
from watchkeep.core.results import Model
from watchkeep.core.text import inline
from watchkeep.core.time import DAY, HOUR, MINUTE, WEEK, moment, show_duration
from watchkeep.core.view import View
from watchkeep.episodes.alerts import alert_of
from watchkeep.episodes.queries import episodes_of
from watchkeep.episodes.reading import load_chains
from watchkeep.episodes.records import EpisodeRecord
from watchkeep.feeds.changes import changes_after, read_changes
from watchkeep.feeds.checks import read_checks
from watchkeep.watch.lineage import Lineage
from watchkeep.watch.notices.incidents import Incident, incidents_since
from watchkeep.watch.notices.sensing import of_alert, of_check
from watchkeep.watch.notices.symptoms import OF_SERIES, Symptom, anomalies_about, current_anomalies, record_anomaly
from watchkeep.watch.queries import Write

WINDOWS = (HOUR, 6 * HOUR, DAY)
FEWEST_HITS = 3
# Under the 5% that is promised, since every pass looks again.
FALSE_REPORT_RATE = 0.02

# An event at the very start of an incident is its symptom, and no warning.
_LEAST_LEAD = MINUTE


class Association(NamedTuple):
    hits: list[tuple[int, int]]
    """The time of each event that an incident followed, and of that incident."""
    times: int
    """How often the event came. One whose window is still open does not count yet."""
    window: int
    p_value: float
    """How often chance would do as well, allowing for everything that was tried."""

    @property
    def lead(self) -> int:
        return int(median(incident - event for event, incident in self.hits))


def associate(events: Sequence[int], incidents: Sequence[int], start: int, end: int, tried: int) -> Association | None:
    """The window that ties these sorted times together best, if it beats chance among `tried` patterns."""
    found = [one for window in WINDOWS if (one := _test(events, incidents, start, end, window, tried * len(WINDOWS)))]
    best = min(found, key=lambda one: one.p_value, default=None)
    return best if best and best.p_value <= FALSE_REPORT_RATE else None


def _test(
    events: Sequence[int], incidents: Sequence[int], start: int, end: int, window: int, tried: int
) -> Association | None:
    # A burst is one trial: three tickets for one outage are not three pieces of evidence.
    trials = _thinned(incidents, window)
    hits = [(event, time) for time in trials if (event := _before(events, time, window)) is not None]
    if len(hits) < FEWEST_HITS:
        return None
    chance = max(_covered(events, start, end, window), _covered_at_those_hours(events, trials, start, end, window))
    idle = [
        event
        for event in _thinned(events, window)
        if event + window <= end and bisect_left(incidents, event) == bisect_right(incidents, event + window)
    ]
    p_value = min(1.0, tried * _at_least(len(hits), len(trials), chance))
    return Association(hits, len(hits) + len(idle), window, p_value)


def _thinned(times: Sequence[int], window: int) -> list[int]:
    kept: list[int] = []
    for time in times:
        if not kept or time - kept[-1] > window:
            kept.append(time)
    return kept


def _before(events: Sequence[int], time: int, window: int) -> int | None:
    index = bisect_right(events, time - _LEAST_LEAD)
    return events[index - 1] if index and time - events[index - 1] <= window else None


def _covered(events: Sequence[int], start: int, end: int, window: int) -> float:
    """The share of all moments that have an event shortly before them."""
    return sum(min(window, later - earlier) for earlier, later in pairwise([*events, end])) / (end - start)


def _covered_at_those_hours(events: Sequence[int], trials: Sequence[int], start: int, end: int, window: int) -> float:
    """The same at the incidents' hours on other days, so that keeping office hours does not pass for a link."""
    others = [time for trial in trials for time in range(start + (trial - start) % DAY, end + 1, DAY) if time != trial]
    return sum(_before(events, time, window) is not None for time in others) / len(others) if others else 1.0


def _at_least(hits: int, trials: int, chance: float) -> float:
    """The binomial tail."""
    if chance >= 1:
        return 1.0
    return sum(
        math.exp(math.log(math.comb(trials, count)) + count * math.log(chance) + (trials - count) * math.log1p(-chance))
        for count in range(hits, trials + 1)
    )


HISTORY = 26 * WEEK

# Something that is usually followed by nothing is still listed, but is not worth a warning each time.
_WORTH_A_WARNING = 0.25


class Precursor(Model):
    entity: str
    """Where the incidents were."""
    source: str
    """Where the event happens."""
    event: str
    text: str
    hits: int
    """How often an incident followed."""
    times: int
    lead: timedelta
    """The median."""
    p_value: float
    """How often chance would do as well, allowing for every pattern that was tried."""
    incidents: list[str]
    last_seen: datetime


class Event(NamedTuple):
    time: int
    position: int


@dataclass(frozen=True)
class Pattern:
    target: int
    source: int
    event: str
    events: list[Event]
    followed: list[Incident]
    association: Association
    start: int


def find_patterns(view: View, lineage: Lineage, targets: Collection[int] | None = None) -> list[Pattern]:
    """For these entities or for all, the strongest first. Every entity that could have one counts as tried."""
    incidents = incidents_since(view, view.now - HISTORY)
    lineage.learn(entity for incident in incidents for entity in incident.entities)
    suffered: defaultdict[int, list[Incident]] = defaultdict(list)
    for incident in incidents:
        for node in {lineage.node(entity) for entity in incident.entities}:
            suffered[node].append(incident)
    recurring = [node for node, own in suffered.items() if len(own) >= FEWEST_HITS]
    chosen = None if targets is None else {lineage.node(target) for target in targets}
    above = lineage.reach([node for node in recurring if chosen is None or node in chosen], "upstream")
    events = _events(view, lineage, {node for reached in above.values() for node in reached})
    patterns = []
    for target, reached in above.items():
        tried = {key: own for key, own in events.items() if key[0] in reached and len(own) >= FEWEST_HITS}
        times = [incident.time for incident in suffered[target]]
        start = min([times[0], *(own[0].time for own in tried.values())])
        for (source, event), own in tried.items():
            if found := associate([one.time for one in own], times, start, view.at, len(tried) * len(recurring)):
                followed = [suffered[target][times.index(time)] for _, time in found.hits]
                patterns.append(Pattern(target, source, event, own, followed, found, start))
    return sorted(patterns, key=lambda one: (one.association.p_value, one.target, one.source, one.event))


def present(view: View, pattern: Pattern) -> Precursor:
    found = pattern.association
    return Precursor(
        entity=view.names.text(pattern.target),
        source=view.names.text(pattern.source),
        event=pattern.event,
        text=_words(view, pattern),
        hits=len(found.hits),
        times=found.times,
        lead=timedelta(microseconds=found.lead),
        p_value=found.p_value,
        incidents=[record_id(incident.record.position) for incident in pattern.followed],
        last_seen=moment(pattern.events[-1].time),
    )


def warnings(view: View, *, after: int | None) -> Iterator[Write]:
    """A notice for each precursor that has just come again. With `after`, only what is new since then is looked at."""
    recent = view.now - max(WINDOWS)
    changes = read_changes(view, since=recent) if after is None else changes_after(view, after)
    anomalies = current_anomalies(view, since=recent)
    fresh = [one.symptom for one in anomalies if one.position > (after or 0) and one.symptom.kind != "precursor"]
    sources = {change.entity for change in changes if change.time >= recent} | {one.entity or 0 for one in fresh}
    if not (sources := sources - {0}) or not _incidents_recur(view):
        return
    lineage = Lineage(view)
    raised = {anomaly.symptom.pattern for anomaly in anomalies if anomaly.state != "resolved"}
    seen = {anomaly.symptom.key for anomaly in anomalies}
    for pattern in find_patterns(view, lineage, lineage.around(sources, "downstream")):
        found, last = pattern.association, pattern.events[-1]
        rate = len(found.hits) / found.times
        if view.now < last.time + found.window and pattern.followed[-1].time < last.time and rate >= _WORTH_A_WARNING:
            symptom = Symptom(
                pattern.target,
                "precursor",
                f"{pattern.event} on {view.names.text(pattern.source)}",
                _words(view, pattern),
                last.time,
                round(rate, 4),
                (last.position, *(incident.record.position for incident in pattern.followed)),
                until=last.time + found.window,
            )
            if symptom.pattern not in raised and symptom.key not in seen:
                yield partial(record_anomaly, symptom=symptom)


def _incidents_recur(view: View) -> bool:
    return len(episodes_of(view.db, "incident", since=view.now - HISTORY)) >= FEWEST_HITS


def _words(view: View, pattern: Pattern) -> str:
    found, span = pattern.association, view.now - pattern.start
    period = f"{round(span / WEEK)} weeks" if span >= 2 * WEEK else show_duration(span)
    return (
        f"{inline(pattern.event)} on {view.names.text(pattern.source)} came before an incident"
        f" {len(found.hits)} times of {found.times} in {period}, about {show_duration(found.lead)} ahead"
    )


def _events(view: View, lineage: Lineage, nodes: set[int]) -> dict[tuple[int, str], list[Event]]:
    """The changes, and the onsets of failed checks, alerts and noticed deviations, by entity and name."""
    entities, since = lineage.ids(nodes), view.now - HISTORY
    events: defaultdict[tuple[int, str], list[Event]] = defaultdict(list)
    for change in read_changes(view, entities, since=since):
        events[lineage.node(change.entity), change.kind].append(Event(change.time, change.record.position))
    noticed = [one for one in anomalies_about(view, entities, since=since) if one.symptom.kind in OF_SERIES]
    onsets = [
        *((one.symptom, one.position) for one in noticed if not one.symptom.expected_by),
        *((symptom, symptom.evidence[0]) for symptom in _stated_onsets(view, entities, since)),
    ]
    for symptom, position in onsets:
        if symptom.entity in entities and symptom.entity:
            name = f"{symptom.subject} {symptom.pattern[1].replace('departure', 'deviation')}"
            events[lineage.node(symptom.entity), name].append(Event(symptom.since, position))
    return {key: sorted(own) for key, own in events.items()}


def _stated_onsets(view: View, entities: set[int], since: int) -> Iterator[Symptom]:
    statuses: dict[tuple[int, str], str] = {}
    for check in read_checks(view, entities, since=since):
        if check.status not in ("skipped", "unchecked"):
            if statuses.get((check.entity, check.name)) != check.status and (symptom := of_check(check)):
                yield symptom
            statuses[check.entity, check.name] = check.status
    nearby = view.about(entities, [EpisodeRecord.kind])
    alerts = episodes_of(view.db, "alert", among=nearby, since=since, happened_by=view.at)
    for chain in load_chains(view, alerts).values():
        if chain.standing.live and not chain.standing.disputed and "text" in chain.opening.parts:
            yield of_alert(alert_of(view, chain))
