import json
from dataclasses import dataclass, fields, is_dataclass

import numpy as np
import pytest
import torch
from torch import nn

import trajdata
import unlearn
from trajdata import Box, DataError
from trajdata.arrays import Floats, Texts
from trajmodels import Task, save_weights, storage


def same(a, b):
    if isinstance(a, nn.Module):
        return same(a.state_dict(), b.state_dict())
    if is_dataclass(a):
        return type(a) is type(b) and all(
            same(*(getattr(x, f.name) for x in (a, b))) for f in fields(a)
        )
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(a[key], b[key]) for key in a)
    if isinstance(a, np.ndarray | torch.Tensor):
        return a.dtype == b.dtype and np.array_equal(a, b)
    return type(a) is type(b) and a == b


def networks(task):
    for stage in (getattr(task, each.name) for each in fields(task)):
        if isinstance(stage, Task):
            yield from networks(stage)
            yield stage.new_model(0)
        elif isinstance(stage, nn.Module):
            yield stage


def devices(task):
    found = [*networks(task), task.new_model(0)]
    return {value.device.type for each in found for value in each.state_dict().values()}


@pytest.fixture(scope="module")
def trips():
    return trajdata.generate_city(24, size_m=1000, trip_m=1500).trips


@pytest.fixture(scope="module")
def task(tiny, trips):
    kind, settings = tiny
    return kind.pretrain(trips, trips, settings)


def test_a_loaded_task_predicts_and_retrains_as_the_saved_one(task, trips, tmp_path):
    task.save(tmp_path / "stages.json")
    save_weights(model := task.new_model(5), tmp_path / "weights.safetensors")
    before = torch.get_rng_state()
    loaded = type(task).load(tmp_path / "stages.json")
    twin = loaded.load_model(tmp_path / "weights.safetensors")
    assert torch.equal(before, torch.get_rng_state())
    assert same(task, loaded)

    def outcomes(task, model):
        examples = task.examples(trips)
        retrained = unlearn.train(examples, adapter=task.adapter, recipe=task.recipe(examples))
        return {"output": task.predict(model, examples), "retrained": retrained.model}

    assert same(outcomes(task, model), outcomes(loaded, twin))


def test_roads_can_be_kept_elsewhere(task, trips, tmp_path):
    task.save(tmp_path / "stages.json", with_roads=False)
    assert "edge_ids" not in (tmp_path / "stages.json").read_text()
    loaded = type(task).load(tmp_path / "stages.json", roads=trips.roads)
    assert getattr(loaded, "roads", trips.roads) is trips.roads


def test_moving_a_task_leaves_no_network_behind(task):
    assert devices(task.to("meta")) == {"meta"}
    assert devices(task) == {"cpu"}


@dataclass(frozen=True)
class Record:
    box: Box
    names: Texts
    parts: dict[str, Floats]
    schedule: unlearn.ReduceOnPlateau | unlearn.WarmupCosine | None
    sizes: tuple[int, ...] = (1, 2)


RECORD = Record(
    Box(0.1, 0.2, 1 / 3, 0.4),
    np.array(["=é\n", ""], dtype=object),
    {"a": np.arange(6.0)[::2], "none": np.empty((0, 2))},
    unlearn.WarmupCosine(0.5),
)


def edited(tmp_path, **changes):
    storage.save(RECORD, path := tmp_path / "record.json")
    stored = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in stored.items() if value != ()}))
    return path


def test_a_missing_field_gets_its_default(tmp_path):
    assert same(storage.load(Record, edited(tmp_path, sizes=())), RECORD)


@pytest.mark.parametrize(
    "change",
    [
        {"schedule": {"os.system": {}}},
        {"schedule": {"WarmupCosine": {"warmup_share": 7}}},
        {"sizes": ["one"]},
        {"box": [1, 2]},
        {"box": {"network": "box"}},
        {"names": ()},
        {"parts": {"b": {"array": "parts.b"}}},
        {"extra": 1},
    ],
    ids=str,
)
def test_only_what_the_class_declares_is_built(change, tmp_path):
    with pytest.raises(DataError, match="is damaged"):
        storage.load(Record, edited(tmp_path, **change))


def test_what_would_not_come_back_is_refused(tmp_path):
    with pytest.raises(TypeError, match="schedule can't be stored"):
        storage.save(Record(RECORD.box, RECORD.names, {}, print), tmp_path / "record.json")
    assert not list(tmp_path.iterdir())
