"""The rules of the layout that import-linter cannot see."""

import ast
import re
import sys
from pathlib import Path

import watchkeep
from watchkeep.core.index import CORE_INDEXES
from watchkeep.core.log import TABLES
from watchkeep.core.operations import Operation
from watchkeep.features import INDEXES
from watchkeep.surface import OPERATIONS
from watchkeep.tools.api import TOOLS

SOURCE = Path(watchkeep.__file__).parent
TREES = {path.relative_to(SOURCE): ast.parse(path.read_text("utf-8")) for path in SOURCE.rglob("*.py")}
# These copy a whole log, so they write its tables.
COPIERS = {"client/replica.py", "upkeep/transfer.py"}


def tables_named(tree):
    texts = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str))
    return {name for text in texts for name in re.findall(r"\b(?:FROM|JOIN|INTO|UPDATE) (\w+)", text)}


def test_a_table_is_named_only_in_the_queries_of_its_own_package():
    owners = {table.name: "core" for table in TABLES}
    for index in (*CORE_INDEXES, *INDEXES):
        owners |= {table.name: type(index).__module__.split(".")[1] for table in (*index.tables, *index.caches)}
    named = [(path, table) for path, tree in TREES.items() for table in tables_named(tree) & owners.keys()]
    assert len(named) > 50
    strays = [
        f"{path}: {table}"
        for path, table in named
        if path.as_posix() not in COPIERS
        and not (path.parts[0] == owners[table] and (owners[table] == "core" or path.name == "queries.py"))
    ]
    assert strays == []


def test_every_operation_has_its_place_in_the_api():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("watchkeep.")]
    defined = {value for module in modules for value in vars(module).values() if isinstance(value, Operation)}
    assert [one.function.__qualname__ for one in defined - {*OPERATIONS.values(), *TOOLS.values()}] == []
