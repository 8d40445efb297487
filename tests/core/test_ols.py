from fractions import Fraction

import numpy as np
import pytest
from exact import digits, hard_tables, least_squares
from hypothesis import given
from hypothesis import strategies as st

from recta.core.pairs import Pair
from recta.core.summarise import summarise
from recta.solvers import stacked as stacked_fits
from recta.solvers.ols import LeastSquares
from recta.solvers.stacked import fit_each

HARD = {
    f"{name}, {rows} rows": (X, y, least_squares(X.T, y))
    for rows, extra in ((30, 0), (2500, 4))
    for name, X, y in hard_tables(rows, extra)
}


def errors_of(fit, n):
    return fit.unit_errors * fit.residual_norm[0] / np.sqrt(n - fit.rank)


@pytest.mark.parametrize("name", HARD)
def test_hard_tables_against_exact_arithmetic(route, name):
    X, y, (estimates, errors) = HARD[name]
    fit = LeastSquares(summarise([X, y]))
    assert digits(fit.estimates[:, 0], estimates) >= 11
    assert digits(errors_of(fit, len(y)), errors) >= 11


@pytest.mark.parametrize("name", HARD)
def test_the_solver_for_stacks_is_as_exact(name):
    X, y, (estimates, errors) = HARD[name]
    fits = fit_each(summarise([X, y])[None], intercept=True)
    assert digits(fits.estimates[0], estimates) >= 11
    assert (
        digits(fits.unit_errors[0] * fits.residual_norm / np.sqrt(len(y) - len(errors)), errors)
        >= 11
    )


def test_a_polynomial_of_degree_ten(route):
    random = np.random.default_rng(0)
    x, y = random.uniform(-9, -3, 80), random.standard_normal(80)
    powers = [Pair(x)]
    for _ in range(9):
        powers.append(powers[-1] * x)
    estimates, errors = least_squares([[Fraction(v) ** k for v in x] for k in range(1, 11)], y)
    fit = LeastSquares(summarise([*powers, y]))
    assert min(digits(fit.estimates[:, 0], estimates), digits(errors_of(fit, 80), errors)) >= 13


def test_a_close_fit_is_mended_on_a_plain_route(route):
    random = np.random.default_rng(1)
    X = random.standard_normal((900, 21))
    Y = X @ random.uniform(1, 2, (21, 2)) + 5 + 0.004 * random.standard_normal((900, 2))
    fit = LeastSquares(summarise([X, Y], targets=2), targets=2)
    estimates, errors = least_squares(X.T, Y[:, 0])
    assert min(digits(fit.estimates[:, 0], estimates), digits(errors_of(fit, 900), errors)) >= 13


def test_without_an_intercept(route):
    X, y, _ = HARD["Unix seconds, 2500 rows"]
    fit = LeastSquares(summarise([X, y]), intercept=False)
    estimates, errors = least_squares(X.T, y, intercept=False)
    assert min(digits(fit.estimates[:, 0], estimates), digits(errors_of(fit, 2500), errors)) >= 11


@given(st.integers(0, 2**32 - 1), st.sampled_from([np.float64, np.float32]), st.integers(-30, 30))
def test_a_total_is_redundant_in_any_units(seed, dtype, power):
    random = np.random.default_rng(seed)
    a, b, c, y = (random.standard_normal((4, 50)) + random.uniform(-50, 50, (4, 1))).astype(dtype)
    X = np.column_stack([a, b, (a + b) * dtype(10.0**power), c])
    fit = LeastSquares(summarise([X, y]))
    assert fit.estimable.tolist() == [True, True, True, False, True]
    assert fit.relation(3) == pytest.approx([0, 10.0**power, 10.0**power, 0, 0], rel=1e-4, abs=0)
    assert digits(fit.estimates[fit.estimable, 0], least_squares([a, b, c], y)[0]) > 13
    stacked = fit_each(fit.summary[None], intercept=True).estimates[0]
    assert np.isnan(stacked).tolist() == (~fit.estimable).tolist()


def test_the_last_column_of_a_relation_is_the_redundant_one():
    random = np.random.default_rng(2)
    start, duration = random.integers(0, 10**12, 40), random.integers(1, 100, 40)
    fit = LeastSquares(summarise([start, start + duration, duration, random.standard_normal(40)]))
    assert fit.estimable.tolist() == [True, True, True, False]
    assert fit.relation(3) == pytest.approx([0, -1, 1, 0], rel=1e-9, abs=0)


def test_more_columns_than_rows_keeps_the_first():
    X = np.random.default_rng(3).standard_normal((30, 81))
    fit = LeastSquares(summarise([X]))
    assert fit.estimable.tolist() == [True] * 30 + [False] * 51
    assert fit.residual_norm == 0


def test_a_wide_table_of_nearly_equal_columns():
    random = np.random.default_rng(4)
    X = random.standard_normal((150, 1)) + 1e-7 * random.standard_normal((150, 24))
    y = random.standard_normal(150)
    fit = LeastSquares(summarise([X, y]))
    estimates, errors = least_squares(X.T, y)
    assert min(digits(fit.estimates[:, 0], estimates), digits(errors_of(fit, 150), errors)) >= 13


def test_an_exact_fit_has_no_residual():
    x = np.arange(21.0)
    X = x[:, None] ** np.arange(1, 6)
    fit = LeastSquares(summarise([X, 1 + X.sum(axis=1)]))
    assert digits(fit.estimates, np.ones((6, 1))) == 15
    assert fit.residual_norm == 0


@pytest.mark.parametrize("intercept", [True, False])
def test_a_stack_of_many_columns_is_solved_as_one_of_few(monkeypatch, intercept):
    table = np.random.default_rng(0).normal(100, 1, size=(60, 5))
    table[:30, 2] = table[:30, 0]
    stack = summarise([table], groups=(np.arange(60) // 30, 2))
    swept = fit_each(stack, intercept)
    monkeypatch.setattr(stacked_fits, "_MOST_SWEPT", 0)
    for name, figure in vars(fit_each(stack, intercept)).items():
        expected = getattr(swept, name)
        if name == "roots":  # each column's sign is arbitrary
            figure, expected = np.abs(figure), np.abs(expected)
        assert figure == pytest.approx(expected, rel=1e-11, nan_ok=True)
