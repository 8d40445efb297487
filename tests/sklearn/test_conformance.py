import inspect
import subprocess
import sys

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import recta.sklearn
from recta.errors import RectaError

NAMES = [name for name in recta.sklearn.__all__ if name != "AutoRegressor"]
X, y = load_diabetes(return_X_y=True)


@pytest.mark.filterwarnings("ignore::recta.errors.RectaWarning")
@pytest.mark.parametrize("name", recta.sklearn.__all__)
def test_check_estimator(name):
    results = check_estimator(getattr(recta.sklearn, name)(), on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}


@pytest.mark.parametrize("name", NAMES)
def test_grid_search_over_a_pipeline(name):
    model = getattr(recta.sklearn, name)()
    model.set_params(
        **{"QuantileRegressor": {"alpha": 0}, "DemingRegression": {"variance_ratio": 1e6}}.get(
            name, {}
        )
    )
    grid = {f"{name.lower()}__fit_intercept": [False, True]}
    search = GridSearchCV(make_pipeline(StandardScaler(), model), grid, cv=3).fit(X, y)
    assert search.best_index_ == 1
    assert search.best_score_ > 0.4


@pytest.mark.parametrize("name", [name for name in NAMES if name != "DemingRegression"])
def test_parameters_are_those_of_the_namesake(name):
    ours, theirs = (
        {
            p.name: (p.kind, p.default)
            for p in inspect.signature(getattr(module, name)).parameters.values()
        }
        for module in (recta.sklearn, linear_model)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("name", "parameter", "value"),
    [
        ("LinearRegression", "fit_intercept", "no"),
        ("Ridge", "alpha", [1, -1]),
        ("Ridge", "solver", "magic"),
        ("Lasso", "alpha", np.nan),
        ("Lasso", "precompute", np.eye(10)),
        ("ElasticNet", "l1_ratio", 2),
        ("LassoCV", "alphas", 0),
        ("LassoCV", "verbose", True),
        ("Lars", "jitter", 0.1),
        ("QuantileRegressor", "quantile", 1),
        ("QuantileRegressor", "solver_options", {"time_limit": 1}),
        ("DemingRegression", "variance_ratio", 0),
    ],
)
def test_an_unsupported_argument_is_an_error(name, parameter, value):
    with pytest.raises(RectaError, match=f"`{parameter}` must be"):
        getattr(recta.sklearn, name)(**{parameter: value}).fit(X, y)


def test_without_scikit_learn_the_cure_is_named():
    code = "import sys; sys.modules['sklearn'] = None; import recta.sklearn"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in run.stderr.splitlines()[-1]
