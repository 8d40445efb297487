"""Least-norm solutions, and input that scikit-learn's estimators would misread."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from recta.errors import RectaError
from recta.sklearn import LinearRegression, Ridge

pytestmark = pytest.mark.filterwarnings("ignore::recta.errors.RectaWarning")
least_squares = pytest.mark.parametrize(
    "make", [LinearRegression, lambda **options: Ridge(0, **options)], ids=["plain", "ridge"]
)
x, y = np.arange(1.0, 7), np.array([3.0, 5, 4, 8, 9, 13])
DAYS = np.arange("2024-01-01", "2024-01-08", dtype="M8[D]")[:, None]


@least_squares
@pytest.mark.parametrize("sparse", [True, False])
def test_an_unseen_level_gets_the_mean_of_the_levels(make, sparse):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=sparse)
    model = make_pipeline(encoder, make()).fit(np.c_[list("aabbcc")], [9, 11, 19, 21, 89, 91])
    assert_allclose(model.predict([["new"], ["c"]]), [40, 90], rtol=1e-15)


def test_an_unseen_level_has_no_interval():
    model = LinearRegression().fit(np.eye(3).repeat(2, axis=0), [9, 11, 19, 21, 89, 91])
    bounds = model.predict_interval([[0, 0, 0], [0, 0, 1]], mean=True)
    assert np.isnan(bounds[0]).all()
    assert_allclose(bounds[1], [90 - 3.182446305284, 90 + 3.182446305284])


@least_squares
def test_copies_share_their_slope(make):
    assert_allclose(make().fit(np.c_[x, x], y).coef_, 33 / 35, rtol=1e-15)
    assert_allclose(make().fit(np.c_[x, x + 1.7e9], y).coef_, 33 / 35, rtol=1e-15)


@least_squares
@pytest.mark.parametrize("unit", [1e-150, 1e-20, 1e20, 1e150])
def test_rank_ignores_units(make, unit):
    z = np.array([2.0, 1, 4, 3, 7, 5])
    first, second = linear_model.LinearRegression().fit(np.c_[x, z], y).coef_
    model = make().fit(np.c_[x / 7, z * unit, x * 3 / 7], y)
    assert_allclose(model.coef_, [0.7 * first, second / unit, 2.1 * first], rtol=1e-13)


@least_squares
@pytest.mark.parametrize("how", ["fit", "partial_fit"])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "rank", "width"), [(50, 50, 100), (40, 6, 9), (20, 5, 30)])
def test_least_norm_is_scikit_learns(make, how, intercept, rows, rank, width):
    rng = np.random.default_rng(rows)
    X = (rng.integers(-9, 9, (rows, rank)) @ rng.integers(-9, 9, (rank, width))).astype(float)
    Y, weights = rng.normal(size=(rows, 2)), rng.uniform(0.5, 2, rows)
    ours = getattr(make(fit_intercept=intercept), how)(X, Y, weights)
    theirs = linear_model.LinearRegression(fit_intercept=intercept).fit(X, Y, weights)
    assert_allclose(ours.coef_, theirs.coef_, rtol=0, atol=1e-12 * np.abs(theirs.coef_).max())
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-10)
    assert getattr(ours, "rank_", theirs.rank_) == theirs.rank_


@pytest.mark.parametrize("fitted", ["ns", "s", "D"])
@pytest.mark.parametrize("given", ["ns", "h", "D"])
def test_dates_are_read_in_the_unit_of_the_fit(fitted, given):
    days, later = DAYS.astype(f"M8[{fitted}]"), DAYS.astype(f"M8[{given}]")
    assert LinearRegression().fit(days[:6], y).predict(later[6:]) == pytest.approx(13.6, 1e-14)
    model = LinearRegression().partial_fit(days[:3], y[:3]).partial_fit(later[3:6], y[3:])
    assert model.predict(later[6:]) == pytest.approx(13.6, 1e-14)


def test_part_of_a_day_is_not_dropped():
    noon = DAYS[6:] + np.timedelta64(12, "h")
    assert LinearRegression().fit(DAYS[:6], y).predict(noon) == pytest.approx(13.6 + 33 / 35)


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        (DAYS.astype("M8[ns]"), np.array([["2500-01-01"]], "M8[D]")),
        (DAYS, DAYS - DAYS[0]),
        (DAYS.astype(float), DAYS),
    ],
)
def test_times_that_cannot_be_converted_are_refused(fitted, given):
    with pytest.raises(RectaError, match="cannot be read as"):
        LinearRegression().fit(fitted[:6], y).predict(given)


def test_swapped_polars_columns_are_refused():
    frame = pl.DataFrame({"x": x, "square": x**2})
    with pytest.raises(ValueError, match="feature names"):
        LinearRegression().fit(frame, y).predict(frame.select("square", "x"))
