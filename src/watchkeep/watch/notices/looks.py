"""Reading the looks that were taken for a notice. Each symptom's step `looked` links to them."""

from collections.abc import Iterable
from typing import NamedTuple

from watchkeep.core.view import View
from watchkeep.episodes.records import SignalsRecord
from watchkeep.episodes.signals import signals_in
from watchkeep.watch.notices.symptoms import Anomaly
from watchkeep.watch.records import StepRecord

EXPRESSION = "alert expression"
"""The look that says what an alert's own expression measures."""


class KeptLooks(NamedTuple):
    looks: dict[str, dict[str, str]]
    """By entity id and then by look. Of two looks at one thing, the later holds."""
    records: tuple[int, ...]
    gaps: dict[str, int]
    """What could not be seen, and the step that says so."""


def kept_looks(view: View, anomalies: Iterable[Anomaly]) -> KeptLooks:
    steps = sorted(step for anomaly in anomalies for step in anomaly.steps if step.name == "looked")
    records = view.load(SignalsRecord, filter(None, (step.link for step in steps)))
    trusted = [position for position, one in view.standings(records).items() if one.live and not one.disputed]
    looks: dict[str, dict[str, str]] = {}
    for position in sorted(trusted):
        for entity, own in signals_in(view, records[position]).items():
            looks.setdefault(entity, {}).update((look, str(text)) for look, text in own.items())
    said = view.load(StepRecord, (step.position for step in steps)).values()
    return KeptLooks(
        looks, tuple(trusted), {gap: one.position for one in said for gap in (one.text or "").splitlines()}
    )
