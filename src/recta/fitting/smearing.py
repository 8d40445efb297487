"""Learning the step from a transformed target's median to its mean (Duan 1983)."""

from __future__ import annotations

import math
from functools import partial
from operator import add

import numpy as np

from recta.model.calibration import Smearing
from recta.model.model import Model
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows

#: For a function other than the logarithm, the errors are represented by so many values.
_STEPS = 16
_SIZES = 33


def exact_factor(model: Model, dataset: Dataset) -> float | None:
    """For a log target whose rows have one precision: the mean of base^residual over them all."""
    if not model.target_scale.base or model.estimator.predicts_quantile or model.options.weights:
        return None
    sums = dataset.reduce(partial(_ratios, model), add)
    return float(sums[0] / sums[1]) if sums is not None and np.isfinite(sums[0]) else None


def _ratios(model: Model, rows: Rows) -> np.ndarray:
    repeats = np.broadcast_to(rows.repeats, len(rows))
    with np.errstate(over="ignore"):
        ratios = np.exp(math.log(model.target_scale.base) * model.line.residuals(rows.encoded))
    return np.array([repeats @ ratios, repeats.sum()])


def smearing(
    base: float, residuals: np.ndarray, sizes: np.ndarray, repeats: np.ndarray, follows_spread: bool
) -> Smearing | None:
    """`sizes` is how large each row's error was expected to be. `base` is 0 unless for a log."""
    shapes, usual = residuals / sizes, float(np.sqrt(np.average(np.square(sizes), weights=repeats)))
    grid = np.array([usual])
    if np.ptp(sizes) > 1e-9 * usual:
        grid = np.append(0.0, np.geomspace(sizes.min() / 2, 2 * sizes.max(), _SIZES))
    if base:
        exponents = np.outer(grid, shapes * math.log(base))
        top = exponents.max(axis=1)
        means = np.log(np.exp(exponents - top[:, None]) @ repeats / repeats.sum()) + top
        offsets = means[None] / math.log(base)
    else:
        order = np.argsort(shapes)
        # The means of equal shares of the errors: their running sum, cut evenly.
        ends, sums = (np.append(0.0, np.cumsum(of[order])) for of in (repeats, repeats * shapes))
        steps = (
            np.diff(np.interp(np.linspace(0, ends[-1], _STEPS + 1), ends, sums)) * _STEPS / ends[-1]
        )
        grid = grid[[0, -1]] if len(grid) > 1 else grid
        offsets = np.outer(steps, grid)
    return Smearing(grid, offsets, usual, follows_spread) if np.isfinite(offsets).all() else None
