"""Choosing a penalty's strength by cross-validation, from the summaries of the folds alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recta.core.summary import Summary
from recta.core.threads import one_blas_thread
from recta.solvers.ols import lengths
from recta.solvers.penalised.penalty import Penalty

_MOST_EXTENSIONS = 3
_STILL_FALLING = 0.999


@dataclass(frozen=True, eq=False)
class Tuning:
    alphas: np.ndarray
    mse: np.ndarray  #: (alphas, folds); NaN for an empty fold
    alpha: float  #: the first of those with the least error over all held-out rows


def tune(penalty: Penalty, folds: Summary, alphas: np.ndarray | None = None) -> Tuning:
    """Fit the path without each fold in turn, scaling included, and score it on that fold."""
    extensions = 0
    if alphas is None:
        total = folds.total()
        # Only the elastic net pays for each alpha, with a factorisation.
        coarse = penalty.kind == "elastic-net" and folds.width > 100
        alphas = penalty.grid(total, 30 if coarse else 100)
        extensions = _MOST_EXTENSIONS if total.count > total.width else 0
    alphas = np.asarray(alphas, float)
    errors = _errors(penalty, folds, alphas)
    for _ in range(extensions):
        # One huge effect sets the top of the grid, and small real ones may lie below its end.
        overall = lengths(errors)
        if overall[-1] >= _STILL_FALLING * overall[:-1].min():
            break
        further = alphas[-1] * np.logspace(-0.1, -3, 30)
        alphas, errors = (
            np.append(alphas, further),
            np.vstack([errors, _errors(penalty, folds, further)]),
        )
    with np.errstate(invalid="ignore", over="ignore"):
        mse = np.square(errors / np.sqrt(folds.products.high[:, 0, 0]))
    return Tuning(alphas, mse, float(alphas[np.argmin(lengths(errors))]))


def _errors(penalty: Penalty, folds: Summary, alphas: np.ndarray) -> np.ndarray:
    errors = np.zeros((len(alphas), len(folds)))
    with one_blas_thread():
        for fold, others in enumerate(folds.without_each()):
            if folds.count[fold] and others.count:
                errors[:, fold] = penalty.path(others, alphas).residual_lengths(folds[fold])
    return errors
