"""The Covariance of a model's coefficients, in the coordinates of the coefficients themselves."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from recta.solvers.ols import LeastSquares, norms

if TYPE_CHECKING:
    from recta.design.matrix import ModelMatrix

CLASSICAL = "classical"


@dataclass(frozen=True, eq=False)
class Covariance:
    """The matrix `root @ root.T + diag(own²)`, over the coefficients with the intercept first.

    It is kept as a root because the matrix itself has half the digits where columns are nearly
    collinear. Any root will do, so nothing here depends on how a solver found it.
    """

    kind: str
    df: float  #: of its t and F tests
    root: np.ndarray = field(repr=False)
    #: The row of the root for the line's height at `origin`, which is near the data. The height
    #: at zero, the intercept, would lose the digits of a prediction from timestamps.
    at_origin: np.ndarray = field(repr=False)
    origin: np.ndarray = field(repr=False)
    own: np.ndarray | None = field(default=None, repr=False)
    #: The places of coefficients that have an estimate, but of whose error the rows say nothing.
    unsupported: tuple[int, ...] = ()
    clusters: int | None = None  #: with several ways of clustering, the fewest
    #: False where only each coefficient's error and each single case's are right, as in a file
    #: that withholds its sums. Joint tests then have no answer.
    is_complete: bool = True
    lags: int | None = None
    was_indefinite: bool = False  #: whether negative eigenvalues were set to zero

    @staticmethod
    def classical(fit: LeastSquares, sd: float, df: float, kind: str = CLASSICAL) -> Covariance:
        """sd² (XᵀWX)⁻¹."""
        height = fit.root[0] if fit.has_intercept else np.zeros(fit.rank)
        return Covariance(
            kind, df, sd * fit.coefficient_root, sd * height, fit.summary.shift[: fit.width]
        )

    @cached_property
    def standard_errors(self) -> np.ndarray:
        errors = norms(self.root)
        if self.own is not None:
            errors = np.hypot(errors, self.own)
        errors[list(self.unsupported)] = np.nan
        return errors

    @property
    def dense_root(self) -> np.ndarray:
        """A root with `own` folded in."""
        if self.own is None:
            return self.root
        return np.hstack([self.root, np.diag(self.own)[:, self.own != 0]])

    @property
    def slope_root(self) -> np.ndarray:
        return self.root[len(self.root) - len(self.origin) :]

    def of_mean(self, shifted: ModelMatrix | np.ndarray, unit: float = 1.0) -> np.ndarray:
        """The variance of the line's height at rows less `origin`, over `unit` squared."""
        whitened = shifted @ (self.slope_root / unit)
        whitened += self.at_origin / unit
        variance = np.einsum("ij,ij->i", whitened, whitened)
        if self.own is not None:
            assert not isinstance(shifted, np.ndarray)
            variance += shifted.squares(self.own[len(self.own) - len(self.origin) :] / unit)
        return variance
