"""Choosing a penalty's strength by cross-validation, from the summaries of the folds alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from recta.core.ols import lengths
from recta.core.penalty import Penalty
from recta.core.summary import Summary
from recta.core.threads import one_blas_thread


@dataclass(frozen=True, eq=False)
class Tuning:
    alphas: np.ndarray
    mse: np.ndarray  #: (alphas, folds); NaN for an empty fold
    alpha: float  #: the first of those with the least error over all held-out rows


def tune(penalty: Penalty, folds: Summary, alphas: np.ndarray | None = None) -> Tuning:
    """Fit the path without each fold in turn, scaling included, and score it on that fold."""
    if alphas is None:
        # Only the elastic net pays for each alpha, with a factorisation.
        coarse = penalty.kind == "elastic-net" and folds.width > 100
        alphas = penalty.grid(folds.total(), 30 if coarse else 100)
    alphas = np.asarray(alphas, float)
    errors = np.zeros((len(alphas), len(folds)))
    with one_blas_thread():
        for fold, others in enumerate(folds.without_each()):
            if folds.count[fold] and others.count:
                errors[:, fold] = penalty.path(others, alphas).residual_lengths(folds[fold])
    with np.errstate(invalid="ignore", over="ignore"):
        mse = np.square(errors / np.sqrt(folds.products.high[:, 0, 0]))
    return Tuning(alphas, mse, float(alphas[np.argmin(lengths(errors))]))
