"""A long table's optimum from a good guess, without ever holding its orthonormal columns.

Only the rows in a band about the guess can change sides. Those above it and those below it each
act as one heavy row (Portnoy and Koenker 1997), and a second pass shows that none of them crossed.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from recta.solvers.quantile.interior_point import band_size
from recta.solvers.quantile.simplex import optimal_rows


def rows_from_band(
    times: Callable[[np.ndarray, slice | np.ndarray], np.ndarray],
    root: np.ndarray,
    runs: Sequence[slice],
    y: np.ndarray,
    weights: np.ndarray,
    quantile: float,
    guess: np.ndarray,
) -> tuple[np.ndarray, int] | None:
    """The rows that fix an optimal line, and the pivots taken. None if the guess was too far.

    `times(matrix, rows)` multiplies some rows of the design, which `root` makes orthonormal.
    """
    distance, above, sums = np.empty(len(y)), np.empty(len(y), bool), np.zeros((2, len(guess) + 2))

    def summed(rows: slice | np.ndarray, z: np.ndarray) -> np.ndarray:
        """For the rows above and those below: their weight, and their sums of y and z."""
        upper = weights[rows] * above[rows]
        sides = np.array([upper, weights[rows] - upper])
        return np.column_stack([sides.sum(axis=1), sides @ y[rows], sides @ z])

    for run in runs:
        z = times(root, run)
        residuals = y[run] - z @ guess
        above[run] = residuals > 0
        distance[run] = np.abs(residuals) / (np.sqrt(np.einsum("ij,ij->i", z, z)) + 1e-300)
        sums += summed(run, z)
    every, size = 1 + len(y) // 100_000 | 1, band_size(len(y), len(guess))
    near = distance <= np.partition(distance[::every], size // every)[size // every]

    for _ in range(3):
        inside = np.flatnonzero(near)
        z = times(root, inside)
        far = sums - summed(inside, z)
        if 3 * len(inside) > len(y) or (far[:, 0] < 1e-3 * sums[:, 0].sum()).any():
            return None
        means = far[:, 1:] / far[:, :1]
        z, target = np.vstack([z, means[:, 1:]]), np.append(y[inside], means[:, 0])
        # A rare level may have no row in the band, or too few to hold its coefficient.
        if np.linalg.eigvalsh(z[:-2].T @ z[:-2])[0] < 1e-9 * np.square(z[:-2]).sum():
            return None
        rows, _, pivots = optimal_rows(
            z, target, np.append(weights[inside], far[:, 0]), quantile, guess
        )
        if rows.max() >= len(inside):
            return None
        line = root @ np.linalg.solve(z[rows], target[rows, None])
        crossed = np.empty(len(y), bool)
        for run in runs:
            crossed[run] = (y[run] > times(line, run)[:, 0]) != above[run]
        if not (crossed & ~near).any():
            return inside[rows], pivots
        near |= crossed
    return None
