"""Time RidgeCV, LassoCV and least absolute deviations beside their peers, on the same data.

    python benchmarks/family.py [ridge] [lasso] [lad] [--scale 0.1] [--repeats 3]

Each peer is tried in both memory orders, and its best time counts. scikit-learn's RidgeCV refits
for every fold and penalty, which takes minutes at full scale, so a fit that slow runs only once.
"""

import argparse
import time
from functools import partial

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold
from statsmodels.regression.quantile_regression import QuantReg

import recta.sklearn

FOLDS = KFold(10, shuffle=True, random_state=0)
SLOW_SECONDS = 20


def table(rows, columns):
    """Correlated predictors, a fifth of which matter, and heavy-tailed noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns)) + 0.5 * rng.normal(size=(rows, 1))
    slopes = rng.normal(size=columns) * (np.arange(columns) % 5 == 0)
    return X, X @ slopes + 3 * rng.standard_t(4, rows)


def best_time(fit, X, y, repeats):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = fit(X, y)
        times.append(time.perf_counter() - start)
        if times[-1] > SLOW_SECONDS:
            break
    return min(times), result


def race(title, X, y, ours, peers, answer, repeats):
    """Print each fit's time and answer. recta gets the rows in NumPy's default order."""
    print(f"\n{title}, {len(X):,} × {X.shape[1]}")
    seconds, result = best_time(ours, X, y, repeats)
    print(f"  {'recta':<26}{seconds:9.3f} s{'':10}{answer(result)}", flush=True)
    for name, fit in peers.items():
        runs = (best_time(fit, np.asarray(X, order=order), y, repeats) for order in "CF")
        theirs, result = min(runs, key=lambda run: run[0])
        print(f"  {name:<26}{theirs:9.3f} s{theirs / seconds:7.1f}×  {answer(result)}", flush=True)


def choice(model):
    return f"alpha {model.alpha_:.6g}, first slope {model.coef_[0]:.10f}"


def ridge(scale, repeats):
    options = {"alphas": np.geomspace(1e-2, 1e5, 50), "cv": FOLDS}
    peers = {"scikit-learn": linear_model.RidgeCV(**options).fit}
    X, y = table(int(500_000 * scale), 100)
    ours = recta.sklearn.RidgeCV(**options).fit
    race("RidgeCV, 50 penalties, 10 folds", X, y, ours, peers, choice, repeats)


def lasso(scale, repeats):
    peers = {
        "scikit-learn": linear_model.LassoCV(cv=FOLDS).fit,
        "scikit-learn, n_jobs=-1": linear_model.LassoCV(cv=FOLDS, n_jobs=-1).fit,
    }
    X, y = table(int(500_000 * scale), 100)
    ours = recta.sklearn.LassoCV(cv=FOLDS).fit
    race("LassoCV, 100 penalties, 10 folds", X, y, ours, peers, choice, repeats)


def lad(scale, repeats):
    def ours(X, y):
        model = recta.sklearn.QuantileRegressor(alpha=0).fit(X, y)
        return np.append(model.intercept_, model.coef_)

    def statsmodels(X, y):
        return QuantReg(y, np.column_stack([np.ones(len(y)), X])).fit(q=0.5).params

    def loss(X, y, line):
        return f"Σ|residual| {np.abs(y - line[0] - X @ line[1:]).sum():.8f}"

    for rows in 20_000, 1_000_000:
        X, y = table(int(rows * scale), 10)
        peers = {"statsmodels": statsmodels}
        race("Least absolute deviations", X, y, ours, peers, partial(loss, X, y), repeats)


def main():
    races = {"ridge": ridge, "lasso": lasso, "lad": lad}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("races", nargs="*", help=f"any of {', '.join(races)}; all by default")
    parser.add_argument("--scale", type=float, default=1.0, help="share of the rows to use")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.races) - set(races):
        parser.error(f"unknown race: {', '.join(sorted(unknown))}")
    for name in options.races or races:
        races[name](options.scale, options.repeats)


if __name__ == "__main__":
    main()
