"""Public trips and roads, fetched once into the user's cache folder."""

import hashlib
import shutil
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.parse import urlencode, urlsplit
from urllib.request import Request, urlopen

from platformdirs import user_cache_path

from trajdata.atomic import replacing
from trajdata.errors import DataError
from trajdata.geometry import Box
from trajdata.reading import Account
from trajdata.reading.markup import parse_xml
from trajdata.reading.roads.osm import osm_lines
from trajdata.reading.roads.tags import DRIVABLE
from trajdata.reading.sources import File, find_files

PORTO_URL = (
    "https://archive.ics.uci.edu/static/public/339/"
    "taxi+service+trajectory+prediction+challenge+ecml+pkdd+2015.zip"
)
OVERPASS_URL = "https://overpass-api.de/api/interpreter"
MAX_DOWNLOAD_BYTES = 4_000_000_000
#: The public Overpass servers are shared; for more, take an extract.
MAX_BOX_SQUARE_DEGREES = 1.0

Progress = Callable[[int, int | None], None]


def download_porto(
    folder: str | Path | None = None,
    *,
    url: str = PORTO_URL,
    timeout_s: float = 60,
    progress: Progress | None = None,
) -> Path:
    """The path of Porto's 1.7 million taxi trips, which are fetched unless they are there.

    The data is from Moreira-Matias et al., UCI dataset 339, under CC BY 4.0.

    Args:
        folder: By default the user's cache folder.
        timeout_s: The longest silence of the server.
        progress: Called with the bytes received and, if the server says, the bytes in all.
    """
    path = _folder(folder) / "porto" / "train.csv"
    if not path.is_file():
        with replacing(path) as partial, TemporaryDirectory(dir=partial.parent) as scratch:
            archive = Path(scratch) / "porto.zip"
            _fetch(url, None, archive, timeout_s, progress)
            files = [f for f in find_files(archive, Path(scratch)) if f.path.name == path.name]
            if not files:
                raise DataError(f"the archive at {url} holds no {path.name}")
            shutil.move(files[0].path, partial)
    return path


def download_roads(
    box: Box,
    folder: str | Path | None = None,
    *,
    url: str = OVERPASS_URL,
    timeout_s: float = 180,
    progress: Progress | None = None,
) -> Path:
    """The path of an OSM file with the box's roads, which are fetched unless they are there.

    The data is © OpenStreetMap contributors, under the ODbL. Arguments as for `download_porto`.
    """
    west, south, east, north = map(float, box)
    if not (-180 <= west < east <= 180 and -90 <= south < north <= 90):
        raise DataError("a box is west, south, east, north in degrees, in that order")
    if (east - west) * (north - south) > MAX_BOX_SQUARE_DEGREES:
        raise DataError(
            f"the box is over {MAX_BOX_SQUARE_DEGREES:g} square degree: use an .osm.pbf extract"
        )
    ways = (
        f'way["highway"~"^({"|".join(DRIVABLE)})$"]({south:.7f},{west:.7f},{north:.7f},{east:.7f})'
    )
    server = hashlib.sha256(url.encode()).hexdigest()[:8]
    path = _folder(folder) / "roads" / f"box_{west}_{south}_{east}_{north}_{server}.osm"
    if not path.is_file():
        query = f"[out:xml][timeout:{max(round(timeout_s), 1)}];({ways};>;);out body;"
        with replacing(path) as partial:
            _fetch(url, urlencode({"data": query}).encode(), partial, timeout_s, progress)
            _check_answer(File(partial, "the server's answer"))
    return path


def _folder(folder: str | Path | None) -> Path:
    return user_cache_path("trajmu", appauthor=False) if folder is None else Path(folder)


def _fetch(
    url: str, form: bytes | None, path: Path, timeout_s: float, progress: Progress | None
) -> None:
    if urlsplit(url).scheme not in ("http", "https"):
        raise DataError(f"{url} is not an http or https address")
    request = Request(url, form, {"User-Agent": "trajmu"})
    try:
        with urlopen(request, timeout=timeout_s) as response, path.open("wb") as out:
            total = response.length
            while block := response.read1(1 << 20):
                out.write(block)
                if max(out.tell(), total or 0) > MAX_DOWNLOAD_BYTES:
                    raise DataError(f"{url} sends over {MAX_DOWNLOAD_BYTES:,} bytes")
                if progress is not None:
                    progress(out.tell(), total)
            if total is not None and out.tell() < total:
                raise DataError(f"{url} broke off after {out.tell():,} of {total:,} bytes")
    except HTTPError as error:
        error.close()
        raise DataError(f"{url} answered {error.code} {error.reason}") from error
    except (OSError, HTTPException) as error:
        raise DataError(f"{url} could not be fetched: {getattr(error, 'reason', error)}") from error


def _check_answer(file: File) -> None:
    """Overpass reports a time-out as a remark below whatever it had found, with status 200."""

    def start(tag: str, _: dict[str, str]) -> None:
        if tag == "remark":
            raise DataError(
                "the Overpass server gave up: try a smaller box or a longer --timeout-s"
            )

    parse_xml(file, start)
    osm_lines(file, Account())
