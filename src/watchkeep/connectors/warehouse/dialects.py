"""How each warehouse spells the few things that a profile needs, and lists its tables."""

import re
from dataclasses import dataclass

from watchkeep.watch.tables.profile import ColumnKind


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """In each template, `{0}` is an expression."""

    sqlglot: str
    """What that library calls it."""
    catalogue: str
    """Gives a row for each column, in order: database, schema, table, kind of table, column, type, partitions it."""
    epoch: str
    """The seconds since 1970 of a date or a time. One with no zone is in UTC."""
    text_epoch: str
    """The same of ISO text, or NULL if it is not that."""
    row_hash: str
    """Of a list of columns."""
    hashed: str = "{0}"
    """One column in that list."""
    separator: str = ", "
    number: str = "CAST({0} AS DOUBLE)"
    text: str = "CAST({0} AS VARCHAR)"
    printed: str = "CAST({0} AS VARCHAR)"
    """JSON or an array, as text."""
    floor: str = "FLOOR({0})"
    md5: str = "MD5({0})"
    fence: str = ""
    """Stops the planner from working out a subquery's columns again for each aggregate."""
    quote: str = '"'
    home_schema: str = ""
    """Its tables go by their bare names."""

    def name(self, *parts: str) -> str:
        return ".".join(self._quoted(part) for part in parts if part)

    def _quoted(self, part: str) -> str:
        if self.sqlglot == "bigquery":
            return "`" + re.sub(r"[\\`]", r"\\\g<0>", part) + "`"
        return self.quote + part.replace(self.quote, self.quote * 2) + self.quote


def _information_schema(place: str, *, type: str = "c.data_type", partitions: str = "FALSE", where: str = "") -> str:
    return (
        f"SELECT c.table_catalog, c.table_schema, c.table_name, t.table_type, c.column_name, {type}, {partitions}"
        f" FROM {place}.COLUMNS AS c JOIN {place}.TABLES AS t"
        " ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name"
        f" WHERE LOWER(c.table_schema) <> 'information_schema'{where} ORDER BY 1, 2, 3, c.ordinal_position"
    )


# information_schema leaves out materialised views, and lists each partition as a table.
# A table that may not be read comes with no columns.
_POSTGRESQL_CATALOGUE = """
    SELECT current_database(), n.nspname, t.relname,
        CASE WHEN t.relkind = 'v' AND a.attnum > 0 THEN 'VIEW' ELSE 'TABLE' END, a.attname,
        CASE WHEN y.typtype = 'e' THEN 'enum' ELSE format_type(COALESCE(NULLIF(y.typbasetype, 0), y.oid), NULL) END,
        FALSE
    FROM pg_class AS t
    JOIN pg_namespace AS n ON n.oid = t.relnamespace
    LEFT JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
        AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(t.oid, a.attnum, 'SELECT')
    LEFT JOIN pg_type AS y ON y.oid = a.atttypid
    WHERE t.relkind IN ('r', 'p', 'm', 'v') AND NOT t.relispartition
        AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    ORDER BY 2, 3, a.attnum
"""
_SQLITE_CATALOGUE = """
    SELECT '', 'main', t.name, t.type, COALESCE(c.name, ''), COALESCE(c.type, ''), FALSE FROM sqlite_master AS t
    LEFT JOIN pragma_table_info(CASE WHEN t.type = 'table' AND t.rootpage > 0 THEN t.name END) AS c
    WHERE t.type IN ('table', 'view') AND SUBSTR(t.name, 1, 7) <> 'sqlite_' ORDER BY t.name, c.cid
"""

DIALECTS = {
    "duckdb": Dialect(
        sqlglot="duckdb",
        catalogue=_information_schema("information_schema", where=" AND c.table_catalog = current_database()"),
        epoch="EPOCH({0})",
        text_epoch="EPOCH(TRY_CAST({0} AS TIMESTAMPTZ))",
        row_hash="HASH({0})",
        home_schema="main",
    ),
    "postgresql": Dialect(
        sqlglot="postgres",
        catalogue=_POSTGRESQL_CATALOGUE,
        epoch="CAST(EXTRACT(EPOCH FROM {0}) AS DOUBLE PRECISION)",
        text_epoch=r"CASE WHEN {0} ~ '^[12]\d\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([ T]\d\d:\d\d.*)?$'"
        " THEN CAST(EXTRACT(EPOCH FROM CAST({0} AS TIMESTAMPTZ)) AS DOUBLE PRECISION) END",
        row_hash="HASHTEXTEXTENDED(CAST(ROW({0}) AS TEXT), 0)",
        number="CAST({0} AS DOUBLE PRECISION)",
        fence=" OFFSET 0",
        home_schema="public",
    ),
    # Any column can hold anything, so what is not of its column's kind is left out.
    "sqlite": Dialect(
        sqlglot="sqlite",
        catalogue=_SQLITE_CATALOGUE,
        epoch="CAST(STRFTIME('%s', {0}) AS INTEGER)",
        text_epoch="CAST(STRFTIME('%s', {0}) AS INTEGER)",
        row_hash="{0}",
        hashed="QUOTE({0})",
        separator=" || ',' || ",
        number="CASE WHEN TYPEOF({0}) IN ('integer', 'real') THEN CAST({0} AS REAL) END",
        text="CASE WHEN TYPEOF({0}) = 'text' THEN {0} END",
        floor="CAST({0} AS INTEGER)",
        md5="MD5(CAST({0} AS BLOB))",  # Its text need not be valid UTF-8.
        fence=" LIMIT -1 OFFSET 0",
        quote="`",  # An unknown name in double quotes would be read as text.
        home_schema="main",
    ),
    "snowflake": Dialect(
        sqlglot="snowflake",
        catalogue=_information_schema("INFORMATION_SCHEMA"),
        epoch="DATE_PART(EPOCH_SECOND, {0})",
        text_epoch="DATE_PART(EPOCH_SECOND, TRY_CAST({0} AS TIMESTAMP_TZ))",
        row_hash="HASH({0})",
        home_schema="PUBLIC",
    ),
    "bigquery": Dialect(
        sqlglot="bigquery",
        catalogue=_information_schema(
            "{region}.INFORMATION_SCHEMA",
            partitions="c.is_partitioning_column = 'YES'",
            where=" AND c.is_hidden = 'NO'",
        ),
        epoch="UNIX_SECONDS(CAST({0} AS TIMESTAMP))",
        text_epoch="UNIX_SECONDS(SAFE_CAST({0} AS TIMESTAMP))",
        row_hash="FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({0})))",
        number="CAST({0} AS FLOAT64)",
        text="CAST({0} AS STRING)",
        printed="TO_JSON_STRING({0})",
        md5="TO_HEX(MD5({0}))",
        quote="`",
    ),
    "databricks": Dialect(
        sqlglot="databricks",
        catalogue=_information_schema("information_schema", type="c.full_data_type"),
        epoch="UNIX_SECONDS(CAST({0} AS TIMESTAMP))",
        text_epoch="UNIX_SECONDS(TRY_CAST({0} AS TIMESTAMP))",
        row_hash="XXHASH64(TO_JSON(STRUCT({0})))",
        text="CAST({0} AS STRING)",
        printed="CAST({0} AS STRING)",
        quote="`",
        home_schema="default",
    ),
}

_KINDS: dict[ColumnKind, re.Pattern[str]] = {
    "other": re.compile(r".*\]$|(array|struct|map|union|range)\b"),
    "time": re.compile(r"(date|datetime|timestamp(tz|_[a-z]+)?)\b"),
    "flag": re.compile(r"bool(ean)?$"),
    "number": re.compile(
        r"(u?(tiny|small|medium|big|huge)?int(eger|\d+)?|(big)?numeric|number|decimal|real|double|float\d*)\b"
    ),
    "text": re.compile(r"(n?(var)?char|character|text|string|clob|enum|uuid|citext)\b"),
    "untyped": re.compile(r"(any|num)?$"),
}


def kind_of(type: str) -> ColumnKind:
    return next((kind for kind, pattern in _KINDS.items() if pattern.match(type.lower())), "other")
