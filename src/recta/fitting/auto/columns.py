"""The columns that a search has tried. Those of a large category stay sparse."""

from __future__ import annotations

from typing import Any

import numpy as np

from recta.fitting.auto.features import Feature
from recta.structs import struct

#: Room that is never written to takes no memory, and growing would take twice as much.
ROOM = 2_000


@struct(eq=False)
class TriedColumns:
    """Both parts are (columns, rows). `is_sparse` says in which each column is, in order."""

    dense: np.ndarray
    sparse: Any  #: None if there is none
    is_sparse: np.ndarray

    def at(self, rows: np.ndarray | slice) -> TriedColumns:
        sparse = None if self.sparse is None else self.sparse[:, rows]
        return TriedColumns(self.dense[:, rows], sparse, self.is_sparse)

    def take(self, places: np.ndarray | slice) -> TriedColumns:
        """A slice of the dense ones is a view."""
        if self.sparse is None:
            return TriedColumns(self.dense[places], None, self.is_sparse[places])
        is_sparse = self.is_sparse[places]
        dense: np.ndarray | slice = (~self.is_sparse).cumsum()[places][~is_sparse] - 1
        if isinstance(places, slice):
            start = int(np.count_nonzero(~self.is_sparse[: places.start or 0]))
            dense = slice(start, start + int(np.count_nonzero(~is_sparse)))
        sparse = self.sparse[self.is_sparse.cumsum()[places][is_sparse] - 1]
        return TriedColumns(self.dense[dense], sparse if is_sparse.any() else None, is_sparse)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        """Each column's products with `values`, which has a row for each of their rows."""
        if self.sparse is None:
            return self.dense @ values
        return self._in_order(self.dense @ values, self.sparse @ values)

    def products(self, other: TriedColumns) -> np.ndarray:
        """(its columns, the other's)."""
        with_dense = self @ other.dense.T
        if other.sparse is None:
            return with_dense
        with_sparse = (other.sparse @ self.dense.T).T
        if self.sparse is not None:
            with_sparse = self._in_order(with_sparse, (self.sparse @ other.sparse.T).toarray())
        return other._in_order(with_dense.T, with_sparse.T).T

    def combined(self, slopes: np.ndarray) -> np.ndarray:
        """`slopes @ columns`, in the precision of the slopes."""
        dense = self.dense.astype(slopes.dtype, copy=False)
        if self.sparse is None:
            return slopes @ dense
        total = slopes[..., self.is_sparse] @ self.sparse.astype(slopes.dtype)
        total += slopes[..., ~self.is_sparse] @ dense
        return total

    def _in_order(self, of_dense: np.ndarray, of_sparse: np.ndarray) -> np.ndarray:
        both = np.empty((len(self.is_sparse), *of_dense.shape[1:]))
        both[~self.is_sparse], both[self.is_sparse] = of_dense, of_sparse
        return both


class ColumnStore:
    """The ones and then each feature's columns on some rows, times the roots of the weights."""

    def __init__(self, rows: np.ndarray, roots: np.ndarray) -> None:
        self._rows, self._roots, self._room = rows, roots, np.empty((ROOM, len(rows)))
        self._room[0] = roots
        self.columns = TriedColumns(self._room[:1], None, np.zeros(1, bool))

    def __len__(self) -> int:
        return len(self.columns.is_sparse)

    def add(self, feature: Feature) -> None:
        from scipy.sparse import vstack

        dense, sparse = self.columns.dense, self.columns.sparse
        if feature.is_sparse:
            added = feature.sparse(self._rows).T.multiply(self._roots).tocsr()
            sparse = added if sparse is None else vstack([sparse, added], "csr")
        else:
            start, stop = len(dense), len(dense) + feature.width
            if stop > len(self._room):
                self._room = np.empty((max(stop, 2 * len(self._room)), len(self._rows)))
                self._room[:start] = dense
            np.multiply(feature.columns(self._rows).T, self._roots, out=self._room[start:stop])
            dense = self._room[:stop]
        is_sparse = np.append(self.columns.is_sparse, np.full(feature.width, feature.is_sparse))
        self.columns = TriedColumns(dense, sparse, is_sparse)
