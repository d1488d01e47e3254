"""A dbt node's code, from which its column lineage is traced."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from watchkeep.graph.column_lineage import Reads

_LONGEST = 500_000
_TEXT = re.compile(r"'[^'\n]*'")
_IGNORED_JINJA = re.compile(r"\{#.*?#\}|\{\{-?\s*config\s*\(.*?\)\s*-?\}\}", re.DOTALL)
_REFERENCE = re.compile(r"""\{\{-?\s*(ref|source)\s*\(\s*(?:["']([\w-]+)["']\s*,\s*)?["']([\w-]+)["']\s*\)\s*-?\}\}""")


class Table(NamedTuple):
    """A node that the code reads."""

    id: str
    name: str
    source_name: str
    relation: str

    @property
    def in_sql(self) -> str:
        return (self.relation or f"__dbt__cte__{self.name}").casefold()


class Code(NamedTuple):
    raw: str
    compiled: str
    """Empty for a node that the last dbt command did not compile."""
    adapter: str
    tables: Sequence[Table]

    @property
    def version(self) -> str:
        # Compiled SQL often quotes the time of its run, which changes no lineage.
        return _digest(self.raw) + (_digest(_TEXT.sub("", self.compiled)) if self.compiled else "")

    def trace(self) -> dict[str, Reads]:
        from watchkeep.connectors.dbt.sql import columns_read

        if max(len(self.raw), len(self.compiled)) > _LONGEST:
            return {}
        if self.compiled:
            return columns_read(self.compiled, self.adapter, {table.in_sql: table.id for table in self.tables})
        # Many models have no Jinja but `ref`, `source` and `config`.
        sql = _REFERENCE.sub(self._stand_in, _IGNORED_JINJA.sub("", self.raw))
        stand_ins = {f"__table_{place}": table.id for place, table in enumerate(self.tables)}
        return {} if "{{" in sql or "{%" in sql else columns_read(sql, self.adapter, stand_ins)

    def _stand_in(self, call: re.Match[str]) -> str:
        wanted = call[3], call[2] if call[1] == "source" else ""
        places = [place for place, table in enumerate(self.tables) if (table.name, table.source_name) == wanted]
        return f"__table_{places[0]}" if len(places) == 1 else call[0]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
