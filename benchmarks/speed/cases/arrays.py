"""`recta.sklearn.LinearRegression().fit` on long arrays, in both memory orders.

Every fit has an intercept. Each peer gets its input ready-made, in the form that it likes best.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np
import polars as pl
import polars_ds
from race import Case
from sklearn import linear_model

from recta.sklearn import LinearRegression

SHAPES = [(4_000_000, 10), (10_000_000, 1), (500_000, 100), (50_000, 1_000)]


def table(rows, columns):
    random = np.random.default_rng(0)
    X = random.standard_normal((rows, columns))
    return X, X @ random.standard_normal(columns) + 3 + random.standard_normal(rows)


def textbook(X, y):
    """The normal equations, with the column of ones bordered on rather than copied in."""
    ones = np.ones(len(y))
    sums = ones @ X
    gram = np.block([[np.full((1, 1), len(y)), sums], [sums[:, None], X.T @ X]])
    return np.linalg.inv(gram) @ np.append(y.sum(), y @ X)


def well_conditioned(rows, columns, order):
    X, y = table(rows, columns)
    X = np.asarray(X, order=order)
    frame = pl.from_numpy(X).with_columns(y=y)
    query = polars_ds.lin_reg(*frame.columns[:-1], target="y", add_bias=True, solver="choleskey")
    contestants = {
        "recta": partial(LinearRegression().fit, X, y),
        "polars-ds": partial(frame.select, query),
        "Ridge, Cholesky": partial(linear_model.Ridge(alpha=1e-12, solver="cholesky").fit, X, y),
        "textbook": partial(textbook, X, y),
    }
    if find_spec("sklearnex"):  # there is none for ARM
        from sklearnex.linear_model import LinearRegression as Intel

        contestants["scikit-learn-intelex"] = partial(Intel().fit, X, y)
    return contestants


def ill_conditioned(rows, columns):
    """The faster peers give wrong answers here."""
    X, y = table(rows, columns)
    X = 1.7e9 + X if columns == 1 else X[:, :1] + 1e-8 * X
    return {
        "recta": partial(LinearRegression().fit, X, y),
        "scikit-learn": partial(linear_model.LinearRegression().fit, X, y),
    }


def cases(sizes):
    for rows, columns in sizes.among(SHAPES):
        shape = sizes.vary(rows), columns
        name = "recta.sklearn large {}x{}".format(*shape)
        for order in "CF" if columns > 1 else "C":
            yield Case(f"{name} order {order}", partial(well_conditioned, *shape, order))
        if columns <= 100:
            yield Case(f"{name} ill-conditioned", partial(ill_conditioned, *shape))
