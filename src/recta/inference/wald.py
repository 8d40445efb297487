"""Wald's F test of some combinations of the coefficients."""

from __future__ import annotations

import math

import numpy as np

from recta.model.model import Model
from recta.solvers.ols import norms
from recta.vcov.covariance import CLASSICAL, Covariance

#: A robust test of more combinations than this rejects far too often to be of use.
MOST_ROBUST_DF = 1_000


def zero_f(model: Model, covariance: Covariance | None, places: np.ndarray) -> float:
    """The F of the coefficients at `places` all being zero."""
    if covariance and covariance.kind != CLASSICAL and len(places) > MOST_ROBUST_DF:
        return math.nan
    tested = np.zeros((len(places), len(model.estimates)))
    tested[np.arange(len(places)), places] = 1.0
    return wald_f(model, covariance, tested)


def wald_f(
    model: Model,
    covariance: Covariance | None,
    tested: np.ndarray,
    given: np.ndarray | None = None,
    values: np.ndarray | float = 0.0,
) -> float:
    """The F of the `tested` combinations against `values`, beyond what the `given` ones explain."""
    contrasts = tested if given is None else np.concatenate([given, tested])
    if not (len(tested) and model.residual_sd > 0 and covariance and covariance.is_complete):
        return math.nan
    if contrasts[:, list(covariance.unsupported)].any():
        return math.nan
    # With few clusters the covariance is singular, and cannot test much at once.
    singular = 0.0 if covariance.kind == CLASSICAL else 1e-7
    gaps = contrasts @ np.nan_to_num(model.estimates) - values
    used = np.flatnonzero(contrasts.any(axis=0))
    root = contrasts[:, used] @ covariance.root_of(used)
    return wald_norm(gaps, root, len(tested), singular) ** 2 / len(tested)


def wald_norm(values: np.ndarray, root: np.ndarray, tested: int, singular: float = 0.0) -> float:
    """The norm of the last `tested` values, once that root's covariance is taken out of all."""
    size = norms(root)
    if not size.all() or root.shape[1] < len(root):
        return math.nan
    upper = np.asarray(np.linalg.qr((root / size[:, None]).T, mode="r"))
    if np.abs(upper.diagonal()).min() <= singular:
        return math.nan
    return float(norms(np.linalg.solve(upper.T, values / size)[None, -tested:])[0])
