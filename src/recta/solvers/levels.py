"""Least squares with a large category, which is eliminated from its levels' sums."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.core.level_elimination import LevelElimination
from recta.core.level_summary import LevelSummary
from recta.core.summary import Summary
from recta.solvers.ols import LeastSquares


def least_squares_of(summary: Summary, intercept: bool = True) -> LeastSquares:
    """Of the last column, in the way that suits the summary."""
    kind = LevelLeastSquares if isinstance(summary, LevelSummary) else LeastSquares
    return kind(summary, intercept=intercept)


class LevelLeastSquares(LeastSquares):
    """Its `root` and `coefficient_root` are square, and are made only if they are asked for."""

    summary: LevelSummary
    _elimination: LevelElimination  # type: ignore[assignment]

    def _eliminated(self, growth_limit: float | None) -> LevelElimination:  # type: ignore[override]
        return LevelElimination(self.summary, int(not self.has_intercept), self._noise)

    @property
    def level_places(self) -> np.ndarray:
        """(levels, parts): each level's coefficients, or −1."""
        return self._elimination.places

    @property
    def has_coordinate(self) -> np.ndarray:
        """(levels, parts): which of them are not redundant."""
        return self._elimination.is_kept

    @cached_property
    def case_root(self) -> np.ndarray:
        return np.ldexp(self._elimination.case_root, -self._exponent[: self.size, None])

    @cached_property
    def root(self) -> np.ndarray:
        return self.expanded(self.case_root)

    @property
    def coefficient_root(self) -> np.ndarray:
        return self.expanded(self.coefficient_case_root)

    def expanded(self, case_root: np.ndarray) -> np.ndarray:
        return self._elimination.expanded(case_root)

    @property
    def log_determinant(self) -> float:
        return self._elimination.log_determinant
