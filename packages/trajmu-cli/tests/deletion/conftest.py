"""``format-1`` holds a tiny model of each task, trained on 42 generated trips of seven drivers.

Every later version must load those folders, so they are never written again.
"""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

import trajdata
from trajmu.cli import main

FORMAT_1 = Path(__file__).parent / "format-1"


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "work"))


@pytest.fixture(scope="session")
def trips():
    return trajdata.read_trips(FORMAT_1 / "trips.csv.gz").trips


@pytest.fixture
def run():
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


@pytest.fixture
def files():
    """Every file under the working folder, with its content."""
    return lambda: {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
