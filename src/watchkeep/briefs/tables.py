"""What a brief says of tables: the descriptions that bear on the task, and who uses the columns that it names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice

from watchkeep.briefs.entries import Entry, Wording
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core import limits
from watchkeep.core.view import View
from watchkeep.core.words import words
from watchkeep.graph.claims import owners
from watchkeep.graph.column_lineage import Use, columns_met, first_with_column, users_of_columns
from watchkeep.graph.entities import all_entities, named_in
from watchkeep.importers.queries import attributes_of
from watchkeep.notes.descriptions import descriptions_of

_TABLE_TYPES = ("model:", "source:", "seed:", "snapshot:", "dataset:", "table:", "exposure:", "metric:")
_DESCRIBED, _COLUMNS, _USERS = 20, 5, 12
_DOTTED = re.compile(r"(?<![\w.:/-])([\w.:/-]+)\.(\w+)")
_CALLED_A_COLUMN = re.compile(r"(?=\b(\w+)\W+column\b|\bcolumn\W+(\w+))")
_DROPPED = re.compile(r"\b(?:drop|remove|rename)\W+(?:the )?(?:column\W+)?(\w+)\W+(?:column )?(?:from|in|of)\b")


def tables_of_columns(view: View, task: str) -> list[int]:
    """For a task that names no entity: the table in "orders.coupon", or those that "the coupon column" starts in."""
    named = [entity for table, _ in _DOTTED.findall(task) for entity in named_in(view, table)]
    if tables := [entity for entity in named if view.names.text(entity).startswith(_TABLE_TYPES)]:
        return list(dict.fromkeys(tables))[:_COLUMNS]
    if not (columns := {before or after for before, after in _CALLED_A_COLUMN.findall(task.casefold())}):
        return []
    ids = (one.id for type in _TABLE_TYPES for one in all_entities(view, type[:-1]) if not one.retired_at)
    numbers = view.names.numbers("entity", list(islice(ids, limits.WALK_ENTITIES)))
    return first_with_column(view, numbers.values(), columns)[:_COLUMNS]


def table_entries(view: View, around: Neighbourhood, wording: Wording, task: str) -> Iterator[Entry]:
    view.names.fetch(around.places)
    tables = [entity for entity in around.places if view.names.text(entity).startswith(_TABLE_TYPES)]
    if not tables:
        return
    nearest = sorted(tables, key=lambda entity: -around.places[entity].weight)[:_DESCRIBED]
    yield from _descriptions(view, around, wording, nearest, task)
    known = {anchor: _columns(view, anchor) for anchor in around.anchors if anchor in tables}
    named = [(table, one) for table in known for one in _columns_named(view, table, known[table], task)[:_COLUMNS]]
    for table, column in named:
        yield from _users(view, wording, table, column)
    for table in () if named else known:
        yield from _unknown(view, table, known[table], task.casefold())


def _descriptions(view: View, around: Neighbourhood, wording: Wording, tables: list[int], task: str) -> Iterator[Entry]:
    """An anchor's own description, and any line of a nearby table's that has words of the task."""
    records = [record for found in descriptions_of(view, tables).values() for record in found]
    standings, asked = view.standings(record.position for record in records), _stems(task)
    anchors = view.linked(around.anchors)
    for record in records:
        if not (record.text and standings[record.position].live):
            continue
        table, mark = record.about[0], " (disputed)" if standings[record.position].disputed else ""
        name = view.names.text(table)
        # A table's passage begins "orders: ", and each line about a column "orders.amount: ".
        of_table = "." not in record.text.partition(": ")[0]
        scored = [
            (len(asked & _stems(line) - _stems(name)), line)
            for line in ([record.text] if of_table else record.text.splitlines())
        ]
        if lines := [line for shared, line in scored if shared or (of_table and table in anchors)]:
            score = around.weight([table]) * (0.6 + 0.3 * min(max(scored)[0], 2))
            text = wording.excerpt(" ".join(lines), 0.3) + mark
            yield Entry("notes", score, text, cited=(record.position,), entities=(table,), sort="description")


def _stems(text: str) -> set[int]:
    return {word.terms[0] for word in words(text)}


def _columns(view: View, table: int) -> set[str]:
    documented, built = set[str](), set[str]()
    for attributes in attributes_of(view, view.linked([table])).values():
        documented.update(attributes.get("columns", ()))
        built.update(attributes.get("warehouse_columns", ()))
    return documented | (built or columns_met(view, table))


def _own_name(view: View, table: int) -> str:
    return re.split(r"[.:/]", view.names.text(table).casefold())[-1]


def _columns_named(view: View, table: int, columns: set[str], task: str) -> list[str]:
    named = set(re.findall(r"\w+", task := task.casefold())) - {_own_name(view, table)}
    return sorted(name for name in columns if name in named or (not name.isalnum() and name.replace("_", " ") in task))


def _unknown(view: View, table: int, columns: set[str], task: str) -> Iterator[Entry]:
    """Silence about a mistyped column would read as if nothing used it."""
    own = _own_name(view, table)
    asked = [*_DROPPED.findall(task), *(name for of, name in _DOTTED.findall(task) if of.endswith(own))]
    for name in [one for one in asked if one != own][:1]:
        near = "".join(f" Did you mean {one}?" for one in get_close_matches(name, columns, 1))
        text = f"no column {name} of {view.names.text(table)} is known, so neither are its users.{near}"
        yield Entry("facts", 1.6, text, entities=(table,), sort=text)


def _users(view: View, wording: Wording, table: int, column: str) -> Iterator[Entry]:
    uses = users_of_columns(view, table, [column])
    subject = f"column {column} of {view.names.text(table)}"
    if not uses:
        yield Entry("facts", 1.6, f"{subject} is used by nothing that is known.", entities=(table,), sort=subject)
    groups: dict[str, list[int]] = {}
    for entity, use in uses.items():
        groups.setdefault(_how(use), []).append(entity)
    for how, users in groups.items():
        yield _listed(view, wording, f"{subject} {how}", table, users, uses)


def _how(use: Use) -> str:
    if use.by_name:
        return "is used by"
    if not use.certain:
        return "may be used by these, whose columns are not known:"
    return "decides the rows of" if use.columns is None else "is only passed on, with *, by"


def _listed(
    view: View, wording: Wording, lead: str, table: int, users: Sequence[int], uses: Mapping[int, Use]
) -> Entry:
    shown = users[:_USERS]
    owned = owners(view, shown)
    wording.learn([*shown, *owned.values()])
    names = [wording.name(user) + (f" (owner {wording.name(owned[user])})" if user in owned else "") for user in shown]
    more = f" and {len(users) - _USERS:,} more" if len(users) > _USERS else ""
    cited = tuple(dict.fromkeys(uses[user].record for user in shown))
    entities = (table, *shown, *owned.values())
    return Entry("facts", 1.6, f"{lead} {', '.join(names)}{more}", entities=entities, sort=lead, context=cited)
