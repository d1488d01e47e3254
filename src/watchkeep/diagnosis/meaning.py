"""How near past incidents' summaries are to a symptom in meaning, where the store has an embedder."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import median_low

from watchkeep.core.view import View
from watchkeep.diagnosis import tuning
from watchkeep.diagnosis.cases import Case
from watchkeep.recall.vectors import likeness_of

EMBEDDED_CHARACTERS = 2000


def with_meaning(view: View, symptom: str, cases: Sequence[Case]) -> Sequence[Case]:
    """Any two failures are somewhat alike to a model, so only what stands out from the other causes counts."""
    if not cases or len(symptom.split()) < 2:
        return cases
    found = likeness_of(view, symptom[:EMBEDDED_CHARACTERS], [case.position for case in cases])
    if not found:
        return cases
    by_cause: dict[object, float] = {}
    for case in cases:
        cause = case.label or case.position
        by_cause[cause] = max(by_cause.get(cause, 0), found.get(case.position, 0))
    usual = min(max(median_low([0, *by_cause.values()]), tuning.ANY_FAILURE), 0.99)
    return [replace(case, meaning=min(max(found.get(case.position, 0) - usual, 0) / (1 - usual), 1)) for case in cases]
