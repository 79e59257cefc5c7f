import pytest
import torch

from trajmu import SettingsError
from trajmu.machine import resolve_device


@pytest.fixture
def machine(monkeypatch):
    def having(*kinds):
        for kind in ("cuda", "mps"):
            monkeypatch.setattr(getattr(torch, kind), "is_available", lambda k=kind: k in kinds)

    return having


@pytest.mark.parametrize(
    ("present", "chosen"), [((), "cpu"), (("mps",), "mps"), (("cuda", "mps"), "cuda")]
)
def test_auto_takes_the_best_device_present(machine, present, chosen):
    machine(*present)
    assert resolve_device("auto") == chosen
    assert resolve_device("cpu") == "cpu"


def test_a_missing_or_misspelt_device_is_named(machine):
    machine("mps")
    with pytest.raises(SettingsError, match="finds no cuda device"):
        resolve_device("cuda")
    with pytest.raises(SettingsError, match="did you mean 'cuda'"):
        resolve_device("cuda0")
