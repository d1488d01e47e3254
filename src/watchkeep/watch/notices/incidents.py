"""Incidents: opening one from a notice, and reading them as the truth that notices are measured against."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from watchkeep.core.records import Record
from watchkeep.core.time import DAY
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.queries import episodes_of
from watchkeep.episodes.reading import Chain, episodes_about, load_chains
from watchkeep.episodes.records import EpisodeRecord, FindingRecord
from watchkeep.episodes.writing import join_incident, open_episode
from watchkeep.watch.notices.loads import load_signals
from watchkeep.watch.notices.looks import kept_looks
from watchkeep.watch.notices.symptoms import Anomaly
from watchkeep.watch.queries import take_step

WARNING = DAY
"""Something counts as a warning of an incident that follows within this time."""


class Incident(NamedTuple):
    record: EpisodeRecord
    time: int
    entities: tuple[int, ...]
    causes: tuple[int, ...]
    members: list[int]


def incidents_since(view: View, since: int, *, about: Iterable[int] | None = None) -> list[Incident]:
    """All, or those about these entities, oldest first. Each counts once, and none that is disputed or dropped."""
    among = None if about is None else episodes_about(view, about)
    chains = load_chains(view, episodes_of(view.db, "incident", among=among, since=since, until=view.at))
    return [
        Incident(
            chain.opening,
            chain.opening.at,
            chain.about,
            tuple(
                entity for finding in chain.records(FindingRecord) if not finding.dropped for entity in finding.about
            ),
            chain.members,
        )
        for chain in chains.values()
        if _counts(chain)
    ]


def _counts(chain: Chain) -> bool:
    superseded = chain.closing and chain.closing.outcome == "superseded"
    standing = chain.standing
    return standing.live and not (standing.disputed or superseded or chain.incident or "text" in chain.opening.dropped)


def open_incident(
    tx: Writer, members: Sequence[Anomaly], *, summary: str | None = None, severity: str | None = None
) -> Record:
    """A group's incident, which is opened if it has none. It takes the signals around the origin, and the alerts."""
    from watchkeep.diagnosis.questions import gather_signals, merged, survey

    origin, symptom = members[0], members[0].symptom
    known = load_chains(tx, filter(None, (anomaly.incident for anomaly in members)))
    incident = next((chain.opening for chain in known.values()), None)
    if incident is None:
        about = origin.record.about
        # An alert keeps its own looks, which the incident has once the alert has joined it.
        looks = kept_looks(tx, [one for one in members if one.symptom.kind != "alert"]).looks
        incident = open_episode(
            tx,
            summary or (f"{tx.names.text(symptom.entity)}: {symptom.text}" if symptom.entity else symptom.text),
            about,
            occurred_at=tx.now if symptom.kind == "precursor" else symptom.since,
            severity=severity,
            signals=merged(gather_signals(tx, survey(tx, about, symptom.since)), looks, load_signals(tx, members)),
            domains=origin.record.domains,
            derived_from=[origin.position],
            quotes=() if summary else [origin.position],
        )
    for anomaly in members:
        if anomaly.incident != incident.position:
            take_step(tx, anomaly.record, "escalated", link=incident.position)
    alerts = [anomaly.symptom.evidence[0] for anomaly in members if anomaly.symptom.kind == "alert"]
    for alert in load_chains(tx, alerts).values():
        if not (alert.incident or alert.members):
            join_incident(tx, incident, alert.opening)
    return incident
