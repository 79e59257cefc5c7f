"""From rows in any form to points, grouped as the file groups them."""

from collections.abc import Mapping, Sequence
from pathlib import PurePath

import numpy as np

from trajdata import ragged
from trajdata.arrays import Bools, Ints, Texts
from trajdata.database import Database, fetch, literal
from trajdata.errors import DataError
from trajdata.reading.account import Account
from trajdata.reading.ids import MISSING, refuse_rounded
from trajdata.reading.sources import File
from trajdata.reading.trips.forms import OWN_TRIPS, Form, ids_in_path
from trajdata.reading.trips.grouping import files_reuse_ids, id_groups_points
from trajdata.reading.trips.options import NO_COLUMN, ReadOptions
from trajdata.reading.trips.points import Points, sample
from trajdata.reading.trips.times import BARE_CLOCK, define_seconds

# Polylines are parsed so much text at a time, which bounds the memory beside the result.
_CHUNK_BYTES = 128_000_000
# A statement's cost for each file grows with the number of files that it names.
_CHUNK_FILES = 200
_RAGGED = "with more cells than there are columns"
# A longer number counts from 1970, and so holds its own date.
_CLOCK_ALONE = rf"^(\d\d?:|{BARE_CLOCK}$)"


class Rows:
    """The rows of all files in the one table ``raw``, with a column for each role."""

    def __init__(
        self,
        database: Database,
        files: Mapping[Form, Sequence[File]],
        options: ReadOptions,
        account: Account,
    ) -> None:
        self._database, self._options, self._account = database, options, account
        self._by_trip = "geometry" in next(iter(files)).cells
        self._files = [(file, form) for form, group in files.items() for file in group]
        database.execute("""
            CREATE TABLE raw (file INT, trip TEXT, id TEXT, "user" TEXT, time TEXT, lon DOUBLE,
                lat DOUBLE, geometry TEXT, "interval" DOUBLE, blank BOOL, ragged BOOL)""")
        before = 0
        for form, group in files.items():
            for first in range(0, len(group), _CHUNK_FILES):
                database.execute(
                    _insertion(form, group[first : first + _CHUNK_FILES], before + first)
                )
            before += len(group)
        self._file, self._first_row = fetch(
            database, "SELECT file, min(rowid) FROM raw GROUP BY file ORDER BY file"
        )

    def points(self) -> Points:
        n_rows, trips, ids, users = (
            int(count[0])
            for count in fetch(
                self._database,
                'SELECT count(*), count(trip), count(id), count("user") FROM raw WHERE NOT blank',
            )
        )
        if n_rows == 0:
            raise DataError(f"{self._files[0][0].name} has no rows of points")
        if not self._by_trip:
            define_seconds(
                self._database, "SELECT time AS t FROM raw", self._options, self._account
            )
            ids = ids and id_groups_points(self._database)
        trip = "trip" if trips else "id" if ids else None
        user = '"user"' if users else None
        trip = None if self._options.trip_column == NO_COLUMN else trip
        user = None if self._options.user_column == NO_COLUMN else user
        for role, column in (("trip", trip == "trip"), ("id", trip == "id"), ("user", user)):
            if not column:
                self._account.understood.pop(f"{role} column", None)
        if user:
            self._refuse_rounded("user", user, dispensable=self._by_trip or bool(trip))
        if trip and not self._by_trip:
            self._refuse_rounded("trip", trip, dispensable=True)
        return self._trip_rows(trip, user) if self._by_trip else self._point_rows(trip, user)

    def locate(self, row: int) -> str:
        """A row's file and its number there, which is 1 for the header. Empty lines have none."""
        place = np.searchsorted(self._first_row, row, side="right") - 1
        file, form = self._files[self._file[place]]
        return f"{file.name}, row {row - self._first_row[place] + form.layout.skip + 1}"

    def _refuse_rounded(self, role: str, column: str, *, dispensable: bool) -> None:
        query = f"SELECT DISTINCT {column} FROM raw WHERE contains({column}, '+') ORDER BY 1"
        way_out = f", or do without them with --{role}-column {NO_COLUMN}" if dispensable else ""
        refuse_rounded(role, fetch(self._database, query)[0], way_out)

    def _files_stay_apart(self, trip: str | None, user: str | None) -> bool:
        if not trip:
            # With no ids at all, each file is taken for one vehicle.
            return not user
        if len(self._files) == 1 or self._files[0][1] in OWN_TRIPS:
            return True
        if reused := files_reuse_ids(self._database, trip, user):
            self._account.notes.append(
                "Trips of one id in different files don't join up, and were kept apart."
            )
        return reused

    def _point_rows(self, trip: str | None, user: str | None) -> Points:
        database = self._database
        key = f"""coalesce({trip or "NULL"}, '') AS a, coalesce({user or "NULL"}, '') AS b,
                  {"file" if self._files_stay_apart(trip, user) else "0"} AS c"""
        database.execute(f"""
            CREATE VIEW keyed AS SELECT rowid AS n, {key}, * FROM raw WHERE NOT blank;
            CREATE TABLE groups AS
            FROM (SELECT DISTINCT a, b, c FROM keyed) ORDER BY length(a), a, length(b), b, c""")
        trip_ids, user_ids, file = fetch(database, "SELECT a, b, c FROM groups")
        chosen = np.arange(len(trip_ids))
        if trip == "trip":
            chosen = sample(len(chosen), self._options, self._account)
        row, group, lon, lat, time, is_ragged = fetch(
            database,
            f"""SELECT n, groups.rowid AS g, lon, lat, seconds(time), ragged
                FROM keyed JOIN groups USING (a, b, c)
                WHERE {_among("groups.rowid", chosen)} ORDER BY g, n""",
        )
        faults = {_RAGGED: is_ragged}
        faults |= {fault: lacks[group] for fault, lacks in _no_id(trip, trip_ids, user, user_ids)}
        if not trip and not user:
            trip_ids = np.array([PurePath(self._files[i][0].name).stem for i in file], dtype=object)
            if self._options.gap_s is None:
                self._account.notes.append(
                    "No column names trips or users, so each file was read as one vehicle "
                    "(see --trip-column and --user-column)."
                )
        return Points(
            lon=lon,
            lat=lat,
            time=time,
            offsets=np.append(np.searchsorted(group, chosen), len(group)),
            trip_ids=(user_ids if user and not trip else trip_ids)[chosen],
            user_ids=user_ids[chosen] if user else None,
            marked=trip == "trip",
            things="rows",
            faults=faults,
            locate=lambda bad: self.locate(row[bad].min()),
        )

    def _trip_rows(self, trip: str | None, user: str | None) -> Points:
        database, account = self._database, self._account
        [listed] = fetch(database, "SELECT coalesce(avg((time ^@ '[')::INT), 0) > 0.5 FROM raw")
        stamp = "trim(unnest(try_cast(time AS TEXT[])))" if listed[0] else "time"
        define_seconds(database, f"SELECT {stamp} AS t FROM raw", self._options, account)
        rows, trip_ids, user_ids, size, start, interval, is_ragged = fetch(
            database,
            rf"""SELECT rowid, {trip or "(row_number() OVER () - 1)::TEXT"}, {user or "''"},
                    if(regexp_matches(geometry, '\d'), strlen(geometry), 0),
                    {"0.0" if listed[0] else "seconds(time)"},
                    coalesce({self._options.interval_s or "NULL"}::DOUBLE, "interval"), ragged
                FROM raw WHERE NOT blank""",
        )
        if not listed[0] and np.isnan(interval).all():
            raise DataError("each row has only one time: give the step with --interval-s")
        account.count("trips with no points", int((size == 0).sum()))
        chosen = np.flatnonzero(size)
        chosen = chosen[sample(len(chosen), self._options, account)]
        if len(chosen) == 0:
            raise DataError(f"{self._files[0][0].name} has no points in any row")

        lengths, lon, lat = self._unnest(
            rows[chosen], size[chosen], "unnest(coordinates(geometry))", "item[1], item[2]"
        )
        faults = {_RAGGED: is_ragged[chosen], "whose coordinates are unreadable": lengths == 0}
        faults |= {fault: lacks[chosen] for fault, lacks in _no_id(trip, trip_ids, user, user_ids)}
        if listed[0]:
            n_times, stamps = self._unnest(rows[chosen], size[chosen], stamp, "seconds(item)")
            faults["whose times and coordinates differ in number"] = n_times != lengths
        else:
            faults["with no readable time"] = np.isnan(start + interval)[chosen]
        good = account.screen("rows", faults, lambda bad: self.locate(rows[chosen[bad][0]]))
        if not good.all():
            keep = np.repeat(good, lengths)
            lon, lat, lengths, chosen = lon[keep], lat[keep], lengths[good], chosen[good]
        offsets = ragged.offsets_of(lengths)
        if listed[0]:
            time = stamps[np.repeat(good, n_times)]
        else:
            time = ragged.positions(offsets).astype(np.float64)
            time *= np.repeat(interval[chosen], lengths)
            time += np.repeat(start[chosen], lengths)
        return Points(
            lon=lon,
            lat=lat,
            time=time,
            offsets=offsets,
            trip_ids=trip_ids[chosen],
            user_ids=user_ids[chosen] if user else None,
            marked=True,
            things="points",
            faults={},
            locate=lambda bad: self.locate(
                rows[chosen[offsets.searchsorted(bad.argmax(), "right") - 1]]
            ),
        )

    def _unnest(self, rows: Ints, size: Ints, items: str, values: str) -> list[np.ndarray]:
        """How many items each of these rows has, then each of the values for all items."""
        chunks = []
        for part in np.split(rows, np.flatnonzero(np.diff(np.cumsum(size) // _CHUNK_BYTES)) + 1):
            row, *columns = fetch(
                self._database,
                f"""SELECT n, {values} FROM (
                    SELECT rowid AS n, {items} AS item FROM raw WHERE {_among("rowid", part)})""",
            )
            chunks.append([np.diff(row.searchsorted(part, "right"), prepend=0), *columns])
        # Each piece is let go of as it is joined.
        return [np.concatenate([chunk.pop(0) for chunk in chunks]) for _ in range(len(chunks[0]))]


def _insertion(form: Form, files: Sequence[File], files_before: int) -> str:
    cells = dict(form.cells)
    ids = zip(*(ids_in_path(form, file) for file in files), strict=True)
    for role, names in zip(("trip", "user"), ids, strict=True):
        if any(names):
            cells[role] = f"[{', '.join(map(literal, names))}][file_index::INT + 1]"
    if date := cells.pop("date", None):
        day = f"regexp_replace(trim({date}), '[ T]00:00(:00)?$', '')"
        clock = f"trim({cells['time']})"
        cells["time"] = f"""if(regexp_matches({clock}, '{_CLOCK_ALONE}'),
            concat_ws(' ', {day}, {clock}), {clock})"""
    for role in {"trip", "id", "user"} & set(cells):
        # macOS spells an accent as a separate character; that must not make one user into two.
        name = f"nfc_normalize(trim({cells[role]}))"
        missing = ", ".join(map(literal, ["", *(MISSING if role in form.cells else ())]))
        cells[role] = f"if(trim({cells[role]}) IN ({missing}), NULL, {name})"
    # A polyline is not trimmed: that would scan it, and its parser doesn't mind spaces.
    macros = {"lon": "number", "lat": "number", "interval": "number", "time": "words"}
    columns = ", ".join(
        f'{macros.get(role, "")}({cell}) AS "{role}"' for role, cell in cells.items()
    )
    return f"""INSERT INTO raw BY NAME SELECT file_index + {files_before} AS file, {columns},
               blank, ragged FROM {form.layout.scan(files)}"""


def _no_id(
    trip: str | None, trip_ids: Texts, user: str | None, user_ids: Texts
) -> list[tuple[str, Bools]]:
    roles = (("trip", trip, trip_ids), ("user", user, user_ids))
    return [(f"with no {role} id", ids == "") for role, column, ids in roles if column]


def _among(column: str, numbers: Ints) -> str:
    """An SQL test for these sorted numbers. The range alone lets DuckDB skip the other rows."""
    test = f"{column} BETWEEN {numbers[0]} AND {numbers[-1]}"
    if numbers[-1] - numbers[0] == len(numbers) - 1:
        return test
    marks = np.full(numbers[-1] - numbers[0] + 1, ord("0"), dtype=np.uint8)
    marks[numbers - numbers[0]] = ord("1")
    place = f"least(greatest({column} - {numbers[0]}, 0), {len(marks) - 1})::INT"
    return f"{test} AND get_bit('{marks.tobytes().decode()}'::BIT, {place}) = 1"
