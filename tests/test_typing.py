"""What a type checker makes of watchkeep, with no settings of this project, as for a user who has installed it."""

import inspect
import pydoc
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import watchkeep
from tests.support import examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]

PROGRAM = """
from typing import Any, assert_type
import watchkeep
from watchkeep import AsyncMemory, Assignment, Episode, Fact, Listing, Note, Recall

mem = watchkeep.open("ops.db")
assert_type(mem.recall("x", about="y", limit=3, at="2026-03-01"), Recall)
assert_type(mem.recall(query="x", known_at=7), Recall)
assert_type(mem.graph.facts("a", "b", "c", history=True, limit=3, cursor=None), Listing[Fact])
assert_type(mem.graph.state("a", "b", value=1, idempotency_key="k"), Fact)
mem.recall(123, abuot="x")  # wrong
mem.recall(123, at="2026-03-01")  # wrong
mem.recall("x", abuot="y", at="2026-03-01")  # wrong
mem.recall("x", at=3.5)  # wrong
mem.recall(limit=3)  # wrong
mem.graph.facts(subjet="a", limit=3)  # wrong
mem.graph.facts("a", "b", "c", "2026-03-01")  # wrong
mem.remember("x", at="2026-03-01")  # wrong
mem.remember(b"x", idempotency_key="k")  # wrong
mem.recal("x")  # wrong
mem.recall("x").hit  # wrong
watchkeep.Memroy  # wrong

async def main() -> None:
    bot = await mem.aio.acting_as("bot", role="agent")
    assert_type(bot.as_of("2026-03-01"), AsyncMemory)
    assert_type(await bot.recall("x", at="2026-03-01"), Recall)
    assert_type(await bot.missions.take(), Assignment | None)
    assert_type(await bot.tools.schemas(), list[dict[str, Any]])
    async with bot.batch() as batch, bot.episodes.running("x") as episode, bot.mission("a", "b") as mission:
        assert_type(await batch.remember(mission.text), Note)
        assert_type(episode, Episode)
        assert_type((await mission.write_back("done")).id, str)
    await bot.recall(123)  # wrong
    bot.recall("x").hits  # wrong
    await mem.recall("x")  # wrong
    with bot.batch(): pass  # wrong
"""


@pytest.fixture(scope="module")
def errors(tmp_path_factory):
    """By file, the lines that mypy refuses. It finds the package as a site package, so `py.typed` must be there."""
    folder = tmp_path_factory.mktemp("typing")
    (folder / "program.py").write_text(PROGRAM)
    for page in PAGES:
        if blocks := [dedent(code) for code, _ in examples.PYTHON.findall(page.read_text())]:
            (folder / f"page_{page.stem.replace('-', '_')}.py").write_text("\n".join(blocks))
    options = ["--config-file=", "--check-untyped-defs", "--allow-redefinition", f"--cache-dir={ROOT}/.mypy_cache/user"]
    command = [sys.executable, "-m", "mypy", *options, "."]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 1, result.stdout + result.stderr
    return re.findall(r"^(.+?):(\d+): error: (.*)", result.stdout, re.MULTILINE)


def test_a_type_checker_refuses_the_wrong_calls_and_no_others(errors):
    wrong = {number for number, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert {int(line) for file, line, _ in errors if file == "program.py"} == wrong


def test_a_type_checker_accepts_the_examples_in_the_docs(errors):
    assert [error for error in errors if error[0] != "program.py"] == []


def test_help_shows_an_operations_signature(local):
    shown = pydoc.plain(pydoc.render_doc(local.remember))
    assert "remember(text: str, *, about:" in shown
    assert "Write a note." in shown
    assert "Annotated" not in shown
    assert list(inspect.signature(local.graph.get).parameters) == ["entity", "at", "known_at"]


def test_every_export_loads():
    assert all(getattr(watchkeep, name) for name in watchkeep.__all__)
