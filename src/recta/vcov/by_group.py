"""The scores of many groups' least-squares fits at once, for each Vcov to add up by group."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from recta.design.layout import Layout
from recta.design.levels import level_codes
from recta.design.matrix import shifted
from recta.passes.rows import Rows
from recta.solvers.stacked import StackedFits
from recta.structs import struct


@struct
class GroupMeat:
    """Each group's, with the degrees of freedom of its tests."""

    products: np.ndarray
    df: np.ndarray
    unsupported: np.ndarray | bool = False


@struct(eq=False)
class GroupScores:
    """As `SquaresScores`, with the groups as the first axis of each array."""

    layout: Layout
    by: str
    places: Mapping[str, int]  #: of each group, by its name
    fits: StackedFits
    n: np.ndarray
    df: np.ndarray
    sd: np.ndarray

    def groups(self, rows: Rows) -> np.ndarray:
        codes, names = level_codes(rows.frame[self.by])
        return np.array([self.places[name] for name in names])[codes]

    def of(self, rows: Rows, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The orthonormal columns, as (columns, rows), and what makes each row's a score."""
        assert rows.encoded.target is not None
        fits, intercept = self.fits, self.layout.design.intercept
        columns = self.layout.matrix(rows.encoded, fits.origin).expanded().T
        residuals = shifted(rows.encoded.target, fits.at_origin[groups])
        for column, slopes in zip(
            columns, np.nan_to_num(fits.estimates.T[intercept:]), strict=True
        ):
            residuals -= column * slopes[groups]
        if intercept:
            columns = np.vstack([np.ones(len(rows)), columns])
        whitened = np.zeros(columns.shape)
        for i, j in zip(*np.triu_indices(len(columns)), strict=True):
            whitened[j] += columns[i] * self._roots[i, j][groups]
        units = np.where(self.sd > 0, self.sd, np.inf)
        return whitened, residuals * rows.precisions / units[groups]

    def products(self, groups: np.ndarray, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """Each group's Σ (l rᵀ + r lᵀ)/2 over the rows of two (columns, rows) arrays."""
        found = np.empty((len(self.n), len(left), len(left)))
        for i, j in zip(*np.triu_indices(len(left)), strict=True):
            terms = left[i] * right[j]
            if left is not right:
                terms = (terms + left[j] * right[i]) / 2
            found[:, i, j] = found[:, j, i] = np.bincount(groups, terms, len(self.n))
        return found

    def per_df(self, rows: np.ndarray) -> np.ndarray:
        """A small-sample factor, shaped to multiply the products."""
        return (rows / np.maximum(self.df, 1))[:, None, None]

    @cached_property
    def _roots(self) -> np.ndarray:
        return np.moveaxis(self.fits.roots, 0, -1).copy()
