"""What systems of record say of an entity beyond its name: description, path, tags, columns."""

from collections.abc import Iterable
from typing import Any

from watchkeep.core.view import View


def attributes_of(view: View, entities: Iterable[int]) -> dict[int, dict[str, Any]]:
    """For each entity that has any. Where two systems give the same attribute, the later import wins."""
    records = view.records(view.about(entities, ["profile"]))
    replaced = {record.data.get("replaces") for record in records.values()}
    found: dict[int, dict[str, Any]] = {}
    for position, record in records.items():
        if position not in replaced:
            found.setdefault(record.about[0], {}).update(record.json("profile", {}).get("attributes", {}))
    return found


def answering_to(view: View, identifier: str) -> list[int]:
    """The entities that imports have given this identifier, as of the log's end."""
    return sorted(set(view.db.column("SELECT entity FROM identifiers WHERE identifier = ?", identifier)))
