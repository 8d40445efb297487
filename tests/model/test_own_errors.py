"""The standard errors that quantile and Deming regression have of their own."""

from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose

import recta
from recta.sklearn import QuantileRegressor

HOUSES = np.loadtxt(files("recta") / "data/sets/houses.csv", delimiter=",", skiprows=1)
M2, PRICE = HOUSES[:, :1], HOUSES[:, 1]
x, y = np.arange(1.0, 7), np.array([3.0, 5, 4, 8, 9, 13])
METHODS = [{"quantile": 0.3}, {"method": "deming"}]


def figures(X, y, name="std_error", **options):
    fit = recta.fit(X, y, folds=0, **options)
    return np.array([getattr(c, name) for c in fit.coefficients], float)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        (None, [128990.84063962, 976.23484141365]),
        (1.0 + np.arange(len(PRICE)) % 3, [112452.92196729, 822.58228352251]),
    ],
)
def test_quantile_errors_are_those_of_quantreg(weights, expected):
    # summary(rq(price ~ m2, tau = 0.3, weights = weights), se = "ker")
    assert_allclose(figures(M2, PRICE, weights=weights, quantile=0.3), expected, rtol=1e-11)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("columns", [1, 3])
def test_the_jackknife_equals_refitting_without_each_row(columns, intercept):
    rng = np.random.default_rng(columns)
    truth = rng.normal(3, 2, (15, columns))
    X, y = truth + rng.normal(size=truth.shape), truth.sum(axis=1) + rng.normal(size=15)
    weights = np.arange(15.0) % 4
    options = {"method": "deming", "variance_ratio": 2.0, "intercept": intercept}
    without = (weights * (1 - np.eye(15)))[weights > 0]
    refits = np.array([figures(X, y, "estimate", weights=left, **options) for left in without])
    expected = refits.std(axis=0) * np.sqrt(len(refits) - 1)
    assert_allclose(figures(X, y, weights=weights, **options), expected, rtol=1e-11)


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize(("name", "tolerance"), [("estimate", 1e-13), ("std_error", 1e-11)])
def test_counts_are_repeated_rows(options, name, tolerance):
    counts = np.arange(len(PRICE)) % 4
    repeated = figures(M2.repeat(counts, 0), PRICE.repeat(counts), name, **options)
    assert_allclose(figures(M2, PRICE, name, counts=counts, **options), repeated, rtol=tolerance)


@pytest.mark.parametrize(
    ("shift", "unit"), [(1_700_000_000_000_000_000, 1), (0, 1e160), (0, 1e-160)]
)
def test_quantile_errors_keep_their_digits(shift, unit):
    rng = np.random.default_rng(2)
    X, y = rng.integers(0, 1000, (61, 2)), rng.normal(size=61)
    moved = figures((X + shift) * unit, y, method="lad")
    assert_allclose(moved[1:] * unit, figures(X, y, method="lad")[1:], rtol=1e-11)


@pytest.mark.parametrize(("shift", "unit"), [(1.7e9, 1), (0, 1e160), (0, 1e-160)])
def test_the_jackknife_keeps_its_digits(shift, unit):
    moved = figures((x[:, None] + shift) * unit, y * unit, method="deming")
    assert_allclose(moved[1], figures(x[:, None], y, method="deming")[1], rtol=1e-13)


@pytest.mark.parametrize("options", METHODS)
def test_redundant_columns_have_no_error(options):
    errors = figures(np.column_stack([M2, 2 * M2, np.ones(len(M2))]), PRICE, **options)
    assert np.isnan(errors).tolist() == [False, False, True, True]


def test_a_perfect_line_has_no_jackknife_error():
    assert_allclose(figures(x[:, None], 2 * x + 1, method="deming"), 0, atol=1e-15)


def test_a_table_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("recta.solvers.row_limit.MAX_CELLS", 70)
    for fit in (lambda *table: recta.fit(*table, method="lad"), QuantileRegressor().fit):
        with pytest.raises(recta.RectaError, match=r"at most 10 rows.* 28\."):
            fit(M2, PRICE)
