"""From times as people write them to seconds since 1970."""

import re
from difflib import get_close_matches

import numpy as np

from trajdata.database import Database, fetch, literal
from trajdata.errors import DataError
from trajdata.reading.account import Account
from trajdata.reading.trips.options import NO_COLUMN, ReadOptions

#: A time of day with no colon: 083015, or a count from midnight.
BARE_CLOCK = r"\d{1,8}(?:[.,]\d+)?"

# What a spreadsheet makes of a long number: 1.37E+18.
_ROUNDED = r"\d([.,]\d{1,5})?E\+\d\d"
_SAMPLE = 20_000
_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Each unit's range covers the years 1973 to 5138, and no two overlap.
_BY_SIZE = "n / if(n < 1e11, 1, if(n < 1e14, 1e3, if(n < 1e17, 1e6, 1e9)))"
_ISO = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?)?"
_ZONE = r"(?:Z|UTC|GMT)?(?:[+-]\d\d(?::?\d\d)?)?"
_CLOCK = rf"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?|{BARE_CLOCK}"
_PARTS = rf"(?i)^(.*?)[ ,T_]+({_CLOCK}) ?([AP]M)? ?({_ZONE})$"
_HHMMSS = r"^0*([01]\d|2[0-3])([0-5]\d)([0-5]\d(?:[.,]\d+)?)$"
_NUMERIC_DATE = r"^(\d\d?)([./-])(\d\d?)[./-]\d\d"
_DATES = ["%d-%b-%y", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y", "%Y-%m-%d", "%Y%m%d"]
_CLOCKS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%n%p"]


def set_timezone(database: Database, timezone: str) -> None:
    [known] = fetch(database, "SELECT name FROM pg_timezone_names()")
    if timezone.lower() not in {name.lower() for name in known}:
        near = get_close_matches(timezone, known.tolist(), 1) or ["Europe/Lisbon"]
        raise DataError(f"unknown time zone {timezone!r}: give a name such as {near[0]}")
    database.execute(f"SET TimeZone = {literal(timezone)}")


def define_seconds(database: Database, stamps: str, options: ReadOptions, account: Account) -> None:
    """Define the macro ``seconds(text)`` to suit the column ``t`` of the query ``stamps``."""
    stamps = f"(FROM ({stamps}) WHERE t IS NOT NULL)"
    texts, numbers, rounded = fetch(
        database,
        f"SELECT t, number(t), regexp_full_match(t, '{_ROUNDED}') FROM {stamps} LIMIT {_SAMPLE}",
    )
    if len(texts) == 0:
        raise DataError("the time column is empty")
    if rounded.mean() > 0.9 and len(set(texts)) < len(texts) / 2:
        raise DataError(
            f"a spreadsheet has rounded the times to {texts[rounded][0]}: export them again as text"
        )
    numbers = numbers[np.isfinite(numbers)]
    if 2 * len(numbers) < len(texts):
        parts = list(filter(None, map(re.compile(_PARTS).match, texts)))
        is_bare = 2 * sum(":" not in part[1] + part[2] for part in parts) > len(texts)
        clock = _bare_clock(database, stamps, options) if is_bare else "p.clock"
        body, words = _from_text(database, stamps, clock, options, account), "dates and times"
        if not all(part[4] for part in parts):
            _note_zone(options, account)
    elif not options.time_unit and (digits := _packed_format(float(np.median(numbers)))):
        body, words = _local(f"try_strptime(t, '{digits}')"), "digits from the year to the minute"
        _note_zone(options, account)
    elif options.time_unit == "excel":
        moment = "try(TIMESTAMP '1899-12-30' + to_milliseconds(round(number(t) * 864e5)::BIGINT))"
        body, words = _local(moment), "spreadsheet days"
        _note_zone(options, account)
    else:
        unit = options.time_unit or _unit_of(float(np.median(numbers)), numbers.tolist())
        since_1970 = np.median(numbers) >= 1e8 * _PER_SECOND[unit]
        database.execute(f"CREATE MACRO by_size(n) AS {_BY_SIZE}")
        body = f"number(t) / {_PER_SECOND[unit]}" if options.time_unit else "by_size(number(t))"
        # Among dates, a zero or a small number is a logger's way to say "unknown".
        body = f"CASE WHEN number(t) > 1e7 THEN {body} END" if since_1970 else body
        words = f"{unit} since {'1970' if since_1970 else 'an unknown start, taken as 1970'}"
    database.execute(f"CREATE MACRO seconds(t) AS {body}")
    account.understood["times"] = f"{words}, such as {texts[0][:40]!r}"


def _packed_format(typical: float) -> str | None:
    """202103200022 and 20210320002200 would be 1976 and 2610 in milliseconds."""
    if 1990e8 < typical < 2100e8:
        return "%Y%m%d%H%M"
    return "%Y%m%d%H%M%S" if 1990e10 < typical < 2100e10 else None


def _unit_of(typical: float, numbers: list[float]) -> str:
    if min(numbers) > 32_000 and max(numbers) < 55_000 and any(n % 1 for n in numbers):
        raise DataError(
            f"times such as {numbers[0]} can be seconds or a spreadsheet's days: "
            "say which with --time-unit s or --time-unit excel"
        )
    return next((unit for unit, scale in _PER_SECOND.items() if typical < 1e11 * scale), "ns")


def _local(timestamp: str) -> str:
    return f"epoch(try_cast({timestamp} AS TIMESTAMPTZ))"


def _bare_clock(database: Database, stamps: str, options: ReadOptions) -> str:
    """SQL that gives ``p.clock`` its colons. A spreadsheet may have cut its leading zeros."""
    if unit := options.time_unit:
        seconds = f"number(p.clock) / {_PER_SECOND.get(unit, 1 / 86_400)}"
        moment = f"make_timestamp(round({seconds} * 1e6)::BIGINT)"
        return f"CASE WHEN {seconds} < 86400 THEN strftime({moment}, '%X.%f') END"
    is_hhmmss, example = fetch(
        database,
        rf"""SELECT bool_or(regexp_matches(clock, '^\d{{6}}'))
                    AND avg(regexp_matches('00000' || clock, '{_HHMMSS}')::INT) > 0.95, max(t)
             FROM (SELECT t, regexp_extract(t, '{_PARTS}', 2) AS clock FROM {stamps})
             WHERE strlen(clock) > 0""",
    )
    if not is_hhmmss[0]:
        raise DataError(
            f"the time of day in {example[0][:40]!r} is neither HH:MM nor HHMMSS: if it counts "
            f"from midnight, give its --time-unit; if it needs no date, --date-column {NO_COLUMN}"
        )
    return rf"regexp_replace('00000' || p.clock, '{_HHMMSS}', '\1:\2:\3')"


def _from_text(
    database: Database, stamps: str, clock: str, options: ReadOptions, account: Account
) -> str:
    order = "%d-%m" if _is_day_first(database, stamps, options, account) else "%m-%d"
    dates = [f"{order}-%y", f"{order}-%Y", *_DATES]
    # 200321 may start with the day or the year, and would parse as 1 February 2003.
    day = r"regexp_replace(regexp_replace(p.day, '^\d{1,7}$', ''), '[ ,./-]+', '-', 'g')"
    day = f"try_strptime({day}, {dates})"
    clock = f"try_strptime(replace({clock}, ',', '.') || p.half, {_CLOCKS})"
    zone = "regexp_replace(regexp_replace(p.zone, '(?i)^[a-z]+$', 'Z'), '(?i)^[a-z]{3}', '')"
    database.execute(
        f"CREATE MACRO respell(p) AS strftime({day}, '%x ') || strftime({clock}, '%X.%f') || {zone}"
    )
    parts = f"regexp_extract(t, '{_PARTS}', ['day', 'clock', 'half', 'zone'])"
    return _local(f"CASE WHEN regexp_full_match(t, '{_ISO}') THEN t ELSE respell({parts}) END")


def _note_zone(options: ReadOptions, account: Account) -> None:
    account.understood["time zone"] = options.timezone or "UTC"
    if options.timezone is None:
        account.notes.append("The times state no zone and were read as UTC (see --timezone).")


def _is_day_first(database: Database, stamps: str, options: ReadOptions, account: Account) -> bool:
    """The order of day and month in dates such as 20/03/2021, which the whole column settles."""
    day_first = options.day_first
    if day_first is None:
        first, second, dotted, counts, examples = fetch(
            database,
            f"""SELECT p.a::INT, p.b::INT, p.mark = '.', count(*), min(t)
                FROM (SELECT t, regexp_extract(t, '{_NUMERIC_DATE}', ['a', 'mark', 'b']) AS p
                      FROM {stamps} WHERE regexp_matches(t, '{_NUMERIC_DATE}'))
                GROUP BY ALL ORDER BY ALL""",
        )
        unsure = (first <= 12) & (second <= 12) & (first != second) & (first * second > 0)
        as_day = counts[(first > 12) & (first <= 31) & (second <= 12)].sum()
        as_month = counts[(second > 12) & (second <= 31) & (first <= 12)].sum()
        # A stray row may disagree, and is then dropped. Nobody puts the month first with dots.
        settled = max(as_day, as_month) > 20 * min(as_day, as_month)
        if not settled and (as_day or (unsure & ~dotted).any()):
            example = examples[unsure.argmax()][:40]
            raise DataError(
                f"the dates don't settle whether the day or the month comes first in {example!r}: "
                "say which with --day-first or --month-first"
            )
        if len(counts) == 0:
            return True
        day_first = bool(as_day >= as_month)
    account.understood["dates"] = "day first" if day_first else "month first"
    return day_first
