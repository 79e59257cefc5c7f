"""What a run found: its file, the figures that span its tables, and those as plain text."""

from trajmu.results.file import CELL_KEY, FILE_NAME, Record, Results, key_of, to_json

__all__ = ["CELL_KEY", "FILE_NAME", "Record", "Results", "key_of", "to_json"]
