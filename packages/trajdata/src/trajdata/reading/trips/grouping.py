"""What the ids in the table ``raw`` stand for, where a column's name doesn't settle it."""

from trajdata.database import Database, fetch

_SAMPLE_ROWS = 200_000
_SAMPLE_IDS = 1_000


def id_groups_points(database: Database) -> bool:
    """Whether the column named ``id`` is more than a count of rows, which may start anew."""
    [repeats] = fetch(database, 'SELECT count(id) >= 2 * count(DISTINCT (id, "user")) FROM raw')
    if not repeats[0]:
        return False
    # Vehicles that report in turn have rising ids too, but each stays near its own last fix.
    [counts_rows] = fetch(
        database,
        f"""SELECT coalesce(avg(rises::INT) > 0.75, false)
                   AND coalesce(median(same_id) >= median(any_id), true)
            FROM (SELECT number(id) > lag(number(id)) OVER w AND t > lag(t) OVER w AS rises,
                      {_step("w")} AS any_id, {_step("by_id")} AS same_id
                  FROM {_fixes(f"rowid < {_SAMPLE_ROWS}")}
                  WINDOW w AS (PARTITION BY file, "user" ORDER BY t, n),
                      by_id AS (PARTITION BY file, "user", id ORDER BY t, n))""",
    )
    return not counts_rows[0]


def files_reuse_ids(database: Database, trip: str, user: str | None) -> bool:
    """Whether an id means another trip in each file, rather than one trip that spans files.

    A trip that spans files steps from one to the next as it steps within them.
    """
    key = f"hash({trip}, {user or 'NULL'})"
    shared = f"""SELECT {key} FROM raw WHERE {trip} IS NOT NULL
                 GROUP BY 1 HAVING min(file) < max(file) ORDER BY 1 LIMIT {_SAMPLE_IDS}"""
    jumps = " OR ".join(
        f"""quantile_cont(any_{step}, 0.75) FILTER (crosses)
            > 3 * quantile_cont(own_{step}, 0.9) FILTER (own_s > 0)"""
        for step in ("s", "step")
    )
    # Where each file is one moment of a feed, there are too few steps within files to judge by.
    [reused] = fetch(
        database,
        f"""SELECT coalesce(({jumps}) AND 2 * count_if(own_s > 0) >= count_if(crosses), false)
            FROM (SELECT file != lag(file) OVER w AS crosses,
                      t - lag(t) OVER w AS any_s, {_step("w")} AS any_step,
                      t - lag(t) OVER own AS own_s, {_step("own")} AS own_step
                  FROM {_fixes(f"{key} IN ({shared})")}
                  WINDOW w AS (PARTITION BY {key} ORDER BY t, n),
                      own AS (PARTITION BY {key}, file ORDER BY t, n))""",
    )
    return bool(reused[0])


def _fixes(condition: str) -> str:
    return f"""(FROM (SELECT rowid AS n, seconds(time) AS t, * FROM raw WHERE {condition})
                WHERE isfinite(t + lon + lat))"""


def _step(window: str) -> str:
    """The distance from the fix before, in the file's own units."""
    return f"abs(lon - lag(lon) OVER {window}) + abs(lat - lag(lat) OVER {window})"
