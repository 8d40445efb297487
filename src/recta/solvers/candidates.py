"""Many least-squares models at once, which take or skip the same columns in the same order.

Columns are held as short vectors with the same products as the table's, so Gram-Schmidt on them
is as stable as on the rows themselves.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recta.core.elimination import Elimination
from recta.core.pairs import Sliced
from recta.core.summary import Summary
from recta.solvers.ols import REDUNDANT
from recta.structs import struct


@struct(eq=False)
class Candidates:
    """For each model, what remains of the open columns and the target after those it has taken.

    A model is fitted to the whole table, and then once without each fold. The fits differ only in
    the share of each coordinate's square that they train on; the rest of it is held out.
    """

    vectors: np.ndarray  #: (models, fits, open columns + 1, coordinates)
    shares: np.ndarray  #: (fits, coordinates), or (1, 1) without folds
    df: np.ndarray
    redundant: float  #: a column with no more than this left of its length adds nothing
    perfect: float  #: a smaller sum of squares is rounding

    @staticmethod
    def of(
        summary: Summary, intercept: bool, folds: Summary | None, for_bounds: bool
    ) -> tuple[Candidates, int]:
        """The model without predictors, and the rank of the one with them all."""
        first = 1 - intercept
        shift = summary.shift if intercept else np.zeros(summary.width)
        gram = summary.products_about(shift, summary.exponent)[first:, first:]
        length = np.sqrt(np.maximum(gram.high.diagonal(), 0.0))
        stored = np.ldexp(summary.rounding * summary.spread(centred=False), -summary.exponent)
        noise = REDUNDANT * length + np.append(0.0, stored)[first:]
        elimination = Elimination(gram, len(length), noise)
        spare = elimination.rest
        length = np.where(length > noise, length, np.inf)
        # Powers of two balance the factors of each product without rounding them.
        scale = np.ldexp(1.0, -np.frexp(np.sqrt(np.abs(gram.high.diagonal())))[1])
        root = Sliced(elimination.root.T / scale)
        vectors = (root @ gram.scaled(scale[:, None])).high.T / length[:, None]

        fits, shares = [vectors], [np.ones(vectors.shape[1])]
        if folds is not None:
            products = folds.products_about(shift, summary.exponent)[:, first:, first:]
            for fold in np.flatnonzero(folds.count):
                held = (root @ (root @ products[fold].scaled(scale * scale[:, None])).T).high
                values, axes = np.linalg.eigh(held)
                fits.append(vectors @ axes)
                shares.append(np.where(values > 1 - 1e-9, 0.0, np.minimum(1 - values, 1.0)))

        rounding = float(np.max(noise / length))
        dependent = folds is not None or (spare < len(length) - 1).any()
        redundant = max(1e-10, 8 * rounding) if dependent else 0.0
        # A trace of its own keeps a redundant column from turning QR in an arbitrary direction.
        traced = spare if for_bounds else spare[-1:]
        traces = np.equal.outer(np.arange(len(length)), traced) * (1e-12 if dependent else 0.0)
        traces[-1] = 0.0
        models = Candidates(
            np.array([[np.hstack([fit, traces]) for fit in fits]]),
            np.pad(shares, ((0, 0), (0, len(traced))), constant_values=1.0)
            if len(fits) > 1
            else np.ones((1, 1)),
            np.zeros(1, int),
            redundant,
            max(1e-11, 8 * rounding if len(length) - 1 in spare else 0.0) ** 2,
        )
        return models.taking(int(intercept)), int((elimination.kept < len(length) - 1).sum())

    @property
    def width(self) -> int:
        return self.vectors.shape[2] - 1

    @property
    def cells(self) -> int:
        return self.vectors.size

    def __getitem__(self, models: np.ndarray) -> Candidates:
        return replace(self, vectors=self.vectors[models], df=self.df[models])

    def joined(self, other: Candidates) -> Candidates:
        vectors = np.concatenate([self.vectors, other.vectors])
        return replace(self, vectors=vectors, df=np.concatenate([self.df, other.df]))

    def keeping(self, columns: Sequence[int]) -> Candidates:
        """The same models with only these columns open, in this order."""
        return replace(self, vectors=self.vectors.take([*columns, self.width], axis=2))

    def taking_each(self, columns: np.ndarray) -> Candidates:
        """From one model, one for each row of `columns`, with those added and none left open."""
        with_target = np.pad(columns, ((0, 0), (0, 1)), constant_values=self.width)
        vectors = self.vectors[0].take(with_target, axis=1).swapaxes(0, 1)
        each = replace(self, vectors=vectors, df=self.df.repeat(len(columns)))
        return each.taking(columns.shape[1])

    def skipping(self, count: int) -> Candidates:
        return replace(self, vectors=self.vectors[:, :, count:])

    def taking(self, count: int) -> Candidates:
        """The models with their first `count` open columns added."""
        if count == 0:
            return self
        if count > 1:
            return self._taking_block(count)
        column, rest = self.vectors[:, :, :1], self.vectors[:, :, 1:]
        dual, counted = self._dual(column)
        return replace(self, vectors=rest - (rest @ dual) * column, df=self.df + counted)

    def error(self) -> np.ndarray:
        """Each model's held-out sum of squares; without folds, its residual one."""
        squares = np.square(self.vectors[:, :, -1])
        if len(self.shares) > 1:
            squares *= 1 - self.shares
        return np.maximum(squares.sum(axis=(1, 2)), self.perfect)

    def bounded(self) -> tuple[Candidates, np.ndarray]:
        """The same models, and a floor (models, open columns) for the residual sum of squares.

        Place k has the floor for a model that adds k + 1 degrees of freedom.
        """
        triangle = np.asarray(np.linalg.qr(self.vectors[:, 0].mT, mode="r"))
        floor = np.square(triangle[:, -1, -1:]).repeat(self.width, axis=1)
        if self.redundant == 0 and self.width > 1:
            floor[:, :-1] += _least_losses(triangle)[:, -2::-1]
        floor = np.maximum(floor, self.perfect)
        # Without folds, the triangle holds the same columns in fewer coordinates.
        shorter = self if len(self.shares) > 1 else replace(self, vectors=triangle.mT[:, None])
        return shorter, floor

    def _dual(self, column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The vector whose product with any other is its slope on a column, and the df spent."""
        weighted = (column * self.shares[:, None]).mT
        squares = column @ weighted
        counts = squares > self.redundant**2
        return weighted / np.where(counts, squares, np.inf), counts[:, 0, 0, 0]

    def _taking_block(self, count: int) -> Candidates:
        block, rest = self.vectors[:, :, :count].copy(), self.vectors[:, :, count:]
        duals, df = np.empty(block.shape).mT, self.df
        # Projecting twice makes classical Gram-Schmidt orthogonal to rounding.
        for at in range(count):
            column = block[:, :, at : at + 1]
            for _ in range(2 if at else 0):
                column -= column @ duals[..., :at] @ block[:, :, :at]
            duals[..., at : at + 1], counted = self._dual(column)
            df = df + counted
        return replace(self, vectors=rest - rest @ duals @ block, df=df)


def _least_losses(triangle: np.ndarray) -> np.ndarray:
    """(models, columns): the least rise in the residual sum of squares without 1, 2... columns.

    Leaving out a set S costs bₛᵀ(Hₛₛ)⁻¹bₛ, where b are the coefficients and H is the inverse of the
    columns' products. That is at least what any one column of S costs, and at least the sum of
    their costs over the largest eigenvalue of H's correlations.
    """
    root = np.linalg.inv(triangle[:, :-1, :-1])
    errors = np.sqrt(np.einsum("mij,mij->mi", root, root))
    root /= errors[..., None]
    losses = np.sort(np.square(root @ triangle[:, :-1, -1:])[..., 0], axis=1)
    power = root @ root.mT - np.eye(root.shape[1])
    for _ in range(2):
        power = power @ power
    largest = 1 + np.einsum("mij,mij->m", power, power)[:, None] ** (1 / 8)
    # The inverse loses digits as its size grows, so the floor is lowered by as much.
    lost = 1e-14 * errors.max(axis=1, keepdims=True)
    least = np.sqrt(np.maximum(losses, losses.cumsum(axis=1) / largest)) - lost
    return np.square(np.maximum(least, 0.0)) * (1 - 1e-9)
