"""Entries: columns of which only a few are not zero in any one row."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np

from recta.structs import struct


@struct
class Entries:
    width: int
    places: np.ndarray  #: (entries of a row, rows): each one's column
    values: np.ndarray  #: of the same shape

    @staticmethod
    def product(factors: Iterable[Entries]) -> Entries:
        """Each column of one times each of the others. The first varies fastest."""
        return reduce(Entries._times, factors)

    def _times(self, other: Entries) -> Entries:
        shape = len(self.places) * len(other.places), self.places.shape[1]
        places = self.places[None] + self.width * other.places[:, None]
        values = self.values[None] * other.values[:, None]
        return Entries(self.width * other.width, places.reshape(shape), values.reshape(shape))

    @staticmethod
    def beside(blocks: list[Entries]) -> Entries:
        starts = np.cumsum([0, *(block.width for block in blocks)]).tolist()
        places = [block.places + start for block, start in zip(blocks, starts, strict=False)]
        return Entries(starts[-1], np.vstack(places), np.vstack([one.values for one in blocks]))

    def expanded(self) -> np.ndarray:
        """(columns, rows)."""
        columns = np.zeros((self.width, self.places.shape[1]))
        np.put_along_axis(columns, self.places, self.values, axis=0)
        return columns

    def sparse(self) -> Any:
        """(rows, columns), as SciPy's CSR array."""
        from scipy.sparse import csr_array

        each, rows = self.places.shape
        parts = (
            self.values.T.ravel(),
            self.places.T.ravel(),
            np.arange(rows + 1, dtype=np.int32) * each,
        )
        return csr_array(parts, shape=(rows, self.width))
