"""A stand-in for `Surface` that imports features when they are first asked for, so that a process starts quickly."""

import inspect
from pkgutil import resolve_name
from typing import Any

from watchkeep.core.operations import Calls, CallStyle, register

# What short-lived processes call comes first. The last holds everything.
_PARTS = (
    "access.api:CallerCalls",
    "recall.api:RecallCalls",
    "briefs.api:ContextCalls",
    "missions.api:MissionCalls",
    "surface:Surface",
)


class _Loading(type):
    def __getattr__(cls, name: str) -> Any:
        for part in () if name.startswith("_") else _PARTS:
            _load(part)
            if name in vars(OnDemand):
                return getattr(cls, name)
        raise AttributeError(f"{cls.__name__!r} has no attribute {name!r}")

    def __dir__(cls) -> list[str]:
        _load(_PARTS[-1])
        return list(super().__dir__())


class OnDemand(Calls[CallStyle], metaclass=_Loading):
    def __getattr__(self, name: str) -> Any:
        return getattr(type(self), name).__get__(self, type(self))

    def __dir__(self) -> list[str]:
        return [*dir(type(self)), *vars(self)]


def _load(part: str) -> None:
    calls = resolve_name(f"{__package__}.{part}")
    register(calls)
    for name in dir(calls):
        if not name.startswith("_"):
            setattr(OnDemand, name, inspect.getattr_static(calls, name))
