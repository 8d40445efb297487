"""Several formulas on the same rows and the same folds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from recta.core.distributions import f_tail
from recta.design.syntax import Formula
from recta.errors import RectaError
from recta.fitting.fit import fit_model
from recta.fitting.fitted import Fitted
from recta.fitting.job import Job
from recta.fitting.preparation import settle, with_columns_found
from recta.fitting.series import scheme_for
from recta.model.options import FitOptions
from recta.model.results import defined
from recta.solvers.ols import norms


@dataclass(frozen=True)
class Compared:
    fitted: Fitted
    #: Of the gap to the best formula's cross-validated RMSE, from the folds in pairs.
    gap_std_error: float | None
    #: Against the formula before, where that one's terms are among this one's, or the reverse.
    f_statistic: float | None
    p_value: float | None


def compare_formulas(job: Job, formulas: Sequence[Formula], options: FitOptions) -> list[Compared]:
    if len(formulas) < 2:
        raise RectaError("A comparison needs at least two formulas.")
    job.source.look_for([name for formula in formulas for name in formula.names])
    options = with_columns_found(options, job.source)
    designs = [settle(copy(job.source), formula, options).design for formula in formulas]
    if other := next((d.target for d in designs if d.target != designs[0].target), None):
        raise RectaError(
            "The formulas have different targets, {first!r} and {second!r}, so their errors are in "
            "different units. Give them all the same left side.",
            first=designs[0].target.label,
            second=other.label,
        )
    used = (
        design.target.columns if options.missing == "fill" else design.columns for design in designs
    )
    required = list(dict.fromkeys(name for names in used for name in names))
    scheme = scheme_for(job.source, designs, options)
    # Each has its own source, since a column may be a number in one and a label in another.
    fits = [
        fit_model(replace(job, source=copy(job.source)), formula, options, required, scheme)
        for formula in formulas
    ]
    if not options.estimator.is_projection and not any(fitted.held_out for fitted in fits):
        raise RectaError(
            "--method {method} has no BIC, and no rows were held out, so nothing ranks these "
            "formulas. Use three or more folds, or --test-size.",
            method=options.estimator.name,
        )
    first = best(fits)
    return [
        Compared(
            fitted, _gap_error(fitted, first), *_nested_test(fits[at - 1] if at else None, fitted)
        )
        for at, fitted in enumerate(fits)
    ]


def best(fits: Sequence[Fitted]) -> Fitted:
    """The one with the least error on held-out rows or, without that, the least BIC."""
    if any(fitted.held_out for fitted in fits):
        return min(fits, key=_held_out_error)
    return min(fits, key=_bic)


def _held_out_error(fitted: Fitted) -> float:
    if fitted.pinball:
        return fitted.pinball.loss
    return fitted.held_out.rmse if fitted.held_out else math.inf


def _bic(fitted: Fitted) -> float:
    """An exact fit beats all others, unless it took a coefficient for each row."""
    if fitted.train.bic is not None:
        return fitted.train.bic
    return -math.inf if fitted.train.residual_sd == 0 else math.inf


def _gap_error(fitted: Fitted, first: Fitted) -> float | None:
    if fitted is first or fitted.pinball or not (fitted.cv and first.cv):
        return None
    gaps = np.subtract(fitted.cv.fold_rmse, first.cv.fold_rmse)
    return defined(norms((gaps - gaps.mean())[None])[0] / math.sqrt(len(gaps) * (len(gaps) - 1)))


def _nested_test(before: Fitted | None, after: Fitted) -> tuple[float | None, float | None]:
    if before is None or not after.model.has_classical_errors:
        return None, None
    small, large = sorted((before.model, after.model), key=lambda model: -model.residual_df)
    gained = small.residual_df - large.residual_df
    if {*small.design.terms} - {
        *large.design.terms
    } or small.design.intercept > large.design.intercept:
        return None, None
    if not (gained and large.residual_sd > 0):
        return None, None
    excess = max((small.profile.residual_norm / large.profile.residual_norm) ** 2 - 1, 0.0)
    f = excess * large.residual_df / gained
    return f, defined(f_tail(f, gained, large.residual_df))
