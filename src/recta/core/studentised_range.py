"""The studentised range of several means, for Tukey's (1953) comparison of every pair.

SciPy integrates afresh for each value, which takes a minute for the pairs of a hundred levels. Here
the range of normal values is tabulated once, and both integrals use the trapezoid rule, whose error
on such smooth bells falls exponentially with the step.
"""

from __future__ import annotations

import math
from functools import lru_cache, partial

import numpy as np
from numpy.polynomial import Chebyshev

from recta.core.distributions import t_critical

#: A range of normal values is wider than this with a chance below 1e-170.
_WIDEST = 40.0


def range_tail(statistics: np.ndarray, means: int, df: float) -> np.ndarray:
    """P(Q > statistic), where Q is the range of so many normal values over their estimated SD."""
    step = min(0.04, 0.4 / math.sqrt(df))
    grid = np.arange(-36 / df - 7 / math.sqrt(df), 8 / math.sqrt(df), step)

    def density(log_sd: np.ndarray) -> np.ndarray:
        return np.exp(df * (log_sd - np.expm1(2 * log_sd) / 2))

    # A large statistic mostly comes of a small SD, so the grid moves there.
    statistics = np.minimum(statistics, 1e100)[:, None]
    log_sd = grid - np.log1p(np.square(statistics) / (2 * df)) / 2
    ranges = statistics * np.exp(log_sd)
    tails = np.exp(_log_tail_table(means)(np.minimum(ranges, _WIDEST))) * (ranges < _WIDEST)
    return np.minimum((tails * density(log_sd)).sum(axis=1) / density(grid).sum(), 1.0)


def range_critical(level: float, means: int, df: float) -> float:
    """The q for which P(Q < q) is `level`. It lies between Student's value and Bonferroni's."""
    low, high = (math.sqrt(2) * t_critical(1 - (1 - level) / n, df) for n in (1, means**2))
    for _ in range(4):
        values = np.geomspace(0.999999 * low, high, 40)
        tails = range_tail(values, means, df)
        at = int(np.clip(np.count_nonzero(tails > 1 - level), 1, len(values) - 1))
        low, high = values[at - 1 : at + 1]
    return float(np.interp(level, 1 - tails, values))


@lru_cache(maxsize=8)
def _log_tail_table(means: int) -> Chebyshev:
    return Chebyshev.interpolate(
        partial(_log_tail, means), 80 + 40 * means.bit_length(), [0, _WIDEST]
    )


def _log_tail(means: int, ranges: np.ndarray) -> np.ndarray:
    """The chance that one value is the greatest, at z, and not all the others are near it."""
    from scipy.special import ndtr

    z = ranges[:, None] / 2 + np.arange(-9, 9, 0.1)
    below = ndtr(z)
    with np.errstate(divide="ignore"):
        some_far = -np.expm1((means - 1) * np.log1p(-ndtr(z - ranges[:, None]) / below))
    heights = np.exp(-np.square(z) / 2) * below ** (means - 1) * some_far
    return np.log(heights.sum(axis=1) * (0.1 * means / math.sqrt(2 * math.pi)))
