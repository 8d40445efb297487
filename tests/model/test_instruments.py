"""Two-stage least squares, and the tests of its instruments. fixest's answers are in reference/."""

import numpy as np
import polars as pl
import pytest
from panel_cases import assert_same_slopes, panel

import recta
from recta.errors import RectaError

TABLE = panel()


def codes(fit):
    return [finding.code for finding in fit.findings]


def residuals(of, on):
    return of - on @ np.linalg.lstsq(on, of)[0]


def matrix(table, *names):
    return np.column_stack([np.ones(len(table)), table[names].to_numpy()])


def test_absorbing_is_fitting_the_dummies():
    absorbed = recta.fit(TABLE, "y ~ x | worker + year | e ~ z + v", weights="w", se="hc1")
    whole = recta.fit(TABLE, "y ~ x + C(worker) + C(year) | e ~ z + v", weights="w", se="hc1")
    assert_same_slopes(absorbed, whole)
    for one, other in (
        (absorbed.first_stage[0], whole.first_stage[0]),
        (absorbed.overidentification, whole.overidentification),
        (absorbed.endogeneity, whole.endogeneity),
    ):
        for key, value in vars(one).items():
            assert vars(other)[key] == (
                pytest.approx(value, rel=1e-8) if value and key != "term" else value
            )


def test_categories_and_powers_may_be_instrumented_and_instruments():
    table = TABLE.with_columns(e=pl.col("e") + (pl.col("shift") == "day"))
    fit = recta.fit(table, "y ~ x | e + e^2 ~ z + z^2 + shift")
    table = table.with_columns(e2=pl.col("e") ** 2, z2=pl.col("z") ** 2).to_dummies("shift")
    X, Z = matrix(table, "e", "e2", "x"), matrix(table, "x", "z", "z2", "shift_day", "shift_late")
    right = np.linalg.lstsq(X - residuals(X, Z), table["y"].to_numpy())[0]
    np.testing.assert_allclose([one.estimate for one in fit.coefficients], right, rtol=1e-10)


def test_the_robust_test_of_over_identification_is_hansens_j():
    fit = recta.fit(TABLE, "y ~ x | e ~ z + v", se="hc0")
    X, Z, y = matrix(TABLE, "e", "x"), matrix(TABLE, "x", "z", "v"), TABLE["y"].to_numpy()
    scores = Z * (y - X @ [one.estimate for one in fit.coefficients])[:, None]
    whitening = np.linalg.inv(np.linalg.cholesky(scores.T @ scores))
    left = residuals(whitening @ Z.T @ y, whitening @ Z.T @ X)
    assert fit.overidentification.robust_statistic == pytest.approx(left @ left, rel=1e-9)


def test_newey_west_errors():
    fit = recta.fit(TABLE, "y ~ x | e ~ z + v", se="hac", lags=2)
    X, Z, y = matrix(TABLE, "e", "x"), matrix(TABLE, "x", "z", "v"), TABLE["y"].to_numpy()
    pull = np.linalg.pinv(X - residuals(X, Z))
    scores, lags = pull * (y - X @ pull @ y), np.abs(np.subtract.outer(*[np.arange(len(y))] * 2))
    right = scores @ np.maximum(1 - lags / 3, 0) @ scores.T * len(y) / (len(y) - 3)
    np.testing.assert_allclose(fit.vcov, right, rtol=1e-9)


def test_a_weak_instrument_is_a_warning():
    assert not codes(recta.fit(TABLE, "y ~ x | e ~ z"))
    fit = recta.fit(TABLE, "y ~ x | e ~ w")
    assert codes(fit) == ["weak_instruments"]
    assert "The instruments for `e` are weak" in str(fit)


def test_instruments_that_cannot_tell_two_columns_apart_are_weak():
    table = TABLE.with_columns(twin=pl.col("e") + pl.col("w"))
    fit = recta.fit(table, "y ~ 1 | e + twin ~ z + v")
    assert min(stage.f_statistic for stage in fit.first_stage) > 50
    assert [f.evidence["conditional"] for f in fit.findings if "weak" in f.code] == [True, True]
    Z, others, e = matrix(table, "z", "v"), matrix(table, "twin"), table["e"].to_numpy()
    left = e - others @ np.linalg.lstsq(others - residuals(others, Z), e)[0]
    unexplained = np.square(residuals(left, Z)).sum()
    right = (left @ left - unexplained) / unexplained * (len(e) - 3)
    assert fit.first_stage[0].conditional_f_statistic == pytest.approx(right, rel=1e-8)


def test_an_instrument_that_bears_on_the_target_is_caught():
    table = TABLE.with_columns(y=pl.col("y") + pl.col("v"))
    assert codes(recta.fit(table, "y ~ x | e ~ z + v")) == ["instruments_disagree"]


def test_unequal_variance_under_classical_errors_is_a_warning():
    table = TABLE.with_columns(y=pl.col("y") * pl.col("x").exp())
    assert "not_robust" in codes(recta.fit(table, "y ~ x | e ~ z"))
    assert "not_robust" not in codes(recta.fit(table, "y ~ x | e ~ z", se="hc1"))


def test_an_instrument_that_adds_nothing_is_named():
    fit = recta.fit(TABLE, "y ~ x | worker | e ~ z + town", cluster="worker")
    assert (codes(fit), fit.overidentification) == (["idle_instruments"], None)
    assert_same_slopes(fit, recta.fit(TABLE, "y ~ x | worker | e ~ z + x", cluster="worker"))


def test_a_prediction_needs_no_instrument():
    fit = recta.fit(TABLE, "y ~ x | e ~ z + v")
    right = fit.intercept + 2 * fit.coef["e"] + fit.coef["x"]
    for case in ({"x": [1], "e": [2]}, [[2, 1]]):
        assert fit.predict(case)["prediction"][0] == pytest.approx(right)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ 1 | e + x ~ z", "Too few instruments: 1 instrument for 2 endogenous columns"),
        ("y ~ 1 | shift ~ z", "1 instrument for 2 endogenous columns, `shift.late.`"),
        ("y ~ x | e ~ x", "Too few instruments: 0 instruments for 1"),
        ("y ~ x | e ~ I(2*x)", "`I.2.x.` does not count"),
        ("y ~ x | worker | e ~ town", "Too few instruments.*`town` does not count"),
        ("y ~ x | worker | town ~ z", "`town` is constant, or follows from"),
        ("y ~ x | I(2*x) ~ z", "nothing is left of it to instrument"),
        ("y ~ x + e | e ~ z", "`e` is endogenous, so it cannot stand before"),
        ("y ~ x | e ~ e", "cannot be an instrument"),
        ("y ~ x | e ~ y", "cannot be an instrument"),
        ("y ~ x | y ~ z", "Name the predictors to instrument"),
    ],
)
def test_what_is_not_identified_is_refused(formula, words):
    with pytest.raises(RectaError, match=words):
        recta.fit(TABLE, formula)


def test_an_instrument_that_is_exactly_unrelated_is_refused():
    table = {"y": [3, 5, 4, 8, 9, 13, 2, 1], "e": [1, 1, 2, 2] * 2, "z": [1, 2] * 4}
    with pytest.raises(RectaError, match="do not identify `e`"):
        recta.fit(table, "y ~ 1 | e ~ z")
