"""XML with entities off, as a stream of calls: no tree is built."""

from collections.abc import Callable
from xml.parsers import expat

from trajdata.errors import DataError
from trajdata.reading.sources import File


def parse_xml(
    file: File,
    start: Callable[[str, dict[str, str]], None] | None = None,
    end: Callable[[str], None] | None = None,
    text: Callable[[str], None] | None = None,
) -> None:
    """Call the handlers in document order. With none, only check that the file is safe XML."""

    def refuse(*_: object) -> None:
        raise DataError(f"{file.name} declares XML entities, which are not read")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = start
    parser.EndElementHandler = end
    parser.CharacterDataHandler = text
    with file.path.open("rb") as stream:
        try:
            parser.ParseFile(stream)
        except DataError:
            raise
        except expat.ExpatError as error:
            raise DataError(f"{file.name} is not well-formed XML: {error}") from error
        except (LookupError, ValueError) as error:
            place = f"{file.name}, line {parser.CurrentLineNumber}"
            raise DataError(f"{place} has a missing or unreadable value: {error}") from error
