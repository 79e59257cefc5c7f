"""A cell of the results as a ranked table of plain text."""

from trajmu.results.cells import RETRAINS, SETS
from trajmu.results.file import Record, Results, key_of
from trajmu.results.names import metric_name, number, printable, title

_LEFT_ALIGNED = ("Method", "Verdict")


def format_table(results: Results, cell: Record) -> str:
    """Retrains first, then the methods by SimScore, then the classical baselines, then notes."""
    rows, baselines = (
        [record for record in records if key_of(record) == key_of(cell)]
        for records in (results.rows, results.baselines)
    )
    retrains = [row for row in rows if row["method"] in RETRAINS]
    others = sorted((r for r in rows if r not in retrains), key=lambda r: r["rank"] or len(rows))
    blocks = [[_entries(row, cell) for row in block] for block in (retrains, others, baselines)]

    lines = [line for block in blocks for line in block]
    fullest = max(lines, key=len)
    columns = list(fullest)
    header = [{column: column[part] for column in columns} for part in (0, 1)]
    lines += header
    widths = {column: max(len(line.get(column, "")) for line in lines) for column in columns}

    def draw(line: dict[tuple[str, str], str]) -> str:
        return "  ".join(
            format(line.get(column, ""), f"{'<' if column[1] in _LEFT_ALIGNED else '>'}{width}")
            for column, width in widths.items()
        ).rstrip()

    rule = "-" * (sum(widths.values()) + 2 * (len(widths) - 1))
    body = [text for block in (header, *blocks) if block for text in (*map(draw, block), rule)]
    return "\n".join(map(printable, [*_heading(cell), *body, *_notes(cell, rows, baselines)]))


def _heading(cell: Record) -> tuple[str, str]:
    trips = cell["trips"]
    return (
        f"{title(cell['task'])} ({cell['model']}) on {cell['dataset']}: "
        f"{title(cell['scenario'])} scenario, ratio {cell['ratio']:g}, seed {cell['seed']}",
        ", ".join(f"{trips[name]:,} {name}" for name in SETS) + " trips",
    )


def _entries(row: Record, cell: Record) -> dict[tuple[str, str], str]:
    """A row's texts, by the two lines of each column's heading."""
    first, second = cell["metrics"]
    entries = {("", "#"): str(row.get("rank") or ""), ("", "Method"): row["label"]}
    if row["failed"]:
        return entries | {("Sim", "Score "): "failed"}
    if "method" in row:
        mark = "~" if row["within_noise"] else " "
        entries["Sim", "Score "] = number(row["simscore"]) + mark
    for name, metric in (*((name, first) for name in SETS), ("unseen", second)):
        entries[metric_name(metric), name] = number(row["metrics"][name][metric])
    if "method" not in row:
        return entries
    entries["", "MIA"] = number(row["mia"], 2)
    entries["Time", "s"] = number(row["seconds"], 1)
    entries["Speed", "up"] = "-" if row["speedup"] is None else f"{row['speedup']:.1f}x"
    if canaries := row["canaries"]:
        guesses = canaries["right"] + canaries["wrong"]
        entries["Canaries", "found"] = f"{canaries['right']}/{guesses}"
        entries["", "p"] = number(canaries["p_value"])
    if audit := row["audit"]:
        entries["Audit", "AUC"] = f"{audit['auc']:.2f}±{(audit['high'] - audit['low']) / 2:.2f}"
        entries["", "Verdict"] = audit["verdict"]
    return entries


def _notes(cell: Record, rows: list[Record], baselines: list[Record]) -> list[str]:
    notes = []
    if any(row["within_noise"] for row in rows):
        notes.append("~ No further from Retrain than the second Retrain is: within seed noise.")
    if stages := ", ".join(cell["stages_that_saw_forget_set"]):
        notes.append(f"Pre-trained with the forget set: {stages}.")
    notes += warning_notes(rows)
    if any(row["audit"] for row in rows):
        unaudited = [row for row in rows if not (row["audit"] or row["failed"])]
        notes += [f"{row['label']} has no audit: {row['undefined']['audit']}." for row in unaudited]
    return notes + [f"{r['label']} failed: {r['failed']}" for r in rows + baselines if r["failed"]]


def warning_notes(rows: list[Record]) -> list[str]:
    """The library warns of these two things. The rows have its full words."""
    notes = []
    for finding, changed in (("Changed no weight", False), ("Raised the retain loss badly", True)):
        warned = [r["label"] for r in rows if r["warnings"] and bool(r["changed_share"]) == changed]
        if warned:
            notes.append(f"{finding}: {', '.join(dict.fromkeys(warned))}.")
    return notes
