"""Wald's F test of a hypothesis about the coefficients."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recta.core.distributions import f_tail
from recta.core.t_tests import t_tests
from recta.errors import RectaError
from recta.inference.anova import places
from recta.inference.contrasts import check_complete, standard_errors
from recta.inference.restrictions import restrictions
from recta.inference.wald import wald_f
from recta.model.model import Model
from recta.model.results import defined
from recta.solvers.ols import norms
from recta.vcov.covariance import Covariance


@dataclass(frozen=True)
class HypothesisTest:
    hypothesis: str
    f_statistic: float | None
    df: int  #: the restrictions, less those that follow from the others
    residual_df: float
    p_value: float | None
    #: Of the left side less the right, for a single restriction.
    estimate: float | None = None
    std_error: float | None = None
    conf_low: float | None = None
    conf_high: float | None = None
    #: By HC3, if unequal variance was found and no kind of error was asked for.
    robust_p_value: float | None = None


def hypothesis_test(model: Model, robust: Covariance | None, text: str) -> HypothesisTest:
    if (covariance := model.covariance) is None:
        raise RectaError("This model has no standard errors, so it cannot test a hypothesis.")
    rows = restrictions(model, text)
    _check_testable(model, rows)
    check_complete(covariance)
    rows = _independent(rows, text)
    weights, values = rows[:, :-1], -rows[:, -1]

    def f_and_p(covariance: Covariance | None) -> tuple[float | None, float | None]:
        if np.isnan(standard_errors(model, covariance, weights)).any():
            return None, None
        f = wald_f(model, covariance, weights, values=values)
        return defined(f), defined(f_tail(f, len(rows), model.test_df))

    figures = {}
    if len(rows) == 1:
        gap = weights @ np.nan_to_num(model.estimates) - values
        error = standard_errors(model, covariance, weights)
        tests = t_tests(gap, error, covariance.df, model.options.level)
        figures = {
            k: defined(tests[k][0]) for k in ("estimate", "std_error", "conf_low", "conf_high")
        }
    f, p = f_and_p(covariance)
    return HypothesisTest(
        text, f, len(rows), covariance.df, p, **figures, robust_p_value=f_and_p(robust)[1]
    )


def _check_testable(model: Model, rows: np.ndarray) -> None:
    for i in model.layout.terms:
        if (term := model.design.terms[i]).is_penalised and rows[:, places(model, i)].any():
            raise RectaError(
                "A penalty holds the coefficients of {term!r} down, so an F test of them would not "
                "hold. Ask for --slopes, or use a term without a penalty, such as ns() or C().",
                term=term.label,
            )
    for place in np.flatnonzero(rows[:, :-1].any(axis=0) & np.isnan(model.estimates)).tolist():
        raise RectaError(
            "The hypothesis names {term!r}, which is redundant: the other terms determine it, so "
            "it has no estimate to test. Leave it out.",
            term=model.layout.names[place],
        )


def _independent(rows: np.ndarray, text: str) -> np.ndarray:
    """Without the restrictions that follow from earlier ones, as a = c does from a = b = c."""
    if not (np.isfinite(rows).all() and rows[:, :-1].any(axis=1).all()):
        raise RectaError(
            "Part of the hypothesis {hypothesis!r} says nothing of any coefficient. A comma "
            "separates two equations, so write decimals with a point.",
            hypothesis=text,
        )
    used = np.append(rows[:, :-1].any(axis=0), True)
    sizes = np.abs(rows[:, used]).max(axis=0)
    scaled = rows[:, used] / np.where(sizes > 0, sizes, 1.0)
    scaled /= norms(scaled[:, :-1])[:, None]
    basis, kept = np.zeros((0, scaled.shape[1])), list[int]()
    for at, row in enumerate(scaled):
        shares = basis[:, :-1] @ row[:-1]
        left = row - shares @ basis
        if (size := np.linalg.norm(left[:-1])) > 1e-9:
            basis, kept = np.vstack([basis, left / size]), [*kept, at]
        elif abs(left[-1]) > 1e-9 * (np.abs(shares) @ np.abs(basis[:, -1]) + abs(row[-1])):
            raise RectaError("The hypothesis {hypothesis!r} contradicts itself.", hypothesis=text)
    return rows[kept]
