"""Correct digits with default settings, beside scikit-learn, statsmodels and NumPy.

    python benchmarks/accuracy.py [--reference FOLDER] [--quick]

FOLDER holds NIST's StRD sets (nist/*.csv, nist/certified.json) and Wilkinson's quiz
(wilkinson-nasty.csv, wilkinson-answers.csv). The run fails if recta falls short on any route.
"""

import argparse
import csv
import json
import os
import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import sklearn.linear_model
import statsmodels.api as sm
from exact import digits, hard_tables, least_squares

import recta
import recta.sklearn
from recta.core import kernel, routes

PEERS = ("scikit-learn", "statsmodels", "numpy")
# Left alone; then so that the fast kernel, the plain kernel and BLAS are each tried first.
LIMITS = [
    {"SMALL": routes.SMALL},
    {"SMALL": 0},
    {"SMALL": 0, "LARGE": 0, "SLIM": 0},
    {"SMALL": 0, "LARGE": 0, "SLIM": 0, "WIDE": 0},
]


def on_every_route(measure):
    """The fewest digits on the route that a table takes, and with each other one tried first."""
    found = []
    for build in (*kernel.BUILDS, "numpy"):
        for limits in LIMITS:
            with (
                mock.patch.dict(os.environ, RECTA_KERNEL=build),
                mock.patch.multiple(routes, **limits),
            ):
                found.append(measure())
    return np.min(found, axis=0)


def scored(fit, estimates, errors):
    rows = fit.coefficients
    return digits([c.estimate for c in rows], estimates), digits(
        [c.std_error for c in rows], errors
    )


def peer_digits(X, y, intercept, estimates):
    design = np.column_stack([np.ones(len(y), X.dtype), X]) if intercept else X

    def with_sklearn():
        model = sklearn.linear_model.LinearRegression(fit_intercept=intercept).fit(X, y)
        return np.append(model.intercept_, model.coef_)[1 - intercept :]

    found = []
    for peer in (
        with_sklearn,
        lambda: sm.OLS(y, design).fit().params,
        lambda: np.linalg.lstsq(design, y)[0],
    ):
        try:
            with warnings.catch_warnings(action="ignore"):
                found.append(digits(peer(), estimates))
        except (ValueError, np.linalg.LinAlgError):
            found.append(0.0)
    return found


def nist(folder):
    paths = {path.stem.lower(): path for path in folder.glob("*.csv")}
    for name, right in json.loads((folder / "certified.json").read_text()).items():
        path = paths[name.lower()]
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        X, terms = table[:, 1:], "."
        if X.shape[1] == 1:
            X, terms = X ** np.arange(1, right["degree"] + 1), f"poly(x, {right['degree']})"
        formula = f"y ~ {terms}" + ("" if right["intercept"] else " - 1")

        def measure(path=path, formula=formula, right=right):
            fits = (recta.fit(path, formula, folds=folds) for folds in (None, 0))
            return np.min([scored(fit, right["coef"], right["se"]) for fit in fits], axis=0)

        yield (
            name,
            on_every_route(measure),
            peer_digits(X, table[:, 0], right["intercept"], right["coef"]),
        )


def wilkinson(folder):
    data = folder / "wilkinson-nasty.csv"
    with (folder / "wilkinson-answers.csv").open() as file:
        answers = list(csv.DictReader(file))
    formulas = {
        "II.F": "BIG ~ X",
        "IV.A": "X ~ poly(X, 9) - X",
        "IV.B": "X ~ X",
        "IV.D": "ZERO ~ X",
    }
    for test, formula in formulas.items():
        right = [
            a["decimal_or_expected"]
            for a in answers
            if a["test"] == test and "coef" in a["quantity"]
        ]

        def measure(formula=formula, right=right):
            fit = recta.fit(data, formula)
            return digits([c.estimate for c in fit.coefficients], right), digits(
                [fit.train.rmse], [0]
            )

        yield f"Wilkinson {test}", on_every_route(measure), []
    singular = on_every_route(lambda: recta.fit(data, "X ~ BIG + LITTLE").coef["LITTLE"] is None)
    yield "Wilkinson IV.C (singular)", [15.0 * singular] * 2, []


def hard(rows, extra):
    for name, X, y in hard_tables(rows, extra):
        estimates, errors = least_squares(X.T, y)

        def measure(X=X, y=y, estimates=estimates, errors=errors):
            model = recta.sklearn.LinearRegression().fit(X, y)
            found, of_errors = scored(recta.fit(X, y), estimates, errors)
            return min(
                found, digits(np.append(model.intercept_, model.coef_), estimates)
            ), of_errors

        yield name, on_every_route(measure), peer_digits(X, y, True, estimates)


def report(title, results, required):
    print(f"\n{title:32}{'recta':>7}{'its SE':>8}" + "".join(f"{peer:>14}" for peer in PEERS))
    passed = True
    for name, ours, theirs in results:
        short = min(ours) < required
        passed &= not short
        peers = "".join(f"{found:14.1f}" for found in theirs)
        print(
            f"  {name:30}{ours[0]:7.1f}{ours[1]:8.1f}{peers}{'  FAILS' * bool(short)}", flush=True
        )
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference", type=Path)
    parser.add_argument("--quick", action="store_true", help="only the short hard tables")
    options = parser.parse_args()
    passed = []
    if options.reference:
        passed.append(report("NIST StRD", nist(options.reference / "nist"), 13))
        passed.append(report("Wilkinson's quiz", wilkinson(options.reference), 13))
    shapes = [(40, 0)] if options.quick else [(40, 0), (200_000, 3), (6_000, 40)]
    for rows, extra in shapes:
        passed.append(report(f"{rows:,} rows, {extra} more columns", hard(rows, extra), 11))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
