"""A program written against a release keeps working. scripts/surface.py says what counts as a break."""

import re
from functools import cache
from pathlib import Path

import pytest

import watchkeep
from scripts import surface
from watchkeep.operations.surface import OPERATIONS

describe = cache(surface.describe)
SAMPLE = """# heading

python Memory.state()
    takes subject at 1: str
    takes limit: int | None = 10
    returns: Fact
    allows: admin | agent

python Fact
    gives status: 'confirmed' | 'observed'
    gives value: str | None

route POST /v1/state
    accepts: subject | limit
    requires: subject
"""


def test_nothing_that_was_released_is_removed_or_changed():
    broken = surface.breaks(surface.SNAPSHOT.read_text("utf-8"), describe())
    if broken:
        pytest.fail("\n".join(["This breaks programs written against the release. Keep the old form too.", *broken]))


def test_every_addition_is_recorded():
    recorded = surface.SNAPSHOT.read_text("utf-8")
    if recorded != describe() and not surface.breaks(recorded, describe()):
        pytest.fail("The public surface has grown. Run `make surface`, read the difference, and commit it.")


def test_every_model_that_a_call_takes_or_returns_is_exported():
    signatures = [operation.signature for operation in OPERATIONS.values()]
    annotations = [one.return_annotation for one in signatures]
    annotations += [parameter.annotation for one in signatures for parameter in one.parameters.values()]
    models = surface.types_within(annotations, set())
    missing = [model for model in models if getattr(watchkeep, model.__name__, None) is not model]
    assert missing == [], "Export these from api.py, each under a name of its own."


def test_all_that_the_docs_and_examples_import_is_in_the_surface():
    root = Path(__file__).parents[2]
    files = [root / "README.md", *root.glob("docs/**/*.md"), *root.glob("examples/**/*.py")]
    imports = re.findall(r"from (watchkeep[\w.]*) import ([\w, ]+)", "".join(file.read_text("utf-8") for file in files))
    titles = set(re.findall(r"^python ([\w.]+)", describe(), re.MULTILINE))
    wanted = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    assert wanted
    assert {name for name in wanted if titles.isdisjoint((name, name.removeprefix("watchkeep.")))} == set()


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("python Fact", "python Claim", True),
        ("takes limit", "takes most", True),
        ("subject at 1", "subject at 2", True),
        ("subject at 1", "subject", True),
        ("int | None = 10", "int = 10", True),
        ("= 10", "= 20", True),
        (" = 10", "", True),
        ("    returns", "    takes domain: str\n    returns", True),
        ("returns: Fact", "returns: Fact | None", True),
        ("admin | agent", "admin", True),
        ("    gives value: str | None\n", "", True),
        ("subject | limit", "subject", True),
        ("requires: subject", "requires: subject | limit", True),
        ("    returns", "    takes domain: str = ''\n    returns", False),
        ("at 1: str", "at 1: str | int = ''", False),
        ("takes limit", "takes limit at 2", False),
        ("admin | agent", "admin | agent | worker", False),
        ("'observed'", "'observed' | 'disputed'", False),
        ("value: str | None", "value: str", False),
        ("    gives value", "    gives id: str\n    gives value", False),
        ("requires: subject", "requires:", False),
    ],
)
def test_a_break_is_told_from_an_addition(old, new, breaks):
    assert old in SAMPLE
    assert bool(surface.breaks(SAMPLE, SAMPLE.replace(old, new))) == breaks
