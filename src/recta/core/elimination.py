"""Symmetric elimination to 106 bits, at the speed of LAPACK.

It works in stages. Each takes the columns that float64 Cholesky can handle, refines their
solution against the pairs, and leaves the Schur complement of the others, which is small and can
be rescaled. Most tables need one stage; NIST's Filip needs four.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from recta.core.factorisations import cholesky, inverse_of_lower
from recta.core.pairs import Pair, Sliced
from recta.structs import struct

#: A column waits for a later stage if it would raise the condition number to about this.
GROWTH_LIMIT = 1e7


@struct
class _Stage:
    columns: np.ndarray
    gram: Pair
    root: np.ndarray  #: root @ root.T is the inverse of gram, to about eps times its condition
    basis: Pair | None  #: the columns in terms of the original ones; None if they are those

    @cached_property
    def refined_root(self) -> np.ndarray:
        condition = np.square(self.root).sum(axis=0).max()
        if len(self.root) > 150 and condition < 3e3:
            return self.root
        # One Newton step squares the distance of rootᵀ·gram·root from the identity.
        error = (
            Sliced(self.root.T) @ (Sliced(self.gram) @ self.root) - np.eye(len(self.root))
        ).high
        return self.root - self.root @ error / 2


class Elimination:
    """The first `predictors` columns of a Gram matrix, eliminated from the rest.

    A predictor is redundant when what remains of it after the earlier ones is within the `noise`
    of the columns that explain it. `noise` is a length for each predictor, such as its rounding.

    kept: the predictors that are not redundant.
    rest: the other columns, in order: redundant predictors, then all that are not predictors.
    coefficients: (predictors, rest), each one's least-squares solution; 0 on redundant predictors.
    """

    def __init__(
        self, gram: Pair, predictors: int, noise: np.ndarray, growth_limit: float | None = None
    ) -> None:
        self.predictors, self.gram, self._given_noise = predictors, gram, noise
        self._growth_limit = growth_limit or GROWTH_LIMIT
        self._scale = _unit_scale(gram.high.diagonal())
        self._noise = noise * self._scale[:predictors]
        scaled = gram.scaled(self._scale[:, None] * self._scale)
        barred = np.zeros(len(self._scale), bool)
        barred[predictors:] = True
        while True:
            self._eliminate(scaled, barred)
            late = self._kept_out_of_turn()
            if not len(late):
                break
            barred[late] = True
        back = 1 / self._scale[self.rest]
        self.coefficients = self._solution.scaled(self._scale[:predictors, None] * back)

    @cached_property
    def remainder(self) -> Pair:
        """(rest, rest): the products of their residuals."""
        back = 1 / self._scale[self.rest]
        return self._last().scaled(back[:, None] * back)

    @cached_property
    def root(self) -> np.ndarray:
        """(predictors, rank): `root @ root.T` is the inverse of the kept columns' Gram matrix."""
        return self._root(refined=True) * self._scale[: self.predictors, None]

    def whitened(self, row: np.ndarray) -> np.ndarray:
        """`row @ root`, with its digits even where the terms of that product cancel."""
        scaled = Sliced((row * self._scale[: self.predictors])[None])
        parts = [np.zeros(0)]
        for stage in self._stages:
            if stage.basis is None:
                inner = Pair((row * self._scale[: self.predictors])[None, stage.columns])
            else:
                inner = scaled @ stage.basis
            parts.append((Sliced(inner) @ stage.refined_root).high[0])
        return np.concatenate(parts)

    def relation(self, column: int) -> tuple[Pair, np.ndarray]:
        """A redundant column's coefficients, and which of them are more than noise could give."""
        at = int(np.searchsorted(self.rest, column))
        return self.coefficients[:, at], self._involved[:, at].copy()

    def reordered(self, order: np.ndarray) -> Elimination:
        """The elimination of the same predictors in another order."""
        places = np.concatenate([order, np.arange(self.predictors, len(self.gram))])
        return Elimination(self.gram[places[:, None], places], len(order), self._given_noise[order])

    def relations(self) -> Pair:
        """(predictors, redundant): each redundant column's coefficients, cleared of noise.

        Noise on a column in small units would pass for a large coefficient. One that is merely
        uncertain stays, as the relation would no longer hold without it.
        """
        count = self.predictors - len(self.kept)
        faint = np.abs(self._solution.high[:, :count]) < 2.0**-40
        real = self._involved | (self._involved.any(axis=1)[:, None] & ~faint)
        return self.coefficients[:, :count].scaled(real)

    def _eliminate(self, schur: Pair, barred: np.ndarray) -> None:
        rest = np.arange(len(barred))
        barred = barred.copy()
        solution: Pair | None = None  # while None, no column has been taken from any other
        self._stages: list[_Stage] = []
        self._last: Callable[[], Pair] = schur.copy  # the last complement is made when asked for
        while True:
            waiting = np.flatnonzero(~barred[rest])
            basis = None if solution is None else self._basis(solution, rest, waiting).high
            noise = self._noise[rest[waiting]] if basis is None else self._noise @ np.abs(basis)
            spent = schur.high.diagonal()[waiting] <= noise**2
            barred[rest[waiting[spent]]] = True
            waiting = waiting[~spent]
            if not len(waiting):
                break
            scale = _unit_scale(schur.high.diagonal()[waiting])
            taken, root = _manageable(
                self._growth_limit,
                _square(schur.high, waiting) * (scale[:, None] * scale),
                self._noise[rest[waiting]] * scale if basis is None else self._noise,
                None if basis is None else basis[:, ~spent] * scale,
            )
            taken, scale = waiting[taken], scale[taken]
            others = _complement(taken, len(rest))
            gram = schur.map(partial(_square, places=taken))
            if solution is not None:  # in the first stage the diagonal is already near 1
                gram = gram.scaled(scale[:, None] * scale)
            if not barred[rest[others]].all():
                # Rounding leaves the two triangles a hair apart, which a later stage would magnify.
                gram = gram.map(lambda half: np.triu(half) + np.triu(half, 1).T)
            cross = schur[taken[:, None], others].scaled(scale[:, None])
            refined = _Refined(gram, root, cross)
            step = refined.solution
            self._last = partial(refined.complement, schur[others[:, None], others])
            if solution is None:
                solution = Pair(np.zeros((self.predictors, len(others))))
                solution[rest[taken]] = step.scaled(scale[:, None])
                self._stages.append(_Stage(rest[taken], gram, root, None))
            else:
                columns = self._basis(solution, rest, taken).scaled(scale)
                solution = solution[:, others] + columns @ step
                self._stages.append(_Stage(rest[taken], gram, root, columns))
            rest = rest[others]
            if barred[rest].all():
                break
            schur = self._last()
        self.rest = rest
        self.kept = _complement(rest, len(barred))
        nothing = Pair(np.zeros((self.predictors, len(rest))))
        self._solution = nothing if solution is None else solution

    def _basis(self, solution: Pair, rest: np.ndarray, places: np.ndarray) -> Pair:
        """What remains of some columns, as combinations of the original predictors."""
        basis = -solution[:, places]
        basis.high[rest[places], np.arange(len(places))] = 1.0
        return basis

    def _root(self, refined: bool) -> np.ndarray:
        parts = [np.zeros((self.predictors, 0))]
        for stage in self._stages:
            root = stage.refined_root if refined else stage.root
            if stage.basis is None:
                parts.append(np.zeros((self.predictors, len(root))))
                parts[-1][stage.columns] = root
            else:
                parts.append((Sliced(stage.basis) @ root).high)
        return np.concatenate(parts, axis=1)

    def _kept_out_of_turn(self) -> np.ndarray:
        """Kept columns that end a relation, and so are the redundant ones by order."""
        redundant = self.rest[self.rest < self.predictors]
        if not len(redundant):
            return redundant
        solution = np.abs(self._solution.high[:, : len(redundant)])
        noise = self._noise @ solution + self._noise[redundant]
        sensitivity = np.linalg.norm(self._root(refined=False), axis=1)
        self._involved = solution > 4 * sensitivity[:, None] * noise
        last = (self._involved * np.arange(self.predictors)[:, None]).max(axis=0)
        return np.unique(last[last > redundant])


def _unit_scale(diagonal: np.ndarray) -> np.ndarray:
    """Powers of two that bring a Gram matrix's diagonal into [1/2, 2)."""
    return np.ldexp(1.0, -(np.frexp(diagonal)[1] // 2))


def _square(matrix: np.ndarray, places: np.ndarray) -> np.ndarray:
    if places[-1] == len(places) - 1:
        return matrix[: len(places), : len(places)]
    return matrix.take(places, 0).take(places, 1)


def _complement(places: np.ndarray, size: int) -> np.ndarray:
    outside = np.ones(size, bool)
    outside[places] = False
    return outside.nonzero()[0]


def _manageable(
    growth_limit: float, gram: np.ndarray, noise: np.ndarray, basis: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that float64 can eliminate in this stage, and their inverse Cholesky factor."""
    taken = np.arange(len(gram))
    ridge = 0.0
    while True:
        part = _square(gram, taken)
        lower = cholesky(part + ridge * np.eye(len(part)) if ridge else part)
        if lower is None:
            # A ridge lets the factorisation run past a dependent column, which then shows itself.
            ridge = max(100 * ridge, 1e-12)
            continue
        # Column j of the root is the combination that leaves a remainder of length 1 in column j.
        root = inverse_of_lower(lower).T
        size = np.abs(root if basis is None else basis[:, taken] @ root)
        sound = np.einsum("ij,ij->j", root, root) < growth_limit
        sound &= (noise[taken] if basis is None else noise) @ size < 1
        sound[0] = True
        if sound.all():
            if not ridge:
                return taken, root
            sound[(len(taken) + 1) // 2 :] = False  # all that is left is noise: go on with less
        taken, ridge = taken[sound], 0.0


class _Refined:
    """The solution of `gram @ x = cross` in pairs: a float64 one, refined by its exact residual."""

    def __init__(self, gram: Pair, root: np.ndarray, cross: Pair) -> None:
        sliced = Sliced(gram)
        self._cross = cross
        self._first = root @ (root.T @ cross.high)
        self._residual = residual = sliced.taken_from(cross, self._first)
        self.solution = Pair(self._first)
        size = np.abs(self._first).max(axis=0) + 1e-300
        for _ in range(6):
            step = root @ (root.T @ residual.high)
            self.solution = self.solution + step
            if (np.abs(step) / size).max(initial=0.0) < 1e-14:
                break  # what float64 lost of so small a step is beyond the pairs
            residual = sliced.taken_from(residual, step)

    def complement(self, corner: Pair) -> Pair:
        """`corner - cross.T @ x`, arranged so that the rounding of x does not reach it."""
        left = Pair.join([self._cross, self.solution])
        return Sliced(left.T).taken_from(corner, Pair.join([Pair(self._first), self._residual]))
