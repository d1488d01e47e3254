"""Bad loads of covered tables: their symptoms, their signals, and who is hurt by a broken column."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from watchkeep.core.text import clip
from watchkeep.core.time import WEEK
from watchkeep.core.view import View
from watchkeep.graph.column_lineage import Use, users_of_columns
from watchkeep.watch.lineage import FAR, Lineage
from watchkeep.watch.notices.scoring import deviation_size
from watchkeep.watch.notices.symptoms import Anomaly, Symptom, load_anomalies
from watchkeep.watch.queries import taken_since
from watchkeep.watch.tables.history import latest, load_history, standing_in
from watchkeep.watch.tables.records import LoadsRecord

_LEAST_SIZE = 0.6
_LOADS_BEFORE = 20
_ALWAYS_SIGNALS = ("rows", "duplicates", "slots", "nulls", "size")
_COLUMNS_SIGNALLED = 50


def load_symptoms(view: View) -> Iterator[Symptom]:
    for entity, record in latest(view, amiss=True).items():
        if trouble := standing_in(record).trouble:
            size, evidence = max(_LEAST_SIZE, deviation_size(trouble.score)), (record.position,)
            subject = clip(trouble.subject, 200)
            yield Symptom(
                entity, "load", subject, trouble.text, trouble.since, size, evidence, columns=tuple(trouble.columns)
            )


def load_ending(view: View, entity: int) -> tuple[int, str | None]:
    """When a table's trouble went, and why, if it was not put right."""
    if (record := latest(view, [entity]).get(entity)) is None:
        return view.now, "its loads have expired"
    standing = standing_in(record)
    return record.time, "a new notice follows it" if standing.trouble else standing.ending


def dismissed_spans(view: View, entities: Iterable[int]) -> dict[int, list[tuple[int, int]]]:
    """When each of these tables was in trouble that someone has lately called a false alarm."""
    spans, wanted = defaultdict(list), set(entities)
    for anomaly in load_anomalies(view, taken_since(view, "dismissed", view.now - WEEK)):
        symptom = anomaly.symptom
        if symptom.kind == "load" and symptom.entity and symptom.entity in wanted and anomaly.dismissed:
            spans[symptom.entity].append((symptom.since, (anomaly.ended_at or view.now + 1) - 1))
    return spans


def _uses(view: View, symptom: Symptom) -> dict[int, Use] | None:
    """None if whole rows may be missing or extra, which hurts all that lies downstream."""
    if not (symptom.entity and symptom.columns) or symptom.subject == "rows":
        return None
    return users_of_columns(view, symptom.entity, symptom.columns, gone=symptom.subject == "schema")


def users_of(view: View, symptom: Symptom) -> dict[int, int] | None:
    """The hops to whatever may use its broken columns. None if all that lies downstream is hurt."""
    if (uses := _uses(view, symptom)) is None:
        return None
    return {entity: use.hops for entity, use in uses.items() if use.columns != frozenset()}


def spares(view: View, origin: Symptom, effects: Sequence[tuple[int, Symptom]]) -> list[bool]:
    """For each symptom downstream, with its node, whether it is known not to come from the origin's broken columns."""
    if (uses := _uses(view, origin)) is None:
        return [False] * len(effects)

    def spared(node: int, effect: Symptom) -> bool:
        if (use := uses.get(node)) is None:
            return True
        if effect.kind != "load" or use.columns is None:
            return False
        return use.columns.isdisjoint(column.casefold() for column in effect.columns)

    return [spared(*effect) for effect in effects]


def apart(view: View, one: Symptom, other: Symptom) -> bool:
    """Whether one lies downstream of the other, and is known not to come from its broken columns."""
    lineage = Lineage(view)
    return any(
        lineage.around([above.entity], "downstream", FAR).get(node := lineage.node(below.entity))
        and spares(view, above, [(node, below)])[0]
        for above, below in ((one, other), (other, one))
        if above.columns and above.entity and below.entity
    )


def load_signals(view: View, anomalies: Iterable[Anomaly]) -> dict[str, dict[str, Any]]:
    """For each bad load as it was first seen, its profile against the sound loads before it."""
    signals = {}
    firsts = [one.symptom.evidence[0] for one in anomalies if one.symptom.kind == "load"]
    for record in view.load(LoadsRecord, firsts).values():
        if record.dropped or not (trouble := standing_in(record).trouble):
            continue
        history = load_history(view, record)
        own: dict[str, Any] = {f"column {one.column}": "gone" for one in history.standing.lost}
        if trouble.starts and (bad := history.loads.get(trouble.starts[-1])):
            loads, values = list(history.loads), history.readable()
            sound = [at for at, one in enumerate(history.loads.values()) if one.start < bad.start and not one.bad]
            amiss = {one.metric for one in bad.findings}
            columns = {None, *(one.name for one in history.layout.columns[:_COLUMNS_SIGNALLED])}
            for metric, series in zip(history.layout.metrics, values.T.tolist(), strict=True):
                usual = metric.measure in _ALWAYS_SIGNALS and metric.column in columns
                before = [series[at] for at in sound[-_LOADS_BEFORE:] if not math.isnan(series[at])]
                if (usual or metric in amiss) and before and not math.isnan(now := series[loads.index(bad.start)]):
                    name = clip(" ".join(filter(None, (metric.measure, metric.column))), 200)
                    own[name] = {"before": before, "during": [now]}
        signals[view.names.text(record.about[0])] = own
    return signals
