"""Ridge, the lasso and the elastic net with a large category, in time linear in its levels.

The active-set method only ever solves for some columns. Here that eliminates each level's own, and
leaves a small system in the other columns and the intercept.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from recta.core.allocation import keep_freed_memory
from recta.core.level_summary import LevelSummary
from recta.core.pairs import Pair
from recta.core.summary import Summary
from recta.solvers.penalised.elastic_net import descents, thresholds_of
from recta.solvers.penalised.moments import Marginals
from recta.solvers.penalised.penalty import Penalty
from recta.solvers.penalised.ridge import span
from recta.solvers.penalised.tuning import Tuning, choose, grid_size
from recta.solvers.solution import Solution, residual_norms


class LevelProblem:
    """A `Penalty` on a summary that is kept by level. It is not for least angle regression."""

    def __init__(self, penalty: Penalty, summary: LevelSummary) -> None:
        shift = np.zeros(summary.width)
        if penalty.intercept:
            shift[summary.others] = summary.rest.mean()
        about = summary.about(shift)
        assert isinstance(about, LevelSummary)
        self.penalty, self.summary = penalty, about
        target = np.eye(about.width + 1, 1, -about.width)
        cross = _centred_products(about, target, penalty.intercept)
        self.marginals, scale = Marginals.measured(
            about, penalty.intercept, penalty.standardise, cross
        )
        self._system = _LevelSystem(about, self.marginals, scale)

    def grid(self, count: int = 100) -> np.ndarray:
        return self.penalty.spaced(self.marginals, int(self.summary.count), self._span, count)

    def slopes(self, alphas: np.ndarray) -> np.ndarray:
        """(alphas, columns): the path in float64. The alphas should descend."""
        return self.marginals.slopes(self._coefficients(alphas))

    def tune(self, folds: Sequence[tuple[Any, Summary]]) -> Tuning:
        """As `tune`, from the summaries of each fold's training rows and held-out rows."""
        keep_freed_memory()
        problems = [(LevelProblem(self.penalty, train), test) for train, test in folds]

        def errors(alphas: np.ndarray) -> np.ndarray:
            return np.transpose([problem._errors(alphas, test) for problem, test in problems])

        weights = np.array([test.weight for _, test in folds])
        grid = self.grid(grid_size(self.penalty, self.summary.width))
        return choose(errors, grid, weights, extend=bool(self.summary.count > self.summary.width))

    def _errors(self, alphas: np.ndarray, held_out: Summary) -> np.ndarray:
        slopes, units = self.slopes(alphas), self.marginals
        return residual_norms(held_out, units.origin, units.at_origin(slopes), slopes, rough=True)

    def solve(self, alpha: float) -> Solution:
        """The optimum, corrected by its exact residuals."""
        units, system = self.marginals, self._system
        l1, l2 = self.penalty.parts(alpha, units.weight)
        found = self._coefficients(alpha * 2.0 ** np.arange(8 * bool(l1), -1, -1))[-1]
        columns = np.flatnonzero(found) if l1 else system.varying
        pull = np.sign(found) * thresholds_of(units, l1)
        ridge = l2 * units.weight * np.square(units.cost)
        for _ in range(2):
            gap = system.exact_correlations(found) - pull - ridge * found
            found[columns] += system.applied_inverse(columns, gap[columns])
        shrunk = ridge[columns] @ system.inverse_diagonal(columns) if l2 else 0.0
        return units.solution(units.slopes(found), units.intercept + len(columns) - float(shrunk))

    def _coefficients(self, alphas: np.ndarray) -> np.ndarray:
        units, system = self.marginals, self._system
        l1, l2 = np.outer(self.penalty.parts(1.0, units.weight), alphas)
        if l1.any():
            return descents(system, units, l1, l2, np.zeros(units.width), False, units.width)
        found = np.zeros((len(alphas), units.width))
        for line, ridge in zip(found, l2 * units.weight, strict=True):
            system.set_ridge(ridge)
            line[system.varying] = system.solve(system.varying, np.zeros(len(system.varying)))
        return found

    def _span(self) -> tuple[float, float]:
        """As `Spectrum.span`, from a few steps of the power method."""
        cost, largest = self.marginals.cost, 1.0
        vector = np.random.default_rng(0).normal(size=len(cost))
        for _ in range(30):
            vector = self._system.times(vector / cost) / cost
            vector /= (largest := float(np.linalg.norm(vector)) or 1.0)
        return span(0.0, largest, 1.0)


def _centred_products(summary: LevelSummary, weights: np.ndarray, intercept: bool) -> Pair:
    """Of the predictors with a combination of the ones and the columns."""
    products = summary.times(Pair(weights))
    if intercept:
        products = products - summary.sums[:, None] * (products[0] / summary.sums[0])
    return products[1:-1]


class _LevelSystem:
    """As `elastic_net.Rounded`. The columns are scaled as the marginals say, but not centred."""

    def __init__(self, summary: LevelSummary, units: Marginals, scale: np.ndarray) -> None:
        self._summary, self._units, self._cross = summary, units, units.cross.high[:, 0]
        self._scale, self._of_target = scale[:-1], scale[-1]
        self.varying = np.flatnonzero(self._scale)
        self._places, self._others = summary.places, summary.others[:-1]
        of_levels = np.append(self._scale, 0.0)[self._places]
        of_others = np.append(units.intercept / np.sqrt(units.weight), self._scale[self._others])
        self._within = summary.within.high * of_levels[..., None] * of_levels[:, None]
        self._border = summary.cross.high[..., :-1] * of_levels[..., None] * of_others
        self._rest = summary.rest.products.high[:-1, :-1] * of_others[:, None] * of_others
        self._ones = summary.laid(np.append(self._rest[0, 1:], 0.0), self._border[..., 0])[:-1]

    def set_ridge(self, ridge: float) -> None:
        # The floor keeps dependent columns solvable, and the ceiling keeps the system finite.
        self._ridge = np.square(np.clip(ridge**0.5 * self._units.cost, 1e-7, 1e150))

    def solve(self, columns: np.ndarray, pull: np.ndarray) -> np.ndarray:
        self._solution = np.zeros(len(self._cross))
        self._solution[columns] = self.applied_inverse(columns, self._cross[columns] - pull)
        return self._solution[columns]

    def correlations(self) -> tuple[np.ndarray, float]:
        return self._cross - self.times(self._solution), 2e-14 * np.abs(self._solution).sum()

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """The centred columns' products, times some coefficients."""
        own = np.append(coefficients, 0.0)[self._places]
        other = np.append(-self._ones @ coefficients, coefficients[self._others])
        of_levels = np.einsum("lij,lj->li", self._within, own) + self._flat(self._border, other)
        of_others = self._rest @ other + own.ravel() @ self._border.reshape(own.size, -1)
        return self._summary.laid(np.append(of_others[1:], 0.0), of_levels)[:-1]

    def exact_correlations(self, coefficients: np.ndarray) -> np.ndarray:
        weights = np.concatenate([[0.0], -coefficients * self._scale, [self._of_target]])
        products = _centred_products(self._summary, weights[:, None], self._units.intercept)
        return products.high[:, 0] * self._scale

    def applied_inverse(self, columns: np.ndarray, right: np.ndarray) -> np.ndarray:
        inverse, carried, schur, kept = self._eliminated(columns)
        padded = np.zeros(len(self._cross) + 1)
        padded[columns] = right
        own = padded[self._places]
        left = np.append(0.0, padded[self._others]) - own.ravel() @ carried.reshape(own.size, -1)
        other = np.zeros(len(left))
        other[kept] = np.linalg.solve(schur, left[kept])
        of_levels = np.einsum("lij,lj->li", inverse, own) - self._flat(carried, other)
        return self._summary.laid(np.append(other[1:], 0.0), of_levels)[columns]

    def inverse_diagonal(self, columns: np.ndarray) -> np.ndarray:
        inverse, carried, schur, kept = self._eliminated(columns)
        of_others, carried, rest = (
            np.zeros(len(self._rest) + 1),
            carried[..., kept],
            np.linalg.inv(schur),
        )
        of_others[kept] = rest.diagonal()
        of_levels = inverse.diagonal(0, 1, 2) + (carried @ rest * carried).sum(axis=2)
        return self._summary.laid(of_others[1:], of_levels)[columns]

    def _eliminated(self, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each level's inverse, that times its border, their complement, and what that covers."""
        is_active, ridge = np.zeros(len(self._cross) + 1, bool), np.append(self._ridge, 1.0)
        is_active[columns] = True
        active = is_active[self._places]
        both = active[..., None] & active[:, None]
        blocks = self._within * both
        np.einsum("lii->li", blocks)[:] += np.where(active, ridge[self._places], 1.0)
        if active.shape[1] == 1:
            inverse = both / blocks
            carried = inverse * self._border
        else:
            inverse = np.linalg.inv(blocks) * both
            carried = inverse @ self._border
        border = self._border.reshape(active.size, -1)
        schur = self._rest - border.T @ carried.reshape(border.shape)
        schur += np.diag(np.append(1e-14, ridge[self._others]))
        kept = np.flatnonzero(np.append(self._units.intercept, is_active[self._others]))
        return inverse, carried, schur[kept[:, None], kept], kept

    @staticmethod
    def _flat(blocks: np.ndarray, vector: np.ndarray) -> np.ndarray:
        """`blocks @ vector`, as one product."""
        return (blocks.reshape(-1, len(vector)) @ vector).reshape(blocks.shape[:2])
