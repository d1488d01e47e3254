"""Reading the looks that were taken for a notice. Each symptom's step `looked` links to them."""

from collections.abc import Iterable
from typing import NamedTuple

from watchkeep.core.view import View
from watchkeep.episodes.records import SignalsRecord
from watchkeep.episodes.signals import signals_in
from watchkeep.watch.notices.symptoms import Anomaly
from watchkeep.watch.queries import Step
from watchkeep.watch.records import StepRecord

EXPRESSION = "alert expression"
"""The look that says what an alert's own expression measures."""


class KeptLooks(NamedTuple):
    looks: dict[str, dict[str, str]]
    """By entity id and then by look. Of two looks at one thing, the later holds."""
    records: tuple[int, ...]
    gaps: dict[str, int]
    """What could not be seen at the last try, and the step that says so."""


def tries_of(anomaly: Anomaly) -> list[Step]:
    """Each time that it was looked at. A step has a text if something could not be seen."""
    return [step for step in anomaly.steps if step.name == "looked"]


def kept_looks(view: View, anomalies: Iterable[Anomaly]) -> KeptLooks:
    tries = list(filter(None, map(tries_of, anomalies)))
    records = view.load(SignalsRecord, filter(None, (step.link for own in tries for step in own)))
    trusted = [position for position, one in view.standings(records).items() if one.live and not one.disputed]
    looks: dict[str, dict[str, str]] = {}
    for position in sorted(trusted):
        for entity, own in signals_in(view, records[position]).items():
            looks.setdefault(entity, {}).update((look, str(text)) for look, text in own.items())
    said = view.load(StepRecord, sorted(own[-1].position for own in tries)).values()
    return KeptLooks(
        looks, tuple(trusted), {gap: one.position for one in said for gap in (one.text or "").splitlines()}
    )
