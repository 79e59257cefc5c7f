"""``report.html`` and its tables, made from ``results.json`` and the files beside it."""
