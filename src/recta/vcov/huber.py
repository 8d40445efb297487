"""The scores of Huber's M-estimate, and its covariance as `summary.rlm` in R's MASS has it."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from recta.passes.rows import Rows
from recta.solvers.huber import K
from recta.solvers.ols import norms
from recta.solvers.solution import Solution
from recta.structs import struct
from recta.vcov.base import Scores
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.estimators.training import Training

_FLAT = 1e-10


@struct(eq=False)
class HuberScores(Scores):
    scale: float
    curvature: np.ndarray  #: the products of the orthonormal columns over the rows within k

    @staticmethod
    def at(training: Training, solution: Solution, scale: float) -> HuberScores:
        fit, (errors, _) = training.least_squares, _errors(training, solution, scale)
        z, weights = training.held.whitened(fit), training.held.weights
        z *= np.sqrt((np.abs(errors) <= K) * (1.0 if weights is None else weights))[:, None]
        return HuberScores(training.layout, solution, fit, training.n, scale, z.T @ z)

    def of(self, rows: Rows) -> np.ndarray:
        roots = np.sqrt(rows.precisions)
        errors = self.layout.residuals(rows.encoded, self.solution) / self.scale * roots
        scores = self.regressors(rows)
        scores *= (np.clip(errors, -K, K) * roots)[:, None]
        return scores

    @cached_property
    def bread(self) -> np.ndarray:
        inverse = np.linalg.pinv(self.curvature, _FLAT, hermitian=True)
        return self.scale * self.unwhitening @ inverse

    def covariance(self, *parts: Any) -> Covariance:
        """A coefficient that rests on rows beyond k alone may slide, and so has no error."""
        found, (values, axes) = super().covariance(*parts), np.linalg.eigh(self.curvature)
        root = self.least_squares.coefficient_root
        slides = norms(root @ axes[:, values <= _FLAT * values[-1]]) > 1e-7 * norms(root)
        return replace(found, unsupported=(*found.unsupported, *np.flatnonzero(slides).tolist()))

    @property
    def small_sample(self) -> float:
        return (self.n - 1) / self.df


def huber_covariance(training: Training, solution: Solution, scale: float) -> Covariance:
    """With Huber's (1981) correction for small samples."""
    errors, repeats = _errors(training, solution, scale)
    n, df = training.n, training.n - solution.df
    within = repeats @ (np.abs(errors) <= K) / n
    correction = 1 + solution.df * (1 - within) / (within * (n - 1))
    sd = scale * np.sqrt(repeats @ np.square(np.clip(errors, -K, K)) / df) * correction / within
    return Covariance.classical(training.least_squares, sd, df, "huber")


def _errors(training: Training, solution: Solution, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Each row's residual in units of the scale, and its repeats."""
    repeats, precisions = training.held.repeats_and_precisions(training.layout.design.are_counts)
    return training.held.residuals(solution) / scale * np.sqrt(precisions), repeats
