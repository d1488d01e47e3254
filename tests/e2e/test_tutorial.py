import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.examples import SHELL

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("folder", ["docs", "tests/released/docs-0.1.0"])
def test_the_tutorial_works_as_it_says(tmp_path, folder):
    page = (ROOT / "docs/tutorial.md").read_text()
    script = "\n".join(SHELL.findall((ROOT / folder / "tutorial.md").read_text()))
    program = f'watchkeep() {{ "{sys.executable}" -m watchkeep --embedder none "$@"; }}\nset -eo pipefail\n{script}'
    printed = subprocess.run(["bash", "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    (brief,) = re.findall(r"^```text\n(.*?) \(2026-12-25\)\n```", page, re.MULTILINE | re.DOTALL)
    for promised in (
        brief,
        "Unsure:",
        "Unknown:",
        "Index builds must be concurrent",
        "team:storage",
        "Restart the pods",
        "cpu_pct is 12",
        "ended:",
        "OK:",
    ):
        assert promised in printed
