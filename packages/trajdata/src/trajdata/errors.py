"""The one exception that means "the input is wrong", as opposed to a bug."""


class DataError(ValueError):
    """Trips, roads or a request on them can't be used. The message names the cause."""


# A reason in plain words, which says whether it counts rows, points or trips, and its count.
Dropped = dict[str, int]
