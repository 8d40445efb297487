"""The command beside scripts that do the same job: whole process against whole process."""

import re
import shutil
from functools import partial
from pathlib import Path

import tables
from race import Case, Process, command, python

import recta

PARSING = """
import sys, polars as pl
scan = pl.scan_parquet if sys.argv[1].endswith("parquet") else pl.scan_csv
scan(sys.argv[1]).sum().collect(engine="streaming")
"""
PARSING_MIXED = """
import sys, polars as pl
table = pl.scan_csv(sys.argv[1], schema_overrides={"region": pl.Categorical, "day": pl.Date})
table.select(pl.exclude("shop", "region").max(), pl.col("region").n_unique()).collect(
    engine="streaming"
)
"""
POLARS_DS = """
import sys, polars as pl, polars_ds as pds
frame = (pl.read_parquet if sys.argv[1].endswith("parquet") else pl.read_csv)(sys.argv[1])
print(frame.select(pds.lin_reg(*frame.columns[:-1], target="y", add_bias=True, solver="choleskey")))
"""
POLARS_DS_GROUPS = """
import sys, polars as pl, polars_ds as pds
fit = pds.lin_reg("x1", "x2", "x3", "x4", "x5", target="y", add_bias=True, solver="choleskey")
print(pl.scan_parquet(sys.argv[1]).group_by("g").agg(fit).collect())
"""
PANDAS_FOLDER = """
import sys, pathlib, pandas as pd
paths = sorted(pathlib.Path(sys.argv[1]).iterdir())
print(pd.concat(map(getattr(pd, "read_" + paths[0].suffix[1:]), paths)))
"""
SKLEARN = """
import sys, numpy as np
from sklearn.linear_model import LinearRegression
table = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1)
print(LinearRegression().fit(table[:, :1], table[:, 1]).coef_)
"""
FIXEST = """
suppressMessages({library(data.table); library(fixest)})
setDTthreads(0); setFixest_nthreads(0)
table <- fread(commandArgs(TRUE))
print(feols(y ~ x1 + x2 + x3 + x4 + x5 + day | region, table, cluster = ~shop))
"""
MIXED = "y ~ x1 + x2 + x3 + x4 + x5 + region + day"
OPTIONS = {
    "--se": (MIXED, "--se", "hc3"),
    "--cluster": (MIXED, "--cluster", "shop"),
    "--test-size": (MIXED, "--test-size", "0.2"),
    "--split-by": (MIXED, "--split-by", "day"),
    "--missing fill": (MIXED, "--missing", "fill"),
    "log target": (MIXED.replace("y", "log(y)", 1),),
}
#: What is replaced in the shop's name, and by what.
UNTIDINESS = {
    "line-breaks": (r",(S\d+)\n", r',"\1\nupstairs"\n'),
    "blank-lines": (r",S7\n", ",S7\n\n"),
    "inches": (r",S7\n", ',S7"\n'),
}


def fit(path, *options):
    return command("fit", path, "-y", "y", *options)


def numeric(rows, suffix, peer, script):
    path = tables.plain(rows, suffix)
    return {"recta": fit(path), peer: python(script, path)}


def european(rows):
    return {"recta": fit(tables.european(rows)), "with points": fit(tables.plain(rows, "csv"))}


def mixed(rows):
    path = tables.mixed(rows)
    return {"recta": command("fit", path, MIXED), "parsing alone": python(PARSING_MIXED, path)}


def untidy(rows, kind):
    """Beside the same rows in a tidy file."""
    tidy, path = tables.mixed(rows), tables.scratch(f"{kind}-{rows}.csv")
    if not path.exists():
        path.write_text(re.sub(*UNTIDINESS[kind], tidy.read_text()))
    return {"recta": command("fit", path, MIXED), "the tidy file": command("fit", tidy, MIXED)}


def with_option(rows, arguments):
    path = tables.mixed(rows)
    return {"recta": command("fit", path, *arguments), "the plain fit": command("fit", path, MIXED)}


def clustered(rows):
    path, script = tables.mixed(rows), tables.script("clustered.R", FIXEST)
    ours = command("fit", path, *OPTIONS["--cluster"])
    return {"recta": ours, "fread and fixest": Process("Rscript", script, path)}


def small_files(files, suffix):
    folder = tables.small_files(files, 100, suffix)
    return {"recta": command("fit", folder, MIXED), "pandas": python(PANDAS_FOLDER, folder)}


def ten_times(rows, suffix, *options):
    return {
        "recta": fit(tables.parts(rows, 10, suffix), *options),
        "a tenth of the rows": fit(tables.parts(rows, 1, suffix), *options),
    }


def groups(count):
    path = tables.with_groups(count, 100)
    return {"recta": fit(path, "--by", "g"), "polars-ds": python(POLARS_DS_GROUPS, path)}


def houses():
    path = Path(recta.__file__).parent / "data" / "sets" / "houses.csv"
    return {"recta": command("fit", path, "price ~ m2"), "scikit-learn": python(SKLEARN, path)}


def cases(sizes):
    rows = sizes.vary(2_000_000 if sizes.quick else 8_000_000)
    for suffix, most in (("csv", 1.3), ("parquet", 1.5)):
        name, beside = f"command large {suffix} {rows}x10", partial(numeric, rows, suffix)
        yield Case(f"{name} parsing", partial(beside, "parsing alone", PARSING), 1 / most)
        yield Case(f"{name} polars-ds", partial(beside, "polars and polars-ds", POLARS_DS), 1)
        folder = f"command large {suffix} folder {rows // 4 * 10}x10 ten-times"
        yield Case(folder, partial(ten_times, rows // 4, suffix), 1 / 10)
    yield Case(f"command large csv {rows}x10 decimal-commas", partial(european, rows), 1 / 1.3)
    one_worker = partial(ten_times, rows // 4, "parquet", "--threads", 1, "--scheduler", "local")
    yield Case(f"command large parquet folder {rows // 4 * 10}x10 dask", one_worker, 1 / 10)

    rows = sizes.vary(1_000_000 if sizes.quick else 3_000_000)
    name = f"command large csv {rows} mixed"
    yield Case(f"{name} parsing", partial(mixed, rows), 1 / 1.7)
    for option, arguments in OPTIONS.items():
        yield Case(f"{name} option {option}", partial(with_option, rows, arguments), 1 / 1.4)
    for kind in UNTIDINESS:
        yield Case(f"{name} untidy {kind}", partial(untidy, rows, kind), 1 / 2)
    if shutil.which("Rscript"):
        yield Case(f"{name} --cluster fixest", partial(clustered, rows), 1)

    for files in map(sizes.vary, sizes.among([1_000, 10_000])):
        for suffix in ("csv", "parquet"):
            contestants = partial(small_files, files, suffix)
            yield Case(f"command folder of {files} small {suffix} files", contestants, 1 / 2)
    count = sizes.vary(10_000)
    yield Case(f"command medium --by {count} groups", partial(groups, count), 1)
    yield Case("command small start-up", houses)
