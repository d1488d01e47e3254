"""The query that profiles a table's periods. It aggregates in the warehouse, and no row or label comes back."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from watchkeep.connectors.warehouse.database import Database, Table
from watchkeep.connectors.warehouse.dialects import Dialect
from watchkeep.connectors.warehouse.times import Spans, spelt_out, timed_rows
from watchkeep.core.time import DAY, SECOND
from watchkeep.watch.tables.history import Plan
from watchkeep.watch.tables.profile import DUPLICATES, LAGS, LAST, MEASURES, MIX, ROWS, SLOTS, Column, Floats, Layout

_COLUMNS_A_QUERY = 50
"""PostgreSQL and SQLite limit how many values a query may select."""
_FEW = 5
"""An average of fewer distinct values could give one away."""
_PERSONAL = re.compile(
    r"(?<![a-z])(id|key|no|num|number|ssn|phone|mobile|tel|card|pan|iban|account|zip|postcode|postal|salary|wage|pay|income"
    r"|age|birth\w*|dob|lat|latitude|lon|lng|longitude|ip|pin)(?![a-z])"
)
_NESTED = re.compile(r".*\]$|(jsonb?|array|map|variant|object)\b", re.IGNORECASE)
_REAL_SECONDS = "-2177452800 AND 7258118400"
"""From 1901 to 2200. Times beyond, and those within a day of 1970-01-01, stand in for a missing one."""

# Over a column's value (v), that as a number (n) with its logarithm (l), and as text (t) with its MD5's digit (d).
# A time's number is its seconds. A number's value leaves out what is none, and its raw form (r) does not.
# (|x| + x) / 2 is x or else 0, which unlike GREATEST stays null in every dialect.
_AGGREGATES = {
    "nulls": "COUNT(*) - COUNT(v{0})",
    "invalid": "COUNT(r{0}) - COUNT(v{0})",
    "placeholders": "COUNT(r{0}) - COUNT(n{0})",
    "ahead": "AVG(LN(1 + (ABS(n{0} - row_time) + (n{0} - row_time)) / 172800.0))",
    "behind": "AVG(LN(1 + (ABS(n{0} - row_time) - (n{0} - row_time)) / 172800.0))",
    "distinct": "COUNT(DISTINCT v{0})",
    "repeats": "COUNT(v{0})",
    "zeros": "COUNT(n{0}) - COUNT(l{0})",
    "negatives": "COUNT(CASE WHEN n{0} < 0 THEN 1 END)",
    "fractions": "COUNT(CASE WHEN n{0} <> ROUND(n{0}) THEN 1 END)",
    "size": "AVG(l{0})",
    "spread": "AVG(l{0} * l{0})",
    "mean": "AVG(ABS(NULLIF(n{0}, 0)))",
    "falses": "COUNT(CASE WHEN NOT v{0} THEN 1 END)",
    "empties": "COUNT(CASE WHEN TRIM(t{0}) = '' THEN 1 END)",
    "padded": "COUNT(CASE WHEN LENGTH(TRIM(t{0})) < LENGTH(t{0}) THEN 1 END)",
    "upper": "COUNT(CASE WHEN t{0} <> LOWER(t{0}) THEN 1 END)",
    "lower": "COUNT(CASE WHEN t{0} <> UPPER(t{0}) THEN 1 END)",
    "length": "AVG(LENGTH(t{0}))",
    **{measure: f"COUNT(CASE WHEN d{{0}} = '{measure[-1]}' THEN 1 END)" for measure in MIX},
}


def profile_queries(dialect: Dialect, table: Table, plan: Plan, spans: Spans) -> Iterator[str]:
    """One, unless the table is very wide. Each row is a period's number, counted from the first, and its profile."""
    length, start = plan.periods.length // SECOND, spans[0][0] // SECOND
    aggregates = _AGGREGATES if plan.column else _AGGREGATES | dict.fromkeys(LAGS, "NULL")
    comparable = [dialect.hashed.format(dialect.name(one.name)) for one in table.columns if one.kind != "other"]
    hashed = dialect.row_hash.format(dialect.separator.join(comparable)) if comparable else "0"
    period = dialect.floor.format(f"(row_time - {start}) / {length}.0") if plan.column else "0"
    slot = dialect.floor.format(f"(row_time - {start}) / {length // SLOTS}.0")
    newest = f"{dialect.floor.format('MAX(row_time) / 3600.0')} * 3600" if plan.stamp else "NULL"
    times = [f"COUNT(DISTINCT {slot})", f"MAX(row_time) - {start}"] if plan.column else ["NULL", newest]
    for first in range(0, len(table.columns), _COLUMNS_A_QUERY):
        columns = dict(enumerate(table.columns[first : first + _COLUMNS_A_QUERY]))
        values = [value for number, column in columns.items() for value in _values(dialect, column, number)]
        selected = [] if first else ["COUNT(*)", "COUNT(*) - COUNT(DISTINCT row_hash)", *times, "NULL"]
        selected += [aggregates[measure].format(at) for at, one in columns.items() for measure in MEASURES[one.kind]]
        rows = timed_rows(dialect, table, plan, values if first else [f"{hashed} AS row_hash", *values], spans)
        yield f"SELECT {', '.join([period, *selected])} FROM {rows}" + (" GROUP BY 1" if plan.column else "")


def _values(dialect: Dialect, column: Column, number: int) -> Iterator[str]:
    name = dialect.name(column.name)
    text, cast = dialect.text.format(name), dialect.number.format(name)
    # NaN and infinity are not numbers.
    finite = f"CASE WHEN ABS({cast}) < 1e150 THEN {cast} END"
    kept = {"number": f"CASE WHEN ABS({cast}) < 1e150 THEN {name} END", "text": text}
    yield f"{kept.get(column.kind, name)} AS v{number}"
    if column.kind == "number":
        yield f"{name} AS r{number}"
    if column.kind == "time":
        seconds = dialect.epoch.format(name)
        real = f"{seconds} BETWEEN {_REAL_SECONDS} AND ABS({seconds}) >= {DAY // SECOND}"
        yield f"{seconds} AS r{number}, CASE WHEN {real} THEN {seconds} END AS n{number}"
    if column.kind == "other":
        printed = dialect.printed.format(name) if _NESTED.match(column.type) else "'-'"
        empty = f"{name} IS NOT NULL AND COALESCE({printed}, 'null') IN ('{{}}', '[]', 'null', '')"
        yield f"CASE WHEN {empty} THEN '' END AS t{number}"
    if column.kind in ("number", "untyped"):
        yield f"{finite} AS n{number}, LN(ABS(NULLIF({finite}, 0))) AS l{number}"
    if column.kind in ("text", "untyped"):
        yield f"{text} AS t{number}, SUBSTR({dialect.md5.format(text)}, 1, 1) AS d{number}"


def read_profiles(database: Database, table: Table, layout: Layout, plan: Plan, spans: Spans) -> dict[int, Floats]:
    """By the start of each period that has rows. A table with no time column has one, at the first span's start."""
    since = spans[0][0]
    answers = [
        {int(row[0]): row[1:] for row in database.rows(sql)}
        for sql in profile_queries(database.dialect, table, plan, spans)
    ]
    numbers = sorted(set(answers[0]).intersection(*answers))
    if not numbers:
        return {}
    raw = np.hstack([np.array([answer[number] for number in numbers], float) for answer in answers])
    raw[:, LAST] = raw[:, LAST] / (plan.periods.length / SECOND) - numbers
    return {
        since + number * plan.periods.length: one for number, one in zip(numbers, _finish(layout, raw), strict=True)
    }


def _finish(layout: Layout, raw: Floats) -> Sequence[Floats]:
    """Work out what the query left undone, and round the averages so that none is anybody's value."""
    distinct, size = raw[:, layout.sibling("distinct")], raw[:, layout.sibling("size")]
    is_ = {
        measure: layout.measures == measure for measure in ("invalid", "repeats", "size", "spread", "mean", "length")
    }
    raw[:, layout.nulls[is_["invalid"]]] -= raw[:, is_["invalid"]]
    raw[:, is_["repeats"]] -= distinct[:, is_["repeats"]]
    raw[:, is_["spread"]] = np.sqrt(np.maximum(raw - size**2, 0))[:, is_["spread"]]
    raw[:, is_["mean"]] = np.log(raw[:, is_["mean"]])
    averages = is_["size"] | is_["spread"] | is_["mean"]
    step = np.where(raw[:, ROWS, None] < _FEW, 0.05, 0.01)
    raw[:, averages] = np.round(raw[:, averages] / step) * step
    raw[:, is_["length"]] = np.round(raw[:, is_["length"]], 2)
    lags = np.isin(layout.measures, LAGS)
    timed = layout.counted(raw) - raw[:, layout.sibling("placeholders")]
    raw[:, lags] = np.where(timed[:, lags] < _FEW, np.nan, np.expm1(np.round(raw[:, lags], 2)))
    for column in layout.columns:
        if column.kind in ("number", "untyped") and _PERSONAL.search(spelt_out(column.name)):
            raw[(distinct < _FEW) & averages & layout.of_column(column.name)] = np.nan
    if all(column.kind == "other" for column in layout.columns):
        raw[:, DUPLICATES] = np.nan
    return list(raw.astype(np.float32))
