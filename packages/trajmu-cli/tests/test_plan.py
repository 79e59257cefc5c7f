"""What a study would train, and on which trips, without training anything."""

from dataclasses import replace

import numpy as np
import pytest

import trajdata
import unlearn
from trajmu import Dataset, SettingsError, Study
from trajmu.study import steps
from trajmu.study.canaries import NOISE_M, plant
from trajmu.study.cells import make_cells
from trajmu.study.entrants import ORIGINAL, SECOND_RETRAIN, entrants
from trajmu.study.plan import Plan


@pytest.fixture(scope="module")
def city():
    return Dataset.city(n_trips=300, size_m=1500)


def plan_of(dataset, **settings):
    study = Study(**settings)
    cells = make_cells(dataset, study, "quick", lambda text: None)
    return Plan(cells, entrants(study), references=int(study.audit))


def ancestors(job):
    return {job}.union(*map(ancestors, job.needs))


def test_one_original_serves_every_scenario_and_ratio_and_recovery_too(city):
    plan = plan_of(
        city, tasks=["matching", "recovery"], scenarios=["user", "area"], ratios=[0.2, 0.3]
    )
    titles = [job.title for job in plan.jobs]
    assert titles.count("matching: training original") == 1
    assert titles.count("recovery: training original") == 1
    assert titles.count("matching: training reference 1") == 4


def test_references_never_see_the_forget_set_in_any_stage_and_have_their_own_seed(city):
    (jobs,) = plan_of(city, tasks=["recovery"], canaries=10).cells
    cell = jobs.cell
    learning = [j for j in ancestors(jobs.reference_losses[0]) if "trips" in j.arguments]
    assert len(learning) == 4  # node2vec, MMA, the traffic statistics, TRMMA
    for job in learning:
        assert np.array_equal(job.arguments["trips"], cell.sets.retain)
    assert not np.isin(cell.setup.canaries.trained, cell.sets.retain).any()
    everything = set().union(*map(ancestors, jobs.all))
    trainings = [job for job in everything if job.function in (steps.train, steps.retrain)]
    assert len({job.arguments["seed"] for job in trainings}) == 4


def test_without_the_audit_the_controls_stay_and_the_reference_goes(city):
    plan = plan_of(city, tasks=["matching"], methods=["GDR-GMA"], audit=False)
    names = [entrant.name for entrant in plan.cells[0].scores]
    assert names == ["retrain", "original", "secondretrain", "shortretrain", "gdrgma"]
    assert not any("reference" in job.title or "audit" in job.title for job in plan.jobs)


def test_the_variant_sets_named_methods_and_instances_keep_their_own_settings():
    def last(**settings):
        return entrants(Study(**settings))[-1]

    assert last(methods=["gdrgma"]).method.epochs == 2
    assert last(methods=["gdrgma"], variant="authors").method.epochs == 10
    assert last(methods=["ssd", unlearn.SSD(alpha=5.0)]).label == "SSD(alpha=5.0)"
    assert last(methods=["gdrgma", unlearn.GDRGMA()]).label == "GDR-GMA(epochs=10)"


def test_without_roads_the_road_tasks_are_named_and_skipped_unless_asked_for(city):
    notes, roadless = [], Dataset("mine", city.trips)
    cells = make_cells(roadless, Study(), "quick", notes.append)
    assert [cell.setup.task for cell in cells] == ["similarity", "simplification"]
    assert notes[0] == "Skipping matching and recovery, which need --roads."
    with pytest.raises(trajdata.DataError, match="matching can't run without a road network"):
        make_cells(roadless, Study(tasks=["matching"]), "quick", notes.append)


def test_a_task_with_no_usable_trips_is_skipped_unless_asked_for(city):
    trips, notes = city.trips, []
    walks = Dataset("walks", replace(trips, lon=trips.lon / 1000, lat=trips.lat / 1000))
    (cell,) = make_cells(walks, Study(), "quick", notes.append)
    assert cell.setup.task == "simplification"
    assert notes[1].startswith("Skipping similarity: ")
    with pytest.raises(trajdata.DataError, match=r"^similarity: "):
        make_cells(walks, Study(tasks=["similarity"]), "quick", notes.append)


def test_the_second_retrain_is_a_reference_only_where_no_stage_learns_from_trips(city):
    matching, recovery = plan_of(city, tasks=["matching", "recovery"]).cells
    assert matching.losses[SECOND_RETRAIN] in matching.reference_losses
    assert recovery.losses[SECOND_RETRAIN] not in recovery.reference_losses
    for jobs in (matching, recovery):
        shared = ancestors(jobs.losses[ORIGINAL])
        assert all(ancestors(job).isdisjoint(shared) for job in jobs.reference_losses)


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
