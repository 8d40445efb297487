"""A floor and a ceiling for predictions.

Curves end flat, but a row that is extreme in many columns adds up all their ends, and undoing a
logarithm makes the overshoot larger still.
"""

from __future__ import annotations

import math

import numpy as np

from recta.structs import struct

#: The quantiles of the target to try as the ceiling.
_CEILINGS = (1.0, 0.999, 0.997, 0.99)
#: The share of the squared error that a tighter limit must save.
_GAIN = 0.01


@struct
class Limits:
    floor: float | None = None
    ceiling: float | None = None

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        return predicted if self == Limits() else np.clip(predicted, self.floor, self.ceiling)


def best_limits(
    target: np.ndarray,
    predicted: np.ndarray,
    actual: np.ndarray,
    weights: np.ndarray,
    is_bent: bool,
) -> Limits:
    """By held-out predictions. A target on a bent scale always gets a ceiling."""
    size = float(np.ptp(target)) or 1.0
    unit = 10.0 ** (math.floor(math.log10(size)) - 2)
    floor = float(f"{math.floor(target.min() / unit) * unit:.12g}")
    ceilings = [float(f"{math.ceil(q / unit) * unit:.12g}") for q in np.quantile(target, _CEILINGS)]

    def loss(limits: Limits) -> float:
        return float(weights @ np.square((limits(predicted) - actual) / size))

    def better(kept: Limits, rival: Limits) -> Limits:
        return rival if loss(rival) < (1 - _GAIN) * loss(kept) else kept

    best = Limits(None, ceilings[0] if is_bent else None)
    for ceiling in ceilings:
        best = better(best, Limits(None, ceiling))
    return better(best, Limits(floor, best.ceiling))
