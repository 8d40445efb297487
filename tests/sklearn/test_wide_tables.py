import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone

import recta.sklearn
from recta.errors import RectaError
from recta.sklearn import Lasso, LinearRegression, Ridge

rng = np.random.default_rng(0)
X = rng.normal(1, 1, (25, 160))
y, WEIGHTS = X[:, :3] @ [3, -2, 1] + rng.normal(size=25), rng.uniform(0.5, 2, 25)
TIGHT = {"tol": 1e-14, "max_iter": 100_000}


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"alpha": 3}),
        ("RidgeCV", {"store_cv_results": True}),
        ("RidgeCV", {"alphas": np.geomspace(1, 1e4, 9), "cv": 3}),
        ("Lasso", {"alpha": 0.1, **TIGHT}),
        ("ElasticNet", {"alpha": 0.1, "l1_ratio": 0.05, **TIGHT}),
        ("LassoCV", {"alphas": 8, "eps": 0.02, **TIGHT}),
        ("ElasticNetCV", {"alphas": 6, "eps": 0.02, "l1_ratio": [0.1, 0.9], **TIGHT}),
    ],
)
def test_wide_fits_are_those_of_the_namesakes(name, parameters, form):
    ours = getattr(recta.sklearn, name)(**parameters).fit(form(X), y, WEIGHTS)
    theirs = getattr(linear_model, name)(**parameters).fit(X, y, WEIGHTS)
    for attribute in vars(theirs).keys() - {"n_iter_", "solver_", "dual_gap_"}:
        if attribute.endswith("_"):
            found, expected = getattr(ours, attribute), getattr(theirs, attribute)
            assert np.shape(found) == np.shape(expected), attribute
            assert_allclose(found, expected, rtol=1e-9, atol=1e-10, err_msg=attribute)


def test_a_row_of_no_weight_is_predicted_by_the_others():
    weights = WEIGHTS * (np.arange(25) != 4)
    model = recta.sklearn.RidgeCV([2.0], scoring="r2", store_cv_results=True).fit(X, y, weights)
    assert model.cv_results_[4, 0] == pytest.approx(model.predict(X)[4], rel=1e-12)


@pytest.mark.parametrize("rows", [300, 6_000])
@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso()], ids=str)
def test_a_hundred_thousand_sparse_columns(model, rows):
    table = sparse.random_array((rows, 100_000), density=3e-4, format="csr", rng=0)
    target = np.random.default_rng(0).normal(size=rows)
    l1 = 2.5 / rows * isinstance(model, Lasso)
    model = clone(model).set_params(**{"alpha": l1} if l1 else {}).fit(table, target)
    misses = target - model.predict(table)
    slope = misses @ table - isinstance(model, Ridge) * model.coef_
    active = model.coef_ != 0
    assert active.any()
    assert abs(misses.mean()) < 1e-14
    assert_allclose(slope[active], rows * l1 * np.sign(model.coef_[active]), rtol=0, atol=1e-11)
    assert np.abs(slope).max() < rows * l1 + 1e-11


@pytest.mark.parametrize("width", [4, 160])
@pytest.mark.parametrize("saved", [False, True])
def test_rows_can_follow_a_fit_whatever_became_of_its_arrays(width, saved):
    first = X[:15, :width].copy()
    model = Ridge().fit(first, y[:15])
    if saved:
        stored = pickle.dumps(model)
        assert first[0].tobytes() not in stored
        model = pickle.loads(stored)
    first[:] = 0
    model.partial_fit(X[15:, :width], y[15:])
    assert_allclose(model.coef_, Ridge().fit(X[:, :width], y).coef_, rtol=1e-12)


def test_a_very_wide_fit_keeps_only_its_line():
    table = np.random.default_rng(1).normal(size=(25, 6_000))
    model = LinearRegression().fit(table, y)
    assert len(pickle.dumps(model)) < table.nbytes / 4
    assert (model.rank_, model.residual_df_) == (24, 0)
    expected = np.linalg.svdvals(table - table.mean(axis=0))
    assert_allclose(model.singular_, expected, rtol=1e-12, atol=1e-12)
    assert np.isnan(model.conf_int()).all()
    assert np.isnan(model.predict_interval(table)).all()
    with pytest.raises(RectaError, match="first batch too"):
        model.partial_fit(table, y)
    with pytest.raises(RectaError, match="6,001 columns"):
        LinearRegression().partial_fit(table, y)
