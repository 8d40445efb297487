import numpy as np
import pytest
from awkward import awkward_tables
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

from recta.core.summarise import summarise
from recta.solvers.ols import LeastSquares
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.penalised.tuning import tune

KINDS = ["ridge", "lasso", "elastic-net", "lars"]
DIABETES = load_diabetes()
penalties = st.builds(
    Penalty,
    st.sampled_from(KINDS[:3]),
    st.sampled_from([0.0, 0.5, 0.999, 1.0]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)


def units(X, weights, penalty):
    """What each slope is multiplied by in the penalty."""
    if not penalty.standardise:
        return np.ones(X.shape[1])
    mean = np.average(X, axis=0, weights=weights)
    deviation = np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))
    return np.where(deviation > 1e-12, deviation, np.abs(mean))


def assert_optimal(X, y, weights, penalty, alpha, line):
    weights = np.ones(len(y)) if weights is None else weights
    total, unit, slopes = weights.sum(), units(X, weights, penalty), line.slopes
    ratio = {"lasso": 1.0, "elastic-net": penalty.l1_ratio, "ridge": 0.0}[penalty.kind]
    l1, l2 = alpha * ratio, alpha * (1 - ratio) / (total if penalty.kind == "ridge" else 1)
    residuals = weights * (y - line.intercept - X @ slopes) / total
    pull = residuals @ X - l2 * unit**2 * slopes
    rounding = 1e-11 * (1 + np.abs(slopes).sum())

    assert abs(residuals.sum()) < rounding if penalty.intercept else line.intercept == 0
    active = slopes != 0
    assert_allclose(pull[active], (l1 * unit * np.sign(slopes))[active], rtol=0, atol=rounding)
    assert ((pull if penalty.positive else np.abs(pull)) <= l1 * unit + rounding).all()
    assert not penalty.positive or (slopes >= 0).all()


@given(awkward_tables(most_columns=12), penalties, st.sampled_from([0, 1e-6, 0.01, 0.2, 1, 30]))
def test_a_solution_meets_the_optimality_conditions(table, penalty, alpha):
    X, y, weights = table
    line = penalty.solve(summarise([X, y], weights), alpha)
    assert_optimal(X, y, weights, penalty, alpha, line)


@given(awkward_tables(most_rows=20, most_columns=30), penalties)
def test_every_point_of_a_path_meets_the_optimality_conditions(table, penalty):
    X, y, weights = table
    summary = summarise([X, y], weights)
    alphas = penalty.grid(summary, 6)
    assert (np.diff(alphas) < 0).all()
    for alpha, line in zip(alphas, penalty.path(summary, alphas), strict=True):
        assert_optimal(X, y, weights, penalty, alpha, line)


@given(awkward_tables(most_rows=20, most_columns=12), st.sampled_from(["lasso", "lars"]))
def test_at_each_knot_the_active_columns_are_the_most_correlated(table, kind):
    X, y, weights = table
    path = Penalty(kind, standardise=False).knots(summarise([X, y], weights))
    weights = np.ones(len(y)) if weights is None else weights
    X, y = X - np.average(X, 0, weights), y - np.average(y, 0, weights)
    assert path.alphas[-1] == 0
    for alpha, slopes in zip(path.alphas, path.slopes, strict=True):
        correlations = np.abs((weights * (y - X @ slopes)) @ X) / weights.sum()
        rounding = 1e-11 * (1 + np.abs(slopes).sum())
        assert correlations.max() <= alpha + rounding
        assert_allclose(correlations[slopes != 0], alpha, rtol=0, atol=rounding)


def test_the_diabetes_paths_are_those_of_efron_and_others():
    summary = summarise([DIABETES.data, DIABETES.target])
    order = ["bmi", "s5", "bp", "s3", "sex", "s6", "s1", "s4", "s2", "age"]
    entries = [(name, "enter") for name in order]
    for kind, expected in ("lars", entries), ("lasso", [*entries, ("s3", "drop"), ("s3", "enter")]):
        path = Penalty(kind).knots(summary)
        assert [(DIABETES.feature_names[j], action) for j, action in path.events] == expected
        assert np.abs(path.slopes[-1]).sum() == pytest.approx(3460, abs=0.05)


@pytest.mark.parametrize("kind", KINDS)
def test_standardised_fits_ignore_units_and_timestamps(kind):
    X, y = np.round(load_diabetes(scaled=False).data[:, :5]), DIABETES.target
    scale = np.array([1e160, 1e-160, 1, 1, 1e12])
    plain, moved = summarise([X, y]), summarise([X * scale + [0, 0, 1.7e9, 0, 0], y])
    penalty = Penalty(kind)
    assert_allclose(penalty.grid(moved), penalty.grid(plain), rtol=1e-12)
    expected = penalty.solve(plain, 0.7)
    for line in penalty.solve(moved, 0.7), penalty.path(moved, [0.7])[0]:
        assert_allclose(line.slopes * scale, expected.slopes, rtol=1e-12)
        assert line.df == pytest.approx(expected.df, rel=1e-12)
        assert line.residual_norm(moved) == pytest.approx(expected.residual_norm(plain), 1e-13)


@pytest.mark.parametrize("size", [1e160, 1e-160])
@pytest.mark.parametrize("kind", ["ridge", "lasso"])
def test_tuning_follows_a_target_of_any_size(kind, size):
    groups = np.arange(442) % 5, 5
    plain, scaled = (
        tune(Penalty(kind), summarise([DIABETES.data, DIABETES.target * unit], groups=groups))
        for unit in (1, size)
    )
    assert scaled.alpha / (size if kind == "lasso" else 1) == pytest.approx(plain.alpha, 1e-12)


def test_an_unstandardised_ridge_keeps_its_digits_on_unlike_scales():
    x, y = np.array([-1.0, 0, 1, 0]), np.array([1.0, 2, 4, 7])
    summary = summarise([x * 1e-160, np.roll(x, 1) * 1e160, y])
    penalty = Penalty("ridge", standardise=False)
    for line in penalty.solve(summary, 2.0), penalty.path(summary, [2.0])[0]:
        assert_allclose(line.slopes, [1.5e-160, 2.5e-160], rtol=1e-15)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_vanishing_penalty_gives_least_squares_on_a_cubic_in_the_year(kind):
    year = np.arange(1990.0, 2021)
    summary = summarise([year, year**2, year**3, np.sin(year / 9)])
    line = Penalty(kind).solve(summary, 1e-40)
    assert_allclose(line.slopes, LeastSquares(summary).solution().slopes, rtol=1e-13)


def test_degrees_of_freedom_are_the_trace_of_the_hat_matrix():
    X = np.column_stack([DIABETES.data, DIABETES.data[:, 2]])
    summary = summarise([X, DIABETES.target])
    for kind, alpha, ridge in ("ridge", 0.3, 0.3), ("elastic-net", 1.0, 221.0), ("lasso", 0.5, 0):
        line = Penalty(kind, standardise=False).solve(summary, alpha)
        squares = np.linalg.svdvals(X[:, line.slopes != 0]) ** 2
        assert line.df == pytest.approx(1 + (squares / (squares + ridge)).sum(), rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_tuning_scores_each_fold_with_a_fit_to_the_others(kind):
    X, y = load_diabetes(scaled=False).data, DIABETES.target
    weights, fold = 1.0 + np.arange(442) % 4, np.arange(442) % 3
    penalty = Penalty(kind)
    tuning = tune(penalty, summarise([X, y], weights, groups=(fold, 4)))
    best = list(tuning.alphas).index(tuning.alpha)
    assert 0 < best < 99
    assert np.isnan(tuning.mse[:, 3]).all()
    for held in range(3):
        out = fold == held
        line = penalty.solve(summarise([X[~out], y[~out]], weights[~out]), tuning.alpha)
        squares = (y - line.intercept - X @ line.slopes) ** 2
        expected = np.average(squares[out], weights=weights[out])
        assert tuning.mse[best, held] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("X", [np.ones((6, 2)), np.ones((6, 0))])
def test_without_a_column_that_varies_the_fit_is_the_mean(kind, X):
    folds = summarise([X, np.arange(6.0)], groups=(np.arange(6) % 3, 3))
    line = Penalty(kind).solve(folds.total(), tune(Penalty(kind), folds).alpha)
    assert (line.intercept, line.df, line.slopes.any()) == (2.5, 1, False)


@pytest.mark.parametrize("smooth", [False, True])
def test_a_ridge_path_on_few_rows_and_many_columns_equals_the_dual_solution(smooth):
    random = np.random.default_rng(5)
    X = random.standard_normal((40, 450))
    X = (X.cumsum(axis=1).cumsum(axis=1) if smooth else X) * random.uniform(0.1, 10, 450)
    y = X[:, 7] / X[:, 7].std() + random.standard_normal(40)
    centred = X - X.mean(axis=0)
    left, lengths, right = np.linalg.svd(centred, full_matrices=False)
    alphas = lengths[0] ** 2 * np.array([1, 1e-3, 1e-6])
    expected = [(y - y.mean()) @ left * lengths / (lengths**2 + alpha) @ right for alpha in alphas]
    found = Penalty("ridge", standardise=False).path(summarise([X, y]), alphas).slopes
    for ours, theirs in zip(found, expected, strict=True):
        assert np.linalg.norm(ours - theirs) < 1e-8 * np.linalg.norm(theirs)
