"""Times every feature, from Python and from the command line, and prints Markdown tables.

python -m benchmarks.speed                              # all but `limits` and `scale`
python -m benchmarks.speed models --trips train.csv --roads roads
python -m benchmarks.speed scale --sizes 14000 140000
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed import (
    commands,
    limits,
    loop,
    methods,
    metrics,
    models,
    plain,
    reading,
    roads,
    scale,
)
from benchmarks.speed.harness import HEADER, run
from benchmarks.speed.inputs import Inputs, generated

GROUPS = {
    module.__name__.rpartition(".")[2]: module.CASES
    for module in (reading, roads, models, plain, methods, loop, metrics, commands, limits, scale)
}
LONG = ("limits", "scale")
#: These choose their own sizes.
ONCE = {*limits.CASES, *loop.CASES, *plain.CASES, commands.bare, models.product, reading.roads}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", help=f"{', '.join(GROUPS)}, or a case: models.blue")
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000], help="generated trips")
    parser.add_argument("--trips", type=Path, help="your own, in place of generated ones")
    parser.add_argument("--roads", type=Path)
    parser.add_argument("--cores", type=int, default=min(os.cpu_count(), 2))
    args = parser.parse_args()
    if bool(args.trips) != bool(args.roads):
        parser.error("--trips and --roads go together")
    known = GROUPS | {f"{name}.{c.__name__}": [c] for name, cases in GROUPS.items() for c in cases}
    if unknown := set(args.names) - set(known):
        parser.error(f"unknown: {', '.join(unknown)}. There are: {', '.join(known)}")

    with TemporaryDirectory() as folder:
        if args.trips:
            sources = [(args.trips.absolute(), args.roads.absolute())]
        else:
            sources = [generated(size, Path(folder)) for size in args.sizes]
        for name in args.names or [name for name in GROUPS if name not in LONG]:
            print(f"\n## {name}\n\n{HEADER}", flush=True)
            for case in known[name]:
                for files in sources[: 1 if case in ONCE else None]:
                    with TemporaryDirectory(dir=folder) as scratch:
                        for figure in run(case, Inputs(*files, Path(scratch)), args.cores):
                            print(figure.row(), flush=True)


if __name__ == "__main__":
    main()
