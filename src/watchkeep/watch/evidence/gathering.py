"""Gathering evidence when a notice opens, and keeping it with the notice's episode."""

import time
from collections.abc import Sequence
from itertools import islice

from watchkeep.core.errors import Unavailable
from watchkeep.core.session import Session
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.signals import append_signals
from watchkeep.watch.evidence.lookers import OverBudget
from watchkeep.watch.evidence.rounds import SECONDS, Lookers, Round, Seen, by_number, lookers_for, worded
from watchkeep.watch.notices.looks import kept_looks
from watchkeep.watch.notices.symptoms import Anomaly, current_anomalies, load_anomalies
from watchkeep.watch.notices.triage import Group, Triage
from watchkeep.watch.notices.where_to_look import origins
from watchkeep.watch.queries import latest, take_step

MOST_ENTITIES = 8
MOST_NOTICES = 10
"""In one pass. In a storm, the rest are told without evidence, and looked at in later passes."""


def gather_evidence(session: Session) -> list[str]:
    """Look once for each new symptom of an open notice. Returns what could not be seen."""
    with session.read() as view:
        if not lookers_for(view) or not (groups := _waiting(view)):
            return []
        needed = {name: one for group in groups for name, one in lookers_for(view, group.origin.symptom.alert).items()}
    end = time.monotonic() + SECONDS
    problems, down = _catch_up(session, needed, end - SECONDS / 2)
    with session.read() as view:
        # What was just learnt may have joined notices, or given them neighbours.
        rounds = [_begin(view, group, down, end) for group in _waiting(view)]
    found = [(new, looking.result(), unreached) for new, looking, unreached in rounds]
    with session.write() as tx:
        for new, seen, unreached in found:
            seen.problems += unreached
            problems += seen.problems
            _keep(tx, new, seen)
    return list(dict.fromkeys(problems))


def _unseen(anomalies: Sequence[Anomaly]) -> list[Anomaly]:
    return [one for one in anomalies if one.warned and one.symptom.entity and not latest(one.steps, "looked")]


def _waiting(view: View) -> list[Group]:
    """The most urgent first."""
    if not _unseen(current_anomalies(view)):
        return []
    triage = Triage(view)
    scored = triage.scored([group for group in triage.open_groups() if _unseen(group.members)])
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


def _begin(view: View, group: Group, down: dict[str, list[str]], end: float) -> tuple[list[Anomaly], Round, list[str]]:
    new, lookers = _unseen(group.members), lookers_for(view, group.origin.symptom.alert)
    reachable = {name: one for name, one in lookers.items() if name not in down}
    alerts = [one.symptom.alert for one in new if one.symptom.alert]
    looking = Round(view, reachable, _suspects(view, group, new), end - time.monotonic(), alerts)
    return new, looking, [problem for name in lookers for problem in down.get(name, ())]


def _suspects(view: View, group: Group, new: Sequence[Anomaly]) -> list[int]:
    """The first new symptom's entity, the suspects upstream, and then the consumers. A neighbour is seen once."""
    lineage = Triage(view).lineage
    own = [one.symptom.entity for one in new if one.symptom.entity]
    ranked = [view.names.number("entity", one.entity) for one in origins(view, group)]
    seen = lineage.ids(view.names.numbers("entity", kept_looks(view, group.members).looks).values()) - lineage.ids(own)
    distinct: dict[int, int] = {}
    for entity in (own[0], *ranked, *own, *lineage.around(own, "downstream", 1)):
        if entity and entity not in seen:
            distinct.setdefault(lineage.node(entity), entity)
    return list(distinct.values())[:MOST_ENTITIES]


def _keep(tx: Writer, new: Sequence[Anomaly], seen: Seen) -> None:
    """The looks go with the first symptom's alert or, if it has none, with its own record."""
    # Another pass, or an erasure, may have come between.
    if not (waiting := _unseen(load_anomalies(tx, [one.position for one in new]))):
        return
    first, *others = waiting
    tx = tx.stamping(source="monitor")
    holder = first.symptom.alert.record if first.symptom.alert else first.record
    looks: dict[int | str, dict[str, str]] = dict(by_number(tx, seen.looks).items())
    kept = append_signals(tx, holder, looks).position if looks else None
    take_step(tx, first.record, "looked", "\n".join(seen.problems) or None, link=kept)
    for anomaly in others:
        take_step(tx, anomaly.record, "looked")
