"""How far the training rows reach: whether a new row's mix of values is one that they had."""

from __future__ import annotations

import math

import numpy as np

from recta.design.encoding import Encoded
from recta.design.matrix import shifted
from recta.model.model import Model
from recta.solvers.ols import LeastSquares


class NumericLeverage:
    """Leverage on the numeric terms alone. With levels in it, one rare level would hide all else.

    `fit` is None where one column's range says it all, or the columns are too many to tell.
    """

    def __init__(self, model: Model) -> None:
        design = model.design
        self.model = model
        layout = model.layout
        terms = [
            i
            for i in layout.terms
            if not (design.terms[i].categories or design.terms[i].marks_gaps)
        ]
        self.places = [j for i in terms for j in layout.spans[i]]
        self.fit: LeastSquares | None = None
        if len(design.predictors(terms)) < 2 or len(self.places) >= model.n:
            return
        if len(self.places) == model.layout.width and design.intercept:
            self.fit = model.least_squares
        else:
            self.fit = LeastSquares(model.summary.select([*self.places, model.layout.width]))

    def of(self, rows: Encoded) -> np.ndarray | None:
        if self.fit is None:
            return None
        shifts = zip(self.places, self.fit.summary.shift, strict=False)
        columns = self.model.layout.columns
        matrix = np.array([shifted(rows.dense[columns[j].part], shift) for j, shift in shifts])
        whitened = self.fit.root[1:].T @ matrix + self.fit.root[0][:, None]
        return np.einsum("ji,ji->i", whitened, whitened)

    @property
    def limit(self) -> float:
        """The largest leverage in training or, without the rows, the largest that is likely."""
        assert self.fit is not None
        if (largest := self.model.facts.largest_leverage) is not None:
            return largest * (1 + 1e-6)
        # A bound that a χ² exceeds once in n times (Laurent and Massart 2000).
        df, rarity = self.fit.rank - 1, math.log(self.model.n)
        return (1 + df + 2 * math.sqrt(df * rarity) + 2 * rarity) / self.fit.summary.weight


def broken_relations(model: Model, rows: Encoded) -> np.ndarray:
    """The rows on which a redundant column is not what the others make it."""
    redundant = np.flatnonzero(np.isnan(model.estimates))
    if not len(redundant):
        return np.zeros(rows.rows, bool)
    weights, offsets, tolerances = relation_tests(model)
    matrix = model.layout.matrix(rows, model.least_squares.summary.shift[:-1])
    return (np.abs(matrix @ weights - offsets) > tolerances).any(axis=1)


def relation_tests(model: Model) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each redundant column: shifted rows times weights give offsets, within tolerances."""
    fit, intercept = model.least_squares, model.design.intercept
    redundant = np.flatnonzero(np.isnan(model.estimates))
    ties = np.array([fit.relation(place) for place in redundant.tolist()]).reshape(-1, fit.size)
    ties[np.arange(len(ties)), redundant] = -1.0
    weights, summary = ties[:, intercept:].T, fit.summary
    offsets = (summary.mean() - summary.shift)[:-1] @ weights * intercept
    size = np.maximum(-summary.minimum, summary.maximum)[:-1]
    slack = 1e-6 * (summary.maximum - summary.minimum)[:-1] + 1e-13 * size
    return weights, offsets, slack @ np.abs(weights)
