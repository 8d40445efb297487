"""The scores on the training rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from recta.core.distributions import f_tail
from recta.inference.wald import zero_f
from recta.model.model import Model
from recta.model.results import TrainScores, defined, explained, squared
from recta.vcov.covariance import Covariance


def overall_f(model: Model, covariance: Covariance) -> tuple[float | None, float | None]:
    """Wald's F for all the slopes together, and its p-value."""
    f = zero_f(model, covariance, slopes := _slopes(model))
    return defined(f), defined(f_tail(f, len(slopes), covariance.df))


def _slopes(model: Model) -> np.ndarray:
    return np.flatnonzero(~np.isnan(model.estimates))[model.design.intercept :]


def train_scores(model: Model) -> TrainScores:
    intercept, n, df, profile = model.design.intercept, model.n, model.residual_df, model.profile
    residual, total = profile.residual_norm, profile.total_norm(centred=intercept)
    r2, slopes = explained(residual, total), round(model.solution.df) - intercept
    if r2 is not None and model.estimator.is_projection:
        r2 = max(r2, 0.0) if slopes else 0.0
    f, f_df = math.nan, None
    if model.has_tests:
        f_df = slopes
        if not model.has_classical_errors:
            f = zero_f(model, model.covariance, _slopes(model))
        elif f_df and residual and df:
            f = max((total / residual) ** 2 - 1, 0.0) * df / f_df
    rmse = residual / math.sqrt(profile.weight)
    return TrainScores(
        n=n,
        mse=squared(rmse),
        rmse=rmse,
        r2=r2,
        adj_r2=1 - (1 - r2) * (n - intercept) / df if r2 is not None and df > 1e-9 else None,
        residual_sd=defined(model.residual_sd),
        residual_df=df,
        r2_centred=intercept,
        f_statistic=defined(f),
        f_df=f_df,
        f_p_value=defined(f_tail(f, f_df or 0, model.test_df)),
        **likelihood_scores(model, applies=model.estimator.is_projection),
    )


def likelihood_scores(model: Model, applies: bool) -> dict[str, Any]:
    """Of normal errors, which holds only where the fit made their squares least."""
    n, likelihood = model.n, math.nan
    if applies and (residual := model.profile.residual_norm):
        log_weight = 0.0 if model.design.are_counts else model.profile.log_weight
        likelihood = (log_weight - n * (math.log(2 * math.pi / n) + 1)) / 2 - n * math.log(residual)
    parameters = model.solution.df + 1  # the variance counts, as in R
    return {
        "log_likelihood": defined(likelihood),
        "aic": defined(2 * parameters - 2 * likelihood),
        "bic": defined(math.log(n) * parameters - 2 * likelihood),
    }
