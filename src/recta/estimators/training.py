"""The training rows in the forms that an estimator may ask for."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from recta.core.summary import Summary
from recta.design.layout import Layout
from recta.design.other_folds import other_folds
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.passes.held_rows import HeldRows
from recta.solvers.levels import least_squares_of
from recta.solvers.ols import LeastSquares
from recta.solvers.solution import Solution
from recta.structs import struct

_MOST_INNER_FOLDS = 10


@struct
class Training:
    layout: Layout
    tally: Tally  #: a stack of one
    folds: Callable[[], Tally] | None = None  #: the same rows in folds, for a method that tunes
    rows: HeldRows | None = None  #: for a method that needs them
    start: Solution | None = None  #: in a fold, the solution on all the rows

    @cached_property
    def summary(self) -> Summary:
        """Of the model's columns, then the target."""
        return self.layout.single_summary(self.tally)

    @cached_property
    def least_squares(self) -> LeastSquares:
        return least_squares_of(self.summary, self.layout.design.intercept)

    @property
    def n(self) -> int:
        return observations(self.tally, self.layout.design.are_counts)

    @property
    def held(self) -> HeldRows:
        assert self.rows is not None
        return self.rows

    def on(self, layout: Layout) -> Training:
        """The same rows for some of the terms, or for the terms in another order."""
        return self if layout is self.layout else replace(self, layout=layout, rows=None)

    def sums_alone(self) -> Training:
        """Without the rows and the folds, but with what has been worked out so far."""
        bare = Training(self.layout, self.tally)
        vars(bare).update(
            {k: v for k, v in vars(self).items() if k in ("summary", "least_squares")}
        )
        return bare

    def fold_summaries(self) -> Summary:
        return self.layout.summary(self._tuning_folds())

    def fold_pairs(self) -> list[tuple[Summary, Summary]]:
        """For each fold, the summary of the others and its own, with a large category by level."""
        folds, summary = self._tuning_folds(), self.layout.single_summary
        return [
            (summary(others[at : at + 1]), summary(folds[run][at : at + 1]))
            for run, others in other_folds(folds, only_earlier=False)
            for at in range(len(others))
        ]

    def _tuning_folds(self) -> Tally:
        if self.folds is None or len(folds := self.folds()) < 2:
            raise _too_few_to_tune()
        if self.start is not None and len(folds) > (most := _MOST_INNER_FOLDS):
            # Leave-one-out inside leave-one-out would take the square of the rows.
            parts = (folds[i::most].total().placed(np.array([i]), most) for i in range(most))
            folds = reduce(Tally.merge, parts)
        return folds


def tuning_folds(fold: np.ndarray | None, is_inner: bool) -> np.ndarray:
    """As `Training.fold_summaries`, each row's fold."""
    if fold is None or (codes := np.unique(fold, return_inverse=True)[1]).max() < 1:
        raise _too_few_to_tune()
    return codes % _MOST_INNER_FOLDS if is_inner else codes


def _too_few_to_tune() -> RectaError:
    return RectaError(
        "There are too few rows or clusters to choose by cross-validation. "
        "Give --alpha, or use --select bic."
    )


def observations(tally: Tally, are_counts: bool) -> int:
    """The rows, or with counts the repeats."""
    total = tally.dense.products.high[:, 0, 0] if are_counts else tally.dense.count
    return round(total.sum())
