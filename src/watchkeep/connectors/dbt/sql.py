"""Which columns of which tables a SELECT uses, worked out from its text alone.

No schema is needed. A bare name is put down to every table that could have it: valid SQL has only one that does.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

from watchkeep.graph.column_lineage import Reads

_DIALECTS = {"sqlserver": "tsql", "synapse": "tsql", "glue": "spark", "materialize": "postgres", "mariadb": "mysql"}
# These choose columns without naming them.
_UNTRACEABLE = (exp.Pivot, exp.Columns, exp.MatchRecognize)
_CHOOSING_ROWS = ("where", "having", "qualify", "distinct", "prewhere")

Column = tuple[str, str]
"""A table and one of its columns."""


class _Untraceable(Exception):
    pass


@dataclass
class _Relation:
    """A table or a query, in terms of the columns of real tables."""

    columns: dict[str, set[Column]] = field(default_factory=dict)
    whole: dict[str, set[str]] = field(default_factory=dict)
    """The tables that a `*` passes on, each with the columns that it leaves out."""
    rows: set[Column] = field(default_factory=set)
    """What decides which rows it has."""
    arguments: set[Column] = field(default_factory=set)
    """For a table function, what every column of it comes from."""

    def origin(self, name: str) -> set[Column]:
        passed = {(table, name) for table, left_out in self.whole.items() if name not in left_out}
        return self.columns.get(name, set()) | passed | self.arguments

    def sources(self) -> set[Column]:
        """All that its columns come from."""
        return {(table, "*") for table in self.whole}.union(*self.columns.values())

    def add(self, name: str, origin: Iterable[Column]) -> None:
        self.columns.setdefault(name, set()).update(origin)

    def add_all(self, other: "_Relation", but: set[str]) -> None:
        for name in other.columns:
            if name not in but:
                self.add(name, other.columns[name])
        for table, left_out in other.whole.items():
            self.whole[table] = self.whole.get(table, left_out | but) & (left_out | but)
        self.arguments |= other.arguments


Sources = Mapping[str, _Relation]


def columns_read(sql: str, adapter: str, tables: Mapping[str, str]) -> dict[str, Reads]:
    """By the values of `tables`, whose keys are full names in lower case. What cannot be traced is left out."""
    dialect = _DIALECTS.get(adapter, adapter)
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    tracer = _Tracer(tables)
    try:
        tree = sqlglot.parse_one(sql, dialect if sqlglot.Dialect.get(dialect) else None)
        if tree.find(*_UNTRACEABLE):
            return {}
        result = tracer.query(tree, {}, {})
    except (sqlglot.errors.SqlglotError, _Untraceable, RecursionError):
        return {}
    # What decides which rows are duplicates, and is then left behind, shows only in the rows.
    result.rows |= tracer.compared - result.sources()
    return {table: _reads(table, result, tracer.named) for table in tracer.seen}


def _reads(table: str, result: _Relation, named: set[Column]) -> Reads:
    def of_table(columns: Iterable[Column]) -> list[str]:
        return sorted(name for owner, name in columns if owner == table)

    feeds = {name: read for name, origin in result.columns.items() if (read := of_table(origin))}
    rows = of_table(result.rows | result.arguments)
    unused = set(of_table(named)).difference(rows, *feeds.values())
    return Reads(feeds, rows, sorted(unused), sorted(result.whole[table]) if table in result.whole else None)


class _Tracer:
    def __init__(self, tables: Mapping[str, str]) -> None:
        self._tables = tables
        self.seen: set[str] = set()
        self.named: set[Column] = set()
        self.compared: set[Column] = set()
        """By a DISTINCT or a UNION, to drop duplicates."""

    def query(self, node: exp.Expr, ctes: Sources, outer: Sources) -> _Relation:
        for cte in node.ctes if isinstance(node, exp.Query) else ():
            # dbt pastes an ephemeral model into its readers as a CTE, but it has lineage of its own.
            if (name := cte.alias.casefold()) not in self._tables:
                # A CTE may take the name of the table that it reads. Only a recursive one reads itself.
                own = {name: _Relation()} if cte.parent and cte.parent.args.get("recursive") else {}
                ctes = {**ctes, name: _renamed(self.query(cte.this, {**ctes, **own}, outer), cte)}
        if isinstance(node, exp.Subquery):
            return self.query(node.this, ctes, outer)
        if isinstance(node, exp.SetOperation):
            united = _united(node, self.query(node.left, ctes, outer), self.query(node.right, ctes, outer))
            self.compared |= united.sources() if node.args.get("distinct") else set()
            return united
        if isinstance(node, exp.Select):
            return self._select(node, ctes, outer)
        if isinstance(node, exp.Values):
            return _Relation()
        raise _Untraceable

    def _select(self, select: exp.Select, ctes: Sources, outer: Sources) -> _Relation:
        sources: dict[str, _Relation] = {}
        joins = select.args.get("joins") or []
        for clause in filter(None, (select.args.get("from_"), *joins, *(select.args.get("laterals") or ()))):
            node = clause if isinstance(clause, exp.Lateral) else clause.this
            name = node.alias_or_name.casefold() or str(len(sources))
            sources[name] = self._source(node, ctes, {**outer, **sources})
        result = _Relation(rows={column for source in sources.values() for column in source.rows})

        def origin(node: exp.Expr) -> set[Column]:
            return self._origin(node, ctes, sources, outer, result.columns)

        windows = {window.name.casefold(): origin(window) for window in select.args.get("windows") or ()}
        in_order: list[set[Column]] = []
        for place, item in enumerate(select.expressions):
            if star := _star(item):
                self._add_star(result, star, _starred(item, sources), origin)
                in_order.append(set())
            else:
                over = (windows.get(window.alias.casefold(), ()) for window in item.find_all(exp.Window))
                in_order.append(origin(item).union(*over))
                result.add(_output_name(item, place, result), in_order[-1])

        for join in joins:
            if join.method == "NATURAL":
                raise _Untraceable
            keys = [exp.column(key.name) for key in join.args.get("using") or ()]
            conditions = filter(None, (join.args.get("on"), join.args.get("match_condition")))
            result.rows.update(*map(origin, (*keys, *conditions)))
        result.rows.update(*(origin(clause) for key in _CHOOSING_ROWS if (clause := select.args.get(key))))
        distinct, group = select.args.get("distinct"), select.args.get("group")
        if (distinct and not distinct.args.get("on")) or (group and group.args.get("all") and select.is_star):
            self.compared |= result.sources()
        if group:
            result.rows.update(origin(group), *(in_order[place] for place in _grouped_places(select, group)))
        if order := select.args.get("order"):
            sorted_by = origin(order)
            result.rows |= sorted_by if select.args.get("limit") else set()
        return result

    def _source(self, node: exp.Expr, ctes: Sources, outer: Sources) -> _Relation:
        if node.args.get("joins"):
            raise _Untraceable
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            name = ".".join(part.name for part in node.parts).casefold()
            if name in ctes:
                return _renamed(ctes[name], node)
            matches = {table for full, table in self._tables.items() if f".{full}".endswith(f".{name}")}
            self.seen |= matches
            return _renamed(_Relation(whole={table: set() for table in matches}), node)
        if isinstance(node, exp.Subquery) or isinstance(node.this, exp.Subquery):
            return _renamed(self.query(node.this, ctes, outer), node)
        arguments = self._origin(node, ctes, outer, {}, {})
        # Unnesting multiplies the rows by its argument's length.
        return _Relation(rows=arguments, arguments=arguments)

    def _add_star(
        self, result: _Relation, star: exp.Star, sources: Iterable[_Relation], origin: Callable[[exp.Expr], set[Column]]
    ) -> None:
        if star.args.get("ilike"):
            raise _Untraceable
        left_out = {column.name.casefold() for column in star.args.get("except_") or ()}
        changed = [*(star.args.get("replace") or ()), *(star.args.get("rename") or ())]
        left_out |= {item.alias.casefold() for item in star.args.get("replace") or ()}
        left_out |= {item.this.name.casefold() for item in star.args.get("rename") or ()}
        for source in sources:
            self.named.update(*map(source.origin, left_out))
            result.add_all(source, left_out)
        for item in changed:
            result.add(item.alias.casefold(), origin(item))

    def _origin(
        self, node: exp.Expr, ctes: Sources, sources: Sources, outer: Sources, aliases: Mapping[str, set[Column]]
    ) -> set[Column]:
        """The columns that an expression reads. It may use the aliases that its SELECT has given so far."""
        found: set[Column] = set()
        in_scope = {**outer, **sources}
        for part in node.walk(prune=lambda part: isinstance(part, exp.Query | exp.Column)):
            if isinstance(part, exp.Query):
                inner = self.query(part, ctes, in_scope)
                found.update(inner.rows, *inner.columns.values())
            elif _star(part) and not isinstance(part.parent, exp.Count):
                raise _Untraceable
            elif isinstance(part, exp.Column):
                # In `a.b.c`, either a table is named before its column, or a column before its fields.
                path = [name.name.casefold() for name in part.parts]
                if owner := next((place for place, name in enumerate(path[:-1], 1) if name in in_scope), None):
                    found |= in_scope[path[owner - 1]].origin(path[owner])
                elif path[0] in in_scope and isinstance(part.parent, exp.Anonymous | exp.JSONFormat):
                    raise _Untraceable  # It may be the whole row, as in to_json(orders).
                else:
                    found.update(aliases.get(path[0], ()), *(source.origin(path[0]) for source in in_scope.values()))
        self.named |= found
        return found


def _star(node: exp.Expr) -> exp.Star | None:
    star = node.this if isinstance(node, exp.Column) else node
    return star if isinstance(star, exp.Star) else None


def _starred(item: exp.Expr, sources: Sources) -> Iterable[_Relation]:
    if not isinstance(item, exp.Column):
        return sources.values()
    if item.table.casefold() not in sources:
        raise _Untraceable
    return [sources[item.table.casefold()]]


def _output_name(item: exp.Expr, place: int, so_far: _Relation) -> str:
    """Columns are kept by name, and a UNION pairs them by place, so each needs a name of its own."""
    name = item.output_name.casefold()
    return name if name and name not in so_far.columns else f"{name}#{place + 1}"


def _grouped_places(select: exp.Select, group: exp.Group) -> Iterator[int]:
    """The items that `GROUP BY 1, 2` or `GROUP BY ALL` stands for."""
    numbers = {key.name for key in group.find_all(exp.Literal) if not isinstance(key.parent, exp.Func | exp.Binary)}
    for place, item in enumerate(select.expressions):
        if str(place + 1) in numbers or (group.args.get("all") and not item.find(exp.AggFunc)):
            yield place


def _renamed(relation: _Relation, node: exp.Expr) -> _Relation:
    """As in `WITH totals (day, amount) AS …`."""
    if not (names := [name.casefold() for name in node.alias_column_names]):
        return relation
    if relation.whole:
        raise _Untraceable
    names += list(relation.columns)[len(names) :]
    return _Relation(dict(zip(names, relation.columns.values(), strict=False)), {}, relation.rows, relation.arguments)


def _united(node: exp.SetOperation, left: _Relation, right: _Relation) -> _Relation:
    result = _Relation(rows=left.rows | right.rows)
    result.add_all(left, set())
    if node.args.get("by_name") or (left.whole and right.whole):
        result.add_all(right, set())
    elif left.whole or right.whole:
        raise _Untraceable
    else:
        for name, origin in zip(left.columns, right.columns.values(), strict=False):
            result.add(name, origin)
    if not isinstance(node, exp.Union):
        if result.whole:
            raise _Untraceable
        result.rows.update(*result.columns.values())
    return result
