"""Conjugate gradients for the wide effects, once the largest effect is eliminated.

Where levels mix freely, their own weights are all the preconditioner that it takes. Where they do
not, as when few workers change firms, the approximate Cholesky factor of the `within` package
takes over.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate, pairwise, permutations
from operator import iadd

import numpy as np
from scipy.sparse import coo_array

from recta.core.threads import in_threads
from recta.errors import RectaError
from recta.solvers.absorption.incidence import Incidence

#: The gradient that is sought, and the one that is accepted where rounding allows no better.
TOLERANCE, ACCEPTED = 1e-12, 1e-10
MOST_STEPS = 5_000
#: The levels' weights are given up for the better preconditioner after this many steps, or sooner
#: if two steps together leave more than `_SLOW` of the gradient.
_PLAIN_STEPS, _SLOW = 40, 0.3
_PATIENCE = 20
_CELLS_FOR_A_THREAD = 500_000

Operator = Callable[[np.ndarray], np.ndarray]


class WideSystem:
    """The first effect is the largest. Arrays are (levels, columns): its levels, or the others'."""

    def __init__(self, incidence: Incidence, threads: int) -> None:
        self._incidence, self._threads = incidence, threads
        self._largest = incidence.level_weights[0][:, None]
        self._weights = np.concatenate(incidence.level_weights[1:])[:, None]
        ends = accumulate(incidence.sizes[1:], initial=0)
        self._spans = {at: slice(*span) for at, span in enumerate(pairwise(ends), 1)}
        codes, sizes = incidence.codes, incidence.sizes
        parts = max(min(threads, len(incidence) // _CELLS_FOR_A_THREAD), 1)
        step = -(-len(incidence) // parts)
        ones = np.ones(step if incidence.weights is None else 0)

        def table(first: int, second: int, start: int) -> coo_array:
            rows, columns = (codes[at][start : start + step] for at in (first, second))
            weights = incidence.weights
            weights = ones[: len(rows)] if weights is None else weights[start : start + step]
            return coo_array((weights, (rows, columns)), shape=(sizes[first], sizes[second]))

        self._tables = {
            pair: [table(*pair, start) for start in range(0, len(incidence), step)]
            for pair in permutations(range(len(sizes)), 2)
        }

    def averaged(self, effects: np.ndarray) -> np.ndarray:
        """The mean of the wide effects in each level of the largest."""
        sums = reduce(iadd, (self._times(0, at, effects[span]) for at, span in self._spans.items()))
        sums /= self._largest
        return sums

    def collected(self, values: np.ndarray) -> np.ndarray:
        """In each wide level, the weighted sum of values that go with the largest effect."""
        return np.vstack([self._times(at, 0, values) for at in self._spans])

    def solve(self, sums: np.ndarray, root: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """`root @ root.T` is what the narrow effects take from the system.

        The columns have a norm of 1, of which the largest effect leaves `sizes`.
        """
        goal = TOLERANCE * np.maximum(sizes, 0.02)
        search = _ConjugateGradients(sums, self._weights, goal)
        search.run(partial(self._reduced, root), lambda r: r / self._weights, hasty=True)
        if (search.gradient > goal).any():
            system, places = self._movers()
            search.run(partial(_on_some, system, places, root), system._preconditioner(places))
        if not (search.gradient <= ACCEPTED).all():
            raise RectaError(
                "The absorbed effects did not converge in {steps:,} steps, so there is no result. "
                "Their levels are too loosely connected, or the weights too unequal. Absorb fewer "
                "effects, or keep to the rows that connect well.",
                steps=search.steps,
            )
        return search.best

    def _times(self, first: int, second: int, values: np.ndarray) -> np.ndarray:
        values = np.ascontiguousarray(values)

        def product(table: coo_array) -> np.ndarray:
            return np.reshape(table @ values, (table.shape[0], values.shape[1]))

        return reduce(iadd, in_threads(product, self._tables[first, second], blas=False))

    def _eliminated(self, effects: np.ndarray) -> np.ndarray:
        """The wide effects' block of DᵀWD, less what the largest takes from it, times these."""
        result = self._weights * effects - self.collected(self.averaged(effects))
        for first, second in permutations(self._spans, 2):
            result[self._spans[first]] += self._times(first, second, effects[self._spans[second]])
        return result

    def _reduced(self, root: np.ndarray, effects: np.ndarray) -> np.ndarray:
        return self._eliminated(effects) - root @ (root.T @ effects)

    def _movers(self) -> tuple[WideSystem, np.ndarray]:
        """The same system without the levels of the largest effect that have one cell alone.

        Those add nothing to it. Also gives the places of the wide levels that are left.
        """
        cells = self._incidence.distinct()
        moves = np.bincount(cells.codes[0])[cells.codes[0]] > 1
        cells, present = cells.among(moves if moves.any() else ~moves)
        places = [span.start + present[at] for at, span in self._spans.items()]
        return WideSystem(cells, self._threads), np.concatenate(places)

    def _preconditioner(self, places: np.ndarray) -> Operator:
        import within

        incidence, first = self._incidence, self._incidence.sizes[0]
        factor = within.Solver(
            np.array(incidence.codes, np.uint32).T,
            weights=incidence.weights,
            preconditioner=within.PreconditionerConfig.Additive(),
        ).preconditioner
        assert factor is not None
        padded = np.zeros(factor.nrows)

        def applied(residuals: np.ndarray) -> np.ndarray:
            result = np.zeros_like(residuals)
            for j, column in enumerate(residuals.T):
                padded[first:] = column[places]
                result[places, j] = factor.apply(padded)[first:]
            return result

        return applied


def _on_some(
    system: WideSystem, places: np.ndarray, root: np.ndarray, effects: np.ndarray
) -> np.ndarray:
    result = np.zeros_like(effects)
    result[places] = system._reduced(root[places], effects[places])
    return result


class _ConjugateGradients:
    """Conjugate gradients on all the columns at once, which keep the best point of each.

    The system is singular, so a column that has reached its rounding drifts away again.
    """

    def __init__(self, sums: np.ndarray, weights: np.ndarray, goal: np.ndarray) -> None:
        self._weights, self._goal = weights, goal
        self.best, self._residuals = np.zeros_like(sums), sums.copy()
        self.gradient, self.steps = self._norms(sums), 0

    def run(self, system: Operator, preconditioner: Operator, hasty: bool = False) -> None:
        """From the best points so far. If `hasty`, it gives up once progress is slow."""
        active = np.flatnonzero(self.gradient > self._goal)
        point, residuals = self.best[:, active], self._residuals[:, active]
        direction, product = np.zeros_like(point), np.ones(len(active))
        waited, history = np.zeros(len(active)), [self.gradient.copy()]
        while len(active) and self.steps < MOST_STEPS:
            self.steps += 1
            eased = preconditioner(residuals)
            earlier, product = product, _dots(residuals, eased)
            direction = eased + direction * (product / earlier)
            change = system(direction)
            with np.errstate(divide="ignore", invalid="ignore"):
                length = product / _dots(direction, change)
            length = np.where(np.isfinite(length), length, 0.0)
            point, residuals = point + length * direction, residuals - length * change
            gradient = self._norms(residuals)
            better = gradient < self.gradient[active]
            self.gradient[active[better]] = gradient[better]
            self.best[:, active[better]] = point[:, better]
            self._residuals[:, active[better]] = residuals[:, better]
            history.append(self.gradient.copy())
            waited = np.where(better, 0, waited + 1)
            going = (gradient > self._goal[active]) & (length > 0)
            going &= (waited < _PATIENCE) | (self.gradient[active] > ACCEPTED)
            active, product, waited = active[going], product[going], waited[going]
            point, residuals, direction = point[:, going], residuals[:, going], direction[:, going]
            is_slow = len(history) > 2 and (history[-1] > _SLOW * history[-3])[active].any()
            if hasty and (is_slow or self.steps == _PLAIN_STEPS):
                return

    def _norms(self, residuals: np.ndarray) -> np.ndarray:
        return np.sqrt(_dots(residuals, residuals / self._weights))


def _dots(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", first, second)
