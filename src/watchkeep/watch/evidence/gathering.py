"""Gathering evidence when a notice opens, and keeping it with the notice's episode."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

from watchkeep.core.errors import Unavailable
from watchkeep.core.session import Session
from watchkeep.core.time import MINUTE
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.signals import append_signals
from watchkeep.watch.evidence.lookers import OverBudget
from watchkeep.watch.evidence.rounds import SECONDS, Lookers, Round, Seen, by_number, lookers_for, worded
from watchkeep.watch.notices.looks import kept_looks, tries_of
from watchkeep.watch.notices.symptoms import Anomaly, current_anomalies, load_anomalies
from watchkeep.watch.notices.triage import Group, Triage
from watchkeep.watch.notices.where_to_look import origins
from watchkeep.watch.queries import take_step
from watchkeep.watch.records import StepRecord

MOST_ENTITIES = 8
MOST_NOTICES = 10
"""In one pass. In a storm, the rest are told without evidence, and looked at in later passes."""
_RETRIES = (MINUTE, 5 * MINUTE, 15 * MINUTE)
"""The waits after each try at which something could not be seen."""

Due = Callable[[View, Sequence[Anomaly]], list[Anomaly]]
"""Picks the symptoms that are to be looked at now."""


def gather_evidence(session: Session) -> list[str]:
    """Look for each new symptom of an open notice. Returns what could not be seen."""
    return _gather(session, _unseen)


def retry_evidence(session: Session) -> list[str]:
    """Take the looks that failed again. No message waits for this."""
    return _gather(session, _failed)


def _gather(session: Session, due: Due) -> list[str]:
    with session.read() as view:
        if not lookers_for(view) or not (groups := _waiting(view, due)):
            return []
        needed = {name: one for group in groups for name, one in lookers_for(view, group.origin.symptom.alert).items()}
    end = time.monotonic() + SECONDS
    problems, down = _catch_up(session, needed, end - SECONDS / 2)
    with session.read() as view:
        # What was just learnt may have joined notices, or given them neighbours.
        rounds = [_begin(view, group, due(view, group.members), down, end) for group in _waiting(view, due)]
    found = [(new, looking.result(), unreached) for new, looking, unreached in rounds]
    with session.write() as tx:
        for new, seen, unreached in found:
            seen.problems += unreached
            problems += seen.problems
            # Another pass, or an erasure, may have come between.
            if waiting := due(tx, load_anomalies(tx, [one.position for one in new])):
                _keep(tx, waiting, seen)
    return list(dict.fromkeys(problems))


def _unseen(view: View, anomalies: Sequence[Anomaly]) -> list[Anomaly]:
    return [one for one in anomalies if one.warned and one.symptom.entity and not tries_of(one)]


def _failed(view: View, anomalies: Sequence[Anomaly]) -> list[Anomaly]:
    """One that has ended is left, as its entity no longer shows the trouble."""
    rested = {
        tries[-1].position: one
        for one in anomalies
        if not one.ended_at
        and 0 < len(tries := tries_of(one)) <= len(_RETRIES)
        and view.now - tries[-1].time >= _RETRIES[len(tries) - 1]
    }
    return [rested[position] for position, step in view.load(StepRecord, rested).items() if step.text]


def _waiting(view: View, due: Due) -> list[Group]:
    """The most urgent first."""
    if not due(view, current_anomalies(view)):
        return []
    triage = Triage(view)
    scored = triage.scored([group for group in triage.open_groups() if due(view, group.members)])
    return list(islice((one.group for one in scored if not one.notice.quiet), MOST_NOTICES))


def _catch_up(session: Session, lookers: Lookers, end: float) -> tuple[list[str], dict[str, list[str]]]:
    """A rollout often comes seconds before its alert. Returns the problems, and those of what is out of reach."""
    problems, down = [], {}
    for name, (connection, looker) in lookers.items():
        try:
            problems += worded(name, connection, looker.catch_up(session, name, connection, end - time.monotonic()))
        except OverBudget:
            problems += worded(name, connection, ["there was no time to read its latest changes"])
        except Unavailable as error:
            down[name] = worded(name, connection, [str(error)])
    return problems, down


def _begin(
    view: View, group: Group, new: list[Anomaly], down: dict[str, list[str]], end: float
) -> tuple[list[Anomaly], Round, list[str]]:
    lookers = lookers_for(view, group.origin.symptom.alert)
    reachable = {name: one for name, one in lookers.items() if name not in down}
    alerts = [one.symptom.alert for one in new if one.symptom.alert]
    looking = Round(view, reachable, _suspects(view, group, new), end - time.monotonic(), alerts)
    return new, looking, [problem for name in lookers for problem in down.get(name, ())]


def _suspects(view: View, group: Group, new: Sequence[Anomaly]) -> list[int]:
    """The first new symptom's entity, the suspects upstream, and then the consumers. A neighbour is seen once."""
    lineage = Triage(view).lineage
    own = [one.symptom.entity for one in new if one.symptom.entity]
    ranked = [view.names.number("entity", one.entity) for one in origins(view, group)]
    held = {} if tries_of(new[0]) else kept_looks(view, group.members).looks
    seen = lineage.ids(view.names.numbers("entity", held).values()) - lineage.ids(own)
    distinct: dict[int, int] = {}
    for entity in (own[0], *ranked, *own, *lineage.around(own, "downstream", 1)):
        if entity and entity not in seen:
            distinct.setdefault(lineage.node(entity), entity)
    return list(distinct.values())[:MOST_ENTITIES]


def _keep(tx: Writer, new: Sequence[Anomaly], seen: Seen) -> None:
    """The looks go with the first symptom's alert or, if it has none, with its own record."""
    first, *others = new
    tx = tx.stamping(source="monitor")
    holder = first.symptom.alert.record if first.symptom.alert else first.record
    # A retry only fills the gaps: what was seen nearer the onset is the better evidence.
    held = kept_looks(tx, new).looks
    fresh = {
        entity: {look: text for look, text in own.items() if look not in held.get(entity, ())}
        for entity, own in seen.looks.items()
    }
    looks: dict[int | str, dict[str, str]] = dict(by_number(tx, fresh).items())
    kept = append_signals(tx, holder, looks).position if looks else None
    gaps = "\n".join(seen.problems) or None
    take_step(tx, first.record, "looked", gaps, link=kept)
    for anomaly in others:
        take_step(tx, anomaly.record, "looked", gaps)
