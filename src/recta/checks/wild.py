"""Rows that are missed by so much that they alone set the error, whatever the method."""

from __future__ import annotations

import numpy as np

from recta.core.distributions import t_critical
from recta.model.evidence import FALSE_ALARM, Evidence

_MOST_WILD, _ROWS_FOR_EACH = 10, 10
#: A wild miss is so many times the RMSE of the smaller ones, and its square this share of theirs.
_LEAST_RATIO, _LEAST_SHARE = 6.0, 0.25


def miss_sizes(evidence: Evidence) -> np.ndarray:
    """Of the training rows, the largest being 1. Each is held out if it can be.

    A row with a wild predictor draws most fits to itself, and shows only when it is held out.
    """
    held_out = evidence.held_out_residuals
    misses = np.where(np.isfinite(held_out), held_out, evidence.figures.residual)
    sizes = np.abs(misses) * np.sqrt(evidence.rows.precisions) * evidence.trains
    return sizes / (sizes.max() or 1.0)


def wild_rows(evidence: Evidence) -> np.ndarray:
    """Their places, from the largest miss down."""
    model, rows = evidence.model, int(evidence.trains.sum())
    most = min(_MOST_WILD, rows // _ROWS_FOR_EACH)
    if not (most and evidence.has_errors and model.residual_df >= 3):
        return np.zeros(0, int)
    squares = np.square(miss_sizes(evidence))
    worst = np.argpartition(-squares, most)[:most]
    worst = worst[np.argsort(-squares[worst], kind="stable")]
    before = np.arange(1, most + 1)
    smaller = np.delete(squares, worst).sum() + squares[worst][::-1].cumsum()[::-1] - squares[worst]
    limit = np.maximum(_LEAST_RATIO**2, _LEAST_SHARE * (model.n - before))
    is_wild = squares[worst] > limit * smaller / (rows - before)
    if is_wild.any():
        luck = t_critical(1 - FALSE_ALARM / model.n, model.residual_df - 1)
        is_wild &= squares[worst] > luck**2 * smaller / (rows - before)
    return worst[: before[is_wild].max(initial=0)]
