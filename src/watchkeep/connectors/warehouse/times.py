"""Finding the column that says which load a row belongs to, in whatever form it keeps its times."""

import re
from collections.abc import Iterator, Sequence

from watchkeep.connectors.warehouse.database import Database, Table
from watchkeep.connectors.warehouse.dialects import Dialect
from watchkeep.core.time import DAY, HOUR, SECOND, moment
from watchkeep.watch.tables.history import Plan, TimeForm
from watchkeep.watch.tables.periods import AHEAD, SURVEYED, Arrival, choose_periods
from watchkeep.watch.tables.profile import Column

_SAMPLE = 1000
_TRIED = 4
_PER_SECOND: dict[TimeForm, int] = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_DATE_KEYS = range(19_000_101, 22_000_000)
_SECONDS = range(300_000_000, 5_000_000_000)
"""From 1979 to 2128."""

_LOADED = re.compile(r"load|ingest|sync|extract|import|insert|etl|batch|received")
_CREATED = re.compile(r"creat|event|occur|order|placed|start")
_MOVING = re.compile(r"updat|modif|chang|last|delet|clos|cancel|ship|deliver|due|expir|(?<![a-z])end")
_TIMELY = re.compile(r"time|date|stamp|epoch|(?<![a-z])(at|on|ts|dt|ds|day|hour|when|t)(?![a-z])|creat|load|updat|sync")
_SURELY_TIMELY = re.compile(r"(?<![a-z])(date|datetime|timestamp|at)$")
_PERSONAL = re.compile(r"birth|dob|born|death")

Spans = Sequence[tuple[int, int]]
"""From when and until when rows are read, in order."""


def timed_rows(dialect: Dialect, table: Table, plan: Plan, values: Sequence[str], spans: Spans) -> str:
    """A subquery of these values and `row_time`, in seconds, with its WHERE clause."""
    source, time = dialect.name(table.database, table.schema, table.name), plan.column or plan.stamp
    timed = [f"{_epoch(dialect, dialect.name(time), plan.form)} AS row_time"] if time else []
    selected = ", ".join([*timed, *values])
    if plan.column is None:
        return f"(SELECT {selected} FROM {source}{dialect.fence}) AS x"
    # The bare column is compared, with a day to spare for its zone, so that an index or a partition can be used.
    name = dialect.name(plan.column)
    near = [
        f"{name} >= {_literal(table, plan, since - DAY)} AND {name} < {_literal(table, plan, until + 2 * DAY)}"
        for since, until in spans
    ]
    within = [f"row_time >= {since // SECOND} AND row_time < {until // SECOND}" for since, until in spans]
    return (
        f"(SELECT {selected} FROM {source} WHERE {' OR '.join(near)}{dialect.fence}) AS x WHERE {' OR '.join(within)}"
    )


def _literal(table: Table, plan: Plan, time: int) -> str:
    if plan.form in _PER_SECOND:
        return str(time // SECOND * _PER_SECOND[plan.form])
    if plan.form != "date key":
        return f"'{moment(time):%Y-%m-%d}'"
    is_text = any(one.name == plan.column and one.kind == "text" for one in table.columns)
    return f"'{moment(time):%Y%m%d}'" if is_text else f"{moment(time):%Y%m%d}"


def _epoch(dialect: Dialect, column: str, form: TimeForm) -> str:
    if form in _PER_SECOND:
        return f"{dialect.number.format(column)} / {_PER_SECOND[form]}"
    if form == "date key":
        digits = f"CAST({column} AS TEXT)" if dialect.sqlglot == "sqlite" else dialect.text.format(column)
        column = f"(SUBSTR({digits}, 1, 4) || '-' || SUBSTR({digits}, 5, 2) || '-' || SUBSTR({digits}, 7, 2))"
    return (dialect.epoch if form == "time" else dialect.text_epoch).format(column)


def column_named(table: Table, wanted: str | None) -> Column | None:
    return next((one for one in table.columns if wanted and one.name.casefold() == _bare(wanted)), None)


def choose_plan(database: Database, table: Table, wanted: str | None, arrivals: Sequence[Arrival], now: int) -> Plan:
    """The first of the likely columns by which rows come regularly. `wanted` is tried before the rest."""
    named = column_named(table, wanted)
    passed_over = f"{wanted} shows no regular loads" if named else f"it has no column {wanted}"
    others = [one for one in table.columns if one != named and not _PERSONAL.search(one.name.lower())]
    ranked = [*filter(None, [named]), *sorted(others, key=lambda one: _rank(table, one))]
    tried = list(_forms(database, table, ranked, named))[:_TRIED]
    for column, form in tried:
        plan = Plan(column=column.name, form=form, wanted=wanted)
        hour = database.dialect.floor.format("row_time / 3600.0")
        rows = timed_rows(database.dialect, table, plan, [], [(now - SURVEYED, now + AHEAD)])
        hours = {
            int(at) * HOUR: int(count) for at, count in database.rows(f"SELECT {hour}, COUNT(*) FROM {rows} GROUP BY 1")
        }
        if periods := choose_periods(hours, arrivals, now):
            why = "as it was named" if column == named else "inferred"
            why += f", as {passed_over}" if wanted and column != named else ""
            stamped = form != "date key" and bool(_LOADED.search(column.name.lower())) and any(at % DAY for at in hours)
            kept = 0 if _MOVING.search(column.name.lower()) else max(hours) - min(hours)
            return plan.model_copy(update={"periods": periods, "stamped": stamped, "why": why, "kept": kept})
    lead = f"{passed_over}, and " if wanted and not named else ""
    if not tried:
        timely = (one for one in others if one.kind == "time" or _SURELY_TIMELY.search(spelt_out(one.name)))
        unread = named or next(timely, None)
        why = f"{unread.name} is empty, or in a format that cannot be read" if unread else "it has no time column"
        return Plan(wanted=wanted, why=lead + why)
    why = f"{lead}no regular loads show in {' or '.join(column.name for column, _ in tried)}"
    return Plan(wanted=wanted, why=why, stamp=tried[0][0].name, form=tried[0][1])


def _bare(field: str) -> str:
    """dbt's `loaded_at_field` may be quoted, or cast as in `loaded_at::timestamp`."""
    return re.sub(r"""^cast\(|\s+as\s.*|::.*|["`]""", "", field.strip().casefold())


def _rank(table: Table, column: Column) -> tuple[bool, ...]:
    name = column.name.lower()
    likely = (
        column.name == table.partitioned_by,
        _LOADED.search(name),
        not _MOVING.search(name),
        _CREATED.search(name),
    )
    return (*(not one for one in likely), column.kind != "time", "time" not in column.type.lower())


def _forms(
    database: Database, table: Table, columns: list[Column], named: Column | None
) -> Iterator[tuple[Column, TimeForm]]:
    """Those that hold times. A sample shows which text and numbers do, and no value of it leaves the warehouse."""
    dialect, loose = database.dialect, database.dialect.sqlglot == "sqlite"
    typed = [one for one in columns if one.kind == "time" and not loose]
    probed = [
        one
        for one in columns
        if one not in typed and one.kind not in ("flag", "other")
        if one == named
        or _TIMELY.search(spelt_out(one.name))
        or one.kind == "time"
        or (one.kind != "number" and not typed)
    ]
    tests = [(one, *test) for one in probed[:100] for test in _tests(dialect, one, loose, timely=one == named)]
    held: dict[Column, TimeForm] = dict.fromkeys(typed, "time")
    if tests:
        shares = ", ".join(
            f"AVG(CASE WHEN {test} THEN 1.0 WHEN {dialect.name(one.name)} IS NOT NULL THEN 0.0 END)"
            for one, _, test in tests
        )
        sample = ", ".join(dialect.name(one.name) for one in probed[:100])
        source = dialect.name(table.database, table.schema, table.name)
        (row,) = database.rows(f"SELECT {shares} FROM (SELECT {sample} FROM {source} LIMIT {_SAMPLE}) AS x")
        held |= {one: form for (one, form, _), share in zip(tests, row, strict=True) if (share or 0) > 0.5}
    return ((one, held[one]) for one in columns if one in held)


def spelt_out(name: str) -> str:
    """createdAt as created_at."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _tests(dialect: Dialect, column: Column, loose: bool, *, timely: bool) -> Iterator[tuple[TimeForm, str]]:
    name = dialect.name(column.name)
    timely = timely or column.kind == "time" or bool(_TIMELY.search(spelt_out(column.name)))
    if column.kind != "number" or loose:
        text = dialect.text.format(name)
        yield "text", f"{text} LIKE '____-__-__%' AND SUBSTR({text}, 1, 4) BETWEEN '1900' AND '2199'"
        if timely and column.kind == "text":
            yield "date key", f"{text} LIKE '20______'"
    if column.kind != "text" and timely:
        number = dialect.number.format(name)
        yield "date key", f"{number} BETWEEN {_DATE_KEYS.start} AND {_DATE_KEYS.stop}"
        for form, scale in _PER_SECOND.items():
            yield form, f"{number} / {scale} BETWEEN {_SECONDS.start} AND {_SECONDS.stop}"
