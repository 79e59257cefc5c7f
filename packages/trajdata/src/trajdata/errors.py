"""The one exception that means "the input is wrong", as opposed to a bug."""


class DataError(ValueError):
    """Trips, roads or a request on them can't be used. The message names the cause."""
