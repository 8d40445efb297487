from itertools import combinations

import numpy as np
import pytest
from awkward import awkward_tables
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes

from recta.core.summarise import summarise
from recta.solvers import subsets
from recta.solvers.ols import LeastSquares
from recta.solvers.subsets import Selection, select_terms


def select_columns(X, y, criterion="bic", requires=None):
    folds = summarise([X, y], groups=(np.arange(len(y)) % 5, 5))
    terms = [[j] for j in range(X.shape[1])]
    requires = requires or [[]] * len(terms)
    return select_terms(folds.total(), terms, requires, criterion, n=len(y), folds=folds)


def score(folds, columns, criterion, intercept):
    """The criterion as defined, from one least-squares fit for each summary."""
    folds = folds.select([*columns, folds.width - 1])
    if criterion == "cv":
        lines = (LeastSquares(s, intercept=intercept).solution() for s in folds.without_each())
        return np.log(sum(line.residual_norm(folds[k]) ** 2 for k, line in enumerate(lines)))
    fit, n = LeastSquares(folds.total(), intercept=intercept), folds.count.sum()
    return (
        2 * np.log(fit.residual_norm[0]) + fit.rank * (np.log(n) if criterion == "bic" else 2) / n
    )


@given(awkward_tables(most_columns=6), st.sampled_from(["bic", "aic", "cv"]), st.booleans())
def test_no_other_subset_scores_better(table, criterion, intercept):
    # Repeated rows give every training set the rank of the whole, so that each fit is unique.
    X, y, weights = (None if part is None else np.concatenate([part] * 6) for part in table)
    y = y + np.random.default_rng(0).normal(size=len(y))
    folds = summarise([X, y], weights, groups=(np.arange(len(y)) * 3 // len(y), 3))
    width = X.shape[1]
    terms = [[0, 1], *([j] for j in range(2, width))] if width > 2 else [[0]]
    requires = [[0, 1] if term == 3 else [] for term in range(len(terms))]
    scores = {
        chosen: score(folds, [j for term in chosen for j in terms[term]], criterion, intercept)
        for size in range(len(terms) + 1)
        for chosen in combinations(range(len(terms)), size)
        if all(set(requires[term]) <= set(chosen) for term in chosen)
    }
    total = folds.total()
    found = select_terms(
        total, terms, requires, criterion, n=total.count, intercept=intercept, folds=folds
    )
    assert found.exact
    assert scores[tuple(found.terms)] == pytest.approx(min(scores.values()), abs=1e-10)


def test_bic_on_diabetes():
    data = load_diabetes()
    found = select_columns(data.data, data.target)
    assert [data.feature_names[j] for j in found.terms] == ["sex", "bmi", "bp", "s3", "s5"]


@pytest.mark.parametrize("criterion", ["bic", "cv"])
def test_the_exact_search_finds_a_pair_that_only_helps_together(criterion):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(200, 8))
    y = rng.normal(size=200)
    X[:, 5] = X[:, 2] + 1e-7 * (y + 0.1 * rng.normal(size=200))
    assert {2, 5} <= set(select_columns(X, y, criterion).terms)


def test_an_interaction_keeps_its_main_effects():
    a, b, noise = np.random.default_rng(4).normal(size=(3, 100))
    X = np.column_stack([a * b, a, b])
    assert select_columns(X, a * b + noise / 9).terms == [0]
    assert select_columns(X, a * b + noise / 9, requires=[[1, 2], [], []]).terms == [0, 1, 2]


@pytest.mark.parametrize("criterion", ["bic", "aic", "cv"])
def test_a_perfect_fit_takes_no_more_than_it_needs_in_any_units(criterion):
    X = np.random.default_rng(5).integers(0, 99, (40, 5)).astype(float)
    X[:, 4] = X[:, 1]
    y = X[:, 1] - X[:, 3] + X[:, 0]
    X = X * [1e160, 1e-160, 1, 1, 1] + [0, 0, 0, 1.7e9, 0]
    assert select_columns(X, y, criterion).terms == [0, 1, 3]
    assert select_columns(X, np.full(40, 0.1), criterion).terms == []


def test_many_terms_are_searched_stepwise_and_say_so():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(3000, 35))
    X[:, 0] = X[:, 7] + X[:, 20] + 0.5 * rng.normal(size=3000)  # enters first, and must leave
    noise = rng.normal(size=3000)
    noise -= X @ np.linalg.lstsq(X, noise)[0]  # so that no column fits it by chance
    y = X[:, 7] + X[:, 20] + noise
    assert select_columns(X, y) == Selection([7, 20], exact=False)


def test_more_columns_than_rows_do_not_end_in_interpolation():
    table = np.random.default_rng(7).normal(size=(10, 15))
    assert len(select_columns(table[:, 1:], table[:, 0], "aic").terms) <= 4


def test_a_search_that_runs_out_of_work_is_not_called_exact(monkeypatch):
    monkeypatch.setattr(subsets, "WORK_LIMIT", 100)
    assert not select_columns(*load_diabetes(return_X_y=True)).exact


@pytest.mark.parametrize("seed", range(12))
def test_the_bounds_never_cut_off_the_best_of_many_close_subsets(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(40, 10)) @ (np.eye(10) + seed / 6 * rng.normal(size=(10, 10)))
    y = X @ rng.normal(size=10) / (2 + seed) + rng.normal(size=40)

    def aic(columns):
        design = np.c_[np.ones(40), X[:, columns]]
        return 40 * np.log(np.linalg.lstsq(design, y)[1][0]) + 2 * len(columns)

    every = (list(some) for size in range(11) for some in combinations(range(10), size))
    assert select_columns(X, y, "aic") == Selection(min(every, key=aic), exact=True)
