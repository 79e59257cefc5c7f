"""``trajmu report``."""

from pathlib import Path

import click


@click.command()
@click.argument(
    "folders",
    metavar="DIR...",
    nargs=-1,
    required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write to. Default: DIR, if there is only one.",
)
def report(folders: tuple[Path, ...], out: Path | None) -> None:
    """Write report.html and its tables from the results in DIR.

    Several folders, such as runs of different seeds, are pooled into one report.
    """
    from trajmu.report.page import write_report

    click.echo(write_report(*folders, out=out))
