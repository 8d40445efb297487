"""Contrasts: combinations of the coefficients, each with its error, test and interval."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from recta.core.t_tests import t_tests
from recta.design.terms import find_column
from recta.design.transforms.base import Categorical
from recta.errors import RectaError, nearest
from recta.inference.anova import relations
from recta.model.model import Model
from recta.model.results import defined
from recta.solvers.ols import norms
from recta.vcov.covariance import Covariance

#: From estimates, errors, degrees of freedom and a level to figures such as `t_tests` gives.
Tests = Callable[[np.ndarray, np.ndarray, float, float], dict[str, np.ndarray]]


@dataclass(frozen=True)
class Contrast:
    """An average slope, or the difference of two levels."""

    term: str
    column: str  #: the one that was asked about
    estimate: float | None
    std_error: float | None
    statistic: float | None
    p_value: float | None
    conf_low: float | None
    conf_high: float | None
    #: HC3's, if unequal variance was found and no kind of error was asked for.
    robust_std_error: float | None = None
    robust_p_value: float | None = None
    robust_conf_low: float | None = None
    robust_conf_high: float | None = None
    #: "jumps" for a slope that leaves steps out, and "averaged" for levels that interact.
    note: str | None = None


def contrasts(
    model: Model,
    robust: Covariance | None,
    column: str,
    terms: Sequence[str],
    weights: np.ndarray,
    note: str | None = None,
    tests: Tests = t_tests,
) -> list[Contrast]:
    """`weights` is (contrasts, coefficients)."""
    is_known = np.isfinite(weights).all(axis=1)
    weights = np.where(is_known[:, None], weights, 0.0)
    estimates = weights @ np.nan_to_num(model.estimates)
    estimates[~(is_known & _estimable(model, weights))] = np.nan

    def by(covariance: Covariance | None) -> dict[str, np.ndarray]:
        errors = standard_errors(model, covariance, weights)
        return tests(estimates, errors, covariance.df if covariance else 0, model.options.level)

    figures, beside = by(model.covariance), by(robust)
    figures |= {f"robust_{k}": beside[k] for k in ("std_error", "p_value", "conf_low", "conf_high")}
    return [
        Contrast(term, column, **{k: defined(v[at]) for k, v in figures.items()}, note=note)
        for at, term in enumerate(terms)
    ]


def standard_errors(model: Model, covariance: Covariance | None, weights: np.ndarray) -> np.ndarray:
    if not (covariance and min(covariance.df, model.residual_df) > 0):
        return np.full(len(weights), np.nan)
    check_complete(covariance)
    used = np.flatnonzero(weights.any(axis=0))
    root = covariance.root_of(used)
    errors = norms(weights[:, used] @ root)
    # Levels that are whole clusters have errors that cancel to rounding.
    lacks = errors < 1e-7 * (np.abs(weights[:, used]) @ norms(root)) * bool(covariance.clusters)
    return np.where(lacks | weights[:, list(model.unsupported)].any(axis=1), np.nan, errors)


def check_complete(covariance: Covariance) -> None:
    if not covariance.is_complete:
        raise RectaError(
            "This model file holds only part of its covariance, since the whole would give rows "
            "away. Put its .private companion beside it, or fit the model again."
        )


def category_named(model: Model, name: str) -> Categorical | None:
    """By its label, as the formula wrote it, or by the column of which it is the only category."""
    categories, wanted = list(model.layout.categories), _spelling(name)
    for is_meant in (
        lambda one: name == one.label,
        lambda one: wanted in map(_spelling, (one.label, one.source)),
        lambda one: wanted in map(_spelling, one.columns),
    ):
        if len(found := list(filter(is_meant, categories))) == 1:
            return found[0]
    return None


def check_only_levels(model: Model, category: Categorical) -> None:
    """Its level could not change alone if its column were in some arithmetic too."""
    for i in model.layout.terms:
        for number in model.design.terms[i].numbers:
            if category.column in number.columns:
                raise RectaError(
                    "{column!r} is both a category and part of {term!r}, so its levels cannot be "
                    "compared alone. Compare their coefficients with --hypothesis.",
                    column=category.column,
                    term=number.label,
                )


def predictor_named(model: Model, name: str) -> str | None:
    """Among the columns of the terms that have coefficients."""
    try:
        return find_column(name, _predictors(model))
    except RectaError:
        return None


def _predictors(model: Model) -> list[str]:
    terms = (model.design.terms[i] for i in model.layout.terms)
    return list(dict.fromkeys(name for term in terms for name in term.columns))


def not_a_predictor(model: Model, option: str, name: str) -> RectaError:
    if name in model.design.absorbed_columns:
        return RectaError(
            "{column!r} is absorbed, so its levels have no standard errors to compare. For "
            "{option}, write C({column}) before the bar instead.",
            option=option,
            column=name,
        )
    if model.options.given().get("select") and name in model.design.predictors():
        return RectaError(
            "{option} asks about {column!r}, which --select left out. Drop one of the two options.",
            option=option,
            column=name,
        )
    if not (predictors := _predictors(model)):
        return RectaError("{option} needs a model with predictors.", option=option)
    close = nearest(name, predictors)
    return RectaError(
        "{option} asks about {column!r}, which is not among the model's predictors: {known!r}.",
        option=option,
        column=name,
        known=sorted(predictors, key=lambda other: other != close),
    )


def _spelling(name: str) -> str:
    return "".join(name.casefold().split())


def _estimable(model: Model, weights: np.ndarray) -> np.ndarray:
    """Whether each contrast is the same whichever of some redundant columns is left out."""
    redundant = np.isnan(model.estimates)
    if model.sums is None or not redundant.any():
        return np.count_nonzero(weights[:, redundant], axis=1) == 0
    ties = np.array(list(relations(model).values())).T - np.eye(len(redundant))[:, redundant]
    return (np.abs(weights @ ties) <= 1e-8 * (np.abs(weights) @ np.abs(ties))).all(axis=1)
