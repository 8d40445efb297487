"""A Summary as the penalised solvers see it: centred, and scaled to a diagonal near 1."""

from __future__ import annotations

from dataclasses import replace
from typing import Self

import numpy as np

from recta.core.elimination import Elimination
from recta.core.pairs import Pair
from recta.core.summary import Summary
from recta.solvers.ols import REDUNDANT
from recta.solvers.solution import Solution
from recta.structs import struct


@struct(eq=False)
class Marginals:
    """Predictors u and targets v, each a centred column divided by a power of two.

    Solvers find *coefficients* c for v ≈ u·c, which are free of units; `slopes` restores those.
    A predictor that does not vary is a column of zeros here.
    """

    cross: Pair  #: (width, targets)
    exponent: np.ndarray  #: of the power of two that divides each predictor
    target_exponent: np.ndarray
    cost: np.ndarray  #: a penalty falls on `cost * c`, in units of the scaled target
    noise: np.ndarray  #: the length below which what remains of a predictor is rounding
    origin: np.ndarray
    offset: np.ndarray  #: the predictors' means, less `origin`
    target_mean: np.ndarray
    weight: float
    intercept: bool

    @staticmethod
    def measured(
        summary: Summary, intercept: bool, standardise: bool, cross: Pair
    ) -> tuple[Marginals, np.ndarray]:
        """With what turns each of the summary's columns into a u or a v.

        `cross` is centred under an intercept. Without one, the summary must be about zero.
        """
        p, root_weight = len(cross), np.sqrt(summary.weight)
        spread, mean = summary.spread(), summary.mean()
        size = np.hypot(spread, root_weight * mean)
        rounded = summary.rounding * size
        spread[spread <= rounded] = 0.0
        length, offset = size, summary.shift
        if intercept:
            means = summary.sums[1:] / summary.sums[0]
            length, offset = spread, np.ldexp(means.high, summary.exponent)
        exponent = np.where(length > 0, np.frexp(length)[1], summary.exponent)
        scale = np.ldexp(1.0, summary.exponent - exponent) * (length > 0)
        # Without an intercept a constant column counts, and is measured by its size.
        unit = np.where(spread > 0, spread, length) / root_weight if standardise else 1.0
        return Marginals(
            cross=cross.scaled(scale[:p, None] * scale[p:]),
            exponent=exponent[:p],
            target_exponent=exponent[p:],
            cost=np.where(length > 0, np.ldexp(unit, -exponent), 1.0)[:p],
            noise=(REDUNDANT + np.ldexp(rounded, -exponent))[:p],
            origin=summary.shift[:p],
            offset=offset[:p],
            target_mean=(mean * intercept)[p:],
            weight=summary.weight,
            intercept=intercept,
        ), scale

    @property
    def width(self) -> int:
        return len(self.cost)

    @property
    def alpha_unit(self) -> float:
        """The lasso's α at which the objective is ‖v − u·c‖²/2 + ‖cost·c‖₁."""
        return float(np.ldexp(1 / self.weight, self.target_exponent[0]))

    def target(self, place: int | list[int]) -> Self:
        """The moments of one target alone, or of some."""
        only = place if isinstance(place, list) else slice(place, place + 1)
        return replace(
            self,
            cross=self.cross[:, only],
            target_exponent=self.target_exponent[only],
            target_mean=self.target_mean[only],
        )

    def select(self, columns: np.ndarray) -> Marginals:
        """The marginals of some predictors."""
        return Marginals(
            self.cross[columns],
            self.exponent[columns],
            self.target_exponent,
            self.cost[columns],
            self.noise[columns],
            self.origin[columns],
            self.offset[columns],
            self.target_mean,
            self.weight,
            self.intercept,
        )

    def slopes(self, coefficients: np.ndarray) -> np.ndarray:
        """The first target's coefficients, along the last axis, in the original units."""
        return np.ldexp(coefficients, self.target_exponent[0] - self.exponent)

    def coefficients(self, slopes: np.ndarray) -> np.ndarray:
        return np.ldexp(slopes, self.exponent - self.target_exponent[0])

    def at_origin(self, slopes: np.ndarray) -> np.ndarray:
        return self.target_mean[0] - slopes @ self.offset

    def solution(self, slopes: np.ndarray, df: float) -> Solution:
        return Solution.through(self.origin, float(self.at_origin(slopes)), slopes, df)


@struct(eq=False)
class Moments(Marginals):
    """The same, with the predictors' products with each other."""

    gram: Pair  #: (width, width)
    ridge: np.ndarray  #: the part of the diagonal of `gram` that is penalty

    @staticmethod
    def of(summary: Summary, intercept: bool, standardise: bool, targets: int = 1) -> Moments:
        if not intercept:
            summary = summary.about(np.zeros(summary.width))
        p, products = summary.width - targets, summary.products[1:, 1:]
        if intercept:
            products = products - summary.sums[1:, None] * (summary.sums[1:] / summary.sums[0])
        units, scale = Marginals.measured(summary, intercept, standardise, products[:p, p:])
        gram = products[:p, :p].scaled(scale[:p, None] * scale[:p])
        return Moments(**vars(units), gram=gram, ridge=np.zeros(p))

    @property
    def varying(self) -> np.ndarray:
        return np.flatnonzero(self.gram.high.diagonal() > self.ridge)

    def ridged(self, alpha: float) -> Moments:
        """The moments of RSS + α‖b‖², scaled anew so that the penalty cannot overflow."""
        if alpha == 0:
            return self
        with np.errstate(over="ignore"):
            root = np.minimum(np.sqrt(alpha) * self.cost, 1e300)
        change = np.maximum(np.frexp(root)[1], 0)
        scale = np.ldexp(1.0, -change)
        gram, ridge = self.gram.scaled(scale[:, None] * scale), np.square(root * scale)
        diagonal = np.diag_indices(self.width)
        gram[diagonal] += ridge
        return replace(
            self,
            gram=gram,
            cross=self.cross.scaled(scale[:, None]),
            exponent=self.exponent + change,
            cost=self.cost * scale,
            ridge=ridge,
            noise=np.full(self.width, REDUNDANT),
        )

    def eliminate(self, columns: np.ndarray, right: Pair) -> Elimination:
        """Solve `gram @ c = right` in pairs, on some columns; `right` has a row for each."""
        k = len(columns)
        system = Pair(np.eye(k + right.shape[1]))
        system[:k, :k] = self.gram[columns[:, None], columns]
        system[:k, k:], system[k:, :k] = right, right.T
        return Elimination(system, k, self.noise[columns])

    def degrees(self, columns: np.ndarray, elimination: Elimination | None = None) -> float:
        """The trace of the hat matrix of a fit on some columns (Zou, Hastie, Tibshirani 2007)."""
        root = (elimination or self.eliminate(columns, self.cross[columns, :1])).root
        shrunk = self.ridge[columns] @ np.square(root).sum(axis=1)
        return self.intercept + max(root.shape[1] - float(shrunk), 0.0)
