"""The drivers of Snowflake, BigQuery and Databricks, as far as they go with no service."""

import os
import subprocess
from pathlib import Path

import pytest

PYTHON = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "watchkeep-tests/warehouses/bin/python"


def test_each_driver_takes_what_it_is_given():
    if not PYTHON.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the drivers are not installed; run .ci/install-dbt")
    here = Path(__file__).parent
    environment = os.environ | {"PYTHONPATH": str(here.parents[1] / "src")}
    done = subprocess.run([PYTHON, here / "warehouse_drivers.py"], env=environment, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode()
