"""The ``trajmu`` command. Each subcommand imports what it needs only when it runs."""

import errno
from typing import Any

import click

from trajmu import __version__
from trajmu.cli.data import data
from trajmu.cli.deletion import apply, forget, train
from trajmu.cli.evaluate import evaluate
from trajmu.cli.inspect import inspect
from trajmu.cli.match import match
from trajmu.cli.report import report
from trajmu.errors import SettingsError
from trajmu.machine import spare_full_collections


class _Commands(click.Group):
    """Shows a user's mistake as a message, and leaves a bug its traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.UsageError as error:
            if type(error) is click.exceptions.NoArgsIsHelpError:
                raise
            raise click.UsageError(error.format_message()) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # Click ends quietly when a pipe's reader has had enough.
            cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
            raise click.ClickException(cause) from error
        except ValueError as error:
            from trajdata import DataError

            if isinstance(error, DataError | SettingsError):
                raise click.ClickException(str(error)) from error
            raise


@click.group(
    cls=_Commands,
    commands=[evaluate, report, inspect, match, train, apply, forget, data],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="trajmu")
def main() -> None:
    """Machine unlearning for GPS-trajectory models."""
    spare_full_collections()
