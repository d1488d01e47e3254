"""What a series would have said over its stored history, at another sensitivity."""

from collections.abc import Sequence
from typing import NamedTuple

from watchkeep.core.time import HOUR, WEEK
from watchkeep.core.view import View
from watchkeep.watch.baselines.deviations import past_deviations
from watchkeep.watch.incidents import WARNING, Incident
from watchkeep.watch.lineage import Lineage

HISTORY = 6 * WEEK

# A deviation just after an incident begins is its symptom: no warning, but no false alarm either.
_AFTERMATH = 6 * HOUR


class Trial(NamedTuple):
    sensitivity: float
    leads: dict[int, int]
    """By how long each incident, by position, would have been foreseen."""
    false_alarms: int
    onsets: list[int]


def within_reach(lineage: Lineage, entity: int, incidents: Sequence[Incident]) -> list[Incident]:
    """Those that a deviation of this entity could warn of."""
    affected = lineage.ids(lineage.around([entity], "downstream"))
    return [incident for incident in incidents if not affected.isdisjoint(incident.entities + incident.causes)]


def try_sensitivity(view: View, entity: int, metric: str, value: float, incidents: Sequence[Incident]) -> Trial:
    deviations = past_deviations(view, entity, metric, sensitivity=value, since=view.now - HISTORY)
    onsets = [deviation.since for deviation in deviations if deviation.excuse is None]
    leads = {
        incident.record.position: incident.time - max(before)
        for incident in incidents
        if (before := [onset for onset in onsets if 0 < incident.time - onset <= WARNING])
    }
    idle = sum(not any(-_AFTERMATH <= one.time - onset <= WARNING for one in incidents) for onset in onsets)
    return Trial(value, leads, idle, onsets)
