import errno
import hashlib
import json
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

import trajdata
import trajmodels
import trajmu
from trajdata import DataError, Projection, Trajectories
from trajmodels import Matching, ModelFolder, Role
from trajmu import Request
from trajmu.deletion.quality import has_dropped

FIRST = Request(users="driver-3")


def listed(model, trips):
    return ModelFolder.open(model).roster().locate(trips) >= 0


def having(role, trips):
    roster = ModelFolder.open("matching").roster()
    return roster.role[roster.locate(trips)] == role


def without(trips, marked):
    return trips.take(np.flatnonzero(~marked))


@pytest.mark.parametrize("task", ["similarity", "simplification", "matching", "recovery"])
def test_a_request_gives_a_model_and_its_receipt(task, run, files, trips):
    before = files()
    result = run(f"forget {task} trips.csv.gz --user driver-3 driver-2 --out new")
    assert result.exit_code == 0
    assert before.items() <= files().items()
    assert np.array_equal(listed("new", trips), ~np.isin(trips.user_ids, ["driver-3", "driver-2"]))
    assert run("apply new trips.csv.gz --out out.csv").exit_code == 0

    receipt = json.loads(Path("new.receipt.json").read_text())
    assert receipt["request"]["users"] == ["driver-3", "driver-2"]
    assert (sum(receipt["removed"].values()), sum(receipt["remaining"].values())) == (4, 38)
    retrained = all(stage["action"] != "unlearned" for stage in receipt["stages"])
    assert receipt["verdict"] == ("exact" if retrained else "not verified")
    for key, folder in {"old_model": task, "new_model": "new"}.items():
        parts = sorted(path for path in Path(folder).iterdir() if path.name[0] in "rsw")
        listing = "".join(
            f"{hashlib.sha256(p.read_bytes()).hexdigest()}  {p.name}\n" for p in parts
        )
        assert receipt[key]["sha256"] == hashlib.sha256(listing.encode()).hexdigest()
    assert result.stdout == Path("new.receipt.txt").read_text()
    assert "Only Retrain is exact" in result.stdout
    assert "The old model and the source file still hold the data" in result.stdout


def test_training_ignores_the_order_of_the_file_and_stores_no_trip(run, trips):
    trajdata.write_roads(ModelFolder.open("matching").load(Matching)[1].network, "roads.csv")
    trajdata.write_trips(trips.take(np.arange(42)[::-1]), "reversed.parquet")
    for name, source in {"a": "trips.csv.gz", "b": "reversed.parquet"}.items():
        result = run(
            f"train {source} --task matching --roads roads.csv --preset quick --out {name}"
        )
        assert "trained on 30 trips" in result.stdout
    assert ModelFolder.open("a").sha256 == ModelFolder.open("b").sha256
    stored = b"".join(path.read_bytes() for path in Path("a").iterdir())
    secrets = [b"driver-", b"trip-", *(value.tobytes() for value in trips.lon[:50])]
    assert not any(secret in stored for secret in secrets)


def test_a_second_request_never_brings_back_the_first_ones_trips(trips, monkeypatch):
    trajmu.forget("matching", trips, FIRST, "first")
    given, forget = [], trajmodels.forget
    monkeypatch.setattr(
        trajmodels, "forget", lambda old, sets, **k: given.append(sets) or forget(old, sets, **k)
    )
    receipt = trajmu.forget("first", trips, Request(users="driver-4"), "second", method="retrain")
    assert receipt.verdict == "exact"
    [sets] = given
    assert "driver-3" not in sets.trips.user_ids
    assert "driver-4" not in sets.trips.user_ids[np.append(sets.retain, sets.validation)]
    assert np.array_equal(
        listed("second", trips), ~np.isin(trips.user_ids, ["driver-3", "driver-4"])
    )
    with pytest.raises(DataError, match="never saw them, or has forgotten them"):
        trajmu.preview("second", trips, FIRST)


def test_a_sample_is_found_again_in_the_whole_file(trips):
    settings = ModelFolder.open("similarity").load(trajmodels.Similarity)[0].task.settings
    trajmu.train("trips.csv.gz", "half", task="similarity", settings=settings, max_trips=21)
    found = trajmu.preview("half", "trips.csv.gz", Request(users="driver-1"), max_trips=5)
    mine = trips.user_ids == "driver-1"
    assert set(found.trip_ids) == set(trips.trip_ids[mine & listed("half", trips)])
    assert 0 < found.unlisted == mine.sum() - len(found.trip_ids)


def test_a_copy_of_a_trip_under_another_id_takes_it_too(trips):
    doubled = trips.take(np.append(np.arange(42), 0))
    doubled.trip_ids[-1] = "copy#2"
    assert trajmu.preview("matching", doubled, Request(trips="copy")).going.sum() == 1


def test_held_out_trips_leave_the_list_and_the_weights_stay(trips):
    held_out = having(Role.TEST, trips)
    receipt = trajmu.forget("matching", trips, Request(trips=trips.trip_ids[held_out]), "new")
    assert (receipt.verdict, receipt.old_model.sha256) == (
        "held out only",
        receipt.new_model.sha256,
    )
    assert np.array_equal(listed("new", trips), ~held_out)
    assert trajmu.forget("new", trips, FIRST, "next").stages[0].attempts[0].quality is None


def test_an_area_takes_a_trip_that_crosses_it_between_two_points():
    xy = np.array([[-500, 90], [500, 90], [-500, 110], [500, 110], [-500, -300], [0, 0]], float)
    lon, lat = Projection(10, 50).to_degrees(xy)
    ids, offsets = np.array(list("abcd"), dtype=object), np.array([0, 2, 4, 5, 6])
    trips = Trajectories(lon=lon, lat=lat, time=np.arange(6.0), offsets=offsets, trip_ids=ids)
    assert Request(area=(10, 50, 100)).takes(trips).tolist() == [True, False, False, True]
    assert Request(before=datetime(1970, 1, 1, 0, 0, 3)).takes(trips).tolist() == [1, 1, 0, 0]


def test_a_dry_run_lists_the_trips_and_writes_nothing(run, files, trips):
    starts = trips.time[trips.offsets[:-1]]
    moment = datetime.fromtimestamp(np.sort(starts)[3] + 8 * 3600, UTC).replace(tzinfo=None)
    before, line = files(), f"--before {moment.isoformat()} --timezone Asia/Shanghai"
    result = run(f"forget matching trips.csv.gz {line} --dry-run --out new")
    assert "Would remove 3 trips" in result.stdout
    assert {name for name in trips.trip_ids if name in result.stdout} == set(
        trips.trip_ids[starts.argsort()[:3]]
    )
    assert files() == before


def test_a_file_that_lacks_some_of_the_users_trips_needs_a_retrain(trips):
    mine = trips.user_ids == "driver-3"
    lacking = without(trips, np.arange(42) == (mine & having(Role.TRAIN, trips)).argmax())
    with pytest.raises(DataError, match="lacks 1 of the trips to forget"):
        trajmu.forget("matching", lacking, FIRST, "new")
    trajmu.forget("matching", lacking, FIRST, "new", method="retrain")
    assert np.array_equal(listed("new", trips), ~mine)


def test_a_missing_trip_stays_listed_only_if_the_request_cannot_mean_it(trips):
    gone = np.arange(42) == ((trips.user_ids == "driver-1") & having(Role.TRAIN, trips)).argmax()
    receipt = trajmu.forget("matching", without(trips, gone), FIRST, "user")
    assert (receipt.missing, receipt.verdict) == (1, "not verified")
    assert listed("user", trips)[gone].all()

    area = Request(area=(trips.lon[0], trips.lat[0], 1))
    assert trajmu.forget("matching", without(trips, gone), area, "area").verdict == "exact"
    assert not listed("area", trips)[gone].any()


def test_a_piece_of_a_trip_that_the_file_lacks_does_not_survive(trips):
    first, second = np.flatnonzero((trips.user_ids == "driver-1") & having(Role.TRAIN, trips))[:2]
    gone = np.arange(42) == second
    receipt = trajmu.forget(
        "matching", without(trips, gone), Request(trips=trips.trip_ids[first]), "new"
    )
    assert receipt.verdict == "exact"
    assert not listed("new", trips)[[first, second]].any()
    assert "1 of the removed trips went only because the file lacks them." in receipt.notes


def test_a_user_whose_id_is_now_spelled_in_two_ways_is_not_half_forgotten(trips):
    mine = trips.user_ids == "driver-3"
    respelled = replace(trips, user_ids=trips.user_ids.copy())
    respelled.user_ids[mine.argmax()] = "Driver-3"
    with pytest.raises(DataError, match="now have the user id 'Driver-3'"):
        trajmu.preview("matching", respelled, FIRST)
    both = Request(users=["driver-3", "Driver-3"])
    assert trajmu.preview("matching", respelled, both).going.sum() == mine.sum()


def test_a_copy_of_another_users_trip_does_not_take_the_rest_of_theirs(trips):
    copied, gone = np.flatnonzero((trips.user_ids == "driver-1") & having(Role.TRAIN, trips))[:2]
    doubled = trips.take(np.append(np.delete(np.arange(42), gone), copied))
    doubled.user_ids[-1] = "driver-3"
    found = trajmu.preview("matching", doubled, FIRST)
    assert found.going.sum() == (trips.user_ids == "driver-3").sum() + 1
    assert not found.doubtful.any()


def test_an_area_takes_a_trip_that_a_stray_fix_bends_around_it():
    xy = np.array([[-400, 0], [-200, 0], [0, 9000], [200, 0], [400, 0]], float)
    lon, lat = Projection(10, 50).to_degrees(xy)
    ids, offsets = np.array(["a"], dtype=object), np.array([0, 5])
    trip = Trajectories(lon=lon, lat=lat, time=15 * np.arange(5.0), offsets=offsets, trip_ids=ids)
    assert Request(area=(10, 50, 100)).takes(trip).all()


@pytest.mark.parametrize("reading", [{}, {"timezone": "asia/shanghai"}])
def test_a_date_is_in_the_zone_that_the_trips_are_read_in(reading, trips):
    def local(time):
        return datetime.fromtimestamp(time + 8 * 3600, UTC).replace(tzinfo=None)

    # T-Drive's layout, whose times are in Beijing's zone even if no option says so.
    rows = zip(trips.trip_ids.repeat(trips.lengths), trips.time, trips.lon, trips.lat, strict=True)
    lines = (f"{i[5:]},{local(t):%Y-%m-%d %H:%M:%S},{x},{y}\n" for i, t, x, y in rows)
    Path("taxis.txt").write_text("".join(lines))
    request = Request(before=local(np.sort(trips.time[trips.offsets[:-1]])[2] + 2))
    assert trajmu.preview("matching", "taxis.txt", request, **reading).going.sum() == 3


@pytest.mark.parametrize("name", ["roads.json", "model.json", "weights.safetensors"])
def test_a_folder_that_only_has_a_models_file_names_is_never_replaced(name, trips):
    Path("mine").mkdir()
    Path("mine", name).write_text('{"format": "of another program"}')
    with pytest.raises(DataError, match="something other than a model"):
        trajmu.forget("matching", trips, FIRST, "mine", overwrite=True)


def test_a_receipt_that_appears_meanwhile_is_not_replaced(trips):
    theirs = Path("new.receipt.txt")
    with pytest.raises(DataError, match="--overwrite"):
        trajmu.forget("matching", trips, FIRST, "new", progress=lambda *_: theirs.write_text("x"))
    assert (theirs.read_text(), Path("new").exists()) == ("x", False)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--user driver-3 nobody --out new", "has the user id 'nobody'"),
        ("--trip driver-3 --out new", "has the trip id 'driver-3'"),
        ("--user driver-3 --user-column none --out new", "name no users"),
        ("--area 10,50,100 --out new", "none matches"),
        ("--area 10,50 --out new", "expected LON,LAT,RADIUS_M"),
        ("--area 10,50,-1 --out new", "a radius above 0"),
        ("--before 2200-01-01 --out new", "takes every trip"),
        ("--before yesterday --out new", "takes a date"),
        ("--out new", "say what to forget"),
        ("--user driver-3 --before 2020-01-01 --out new", "one of"),
        ("--user driver-3", "--out"),
        ("--user driver-3 --out matching --overwrite", "would change the model"),
        ("--user driver-3 --out matching/new", "would change the model"),
        ("--user driver-3 --out recovery", "--overwrite"),
        ("--user driver-3 --out . --overwrite", "something other than a model"),
        ("--user driver-3 --out new --method original", "forgets nothing"),
        ("--user driver-3 --out new --method rewind", "needs a checkpoint"),
        ("--user driver-3 --out new --method regow", "did you mean 'regrow'"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(line, message, run, files):
    before, result = files(), run(f"forget matching trips.csv.gz {line}")
    assert result.exit_code
    assert message in result.stderr
    assert (result.stderr.count("\n"), files()) == (1, before)


def test_most_of_the_retained_trips_must_be_there(trips):
    with pytest.raises(DataError, match="holds only 0 of the"):
        trajmu.preview("matching", without(trips, trips.user_ids != "driver-3"), FIRST)
    with pytest.raises(DataError, match="read with the same options"):
        trajmu.preview("matching", replace(trips, time=trips.time + 3600), FIRST)


@pytest.mark.parametrize("damage", ["cut", "changed", "missing"])
def test_damage_to_any_file_is_found(damage, trips):
    for path in Path("recovery").iterdir():
        whole = path.read_bytes()
        middle = len(whole) // 2
        changed = whole[:middle] + bytes([whole[middle] ^ 0x80]) + whole[middle + 1 :]
        path.write_bytes(changed if damage == "changed" else whole[:middle])
        if damage == "missing":
            path.unlink()
        with pytest.raises(DataError, match=path.name):
            trajmu.preview("recovery", trips, FIRST)
        path.write_bytes(whole)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2, "new": 0', "has format 2"),
        ('"matching"', '"os:system"', "isn't installed"),
        ('"MMA"', '"MMB"', "lacks MMA's epochs"),
        ('"interval_s": 15', '"interval_s": -15', "model.json is damaged"),
        ('"requests": 0', '"requests": -9', "model.json is damaged"),
    ],
)
def test_a_folder_from_elsewhere_is_refused(old, new, message, trips):
    manifest = Path("matching/model.json")
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(DataError, match=message):
        trajmu.apply("matching", trips)


def test_a_full_disk_at_any_write_leaves_the_old_output_and_no_other(trips, files, monkeypatch):
    request = Request(trips=trips.trip_ids[having(Role.TEST, trips)])
    before, room = files(), [0]

    def filling(write):
        def limited(path, content, **options):
            room[0] -= 1
            write(path, content[: 10 if room[0] < 0 else None], **options)
            if room[0] < 0:
                # A kill would stop here, with nothing tidied up.
                assert before.items() <= files().items()
                raise OSError(errno.ENOSPC, "No space left on device")

        return limited

    for name in ("write_text", "write_bytes"):
        monkeypatch.setattr(Path, name, filling(getattr(Path, name)))
    for room[0] in range(9):
        with pytest.raises(OSError, match="No space"):
            trajmu.forget("matching", trips, request, "recovery", overwrite=True)
        assert files() == before
    room[0] = 9
    trajmu.forget("matching", trips, request, "recovery", overwrite=True)
    assert ModelFolder.open("recovery").card.task == "matching"


def test_quality_drops_only_beyond_the_tolerance_and_the_noise():
    before, noise = np.full(10, 0.9), np.tile([0.1, -0.1], 5)
    assert has_dropped(before, before - 0.02, higher_is_better=True)
    assert not has_dropped(before, before - 0.02, higher_is_better=False)
    assert not has_dropped(before, before - 0.005, higher_is_better=True)
    assert not has_dropped(before, before - 0.02 + noise, higher_is_better=True)


def test_a_failure_at_the_last_step_puts_the_old_output_back(trips, files, monkeypatch):
    Path("recovery.receipt.txt").write_text("an earlier request's")
    before, rename = files(), Path.rename

    def failing(path, target):
        if path.parent.name == "new" and path.is_dir():
            raise KeyboardInterrupt
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(KeyboardInterrupt):
        trajmu.forget("matching", trips, FIRST, "recovery", overwrite=True)
    assert files() == before
