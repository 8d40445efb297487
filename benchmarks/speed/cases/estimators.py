"""Each `recta.sklearn` estimator beside its namesake, with the same parameters and folds.

So scikit-learn stops at its default tolerance, while recta reaches the optimum.
"""

import shutil
from functools import partial

import numpy as np
import tables
from race import Case, SelfTimed
from scipy import sparse
from sklearn import linear_model
from statsmodels.api import QuantReg, add_constant

import recta.sklearn

#: The first shape of each kind is the one for --quick.
SHAPES = {
    "small": [(442, 10), (25, 3)],
    "medium": [(1_000, 300), (300, 60), (10_000, 40)],
    "large": [(200_000, 30), (20_000, 400)],
    "wide": [(100, 1_000), (30, 90), (500, 4_000), (200, 20_000)],
    "sparse": [(1_000, 20_000), (20_000, 1_000)],
    "one-hot": [(442, 18), (5_000, 120)],
    "indicators": [(2_000, 40), (20_000, 300)],  # one-hot and sparse
    "targets": [(442, 10), (25, 3), (300, 60), (20_000, 40)],  # ten of them
}
ESTIMATORS = {
    "LinearRegression": {},
    "Ridge": {},
    "RidgeCV": {},
    "RidgeCV 5-fold": {"alphas": np.geomspace(0.01, 1e4, 5), "cv": 5},
    "Lasso": {"alpha": 0.1},
    "ElasticNet": {"alpha": 0.1},
    "Lars": {},
    "LassoCV": {},
    "ElasticNetCV": {},
    "QuantileRegressor": {"alpha": 0},
}
GLMNET = """
arguments <- commandArgs(TRUE)
shape <- as.integer(arguments[2:4])
file <- file(arguments[1], "rb")
X <- matrix(readBin(file, "double", shape[1] * shape[2]), shape[1])
y <- readBin(file, "double", shape[1])
alphas <- readBin(file, "double", shape[3])
folds <- sort(rep_len(1:5, shape[1]))
suppressMessages(library(glmnet))
fit <- function() cv.glmnet(X, y, lambda = alphas, foldid = folds, standardize = FALSE)
cat(min(replicate(2, system.time(fit())[["elapsed"]])))
"""


def table(rows, columns, kind="dense"):
    """Correlated predictors, of which about 20 at most matter, and heavy-tailed noise."""
    rng = np.random.default_rng(0)
    if kind == "sparse":
        X = 10 * sparse.random_array((rows, columns), density=0.005, format="csr", rng=rng)
    elif kind in ("one-hot", "indicators"):
        counts = columns // 6, columns // 3, columns - columns // 6 - columns // 3
        X = np.hstack([np.eye(levels)[rng.integers(levels, size=rows)] for levels in counts])
        X = X if kind == "one-hot" else sparse.csr_array(X)
    else:
        X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    matters = np.arange(columns) % max(5, columns // 20) == 0
    targets = [
        X @ (rng.normal(size=columns) * matters) + rng.standard_t(4, rows)
        for _ in range(10 if kind == "targets" else 1)
    ]
    return X, np.column_stack(targets) if kind == "targets" else targets[0]


def is_feasible(name, kind, rows, columns):
    """Whether the namesake takes this table, and finishes in seconds."""
    if name == "QuantileRegressor":
        return kind in ("small", "medium", "large") and columns < 100
    if kind == "targets":
        return name not in ("LassoCV", "ElasticNetCV")
    return kind not in ("sparse", "indicators") or name not in ("Lars", "LassoCV", "ElasticNetCV")


def beside_namesake(name, shape, kind):
    (X, y), estimator = table(*shape, kind), name.split()[0]
    ours, theirs = (
        partial(getattr(side, estimator)(**ESTIMATORS[name]).fit, X, y)
        for side in (recta.sklearn, linear_model)
    )
    if estimator == "QuantileRegressor" and X.size > 20_000:
        # scikit-learn's linear programme would take minutes.
        design = add_constant(X)
        return {"recta": ours, "statsmodels": lambda: QuantReg(y, design).fit(q=0.5)}
    return {"recta": ours, "scikit-learn": theirs}


def beside_glmnet(shape):
    X, y = table(*shape)
    fit = partial(recta.sklearn.LassoCV().fit, X, y)
    alphas, data = fit().alphas_, tables.scratch("glmnet.bin")
    np.concatenate([X.ravel("F"), y, alphas]).tofile(data)
    script = tables.script("glmnet.R", GLMNET)
    return {"recta": fit, "glmnet": SelfTimed("Rscript", script, data, *shape, len(alphas))}


def cases(sizes):
    for kind, shapes in SHAPES.items():
        for usual in sizes.among(shapes):
            shape = tuple(map(sizes.vary, usual))
            size = "{} {}x{}".format(kind, *shape)
            for name in ESTIMATORS:
                if is_feasible(name, kind, *shape):
                    contestants = partial(beside_namesake, name, shape, kind)
                    goal = 2 if (name, kind) == ("LassoCV", "wide") else 1
                    yield Case(f"recta.sklearn {name} {size}", contestants, goal)
            if kind == "wide" and shutil.which("Rscript"):
                yield Case(f"recta.sklearn LassoCV {size} glmnet", partial(beside_glmnet, shape), 1)
