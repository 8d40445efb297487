"""Another pass over the training rows of a fit that is already made."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from operator import add
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from recta.design.matrix import shifted
from recta.errors import RectaError
from recta.model.model import Model
from recta.passes.dataset import Pass
from recta.passes.rows import Rows
from recta.solvers.ols import norms

if TYPE_CHECKING:
    from recta.fitting.fitted import Fitted

T = TypeVar("T")


def over_training_rows(fitted: Fitted, work: Callable[[Rows], T], here: bool = True) -> list[T]:
    """`work` on each batch, in order. It runs `here` once the fit's Dask cluster may have gone."""
    if fitted.kept is None:
        raise RectaError("A saved, updated or merged model has no rows. Fit it again for this.")
    model, dataset = fitted.model, fitted.kept.dataset
    checked = Pass.mapping(partial(_with_residual_norm, model, work), add)
    batches, counts = checked.over(dataset.batches()) if here else dataset.run(checked)
    profile, norm = model.profile, math.hypot(*(norm for _, norm in batches or ()))
    slack = 1e-6 * profile.total_norm(centred=True) + 1e-12 * profile.total_norm(centred=False)
    rows = counts.training - fitted.rows.singletons
    if rows != profile.rows or abs(norm - profile.residual_norm) > slack:
        raise RectaError("The table has changed since the fit. Fit it again for this.")
    return [result for result, _ in batches or ()]


def fitted_and_residuals(fitted: Fitted) -> np.ndarray:
    """(2, training rows), on the scale that was fitted."""
    parts = over_training_rows(fitted, partial(_fitted_and_residuals, fitted.model))
    return np.concatenate(parts, axis=1)


def _fitted_and_residuals(model: Model, rows: Rows) -> np.ndarray:
    assert rows.encoded.target is not None
    residuals = model.line.residuals(rows.encoded)
    return np.array([shifted(rows.encoded.target, 0.0) - residuals, residuals])


def _with_residual_norm(
    model: Model, work: Callable[[Rows], T], rows: Rows
) -> list[tuple[T, float]]:
    residuals = model.line.residuals(rows.encoded) * np.sqrt(rows.repeats * rows.precisions)
    return [(work(rows), float(norms(residuals[None])[0]))]
