"""How a caller follows a run."""

from trajmu.results import Record, Results


class Observer:
    """Ignores everything. Override what you want to hear of."""

    def note(self, text: str) -> None:
        """A line about the data, such as what was dropped."""

    def progress(self, share: float, running: dict[str, float]) -> None:
        """The share of the run that is done, and that of each running job, by its title."""

    def table(self, results: Results, cell: Record) -> None:
        """The rows of this cell have been added to the results."""
