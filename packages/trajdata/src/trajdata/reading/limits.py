"""Sizes beyond which an input is refused. Each lies far above what real data reaches."""

#: Bytes in one row of a text file, and so in one cell: about 700,000 points of a polyline.
MAX_ROW_BYTES = 16_000_000
#: Points in one trip: over a hundred days at one a second.
MAX_TRIP_POINTS = 10_000_000
#: An archive may expand to this many times its size (GPS text reaches 5 to 30)...
MAX_EXPANSION = 200
#: ...or to this many bytes, whichever is more.
MIN_EXPANSION_BYTES = 64_000_000
MAX_ARCHIVE_FILES = 200_000
MAX_ARCHIVE_DEPTH = 3
