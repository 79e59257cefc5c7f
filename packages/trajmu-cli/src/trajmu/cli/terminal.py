"""A running study, as the terminal shows it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click
from rich.progress import Progress, TaskID

from trajmu.cli.display import note, show_account
from trajmu.data.dataset import Dataset
from trajmu.results import Record, Results
from trajmu.results.text import format_table
from trajmu.study.observer import Observer


def announced(datasets: Iterable[Dataset]) -> Iterator[Dataset]:
    """The same datasets, each with a few lines on what was read."""
    for dataset in datasets:
        show_account(f"{dataset.name}: {len(dataset.trips):,} trips", dataset)
        if dataset.generated:
            note("  These trips are not real. Name a file to use your own.")
        yield dataset


class Terminal(Observer):
    """One bar for the run and one for each running job, with the tables printed above them."""

    def __init__(self, bars: Progress) -> None:
        self.bars = bars
        self.shown: dict[str, TaskID] = {}

    def note(self, text: str) -> None:
        with self._above_the_bars():
            note(text)

    def progress(self, share: float, running: dict[str, float]) -> None:
        self._show({"study": share} | running)

    def _show(self, shares: dict[str, float]) -> None:
        for title in self.shown.keys() - shares.keys():
            self.bars.remove_task(self.shown.pop(title))
        for title, done in shares.items():
            if title not in self.shown:
                self.shown[title] = self.bars.add_task(title, total=1)
            self.bars.update(self.shown[title], completed=done)

    def table(self, results: Results, cell: Record) -> None:
        with self._above_the_bars():
            click.echo(format_table(results, cell) + "\n")

    @contextmanager
    def _above_the_bars(self) -> Iterator[None]:
        self._show({})  # Bars that start again would erase as many lines as they last took.
        self.bars.refresh()
        self.bars.stop()
        yield
        self.bars.start()
