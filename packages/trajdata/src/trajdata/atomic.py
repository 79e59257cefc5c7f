"""Files that appear whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from trajdata.errors import DataError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A scratch path whose file replaces ``path`` if the block ends without an error."""
    path = Path(path).absolute()
    if path.exists() and not path.is_file():
        raise DataError(f"{path} is not an ordinary file: name a file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder) / path.name
        yield partial
        partial.replace(path)
