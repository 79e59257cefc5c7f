"""GPX tracks as rows. Each segment is a trip."""

from trajdata.reading.markup import parse_xml
from trajdata.reading.sources import File


def gpx_rows(file: File) -> list[list[str]]:
    """The trip, time, longitude and latitude of each track point."""
    rows: list[list[str]] = []
    open_tags = [""]
    segments = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal segments
        open_tags.append(tag.rpartition(":")[2])
        if open_tags[-1] == "trkseg":
            segments += 1
        elif open_tags[-1] == "trkpt":
            trip = f"{file.path.stem}/{segments}"
            rows.append([trip, "", attributes.get("lon", ""), attributes.get("lat", "")])

    def end(_: str) -> None:
        open_tags.pop()

    def text(piece: str) -> None:
        if open_tags[-2:] == ["trkpt", "time"]:
            rows[-1][1] += piece.strip("\r\n\t")

    parse_xml(file, start, end, text)
    return rows
