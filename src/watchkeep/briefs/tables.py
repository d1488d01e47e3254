"""What a brief says of tables: the descriptions that bear on the task, and who uses the columns that it names."""

import re
from collections.abc import Iterator, Mapping, Sequence

from watchkeep.briefs.entries import Entry, Wording
from watchkeep.briefs.traversal import Neighbourhood
from watchkeep.core.view import View
from watchkeep.core.words import words
from watchkeep.graph.claims import owners
from watchkeep.graph.column_lineage import Use, columns_met, users_of_columns
from watchkeep.importers.queries import attributes_of
from watchkeep.notes.descriptions import descriptions_of

_TABLE_TYPES = ("model:", "source:", "seed:", "snapshot:", "dataset:", "table:", "exposure:", "metric:")
_DESCRIBED, _COLUMNS, _USERS = 20, 5, 12


def table_entries(view: View, around: Neighbourhood, wording: Wording, task: str) -> Iterator[Entry]:
    view.names.fetch(around.places)
    tables = [entity for entity in around.places if view.names.text(entity).startswith(_TABLE_TYPES)]
    if not tables:
        return
    nearest = sorted(tables, key=lambda entity: -around.places[entity].weight)[:_DESCRIBED]
    yield from _descriptions(view, around, wording, nearest, task)
    for anchor in around.anchors:
        for column in _columns_named(view, anchor, task)[:_COLUMNS] if anchor in tables else ():
            yield from _users(view, wording, anchor, column)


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


def _columns_named(view: View, table: int, task: str) -> list[str]:
    documented, built = set[str](), set[str]()
    for attributes in attributes_of(view, view.linked([table])).values():
        documented.update(attributes.get("columns", ()))
        built.update(attributes.get("warehouse_columns", ()))
    columns, task = documented | (built or columns_met(view, table)), task.casefold()
    own_name = re.split(r"[.:/]", view.names.text(table).casefold())[-1]
    named = set(re.findall(r"\w+", task)) - {own_name}
    return sorted(name for name in columns if name in named or (not name.isalnum() and name.replace("_", " ") in task))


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
