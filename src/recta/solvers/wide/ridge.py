"""Ridge from the rows, by the quickest method that resolves the table. α = 0 gives least norm."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.core.summarise import summarise
from recta.core.summary import MAX_COLUMNS
from recta.solvers.penalised.moments import Moments
from recta.solvers.penalised.ridge import Spectrum, solve_ridge, span
from recta.solvers.solution import Solution
from recta.solvers.wide.iterative import (
    MOST_STEPS,
    by_iteration,
    path_by_iteration,
    steps_of_a_factorisation,
)
from recta.solvers.wide.refinement import by_columns, by_rows
from recta.solvers.wide.relations import Redundancies
from recta.solvers.wide.row_space import RowSpace, rotated
from recta.solvers.wide.table import Table, too_hard

#: Iterations seldom converge in fewer.
FEWEST_STEPS = 35
#: An eigendecomposition takes as long as so many direct solutions.
SPECTRUM_COST = 4


class Ridges:
    """A table's ridge fits at any alphas, which share its products."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.relations: Redundancies | None = None

    def solve(self, alpha: float, degrees: bool) -> list[Solution]:
        """Each target's line. Its `df` may be NaN unless `degrees` asks for it."""
        if lines := self.refined(alpha, degrees):
            return lines
        moments, axes = self._exact
        lines = solve_ridge(moments, alpha, shared=True)
        if axes is None:
            return lines
        units = self.table.marginals
        return [units.target(t).solution(axes @ one.slopes, one.df) for t, one in enumerate(lines)]

    def refined(self, alpha: float, degrees: bool) -> list[Solution] | None:
        """`solve`, if float64 can do it."""
        table = self.table
        if table.is_extreme:
            return None
        too_large = min(table.rows, table.width) > MAX_COLUMNS
        iterates = table.is_sparse and (too_large or not degrees) and "space" not in vars(self)
        steps = steps_of_a_factorisation(table) if iterates else 0
        found = by_iteration(table, alpha, steps) if steps >= FEWEST_STEPS else None
        if found is None and too_large:
            raise too_hard()
        if found is None and table.is_wide:
            found = by_rows(self.space, alpha)
        elif found is None:
            found = by_columns(table, alpha, np.flatnonzero(table.scale))
        if found is None and not alpha and (lines := self.related()):
            return lines
        if found is None and iterates and steps < FEWEST_STEPS and table.values.nnz > 10_000:
            # Nearly singular columns may yet converge long before a Summary is made.
            found = by_iteration(table, alpha, 2 * FEWEST_STEPS)
        return found.solutions(table, degrees) if found else None

    def related(self) -> list[Solution] | None:
        """Least squares on columns that are related exactly. It sets `relations`."""
        table = self.table
        if table.is_extreme or table.is_wide or table.width > MAX_COLUMNS:
            return None
        relations = Redundancies.exact(table)
        if not (relations and (found := relations.least_norm(table))):
            return None
        self.relations = relations
        return found.solutions(table, True)

    def slopes(self, alphas: np.ndarray) -> np.ndarray:
        """(targets, alphas, columns), in float64."""
        table, units = self.table, self.table.marginals
        exponent = units.target_exponent[:, None, None] - units.exponent
        if table.is_sparse and not table.is_extreme and alphas.all():
            steps = SPECTRUM_COST * steps_of_a_factorisation(table) // table.y.shape[1]
            steps = min(steps, MOST_STEPS) if steps >= FEWEST_STEPS else 0
            if steps and (path := path_by_iteration(table, alphas, steps)) is not None:
                return np.ldexp(path, exponent)
        if table.is_sparse and min(table.rows, table.width) > MAX_COLUMNS:
            return np.stack([[one.slopes for one in self.solve(a, False)] for a in alphas], axis=1)
        if found := self._amounts(alphas):
            coefficients = table.products(found[0].reshape(table.rows, -1)).T / units.cost**2
            return np.ldexp(coefficients.reshape(-1, len(alphas), table.width), exponent)
        spectrum, axes = self._spectrum(alphas)
        return spectrum.slopes(alphas) if axes is None else spectrum.slopes(alphas) @ axes.T

    def predicted(self, rows: np.ndarray, alphas: np.ndarray) -> np.ndarray | None:
        """(alphas, rows), for one target, if the rows' space resolves it: no slope is formed."""
        table, units = self.table, self.table.marginals
        if not (found := self._amounts(alphas)):
            return None
        weighed = (rows - units.origin - table.mean) * (table.scale / np.square(units.cost))
        heights = found[0][:, 0].T @ table.fitted(weighed.T)
        return units.target_mean[0] + np.ldexp(heights, units.target_exponent[0])

    def left_out(self, alphas: np.ndarray) -> np.ndarray:
        """(rows, targets, alphas): each row's residual from the fit without it."""
        table, units = self.table, self.table.marginals
        if found := self._amounts(alphas):
            errors = found[0] / (found[1] * table.shares)[:, None]
            return np.ldexp(errors, units.target_exponent[:, None])
        spectrum, axes = self._spectrum(alphas)
        targets, slopes = np.ldexp(table.target, units.target_exponent), spectrum.slopes(alphas)
        errors, step = np.empty((*targets.shape, len(alphas))), 1 + 2_000_000 // table.width
        for rows in (slice(at, at + step) for at in range(0, table.rows, step)):
            centred = table.centred(rows) if axes is None else self._rotated[0][rows]
            errors[rows] = spectrum.left_out(
                centred, targets[rows], table.shares[rows], alphas, slopes
            )
        return errors

    def span(self) -> tuple[float, float]:
        """As `Spectrum.span`."""
        table = self.table
        if table.is_extreme:
            return Spectrum(self._exact[0]).span()
        if not table.is_wide:
            return Spectrum(table.moments).span()
        return span(0.0, float(self.space.eigenvalues()[-1]) or 1.0, 1.0)

    def singular_values(self) -> np.ndarray:
        """Of a wide table's centred and weighted rows, descending."""
        table, units = self.table, self.table.marginals
        if not table.is_extreme:
            squares = self.space.eigenvalues()
            squares[: units.intercept] = 0.0
            if (squares[units.intercept :] > 1e-6 * squares[-1]).all():
                return np.sqrt(squares[::-1])
        return np.linalg.svdvals(np.ldexp(table.dense(), units.exponent).T)

    @cached_property
    def space(self) -> RowSpace:
        return RowSpace(self.table)

    def _amounts(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        in_rows = self.table.is_wide and not self.table.is_extreme
        return self.space.amounts(alphas) if in_rows else None

    def _spectrum(self, alphas: np.ndarray) -> tuple[Spectrum, np.ndarray | None]:
        if not (self.table.is_wide or self.table.is_extreme):
            spectrum = Spectrum(self.table.moments)
            if spectrum.resolves(alphas):
                return spectrum, None
        moments, axes = self._exact
        return Spectrum(moments), axes

    @cached_property
    def _rotated(self) -> tuple[np.ndarray, np.ndarray]:
        return rotated(self.table)

    @cached_property
    def _exact(self) -> tuple[Moments, np.ndarray | None]:
        """Moments in pairs: the table's own, or those of its rows on some axes, with the axes."""
        table, intercept = self.table, self.table.marginals.intercept
        targets = table.y.shape[1]
        narrow = table.width <= min(max(2 * table.rows, 200), MAX_COLUMNS - targets)
        # Products square the ratio of the columns' sizes, and past this even pairs lose digits.
        cost = table.marginals.cost
        graded = table.is_wide and cost.max() > 1e10 * cost.min()
        if (narrow and not graded) or table.is_extreme or not table.is_wide:
            return Moments.of(table.summary(), intercept, table.standardise, targets), None
        columns, axes = self._rotated
        if not axes.size:
            columns, axes = np.zeros((table.rows, 1)), np.zeros((table.width, 1))
            self._rotated = columns, axes
        summary = summarise([columns, table.y], table.weights, targets=targets)
        return Moments.of(summary, intercept, False, targets), axes
