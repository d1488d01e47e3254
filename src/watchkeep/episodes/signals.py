"""An episode's signals. Each entity's lie in a part of their own, so they are hidden and erased with that entity."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Annotated, Any

from pydantic import PlainValidator

from watchkeep.core import limits
from watchkeep.core.errors import InvalidInput
from watchkeep.core.inputs import check_name, check_size, checked
from watchkeep.core.records import Record
from watchkeep.core.view import View
from watchkeep.core.writer import Writer
from watchkeep.episodes.logs import shorten
from watchkeep.episodes.records import SignalsRecord
from watchkeep.graph.entities import ENTITY_ID, find, mention

Window = dict[str, list[float]]
Signal = float | str | bool | Window
SignalSet = dict[str, dict[str, Signal]]
"""By entity id and then by metric. A number may be NaN or infinite."""

_SHAPE = 'a number, text, a flag or {"before": [numbers], "during": [numbers]}'
_BYTES_PER_NUMBER = 8


def check_signals(signals: object) -> SignalSet:
    if not isinstance(signals, Mapping) or not all(isinstance(metrics, Mapping) for metrics in signals.values()):
        raise InvalidInput("expected {entity id: {metric: value}}")
    if (count := sum(map(len, signals.values()))) > limits.SIGNALS_PER_EPISODE:
        raise InvalidInput(f"the limit is {limits.SIGNALS_PER_EPISODE:,} signals; there are {count:,}")
    checked_set: SignalSet = {}
    size = 0
    for entity, metrics in signals.items():
        own = checked_set.setdefault(check_name(str(entity)), {})
        for metric, value in metrics.items():
            if value is not None:
                own[check_name(str(metric))] = signal = _check_signal(value, entity, metric)
                size += _size(signal)
    if size > limits.PAYLOAD_BYTES:
        raise InvalidInput(f"the limit is {limits.PAYLOAD_BYTES // limits.MIB} MiB of signals")
    return checked_set


Signals = Annotated[
    Mapping[str, Mapping[str, Any]],
    PlainValidator(checked(check_signals), json_schema_input_type=dict[str, dict[str, Any]]),
]


def number_signals(tx: Writer, signals: Mapping[str, Mapping[str, Any]]) -> dict[int | str, dict[str, Any]]:
    """The signals by entity number. Those under a bare name that no entity has keep that name."""
    numbered: dict[int | str, dict[str, Any]] = {}
    for name, metrics in signals.items():
        entity = mention(tx, name) if ENTITY_ID.fullmatch(name) else find(tx, name)
        numbered.setdefault(entity or name, {}).update(metrics)
    return numbered


def append_signals(tx: Writer, episode: Record, signals: Mapping[int | str, Mapping[str, Any]]) -> Record:
    entities = {f"signals.{entity}": entity for entity in signals if isinstance(entity, int)}
    unnamed = {name: metrics for name, metrics in signals.items() if isinstance(name, str)}
    quotes = {part: [episode.position, entity] for part, entity in entities.items()}
    return tx.append(
        SignalsRecord(episode=episode.position, unnamed=unnamed or None),
        parts={part: signals[entity] for part, entity in entities.items()},
        needs=episode.about + episode.needs,
        domains=episode.domains or tx.domains_for(episode.about),
        derived_from=[episode.position],
        quotes=quotes | ({"signals": [episode.position]} if unnamed else {}),
    )


def measured_entities(record: Record) -> dict[int, str]:
    """The part that holds each entity's signals."""
    return {int(part.partition(".")[2]): part for part in record.parts if part.startswith("signals.")}


def signals_in(view: View, record: SignalsRecord) -> SignalSet:
    """What a reader may see of them."""
    entities = measured_entities(record)
    view.names.fetch(entities)
    named = {view.names.text(entity): record.json(part) for entity, part in entities.items() if view.sees([entity])}
    return {**(record.unnamed or {}), **named}


def _check_signal(value: Any, entity: object, metric: object) -> Signal:
    try:
        if isinstance(value, Mapping):
            if value.keys() <= {"before", "during"}:
                return {side: _numbers(value.get(side, ())) for side in ("before", "during")}
        elif hasattr(value, "tolist"):
            return _check_signal(value.tolist(), entity, metric)
        elif isinstance(value, str):
            return check_size(shorten(value))
        elif isinstance(value, Real):
            return value if isinstance(value, bool) else float(value)
        elif isinstance(value, list | tuple):
            return {"before": [], "during": _numbers(value)}
    except (TypeError, ValueError, OverflowError):
        pass
    raise InvalidInput(f"{entity} {metric} must be {_SHAPE}")


def _numbers(values: Iterable[Any]) -> list[float]:
    if isinstance(values, str | Mapping):
        raise TypeError
    return [math.nan if value is None else float(value) for value in values]


def _size(signal: Signal) -> int:
    if isinstance(signal, dict):
        return _BYTES_PER_NUMBER * (len(signal["before"]) + len(signal["during"]))
    return len(signal) if isinstance(signal, str) else _BYTES_PER_NUMBER
