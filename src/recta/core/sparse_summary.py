"""The Summary of a very sparse table, at a cost that follows its stored values.

Each value is cut into slices whose sparse products are exact (Ozaki et al. 2012). Nothing is
shifted, as that would fill in the zeros.
"""

from __future__ import annotations

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from recta.core.pairs import Pair, slices, two_product
from recta.core.summarise import NotFinite
from recta.core.summary import Summary, exponent_for


def summarise_sparse(X: Any, y: np.ndarray, weights: np.ndarray | None) -> Summary:
    """The Summary of a SciPy sparse matrix and the columns of y, all of which float64 can hold."""
    from scipy import sparse

    if weights is not None and not weights.all():
        X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    if not len(y):
        return Summary.empty(X.shape[1] + y.shape[1])
    parts = [sparse.csr_array(part, dtype=float) for part in (np.ones((len(y), 1)), X, y)]
    table = sparse.hstack(parts, format="csr")
    table.sum_duplicates()
    if not np.isfinite(table.data).all():
        raise NotFinite
    minimum, maximum = (extreme(axis=0).toarray().ravel() for extreme in (table.min, table.max))
    size = np.frexp(np.maximum(-minimum, maximum))[1]
    right = np.ldexp(table.data, -size[table.indices])
    left = right if weights is None else two_product(right, weights.repeat(np.diff(table.indptr)))

    bits = (49 - len(y).bit_length()) // 2
    count = -(-60 // bits)

    def cut(values: Pair | np.ndarray) -> list[Any]:
        layout = table.indices, table.indptr
        pieces = [
            sparse.csr_array((piece, *layout), table.shape, copy=True)
            for piece in slices(values, bits, count, axis=0)
        ]
        for piece in pieces:
            piece.eliminate_zeros()
        return pieces

    rights = cut(right)
    lefts = [piece.T.tocsr() for piece in (rights if weights is None else cut(left))]
    products = Pair(np.zeros((len(size), len(size))))
    # Products of one depth are multiples of one unit, so they add up exactly. The last depth takes
    # all that is left, which is so small that it may be rounded.
    for depth in range(count + 1):
        level = np.zeros(products.shape)
        for i in range(depth + 1):
            factor = rights[depth - i] if depth < count else reduce(add, rights[depth - i :])
            level += (lefts[i] @ factor).toarray()
        products += level

    change = size - exponent_for(minimum, maximum)
    rounding = [np.finfo(part.dtype).epsneg if part.dtype.kind == "f" else 0.0 for part in (X, y)]
    return Summary(
        np.array(len(y)),
        products.ldexp(change[:, None] + change),
        np.zeros(len(size) - 1),
        minimum[1:],
        maximum[1:],
        np.repeat(rounding, [X.shape[1], y.shape[1]]).astype(float),
    )
