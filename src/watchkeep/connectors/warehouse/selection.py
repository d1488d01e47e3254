"""Which of a warehouse's tables are covered, which entity each is, and which matter most."""

import math
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from watchkeep.connectors.warehouse.database import Table
from watchkeep.connectors.warehouse.dialects import Dialect
from watchkeep.connectors.warehouse.times import column_named
from watchkeep.core.errors import InvalidInput
from watchkeep.core.limits import NAME_CHARACTERS
from watchkeep.core.text import clip, inline
from watchkeep.core.view import View
from watchkeep.graph.entities import Entity, describe
from watchkeep.graph.queries import entities_called
from watchkeep.importers.queries import answering_to, attributes_of
from watchkeep.watch.lineage import FAR, Lineage
from watchkeep.watch.monitors.settings import Cover
from watchkeep.watch.notices import scoring
from watchkeep.watch.tables.history import Standing

UNREADABLE = "it has no columns that this role may read"
_TABLE_TYPES = ("source", "model", "seed", "snapshot", "table", "dataset")
_WORKING_TABLES = ("*__dbt_tmp*", "*__dbt_backup*", "*_dbt_test__audit.*", "_dlt_*", "*._airbyte_*")


class Chosen(NamedTuple):
    table: Table
    entity: str
    time_column: str | None
    """The one that a user or dbt named."""


def matches(table: Table, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, one.casefold()) or name == one.casefold() for one in patterns for name in table.names)


def check_time_columns(cover: Cover, tables: Sequence[Table]) -> None:
    """A pattern may take in tables that lack its column, but one of them must have it."""
    for pattern, column in cover.time_columns.items():
        matched = [table for table in tables if table.columns and matches(table, [pattern])]
        if matched and not any(column_named(table, column) for table in matched):
            raise InvalidInput(f"{pattern} has no column {column}")


def choose(
    view: View, name: str, cover: Cover, dialect: Dialect, tables: Sequence[Table], held: Mapping[int, Standing]
) -> tuple[list[Chosen], dict[str, str]]:
    """The tables to cover, and by relation why each other is left out. `held` is what is covered so far."""
    known = _known_entities(view, tables)
    attributes = attributes_of(view, view.linked(number for number, _ in known.values()))
    same = view.linked_sets(number for number, _ in known.values())
    owners = {view.names.text(number): (one.connection, one.relation) for number, one in held.items() if one.covered}
    chosen, left_out = [], {}
    for table in tables:
        number, entity = known.get(table.relation, (0, None))
        if reason := _why_left_out(cover, dialect, table, entity):
            left_out[table.relation] = reason
            continue
        # A dev and a production warehouse can have tables of one name, and each keeps its own history.
        short = table.name if table.schema == dialect.home_schema else f"{table.schema}.{table.name}"
        ids = [
            *([entity.id] if entity else []),
            *map(_table_id, (short, f"{name}.{short}", f"{name}.{table.relation}")),
        ]
        entity_id = next(
            (one for one in ids if owners.setdefault(one, (name, table.relation)) == (name, table.relation)), None
        )
        if entity_id is None:
            left_out[table.relation] = "another table has its name, but for its case"
            continue
        fields = [column for pattern, column in cover.time_columns.items() if matches(table, [pattern])]
        fields += [attributes.get(one, {}).get("loaded_at_field", "") for one in sorted(same.get(number, ()))]
        chosen.append(Chosen(table, entity_id, next(filter(None, fields), None)))
    return chosen, left_out


def _table_id(name: str) -> str:
    return clip(f"table:{inline(name).strip().lower()}", NAME_CHARACTERS)


def _why_left_out(cover: Cover, dialect: Dialect, table: Table, entity: Entity | None) -> str | None:
    named = any(one.casefold() in table.names for one in cover.include)
    if cover.include and not matches(table, cover.include):
        return "it is not included"
    if matches(table, cover.exclude):
        return "it is excluded"
    if not table.columns and dialect.sqlglot != "sqlite":  # SQLite lists a view's columns only when it is read.
        return UNREADABLE
    if named:
        return None
    if matches(table, _WORKING_TABLES):
        return "it is a loader's or dbt's working table"
    if table.is_view and not (entity and entity.type == "source"):
        return "it is a view, which may be dear to read; include it by name to cover it"
    return None if table.columns or table.is_view else "it has no columns that can be read"


def _known_entities(view: View, tables: Sequence[Table]) -> dict[str, tuple[int, Entity]]:
    """By relation. An import's relation name comes first, and then a qualified name or alias."""
    answering = {
        table.relation: [one for name in table.names for one in answering_to(view, f"relation:{name}")]
        for table in tables
    }
    qualified = {name for table in tables for name in table.names[:-1]}
    described = describe(
        view, [*(one for each in answering.values() for one in each), *entities_called(view.db, qualified)]
    )
    live = {number: one for number, one in described.items() if one.type in _TABLE_TYPES and not one.retired_at}
    called: dict[str, list[int]] = {}
    for number, entity in live.items():
        for name in {entity.name, *entity.aliases} if entity.type != "table" else entity.aliases:
            called.setdefault(name.casefold(), []).append(number)
    found = {}
    for table in tables:
        by_name = (one for name in table.names[:-1] for one in called.get(name, ()))
        if numbers := [one for one in answering[table.relation] if one in live] or list(by_name):
            number = min(numbers, key=lambda one: live[one].type == "dataset")
            found[table.relation] = number, live[number]
    return found


def weights(view: View, entities: Sequence[int]) -> dict[int, float]:
    """From 1, for a table that nothing is known to read, to about 20."""
    below = Lineage(view).reach(entities, "downstream", FAR)
    described = describe(view, {node for reached in below.values() for node in reached})
    return {
        entity: 1
        + 2 * math.log1p(len(reached) - 1)
        + 10 * scoring.use_cases([described[node] for node in reached if node in described]).value
        for entity, reached in below.items()
    }
