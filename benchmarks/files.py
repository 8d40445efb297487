"""Time the command beside scripts that do the same job: whole process against whole process.

    python benchmarks/files.py [csv parquet folds scale levels groups start small cluster]

The files take about 4 GB. Runs are interleaved; each line has the best time and the peak memory.
"""

import argparse
import compileall
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path

import tables

import recta
from recta.passes.summary_pass import gather

RECTA = str(Path(sys.executable).with_name("recta"))
ROWS = 8_000_000
SLOW_SECONDS = 15

# A child's peak memory starts from its parent's, so a small process stands in between.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
PARSING = "import polars as pl; pl.scan_{kind}({path!r}).sum().collect(engine='streaming')"
POLARS_DS = """
import polars as pl, polars_ds as pds
frame = pl.read_{kind}({path!r})
print(frame.select(pds.lin_reg(*frame.columns[:-1], target="y", add_bias=True, solver="choleskey")))
"""
SKLEARN = """
import pandas as pd
from sklearn.linear_model import LinearRegression
frame = pd.read_{kind}({path!r})
print(LinearRegression().fit(frame.iloc[:, :-1], frame.iloc[:, -1]).coef_)
"""
SKLEARN_ALONE = """
import numpy as np
from sklearn.linear_model import LinearRegression
table = np.loadtxt({path!r}, delimiter=",", skiprows=1)
print(LinearRegression().fit(table[:, :1], table[:, 1]).coef_)
"""
PYFIXEST = """
import pandas as pd, pyfixest
frame = pd.read_parquet({path!r})
formula = "y ~ x1 + x2 + x3 + x4 + x5 | g"
print(pyfixest.feols(formula, frame, vcov="iid", lean=True, copy_data=False).coef())
"""
POLARS_DS_GROUPS = """
import polars as pl, polars_ds as pds
fit = pds.lin_reg("x1", "x2", "x3", "x4", "x5", target="y", add_bias=True, solver="choleskey")
print(pl.scan_parquet({path!r}).group_by("g").agg(fit).collect())
"""


def script(text, path):
    return [sys.executable, "-c", text.format(kind=path.suffix[1:], path=str(path))]


def fit(path, *options):
    return [RECTA, "fit", str(path), "-y", "y", *options]


def race(title, commands, repeats, prepare=None):
    """The last column is each time over the first command's."""
    seconds, megabytes = dict.fromkeys(commands, float("inf")), dict.fromkeys(commands, 0)
    for turn in range(repeats):
        for name, command in commands.items():
            if turn == 0 or seconds[name] < SLOW_SECONDS:
                measured = [sys.executable, "-S", "-c", MEASURE, *command]
                took, kilobytes = subprocess.check_output(measured, preexec_fn=prepare).split()
                seconds[name] = min(seconds[name], float(took))
                megabytes[name] = max(megabytes[name], int(kilobytes) / 1000)
    print(f"\n{title}")
    for name in commands:
        ratio = seconds[name] / next(iter(seconds.values()))
        print(
            f"  {name:34}{seconds[name]:7.2f} s{megabytes[name]:7.0f} MB{ratio:7.2f}×", flush=True
        )


def one_file(suffix, repeats):
    path = tables.plain(ROWS, suffix)
    commands = {
        "recta --folds 0": fit(path, "--folds", "0"),
        "recta": fit(path),
        "polars, parsing alone": script(PARSING, path),
        "polars and polars-ds": script(POLARS_DS, path),
        "pandas and scikit-learn": script(SKLEARN, path),
    }
    if suffix == "csv":
        commands["recta, with ; and decimal commas"] = fit(tables.european(ROWS))
    race(f"8M × 10, {suffix}", commands, repeats)


def folds(repeats):
    for suffix in ("csv", "parquet"):
        path = tables.plain(ROWS // 2, suffix)
        race(
            f"4M × 10, {suffix}",
            {"--folds 0": fit(path, "--folds", "0"), "10 folds": fit(path)},
            repeats,
        )


def scale(repeats):
    for suffix in ("csv", "parquet"):
        small, large = (tables.plain(rows, suffix) for rows in (ROWS // 10, ROWS))
        race(f"Ten times the rows, {suffix}", {"0.8M": fit(small), "8M": fit(large)}, repeats)
        race("And again", {"8M": fit(large), "80M, a folder": fit(tables.repeated(large, 10))}, 1)
    folder = tables.repeated(tables.plain(ROWS // 2, "parquet"), 25)
    race(
        "100M rows of Parquet, with the data segment capped at 1 GB",
        {"recta": fit(folder)},
        1,
        lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)),
    )


def levels(repeats):
    path = tables.with_levels(5_000_000, 1_000)
    commands = {
        "recta": fit(path),
        "recta --folds 0": fit(path, "--folds", "0"),
        "pyfixest": script(PYFIXEST, path),
    }
    race("5M × 5, and a category of 1,000 levels", commands, repeats)


def groups(repeats):
    path = tables.with_groups(10_000, 100)
    commands = {
        "polars-ds": script(POLARS_DS_GROUPS, path),
        "recta --by": fit(path, "--by", "g"),
        "recta --by --json": fit(path, "--by", "g", "--json"),
    }
    race("10,000 groups of 100 rows", commands, 2 * repeats)


def start(repeats):
    houses = Path(recta.__file__).parent / "data" / "sets" / "houses.csv"
    commands = {
        "recta fit houses": [RECTA, "fit", "houses", "price ~ m2"],
        "pandas and scikit-learn": script(SKLEARN, houses),
        "NumPy and scikit-learn": script(SKLEARN_ALONE, houses),
        "recta --help": [RECTA, "--help"],
    }
    race("Starting", commands, 3 * repeats)


def small(repeats):
    with tempfile.TemporaryDirectory() as folder:
        commands = {
            "Ames, -y price": [RECTA, "fit", str(tables.ames()), "-y", "price"],
            "diabetes, --report": [
                RECTA,
                "fit",
                "diabetes",
                "Y ~ .",
                "--report",
                f"{folder}/r.html",
            ],
        }
        race("Small tables", commands, repeats)


def cluster(repeats):
    """The costs behind the estimate for many machines."""
    path = tables.plain(ROWS, "parquet")
    one_core = [*fit(path, "--threads", "1"), "--scheduler", "local"]
    many = [*fit(tables.repeated(path, 5), "--threads", "1"), "--scheduler", "local"]
    race("One Dask worker with one thread", {"8M": one_core, "40M": many}, 1, on_one_core)
    gathered = gather(
        recta.fit(tables.plain(ROWS // 10, "parquet"), y="y").fitted.kept.dataset, 0, None
    )[0]
    sent = pickle.dumps(gathered.tally)
    merging = timeit.repeat(lambda: gathered.tally.merge(pickle.loads(sent)), number=1, repeat=50)
    print(f"  A summary with ten folds is {len(sent) / 1e3:.0f} kB", end="")
    print(f", and is unpacked and merged in {min(merging) * 1e3:.2f} ms")


def on_one_core():
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])


RACES = {
    "csv": lambda repeats: one_file("csv", repeats),
    "parquet": lambda repeats: one_file("parquet", repeats),
    **{run.__name__: run for run in (folds, scale, levels, groups, start, small, cluster)},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("races", nargs="*", help=" ".join(RACES))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    # pip compiles what it installs, but not an editable package.
    compileall.compile_dir(Path(recta.__file__).parent, quiet=1)
    for name in options.races or RACES:
        RACES[name](options.repeats)


if __name__ == "__main__":
    main()
