"""Deming regression, or total least squares: minimise Σ w (y − b₀ − x·b)² / (δ + ‖b‖²).

δ is the variance of y's error over that of each x's, in the original units (Deming 1943; Golub and
Van Loan 1980). The line is found as a correction to least squares, in coordinates where the
predictors and the residual are orthonormal, so that it keeps the digits of that fit.
"""

from __future__ import annotations

import numpy as np

from recta.core.pairs import Pair
from recta.core.summary import Summary
from recta.errors import RectaError
from recta.solvers.ols import LeastSquares
from recta.solvers.solution import Solution

#: A line whose normal has no more than this along the residual is vertical.
VERTICAL = 1e-13


class Deming:
    """A fit, and what is needed to leave rows out of it. A redundant column gets a slope of 0."""

    def __init__(
        self, summary: Summary, variance_ratio: float = 1.0, *, intercept: bool = True
    ) -> None:
        self.least_squares = fit = LeastSquares(summary, intercept=intercept)
        self._first = first = fit.solution()
        self._residual = float(fit.residual_norm[0])
        # The first basis vector is the column of ones, so the others are centred.
        self._root = fit.root[int(intercept) :, int(intercept) :]
        self._offset = np.zeros(fit.width)
        if intercept:
            means = summary.products[0, 1:-1] / summary.products[0, 0]
            self._offset = np.ldexp(means.high, summary.exponent[:-1])

        # The columns are what each basis vector adds to the normal (−b, √δ) of the line.
        normals = np.zeros((fit.width + 1, self._root.shape[1] + 1))
        normals[:-1, :-1], normals[:-1, -1] = self._residual * self._root, -first.slopes
        normals[-1, -1] = np.sqrt(variance_ratio)
        _, sizes, self._axes = np.linalg.svd(normals / np.abs(normals).max(), full_matrices=False)
        self._values = np.square(sizes / sizes[0])
        if abs(self._axes[0, -1]) <= VERTICAL or (self._values[1:] > 1 - VERTICAL).any():
            raise RectaError(
                "Deming regression has no answer here: with a variance ratio of {ratio}, the "
                "closest line is vertical or could point anywhere. The target is unrelated to a "
                "predictor that varies no more than its error. Try a larger ratio.",
                ratio=variance_ratio,
            )
        self._correction = correction = self._corrections(self._axes[0])
        at_origin = first.at_origin - self._offset @ correction
        self.solution = Solution.through(
            first.origin, at_origin, first.slopes + correction, first.df
        )

    def changes(
        self, X: np.ndarray | Pair, y: np.ndarray | Pair, weights: np.ndarray, *, counts: bool
    ) -> np.ndarray:
        """(rows, coefficients): how they move without each row, or without one of its repeats."""
        fit, first = self.least_squares, self._first
        shifted = (Pair.of(X) - first.origin).high
        residuals = (Pair.of(y) - first.at_origin).high - shifted @ first.slopes
        centred = shifted - self._offset
        removed = np.minimum(weights, 1.0) if counts else weights
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            # Leaving a row out moves the means away from it by this share of its distance.
            drift = removed / (fit.summary.weight - removed) * fit.has_intercept
            scaled = residuals / self._residual if self._residual else 0 * residuals
            whitened = np.column_stack([centred @ self._root, scaled])
            whitened *= np.sqrt(removed * (1 + drift))[:, None]
            corrections = self._corrections(self._normals_without(whitened))
            changes = corrections - self._correction
            if fit.has_intercept:
                missed = residuals - np.einsum("ij,ij->i", centred, corrections)
                moved = -drift * missed - changes @ (first.origin + self._offset)
                changes = np.column_stack([moved, changes])
        return changes

    def _corrections(self, normals: np.ndarray) -> np.ndarray:
        """What to add to the least-squares slopes, for normals in the orthonormal coordinates."""
        along = normals[..., -1:]
        upright = np.abs(along) > VERTICAL * np.abs(normals).max(axis=-1, keepdims=True)
        tilt = normals[..., :-1] / np.where(upright, along, np.nan)
        return -tilt @ (self._residual * self._root).T

    def _normals_without(self, rows: np.ndarray) -> np.ndarray:
        """The best normal once each row is taken from the products, which are the identity.

        It follows from the root s of the secular equation Σ eₖ² / (1 − μₖ + s μₖ) = 1 (Golub 1973).
        The reciprocal of that sum is concave, so Newton's method climbs to the root from below.
        """
        rows = rows @ self._axes.T
        rows[:, 0] = np.copysign(np.maximum(np.abs(rows[:, 0]), 1e-30), rows[:, 0])
        squares, values = np.square(rows), self._values
        root = squares[:, 0].copy()
        for _ in range(100):
            gaps = 1 - values + root[:, None] * values
            terms = squares / gaps
            total = terms.sum(axis=1)
            step = np.minimum(total * (total - 1) / ((terms / gaps) @ values), 1 - root)
            root += step
            if not (step > 1e-9 * root).any():
                break
        return (rows / (1 - values + root[:, None] * values)) @ self._axes
