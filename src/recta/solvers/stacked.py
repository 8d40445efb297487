"""Least squares for each summary of a stack at once, by the sweep operator (Goodnight 1979).

It serves thousands of small groups, where a call to `LeastSquares` for each would take seconds.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.core.pairs import Pair
from recta.core.summary import Summary
from recta.solvers.ols import PERFECT, REDUNDANT, LeastSquares
from recta.structs import struct

_CELLS_AT_ONCE = 40_000  #: so that the temporaries of the pairs stay in cache
_MOST_SWEPT = 30  #: with more columns, LAPACK is quicker on each than the sweep is on all


@struct
class StackedFits:
    """Arrays are (groups, coefficients) or (groups,). A redundant column's entries are NaN."""

    estimates: np.ndarray
    unit_errors: np.ndarray  #: the standard errors that a residual SD of 1 would give
    residual_norm: np.ndarray
    total_norm: np.ndarray  #: of the target about its mean, or about 0 without an intercept
    at_origin: np.ndarray  #: each line's height at `origin`
    #: (groups, coefficients, coefficients), upper triangular: as `LeastSquares.root`, but with a
    #: column of zeros for each redundant one.
    roots: np.ndarray
    origin: np.ndarray  #: the same for all

    @cached_property
    def coefficient_roots(self) -> np.ndarray:
        """`roots` for rows `[1, x]`."""
        roots = self.roots.copy()
        if roots.shape[1] > len(self.origin):
            roots[:, 0] -= self.origin @ roots[:, 1:]
        return roots


def fit_each(stack: Summary, intercept: bool) -> StackedFits:
    if not intercept:
        stack = stack.about(np.zeros(stack.width))
    step, solve = _CELLS_AT_ONCE // (stack.width + 1) ** 2, _swept
    if stack.width > _MOST_SWEPT:
        step, solve = 1, _factorised
    parts = (solve(stack[at : at + step], intercept) for at in range(0, len(stack), step))
    return StackedFits(*map(np.concatenate, zip(*parts, strict=True)), origin=stack.shift[:-1])  # type: ignore[misc]


def _factorised(stack: Summary, intercept: bool) -> tuple[np.ndarray, ...]:
    """As `_swept`, for a stack of one."""
    fit = LeastSquares(stack[0], intercept=intercept)
    kept, roots = np.flatnonzero(fit.estimable), np.zeros((fit.size, fit.size))
    roots[kept[:, None], kept] = np.flip(np.linalg.qr(fit.root[kept[::-1]].T, mode="r")).T
    figures = (
        np.where(fit.estimable, fit.estimates[:, 0], np.nan),
        fit.unit_errors,
        fit.residual_norm[0],
        fit.summary.spread(centred=intercept)[-1],
        fit.solution().at_origin,
        roots,
    )
    return tuple(np.asarray(figure)[None] for figure in figures)


def _swept(stack: Summary, intercept: bool) -> tuple[np.ndarray, ...]:
    first = 0 if intercept else 1
    # The groups go last, so that each operation runs along them.
    matrix = stack.products[:, first:, first:].map(lambda half: np.moveaxis(half, 0, -1).copy())
    exponent, shift, rounding = (
        np.pad(values, (1, 0))[first:, None]
        for values in (stack.exponent, stack.shift, stack.rounding)
    )
    shift, size = np.ldexp(shift, -exponent), len(matrix) - 1
    length = np.sqrt(np.abs(np.einsum("iig->ig", matrix.high)))
    noise = REDUNDANT * length + rounding * (
        length + np.abs(shift) * np.sqrt(stack.products.high[:, 0, 0])
    )
    kept = np.zeros((size, len(stack)), bool)
    roots = np.zeros((size, size, len(stack)))

    def left_of_target() -> np.ndarray:
        cancelled = (np.abs(matrix.high[:size, -1]) * length[:size] * kept).sum(axis=0) + length[-1]
        squares = matrix.high[-1, -1]
        return np.ldexp(
            np.sqrt(np.where(squares > (PERFECT * cancelled) ** 2, squares, 0)), exponent[-1]
        )

    total = left_of_target()
    for j in range(size):
        limit = noise[j] + (np.abs(matrix.high[:j, j]) * noise[:j]).sum(axis=0)
        kept[j] = matrix.high[j, j] > limit**2
        pivot = matrix[j, j].map(lambda half, j=j: np.where(kept[j], half, 1.0))  # type: ignore[misc]
        inverse = (Pair(np.ones(len(stack))) / pivot).scaled(kept[j])
        roots[:j, j], roots[j, j] = -matrix.high[:j, j], 1.0
        roots[:, j] *= np.sqrt(inverse.high)
        column = matrix[j] * inverse
        matrix = matrix - column[:, None] * matrix[j]
        matrix[j], matrix[:, j] = column, column
        matrix[j, j] = -inverse
        if intercept and j == 0:
            total = left_of_target()

    solution, variances = matrix[:size, -1], -np.einsum("iig->ig", matrix.high)[:size]
    estimates = solution.high.copy()
    at_origin = (solution[0] + shift[-1]).high if intercept else np.zeros(len(stack))
    if intercept and shift.any():
        origin = np.vstack([[1.0], -shift[1:size]])
        estimates[0] = ((solution * origin).sum() + shift[-1]).high
        variances[0] = -((matrix[:size, :size] * origin[:, None]).sum() * origin).sum().high
    estimates = np.ldexp(estimates, exponent[-1] - exponent[:size])
    errors = np.ldexp(np.sqrt(np.abs(variances)), -exponent[:size])
    return (
        np.where(kept, estimates, np.nan).T,
        np.where(kept, errors, np.nan).T,
        left_of_target(),
        total,
        np.ldexp(at_origin, exponent[-1]),
        np.moveaxis(np.ldexp(roots, -exponent[:size, None]), -1, 0),
    )
