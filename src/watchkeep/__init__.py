"""Memory for agents that act. Start with `watchkeep.open`."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from watchkeep.exports import *  # noqa: F403
else:
    _ERRORS = ("Conflict", "Corrupt", "Forbidden", "InvalidInput", "NotFound", "Unavailable", "WatchkeepError")

    def __dir__() -> list[str]:
        return list(import_module("watchkeep.exports").__all__)

    # The rest loads on first use, so that `watchkeep --help` and the offline verifier start at once.
    def __getattr__(name: str) -> Any:
        if name in ("open", "Memory"):
            return getattr(import_module("watchkeep.memory"), name)
        if name in _ERRORS:
            return getattr(import_module("watchkeep.core.errors"), name)
        if name == "__all__" or not (name.startswith("_") or find_spec(f"{__name__}.{name}")):
            return getattr(import_module("watchkeep.exports"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
