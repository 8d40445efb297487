"""The Profile: what a model remembers of its training rows, even without their sums."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from recta.design.tally import Key, Tally
from recta.errors import RectaError
from recta.estimators.training import Training
from recta.passes.summary_pass import Ranges
from recta.structs import struct


@struct(eq=False)
class Profile:
    """Arrays run over the model's columns and then the target."""

    n: int  #: the rows, or with counts the repeats
    rows: int
    weight: float
    log_weight: float  #: Σ log w
    residual_norm: float  #: √Σ w (y − ŷ)²
    mean: np.ndarray
    spread: np.ndarray  #: √Σ w (x − mean)²
    minimum: np.ndarray
    maximum: np.ndarray
    cells: Mapping[Key, tuple[float, float]]  #: the rows and the weight of each
    ranges: Ranges  #: of the columns as the table has them

    @staticmethod
    def of(training: Training, residual_norm: float, ranges: Ranges) -> Profile:
        summary, tally = training.summary, training.tally
        return Profile(
            n=training.n,
            rows=int(summary.count),
            weight=summary.weight,
            log_weight=float(tally.log_weight[0]),
            residual_norm=residual_norm,
            mean=summary.mean(),
            spread=summary.spread(),
            minimum=summary.minimum,
            maximum=summary.maximum,
            cells=cell_sizes(tally),
            ranges=ranges,
        )

    @property
    def sd(self) -> np.ndarray:
        return self.spread / math.sqrt(self.weight)

    def range_of(self, column: str) -> tuple[float, float]:
        if column not in self.ranges:
            raise RectaError(
                "This model file lacks the range of {column!r}, which would give its rows away. "
                "Put its .private companion beside it, or fit the model again.",
                column=column,
            )
        return self.ranges[column]

    def total_norm(self, centred: bool) -> float:
        """The target's norm about its mean, or about 0."""
        offset = 0.0 if centred else math.sqrt(self.weight) * self.mean[-1]
        return math.hypot(self.spread[-1], offset)

    @cached_property
    def has_equal_weights(self) -> bool:
        """The logs of the weights average to the log of their average only then."""
        return abs(self.log_weight / self.rows - math.log(self.weight / self.rows)) < 1e-11


def cell_sizes(tally: Tally, at: int = 0) -> dict[Key, tuple[float, float]]:
    return dict(zip(tally.keys, map(tuple, tally.sizes[at].tolist()), strict=True))
