import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import NotFittedError

from recta.errors import RectaError, RectaWarning
from recta.sklearn import LinearRegression, QuantileRegressor

x, y = np.arange(1, 7), np.array([3.0, 5, 4, 8, 9, 13])
z = np.array([2, 1, 4, 3, 7, 5])
X = np.column_stack([x, z])
NANOSECONDS = 1_700_000_000_000_000_000
FRAMES = [pd.DataFrame, pl.DataFrame]


def test_unlike_scales():
    table = np.array([[12e6, 45e6, 23e6, 67e6, 31e6, 54e6], [0.03, 0.01, 0.05, 0.04, 0.02, 0.06]]).T
    model = LinearRegression().fit(table, [6.2, 7.5, 9.3, 12.7, 7.1, 13.4])
    assert_allclose([model.intercept_, *model.coef_], [2, 1e-7, 100], rtol=1e-13)


@pytest.mark.parametrize("start", [1.7e9, NANOSECONDS])
def test_timestamps_keep_their_digits_in_predictions(start):
    model = LinearRegression().fit(x[:, None] + start, y)
    assert model.coef_[0] == pytest.approx(33 / 17.5, rel=1e-15)
    assert model.predict([[7 + start]]) == pytest.approx(13.6, rel=1e-15)


@pytest.mark.parametrize("estimator", [LinearRegression(), QuantileRegressor(alpha=0)])
@pytest.mark.parametrize("frame", FRAMES)
def test_a_frame_of_mixed_types_loses_nothing(frame, estimator):
    expected = estimator.fit(np.column_stack([X, x > 4]), y).predict(np.column_stack([X, x > 4]))
    table = frame({"time": x + NANOSECONDS, "z": z.astype(np.float32), "late": x > 4})
    assert_allclose(estimator.fit(table, y).predict(table), expected, rtol=1e-14)
    assert list(estimator.feature_names_in_) == ["time", "z", "late"]
    assert not hasattr(estimator.fit(X, y), "feature_names_in_")


def test_assigned_coefficients_are_used():
    model = LinearRegression().fit(x[:, None] + 1e9, y)
    model.coef_[0], model.intercept_ = 2.0, 1.0
    assert model.predict([[3.0]]) == 7


def test_score_is_centred_without_an_intercept():
    target = np.array([21, 19, 22, 20, 23, 21])
    model = LinearRegression(fit_intercept=False).fit(x[:, None], target)
    squares = ((target - 446 / 91 * x) ** 2).sum()
    assert model.score(x[:, None], target) == pytest.approx(1 - squares / 10, rel=1e-14)


@pytest.mark.parametrize(
    ("column", "relation"),
    [(2 * x, "2·x"), (3 - x + z / 2, "3 − x + 0.5·z"), (-z, "−z"), (0 * x, "0"), (x**0, "1")],
)
def test_a_redundant_column_is_named_with_its_relation(column, relation):
    with pytest.warns(RectaWarning) as caught:
        model = LinearRegression().fit(pd.DataFrame({"x": x, "z": z, "extra": column}), y)
    assert f"is redundant: extra = {relation}. " in str(caught[0].message)
    assert caught[0].filename == __file__
    assert (model.rank_, model.residual_df_) == (2, 3)
    assert np.isnan(model.std_errors_).tolist() == ["x" in relation, "z" in relation, True]
    assert np.isnan(model.intercept_std_error_) == (relation in ("1", "3 − x + 0.5·z"))


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("unit", [1, 1e9])
@pytest.mark.parametrize(("rows", "levels"), [(40, 4), (2_500, 110)])
def test_indicators_of_every_level_are_solved_as_in_a_summary(rows, levels, unit, intercept, form):
    rng = np.random.default_rng(0)
    codes, numbers = rng.integers(levels, size=rows), rng.integers(9, size=(rows, 1))
    parts = np.eye(levels + 1)[codes], unit * numbers, np.eye(3)[rng.integers(3, size=rows)]
    table = form(np.hstack([*parts, numbers / 2 + 7]))
    rest = rng.normal(size=(rows, 2)) + codes[:, None], rng.integers(3, size=rows)
    with pytest.warns(RectaWarning) as caught:
        found = LinearRegression(fit_intercept=intercept).fit(table, *rest)
        expected = LinearRegression(fit_intercept=intercept).partial_fit(table, *rest)
    assert str(caught[0].message) == str(caught[1].message)
    assert (found.rank_, found.residual_df_) == (expected.rank_, expected.residual_df_)
    assert_allclose(found.coef_, expected.coef_, rtol=0, atol=2e-15 * np.abs(found.coef_).max())
    assert_allclose(found.predict(table), expected.predict(table), rtol=0, atol=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
def test_inference_agrees_with_statsmodels(intercept):
    weights = np.array([2.0, 1, 3, 1, 2, 1])
    design = sm.add_constant(X) if intercept else X
    expected, first = sm.WLS(y, design, weights).fit(), int(intercept)
    model = LinearRegression(fit_intercept=intercept).fit(X, y, weights)
    assert_allclose(model.std_errors_, expected.bse[first:], rtol=1e-12)
    assert_allclose(model.p_values_, expected.pvalues[first:], rtol=1e-12)
    assert_allclose(model.conf_int(0.9), expected.conf_int(0.1)[first:], rtol=1e-12)
    assert_allclose(model.intercept_conf_int(), expected.conf_int()[0] if intercept else np.nan)
    prediction = expected.get_prediction(design, weights=weights)
    for mean in True, False:
        bounds = prediction.conf_int(obs=not mean)
        assert_allclose(
            model.predict_interval(X, mean=mean, sample_weight=weights), bounds, rtol=1e-12
        )
    both = LinearRegression(fit_intercept=intercept).fit(X, np.column_stack([z * x, y]), weights)
    assert_allclose(both.conf_int()[1], model.conf_int(), rtol=1e-14)
    each, one = (fit.predict_interval(X, sample_weight=2) for fit in (both, model))
    assert_allclose(each[:, 1], one, rtol=1e-14)


def test_rows_of_zero_weight_do_not_count():
    model = LinearRegression().fit(x[:, None], y, [1, 2, 1, 0, 3, 0])
    errors = model.intercept_std_error_, *model.std_errors_
    assert model.residual_df_ == 2
    assert_allclose(errors, [1.2843506417, 0.3523636928], rtol=0, atol=1e-10)


def test_errors_are_not_offered_where_they_do_not_hold():
    assert np.isnan(LinearRegression(positive=True).fit(X, y).conf_int()).all()
    assert np.isnan(LinearRegression().fit(X[:3], y[:3]).p_values_).all()
    with pytest.raises(NotFittedError):
        LinearRegression().conf_int()


@pytest.mark.parametrize("value", [np.nan, -np.inf])
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, pd.DataFrame, pl.DataFrame])
def test_a_value_that_is_not_finite_is_located(form, value):
    wrong = X.astype(float)
    wrong[4, 1] = value
    model = LinearRegression().fit(form(X), y)
    for call in model.predict, lambda table: model.fit(table, y):
        with pytest.raises(RectaError, match=r"1` contains (NaN|-inf) in row 4"):
            call(form(wrong))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((X, np.where(x == 3, np.inf, y)), "`y` contains inf in row 2"),
        ((X, y[:5]), "samples: 6 and 5"),
        ((X, y, np.ones(7)), "samples: 6 and 7"),
        ((X, y, 3 - x), "-1.0 in row 3"),
        ((X[:0], y[:0]), "no rows"),
        ((pd.DataFrame({"x": x, "city": list("abcabc")}), y), "`city` holds"),
        ((pd.DataFrame({"x": pd.array([1, None, 3, 4, 5, 6])}), y), "`x` contains NaN in row 1"),
        ((np.zeros((6, 100_001)), y), "100,001 predictors"),
    ],
)
def test_bad_input_is_explained(arguments, message):
    with pytest.raises(RectaError, match=message):
        LinearRegression().fit(*arguments)


def peak_bytes(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32, pd.DataFrame])
def test_a_large_table_is_neither_copied_nor_written_to(form):
    values = np.random.default_rng(0).normal(size=(200_000, 11))
    values.flags.writeable = False
    table = form(values[:, 1:])
    assert peak_bytes(lambda: LinearRegression().fit(table, values[:, 0])) < values.nbytes / 10


@pytest.mark.parametrize("density", [0.005, 0.03])
def test_a_sparse_table_is_never_dense_all_at_once(density):
    table = sparse.random_array((150_000, 100), density=density, format="csr", rng=0)
    slopes, model = np.arange(100.0), LinearRegression()
    assert peak_bytes(lambda: model.fit(table, table @ slopes + 1)) < 150_000 * 100 * 8 / 2
    assert_allclose(model.coef_, slopes, rtol=0, atol=1e-13)


@pytest.mark.parametrize(("unit", "a_day"), [("s", 86_400), ("us", 86_400e6)])
def test_times_count_in_their_own_unit(unit, a_day):
    X = np.arange("2020-01-01", "2020-01-11", dtype="M8[D]").astype(f"M8[{unit}]")[:, None]
    assert_allclose(LinearRegression().fit(X, np.arange(10.0)).coef_, 1 / a_day)
    X[3] = np.datetime64("NaT", unit)
    with pytest.raises(RectaError, match="NaN"):
        LinearRegression().fit(X, np.arange(10.0))
