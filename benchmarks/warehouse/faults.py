"""Ways to spoil a load. Each is a SELECT over the clean rows, `load`, and may need a column `{c}` of one kind."""

from random import Random
from typing import NamedTuple


class Fault(NamedTuple):
    needs: str | None
    sql: str


def _set(needs: str, value: str, share: float = 1) -> Fault:
    return Fault(needs, f"SELECT * REPLACE (IF(random() < {share}, {value}, {{c}}) AS {{c}}) FROM load")


LISTED = {
    "no load": Fault(None, "FROM load WHERE false"),
    "later half missing": Fault(None, "FROM load QUALIFY row_number() OVER (ORDER BY {time}) <= count(*) OVER () / 2"),
    "loaded twice": Fault(None, "FROM load UNION ALL FROM load"),
    "a fifth twice": Fault(None, "FROM load UNION ALL FROM load WHERE random() < 0.2"),
    "commonest label lost": Fault("label", "FROM load WHERE {c} IS DISTINCT FROM (SELECT mode({c}) FROM load)"),
    "labels null": _set("label", "NULL", 0.2),
    "labels empty": _set("label", "''", 0.2),
    "numbers null": _set("number", "NULL", 0.2),
    "numbers zero": _set("number", "0", 0.2),
    "numbers times 100": _set("number", "{c} * 100"),
    "lower case": _set("label", "lower({c})"),
}
OTHERS = {
    "random half missing": Fault(None, "FROM load WHERE random() < 0.5"),
    "first hours missing": Fault(
        None, "FROM load QUALIFY row_number() OVER (ORDER BY {time}) > count(*) OVER () * 0.4"
    ),
    "a twentieth twice": Fault(None, "FROM load UNION ALL FROM load WHERE random() < 0.05"),
    "all null": _set("number", "NULL"),
    "sign flipped": _set("number", "-{c}"),
    "numbers over 1000": _set("number", "{c} / 1000"),
    "numbers doubled": _set("number", "{c} * 2"),
    "a third times 100": _set("number", "{c} * 100", 0.33),
    "one number for all": _set("number", "(SELECT max({c}) FROM load)"),
    "a sentinel": _set("number", "-999", 0.1),
    "a placeholder": _set("label", "'unknown'", 0.3),
    "one label for all": _set("label", "(SELECT min({c}) FROM load)"),
    "padded": _set("label", "{c} || ' '"),
    "cut short": _set("label", "left({c}, 1)"),
    "prefixed": _set("label", "'x_' || {c}"),
}
_KINDS = {"VARCHAR": "label", "DOUBLE": "number", "BIGINT": "number", "INTEGER": "number"}


def spoil(db, time: str, faults: dict[str, Fault], random: Random) -> tuple[str, str | None]:
    """Fill `spoilt` from `load`, and return the fault and its column. One that changes nothing is drawn again."""
    kinds = {name: _KINDS.get(type) for name, type, *_ in db.execute("DESCRIBE load").fetchall()}
    while True:
        name, fault = random.choice(list(faults.items()))
        column = random.choice([one for one in kinds if kinds[one] == fault.needs]) if fault.needs else None
        db.execute("SELECT setseed(?)", [random.random()])
        db.execute("CREATE OR REPLACE TEMP TABLE spoilt AS FROM load LIMIT 0")
        db.execute("INSERT INTO spoilt " + fault.sql.format(c=f'"{column}"', time=time))
        differing = (
            "SELECT count(*) FROM ((FROM load EXCEPT ALL FROM spoilt) UNION ALL (FROM spoilt EXCEPT ALL FROM load))"
        )
        if db.execute(differing).fetchone()[0]:
            return name, column
