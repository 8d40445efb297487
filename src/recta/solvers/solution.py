"""What every method finds: a line, and the error that it makes on a summary's rows."""

from __future__ import annotations

import numpy as np

from recta.core.pairs import Pair, two_sum
from recta.core.summary import Summary
from recta.structs import struct


@struct(eq=False)
class Solution:
    """The line `intercept + x @ slopes`, which is also `at_origin + (x - origin) @ slopes`.

    The second form, with an origin near the data, keeps its digits when x is a timestamp.
    """

    intercept: float
    slopes: np.ndarray
    origin: np.ndarray
    at_origin: float
    df: float  #: the parameters spent, the intercept among them; a penalty spends fewer

    @staticmethod
    def through(origin: np.ndarray, at_origin: float, slopes: np.ndarray, df: float) -> Solution:
        return Solution(float(at_origin - origin @ slopes), slopes, origin, float(at_origin), df)

    def residual_norm(self, summary: Summary) -> float:
        """√Σ w (y − ŷ)² over the rows of a summary whose last column is y."""
        at_origin = np.array([self.at_origin])
        return float(residual_norms(summary, self.origin, at_origin, self.slopes[None])[0])


def residual_norms(
    summary: Summary,
    origin: np.ndarray,
    at_origin: np.ndarray,
    slopes: np.ndarray,
    rough: bool = False,
) -> np.ndarray:
    """`Solution.residual_norm` for lines that share an origin, one in each row of `slopes`.

    `rough` settles for float64 where that keeps ten digits.
    """
    exponent = summary.exponent[-1]
    slopes = np.ldexp(slopes, summary.exponent[:-1] - exponent).T
    step = two_sum(summary.shift[:-1], -origin).ldexp(-summary.exponent[:-1])
    offset = two_sum(summary.shift[-1], -at_origin).ldexp(-exponent)
    if len(moved := np.flatnonzero(step.high)):
        offset = offset - (step[moved, None] * slopes[moved]).sum()
    # The residual is a combination of the columns, so its square is a quadratic form.
    weights = Pair.join([offset[None], Pair(-slopes), Pair(np.ones((1, len(at_origin))))])
    if rough:
        sizes = np.sqrt(summary.squares.high)
        squares = (weights.high * summary.times(weights, rough=True).high).sum(axis=0)
        if (squares > 1e-6 * np.square(sizes @ np.abs(weights.high))).all():
            return np.ldexp(np.sqrt(squares), exponent)
    squares = (weights * summary.times(weights)).sum().high
    return np.ldexp(np.sqrt(np.maximum(squares, 0.0)), exponent)
