"""`auto` and smooth terms, against gradient boosting and mgcv. benchmarks/auto.py times EBM."""

import sys
from functools import cache, partial

import numpy as np
import polars as pl
import tables
from race import Case, Process, SelfTimed, command

import recta

BOOSTING = """
import sys, polars
from sklearn.ensemble import HistGradientBoostingRegressor
rows = polars.read_parquet(sys.argv[1])
HistGradientBoostingRegressor().fit(rows.drop("y"), rows["y"])
"""
SMOOTH = "y ~ s(x0) + s(x1) + s(x2) + s(x3) + x4"
MGCV = f"""
suppressMessages({{library(mgcv); library(data.table)}})
rows <- fread(commandArgs(TRUE)[1])
cat(system.time(bam({SMOOTH}, data = rows, discrete = TRUE, nthreads = 2))[["elapsed"]])
"""


@cache
def table(rows):
    """Twenty columns, of which twelve bend, four are straight and some interact."""
    random = np.random.default_rng(0)
    X = random.standard_normal((20, rows))
    mean = sum(np.sin((1 + j / 6) * X[j]) for j in range(12)) + X[12:16].sum(axis=0) / 2
    mean += X[0] * X[1] / 2 + np.abs(X[2]) * np.tanh(X[3]) + (X[4] > 0) * (X[5] > 0)
    columns = {f"x{j}": column for j, column in enumerate(X)}
    return pl.DataFrame(columns | {"y": mean + random.standard_normal(rows)})


def search(rows):
    table(rows).write_parquet(path := tables.scratch(f"curves {rows}.parquet"))
    return {
        "recta": command("auto", path, "-y", "y"),
        "gradient boosting": Process(sys.executable, "-c", BOOSTING, path),
    }


def smooth(rows):
    frame = table(rows).select("y", *(f"x{j}" for j in range(5)))
    frame.write_csv(path := tables.scratch(f"curves {rows}.csv"))
    return {
        "recta": partial(recta.fit, frame, SMOOTH, folds=0),
        "mgcv": SelfTimed("Rscript", tables.script("bam.R", MGCV), path),
    }


def cases(sizes):
    for rows in map(sizes.vary, sizes.among([2_000, 1_000_000])):
        # Boosting fits one model, where a search fits dozens and scores itself.
        yield Case(f"command parquet {rows} auto", partial(search, rows), goal=0.5)
        yield Case(f"recta.fit frame {rows} smooth terms", partial(smooth, rows))
