"""The held-out errors of several fits on the same rows, block by block, to tell a gap from luck."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from recta.design.arithmetic import numbers
from recta.design.levels import level_codes
from recta.fitting.fitted import Fitted
from recta.model.results import defined
from recta.solvers.ols import norms
from recta.structs import struct

#: Test rows are cut into so many blocks, which then serve as folds do.
_BLOCKS = 10


@struct(eq=False)
class HeldOutError:
    """The RMSE, or for a quantile other than the median the pinball loss."""

    overall: float
    by_block: np.ndarray | None = None

    def gap_error(self, other: HeldOutError) -> float | None:
        """The standard error of the difference between the two."""
        if self.by_block is None or other.by_block is None:
            return None
        if (count := len(self.by_block)) < 2 or count != len(other.by_block):
            return None
        gaps = self.by_block - other.by_block
        return defined(norms((gaps - gaps.mean())[None])[0] / math.sqrt(count * (count - 1)))


def have_one_scale(fits: Sequence[Fitted]) -> bool:
    return all(one.model.design.target == fits[0].model.design.target for one in fits)


def held_out_errors(fits: Sequence[Fitted], own_units: bool) -> list[HeldOutError]:
    """Of the test rows, or else of the folds. It is infinite for a fit that has neither."""
    own_units = own_units and any(one.model.target_scale.is_transformed for one in fits)
    if not own_units and not any(one.test or one.pinball for one in fits):
        return [
            HeldOutError(one.cv.rmse, np.array(one.cv.fold_rmse))
            if one.cv
            else HeldOutError(math.inf)
            for one in fits
        ]
    # Only the sample has single rows, and a narrower model may have kept more of them.
    scored = {at: rows for at, one in enumerate(fits) if (rows := _missed(one, own_units))}
    positions = [rows.position for rows in scored.values()]
    common = reduce(np.intersect1d, positions) if positions else np.zeros(0, int)
    errors = []
    for at, one in enumerate(fits):
        sampled = scored[at].error(common) if at in scored and len(common) else None
        if own_units or not one.held_out:
            errors.append(sampled or HeldOutError(math.inf))
        else:
            exact = one.pinball.loss if one.pinball else one.held_out.rmse
            errors.append(HeldOutError(exact, sampled.by_block if sampled else None))
    return errors


@struct(eq=False)
class _MissedRows:
    position: np.ndarray
    miss: np.ndarray
    weights: np.ndarray
    block: np.ndarray
    quantile: float | None  #: of the pinball loss, where that is the measure

    def error(self, positions: np.ndarray) -> HeldOutError:
        kept = np.isin(self.position, positions)
        unit = float(np.abs(self.miss[kept]).max()) or 1.0
        miss, weights, block = self.miss[kept] / unit, self.weights[kept], self.block[kept]
        loss = miss * (self.quantile - (miss < 0)) if self.quantile else miss * miss
        sums, sizes = np.bincount(block, loss * weights), np.bincount(block, weights)
        means = np.append(sums.sum() / sizes.sum(), sums[sizes > 0] / sizes[sizes > 0])
        errors = unit * (means if self.quantile else np.sqrt(means))
        return HeldOutError(float(errors[0]), errors[1:])


def _missed(fitted: Fitted, own_units: bool) -> _MissedRows | None:
    if not ((misses := fitted.misses) and (evidence := fitted.evidence)):
        return None
    places, estimator = misses.places, fitted.model.estimator
    return _MissedRows(
        evidence.rows.position[places],
        misses.actual - misses.predicted if own_units else evidence.held_out_residuals[places],
        misses.weights,
        _blocks(fitted, places),
        estimator.predicts_quantile if estimator.is_off_centre else None,
    )


def _blocks(fitted: Fitted, places: np.ndarray) -> np.ndarray:
    """The folds. Test rows are cut in the order of their time or cluster, which tie neighbours."""
    assert fitted.evidence is not None
    rows, options = fitted.evidence.rows, fitted.model.options
    if not fitted.test and rows.fold is not None:
        return rows.fold[places].astype(int)
    if options.cluster and not options.split_by:
        keys = level_codes(rows.frame[options.cluster[0]][places])[0]
    elif time := options.split_by or options.time or (fitted.cv and fitted.cv.by):
        keys = numbers(rows.frame[time])[places]
    else:
        keys = rows.position[places]
    distinct, ranks = np.unique(keys, return_inverse=True)
    return ranks * _BLOCKS // len(distinct)
