"""Errors that are robust to unequal variance: HC0 to HC3 of MacKinnon and White (1985)."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from recta.messages import Message
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.solvers.ols import norms
from recta.structs import struct
from recta.vcov.base import Scores, Vcov, in_pieces
from recta.vcov.by_group import GroupMeat, GroupScores
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions

#: A row is fitted exactly, whatever its target, when its leverage is within this of 1.
FULL_LEVERAGE = 1e-9
_LEVERAGE_POWER = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


@struct
class Meat:
    products: np.ndarray
    unsupported: np.ndarray  #: the coefficients that rest on a row of leverage 1

    def merge(self, other: Meat) -> Meat:
        return Meat(self.products + other.products, self.unsupported | other.unsupported)


@struct
class HC(Vcov):
    kind: str

    @classmethod
    def of(cls, options: FitOptions) -> Self:
        return cls(str(options.se))

    def covariance(self, scores: Scores, dataset: Dataset) -> Covariance:
        meat = scores.summed(dataset, partial(self.meat, scores), Meat.merge, scores.products_width)
        factor = scores.n / scores.df if self.kind == "hc1" and scores.df else 1.0
        return scores.covariance(
            self.kind, meat.products * factor, scores.df, None, meat.unsupported
        )

    def meat(self, scores: Scores, rows: Rows) -> Meat:
        factors, unsupported = np.sqrt(rows.repeats), np.zeros(1, bool)
        whitened = None
        if _LEVERAGE_POWER[self.kind]:
            whitened = scores.layout.case_coordinates(rows.encoded, scores.least_squares)
            factors, exact = self._factors(rows, whitened)
            if exact.any():
                unsupported = scores.pulled_by(rows.encoded.take(np.flatnonzero(exact)))
        return Meat(scores.products(rows, factors, whitened), unsupported)

    def by_group(self, scores: GroupScores, dataset: Dataset) -> GroupMeat:
        work = partial(
            in_pieces, partial(self._group_meat, scores), Meat.merge, scores.layout.width
        )
        meat = dataset.reduce(work)
        assert meat is not None
        factor = scores.per_df(scores.n) if self.kind == "hc1" else 1.0
        return GroupMeat(meat.products * factor, scores.df, meat.unsupported)

    def _group_meat(self, scores: GroupScores, rows: Rows) -> Meat:
        groups, fits = scores.groups(rows), scores.fits
        whitened, residuals = scores.of(rows, groups)
        factors, exact = self._factors(rows, whitened.T)
        directions = whitened.T[exact] / norms(whitened.T[exact])[:, None]
        pull = np.abs(np.einsum("ijk,ik->ij", fits.coefficient_roots[groups[exact]], directions))
        unsupported = np.zeros(fits.estimates.shape, bool)
        np.logical_or.at(unsupported, groups[exact], pull > 1e-7 * fits.unit_errors[groups[exact]])
        whitened *= residuals * factors
        return Meat(scores.products(groups, whitened, whitened), unsupported)

    def _factors(self, rows: Rows, whitened: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What multiplies each row's score, and which rows are fitted exactly."""
        if not (power := _LEVERAGE_POWER[self.kind]):
            return np.sqrt(rows.repeats), np.zeros(len(rows), bool)
        free = 1 - rows.precisions * np.einsum("ij,ij->i", whitened, whitened)
        exact = free < FULL_LEVERAGE
        return np.sqrt(rows.repeats) / np.where(exact, np.inf, free) ** power, exact

    def description(self, covariance: Covariance) -> Message:
        return self.group_description()

    def group_description(self) -> Message:
        return Message(
            "Standard errors are robust to unequal variance ({kind}).", kind=self.kind.upper()
        )
