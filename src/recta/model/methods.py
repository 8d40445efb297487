"""Each method as one step: from the training rows' tally to a solution."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import TYPE_CHECKING

import numpy as np

from recta.core.summary import Summary
from recta.design.layout import Layout
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.fitting.options import DEFAULT_FOLDS, PENALISED, FitOptions
from recta.passes.held_rows import HeldRows
from recta.solvers.ols import LeastSquares
from recta.solvers.solution import Solution

if TYPE_CHECKING:
    from recta.solvers.penalised.penalty import Penalty
    from recta.solvers.penalised.tuning import Tuning

# The solvers are imported where they are used, so that least squares starts without them.


@dataclass(frozen=True)
class Training:
    layout: Layout
    tally: Tally  #: a stack of one
    folds: Callable[[], Tally] | None = None  #: the same rows in folds, for a method that tunes
    rows: HeldRows | None = None  #: for a method that needs them
    start: Solution | None = None  #: in a fold, the solution on all the rows

    @cached_property
    def summary(self) -> Summary:
        return self.layout.summary(self.tally)[0]

    def fold_summaries(self) -> Summary:
        if self.folds is None or len(folds := self.folds()) < 2:
            raise RectaError(
                "There are too few rows or clusters to choose by cross-validation. "
                "Give --alpha, or use --select bic."
            )
        if self.start is not None and len(folds) > (most := DEFAULT_FOLDS):
            # Leave-one-out inside leave-one-out would take the square of the rows.
            parts = (folds[i::most].total().placed(np.array([i]), most) for i in range(most))
            folds = reduce(Tally.merge, parts)
        return self.layout.summary(folds)


@dataclass(frozen=True)
class Trained:
    layout: Layout
    solution: Solution
    alpha: float | None = None
    exact_search: bool | None = None  #: of a selection: whether no subset is better
    #: From a method that has its own, for the intercept too; NaN where there is none.
    standard_errors: np.ndarray | None = None
    tuning: Tuning | None = field(default=None, repr=False)
    least_squares: LeastSquares | None = field(default=None, repr=False)


def train(training: Training, options: FitOptions) -> Trained:
    if options.method in PENALISED:
        return _penalised(training, options)
    methods = {"ols": _selected if options.select else _ols, "lad": _lad, "deming": _deming}
    return methods[options.method](training, options)


def observations(tally: Tally, options: FitOptions) -> int:
    """The rows, or with counts the repeats."""
    total = tally.dense.products.high[:, 0, 0] if options.counts else tally.dense.count
    return round(total.sum())


def penalty_of(layout: Layout, options: FitOptions) -> Penalty:
    from recta.solvers.penalised.penalty import Penalty

    ratio = 0.5 if options.l1_ratio is None else options.l1_ratio
    return Penalty(options.method, ratio, layout.design.intercept)  # type: ignore[arg-type]


def _ols(training: Training, options: FitOptions) -> Trained:
    fit = LeastSquares(training.summary, intercept=training.layout.design.intercept)
    return Trained(training.layout, fit.solution(), least_squares=fit)


def _selected(training: Training, options: FitOptions) -> Trained:
    from recta.solvers.subsets import select_terms

    layout = training.layout
    terms = [layout.design.terms[i] for i in layout.terms]
    selection = select_terms(
        training.summary,
        [layout.spans[i] for i in layout.terms],
        [[at for at, other in enumerate(terms) if term.needs(other)] for term in terms],
        options.select,  # type: ignore[arg-type]
        n=observations(training.tally, options),
        intercept=layout.design.intercept,
        folds=training.fold_summaries() if options.select == "cv" else None,
    )
    chosen = layout.keeping([layout.terms[at] for at in selection.terms])
    return replace(_ols(Training(chosen, training.tally), options), exact_search=selection.exact)


def _penalised(training: Training, options: FitOptions) -> Trained:
    from recta.solvers.penalised.tuning import tune

    penalty, alpha, tuning = penalty_of(training.layout, options), options.alpha, None
    if alpha is None:
        tuning = tune(penalty, training.fold_summaries())
        alpha = tuning.alpha
    return Trained(training.layout, penalty.solve(training.summary, alpha), alpha, tuning=tuning)


def _lad(training: Training, options: FitOptions) -> Trained:
    from recta.solvers.quantile.regression import fit_quantile

    rows = training.rows
    assert rows is not None
    found = fit_quantile(
        rows.X,
        rows.y,
        rows.weights,
        quantile=options.quantile or 0.5,
        intercept=training.layout.design.intercept,
        counts=bool(options.counts),
        clusters=rows.cluster,
        errors=training.start is None,
        start=training.start,
    )
    return Trained(training.layout, found.solution, standard_errors=found.standard_errors)


def _deming(training: Training, options: FitOptions) -> Trained:
    from recta.solvers.deming import deming

    layout = training.layout
    if categories := [f.label for i in layout.terms for f in layout.design.terms[i].categories]:
        raise RectaError(
            "Deming regression takes predictors measured with error, and {column!r} is a category. "
            "Leave it out, or fit each level apart.",
            column=categories[0],
        )
    ratio = options.variance_ratio or 1.0
    return Trained(layout, deming(training.summary, ratio, intercept=layout.design.intercept))
