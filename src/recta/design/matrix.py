"""The ModelMatrix: a model's columns on some rows."""

from __future__ import annotations

from itertools import product

import numpy as np

from recta.core.pairs import Pair
from recta.design.transforms.base import Values
from recta.structs import struct

#: With fewer columns to a category than this, multiplying its zeros is quicker than looking up.
_LEAST_LOOKED_UP = 6
_CACHED_CELLS = 65_536


@struct
class ModelMatrix:
    """Rows of a model's columns, with each category held as one place for each row."""

    dense: np.ndarray
    places: np.ndarray  #: the model's column for each of `dense`
    sparse: list[tuple[np.ndarray, np.ndarray | None]]  #: each row's column or −1, and its value
    origin: np.ndarray  #: still to be subtracted from the sparse columns

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, rows: slice | np.ndarray) -> ModelMatrix:
        sparse = [(at[rows], None if v is None else v[rows]) for at, v in self.sparse]
        return ModelMatrix(self.dense[rows], self.places, sparse, self.origin)

    def __matmul__(self, right: np.ndarray) -> np.ndarray:
        if right.ndim == 1:
            # BLAS rounds a row by its place in the batch; this gives the same bits anywhere.
            result = _combination(self.dense.T, right[self.places])
        elif not self.sparse:  # by columns, along which later sums and scalings are quickest
            return (right[self.places].T @ self.dense.T).T
        elif len(right) - len(self.places) < _LEAST_LOOKED_UP * len(self.sparse):
            return self.expanded() @ right
        else:
            result = self.dense @ right[self.places]
        if self.sparse and len(right):
            # A last row of zeros serves the reference, if the rows repay making the copy.
            is_long = len(self) > len(right)
            table = np.concatenate([right, np.zeros_like(right[:1])]) if is_long else right
            step = max(_CACHED_CELLS // max(right[0].size, 1), 1)
            for (at, values), start in product(self.sparse, range(0, len(self), step)):
                some = slice(start, start + step)
                taken = table.take(at[some], axis=0)
                if not is_long:
                    taken[at[some] < 0] = 0.0
                result[some] += taken if values is None else (taken.T * values[some]).T
            if self.origin.any():
                result -= self.origin @ right
        return result

    def totals(self, factors: np.ndarray, groups: np.ndarray, count: int) -> np.ndarray:
        """(groups, columns): the sums of each group's rows, each times its factor."""
        width = len(self.origin)
        sums = np.zeros((count, width + 1))  # the first column is the reference's
        for at, values in self.sparse:
            weights = factors if values is None else factors * values
            cells = np.bincount(groups * (width + 1) + (at + 1), weights, sums.size)
            sums += cells.reshape(sums.shape)
        for place, column in zip(self.places, self.dense.T, strict=True):
            sums[:, place + 1] = np.bincount(groups, factors * column, count)
        return sums[:, 1:] - np.outer(np.bincount(groups, factors, count), self.origin)

    def squares(self, factors: np.ndarray) -> np.ndarray:
        """For each row, Σ (value × its column's factor)², with the sparse columns about zero."""
        result, padded = (
            np.square(self.dense * factors[self.places]).sum(axis=1),
            np.append(factors, 0.0),
        )
        for at, values in self.sparse:
            result += np.square(padded[at] if values is None else padded[at] * values)
        return result

    def expanded(self) -> np.ndarray:
        matrix = np.zeros((len(self), len(self.origin) + 1))
        for at, values in self.sparse:
            matrix[np.arange(len(self)), at] = 1.0 if values is None else values
        matrix[:, self.places] = self.dense
        return matrix[:, :-1] - self.origin


def _combination(columns: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Column after column. einsum would sum one row, or a row-major table, in another order."""
    if columns.shape[1] == 1:
        return _combination(columns.repeat(2, axis=1), slopes)[:1]
    return np.einsum("ji,j->i", columns if columns.strides[1] == 8 else columns.copy(), slopes)


def shifted(
    values: Values, origin: float | np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    """`values - origin` in float64, rounded after the subtraction rather than before."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return np.subtract(values, origin, out, dtype=float)
    pair = Pair.of(values)
    return np.add(pair.high - origin, pair.low, out)
