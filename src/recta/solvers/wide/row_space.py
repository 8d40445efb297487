"""The products of a wide table's rows with each other, in the units of the penalty."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from recta.core.factorisations import LEAST_EIGENVALUE, Cholesky
from recta.core.summary import MAX_COLUMNS
from recta.errors import RectaError
from recta.solvers.penalised.ridge import RESOLVED
from recta.solvers.wide.table import Table

#: Up to this many alphas, a factorisation for each is quicker than one eigendecomposition.
FEW_ALPHAS = 4


class RowSpace:
    """Rows are centred, and multiplied by the roots of their weights.

    Centring leaves one direction among them empty. `products` has a typical eigenvalue there
    instead of 0, which no centred target can see.
    """

    def __init__(self, table: Table) -> None:
        if table.rows > MAX_COLUMNS:
            raise RectaError(
                "A table with more columns than rows may have {limit:,} rows for this fit, "
                "and this one has {rows:,}.",
                limit=MAX_COLUMNS,
                rows=table.rows,
            )
        self.table, units = table, table.marginals
        self._root = np.sqrt(table.shares)
        self._empty = self._root[:, 0] * (units.intercept / np.sqrt(units.weight))
        self._factors: dict[float, Cholesky | None] = {}

        values, gain = table.values, table.scale / units.cost
        # A constant column is zeros, or rounding, and need not be taken out.
        if table.standardise:
            values = values.multiply(gain) if table.is_sparse else values * gain
        products = (values @ values.T).toarray() if table.is_sparse else values @ values.T
        means = table.average(products)
        means -= table.average(means) / 2
        centred = table.shares[:, 0] @ (products.diagonal() - 2 * means)
        self._filling = max(float(centred) / table.rows, 0.0)
        means -= self._filling * units.intercept / units.weight / 2
        products -= means
        products -= means[:, None]
        if table.weights is not None:
            products *= self._root * self._root.T
        self.products: np.ndarray = products

    def factor(self, alpha: float, floor: float = LEAST_EIGENVALUE) -> Cholesky | None:
        noise = float(self.table.marginals.noise.max())
        return self._factors.get(alpha) or Cholesky.if_resolved(self.products, alpha, noise, floor)

    def inverse_diagonal(self, factor: Cholesky, alpha: float) -> np.ndarray:
        """Of the penalised products, apart from their empty direction."""
        return factor.inverse_diagonal() - np.square(self._empty) / (self._filling + alpha)

    @cached_property
    def _eigen(self) -> tuple[np.ndarray, np.ndarray]:
        return np.linalg.eigh(self.products)

    def eigenvalues(self) -> np.ndarray:
        """Ascending, and 0 for the empty direction."""
        empty = self._filling * np.outer(self._empty, self._empty)
        return np.maximum(np.linalg.eigvalsh(self.products - empty), 0.0)

    def amounts(self, alphas: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """How much of each row is in ridge's coefficients, and each `inverse_diagonal`.

        They are (rows, targets, alphas) and (rows, alphas); None if an alpha is not resolved.
        """
        target = self._root * self.table.target
        if len(alphas) <= FEW_ALPHAS:
            self._factors = {alpha: self.factor(alpha) for alpha in alphas}
            factors = [(one, alpha) for alpha in alphas if (one := self._factors[alpha])]
            if len(factors) < len(alphas):
                return None
            amounts = np.stack([factor.solve(target) for factor, _ in factors], axis=-1)
            diagonals = np.transpose([self.inverse_diagonal(*each) for each in factors])
        else:
            values, vectors = self._eigen
            if values[0] + alphas.min() <= RESOLVED * values[-1]:
                return None
            gains = 1 / (values[:, None] + alphas)
            amounts = np.tensordot(vectors, (vectors.T @ target)[..., None] * gains[:, None], 1)
            diagonals = np.square(vectors) @ gains
            diagonals -= np.outer(np.square(self._empty), 1 / (self._filling + alphas))
        return self._root[..., None] * amounts, diagonals


def rotated(table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The centred rows on as many orthonormal axes as their rank, and those axes as slopes.

    Ridge on these few columns is ridge on the table. The rank is that of the scaled columns, so
    units do not bear on it. Householder's method, with the largest columns first and pivoting,
    then keeps the digits of small columns beside large ones (Cox and Higham 1998).
    """
    from scipy.linalg import qr

    units, block = table.marginals, table.dense()
    _, values, vectors = np.linalg.svd(np.linalg.qr(block.T, mode="r"))
    kept = vectors[values > np.linalg.norm(units.noise)].T
    order = np.argsort(units.cost, kind="stable")
    axes, triangle, pivots = qr(
        (block.T @ kept / units.cost[:, None])[order], mode="economic", pivoting=True
    )
    slopes = np.empty(axes.shape)
    slopes[order] = axes
    per_unit = np.ldexp((table.scale > 0) / units.cost, -units.exponent)
    return kept[:, pivots] @ triangle.T / np.sqrt(table.shares), slopes * per_unit[:, None]
