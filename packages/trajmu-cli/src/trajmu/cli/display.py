"""Notes and progress, on standard error."""

from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.progress import Progress

    from trajdata import Account
    from trajmu.data.dataset import Dataset


def note(text: str) -> None:
    click.echo(text, err=True)


def show_account(heading: str, account: "Account | Dataset") -> None:
    """What a reader dropped and assumed."""
    note(heading)
    for reason, count in account.dropped.items():
        if count:
            note(f"  dropped {count:,}: {reason}")
    for text in account.notes:
        note(f"  {text}")


def progress_bars() -> "Progress":
    """Bars that vanish when done, and that are not drawn at all into a file or a pipe."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
        disable=not console.is_terminal,
    )
