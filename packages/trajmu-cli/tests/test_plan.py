"""What a study would train, and on which trips, without training anything."""

import sys
from dataclasses import dataclass, replace
from functools import wraps
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import trajdata
import unlearn
from trajmu import Dataset, SettingsError, Study
from trajmu.study import fingerprint, steps
from trajmu.study.canaries import NOISE_M, plant
from trajmu.study.entrants import entrants
from trajmu.study.grid import Grid


@pytest.fixture(scope="module")
def city():
    return Dataset.city(n_trips=300, size_m=1500)


def grid_of(*datasets, scratch=None, device="cpu", note=lambda text: None, **settings):
    study = Study(**{"preset": "quick"} | settings)
    return Grid(datasets, study, store=Path("store"), scratch=scratch, device=device, note=note)


def titles(grid):
    return [job.title for job in grid.graph.jobs.values()]


def ancestors(grid, entry):
    job = grid.graph.jobs[entry]
    return {job}.union(*(ancestors(grid, need) for need in job.needs))


def table_of(grid, number):
    """The entry of each row's scores, and those of the audit's references."""
    arguments = grid.graph.jobs[grid.tables[number][1]].arguments
    return {e.name: entry for e, entry in arguments["scores"]}, arguments["references"]


def new_jobs(before, after):
    jobs = after.graph.jobs
    return [
        jobs[entry].title.partition("seed ")[2] for entry in jobs if entry not in before.graph.jobs
    ]


def test_one_original_serves_every_scenario_and_ratio_and_recovery_too(city):
    grid = grid_of(
        city, tasks=["matching", "recovery"], scenarios=["user", "area"], ratios=[0.2, 0.3]
    )
    assert [title for title in titles(grid) if title.endswith("original: training")] == [
        "generated city, matching, seed 0, original: training",
        "generated city, recovery, seed 0, original: training",
    ]
    assert sum(title.endswith("reference 1: training") for title in titles(grid)) == 2 * 4


def test_references_never_see_the_forget_set_in_any_stage_and_have_their_own_seed(city, tmp_path):
    grid = grid_of(city, scratch=tmp_path, tasks=["recovery"], canaries=10)
    ((cell, table),), (_, (reference,)) = grid.tables, table_of(grid, 0)
    retain = cell.sets.load().retain
    learning = [job for job in ancestors(grid, reference) if "trips" in job.arguments]
    assert len(learning) == 4  # node2vec, MMA, the traffic statistics, TRMMA
    for job in learning:
        assert np.array_equal(job.arguments["trips"].load(), retain)
    assert not np.isin(cell.setup.canaries.load().trained, retain).any()
    trainings = [j for j in ancestors(grid, table) if j.function in (steps.train, steps.retrain)]
    assert len({job.arguments["seed"] for job in trainings}) == 4


def test_the_second_retrain_is_a_reference_only_where_no_stage_learns_from_trips(city):
    grid = grid_of(city, tasks=["matching", "recovery"])
    for number, doubles in enumerate([True, False]):
        scores, references = table_of(grid, number)
        assert (scores["secondretrain"] in references) == doubles
        shared = ancestors(grid, scores["original"])
        for reference in references:
            model = grid.graph.jobs[reference].arguments["model"]
            assert ancestors(grid, model.weights).isdisjoint(shared)


def test_without_the_audit_the_controls_stay_and_the_reference_goes(city):
    grid = grid_of(city, tasks=["matching"], methods=["GDR-GMA"], audit=False)
    scores, references = table_of(grid, 0)
    assert list(scores) == ["retrain", "original", "secondretrain", "shortretrain", "gdrgma"]
    assert not references
    assert not any("reference" in title for title in titles(grid))


def test_a_further_method_ratio_or_seed_adds_only_its_own_jobs(city):
    usual = {"tasks": ["matching"], "methods": ["ssd"]}
    before = grid_of(city, **usual)

    def added(**settings):
        return new_jobs(before, grid_of(city, **usual | settings))

    assert added() == []
    assert added(methods=["rewind", "ssd"]) == ["0, user 0.2: Rewind", "0, user 0.2: table"]
    assert added(methods=[unlearn.SSD(alpha=2.0)])[0] == "0, user 0.2: SSD(alpha=2.0)"
    assert {title[:11] for title in added(ratios=[0.1, 0.2])} == {"0, user 0.1"}
    assert {title[0] for title in added(seeds=[1, 0])} == {"1"}
    assert added(audit_margin=0.2) == ["0, user 0.2: table"]


def changed(trips, field):
    values = getattr(trips, field).copy()
    values[0] = "somebody else" if values.dtype == object else values[0] + 1
    return replace(trips, **{field: values})


@pytest.mark.parametrize(
    "change",
    [
        *({"trips": field} for field in ("lon", "time", "user_ids", "edge")),
        {"roads": "lon"},
        {"device": "cuda"},
        {"preset": "standard"},
        {"models": {"matching": {"node2vec": {"window": 2}}}},
        {"code": "unlearn"},
        {"code": "trajmu.scoring"},
        {"code": "torch"},
    ],
    ids=str,
)
def test_no_model_is_reused_after_a_change_to_anything_that_it_depends_on(
    city, change, monkeypatch
):
    before, change, trips = grid_of(city, tasks=["recovery"]), dict(change), city.trips
    if field := change.pop("trips", None):
        trips = changed(trips, field)
    if field := change.pop("roads", None):
        trips = replace(trips, roads=changed(trips.roads, field))
    if package := change.pop("code", None):
        real = fingerprint.state_of
        monkeypatch.setattr(fingerprint, "state_of", lambda name: name == package or real(name))
    after = grid_of(replace(city, trips=trips), tasks=["recovery"], **change)
    kept = [job for entry, job in after.graph.jobs.items() if entry in before.graph.jobs]
    assert [job.title for job in kept if job.function is not steps.draw_map] == []


def test_editing_a_plug_in_makes_its_own_jobs_stale(city, tmp_path, monkeypatch):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/__init__.py").write_text("import unlearn\nclass Mine(unlearn.SSD): ...\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "mine", import_module("mine"))
    settings = {"tasks": ["matching"], "methods": [sys.modules["mine"].Mine()]}
    before = grid_of(city, **settings)
    assert new_jobs(before, grid_of(city, **settings)) == []
    (tmp_path / "mine/helper.py").write_text("RATE = 2\n")
    stale = new_jobs(before, grid_of(city, **settings))
    assert stale == ["0, user 0.2: Mine", "0, user 0.2: table"]


def test_what_cannot_be_hashed_is_never_reused():
    @dataclass(frozen=True)
    class Local(unlearn.SSD):
        pass

    made = type("Made", (unlearn.SSD,), {"factor": 2})
    wrapper = wraps(steps.train)(lambda: 0)
    for value in (Local(), made(), wrapper, lambda: 0, object()):
        one, other = fingerprint.Fingerprints(), fingerprint.Fingerprints()
        assert one.of(value) == one.of(value) != other.of(value)


class Scaled(unlearn.FineTune):
    def __init__(self, factor):
        self.factor = factor


def test_a_setting_that_is_no_field_counts_too():
    of = fingerprint.Fingerprints().of
    assert of(Scaled(1)) == of(Scaled(1)) != of(Scaled(2))
    with pytest.raises(SettingsError, match="both called Scaled"):
        entrants(Study(methods=[Scaled(1), Scaled(2)]))


def test_a_class_in_place_of_a_method_is_refused_at_once():
    with pytest.raises(SettingsError, match="not a name or a method"):
        entrants(Study(methods=[unlearn.SSD]))


def test_each_dataset_has_its_own_tables_and_settings(city):
    other = replace(city, name="other")
    own = {"centre": city.trips.bounds.centre, "models": {"matching": {"epochs": 2}}}
    settings = {"tasks": ["matching"], "scenarios": ["area"], "models": {"matching": {"lr": 0.5}}}
    grid = grid_of(city, other, **settings, per_dataset={"other": own})
    (first, _), (second, _) = grid.tables
    assert (first.setup.settings.epochs, first.setup.settings.lr) == (15, 0.5)
    assert (second.setup.settings.epochs, second.setup.settings.lr) == (2, 0.5)
    assert second.record["centre"] == list(own["centre"]) != first.record["centre"]
    assert grid.provenance()["datasets"]["other"]["models"]["matching"]["epochs"] == 2
    with pytest.raises(SettingsError, match="two datasets are called 'other'"):
        grid_of(other, other, **settings)
    with pytest.raises(SettingsError, match="did you mean 'other'"):
        grid_of(other, **settings, per_dataset={"othr": own})


def test_the_provenance_of_recovery_has_the_settings_that_its_mma_ran_with(city):
    grid = grid_of(city, tasks=["recovery"], models={"matching": {"epochs": 2}})
    assert grid.provenance()["models"]["recovery"]["matching"]["epochs"] == 2


def test_all_stands_for_every_known_method_and_the_default_for_fewer():
    everything = {entrant.name for entrant in entrants(Study(methods=["ALL"]))}
    assert everything == {*unlearn.method_names(), "secondretrain", "shortretrain"}
    assert "rewind" in everything - {entrant.name for entrant in entrants(Study())}


def test_the_variant_sets_named_methods_and_instances_keep_their_own_settings():
    def last(**settings):
        return entrants(Study(**settings))[-1]

    assert last(methods=["gdrgma"]).method.epochs == 2
    assert last(methods=["gdrgma"], variant="authors").method.epochs == 10
    assert last(methods=["ssd", unlearn.SSD(alpha=5.0)]).label == "SSD(alpha=5.0)"
    assert last(methods=["gdrgma", unlearn.GDRGMA()]).label == "GDR-GMA(epochs=10)"


def test_without_roads_the_road_tasks_are_named_and_skipped_unless_asked_for(city):
    notes, roadless = [], Dataset("mine", city.trips)
    tables = grid_of(roadless, note=notes.append).tables
    assert [cell.record["task"] for cell, _ in tables] == ["similarity", "simplification"]
    assert notes[0] == "Skipping matching and recovery, which need --roads."
    with pytest.raises(trajdata.DataError, match="matching can't run without a road network"):
        grid_of(roadless, tasks=["matching"])


def test_a_task_with_no_usable_trips_is_skipped_unless_asked_for(city):
    trips, notes = city.trips, []
    walks = Dataset("walks", replace(trips, lon=trips.lon / 1000, lat=trips.lat / 1000))
    ((cell, _),) = grid_of(walks, note=notes.append).tables
    assert cell.record["task"] == "simplification"
    assert notes[1].startswith("Skipping similarity: ")
    with pytest.raises(trajdata.DataError, match=r"^similarity: "):
        grid_of(walks, tasks=["similarity"])


def test_canaries_are_mirror_images_of_a_training_trip_chosen_by_a_coin(city):
    trips, split = city.trips, trajdata.split_trips(300, seed=0)
    planted, left, canaries = plant(trips, split, 100, seed=0)
    sources = np.minimum(canaries.trained, canaries.held_out)
    assert sorted([*sources, *left.train]) == split.train.tolist()
    assert 30 < (canaries.trained == sources).sum() < 70

    def xy(of, which):
        return city.roads.projection.to_metres(of.take(which).lon, of.take(which).lat)

    one, other = (xy(planted, twins) - xy(trips, sources) for twins in vars(canaries).values())
    np.testing.assert_allclose(one, -other, atol=1e-3)
    assert one.std() == pytest.approx(NOISE_M, rel=0.05)
    assert np.array_equal(xy(planted, left.train), xy(trips, left.train))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tasks": ["matchng"]}, "did you mean 'matching'"),
        ({"tasks": "matching"}, "must be a list"),
        ({"scenarios": ["city"]}, "choose from user, area"),
        ({"preset": "fast"}, "unknown preset"),
        ({"ratios": [float("nan")]}, "between 0 and 1"),
        ({"ratios": []}, "at least one"),
        ({"seeds": [-1]}, "negative"),
        ({"centre": (1, 2)}, "Area scenario"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(SettingsError, match=message):
        Study(**settings)
