"""`recta.fit` on a frame in memory: small tables, large categories, wide tables."""

from functools import partial

import numpy as np
import polars_ds as pds
import statsmodels.formula.api as smf
import tables
from race import Case

import recta


def frame_and_formula(rows, columns, category):
    random = np.random.default_rng(0)
    frame = tables.numbers(rows, columns, random).to_pandas()
    if category:
        frame["g"] = random.choice(list("abcde"), rows)
    return frame, "y ~ " + " + ".join(frame.columns.drop("y"))


def coefficients(*shape):
    frame, formula = frame_and_formula(*shape)
    return {
        "recta": lambda: recta.fit(frame, formula).coefficients,
        "statsmodels": lambda: smf.ols(formula, frame).fit().params,
    }


def printed(*shape):
    frame, formula = frame_and_formula(*shape)
    return {
        "recta": lambda: str(recta.fit(frame, formula)),
        "statsmodels": lambda: str(smf.ols(formula, frame).fit().summary()),
    }


def long(rows):
    frame = tables.numbers(rows, 10, np.random.default_rng(0))
    report = pds.lin_reg_report(*frame.columns[:-1], target="y", add_bias=True)
    formula = "y ~ " + " + ".join(frame.columns[:-1])
    return {
        "recta": lambda: recta.fit(frame, formula).coefficients,
        "polars-ds": lambda: frame.select(report),
    }


def cases(sizes):
    shapes = [(200, 3, False), (200, 1, False), (200, 3, True), (2_000, 10, False)]
    for rows, columns, category in sizes.among([*shapes, (20_000, 5, True)]):
        shape = sizes.vary(rows), columns, category
        name = f"recta.fit {'small' if rows < 1_000 else 'medium'} {shape[0]}x{columns}"
        name += " category" * category
        yield Case(f"{name} coefficients", partial(coefficients, *shape))
        yield Case(f"{name} printed", partial(printed, *shape), 1)
    rows = sizes.vary(2_000_000)
    yield Case(f"recta.fit large {rows}x10 coefficients", partial(long, rows))
