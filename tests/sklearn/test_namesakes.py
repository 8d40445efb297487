"""Each estimator against scikit-learn's of the same name, tightly converged."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit

import recta.sklearn
from recta.errors import RectaError

rng = np.random.default_rng(0)
X = rng.normal(1, [1, 2, 3, 1, 0.5], (60, 5)) * (rng.random((60, 5)) < 0.7)
Y = X @ [[2, 0.1], [-1, 0], [0, 0.3], [0.5, 0], [0, -0.2]] + rng.normal(3, 2, (60, 2))
y, WEIGHTS = Y[:, 0], rng.uniform(0.5, 3, 60)
ALPHAS = np.geomspace(0.01, 1000, 9)
TIGHT = {"tol": 1e-14, "max_iter": 100_000}
ABOUT_THE_SOLVER = {"n_iter_", "solver_", "dual_gap_"}

weighted = pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
intercepts = pytest.mark.parametrize("fit_intercept", [True, False])
targets = pytest.mark.parametrize("target", [y, Y[:, :1], Y], ids=["flat", "column", "two"])


def assert_agree(name, parameters, target, weights=None, features=X):
    options = {} if weights is None else {"sample_weight": weights}
    ours = getattr(recta.sklearn, name)(**parameters).fit(features, target, **options)
    theirs = getattr(linear_model, name)(**parameters).fit(X, target, **options)
    for attribute in (a for a in vars(theirs) if a.endswith("_")):
        found, expected = getattr(ours, attribute), getattr(theirs, attribute)
        if attribute not in ABOUT_THE_SOLVER:
            assert np.shape(found) == np.shape(expected), attribute
            assert_allclose(found, expected, rtol=1e-10, atol=1e-11, err_msg=attribute)
    assert_allclose(ours.predict(features), theirs.predict(X), rtol=1e-10, atol=1e-11, strict=True)


@weighted
@intercepts
@targets
@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("LinearRegression", {}),
        ("LinearRegression", {"positive": True}),
        ("Ridge", {"alpha": 30}),
        ("Lasso", {"alpha": 0.2, **TIGHT}),
        ("Lasso", {"alpha": 0.2, "positive": True, **TIGHT}),
        ("ElasticNet", {"alpha": 0.4, "l1_ratio": 0.3, **TIGHT}),
        ("RidgeCV", {"alphas": ALPHAS, "store_cv_results": True}),
        ("RidgeCV", {"alphas": ALPHAS, "store_cv_results": True, "scoring": "r2"}),
        ("RidgeCV", {"alphas": ALPHAS, "alpha_per_target": True}),
    ],
)
def test_one_or_several_targets(name, parameters, target, fit_intercept, weights):
    assert_agree(name, {**parameters, "fit_intercept": fit_intercept}, target, weights)


def test_ridge_takes_a_penalty_for_each_target():
    assert_agree("Ridge", {"alpha": np.array([1.0, 200.0])}, Y)
    with pytest.raises(RectaError, match="3 and 2"):
        recta.sklearn.Ridge([1, 2, 3]).fit(X, Y)


def test_positive_ridge_is_positive_least_squares_with_more_rows():
    ours = recta.sklearn.Ridge(25, fit_intercept=False, positive=True).fit(X, y)
    theirs = linear_model.LinearRegression(fit_intercept=False, positive=True)
    theirs.fit(np.vstack([X, 5 * np.eye(5)]), np.append(y, np.zeros(5)))
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-12)


@weighted
@pytest.mark.parametrize("target", [y, Y], ids=["flat", "two"])
@pytest.mark.parametrize(
    "scoring",
    [None, "neg_mean_squared_error", "neg_root_mean_squared_error", "neg_mean_absolute_error"],
)
def test_ridge_cv_scores(scoring, target, weights):
    assert_agree("RidgeCV", {"alphas": ALPHAS[3:7], "cv": 3, "scoring": scoring}, target, weights)


@pytest.mark.parametrize(
    "cv",
    [
        KFold(4, shuffle=True, random_state=0),
        ShuffleSplit(3, test_size=0.3, random_state=0),
        TimeSeriesSplit(3),
        [(np.arange(30).repeat(2), np.arange(20, 60))],
    ],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_any_splits(cv, form):
    assert_agree("RidgeCV", {"alphas": ALPHAS[3:7], "cv": cv}, y, WEIGHTS, form(X))
    assert_agree("LassoCV", {"alphas": 10, "cv": cv, **TIGHT}, y, WEIGHTS, form(X))


def test_groups_reach_the_splitter():
    groups = np.arange(60) % 7
    given = recta.sklearn.LassoCV(cv=GroupKFold(3).split(X, y, groups)).fit(X, y)
    grouped = recta.sklearn.LassoCV(cv=GroupKFold(3)).fit(X, y, groups=groups)
    assert (given.mse_path_ == grouped.mse_path_).all()


@weighted
@intercepts
@pytest.mark.parametrize("parameters", [{}, {"positive": True}, {"alphas": [0.1, 2, 0.5]}])
def test_lasso_cv(parameters, fit_intercept, weights):
    assert_agree("LassoCV", {**parameters, **TIGHT, "fit_intercept": fit_intercept}, y, weights)


@targets
@pytest.mark.parametrize("parameters", [{}, {"n_nonzero_coefs": 2}, {"fit_path": False}])
def test_lars(parameters, target):
    assert_agree("Lars", parameters, target)


@pytest.mark.parametrize("seed", range(6))
def test_lars_on_indicators_follows_the_path_of_the_exact_sums(seed):
    rng = np.random.default_rng(seed)
    blocks = [np.eye(levels)[rng.integers(levels, size=900)] for levels in (2, 9, 40)]
    X = np.hstack([*blocks, rng.normal(size=(900, 3))])
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=900)
    from_rows, from_sums = recta.sklearn.Lars().fit(X, y), recta.sklearn.Lars().partial_fit(X, y)
    assert from_rows.active_ == from_sums.active_
    assert_allclose(from_rows.coef_path_, from_sums.coef_path_, rtol=0, atol=1e-10)
    assert_allclose(from_rows.coef_, from_sums.coef_, rtol=0, atol=1e-14)


def test_lars_on_diabetes_ends_at_least_squares():
    data = load_diabetes()
    model = recta.sklearn.Lars().fit(data.data, data.target)
    order = " ".join(data.feature_names[column] for column in model.active_)
    assert order == "bmi s5 bp s3 sex s6 s1 s4 s2 age"
    assert np.abs(model.coef_).sum() == pytest.approx(3460, abs=0.05)
    assert_allclose(model.coef_, linear_model.LinearRegression().fit(data.data, data.target).coef_)


@weighted
@intercepts
@pytest.mark.parametrize("form", [np.asarray, sparse.csc_matrix])
@pytest.mark.parametrize(("quantile", "alpha"), [(0.5, 0), (0.83, 0.07)])
def test_quantile_regressor(quantile, alpha, form, fit_intercept, weights):
    parameters = {"quantile": quantile, "alpha": alpha, "fit_intercept": fit_intercept}
    assert_agree("QuantileRegressor", parameters, y, weights, form(X))


def test_leaving_one_out_of_a_wide_table_equals_refitting():
    wide, target = np.random.default_rng(1).normal(size=(8, 20)), y[:8]
    model = recta.sklearn.RidgeCV([2.0], store_cv_results=True).fit(wide, target)
    for row, others in enumerate(~np.eye(8, dtype=bool)):
        refit = linear_model.Ridge(2.0).fit(wide[others], target[others])
        error = target[row] - refit.predict(wide)[row]
        assert model.cv_results_[row, 0] == pytest.approx(error**2, rel=1e-11)


@pytest.mark.filterwarnings("ignore::recta.errors.RectaWarning")
@pytest.mark.parametrize(
    "name", ["LinearRegression", "Ridge", "Lasso", "ElasticNet", "Lars", "DemingRegression"]
)
def test_partial_fit_equals_one_fit(name):
    model = getattr(recta.sklearn, name)()
    for rows in np.split(np.arange(60), [1, 4, 31]):
        model.partial_fit(X[rows], Y[rows], WEIGHTS[rows])
    whole = clone(model).fit(X, Y, WEIGHTS)
    assert_allclose(model.coef_, whole.coef_, rtol=1e-14)
    assert_allclose(model.intercept_, whole.intercept_, rtol=1e-14)
    with pytest.raises(RectaError, match="was 2 and is now 1"):
        model.partial_fit(X, y)


@weighted
@pytest.mark.parametrize("l1_ratio", [0.3, [0.2, 1.0]])
@pytest.mark.parametrize("alphas", [12, [0.1, 2, 0.5]])
def test_elastic_net_cv(alphas, l1_ratio, weights):
    assert_agree("ElasticNetCV", {"alphas": alphas, "l1_ratio": l1_ratio, **TIGHT}, y, weights)
