"""The one way in for trips."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from trajdata.database import Database, connect
from trajdata.errors import DataError
from trajdata.reading import tables
from trajdata.reading.account import Account
from trajdata.reading.sources import File, find_files
from trajdata.reading.trips.assemble import assemble
from trajdata.reading.trips.forms import SUFFIXES, Form, NotTrips, form_of, named_form
from trajdata.reading.trips.options import ReadOptions
from trajdata.reading.trips.rows import Rows
from trajdata.reading.trips.times import set_timezone
from trajdata.trajectories import Trajectories

# What a form implies, but a file that merely looks like it may not share.
_ASSUMED = {
    ("datum", "gcj02"): "{} files are in GCJ-02: converted (see --datum).",
    ("timezone", "Asia/Shanghai"): "As in {}, times were read in Asia/Shanghai (see --timezone).",
    ("interval_s", 15): "As in {}, points were taken to be 15 s apart (see --interval-s).",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Loaded(Account):
    """Trips, with an account of how they were read."""

    trips: Trajectories


def read_trips(source: object, **options: Any) -> Loaded:
    """Trips from a file, a folder, a pattern, an archive or a data frame.

    Unusable rows and repeated fixes are dropped and counted. Whether a trip is plausible is
    left to `clean`.

    Args:
        options: The fields of `ReadOptions`.

    Raises:
        DataError: If the source is missing, ambiguous or mostly unusable.
    """
    settings, account = ReadOptions(**options), Account()
    is_path = isinstance(source, str | PathLike)
    name = str(source) if is_path else "the data frame"
    with TemporaryDirectory(prefix="trajdata-") as scratch, connect(name) as database:
        if is_path:
            files = _by_form(database, name, settings, account, Path(scratch))
        else:
            database.register(tables.FRAME, source)
            layout = tables.Layout(tables.column_names(database, tables.FRAME), "frame")
            files = {named_form(layout, settings, name): [File(Path(), name)]}
        form = next(iter(files))
        account.understood["form"] = form.name
        account.understood.update({f"{role} column": n for role, n in form.columns.items()})
        account.notes.extend(
            _ASSUMED[option, value].format(form.name)
            for option, value in form.defaults.items()
            if (option, value) in _ASSUMED and getattr(settings, option) is None
        )
        settings = settings.with_defaults(**form.defaults)
        if settings.timezone is not None:
            set_timezone(database, settings.timezone)
        points = Rows(database, files, settings, account).points()
    return Loaded(trips=assemble(points, settings, account), **vars(account))


def _by_form(
    database: Database, source: str, options: ReadOptions, account: Account, scratch: Path
) -> dict[Form, list[File]]:
    files = find_files(source, scratch)
    forms: dict[Form, list[File]] = {}
    passed_over: list[str] = []
    refusal = NotTrips(f"{source} holds no file of trips")
    for file in files:
        if file.is_empty or (len(files) > 1 and file.suffix not in SUFFIXES):
            passed_over.append(file.name)
            continue
        try:
            form, table = form_of(database, file, options, scratch)
            forms.setdefault(form, []).append(table)
        except NotTrips as error:
            passed_over.append(file.name)
            refusal = error
    if not forms:
        raise refusal
    if len(kinds := {form.name: group[0].name for form, group in forms.items()}) > 1:
        mix = " and ".join(f"{kind} ({name})" for kind, name in kinds.items())
        raise DataError(f"{source} mixes forms, {mix}: choose files with a pattern such as '*.csv'")
    if passed_over:
        account.count(f"files that hold no trips (first: {passed_over[0]})", len(passed_over))
    return forms
