"""Tails of the F and t distributions.

SciPy has them, but importing `scipy.special` takes as long as all the rest of a small fit.
"""

from __future__ import annotations

import math
from functools import cache
from types import SimpleNamespace
from typing import Any

import numpy as np

#: Up to so many tails are quicker one at a time, as floats, than as an array.
_FEW = 30
#: NumPy's functions, for floats.
_FLOATS = SimpleNamespace(
    exp=math.exp,
    log1p=math.log1p,
    any=bool,
    clip=lambda value, least, most: min(max(value, least), most),
    where=lambda condition, first, second: first if condition else second,
    vectorize=lambda function, otypes: function,
)


def f_tail(statistic: Any, numerator_df: Any, denominator_df: Any) -> np.ndarray:
    """P(F > statistic), and NaN where there are no degrees of freedom or no statistic."""
    cases = np.broadcast(statistic, numerator_df, denominator_df)
    if cases.size <= _FEW:
        tails = [
            _f_tail(_FLOATS, float(f), float(d) / 2, float(n) / 2)
            if f >= 0 and n > 0 and d > 0
            else math.nan
            for f, n, d in cases
        ]
        return np.array(tails).reshape(cases.shape)
    ratio, a, b = np.broadcast_arrays(
        np.asarray(statistic, float), np.divide(denominator_df, 2), np.divide(numerator_df, 2)
    )
    tail = np.full(ratio.shape, np.nan)
    known = (a > 0) & (b > 0) & (ratio >= 0)
    tail[known] = _f_tail(np, ratio[known], a[known], b[known])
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
        slope = 2 * _front(_FLOATS, df / 2, 0.5, t * t / df)
        step = math.log(tail / (1 - level)) * tail / slope
        log_t += min(step, 1.0 if df > 2 else 5.0)
        if abs(step) < 1e-9:
            break
    return math.exp(log_t)


def _f_tail(xp: Any, statistic: Any, a: Any, b: Any) -> Any:
    """I_x(a, b), by the continued fraction of DiDonato and Morris (1992). `xp` is as NumPy."""
    odds = xp.clip(statistic * b / a, 1e-300, 1e300)
    front = _front(xp, a, b, odds)
    x, y = 1 / (1 + odds), odds / (1 + odds)
    mirrored = a * y < b * x  # the fraction converges below the mean
    a, b = xp.where(mirrored, b, a), xp.where(mirrored, a, b)
    x, y = xp.where(mirrored, y, x), xp.where(mirrored, x, y)
    gap = a * y - b * x + 1
    fraction = a * gap / (a + 1)
    upper, lower = fraction, 0.0
    for m in range(1, 5000):
        odd = a + 2 * m - 1
        shared = m * (b - m) * x / odd
        numerator = shared * (a + m - 1) * (a + b + m - 1) * x / odd
        denominator = m + shared + (a + m) * (gap + m * (1 + y)) / (a + 2 * m + 1)
        lower = 1 / (denominator + numerator * lower)
        upper = denominator + numerator / upper
        fraction = fraction * (change := upper * lower)
        if not xp.any(abs(change - 1) > 1e-15):
            break
    tail = xp.where(mirrored, 1 - front / fraction, front / fraction)
    return xp.where(statistic == math.inf, 0.0, tail)


def _front(xp: Any, a: Any, b: Any, odds: Any) -> Any:
    """xᵃ (1 − x)ᵇ / B(a, b) at x = 1 / (1 + odds)."""
    log_beta = xp.vectorize(_log_beta, otypes=[float])(a, b)
    return xp.exp(-a * xp.log1p(odds) - b * xp.log1p(1 / odds) - log_beta)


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
