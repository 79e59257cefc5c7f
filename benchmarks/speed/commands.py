"""Whole commands, and the Python functions behind them."""

from benchmarks.speed.harness import command


def bare(inputs):
    yield min((command("--help", "--help") for _ in range(5)), key=lambda found: found.seconds)
    out = inputs.scratch / "results"
    yield command("evaluate", "evaluate", "--out", out)
    yield command("evaluate", "evaluate", "--out", out, note="resumed, with nothing left to do")
    yield command("report", "report", out)


CASES = [bare]
