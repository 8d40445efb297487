"""The Model: a design, a summary and a solution, and no rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from recta.core.summary import Summary
from recta.design.design import Design
from recta.design.encoding import Encoded
from recta.design.layout import Layout
from recta.design.tally import Tally
from recta.fitting.options import FitOptions
from recta.model.line import Line
from recta.model.methods import Trained, observations
from recta.passes.summary_pass import Ranges
from recta.solvers.ols import LeastSquares


@dataclass(frozen=True)
class Sandwich:
    """Robust errors: the covariance in the coordinates where the classical one is the identity."""

    meat: np.ndarray
    df: float
    #: Coefficients that rest on a row of leverage 1, whose residual says nothing of its variance.
    unsupported: list[int]

    @cached_property
    def root(self) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.meat)
        return vectors * np.sqrt(np.where(values > 1e-13 * values.max(initial=0.0), values, 0.0))


@dataclass(frozen=True)
class RowFacts:
    """What took the rows to learn. A model that was updated or merged has none of it."""

    sandwich: Sandwich | None = None
    smearing: float | None = None  #: the mean of exp(residual), for a log target
    #: (3, levels): some levels, and the held-out residuals that bound each share of them.
    margins: np.ndarray | None = None
    largest_leverage: float | None = None  #: on the numeric columns alone
    clusters: int | None = None  #: those behind the errors of a method other than least squares


@dataclass(frozen=True, eq=False)
class Model:
    formula: str
    options: FitOptions
    tally: Tally = field(repr=False)  #: of the training rows; a stack of one
    trained: Trained = field(repr=False)
    ranges: Ranges = field(repr=False)
    facts: RowFacts = field(default=RowFacts(), repr=False)

    @property
    def layout(self) -> Layout:
        return self.trained.layout

    @property
    def design(self) -> Design:
        return self.layout.design

    @cached_property
    def line(self) -> Line:
        return Line(self.layout, self.trained.solution, self.tally)

    @cached_property
    def summary(self) -> Summary:
        """Of the model's columns, then the target."""
        return self.layout.summary(self.tally)[0]

    @cached_property
    def least_squares(self) -> LeastSquares:
        intercept = self.design.intercept
        return self.trained.least_squares or LeastSquares(self.summary, intercept=intercept)

    @property
    def n(self) -> int:
        return observations(self.tally, self.options)

    @property
    def residual_df(self) -> float:
        return self.n - self.trained.solution.df

    @cached_property
    def residual_length(self) -> float:
        if self.options.method == "ols":
            return float(self.least_squares.residual_length[0])
        return self.trained.solution.residual_length(self.summary)

    @property
    def residual_sd(self) -> float:
        """For a row of weight 1."""
        df = self.residual_df
        return self.residual_length / math.sqrt(df) if df > 1e-9 else math.nan

    @property
    def typical_weight(self) -> float:
        """The precision assumed for a new row that comes without one."""
        return self.summary.weight / self.n

    @property
    def clusters(self) -> int | None:
        """How many the standard errors allow for, if they do."""
        if self.options.cluster and (sandwich := self.facts.sandwich):
            return round(sandwich.df) + 1
        return self.facts.clusters

    @cached_property
    def estimates(self) -> np.ndarray:
        """With the intercept first, if there is one; NaN for a redundant column."""
        solution = self.trained.solution
        values = np.append(solution.intercept, solution.slopes)[1 - self.design.intercept :]
        if self.options.method in ("ols", "lad", "deming"):
            return np.where(self.least_squares.estimable, values, np.nan)
        return values

    def whitened(self, rows: Encoded) -> np.ndarray:
        """Rows in the coordinates where the training columns are orthonormal."""
        fit = self.least_squares
        matrix = self.layout.matrix(rows, fit.summary.shift[:-1])
        if not fit.has_intercept:
            return matrix @ fit.root
        whitened = matrix @ fit.root[1:]
        whitened += fit.root[0]
        return whitened
