"""The lasso and the elastic net for all the targets of a narrow or small table at once.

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
from recta.solvers.wide.screening import has_few_candidates
from recta.solvers.wide.table import Table

#: For one target with more columns, taking all their products costs more than screening them does.
MOST_COLUMNS = 300
#: Of the factors that are held at once.
MOST_CELLS = MAX_COLUMNS**2
#: Of a wide table, which each round reads twice.
MOST_WIDE_CELLS = 120_000
MOST_ROUNDS = 25
#: In the first round, a column enters if it passes its threshold by this share of the most.
FIRST_SHARE = 0.3
_DIAGONAL = 1 + 1e-14


def pivoted_solutions(
    table: Table, l1: float, l2: float, positive: bool, degrees: bool
) -> list[Solution | None]:
    """Each target's optimum, or None."""
    units, targets = table.marginals, table.target.shape[1]
    unsolved: list[Solution | None] = [None] * targets
    if not _is_suited(table, l1, l2):
        return unsolved
    with np.errstate(all="ignore"):
        ridge = l2 * units.weight * np.square(units.cost)
        systems = (_FromRows if table.is_wide else _FromProducts)(table, ridge)
    with np.errstate(all="ignore"), one_blas_thread_from(table.width):
        each_l1 = np.ldexp(l1, units.target_exponent[0] - units.target_exponent)
        thresholds = np.where(table.scale > 0, thresholds_of(units, each_l1[:, None]), 2.0)
        signs = systems.settle(thresholds, positive)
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
    if table.is_extreme or targets * min(width, 3 * table.rows) ** 2 > MOST_CELLS:
        return False
    if table.is_wide:
        # With very few rows a lasso soon fills them, and then the rounds cycle.
        is_roomy = l2 > 0 or targets > 1 or table.rows >= 25
        return is_roomy and not table.is_sparse and table.rows * width <= MOST_WIDE_CELLS
    if targets == 1 and has_few_candidates(table, l1):
        return False
    return not l1 or width**2 <= targets * MOST_COLUMNS**2


class _Systems:
    """Each target's penalised products of its active columns. Arrays are (targets, columns)."""

    _scale: np.ndarray  #: of each column in those products

    def __init__(self, table: Table, ridge: np.ndarray) -> None:
        self._cross, self._noise = table.marginals.cross.high.T, float(table.marginals.noise.max())
        #: For a target, its active columns and their Cholesky factor.
        self.factors: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def pulls(self, coefficients: np.ndarray) -> np.ndarray:
        """Each column's product with the residuals."""
        raise NotImplementedError

    def _products(self, columns: np.ndarray) -> np.ndarray:
        """Their diagonal is a hair over 1, which keeps a round going on dependent columns."""
        raise NotImplementedError

    def _admitted(self, excess: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """Which columns enter, beside those whose signs are kept."""
        return excess > 0

    def settle(self, thresholds: np.ndarray, positive: bool) -> np.ndarray:
        """The signs after the last round. Only the factors that can be trusted are then kept."""
        signs, solved = np.zeros((2, *thresholds.shape))
        pulls, dposv, seen = self._cross, lapack().dposv, set()
        for turn in range(MOST_ROUNDS):
            excess = np.where(signs, 0.0, (pulls if positive else np.abs(pulls)) - thresholds)
            if not turn:
                excess -= FIRST_SHARE * excess.max(axis=1, keepdims=True, initial=0.0)
            kept = signs * (signs * solved > 0)
            better = kept + np.sign(pulls) * self._admitted(excess, kept)
            changed, pattern = (better != signs).any(axis=1).nonzero()[0], hash(better.tobytes())
            if not len(changed) or pattern in seen:
                break
            seen.add(pattern)
            signs, solved[changed] = better, 0.0
            right = (self._cross - signs * thresholds) * self._scale
            for at in changed.tolist():
                self.factors.pop(at, None)
                if len(columns := signs[at].nonzero()[0]):
                    system = self._products(columns).T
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


class _FromProducts(_Systems):
    def __init__(self, table: Table, ridge: np.ndarray) -> None:
        super().__init__(table, ridge)
        self._gram = table.moments.gram.high
        self._scale = np.maximum(self._gram.diagonal() + ridge, 1e-30) ** -0.5
        self._scaled = self._gram * self._scale * self._scale[:, None]
        self._scaled.flat[:: table.width + 1] = _DIAGONAL

    def pulls(self, coefficients: np.ndarray) -> np.ndarray:
        return self._cross - coefficients @ self._gram

    def _products(self, columns: np.ndarray) -> np.ndarray:
        return self._scaled.take(columns, 0).take(columns, 1)


class _FromRows(_Systems):
    """For a wide table, most of whose products are never needed."""

    def __init__(self, table: Table, ridge: np.ndarray) -> None:
        super().__init__(table, ridge)
        self._rank = table.rows - table.marginals.intercept
        # A ridge allows any number, but many more than the rows are better solved in their space.
        self._most = 3 * self._rank if ridge.any() else self._rank
        self._columns = table.dense().T
        squares = np.einsum("ij,ij->i", self._columns, self._columns)
        self._scale = np.maximum(squares + ridge, 1e-30) ** -0.5

    def pulls(self, coefficients: np.ndarray) -> np.ndarray:
        return self._cross - coefficients @ self._columns @ self._columns.T

    def _products(self, columns: np.ndarray) -> np.ndarray:
        block = self._columns[columns] * self._scale[columns, None]
        products = block @ block.T
        products.flat[:: len(columns) + 1] = _DIAGONAL
        return products

    def _admitted(self, excess: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The strongest, as far more columns seem to belong than the rows can hold."""
        admitted = excess > 0
        for at, count in enumerate(admitted.sum(axis=1).tolist()):
            room = (min(self._rank, self._most - int(np.count_nonzero(kept[at]))) + 2) // 3
            if count > room:
                admitted[at, excess[at].argpartition(-room)[: excess.shape[1] - room]] = False
        return admitted
