"""The examples in the README and the docs run, and print what the page says that they print."""

import re
from pathlib import Path

import pytest

from scripts import reference
from tests.support import examples

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if examples.PYTHON.search(page.read_text())], ids=name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples.run_python(page, capsys)


def test_commands_and_flags_exist():
    assert examples.unknown_words(line for page in PAGES for line in examples.command_lines(page)) == []


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/reference.md").read_text() == reference.page(), "run `make reference`"
