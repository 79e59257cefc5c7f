"""Timing a piece of work in a process of its own, and printing what it took."""

import multiprocessing
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psutil

from benchmarks.speed.inputs import Inputs
from trajmu.study.workers import ENVIRONMENT

_SAMPLE_S = 0.1
_together = None


@dataclass(frozen=True)
class Figure:
    """``against`` names a baseline and gives its units per second."""

    name: str
    count: float
    unit: str
    seconds: float
    peak_gb: float
    against: tuple[str, float] | None = None
    note: str = ""

    @property
    def rate(self) -> float:
        return self.count / self.seconds

    def row(self) -> str:
        rate = _number(self.rate)
        ratio = f"{self.rate / self.against[1]:,.1f}× {self.against[0]}" if self.against else ""
        size = f"{_number(self.count)} {self.unit}" if self.unit else ""
        return (
            f"| {self.name} | {size} | {self.seconds:.3g} | {rate if self.unit else ''} "
            f"| {self.peak_gb:.2f} | {'; '.join(filter(None, [ratio, self.note]))} |"
        )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


HEADER = "| Work | Size | Seconds | Per second | Peak GB | Against |\n|---|--:|--:|--:|--:|---|"
Case = Callable[[Inputs], Iterator[Figure]]


def timed(name, work, count, unit, *, against=None, repeat=1) -> Figure:
    """The fastest of some calls."""
    seconds = []
    with _memory(psutil.Process()) as sizes:
        for _ in range(repeat):
            if _together is not None:
                _together.wait()
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    return Figure(name, count, unit, min(seconds), max(sizes) / 1e9, against)


def command(name, *arguments, count=1, unit="", note="") -> Figure:
    """Run ``trajmu`` as a user does."""
    words = [sys.executable, "-m", "trajmu", *map(str, arguments)]
    environment = {key: value for key, value in os.environ.items() if key not in ENVIRONMENT}
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    started = time.perf_counter()
    with psutil.Popen(words, env=environment, **pipes) as process, _memory(process) as sizes:
        _, complaints = process.communicate()
        seconds = time.perf_counter() - started
    if process.returncode:
        raise RuntimeError(f"{' '.join(words)} failed:\n{complaints}")
    return Figure(f"`trajmu {name}`", count, unit, seconds, max(sizes) / 1e9, note=note)


def on_every_core(case: Case) -> Case:
    """Run a copy of the case on each core, as a study runs its jobs, and add up their speeds."""
    case.copies = True
    return case


def run(case: Case, inputs: Inputs, cores: int) -> list[Figure]:
    copies = cores if getattr(case, "copies", False) else 1
    context = multiprocessing.get_context("spawn")
    with (
        _environment(ENVIRONMENT),
        ProcessPoolExecutor(copies, context, _start, (context.Barrier(copies),)) as pool,
    ):
        found = list(pool.map(_figures, [case] * copies, [inputs] * copies))
    return [
        replace(same[0], seconds=1 / sum(1 / figure.seconds for figure in same))
        for same in zip(*found, strict=True)
    ]


def _start(together) -> None:
    global _together
    _together = together
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # fastmm logs there.


def _figures(case: Case, inputs: Inputs) -> list[Figure]:
    return list(case(inputs))


@contextmanager
def _memory(process: psutil.Process) -> Iterator[list[int]]:
    """Samples of the resident bytes of a process and its children."""
    sizes, done = [0], threading.Event()

    def sample() -> None:
        while True:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children(recursive=True)]
                sizes.append(sum(member.memory_info().rss for member in family))
            if done.wait(_SAMPLE_S):
                return

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield sizes
    finally:
        done.set()
        sampler.join()


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    before = os.environ.copy()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
