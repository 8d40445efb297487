"""Errors that are robust to unequal variance: HC0 to HC3 of MacKinnon and White (1985)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from recta.messages import Message
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.solvers.ols import norms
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
        meat = scores.summed(dataset, partial(self.meat, scores), Meat.merge)
        factor = scores.n / scores.df if self.kind == "hc1" and scores.df else 1.0
        return scores.covariance(
            self.kind, meat.products * factor, scores.df, None, meat.unsupported
        )

    def meat(self, scores: Scores, rows: Rows) -> Meat:
        values, factors, unsupported = scores.of(rows), np.sqrt(rows.repeats), np.zeros(1, bool)
        if power := _LEVERAGE_POWER[self.kind]:
            fit = scores.least_squares
            whitened = scores.layout.whitened(rows.encoded, fit)
            free = 1 - rows.precisions * np.einsum("ij,ij->i", whitened, whitened)
            exact = free < FULL_LEVERAGE
            factors = np.where(exact, 0.0, factors / np.where(exact, 1.0, free) ** power)
            directions = whitened[exact] / norms(whitened[exact])[:, None]
            pull = np.abs(directions @ fit.coefficient_root.T)
            unsupported = (pull > 1e-7 * fit.unit_errors).any(axis=0)
        values *= np.reshape(factors, (-1, 1))
        return Meat(values.T @ values, unsupported)

    def description(self, covariance: Covariance) -> Message:
        return Message(
            "Standard errors are robust to unequal variance ({kind}).", kind=self.kind.upper()
        )
