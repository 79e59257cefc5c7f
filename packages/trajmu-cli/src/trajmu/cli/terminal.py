"""A running study, as the terminal shows it."""

import click
from rich.progress import Progress, TaskID

from trajmu.cli.display import note
from trajmu.results import Record, Results
from trajmu.study.observer import Observer
from trajmu.tables import format_table


class Terminal(Observer):
    """One bar for the run and one for each running job, with the tables printed above them."""

    def __init__(self, bars: Progress) -> None:
        self.bars = bars
        self.shown: dict[str, TaskID] = {}

    def note(self, text: str) -> None:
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
        self._show({})  # Bars that start again would erase as many lines as they last took.
        self.bars.refresh()
        self.bars.stop()
        click.echo(format_table(results, cell) + "\n")
        self.bars.start()
