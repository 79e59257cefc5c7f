"""What the work runs on: the device, the software and the clock. Torch loads only on demand."""

import atexit
import gc
import platform
import time
from dataclasses import dataclass, field
from importlib import import_module

from trajmu.errors import SettingsError, require_known

DEVICES = ("auto", "cpu", "cuda", "mps")
_PACKAGES = ("trajmu", "trajdata", "trajmodels", "trajmetrics", "unlearn", "torch", "numpy")


def resolve_device(name: str) -> str:
    """``cpu``, ``cuda`` or ``mps``. ``auto`` is CUDA where there is one, else MPS, else the CPU."""
    require_known("device", name, DEVICES)
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        return next(kind for kind, found in present.items() if found)
    if not present[name]:
        raise SettingsError(
            f"PyTorch {torch.__version__} finds no {name} device on this machine: use --device cpu"
        )
    return name


def versions() -> dict[str, str]:
    packages = {name: str(import_module(name).__version__) for name in _PACKAGES}
    return {"python": platform.python_version()} | packages


def spare_full_collections() -> None:
    """For our own processes: searching torch's modules for garbage slows each start and exit."""
    gc.set_threshold(*gc.get_threshold()[:2], 100)
    atexit.register(gc.freeze)


@dataclass(frozen=True)
class Clock:
    """Wall and CPU time since it was made."""

    wall: float = field(default_factory=time.perf_counter)
    cpu: float = field(default_factory=time.process_time)

    def read(self) -> tuple[float, float]:
        return round(time.perf_counter() - self.wall, 3), round(time.process_time() - self.cpu, 3)
