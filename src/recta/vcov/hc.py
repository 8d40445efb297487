"""Errors that are robust to unequal variance: HC0 to HC3 of MacKinnon and White (1985)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from recta.messages import Message
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.vcov.base import Scores, Vcov
from recta.vcov.covariance import Covariance

if TYPE_CHECKING:
    from recta.model.options import FitOptions

#: A row is fitted exactly, whatever its target, when its leverage is within this of 1.
FULL_LEVERAGE = 1e-9
_LEVERAGE_POWER = {"hc0": 0.0, "hc1": 0.0, "hc2": 0.5, "hc3": 1.0}


@dataclass(frozen=True)
class Meat:
    products: np.ndarray
    unsupported: np.ndarray  #: the coefficients that rest on a row of leverage 1

    def merge(self, other: Meat) -> Meat:
        return Meat(self.products + other.products, self.unsupported | other.unsupported)


@dataclass(frozen=True)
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
        if power := _LEVERAGE_POWER[self.kind]:
            whitened = scores.layout.case_coordinates(rows.encoded, scores.least_squares)
            free = 1 - rows.precisions * np.einsum("ij,ij->i", whitened, whitened)
            exact = free < FULL_LEVERAGE
            factors = np.where(exact, 0.0, factors / np.where(exact, 1.0, free) ** power)
            if exact.any():
                unsupported = scores.pulled_by(rows.encoded.take(np.flatnonzero(exact)))
        return Meat(scores.products(rows, factors), unsupported)

    def description(self, covariance: Covariance) -> Message:
        return Message(
            "Standard errors are robust to unequal variance ({kind}).", kind=self.kind.upper()
        )
