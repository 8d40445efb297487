"""Penalised least squares from a Summary, with scikit-learn's objectives.

    ridge                RSS + α‖b‖²
    lasso, elastic net   RSS/2W + αρ‖b‖₁ + α(1 − ρ)‖b‖²/2, where ρ is `l1_ratio`, or 1 for the lasso
    lars                 the point of the least angle path at which the lasso's α has that value

RSS is weighted, W is the total weight, and the intercept is never penalised.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from recta.core.summary import Summary
from recta.solvers.penalised.elastic_net import elastic_net_path, solve_elastic_net
from recta.solvers.penalised.lars import Knots, end_of, knots
from recta.solvers.penalised.moments import Marginals, Moments
from recta.solvers.penalised.ridge import Spectrum, solve_ridge
from recta.solvers.solution import Solution, residual_norms
from recta.structs import struct

Kind = Literal["ridge", "lasso", "elastic-net", "lars"]


@struct
class PenaltyTraits:
    is_on_sums: bool = False  #: α‖b‖² beside the sum of squares, and not beside their mean
    is_mixed: bool = False  #: `l1_ratio` of it is the lasso's, and the rest ridge's
    never_drops: bool = False  #: a column that has entered the path stays in


_TRAITS: dict[Kind, PenaltyTraits] = {
    "ridge": PenaltyTraits(is_on_sums=True),
    "lasso": PenaltyTraits(),
    "elastic-net": PenaltyTraits(is_mixed=True),
    "lars": PenaltyTraits(never_drops=True),
}


@struct
class Penalty:
    """A kind of penalty, whose strength α is still to be chosen.

    standardise: penalise each slope times its column's population SD, so that units do not matter.
    positive: allow no negative slope.
    """

    kind: Kind
    l1_ratio: float = 0.5
    intercept: bool = True
    standardise: bool = True
    positive: bool = False

    @property
    def traits(self) -> PenaltyTraits:
        return _TRAITS[self.kind]

    def moments(self, summary: Summary, targets: int = 1) -> Moments:
        return Moments.of(summary, self.intercept, self.standardise, targets)

    def parts(self, alpha: float, weight: float) -> tuple[float, float]:
        """The l₁ and l₂ of RSS/2W + l₁‖b‖₁ + l₂‖b‖²/2."""
        if self.traits.is_on_sums:
            return 0.0, alpha / weight
        ratio = self.l1_ratio if self.traits.is_mixed else 1.0
        return alpha * ratio, alpha * (1 - ratio)

    def grid(self, summary: Summary, count: int = 100) -> np.ndarray:
        """Descending alphas, from one that leaves next to nothing to one that hardly shrinks."""
        moments = self.moments(summary)
        return self.spaced(moments, int(summary.count), lambda: Spectrum(moments).span(), count)

    def spaced(
        self, moments: Marginals, rows: int, span: Callable[[], tuple[float, float]], count: int
    ) -> np.ndarray:
        """`grid`, given a way to find ridge's `span`."""
        l1, l2 = self.parts(1.0, moments.weight)
        spans = []
        if l1:
            first = np.log((largest_alpha(moments, self.positive) or 1.0) / l1)
            # With few rows the far end only interpolates; with many, little shrinkage is wanted.
            depth = 1e-3 if rows <= moments.width + 1 else min(1e-4, 1 / rows)
            spans.append((first, first + np.log(depth)))
        if l2:
            spans.append(tuple(span() - np.log(l2 * moments.weight)))
        # Either part of an elastic net can shrink everything, and both must fade to shrink nothing.
        first, last = np.clip(np.min(spans, axis=0), -700, 700)
        return np.exp(np.linspace(first, last, count))

    def knots(self, summary: Summary) -> Knots:
        """The whole path of the lasso or of least angle regression, with its events."""
        return knots(
            self.moments(summary), lasso=not self.traits.never_drops, positive=self.positive
        )

    def path(self, summary: Summary, alphas: np.ndarray) -> Path:
        """The solutions at many alphas, in float64; quickest when the alphas descend."""
        alphas, moments = np.asarray(alphas, float), self.moments(summary)
        l1, l2 = np.outer(self.parts(1.0, moments.weight), alphas)
        if self.is_ridge:
            slopes = Spectrum(moments).slopes(l2 * moments.weight)[0]
        elif l2.any():
            slopes = elastic_net_path(moments, l1, l2, self.positive)
        else:
            lasso = not self.traits.never_drops
            slopes = knots(moments, lasso=lasso, positive=self.positive, down_to=l1.min()).at(l1)
        return Path(alphas, slopes, self, moments)

    def solve(self, summary: Summary, alpha: float) -> Solution:
        """The solution at one alpha, to the accuracy of least squares."""
        return self.solve_each(self.moments(summary), alpha)[0]

    def solve_each(self, moments: Moments, alpha: float) -> list[Solution]:
        """`solve` for each target of some moments."""
        l1, l2 = self.parts(alpha, moments.weight)
        if self.is_ridge or (alpha == 0 and not self.traits.never_drops and not self.positive):
            return solve_ridge(moments, l2 * moments.weight, shared=self.is_ridge)
        solutions = []
        for single in map(moments.target, range(moments.cross.shape[1])):
            if self.traits.never_drops:
                path = knots(single, lasso=False, positive=self.positive, down_to=l1)
                slopes = path.at(np.array([l1]))[0] if l1 or self.positive else end_of(path, single)
            else:
                slopes = solve_elastic_net(single, l1, l2, self.positive)
            solutions.append(self.solution(single, alpha, slopes))
        return solutions

    def solution(self, moments: Moments, alpha: float, slopes: np.ndarray) -> Solution:
        """The line with these slopes, and the degrees of freedom that it spends at this alpha."""
        ridged = moments.ridged(self.parts(alpha, moments.weight)[1] * moments.weight)
        columns = moments.varying if self.is_ridge else np.flatnonzero(slopes)
        return moments.solution(slopes, ridged.degrees(columns))

    @property
    def is_ridge(self) -> bool:
        return self.parts(1.0, 1.0)[0] == 0 and not self.positive


@struct(eq=False)
class Path:
    """A penalty's solutions at several alphas."""

    alphas: np.ndarray
    slopes: np.ndarray  #: (alphas, columns)
    penalty: Penalty
    moments: Moments

    def __len__(self) -> int:
        return len(self.alphas)

    def __getitem__(self, place: int) -> Solution:
        return self.penalty.solution(self.moments, self.alphas[place], self.slopes[place])

    def residual_norms(self, summary: Summary) -> np.ndarray:
        """For each alpha, √Σ w (y − ŷ)² over the rows of a summary."""
        at_origin = self.moments.at_origin(self.slopes)
        return residual_norms(summary, self.moments.origin, at_origin, self.slopes, rough=True)


def largest_alpha(moments: Marginals, positive: bool) -> float:
    """The least α at which the lasso leaves every slope at zero."""
    cross = moments.cross.high[:, 0]
    size = cross if positive else np.abs(cross)
    return float((size / moments.cost).max(initial=0.0)) * moments.alpha_unit
