"""`recta.fit` on a frame in memory: small tables, large categories, wide tables."""

from functools import partial

import numpy as np
import polars_ds as pds
import statsmodels.api as sm
import statsmodels.formula.api as smf
import tables
from race import Case
from scipy import sparse
from sklearn.linear_model import LassoCV, LinearRegression, RidgeCV
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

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


def left_out(rows):
    frame = tables.numbers(rows, 5, np.random.default_rng(0))
    X, y = sm.add_constant(frame.drop("y").to_numpy()), frame["y"].to_numpy()
    return {
        "recta": lambda: recta.fit(frame, y="y", folds=rows).cv,
        "statsmodels' closed form": lambda: sm.OLS(y, X).fit().get_influence().resid_press,
    }


def with_levels(levels, has_slopes, rows=100_000):
    """scikit-learn solves the same ten folds from a sparse matrix, to its default tolerance."""
    random = np.random.default_rng(0)
    g, frame = random.integers(levels, size=rows), tables.numbers(rows, 3, random)
    frame = frame.with_columns(g=g, y=frame["y"] + random.normal(size=levels)[g])
    formula = "y ~ x1 * C(g) + x2 + x3" if has_slopes else "y ~ x1 + C(g) + x2 + x3"
    flags = OneHotEncoder(drop="first").fit_transform(g[:, None])
    slopes = [flags.multiply(frame["x1"].to_numpy()[:, None])] * has_slopes
    X = sparse.hstack([frame.drop("g", "y").to_numpy(), flags, *slopes], format="csr")
    return {
        "recta": lambda: recta.fit(frame, formula).cv,
        "scikit-learn": lambda: cross_validate(LinearRegression(), X, frame["y"].to_numpy(), cv=10),
    }


def wide(method, rows, columns):
    """Each side standardises the columns, and chooses the penalty on five folds."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = X[:, :10] @ random.normal(size=10) + random.normal(size=rows)
    theirs = LassoCV() if method == "lasso" else RidgeCV(np.geomspace(1, 1e6, 10), cv=5)
    return {
        "recta": lambda: recta.fit(X, y, method=method).coefficients,
        "scikit-learn": lambda: make_pipeline(StandardScaler(), theirs).fit(X, y),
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
    rows = sizes.vary(20_000)
    for length in sizes.among([rows, 10 * rows]):
        yield Case(f"recta.fit leave-one-out {length}x5", partial(left_out, length), 1)
    for levels, slope in sizes.among([(4_900, ""), (1_000, " with slopes")]):
        levels = min(sizes.vary(levels), 4_900)
        name = f"recta.fit {levels} levels{slope}, cross-validated"
        yield Case(name, partial(with_levels, levels, bool(slope)), 1)
    for method in ("ridge", "lasso"):
        for shape in sizes.among([(500, 4_000), (200, 20_000)]):
            shape = tuple(map(sizes.vary, shape))
            yield Case(
                "recta.fit wide {}x{} {}".format(*shape, method), partial(wide, method, *shape), 1
            )
