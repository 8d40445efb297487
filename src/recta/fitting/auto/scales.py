"""The scales on which the search tries the target."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from recta.structs import struct

_Function = Callable[[np.ndarray], np.ndarray]


@struct
class Scale:
    function: str  #: as a formula calls it, or empty
    apply: _Function
    undo: _Function
    log_slope: _Function  #: of `apply`, by which likelihoods on two scales compare
    #: From heights, residuals and their weights to the mean of the target.
    mean: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    floor: float | None = None  #: needed where undoing it could fall below zero

    def of(self, target: str) -> str:
        return f"{self.function}({target})" if self.function else target


def _smeared(heights: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Duan's estimate."""
    return np.exp(np.minimum(heights, 700)) * np.average(np.exp(residuals), weights=weights)


def _squared(heights: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.square(np.maximum(heights, 0)) + np.average(np.square(residuals), weights=weights)


def _log_slope_of_root(target: np.ndarray) -> np.ndarray:
    """At zero the slope is infinite, so it is taken up to the next value."""
    return -np.log(2 * np.sqrt(np.maximum(target, target[target > 0].min(initial=np.inf) / 4)))


PLAIN = Scale(
    "", np.asarray, np.asarray, np.zeros_like, lambda heights, residuals, weights: heights
)
ROOT = Scale(
    "sqrt", np.sqrt, lambda heights: np.square(np.maximum(heights, 0)), _log_slope_of_root, _squared
)
LOG = Scale("log", np.log, np.exp, lambda y: -np.log(y), _smeared)
LOG1P = Scale(
    "log1p", np.log1p, np.expm1, lambda y: -np.log1p(y), lambda *parts: _smeared(*parts) - 1, 0.0
)


def scales_for(least: float, target: np.ndarray) -> list[Scale]:
    """Those besides the plain one that every row allows, and that would bend the target."""
    low, high = np.quantile(target, [0.01, 0.99])
    if least < 0 or high < 1.5 * low or len(np.unique(target)) < 3:
        return []
    return [ROOT, LOG if least > 0 else LOG1P]
