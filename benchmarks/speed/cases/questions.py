"""Robust errors, Huber's method, slopes, pairs and groups, against R and statsmodels."""

import os
from functools import partial

import numpy as np
import polars as pl
import tables
from race import Case, Process, SelfTimed, command

import recta

FORMULA = "y ~ x1 + x2 + x3"
START = f"""
suppressMessages({{library(data.table); library(fixest)}})
setDTthreads({os.cpu_count()}); setFixest_nthreads({os.cpu_count()}); setFixest_notes(FALSE)
table <- fread(commandArgs(TRUE)[1])
"""
#: For each job: recta's formula and options, R's package and R's way.
JOBS = {
    "many clusters": (
        FORMULA,
        {"cluster": "worker"},
        "fixest",
        f"feols({FORMULA}, table, cluster = ~worker)",
    ),
    "text clusters": (
        FORMULA,
        {"cluster": "name"},
        "fixest",
        f"feols({FORMULA}, table, cluster = ~name)",
    ),
    "two-way clusters": (
        FORMULA,
        {"cluster": ["worker", "shop"]},
        "fixest",
        f"feols({FORMULA}, table, cluster = ~worker + shop)",
    ),
    "Newey-West": (
        FORMULA,
        {"lags": 20, "time": "t"},
        "fixest",
        f"feols({FORMULA}, table, vcov = NW(20) ~ t)",
    ),
    "huber": (FORMULA, {"method": "huber"}, "MASS", f"summary(MASS::rlm({FORMULA}, table))"),
    "pairs": (
        "y ~ x1 + g",
        {"pairs": "g"},
        "emmeans",
        "summary(pairs(emmeans::emmeans(lm(y ~ x1 + g, table), 'g')), infer = TRUE)",
    ),
    "slopes": (
        "y ~ x1*x2 + exp(x1)",
        {"slopes": "x1"},
        "emmeans",
        "summary(emmeans::emtrends(lm(y ~ x1*x2 + exp(x1), table), ~1, var = 'x1'))",
    ),
    "groups with hc1": (
        FORMULA,
        {"by": "shop", "se": "hc1"},
        "fixest",
        f"feols({FORMULA}, table, split = ~shop, vcov = 'hc1')",
    ),
}


def workers(rows, random):
    """Five rows to a worker, in no order; a thousand rows to a shop; and heavy tails."""
    worker, shop, level = (random.integers(0, n, rows) for n in (rows // 5, rows // 1000 + 2, 12))
    return tables.numbers(rows, 3, random).with_columns(
        y=pl.col("y") + random.standard_t(3, rows),
        worker=worker,
        name="W" + pl.Series(worker).cast(str),
        shop=shop,
        g="level " + pl.Series(level).cast(str),
        t=np.arange(rows),
    )


def written(rows):
    return tables.written(f"workers-{rows}.csv", partial(workers, rows))


def from_csv(rows, job):
    formula, options, package, call = JOBS[job]
    words = [
        word
        for name, given in options.items()
        for one in np.ravel(given)
        for word in (f"--{name}", one)
    ]
    script = tables.script(f"{job}.R", f"{START}print({call})")
    return {
        "recta": command("fit", written(rows), formula, *words),
        f"fread and {package}": Process("Rscript", script, written(rows)),
    }


def from_frame(rows, job):
    """The peers do not cross-validate, so neither does recta here."""
    formula, options, package, call = JOBS[job]
    timed = f"{START}cat(min(replicate(2, system.time({call})[['elapsed']])))"
    return {
        "recta": partial(recta.fit, pl.read_csv(written(rows)), formula, folds=0, **options),
        package: SelfTimed("Rscript", tables.script(f"{job} timed.R", timed), written(rows)),
    }


def cases(sizes):
    for rows in map(sizes.vary, sizes.among([1_000_000, 5_000_000])):
        for job in JOBS:
            yield Case(f"command csv {rows} {job}", partial(from_csv, rows, job))
            yield Case(f"recta.fit frame {rows} {job}", partial(from_frame, rows, job))
