"""An additive model's solution and covariance, from the sums of its training rows."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from recta.design.layout import Layout
from recta.design.penalties import blocks, margin
from recta.estimators.training import Training
from recta.solvers.additive import Additive
from recta.solvers.reml import PenaltyBlock
from recta.solvers.solution import Solution
from recta.structs import struct
from recta.vcov.additive import AdditiveScores
from recta.vcov.covariance import Covariance

#: REML stops when a step adds less than this to the log likelihood.
_TOLERANCE, _FOLD_TOLERANCE = 1e-3, 0.05


@struct(eq=False)
class AdditiveSolution(Solution):
    penalties: np.ndarray  #: from which a fit to nearly the same rows can start


class AdditiveFit:
    """With the `known` solution of these very sums, its penalties are kept."""

    def __init__(self, training: Training, known: Solution | None = None) -> None:
        self.training, self.summary = training, training.summary
        self.mean = self.summary.mean()
        self.blocks = _blocks(training.layout, self.mean)
        start = known or training.start
        self.fit = Additive(
            self.summary.centred(),
            training.n - 1,
            [(training.layout.spans[i], block) for i, block in self.blocks],
            start.penalties if isinstance(start, AdditiveSolution) else None,
            None if known else _FOLD_TOLERANCE if start else _TOLERANCE,
        )
        self.exponent = self.summary.exponent

    @property
    def solution(self) -> AdditiveSolution:
        slopes = np.ldexp(self.fit.slopes, self.exponent[-1] - self.exponent[:-1])
        line = Solution.through(self.mean[:-1], self.mean[-1], slopes, 1 + self.fit.df)
        return AdditiveSolution(**vars(line), penalties=self.fit.posterior.penalties)

    @property
    def estimable(self) -> np.ndarray:
        estimable = ~self.fit.is_free
        estimable[self.fit.free] = True
        return np.append(True, estimable)

    @property
    def settled(self) -> dict[str, Any]:
        """The effective parameters of each penalised term, by its place in the design."""
        freedom = [0.0] * len(self.training.layout.design.terms)
        for (i, _), spent in zip(self.blocks, self.fit.freedom, strict=True):
            freedom[i] += spent
        return {"freedom": freedom}

    def covariance(self) -> Covariance:
        root = self._sd * self._unit_root
        df = self.training.n - 1 - self.fit.df
        return Covariance("bayesian", df, root[:-1], root[-1], self.mean[:-1])

    def scores(self) -> AdditiveScores:
        training = self.training
        return AdditiveScores(
            training.layout, self.solution, None, training.n, self._unit_root, self._sd
        )

    @property
    def _sd(self) -> float:
        return math.ldexp(math.sqrt(self.fit.posterior.variance), int(self.exponent[-1]))

    @property
    def _unit_root(self) -> np.ndarray:
        """Its rows are the intercept, the slopes and the height at the means."""
        slopes = np.pad(np.ldexp(self.fit.root, -self.exponent[:-1, None]), ((0, 0), (1, 0)))
        height = np.eye(1, slopes.shape[1]) / math.sqrt(self.summary.weight)
        return np.vstack([height - self.mean[:-1] @ slopes, slopes, height])


def _blocks(layout: Layout, means: np.ndarray) -> list[tuple[int, PenaltyBlock]]:
    terms = {i: layout.design.terms[i] for i in layout.terms}
    margins = {margin(term) for term in terms.values()}
    found = []
    for i, term in terms.items():
        span = layout.spans[i]
        if term.is_penalised:
            found += [(i, one) for one in blocks(term, means[span.start : span.stop], margins)]
        elif term.marks_gaps:  # a gap may be as rare as a level
            found.append((i, PenaltyBlock(None, np.ones((1, 1)))))
    return found
