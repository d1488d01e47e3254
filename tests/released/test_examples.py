"""A program that follows a release's docs keeps working. Each `docs-VERSION` folder holds that release's examples."""

from pathlib import Path

import pytest

from tests.support import examples

PAGES = sorted(Path(__file__).parent.glob("docs-*/*.md"))


def name(page):
    return f"{page.parent.name}/{page.name}"


@pytest.mark.parametrize("page", [page for page in PAGES if examples.PYTHON.search(page.read_text())], ids=name)
def test_python_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    examples.run_python(page, capsys)


def test_every_command_and_flag_still_exists():
    lines = [line for page in PAGES for line in examples.command_lines(page)]
    assert len(lines) > 50
    assert examples.unknown_words(lines) == []


def test_a_command_or_a_flag_that_has_gone_is_seen():
    assert len(examples.unknown_words(["graph putt x", "--db a.db graph put x --nom y", "graph put x --name y"])) == 2
