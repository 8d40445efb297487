"""Several formulas on the same rows and the same folds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace

from recta.design.syntax import Formula
from recta.errors import RectaError
from recta.fitting.announcing import announce
from recta.fitting.fit import fit_model
from recta.fitting.fitted import Fitted
from recta.fitting.job import Job
from recta.fitting.paired import HeldOutError, have_one_scale, held_out_errors
from recta.fitting.preparation import settle, with_columns_found
from recta.fitting.series import scheme_for
from recta.inference.nested import NestedTest, nested_test
from recta.model.options import FitOptions
from recta.model.results import defined
from recta.options import flag, incompatible

#: One wild fold makes any gap look like luck, so errors beyond this ratio are never close.
_MOST_LUCK = 1.5


@dataclass(frozen=True)
class Compared:
    fitted: Fitted
    #: On the test rows, or else on the folds. If the targets differ, it is in their own units.
    error: float | None
    #: Whether it has the least error or, if no rows were held out, the least BIC.
    is_best: bool
    #: Of the gap to the best formula's error, from the same rows in pairs.
    gap_std_error: float | None
    is_close: bool  #: whether that gap may be luck
    test: NestedTest  #: against the formula before
    robust_p_value: float | None  #: of that test, if the larger formula's errors are unequal


def compare_formulas(job: Job, formulas: Sequence[Formula], options: FitOptions) -> list[Compared]:
    for name in options.given().keys() & options.questions():
        raise incompatible("compare", flag(name))
    if len(formulas) < 2:
        raise RectaError("A comparison needs at least two formulas.")
    announce(job.source, formulas)
    options = with_columns_found(options, job.source)
    designs = [settle(copy(job.source), formula, options).design for formula in formulas]
    # A model that is fitted for its slopes holds no rows out, so neither do its rivals.
    is_econometric = any(design.is_econometric for design in designs)
    if is_econometric and options.folds is None:
        options = replace(options, folds=0)
    for design in designs:
        if design.target.columns != designs[0].target.columns and not is_econometric:
            raise _unlike(designs[0].target.label, design.target.label)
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
    if is_econometric:
        return _unranked(fits)
    _check_comparable(fits)
    errors = held_out_errors(fits, own_units=not have_one_scale(fits))
    is_held_out = any(fitted.held_out for fitted in fits)
    ranks = [error.overall for error in errors] if is_held_out else list(map(_bic, fits))
    best = ranks.index(min(ranks))
    return [
        Compared(
            fitted,
            defined(error.overall),
            at == best,
            *((None, False) if at == best else _gap(error, errors[best])),
            *(_tests(fits[at - 1], fitted) if at else (NestedTest(), None)),
        )
        for at, (fitted, error) in enumerate(zip(fits, errors, strict=True))
    ]


def _unranked(fits: Sequence[Fitted]) -> list[Compared]:
    """Which estimate to believe rests on assumptions that no score can judge, so none is best."""
    tests = [(NestedTest(), None), *map(_tests, fits, fits[1:])]
    pairs = zip(fits, tests, strict=True)
    return [Compared(fitted, None, False, None, False, *test) for fitted, test in pairs]


def _check_comparable(fits: Sequence[Fitted]) -> None:
    first = fits[0].model
    for model in (fitted.model for fitted in fits):
        if model.target_scale.own != first.target_scale.own:
            raise _unlike(first.design.target.label, model.design.target.label)
    if any(fitted.held_out for fitted in fits):
        return
    if not have_one_scale(fits):
        raise RectaError(
            "Formulas with different targets can only be compared on held-out rows, and there are "
            "none. Use three or more folds, or --test-size."
        )
    if not first.estimator.is_projection:
        raise RectaError(
            "--method {method} has no BIC, and no rows were held out, so nothing ranks these "
            "formulas. Use three or more folds, or --test-size.",
            method=first.estimator.name,
        )


def _unlike(first: str, second: str) -> RectaError:
    return RectaError(
        "The formulas have different targets, {first!r} and {second!r}, so their errors are in "
        "different units. Give them the same column, or functions of it that can be undone.",
        first=first,
        second=second,
    )


def _bic(fitted: Fitted) -> float:
    """An exact fit beats all others, unless it took a coefficient for each row."""
    if fitted.train.bic is not None:
        return fitted.train.bic
    return -math.inf if fitted.train.residual_sd == 0 else math.inf


def _gap(error: HeldOutError, least: HeldOutError) -> tuple[float | None, bool]:
    if (luck := error.gap_error(least)) is None:
        return None, False
    return luck, error.overall <= min(least.overall + 2 * luck, _MOST_LUCK * least.overall)


def _tests(before: Fitted, after: Fitted) -> tuple[NestedTest, float | None]:
    small, large = sorted(
        (before, after), key=lambda one: (-one.model.residual_df, len(one.model.design.terms))
    )
    test = nested_test(small.model, large.model, large.model.covariance)
    if test.untested or not large.robust:
        return test, None
    return test, nested_test(small.model, large.model, large.robust).p_value
