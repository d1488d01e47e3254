"""Signals on the command line."""

import json
from typing import Annotated, Any

from typer import FileBinaryRead, Option

from watchkeep.cli.base import json_or_text
from watchkeep.core.errors import InvalidInput

Signal = Annotated[
    list[str] | None,
    Option("--signal", "-s", metavar="ENTITY/METRIC=VALUE", help="A number, true, false or a label. Repeat for more."),
]
SignalFile = Annotated[
    FileBinaryRead | None,
    Option("--signals", metavar="FILE", help="JSON, as {entity: {metric: value}}; - is standard input."),
]


def read_signals(pairs: list[str] | None, file: FileBinaryRead | None) -> dict[str, dict[str, Any]] | None:
    signals = _from_file(file) if file else {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        entity, _, metric = name.rpartition("/")
        if not (entity and metric and equals):
            raise InvalidInput(f"{pair!r} is not a signal; write it as service:checkout/p99_ms=4200")
        signals.setdefault(entity, {})[metric] = json_or_text(value)
    return signals or None


def _from_file(file: FileBinaryRead) -> dict[str, dict[str, Any]]:
    try:
        signals = json.load(file)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"the signals are not JSON: {error}") from None
    if not isinstance(signals, dict) or not all(isinstance(metrics, dict) for metrics in signals.values()):
        raise InvalidInput("the signals must be {entity id: {metric: value}}")
    return signals
