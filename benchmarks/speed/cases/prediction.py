"""Predictions with their intervals, from Python and from the command."""

from functools import partial

import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf
import tables
from race import Case, command, python

import recta

COPYING = """
import sys, polars as pl
table = pl.scan_csv(sys.argv[1], try_parse_dates=True)
added = {name: pl.col("y") / k for name, k in (("prediction", 3), ("lower", 7), ("upper", 11))}
table.with_columns(**added).sink_csv(sys.argv[2])
"""
MIXED = "y ~ x1 + x2 + x3 + x4 + x5 + region + day"


def numeric(rows, training_rows):
    """statsmodels gets a ready-made array, which is its quickest way."""
    random = np.random.default_rng(0)
    old, new = (tables.numbers(length, 10, random) for length in (training_rows, rows))
    new = new.drop("y")
    ours = recta.fit(old, y="y")
    theirs = sm.OLS(old["y"].to_numpy(), sm.add_constant(old.drop("y").to_numpy())).fit()
    X = sm.add_constant(new.to_numpy(), has_constant="add")
    return {
        "recta": partial(ours.predict, new),
        "statsmodels": lambda: theirs.get_prediction(X).conf_int(obs=True),
    }


def with_category(rows):
    random, formula = np.random.default_rng(0), "y ~ x1 + x2 + x3 + x4 + region"
    old, new = (tables.sales(length, random).to_pandas() for length in (10_000, rows))
    ours, theirs = recta.fit(old, formula), smf.ols(formula, old).fit()
    return {
        "recta": partial(ours.predict, new),
        "statsmodels": lambda: theirs.get_prediction(new).conf_int(obs=True),
    }


def to_csv(rows):
    path, model, output = tables.mixed(rows), tables.scratch("m.json"), tables.scratch("out.csv")
    recta.fit(tables.mixed(100_000), MIXED).save(model)
    return {
        "recta": command("predict", model, path, "-o", output),
        "polars, reading and writing": python(COPYING, path, output),
    }


def cases(sizes):
    for size, rows, goal in (("small", 1, 0.5), ("medium", 10_000, 1), ("large", 2_000_000, 1.5)):
        rows = sizes.vary(rows) if rows > 1 else rows
        yield Case(f"recta.fit {size} {rows}x10", partial(numeric, rows, 10_000), goal)
        yield Case(f"recta.fit {size} {rows} category", partial(with_category, rows), goal)
    yield Case(f"recta.fit large {rows}x10 long-training", partial(numeric, rows, rows), 1.5)
    rows = sizes.vary(1_000_000 if sizes.quick else 3_000_000)
    yield Case(f"command large csv {rows} mixed", partial(to_csv, rows), 1 / 1.6)
