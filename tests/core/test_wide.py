"""The solvers that work from the rows, against those of a Summary and against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest
from awkward import awkward_tables
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

from recta.core.summarise import NotFinite, summarise
from recta.solvers.ols import LeastSquares
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.penalised.tuning import tune
from recta.solvers.wide.fitting import Problem
from recta.solvers.wide.iterative import by_iteration, path_by_iteration
from recta.solvers.wide.screening import has_few_candidates
from recta.solvers.wide.sparse_gram import sparse_gram

KINDS = ["ridge", "lasso", "elastic-net", "lars"]
forms = pytest.mark.parametrize("form", [np.asarray, sparse.csc_array], ids=["dense", "sparse"])
penalties = st.builds(
    Penalty,
    st.sampled_from(KINDS[:3]),
    st.sampled_from([0.0, 0.5, 0.999, 1.0]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)


def table(rows, width, seed=0):
    rng = np.random.default_rng(seed)
    X = (rng.normal(1, 1, (rows, width)) + rng.normal(size=(rows, 1))) * rng.uniform(0.5, 2, width)
    X *= rng.random(X.shape) < 0.6
    weights = rng.uniform(0.5, 2, rows) * (np.arange(rows) != 3)
    return X, X[:, :6] @ np.arange(1.0, 7) + rng.normal(5, 1, rows), weights


def assert_same_line(found, expected, tolerance):
    size = np.abs(expected.slopes).max()
    assert_allclose(found.slopes, expected.slopes, rtol=0, atol=tolerance * size)
    assert found.intercept == pytest.approx(expected.intercept, abs=30 * tolerance * (1 + size))
    assert found.df == pytest.approx(expected.df, rel=1e-9)


@given(
    awkward_tables(most_rows=20, most_columns=30),
    penalties,
    st.sampled_from([0, 1e-6, 0.01, 0.2, 1, 30]),
    st.sampled_from([np.asarray, sparse.csr_array]),
)
def test_awkward_tables_reach_the_optimum(data, penalty, alpha, form):
    X, y, weights = data
    summary = summarise([X, y], weights)
    moments = penalty.moments(summary)
    l1, l2 = penalty.parts(alpha, summary.weight)

    def objective(line):
        slopes = np.ldexp(line.slopes * moments.cost, moments.exponent)
        loss = line.residual_norm(summary) ** 2 / summary.weight / 2
        return loss + l1 * np.abs(slopes).sum() + l2 * slopes @ slopes / 2

    found = Problem(penalty, form(X), y, weights).solve(alpha)
    assert objective(found) == pytest.approx(objective(penalty.solve(summary, alpha)), 1e-12, 1e-20)
    assert not penalty.positive or (found.slopes >= 0).all()


@forms
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("standardise", "intercept"), [(True, True), (False, True), (True, False)])
@pytest.mark.parametrize("shape", [(30, 200), (170, 130)])
def test_solutions_are_those_of_the_summary(shape, standardise, intercept, kind, form):
    X, y, weights = table(*shape)
    penalty = Penalty(kind, 0.1, intercept, standardise)
    problem, summary = Problem(penalty, form(X), y, weights), summarise([X, y], weights)
    for alpha in 0.02, 2.0:
        tolerance = 1e-11 if kind == "lars" else 2e-14  # its path is in float64 either way
        assert_same_line(problem.solve(alpha), penalty.solve(summary, alpha), tolerance)


@forms
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("positive", [False, True])
def test_tuning_is_that_of_the_summary(kind, positive, form):
    X, y, weights = table(24, 150)
    penalty, folds = Penalty(kind, positive=positive and kind != "ridge"), np.arange(24) % 3
    expected = tune(penalty, summarise([X, y], weights, groups=(folds, 3)))
    found = Problem(penalty, form(X), y, weights).tune(folds)
    assert_allclose(found.alphas, expected.alphas, rtol=1e-12)
    assert_allclose(found.mse, expected.mse, rtol=1e-6)


@pytest.mark.parametrize("shape", [(24, 520), (650, 290)])
def test_a_screened_lasso_path_is_that_of_the_knots(shape):
    X, y, weights = table(*shape)
    penalty, summary = Penalty("lasso"), summarise([X, y], weights)
    expected = penalty.path(summary, alphas := penalty.grid(summary)).slopes
    assert_allclose(Problem(penalty, X, y, weights).slopes(alphas), expected, rtol=0, atol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_standardised_fits_ignore_units_and_timestamps(kind):
    X, y, _ = table(20, 140)
    X, scale = np.round(10 * X), np.resize([1e160, 1e-160, 1, 1e12], 140)
    moved = X * scale + np.resize([0, 0, 1.7e9, 0], 140)
    plain, found = (Problem(Penalty(kind), one, y) for one in (X, moved))
    assert_allclose(found.grid(), plain.grid(), rtol=1e-12)
    assert_allclose(found.solve(0.3).slopes * scale, plain.solve(0.3).slopes, rtol=1e-10)
    folds = np.arange(20) % 2
    assert_allclose(found.tune(folds, [1, 0.3]).mse, plain.tune(folds, [1, 0.3]).mse, rtol=1e-9)


def exact_ridge(X, y, alpha):
    """Without an intercept, by Gauss-Jordan elimination on the rows' products."""
    X = np.vectorize(Fraction)(X)
    system = np.c_[X @ X.T + Fraction(alpha) * np.eye(len(X), dtype=int), list(map(Fraction, y))]
    for at in range(len(X)):
        pivot = system[at] / system[at, at]
        system -= np.outer(system[:, at], pivot)
        system[at] = pivot
    return (system[:, -1] @ X).astype(float)


@pytest.mark.parametrize("alpha", [0, 1e-9, 3])
@pytest.mark.parametrize("large", [1, 1e3, 1e9, 1e30])
@pytest.mark.parametrize("width", [20, 300])
def test_large_columns_do_not_drown_the_others(width, large, alpha):
    X, y, _ = table(8, width)
    X[:, [2, 7]] *= large
    found = Problem(Penalty("ridge", intercept=False, standardise=False), X, y).solve(alpha)
    expected, size = exact_ridge(X, y, alpha), np.abs(X).max(axis=0)
    assert_allclose(found.slopes * size, expected * size, rtol=0, atol=1e-14 * np.abs(y).max())


@forms
def test_repeated_rows_give_the_least_norm(form):
    X, y, _ = table(12, 300)
    X[8:] = X[:4]
    line = Problem(Penalty("ridge", standardise=False), form(X), y).solve(0)
    assert_allclose(line.slopes, np.linalg.lstsq(X - X.mean(axis=0), y, 1e-9)[0], atol=1e-14)
    assert line.df == 8


@pytest.mark.parametrize("shape", [(30, 100), (30, 400), (100, 8), (60, 40)])
def test_of_equal_columns_the_first_takes_all(shape):
    X, y, _ = table(*shape)
    slopes = Problem(Penalty("lasso"), np.hstack([X, X]), y).solve(0.05).slopes
    expected = Problem(Penalty("lasso"), X, y).solve(0.05).slopes
    assert_allclose(slopes, np.append(expected, 0 * expected), rtol=1e-12)


@pytest.mark.parametrize("alphas", [[2.0], np.geomspace(1e-3, 1e3, 6)])
@pytest.mark.parametrize("large", [1, 1e8])
def test_leaving_a_row_out_equals_refitting(alphas, large):
    X, y, weights = table(9, 250)
    X[:, 0] *= large
    penalty, weights = Penalty("ridge", standardise=False), weights + 0.1
    errors = Problem(penalty, X, y, weights).ridges.left_out(np.array(alphas))
    for row, others in enumerate(~np.eye(9, dtype=bool)):
        line = Problem(penalty, X[others], y[others], weights[others]).solve(alphas[0])
        expected = y[row] - line.intercept - X[row] @ line.slopes
        assert errors[row, 0, 0] == pytest.approx(expected, rel=1e-7)


@forms
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_refused(form, value):
    X, y, _ = table(5, 9)
    with pytest.raises(NotFinite):
        Problem(Penalty("ridge"), form(X), np.append(y[1:], value))
    X[2, 2] = value
    with pytest.raises(NotFinite):
        Problem(Penalty("ridge"), form(X), y)


def test_least_norm_from_a_summary_keeps_its_digits_on_unlike_scales():
    X, y, _ = table(6, 30)
    X = (X + 1) * np.geomspace(1e-12, 1e12, 30)
    line = LeastSquares(summarise([X, y]), intercept=False).least_norm_solutions()[0]
    assert_allclose(line.slopes, exact_ridge(X, y, 0), rtol=1e-10)


@forms
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("kind", ["lasso", "elastic-net"])
@pytest.mark.parametrize("shape", [(60, 12), (20, 30)])
def test_targets_solved_together_are_those_of_the_summary(shape, kind, positive, form):
    X, y, weights = table(*shape)
    X[:, -1] = X[:, 0]  # which only some targets need
    targets = np.column_stack([y, 100 * y[::-1], 1e-9 * y, X[:, 3] - X[:, 8], 0 * y])
    penalty = Penalty(kind, standardise=False, positive=positive)
    lines = Problem(penalty, form(X), targets, weights).solve_each(0.05)
    for line, target in zip(lines, targets.T, strict=True):
        assert_same_line(line, penalty.solve(summarise([X, target], weights), 0.05), 2e-14)


@pytest.mark.parametrize("alpha", [0, 1e-7, 2])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("repeats", [0, 3])
@pytest.mark.parametrize("shape", [(25, 150), (150, 25)])
def test_iterations_reach_the_optimum(shape, repeats, intercept, alpha):
    X, y, weights = table(*shape)
    X[10 : 10 + repeats], X[:, 10 : 10 + repeats] = X[:repeats], 0.0
    X[:, 10 : 10 + repeats] = X[:, :repeats]
    penalty = Penalty("ridge", intercept=intercept, standardise=False)
    rows = Problem(penalty, sparse.csr_array(X), y, weights).table
    found = by_iteration(rows, alpha, 1_000).solutions(rows, False)[0].slopes
    expected = penalty.solve(summarise([X, y], weights), alpha).slopes
    assert_allclose(found, expected, rtol=0, atol=2e-14 * np.abs(expected).max())


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("shape", [(25, 150), (150, 25)])
def test_one_run_of_iterations_serves_every_alpha(shape, intercept):
    X, y, weights = table(*shape)
    alphas, targets = np.array([2, 1e-3, 1e9, 40]), np.column_stack([y, y[::-1]])
    penalty = Penalty("ridge", intercept=intercept, standardise=False)
    rows = Problem(penalty, sparse.csr_array(X), targets, weights).table
    assert path_by_iteration(rows, alphas, 3) is None
    for at, path in enumerate(path_by_iteration(rows, alphas, 1_000)):
        summary = summarise([X, targets[:, at]], weights)
        for alpha, found in zip(alphas, rows.marginals.target(at).slopes(path), strict=True):
            expected = penalty.solve(summary, alpha).slopes
            assert_allclose(found, expected, rtol=0, atol=1e-13 * np.abs(expected).max())


@pytest.mark.parametrize("alpha", [0.5, 50])
def test_a_column_that_starts_far_from_entering_still_enters(alpha):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2_000, 100))
    y = 10 * X[:, 0] + rng.normal(size=2_000)
    X[:, 0] += X[:, 1]  # which then has no bearing on y until column 0 is in
    penalty = Penalty("lasso", standardise=False)
    problem = Problem(penalty, X, y)
    assert has_few_candidates(problem.table, alpha)
    line = problem.solve(alpha)
    assert (line.slopes[1] != 0) == (alpha < 1)
    assert_same_line(line, penalty.solve(summarise([X, y]), alpha), 2e-14)


def test_nanoseconds_keep_their_origin():
    times = 1_700_000_000_000_000_100 + np.array([[0, 7], [1, 7], [3, 7]])
    line = Problem(Penalty("ridge", standardise=False), times, np.array([1.0, 3, 7])).solve(0)
    assert_allclose(line.slopes, [2, 0], rtol=1e-15)
    first = line.at_origin + (times[0] - line.origin.astype(int)) @ line.slopes
    assert first == pytest.approx(1, abs=1e-12)


def test_an_ill_conditioned_elastic_net_is_that_of_the_summary():
    X, y, _ = table(40, 200)
    X, penalty = X.cumsum(axis=1).cumsum(axis=1), Penalty("elastic-net", standardise=False)
    expected = penalty.solve(summarise([X, y]), 1e-6).slopes
    found = Problem(penalty, X, y).solve(1e-6).slopes
    assert_allclose(found, expected, rtol=0, atol=1e-13 * np.abs(expected).max())


@pytest.mark.parametrize("kept", [1.0, 0.85, 0.2, 0.0])
def test_the_products_of_sparse_rows_of_any_lengths(kept):
    rng = np.random.default_rng(0)
    X = np.hstack([np.eye(levels)[rng.integers(levels, size=9_000)] for levels in (3, 7, 20, 2)])
    X *= rng.integers(-9, 10, X.shape) * (rng.random(X.shape) < kept) if kept < 1 else 1
    assert (sparse_gram(sparse.csr_array(X)) == X.T @ X).all()
