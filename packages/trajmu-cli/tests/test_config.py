"""A study's TOML file."""

from dataclasses import fields

import pytest
from click.testing import CliRunner

import trajdata
import unlearn
from trajmu import Study, read_config
from trajmu.cli import main
from trajmu.study import config

FULL = """
tasks = ["matching"]
methods = ["GDR-GMA", { name = "ssd", alpha = 5 }, { name = "gdrgma", variant = "authors" }]
scenarios = ["area"]
ratios = [0.1, 0.2]
preset = "quick"
models.matching.epochs = 3

[[also]]
ratios = [0.2]
seeds = [0, 1]

[datasets.small]
trips = "city/trips.csv"
max_trips = 30
centre = [-8, 41.5]

[datasets."all of it"]
trips = "city/trips.csv"
roads = "city/roads.csv"
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    trajdata.write_city(trajdata.generate_city(60, size_m=1000, trip_m=2500), folder / "city")
    return folder / "study.toml"


def test_a_file_gives_the_datasets_and_the_study(path):
    path.write_text(FULL)
    datasets, study = read_config(path)
    small, whole = datasets
    assert (small.name, len(small.trips), small.roads) == ("small", 30, None)
    assert (whole.name, len(whole.trips), len(whole.roads) > 0) == ("all of it", 60, True)
    assert study.methods == ("GDR-GMA", unlearn.SSD(alpha=5), unlearn.GDRGMA(epochs=10))
    assert study.tables == [(0, "area", 0.1), (0, "area", 0.2), (1, "area", 0.2)]
    assert (study.on(small).centre, study.on(whole).centre) == ((-8, 41.5), None)
    assert study.model_settings("matching").epochs == 3


def test_changes_replace_the_files_settings_everywhere(path):
    path.write_text(FULL)
    datasets, study = read_config(path, seeds=[7], scenarios=["user"])
    assert study.tables == [(7, "user", 0.1), (7, "user", 0.2)]
    small = next(datasets)
    assert study.on(small).centre is None
    assert read_config(path, centre=(1, 2))[1].on(small).centre == (1, 2)


def test_a_reading_option_applies_to_every_dataset_of_the_file(path):
    path.write_text(FULL.replace('"matching"', '"simplification"').replace("centre =", "#"))
    arguments = ["evaluate", "--config", str(path), "--max-trips", "40", "--dry-run"]
    said = CliRunner().invoke(main, arguments).stderr
    assert "small: 40 trips" in said
    assert "all of it: 40 trips" in said
    path.write_text("")
    assert "no dataset for max_trips" in CliRunner().invoke(main, arguments).stderr


def test_the_file_has_a_key_for_every_setting_and_an_empty_one_is_the_default(path):
    keys = config._Study.model_fields.keys() - {"datasets"}
    assert keys == {each.name for each in fields(Study)} - {"per_dataset"}
    path.write_text("")
    assert read_config(path) == (None, Study())


def test_options_replace_the_file_and_a_dry_run_writes_nothing(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path.write_text(FULL)
    arguments = [path.parent / "city/trips.csv", "--config", path, "--task", "Simplification"]
    result = CliRunner().invoke(main, ["evaluate", *map(str, arguments), "--dry-run"])
    lines = result.stdout.splitlines()
    assert lines[0] == "to do  trips, simplification, seed 0, original: pre-training"
    assert "to do  trips, simplification, seed 1, area 0.2: SSD(alpha=5)" in lines
    assert sum(line.endswith(": table") for line in lines) == 3
    assert f"{len(lines)} of {len(lines)} jobs to run" in result.stderr
    assert list(tmp_path.iterdir()) == []


DATA = '\n[datasets.a]\ntrips = "city/trips.csv"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ratio = [0.1]", "study.toml: unknown key 'ratio': did you mean 'ratios'?"),
        (DATA + "road = 'x'", "datasets.a: unknown key 'road': did you mean 'roads'?"),
        ("[[also]]\ntasks = []", "also.0: unknown key 'tasks'"),
        ("[[also]]\nratios = [2]", "study.toml: a ratio must lie between 0 and 1"),
        ("[datasets.a]\nroads = 'x'", "datasets.a.trips: Field required"),
        ("datasets.a = 'x.csv'", "datasets.a: Input should be a table"),
        ("seeds = 3", "seeds: Input should be a valid list"),
        ("seeds = ['3']", "seeds.0: Input should be a valid integer"),
        ("centre = [1]", "centre: List should have at least 2 items"),
        ("seeds = [", "is not valid TOML"),
        ("methods = [{ name = 'ssd', alpa = 1 }]", "SSD has no setting 'alpa'"),
        ("methods = [{ name = 'ssd', alpha = 'x' }]", "SSD's alpha must be"),
        ("methods = [{ alpha = 1 }]", "methods.0.name: Field required"),
        ("models.matchng.lr = 1", "did you mean 'matching'?"),
        ("models.matching.epoch = 1" + DATA, "models.matching 'epoch': did you mean 'epochs'?"),
        ("models.matching.epochs = 1.5" + DATA, "epochs: Input should be a valid integer"),
        ("models.matching.epochs = 0" + DATA, "models.matching: epochs must be positive"),
        ("models.matching.node2vec = 1" + DATA, "node2vec must be a table"),
        ("models.recovery.matching.lr = 1" + DATA, "set models.matching"),
        (DATA + "models.matchng.lr = 1", "did you mean 'matching'?"),
        (DATA + "datum = 'mars'", "a: datum must be one of"),
        ("[datasets.a]\ntrips = 'absent.csv'", "absent.csv does not exist"),
    ],
)
def test_a_mistake_is_named_in_one_line(path, text, message):
    path.write_text(text)
    arguments = ["evaluate", "--config", str(path), "--dry-run"]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
