"""scikit-learn's linear regressors, solved to full accuracy. Only the import changes."""

from recta.messages import say

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        say("recta.sklearn needs scikit-learn. Install it with: pip install scikit-learn"),
        name=missing.name,
    ) from missing

from recta.sklearn.auto import AutoRegressor
from recta.sklearn.deming import DemingRegression
from recta.sklearn.elastic_net_cv import ElasticNetCV, LassoCV
from recta.sklearn.lars import Lars
from recta.sklearn.least_squares import LinearRegression
from recta.sklearn.penalised import ElasticNet, Lasso, Ridge
from recta.sklearn.quantile import QuantileRegressor
from recta.sklearn.ridge_cv import RidgeCV

__all__ = [
    "AutoRegressor",
    "DemingRegression",
    "ElasticNet",
    "ElasticNetCV",
    "Lars",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
]
