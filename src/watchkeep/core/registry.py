"""How a feature uses what a higher tier provides, such as a connector, without importing it.

The feature declares `SENDERS = Registry[Sender]("SENDERS")`, and `watchkeep.features` lists its entries by that name:

    SENDERS = {"slack": "connectors.webhooks:SLACK"}
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TypeVar, cast

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Entries by name, in the order listed. Each is imported when it is first looked up."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._loaded: dict[str, T] = {}

    @cached_property
    def _paths(self) -> Mapping[str, str]:
        return cast(Mapping[str, str], resolve_name(f"watchkeep.features:{self._name}"))

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            self._loaded[name] = resolve_name(f"watchkeep.{self._paths[name]}")
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
