"""The Covariance of a model's coefficients, in the coordinates of the coefficients themselves."""

from __future__ import annotations

from dataclasses import field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from recta.solvers.levels import LevelLeastSquares
from recta.solvers.ols import LeastSquares, norms
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.matrix import ModelMatrix

CLASSICAL = "classical"
_MOST_CELLS = 250_000


@struct(eq=False)
class RootFactors:
    """`left @ right`, plus `values` at a few cells: a root, under its row for the height."""

    left: np.ndarray
    right: np.ndarray
    cells: np.ndarray  #: (2, values): their rows and their columns
    values: np.ndarray

    def multiplied(self) -> np.ndarray:
        rows = self.left @ self.right
        rows[*self.cells] += self.values
        return rows


@struct(eq=False)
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
    #: A large category's root in a form that is small enough to save. `replace` drops it.
    factors: RootFactors | None = field(default=None, init=False, repr=False)

    def made_of(self, factors: RootFactors | None) -> Self:
        vars(self)["factors"] = factors
        return self

    @staticmethod
    def classical(fit: LeastSquares, sd: float, df: float, kind: str = CLASSICAL) -> Covariance:
        """sd² (XᵀWX)⁻¹."""
        root, height = sd * fit.coefficient_case_root, sd * fit.case_height
        origin = fit.summary.shift[: fit.width]
        if not isinstance(fit, LevelLeastSquares):
            return Covariance(kind, df, root, height, origin)
        if (parts := fit.level_places.shape[1]) == 1:
            return Covariance(kind, df, root[:, :-1], height[:-1], origin, root[:, -1])
        at_origin = np.pad(height[:-parts], (0, fit.rank - len(height) + parts))
        covariance = Covariance(kind, df, fit.expanded(root), at_origin, origin)
        vars(covariance)["_for_cases"] = root[int(fit.has_intercept) :], height
        return covariance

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
        return self.root if self.own is None else self.root_of(np.arange(len(self.root)))

    def root_of(self, places: np.ndarray) -> np.ndarray:
        """A root of the covariance of some coefficients."""
        if self.own is None:
            return self.root[places]
        own, shared = np.flatnonzero(self.own[places]), self.root.shape[1]
        root = np.pad(self.root[places], ((0, 0), (0, len(own))))
        root[own, shared + np.arange(len(own))] = self.own[places][own]
        return root

    @property
    def slope_root(self) -> np.ndarray:
        return self.root[len(self.root) - len(self.origin) :]

    @cached_property
    def _for_cases(self) -> tuple[np.ndarray, np.ndarray]:
        """`slope_root` and `at_origin`, or narrower ones that give each single case its error."""
        return self.slope_root, self.at_origin

    def of_mean(self, shifted: ModelMatrix | np.ndarray, unit: float = 1.0) -> np.ndarray:
        """The variance of the line's height at rows less `origin`, over `unit` squared."""
        is_cases = not isinstance(shifted, np.ndarray)
        root, height = self._for_cases if is_cases else (self.slope_root, self.at_origin)
        variance, step = np.empty(len(shifted)), max(_MOST_CELLS // (len(height) + 1), 256)
        is_long = len(shifted) > len(root)  # then dividing the root is the lesser work
        root, height = (root / unit, height / unit) if is_long else (root, height)
        for start in range(0, len(shifted), step):
            whitened = (shifted[start : start + step] if len(shifted) > step else shifted) @ root
            whitened += height
            if not is_long:
                whitened /= unit
            np.einsum("ij,ij->i", whitened, whitened, out=variance[start : start + step])
        if self.own is not None:
            assert not isinstance(shifted, np.ndarray)
            variance += shifted.squares(self.own[len(self.own) - len(self.origin) :] / unit)
        return variance
