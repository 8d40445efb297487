"""The lasso and the elastic net for all the targets of a narrow table at once.

Each round solves every target's system, and changes every sign that is wrong (block principal
pivoting: Júdice and Pires 1994). That usually ends in a few rounds, but it may cycle, so a target
whose optimum is not found and clearly unique is left to `screening`.
"""

from __future__ import annotations

import numpy as np

from recta.core.factorisations import is_resolved, lapack
from recta.core.summary import MAX_COLUMNS
from recta.core.threads import one_blas_thread_from
from recta.solvers.penalised.elastic_net import thresholds_of
from recta.solvers.solution import Solution
from recta.solvers.wide.refinement import corrected
from recta.solvers.wide.table import Table

#: For one target with more columns, taking all their products costs more than screening them does.
MOST_COLUMNS = 300
#: Of the factors that are held at once.
MOST_CELLS = MAX_COLUMNS**2
MOST_ROUNDS = 20
#: In the first round, a column enters if it passes its threshold by this share of the most.
FIRST_SHARE = 0.3


def pivoted_solutions(
    table: Table, l1: float, l2: float, positive: bool, degrees: bool
) -> list[Solution | None]:
    """Each target's optimum, or None."""
    units, targets = table.marginals, table.target.shape[1]
    unsolved: list[Solution | None] = [None] * targets
    if not _is_suited(table, l1, l2):
        return unsolved
    with np.errstate(all="ignore"), one_blas_thread_from(table.width):
        ridge = l2 * units.weight * np.square(units.cost)
        each_l1 = np.ldexp(l1, units.target_exponent[0] - units.target_exponent)
        thresholds = np.where(table.scale > 0, thresholds_of(units, each_l1[:, None]), 2.0)
        systems = _Systems(table, ridge)
        rank = table.rows - units.intercept if table.is_wide and not l2 else None
        signs = systems.settle(thresholds, positive, rank)
        if (signs.any() and not systems.factors) or not np.isfinite(ridge).all():
            return unsolved

        def shrunk_df() -> np.ndarray:
            return np.count_nonzero(signs, axis=1) - systems.inverse_diagonals() @ ridge

        pull = (signs * thresholds).T
        found = corrected(table, systems.solve, lambda c: ridge[:, None] * c, pull, shrunk_df)
    if found is None:
        return unsolved
    exact = found.coefficients.T
    pulls = systems.pulls(exact)
    slack = thresholds - (pulls if positive else np.abs(pulls))
    margin = 1e-9 * np.abs(exact).sum(axis=1, keepdims=True) + 1e-13
    is_clear = np.where(signs, signs * exact > 1e-6 * margin, slack > margin).all(axis=1)
    lines = found.solutions(table, degrees)
    return [line if clear else None for line, clear in zip(lines, is_clear, strict=True)]


def _is_suited(table: Table, l1: float, l2: float) -> bool:
    targets, width = table.target.shape[1], table.width
    if table.is_extreme or targets * width**2 > MOST_CELLS:
        return False
    if table.is_wide:
        # A wide lasso takes many rounds, which pay only where targets share them.
        return width <= MOST_COLUMNS / 2 if l2 else targets > 1 and width <= 4 * table.rows
    return not l1 or width**2 <= targets * MOST_COLUMNS**2


def _bar(excess: np.ndarray, signs: np.ndarray, rank: int) -> np.ndarray:
    """The excess above which newcomers fill a third of the room that the rows leave."""
    room = np.maximum((rank - np.count_nonzero(signs, axis=1)) // 3, 1)
    ordered = np.sort(np.where(signs, 0.0, excess))
    return np.maximum(ordered[np.arange(len(room)), -np.minimum(room + 1, signs.shape[1]), None], 0)


class _Systems:
    """Each target's penalised products of its active columns. Arrays are (targets, columns)."""

    def __init__(self, table: Table, ridge: np.ndarray) -> None:
        self._gram, self._cross = table.moments.gram.high, table.marginals.cross.high.T
        self._noise = float(table.marginals.noise.max())
        self._scale = np.maximum(self._gram.diagonal() + ridge, 1e-30) ** -0.5
        self._scaled = self._gram * self._scale * self._scale[:, None]
        # The excess keeps a round going on columns that depend on each other.
        self._scaled.flat[:: table.width + 1] = 1 + 1e-14
        #: For a target, its active columns and their Cholesky factor.
        self.factors: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def pulls(self, coefficients: np.ndarray) -> np.ndarray:
        """Each column's product with the residuals."""
        return self._cross - coefficients @ self._gram

    def settle(self, thresholds: np.ndarray, positive: bool, rank: int | None) -> np.ndarray:
        """The signs after the last round. Only the factors that can be trusted are then kept."""
        signs, solved = np.zeros((2, *thresholds.shape))
        pulls, dposv = self._cross, lapack().dposv
        for turn in range(MOST_ROUNDS):
            excess = (pulls if positive else np.abs(pulls)) - thresholds
            if not turn:
                excess -= FIRST_SHARE * excess.max(axis=1, keepdims=True, initial=0.0)
            entering = np.sign(pulls) * (
                excess > (0.0 if rank is None else _bar(excess, signs, rank))
            )
            better = np.where(signs, signs * (signs * solved > 0), entering)
            if rank is not None and (np.count_nonzero(better, axis=1) > rank).all():
                break
            if not len(changed := (better != signs).any(axis=1).nonzero()[0]):
                break
            signs, solved[changed] = better, 0.0
            right = (self._cross - signs * thresholds) * self._scale
            for at in changed.tolist():
                self.factors.pop(at, None)
                if len(columns := signs[at].nonzero()[0]):
                    system = self._scaled.take(columns, 0).take(columns, 1).T
                    lower, goal, failed = dposv(system, right[at].take(columns), True, True)
                    if not failed:
                        self.factors[at], solved[at][columns] = (columns, lower), goal
            pulls = self.pulls(solved * self._scale)
        self.factors = {
            at: (columns, lower)
            for at, (columns, lower) in self.factors.items()
            if is_resolved(lapack().dpocon(lower, 1.0, "L")[0], len(lower), self._noise)
        }
        return signs

    def solve(self, right: np.ndarray) -> np.ndarray:
        """Both sides are (columns, targets). A target without a factor gets zeros."""
        right, dpotrs = right.T * self._scale, lapack().dpotrs
        solved = np.zeros(right.shape)
        for at, (columns, lower) in self.factors.items():
            solved[at][columns] = dpotrs(lower, right[at].take(columns), True)[0]
        return (solved * self._scale).T

    def inverse_diagonals(self) -> np.ndarray:
        diagonals = np.zeros(self._cross.shape)
        for at, (columns, lower) in self.factors.items():
            diagonals[at, columns] = lapack().dpotri(lower, True)[0].diagonal()
        return diagonals * np.square(self._scale)
