"""Time each `recta.sklearn` estimator beside its namesake, and print the worst ratios first.

    python benchmarks/sklearn_speed.py [--quick] [--seed 1] [--glmnet] [WORD ...]

Only the cases whose names hold every word are run, such as `wide LassoCV`. Each seed gives other
sizes. Both sides have the same parameters and folds, so scikit-learn stops at its default
tolerance while recta reaches the optimum. The best of several runs counts.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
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


class Row(NamedTuple):
    name: str
    ours: float  #: seconds
    peer: float


def table(rows, columns, is_sparse=False):
    """Correlated predictors, of which about 20 at most matter, and heavy-tailed noise."""
    rng = np.random.default_rng(0)
    if is_sparse:
        X = 10 * sparse.random_array((rows, columns), density=0.005, format="csr", rng=rng)
    else:
        X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    matters = np.arange(columns) % max(5, columns // 20) == 0
    return X, X @ (rng.normal(size=columns) * matters) + rng.standard_t(4, rows)


def best_times(fits, seconds, rest=0.12):
    """Each fit's best time, from as many runs as fit in some seconds."""
    best = []
    for fit in fits:
        time.sleep(rest)  # the last library's threads spin for a while after it returns
        times, end = [], time.perf_counter() + seconds / len(fits)
        while time.perf_counter() < end or (len(times) < 2 and sum(times) < 1):
            start = time.perf_counter()
            fit()
            times.append(time.perf_counter() - start)
        best.append(min(times))
    return best


def glmnet_seconds(X, y, alphas):
    with tempfile.TemporaryDirectory() as folder:
        data, script = Path(folder, "data"), Path(folder, "fit.R")
        np.concatenate([X.ravel("F"), y, alphas]).tofile(data)
        script.write_text(GLMNET)
        command = ["Rscript", script, data, *map(str, (*X.shape, len(alphas)))]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def is_feasible(name, kind, rows, columns):
    """Whether the namesake takes this table, and finishes in seconds."""
    if name == "QuantileRegressor":
        return kind not in ("wide", "sparse") and columns < 100
    return kind != "sparse" or name not in ("Lars", "LassoCV", "ElasticNetCV")


def rows(quick=False, words=(), seed=0, glmnet=False):
    """Yield a Row for each case. Seed 0 has the sizes in SHAPES, and others vary them."""
    rng = np.random.default_rng(seed)
    for kind, shapes in SHAPES.items():
        for shape in shapes[:1] if quick else shapes:
            length, width = np.ceil(shape * rng.uniform(0.7, 1.3, 2) ** bool(seed)).astype(int)
            names = {name: f"{name} {kind} {length}x{width}" for name in ESTIMATORS}
            data = None
            for name, title in names.items():
                if set(words) <= set(title.split()) and is_feasible(name, kind, length, width):
                    data = data or table(length, width, kind == "sparse")
                    yield from _race(name, title, data, quick, glmnet and kind == "wide")


def _race(name, title, data, quick, glmnet):
    kind, options = name.split()[0], ESTIMATORS[name]
    models = [getattr(side, kind)(**options) for side in (recta.sklearn, linear_model)]
    fits = [partial(model.fit, *data) for model in models]
    if kind == "QuantileRegressor" and data[0].size > 20_000:
        # scikit-learn's linear programme would take minutes.
        title, design = f"{title}, beside statsmodels", add_constant(data[0])
        fits[1] = lambda: QuantReg(data[1], design).fit(q=0.5)
    with warnings.catch_warnings(action="ignore"):
        ours, peer = best_times(fits, 0.15 if quick else 0.4)
    yield Row(title, ours, peer)
    if glmnet and name == "LassoCV":
        yield Row(f"{title}, beside glmnet", ours, glmnet_seconds(*data, models[0].alphas_))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("words", nargs="*", help="an estimator, a kind of table or a shape")
    parser.add_argument("--quick", action="store_true", help="one shape of each kind")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--glmnet", action="store_true", help="also time R's cv.glmnet")
    found = []
    for row in rows(**vars(parser.parse_args())):
        print(f"{row.name}: {row.ours:.3g} s, peer {row.peer:.3g} s", file=sys.stderr)
        found.append(row)
    found.sort(key=lambda row: row.peer / row.ours)
    print(f"{'':44}{'recta, ms':>11}{'peer, ms':>11}{'ratio':>8}")
    for name, ours, peer in found:
        print(f"{name:44}{ours * 1e3:11.2f}{peer * 1e3:11.2f}{peer / ours:8.2f}")


if __name__ == "__main__":
    main()
