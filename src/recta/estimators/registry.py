"""Every method by name. The first is the default."""

from __future__ import annotations

from recta.estimators.additive import AdditiveEstimator
from recta.estimators.base import Estimator
from recta.estimators.deming import DemingEstimator
from recta.estimators.huber import HuberEstimator
from recta.estimators.ols import LeastSquaresEstimator
from recta.estimators.penalised import (
    ElasticNetEstimator,
    LarsEstimator,
    LassoEstimator,
    RidgeEstimator,
)
from recta.estimators.quantile import QuantileEstimator

_ALL: tuple[type[Estimator], ...] = (
    LeastSquaresEstimator,
    RidgeEstimator,
    LassoEstimator,
    ElasticNetEstimator,
    LarsEstimator,
    QuantileEstimator,
    HuberEstimator,
    DemingEstimator,
    AdditiveEstimator,
)
ESTIMATORS = {estimator.name: estimator for estimator in _ALL}
