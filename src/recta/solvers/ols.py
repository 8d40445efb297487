"""Least squares from a Summary: minimise Σ w (y − b₀ − x·b)², for one target or several."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from recta.core.elimination import Elimination
from recta.core.pairs import Pair
from recta.core.summary import Summary
from recta.solvers.least_norm import least_norm
from recta.solvers.solution import Solution

#: What remains of a column below this share of its length is the summary's own rounding, or that
#: of a file written with 15 digits.
REDUNDANT = 2.0**-48
#: A residual below this share of the norms that cancel in it is zero.
PERFECT = 2.0**-51
_SOLVER = 2.0**-85
_MOST_CELLS = 100_000  #: of a matrix that is copied at once


class LeastSquares:
    """The last `targets` columns of a summary, fitted on the columns before them.

    Norms are the square roots of weighted sums of squares, which may overflow where norms
    do not. Arrays over the coefficients have the intercept first, if there is one.
    """

    def __init__(
        self,
        summary: Summary,
        *,
        intercept: bool = True,
        targets: int = 1,
        growth_limit: float | None = None,
    ) -> None:
        if not intercept:
            summary = summary.about(np.zeros(summary.width))
        self.summary, self.has_intercept, self.targets = summary, intercept, targets
        self.width = summary.width - targets
        first = 0 if intercept else 1
        self.size = self.width + 1 - first
        self._exponent = np.concatenate([[0], summary.exponent])[first:]
        self._shift = np.ldexp(np.concatenate([[0.0], summary.shift])[first:], -self._exponent)

        length = np.sqrt(np.maximum(summary.squares.high[first:], 0.0))
        stored = length + np.abs(self._shift) * np.sqrt(summary.weight)
        rounding = np.concatenate([[0.0], summary.rounding])[first:]
        self._noise = (REDUNDANT * length + rounding * stored)[: self.size]
        self._elimination = self._eliminated(growth_limit)
        self.rank = len(self._elimination.kept)
        self._length = length

    def _eliminated(self, growth_limit: float | None) -> Elimination:
        first = int(not self.has_intercept)
        gram = self.summary.products[first:, first:]
        return Elimination(gram, self.size, self._noise, growth_limit)

    @cached_property
    def estimable(self) -> np.ndarray:
        estimable = np.zeros(self.size, bool)
        estimable[self._elimination.kept] = True
        return estimable

    @cached_property
    def estimates(self) -> np.ndarray:
        """(coefficients, targets), with 0 for a redundant column."""
        scaled = self._elimination.coefficients[:, -self.targets :]
        estimates = self._unscaled(scaled, np.arange(self.size, self.size + self.targets))
        exponent = self._exponent[self.size :]
        sizes = np.ldexp(np.abs(estimates), self._exponent[: self.size, None] - exponent)
        # The solver's rounding shows in place of a zero only where nothing is left over.
        if (
            (sizes > 0) & (sizes * self._length[: self.size, None] < PERFECT * self._cancelled)
        ).any():
            noise = np.outer(self.unit_errors, np.ldexp(_SOLVER * self._cancelled, exponent))
            estimates[(self.residual_norm == 0) & (np.abs(estimates) < noise)] = 0.0
        return estimates

    @cached_property
    def _cancelled(self) -> np.ndarray:
        """For each target, the scaled norms that cancel in its residual."""
        coefficients = np.abs(self._elimination.coefficients.high[:, -self.targets :])
        return self._length[: self.size] @ coefficients + self._length[self.size :]

    @cached_property
    def residual_norm(self) -> np.ndarray:
        """For each target, the square root of the residual sum of squares."""
        squares = self._elimination.remainder.high.diagonal()[-self.targets :]
        length = np.sqrt(np.where(squares > (PERFECT * self._cancelled) ** 2, squares, 0.0))
        return np.ldexp(length, self._exponent[self.size :])

    @property
    def residual_products(self) -> Pair:
        """(targets, targets): the sums of products of the residuals, scaled as the summary's."""
        return self._elimination.remainder[-self.targets :, -self.targets :]

    @cached_property
    def root(self) -> np.ndarray:
        """(coefficients, rank): rows `[1, x - shift]` times this are orthonormal columns."""
        return np.ldexp(self._elimination.root, -self._exponent[: self.size, None])

    @property
    def coefficient_root(self) -> np.ndarray:
        """`root` for rows `[1, x]`: times its transpose, the inverse of XᵀWX."""
        return self.coefficient_case_root

    @property
    def case_root(self) -> np.ndarray:
        """As `root` for the norm of a single row, and with a large category much narrower."""
        return self.root

    @property
    def case_height(self) -> np.ndarray:
        """The row of `case_root` for the line's height at the shifts."""
        return self.case_root[0] if self.has_intercept else np.zeros(self.case_root.shape[1])

    @property
    def log_determinant(self) -> float:
        """Of the products of the columns that have an estimate, as the summary scales them."""
        return -2 * float(np.linalg.slogdet(self._elimination.root[self._elimination.kept])[1])

    @cached_property
    def coefficient_case_root(self) -> np.ndarray:
        root = self.case_root.copy()
        if self.has_intercept and self._shift[: self.size].any():
            # The shifts can cancel in the intercept, so its row is taken in pairs.
            origin = -self._shift[: self.size]
            origin[0] = 1.0
            root[0] = self._elimination.whitened(origin)
        return root

    @cached_property
    def unit_errors(self) -> np.ndarray:
        """The standard errors that a residual SD of 1 would give; NaN for a redundant column."""
        return np.where(self.estimable, norms(self.coefficient_case_root), np.nan)

    def solution(self, target: int = 0) -> Solution:
        estimates = self.estimates[:, target]
        return Solution(
            intercept=float(estimates[0]) if self.has_intercept else 0.0,
            slopes=estimates[self.size - self.width :],
            origin=self.summary.shift[: self.width],
            at_origin=float(self._heights[target]),
            df=self.rank,
        )

    @cached_property
    def _heights(self) -> np.ndarray:
        return self._at_shift(self._elimination.coefficients[:, -self.targets :])

    def _at_shift(self, scaled: Pair) -> np.ndarray:
        """Each target's line at the shifts, from its scaled coefficients."""
        if not self.has_intercept:
            return np.zeros(self.targets)
        return np.ldexp((scaled[0] + self._shift[self.size :]).high, self._exponent[self.size :])

    def coordinates(self, line: np.ndarray) -> np.ndarray:
        """A line over rows `[1, x - shift]`, as coefficients of the columns that `root` gives."""
        scaled = np.ldexp(line, self._exponent[: self.size])
        first = int(not self.has_intercept)
        gram = self.summary.products.high[first : first + self.size, first : first + self.size]
        return gram @ scaled @ np.ldexp(self.root, self._exponent[: self.size, None])

    def least_norm_solutions(self) -> list[Solution]:
        """For each target, the solution whose slopes have the least norm."""
        if self.rank == self.size:
            return [self.solution(target) for target in range(self.targets)]
        first, places = int(self.has_intercept), np.arange(self.size, self.size + self.targets)
        cost = np.ldexp(1.0, -self._exponent[: self.size])
        cost[:first] = 0.0
        scaled = least_norm(self._elimination, cost, self.targets)
        estimates, origin = self._unscaled(scaled, places), self.summary.shift[: self.width]
        return [
            Solution(float(line[:first].sum()), line[first:], origin, float(height), self.rank)
            for line, height in zip(estimates.T, self._at_shift(scaled), strict=True)
        ]

    @cached_property
    def identified(self) -> np.ndarray:
        """Whether each coefficient is the same in every least-squares solution."""
        identified = self.estimable.copy()
        for place in np.flatnonzero(~self.estimable).tolist():
            identified &= self.relation(place) == 0
        return identified

    def determines(self, shifted: np.ndarray) -> np.ndarray:
        """Whether every solution predicts the same at each of some rows, less their shifts."""
        if self.rank == self.size:
            return np.ones(len(shifted), bool)
        rows = np.pad(shifted, ((0, 0), (int(self.has_intercept), 0)), constant_values=1.0)
        rows = np.ldexp(rows, -self._exponent[: self.size])
        relations = self._elimination.relations().high - np.eye(self.size)[:, ~self.estimable]
        slack = 1e-9 * np.abs(rows) + 16 * self._noise / np.sqrt(
            self.summary.weight / self.summary.count
        )
        return (np.abs(rows @ relations) <= slack @ np.abs(relations)).all(axis=1)

    def relation(self, place: int) -> np.ndarray:
        """The coefficients that give a redundant column from the others; 0 for those not needed."""
        scaled, needed = self._elimination.relation(place)
        relation = self._unscaled(scaled[:, None], np.array([place]))[:, 0]
        if self.has_intercept:
            # The shifts have moved the constant, so it is judged by its own sensitivity to noise.
            noise = np.abs(scaled.high) @ self._noise + self._noise[place]
            needed[0] = (
                abs(relation[0]) > np.ldexp(4 * noise, self._exponent[place]) * self.unit_errors[0]
            )
        return np.where(needed, relation, 0.0)

    def _unscaled(self, scaled: Pair, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        estimates = scaled.high.copy()
        if self.has_intercept and self._shift.any():
            moved = (scaled * self._shift[: self.size, None]).sum()
            estimates[0] = (scaled[0] + self._shift[columns] - moved).high
        return np.ldexp(estimates, self._exponent[columns] - self._exponent[: self.size, None])


def norms(rows: np.ndarray) -> np.ndarray:
    """The Euclidean length of each row, even where its square would overflow or vanish."""
    if rows.size > _MOST_CELLS and len(rows) > 1:
        return np.concatenate(list(map(norms, np.array_split(rows, 2))))
    exponent = np.frexp(np.abs(rows).max(axis=1, initial=0.0))[1]
    return np.ldexp(np.linalg.norm(np.ldexp(rows, -exponent[:, None]), axis=1), exponent)
