"""From a model folder and new trips to the model's output."""

import inspect
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import trajdata
from trajdata import Account
from trajmodels import ModelFolder
from trajmodels.destination import check_new
from trajmu.deletion import inputs
from trajmu.deletion.jobs import Model, job
from trajmu.deletion.outputs import Output, check_format
from trajmu.errors import SettingsError


@dataclass(frozen=True)
class Applied:
    """What was made of the trips, and what their reader dropped and assumed."""

    output: Output
    account: Account


def apply(
    model: str | Path,
    trips: object,
    out: str | Path | None = None,
    *,
    neighbours: int | None = None,
    rate: float | None = None,
    every_s: float | None = None,
    device: str = "cpu",
    overwrite: bool = False,
    **reading: Any,
) -> Applied:
    """Do the model's job on ``trips``, and write the result to ``out`` if that is given.

    Args:
        neighbours: For similarity: how many of the other trips to name for each. By default 5.
        rate: For simplification: the share of all points to keep.
        every_s: For recovery: the time between points. By default that of the training trips.
        reading: The options of :func:`trajdata.read_trips`.
    """
    folder = ModelFolder.open(model)
    if out is not None:
        check_format(out)
        trajdata.check_not_input(out, trips)
        inputs.check_outside(out, model)
        check_new(out, overwrite=overwrite)
    trained, roads = inputs.load(folder, device)
    run = job.dispatch(type(trained.task))
    given = {"neighbours": neighbours, "rate": rate, "every_s": every_s}
    options = {name: value for name, value in given.items() if value is not None}
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if name not in inspect.signature(run).parameters:
            raise SettingsError(f"{flag} means nothing to a {folder.card.task} model")
        if not 0 < value < math.inf or (name == "rate" and value > 1):
            raise SettingsError(f"{flag} can't be {value}")

    loaded = inputs.read(trips, **reading)
    output = run(trained.task, Model(trained.model, roads, folder.card), loaded.trips, **options)
    if out is not None:
        output.write(out)
    return Applied(output, loaded)
