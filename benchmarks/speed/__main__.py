"""Time every feature beside its fastest peer, and print the worst ratios first.

    python benchmarks/speed [WORD ...] [--quick] [--seed 1] [--list]

Only the cases whose names hold every word are run, such as `files csv` or `wide LassoCV`. A name
starts with its file in `cases/`. Each file there has a generator `cases(sizes)` of `race.Case`.
"""

import argparse
import compileall
import importlib
import math
import re
import sys
import warnings
from pathlib import Path

from race import Sizes, race

import recta


def chosen(words, sizes):
    areas = sorted(path.stem for path in Path(__file__).with_name("cases").glob("*.py"))
    for area in [area for area in areas if area in words] or areas:
        for case in importlib.import_module(f"cases.{area}").cases(sizes):
            name = f"{area}: {case.name}"
            if {*words} - {*areas} <= {word.lstrip("-") for word in re.split(r"[\s,:]+", name)}:
                yield name, case


def shown(name, result):
    memory = f", {result.megabytes:,.0f} MB" if result.megabytes else ""
    decimals = max(0, 2 - math.floor(math.log10(result.seconds * 1e3)))
    return f"{name} {result.seconds * 1e3:,.{decimals}f} ms{memory}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="an area, a feature, an interface or a size")
    parser.add_argument("--quick", action="store_true", help="fewer sizes and fewer runs")
    parser.add_argument("--seed", type=int, default=0, help="other than 0, it varies the sizes")
    parser.add_argument("--list", action="store_true", help="only name the cases")
    parser.add_argument("--prepare", action="store_true", help="only make their input files")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    # pip compiles what it installs, but not an editable package.
    compileall.compile_dir(Path(recta.__file__).parent, quiet=1)
    rows = []
    for name, case in chosen(options.words, Sizes(options.quick, options.seed)):
        if options.list or options.prepare:
            print(name)
            if options.prepare:
                case.contestants()
            continue
        results = race(case.contestants(), options.quick)
        print(f"{name}: {'; '.join(map(shown, results, results.values()))}", file=sys.stderr)
        (_, ours), *peers = results.items()
        peer, theirs = min(peers, key=lambda pair: pair[1].seconds)
        ratio = theirs.seconds / ours.seconds
        figures = f"{shown('recta', ours)}; {shown(peer, theirs)}"
        rows.append((ratio / case.goal, f"{ratio:6.2f}{case.goal:6.2f}  {name}: {figures}"))
    if rows:
        print(" ratio  goal  (the fastest peer's time over recta's; furthest below its goal first)")
        print("\n".join(line for _, line in sorted(rows)))


if __name__ == "__main__":
    main()
