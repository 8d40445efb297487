from importlib.resources import files

import numpy as np
import pytest
from awkward import awkward_tables
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from recta.solvers.quantile.regression import fit_quantile

HOUSES = np.loadtxt(files("recta") / "data/sets/houses.csv", delimiter=",", skiprows=1)
M2, PRICE = HOUSES[:, :1], HOUSES[:, 1]


def assert_optimal(X, y, weights, line, quantile, intercept=True, alpha=0.0):
    """Zero is a subgradient: the rows on the line can balance the pull of all the others."""
    weights = np.ones(len(y)) if weights is None else weights
    residuals = y - line.intercept - X @ line.slopes
    design = np.column_stack([np.full(len(y), float(intercept)), X])
    on = np.abs(residuals) < 1e-11
    pull = (weights * (quantile - (residuals < 0)))[~on] @ design[~on]
    rows, which = np.unique(design[on], axis=0, return_inverse=True)
    bounds = [(w * (quantile - 1), w * quantile) for w in np.bincount(which, weights[on])]
    for slope in alpha * weights.sum() * np.sign(line.slopes):
        bounds.append((-slope, -slope) if slope else alpha * weights.sum() * np.array([-1, 1]))
    forces = np.concatenate([rows, np.eye(len(pull))[1:]]).T
    assert linprog(np.zeros(len(bounds)), A_eq=forces, b_eq=-pull, bounds=bounds).success


@given(
    awkward_tables(),
    st.sampled_from([0.02, 0.25, 0.5, 0.9]),
    st.booleans(),
    st.sampled_from([0, 0, 0.01, 0.25]),
)
def test_the_line_meets_the_optimality_condition(table, quantile, intercept, alpha):
    fit = fit_quantile(*table, quantile=quantile, intercept=intercept, alpha=alpha)
    assert_optimal(*table, fit.solution, quantile, intercept, alpha)


@pytest.mark.parametrize("quantile", [0.5, 0.97])
@pytest.mark.parametrize("kind", ["heavy tails", "ties", "mostly zero"])
def test_long_tables_reach_the_optimum_from_any_start(kind, quantile):
    rng = np.random.default_rng(1)
    X = rng.integers(0, 4, (20_000, 4)).astype(float)
    X[:, 3] = np.arange(len(X)) % 7000 == 5
    y = {
        "heavy tails": X[:, 0] + rng.standard_cauchy(len(X)),
        "ties": X[:, 0] + rng.integers(0, 3, len(X)),
        "mostly zero": rng.exponential(size=len(X)) * (rng.random(len(X)) < 0.1),
    }[kind]
    for start in None, fit_quantile(X[:50], -y[:50]).solution:
        line = fit_quantile(X, y, quantile=quantile, start=start).solution
        assert_optimal(X, y, None, line, quantile)


def test_houses():
    line = fit_quantile(M2, PRICE).solution
    assert_allclose([line.intercept, *line.slopes], [20662.79069767, 2571.05943152], atol=1e-8)


def test_units_timestamps_and_the_size_of_an_outlier_change_nothing():
    rng = np.random.default_rng(2)
    X, y = rng.integers(0, 1000, (61, 2)), rng.normal(size=61)
    y[7] = 50
    plain = fit_quantile(X, y)
    y[7] = 1e30
    assert_allclose(fit_quantile(X, y).solution.slopes, plain.solution.slopes, rtol=1e-14)
    y[7] = 50
    for moved, unit in (X + 1_700_000_000_000_000_000, 1), (X * 1e160, 1e160), (X * 1e-160, 1e-160):
        fit = fit_quantile(moved, y)
        assert_allclose(fit.solution.slopes * unit, plain.solution.slopes, rtol=1e-13)


def test_a_slope_of_zero_is_exact():
    X = np.random.default_rng(0).normal(size=(50, 3)) > 0
    line = fit_quantile(X, X[:, 0] | (np.arange(50) % 9 == 0)).solution
    assert [line.intercept, *line.slopes] == [0, 1, 0, 0]


def test_a_redundant_column_has_no_estimate():
    fit = fit_quantile(np.column_stack([M2, 2 * M2]), PRICE)
    assert fit.estimable.tolist() == [True, True, False]
    assert (fit.solution.slopes[1], fit.solution.df) == (0, 2)


@pytest.mark.parametrize("quantile", [0.5, 0.9])
@pytest.mark.parametrize("kind", ["plain", "weighted", "tied", "rare level", "far start"])
def test_a_fold_started_from_the_whole_fit_reaches_its_own_optimum(kind, quantile):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(40_000, 2)), np.ones(40_000)
    if kind == "rare level":
        X[:, 1] = np.arange(40_000) % 9_001 == 0
    y = X @ [1, -2] + rng.standard_t(2, 40_000)
    if kind == "tied":
        X, y = X.round(), y.round()
    if kind == "weighted":
        weights = rng.uniform(0.1, 5, 40_000)
    start = fit_quantile(X, y * (1.5 if kind == "far start" else 1), weights, quantile=quantile)
    X, y, weights = X[8_000:], y[8_000:], weights[8_000:]

    def loss(**options):
        line = fit_quantile(X, y, weights, quantile=quantile, **options).solution
        misses = y - line.intercept - X @ line.slopes
        return weights @ (misses * (quantile - (misses < 0)))

    assert loss(start=start.solution) == pytest.approx(loss(), rel=1e-14)
