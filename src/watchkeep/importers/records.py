"""The records that an import writes about itself."""

from typing import TYPE_CHECKING, Any

from watchkeep.core.records import Record, json_part

if TYPE_CHECKING:
    from watchkeep.core.view import View


class AttributesRecord(Record, kind="profile"):
    """What one system says of an entity beyond its name."""

    scope: str
    time: int
    replaces: int | None = None
    content: dict[str, Any] = json_part({}, stored_as="profile")

    @property
    def attributes(self) -> dict[str, Any]:
        """Such as its description, path, tags and columns."""
        return dict(self.content.get("attributes", {}))

    @property
    def identifiers(self) -> list[str]:
        """What other systems call it."""
        return list(self.content.get("identifiers", ()))

    def describe(self, view: "View") -> str:
        return "imported its attributes"


class ImportRecord(Record, kind="import"):
    """An origin was heard from. What the import, or one step of it, wrote lies between `start` and this record."""

    scope: str
    """What the origin supplies, such as `compose`."""
    start: int
    time: int
    dated: bool
    """The file or the caller gave the time."""
    feed: bool = False
    snapshot: bool = False
    domain: int | None = None
    """The one that the caller asked for."""
    lacks_line_end: bool | None = None
    hidden: bool | None = None
    """The origin's facts have all been moved to its domain."""
    step: bool | None = None
    """It is only part of an import, and does not count as one."""
    more: bool | None = None
    """The import was not over. If no record follows, it is under way or was interrupted."""
