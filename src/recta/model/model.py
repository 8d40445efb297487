"""The Model: a design, an estimate and its covariance, with the sums behind them and no rows."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import field
from functools import cached_property

import numpy as np

from recta.design.design import Design
from recta.design.effects import Effects
from recta.design.layout import Layout
from recta.design.transforms.base import Categorical
from recta.estimators.base import Estimate, Estimator
from recta.estimators.econometric import estimator_for
from recta.estimators.training import Training
from recta.model.line import Line
from recta.model.options import FitOptions
from recta.model.profile import Profile
from recta.model.target_scale import TargetScale
from recta.passes.dataset import Dataset
from recta.passes.summary_pass import Ranges
from recta.solvers.ols import LeastSquares
from recta.solvers.solution import Solution
from recta.structs import struct
from recta.vcov.covariance import CLASSICAL, Covariance


@struct(eq=False)
class Model:
    formula: str
    options: FitOptions
    estimate: Estimate = field(repr=False)
    covariance: Covariance | None = field(repr=False)
    profile: Profile = field(repr=False)
    #: None for an econometric model, and for a file that withholds them.
    #: All that merges, or tests a term, needs them.
    sums: Training | None = field(repr=False)

    @staticmethod
    def fit(
        formula: str,
        options: FitOptions,
        training: Training,
        ranges: Ranges,
        dataset: Dataset | None = None,
    ) -> Model:
        """Without a `dataset`, a covariance that needs the rows is absent."""
        estimator = options.estimator
        estimate = estimator.fit(training)
        training = training.on(estimate.layout)
        if (vcov := options.vcov) is None:
            covariance = estimator.covariance(training, estimate, dataset)
        else:
            scores = dataset and estimator.scores(training, estimate)
            covariance = vcov.covariance(scores, dataset) if scores and dataset else None
        profile = Profile.of(training, residual_norm(estimator, training, estimate), ranges)
        return Model(formula, options, estimate, covariance, profile, training.sums_alone())

    @property
    def estimator(self) -> Estimator:
        return estimator_for(self.design) if self.design.is_econometric else self.options.estimator

    @property
    def effects(self) -> Effects | None:
        return self.estimate.effects

    @property
    def layout(self) -> Layout:
        return self.estimate.layout

    @property
    def design(self) -> Design:
        return self.layout.design

    @property
    def solution(self) -> Solution:
        return self.estimate.solution

    @property
    def least_squares(self) -> LeastSquares:
        """Of the model's columns, whatever its own method. It needs the sums."""
        assert self.sums is not None
        return self.sums.least_squares

    @cached_property
    def line(self) -> Line:
        return Line(self.layout, self.solution, self.profile.cells, self.effects)

    @cached_property
    def target_scale(self) -> TargetScale:
        return TargetScale.of(self.design.target, self.profile.ranges)

    @property
    def n(self) -> int:
        return self.profile.n

    @property
    def residual_df(self) -> float:
        return self.n - self.solution.df

    @property
    def residual_sd(self) -> float:
        """For a row of weight 1."""
        df = self.residual_df
        return self.profile.residual_norm / math.sqrt(df) if df > 1e-9 else math.nan

    @property
    def typical_weight(self) -> float:
        return self.profile.weight / self.n

    @property
    def has_tests(self) -> bool:
        """Whether least squares' own tests and intervals hold, and their covariance is at hand."""
        return self.estimator.is_plain and self.covariance is not None

    @property
    def prediction_df(self) -> float:
        """Newey-West's few degrees of freedom are the line's, not those of a row's own error."""
        is_series = self.covariance is not None and self.covariance.lags is not None
        return self.residual_df if is_series else self.test_df

    @property
    def has_classical_errors(self) -> bool:
        return self.covariance is not None and self.covariance.kind == CLASSICAL

    @property
    def unsupported(self) -> tuple[int, ...]:
        """The places of the coefficients that have an estimate, but no standard error."""
        lacking = self.covariance.unsupported if self.covariance else ()
        return tuple(place for place in lacking if not np.isnan(self.estimates[place]))

    @property
    def clusters(self) -> int | None:
        """How many the standard errors allow for, if they do."""
        return self.covariance.clusters if self.covariance else None

    @property
    def test_df(self) -> float:
        return self.covariance.df if self.covariance else self.residual_df

    @cached_property
    def estimates(self) -> np.ndarray:
        """With the intercept first, if there is one; NaN for a redundant column."""
        values = np.append(self.solution.intercept, self.solution.slopes)[
            1 - self.design.intercept :
        ]
        estimable = self.estimate.estimable
        return values if estimable is None else np.where(estimable, values, np.nan)

    @cached_property
    def level_rows(self) -> dict[Categorical, Counter[str]]:
        """How many training rows, or with counts repeats, each level of each category had."""
        found: dict[Categorical, Counter[str]] = {}
        counted_in: dict[Categorical, int] = {}
        for (part, levels), sizes in self.profile.cells.items():
            for category, level in zip(self.design.parts[part].categories, levels, strict=True):
                if counted_in.setdefault(category, part) == part:
                    found.setdefault(category, Counter())[level] += round(
                        sizes[self.design.are_counts]
                    )
        return found


def residual_norm(estimator: Estimator, training: Training, estimate: Estimate) -> float:
    if estimator.is_projection:
        return float(training.least_squares.residual_norm[0])  # exactly 0 for a perfect fit
    return estimate.solution.residual_norm(training.summary)
