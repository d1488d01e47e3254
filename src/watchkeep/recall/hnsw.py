"""On PostgreSQL with pgvector, an HNSW index over a large store's vectors. It is a cache of the vector cache."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np

from watchkeep.core.backends.database import Connection, Database
from watchkeep.recall.embedders.choice import Vectors
from watchkeep.recall.entries import Numbers

if TYPE_CHECKING:
    from watchkeep.core.backends.postgres import PostgresConnection

EXACT_UP_TO = 100_000
"""A search over no more records than this is exact."""
STEP = 32
"""How many vectors are indexed in one transaction, for which writers wait."""

_PREFIX = "vector_hnsw_"
_MOST_DIMENSIONS = 4_000  # pgvector's limit for an index
# When a filter leaves less than this share of EXACT_UP_TO, a walk of the graph would mostly meet the other rows.
_SORTED_SHARE = 0.2
_SEARCH = (
    "SET LOCAL hnsw.ef_search = 400; SET LOCAL hnsw.iterative_scan = relaxed_order;"
    " SET LOCAL hnsw.max_scan_tuples = 100000; SET LOCAL hnsw.scan_mem_multiplier = 8"
)


def extension_for(database: Database, db: Connection, entries: int, probes: Vectors) -> str | None:
    """The schema that holds pgvector 0.8 or later, if this store has it and is large enough to use it."""
    if entries <= EXACT_UP_TO or not database.name.startswith("postgresql:"):
        return None
    schema: str | None = db.value(
        "SELECT extnamespace::regnamespace::text FROM pg_extension"
        " WHERE extname = 'vector' AND string_to_array(extversion, '.')::int[] >= '{0,8}'"
    )
    return schema if probes["values"].shape[1] <= _MOST_DIMENSIONS else None


@dataclass(frozen=True)
class Hnsw:
    """One model's table. It has a row for each of the first entries, which is NULL where there is no vector."""

    db: Connection
    extension: str
    space: int

    @property
    def _table(self) -> str:
        return f"{_PREFIX}{self.space}"

    @property
    def _distance(self) -> str:
        return f"embedding OPERATOR({self.extension}.<=>) ?::{self.extension}.halfvec"

    def count(self) -> int:
        if self._table not in self.db.tables():
            return 0
        return int(self.db.value(f"SELECT COALESCE(MAX(entry) + 1, 0) FROM {self._table}"))

    def append(self, start: int, vectors: Vectors) -> None:
        table, half = self._table, f"{self.extension}.halfvec"
        if table not in self.db.tables():
            self.db.query(
                f"CREATE TABLE {table} (entry BIGINT PRIMARY KEY, embedding {half}({vectors['values'].shape[1]}))"
            )
        self.db.query(
            f"INSERT INTO {table} SELECT entry, body::{half} FROM unnest(?::bigint[], ?::text[]) AS t (entry, body)",
            list(range(start, start + len(vectors))),
            [str(values) if any(values) else None for values in vectors["values"].tolist()],
        )

    def nearest(self, query: Vectors, among: Numbers, indexed: int, count: int) -> list[int]:
        """About the nearest of these entries."""
        wanted, select = _literal(query), f"SELECT entry FROM {self._table}"
        # Adding 0 keeps the planner off the graph.
        walking, sorting = (f"ORDER BY ({self._distance}){term} LIMIT {count}" for term in ("", " + 0"))
        if len(among) <= _SORTED_SHARE * EXACT_UP_TO:
            return self.db.column(f"{select} WHERE entry IN ? {sorting}", among.tolist(), wanted)
        allowed = np.zeros(indexed, np.bool_)
        allowed[among] = True
        filtered, bits = (
            f"{select} WHERE get_bit(?::bytea, entry) = 1",
            np.packbits(allowed, bitorder="little").tobytes(),
        )
        if self._graph_is_ready(indexed):
            # The walk goes on until enough rows have passed the filter. It gives up if they all lie far from the query.
            self.db.query(_SEARCH)
            if len(found := self.db.column(f"{filtered} {walking}", bits, wanted)) == count:
                return found
        return self.db.column(f"{filtered} {sorting}", bits, wanted)

    def cosines(self, query: Vectors, entries: Numbers) -> list[float]:
        """Exact, for each of these entries; NaN for one with no vector."""
        sql = f"SELECT entry, 1 - ({self._distance}) FROM {self._table} WHERE entry IN ? AND embedding IS NOT NULL"
        found = dict[int, float](self.db.query(sql, _literal(query), entries.tolist()))
        return [found.get(entry, np.nan) for entry in entries.tolist()]

    def _graph_is_ready(self, rows: int) -> bool:
        """If not, it is begun once the table is full: a graph is built several times faster at once than by rows."""
        db, name = cast("PostgresConnection", self.db), f"{self._table}_graph"
        if db.has_index(name):
            return True
        if rows + STEP > (db.value("SELECT MAX(stop) FROM vectors WHERE space = ?", self.space) or 0):
            db.build_index(name, f"{self._table} USING hnsw (embedding {self.extension}.halfvec_cosine_ops)")
        return False


def blank(db: Connection, entry: int) -> None:
    for table in db.tables():
        if table.startswith(_PREFIX):
            db.query(f"UPDATE {table} SET embedding = NULL WHERE entry = ?", entry)


def discard(db: Connection, space: int) -> None:
    """After a rebuild, a space's number may go to another model."""
    db.query(f"DROP TABLE IF EXISTS {_PREFIX}{space}")


def _literal(query: Vectors) -> str:
    return str(query["values"][0].tolist())
