"""Tails of the F and t distributions.

SciPy has them, but importing `scipy.special` takes as long as all the rest of a small fit.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np


def f_tail(statistic: Any, numerator_df: Any, denominator_df: Any) -> np.ndarray:
    """P(F > statistic), and NaN where there are no degrees of freedom or no statistic."""
    ratio, a, b = np.broadcast_arrays(
        np.asarray(statistic, float), np.divide(denominator_df, 2), np.divide(numerator_df, 2)
    )
    tail = np.full(ratio.shape, np.nan)
    known = (a > 0) & (b > 0) & (ratio >= 0)
    a, b = a[known], b[known]
    odds = np.clip(ratio[known] * b / a, 1e-300, 1e300)
    tail[known] = np.where(ratio[known] == np.inf, 0.0, _incomplete_beta(a, b, odds))
    return tail


def t_tail(statistic: Any, df: Any) -> np.ndarray:
    """P(|T| > |statistic|)."""
    with np.errstate(over="ignore"):
        return f_tail(np.square(statistic), 1, df)


@cache
def t_critical(level: float, df: float) -> float:
    """The t for which P(|T| < t) is `level`."""
    if not df > 0:
        return math.nan
    if level < 1e-5:  # the density is flat this near zero, and 1 − level would lose the digits
        return level / 2 * math.sqrt(df) * math.exp(_log_beta(df / 2, 0.5))
    log_t = 1.0
    for _ in range(100):
        if log_t > 300:  # a penalty can leave a mere fraction of a degree of freedom
            return math.inf
        # Newton's method on the log of the tail, which is concave in log t.
        t = math.exp(log_t)
        tail = max(float(t_tail(t, df)), 1e-300)
        slope = 2 * float(_front(np.array(df / 2), np.array(0.5), np.array(t * t / df)))
        step = math.log(tail / (1 - level)) * tail / slope
        log_t += min(step, 1.0 if df > 2 else 5.0)
        if abs(step) < 1e-9:
            break
    return math.exp(log_t)


def _incomplete_beta(a: np.ndarray, b: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """I_x(a, b) at x = 1 / (1 + odds), by the continued fraction of DiDonato and Morris (1992)."""
    front = _front(a, b, odds)
    x, y = 1 / (1 + odds), odds / (1 + odds)
    mirrored = a * y < b * x  # the fraction converges below the mean
    a, b = np.where(mirrored, b, a), np.where(mirrored, a, b)
    x, y = np.where(mirrored, y, x), np.where(mirrored, x, y)
    gap = a * y - b * x + 1
    fraction = a * gap / (a + 1)
    upper, lower = fraction, np.zeros(a.shape)
    for m in range(1, 5000):
        shared = m * (b - m) * x / (a + 2 * m - 1)
        numerator = shared * (a + m - 1) * (a + b + m - 1) * x / (a + 2 * m - 1)
        denominator = m + shared + (a + m) * (gap + m * (1 + y)) / (a + 2 * m + 1)
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        fraction = fraction * (upper * lower)
        if not (np.abs(upper * lower - 1) > 1e-15).any():
            break
    return np.where(mirrored, 1 - front / fraction, front / fraction)


def _front(a: np.ndarray, b: np.ndarray, odds: np.ndarray) -> np.ndarray:
    """xᵃ (1 − x)ᵇ / B(a, b)."""
    log_beta = np.vectorize(_log_beta, otypes=[float])(a, b)
    return np.exp(-a * np.log1p(odds) - b * np.log1p(1 / odds) - log_beta)


@cache
def _log_beta(a: float, b: float) -> float:
    small, large = sorted((a, b))
    if large < 100:
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    def stirling_error(z: float) -> float:
        return (1 / 12 - (1 / 360 - 1 / (1260 * z * z)) / (z * z)) / z

    # The two large gammas would cancel, so their ratio comes from Stirling's series.
    ratio = (large - 0.5) * math.log1p(small / large) + small * (math.log(a + b) - 1)
    return math.lgamma(small) - ratio - stirling_error(a + b) + stirling_error(large)
