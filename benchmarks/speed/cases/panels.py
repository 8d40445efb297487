"""Absorbed effects and instruments with clustered errors, against fixest and pyfixest."""

import os
from functools import partial

import numpy as np
import polars as pl
import tables
from race import Case, Process, SelfTimed, command, python

import recta

SPELLS, WORKERS_TO_A_FIRM = 10, 23
FIXEST = f"""
suppressMessages({{library(data.table); library(fixest)}})
setDTthreads({os.cpu_count()}); setFixest_nthreads({os.cpu_count()})
given <- commandArgs(TRUE)
table <- fread(given[1])
fitted <- function() feols(as.formula(given[2]), table, cluster = ~worker, notes = FALSE)
"""
WHOLE = FIXEST + "print(fitted())"
IN_MEMORY = FIXEST + "cat(min(replicate(3, system.time(fitted())[['elapsed']])))"
PYFIXEST = """
import sys, polars, pyfixest
table = polars.read_csv(sys.argv[1]).to_pandas()
pyfixest.feols(sys.argv[2], table, vcov={"CRV1": "worker"}).summary()
"""
ONE, THREE = "y ~ x1 + x2 | worker", "y ~ x1 + x2 | worker + firm + year"
INSTRUMENTED = "y ~ 1 | worker + year | x1 ~ x2"


def panel(rows, is_hard, random):
    """Firms are drawn at random or, in the hard panel, one row in ten moves to one of 40 near."""
    workers = rows // SPELLS
    firms, shape = workers // WORKERS_TO_A_FIRM, (workers, SPELLS)
    firm = random.integers(0, firms, shape)
    if is_hard:
        moves = random.integers(1, 21, shape) * random.choice([-1, 1], shape)
        firm[:, 1:] = (moves * (random.random(shape) < 0.1))[:, 1:]
        firm = firm.cumsum(axis=1) % firms
    worker, year = np.indices(shape).reshape(2, -1)
    levels = {"worker": worker, "firm": firm.ravel(), "year": year}
    skill, pay, trend = (random.standard_normal(of.max() + 1)[of] for of in levels.values())
    x2 = random.standard_normal(len(worker)) + trend / 2
    x1 = random.standard_normal(len(worker)) + (skill + pay + x2) / 2
    y = x1 - x2 / 2 + skill + pay + trend + random.standard_normal(len(worker))
    return pl.DataFrame({"y": y, "x1": x1, "x2": x2, **levels}).with_columns(pl.col("year") + 2001)


def lettered(rows, random):
    labels = {name: name[0].upper() + pl.col(name).cast(str) for name in ("worker", "firm")}
    return panel(rows, False, random).with_columns(**labels)


PANELS = {
    "panel": lambda rows, random: panel(rows, False, random),
    "hard-panel": lambda rows, random: panel(rows, True, random),
    "lettered-panel": lettered,
}


def written(rows, kind):
    return tables.written(f"{kind}-{rows}.csv", partial(PANELS[kind], rows))


def from_csv(rows, kind, formula, with_pyfixest):
    path = written(rows, kind)
    ours = {"recta": command("fit", path, formula, "--cluster", "worker")}
    if with_pyfixest:
        return ours | {"pyfixest": python(PYFIXEST, path, formula)}
    script = tables.script("fixest.R", WHOLE)
    return ours | {"fread and fixest": Process("Rscript", script, path, formula)}


def from_frame(rows, kind, formula):
    path, script = written(rows, kind), tables.script("fixest-timed.R", IN_MEMORY)
    return {
        "recta": partial(recta.fit, pl.read_csv(path), formula, cluster="worker"),
        "fixest": SelfTimed("Rscript", script, path, formula),
    }


def cases(sizes):
    easy, hard = (sizes.vary(rows // (5 if sizes.quick else 1)) for rows in (5_000_000, 2_000_000))
    panels = {
        "one": (easy, "panel", ONE),
        "three": (easy, "panel", THREE),
        "lettered": (easy, "lettered-panel", THREE),
        "hard": (hard, "hard-panel", THREE),
        "instrumented": (easy, "panel", INSTRUMENTED),
    }
    for name, settings in panels.items():
        size = f"large {name} {settings[0]}"
        yield Case(f"command csv {size} fixest", partial(from_csv, *settings, False))
        yield Case(f"command csv {size} pyfixest", partial(from_csv, *settings, True))
        yield Case(f"recta.fit frame {size}", partial(from_frame, *settings), 1)
    yield Case("command csv small 5000 fixest", partial(from_csv, 5_000, "panel", THREE, False), 1)
