"""Choosing a penalty's strength by cross-validation, from the summaries of the folds alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from recta.core.summary import Summary
from recta.core.threads import one_blas_thread
from recta.solvers.ols import norms
from recta.solvers.penalised.penalty import Penalty
from recta.structs import struct

_MOST_EXTENSIONS = 3
_STILL_FALLING = 0.999


@struct(eq=False)
class Tuning:
    alphas: np.ndarray
    mse: np.ndarray  #: (alphas, folds); NaN for an empty fold
    alpha: float  #: the first of those with the least error over all held-out rows


def tune(penalty: Penalty, folds: Summary, alphas: np.ndarray | None = None) -> Tuning:
    """Fit the path without each fold in turn, scaling included, and score it on that fold."""
    errors, weights = partial(_errors, penalty, folds), folds.products.high[:, 0, 0]
    if alphas is not None:
        return choose(errors, alphas, weights, extend=False)
    total = folds.total()
    grid = penalty.grid(total, grid_size(penalty, total.width))
    return choose(errors, grid, weights, extend=bool(total.count > total.width))


def grid_size(penalty: Penalty, columns: int) -> int:
    # Only the elastic net pays for each alpha, with a factorisation.
    return 30 if penalty.traits.is_mixed and columns > 100 else 100


def choose(
    errors_at: Callable[[np.ndarray], np.ndarray],
    alphas: np.ndarray,
    weights: np.ndarray,
    extend: bool,
) -> Tuning:
    """The best alpha, given the norms (alphas, folds) of the errors and each fold's weight."""
    alphas = np.asarray(alphas, float)
    errors = errors_at(alphas)
    for _ in range(_MOST_EXTENSIONS * extend):
        # One huge effect sets the top of the grid, and small real ones may lie below its end.
        overall = norms(errors)
        if overall[-1] >= _STILL_FALLING * overall[:-1].min():
            break
        further = alphas[-1] * np.logspace(-0.1, -3, 30)
        alphas, errors = np.append(alphas, further), np.vstack([errors, errors_at(further)])
    with np.errstate(invalid="ignore", over="ignore"):
        mse = np.square(errors / np.sqrt(weights))
    return Tuning(alphas, mse, float(alphas[np.argmin(norms(errors))]))


def _errors(penalty: Penalty, folds: Summary, alphas: np.ndarray) -> np.ndarray:
    errors = np.zeros((len(alphas), len(folds)))
    with one_blas_thread():
        for fold, others in enumerate(folds.without_each()):
            if folds.count[fold] and others.count:
                errors[:, fold] = penalty.path(others, alphas).residual_norms(folds[fold])
    return errors
