"""Standard errors, tests and intervals, and the scores on the training rows."""

from __future__ import annotations

import math

import numpy as np

from recta.core.distributions import f_tail, t_critical, t_tail
from recta.model.model import Model
from recta.model.results import Coefficient, TrainScores, defined, explained, squared
from recta.solvers.ols import lengths


def has_tests(model: Model) -> bool:
    """Whether least squares' own tests hold, and what they need is at hand."""
    return model.options.is_plain and (not model.options.is_robust or bool(model.facts.sandwich))


def test_df(model: Model) -> float:
    return model.clusters - 1 if model.clusters else model.residual_df


def covariance_root(model: Model) -> np.ndarray:
    """Times its transpose and the residual variance, the coefficients' covariance."""
    root = model.least_squares.coefficient_root
    return root @ model.facts.sandwich.root if model.facts.sandwich else root


def standard_errors(model: Model) -> np.ndarray:
    if not has_tests(model):
        own = model.trained.standard_errors
        return np.full(len(model.estimates), np.nan) if own is None else own
    errors = model.residual_sd * lengths(covariance_root(model))
    if model.facts.sandwich:
        errors[model.facts.sandwich.unsupported] = np.nan
    return np.where(np.isnan(model.estimates), np.nan, errors)


def coefficients(model: Model) -> list[Coefficient]:
    estimates, errors, df = model.estimates, standard_errors(model), test_df(model)
    statistics = estimates / np.where(errors > 0, errors, np.nan)
    reach = t_critical(model.options.level, df) * errors
    columns = (
        estimates,
        errors,
        statistics,
        t_tail(statistics, df),
        estimates - reach,
        estimates + reach,
    )
    return [
        Coefficient(name, *map(defined, values))
        for name, *values in zip(model.layout.names, *columns, strict=True)
    ]


def wald_f(model: Model, tested: np.ndarray, given: np.ndarray | None = None) -> float:
    """The F of some combinations of the coefficients, beyond what the `given` ones account for."""
    contrasts = tested if given is None else np.concatenate([given, tested])
    sandwich = model.facts.sandwich
    if not (len(tested) and model.residual_sd > 0 and has_tests(model)):
        return math.nan
    if sandwich and contrasts[:, sandwich.unsupported].any():
        return math.nan
    # With few clusters the covariance is singular, and cannot test much at once.
    length = wald_length(
        model, contrasts, len(tested), covariance_root(model), 1e-7 if sandwich else 0.0
    )
    return (length / model.residual_sd) ** 2 / len(tested)


def wald_length(
    model: Model, contrasts: np.ndarray, tested: int, root: np.ndarray, singular: float = 0.0
) -> float:
    """The length of the last `tested` contrasts, once `root`'s covariance is taken out of all."""
    rows = contrasts @ root
    size = lengths(rows)
    if not size.all():
        return math.nan
    upper = np.asarray(np.linalg.qr((rows / size[:, None]).T, mode="r"))
    if np.abs(upper.diagonal()).min() <= singular:
        return math.nan
    values = contrasts @ np.nan_to_num(model.estimates) / size
    return float(lengths(np.linalg.solve(upper.T, values)[None, -tested:])[0])


def train_scores(model: Model) -> TrainScores:
    intercept, n, df = model.design.intercept, model.n, model.residual_df
    residual = model.residual_length
    total = float(model.tally.dense[0].spread(centred=intercept)[-1])
    r2 = explained(residual, total)
    if r2 is not None and model.options.method == "ols":
        r2 = max(r2, 0.0) if model.least_squares.rank > intercept else 0.0
    f, f_df, likelihood = math.nan, None, math.nan
    if has_tests(model):
        f_df = model.least_squares.rank - intercept
        if model.facts.sandwich:
            f = wald_f(
                model, np.eye(len(model.estimates))[model.least_squares.estimable][intercept:]
            )
        elif f_df and residual and df:
            f = max((total / residual) ** 2 - 1, 0.0) * df / f_df
    if model.options.method == "ols" and residual:
        log_weight = 0.0 if model.options.counts else float(model.tally.log_weight[0])
        likelihood = (log_weight - n * (math.log(2 * math.pi / n) + 1)) / 2 - n * math.log(residual)
    parameters = model.trained.solution.df + 1  # the variance counts, as in R
    rmse = residual / math.sqrt(model.summary.weight)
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
        f_p_value=defined(f_tail(f, f_df or 0, test_df(model))),
        log_likelihood=defined(likelihood),
        aic=defined(2 * parameters - 2 * likelihood),
        bic=defined(math.log(n) * parameters - 2 * likelihood),
    )
