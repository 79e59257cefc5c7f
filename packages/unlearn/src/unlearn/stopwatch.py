"""Wall time that is fair to the first run in a process, and to work queued on a device."""

import time
from functools import cache

import torch


class Stopwatch:
    def __init__(self) -> None:
        _load_optimizers()
        self._started = time.perf_counter()

    def seconds(self, device: torch.device) -> float:
        torch.get_device_module(device).synchronize()
        return time.perf_counter() - self._started


@cache
def _load_optimizers() -> None:
    # A process's first optimiser makes torch import its compiler, which takes over a second.
    torch.optim.SGD([torch.zeros(1)])
