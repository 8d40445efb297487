"""How far the training rows reach: whether a new row's mix of values is one that they had."""

from __future__ import annotations

import math

import numpy as np

from recta.design.encoding import Encoded
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.model.model import Model
from recta.solvers.ols import LeastSquares
from recta.structs import struct


@struct(eq=False)
class Ellipsoid:
    """Leverage on the numeric terms alone. With levels, one rare level would hide all else."""

    places: list[int]  #: among the model's columns
    origin: np.ndarray
    root: np.ndarray  #: `[1, x − origin]` times this has the leverage as its squared norm
    limit: float

    @staticmethod
    def of(model: Model, largest: float | None = None) -> Ellipsoid | None:
        """None where one column's range says it all, or the columns are too many to tell."""
        design, layout = model.design, model.layout
        terms = [
            i
            for i in layout.terms
            if not (design.terms[i].categories or design.terms[i].marks_gaps)
            and not design.terms[i].is_penalised
        ]
        places = [j for i in terms for j in layout.spans[i]]
        if model.sums is None or len(design.predictors(terms)) < 2 or len(places) >= model.n:
            return None
        if len(places) == layout.width and design.intercept:
            fit = model.least_squares
        else:
            fit = LeastSquares(model.sums.summary.select([*places, layout.width]))
        # Without the rows: a bound that a χ² exceeds once in n times (Laurent and Massart 2000).
        df, rarity = fit.rank - 1, math.log(model.n)
        likely = (1 + df + 2 * math.sqrt(df * rarity) + 2 * rarity) / fit.summary.weight
        limit = likely if largest is None else largest * (1 + 1e-6)
        return Ellipsoid(places, fit.summary.shift[:-1], fit.root, limit)

    def leverage(self, layout: Layout, rows: Encoded) -> np.ndarray:
        shifts = zip(self.places, self.origin, strict=True)
        matrix = np.array([shifted(rows.dense[layout.columns[j].part], at) for j, at in shifts])
        whitened = self.root[1:].T @ matrix + self.root[0][:, None]
        return np.einsum("ji,ji->i", whitened, whitened)


@struct(eq=False)
class Relations:
    """For each redundant column: the rows less `origin`, times its weights, gave its offset."""

    redundant: list[int]  #: among the coefficients
    origin: np.ndarray
    weights: np.ndarray  #: (columns, relations)
    offsets: np.ndarray
    tolerances: np.ndarray

    @staticmethod
    def of(model: Model) -> Relations | None:
        redundant = np.flatnonzero(np.isnan(model.estimates)).tolist()
        if model.sums is None or not redundant or model.estimator.is_penalised:
            return None
        fit, intercept, profile = model.least_squares, model.design.intercept, model.profile
        ties = np.array([fit.relation(place) for place in redundant])
        ties[np.arange(len(ties)), redundant] = -1.0
        weights, origin = ties[:, intercept:].T, fit.summary.shift[:-1]
        offsets = (profile.mean[:-1] - origin) @ weights * intercept
        size = np.maximum(-profile.minimum, profile.maximum)[:-1]
        slack = 1e-6 * (profile.maximum - profile.minimum)[:-1] + 1e-13 * size
        return Relations(redundant, origin, weights, offsets, slack @ np.abs(weights))

    def broken(self, layout: Layout, rows: Encoded) -> np.ndarray:
        """(rows, relations): where a redundant column is not what the others make it."""
        gaps = layout.matrix(rows, self.origin) @ self.weights - self.offsets
        return np.abs(gaps) > self.tolerances


@struct
class Extent:
    ellipsoid: Ellipsoid | None
    relations: Relations | None
