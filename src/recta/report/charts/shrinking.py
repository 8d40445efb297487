"""Charts of a penalty: the coefficients as it grows, and the held-out error that chose it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from recta.fitting.fitted import Fitted
from recta.messages import number, say
from recta.model.model import Model
from recta.report.charts import style
from recta.report.charts.panel import HEIGHT, ChartOptions, Panel, UnsuitedError
from recta.solvers.ols import norms

_MOST_PATHS = 40


def path(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model = _penalised(fitted)
    tuning, spread = model.estimate.tuning, model.profile.spread
    if (found := fitted.slopes_along(tuning.alphas if tuning else None)) is None:
        raise UnsuitedError("This chart needs the model's sums, which are in its companion file.")
    alphas, slopes = found[0], found[1] * spread[:-1] / spread[-1]
    chosen = np.abs(model.solution.slopes * spread[:-1])
    order = np.lexsort([-np.abs(slopes).max(axis=0), -chosen])[:_MOST_PATHS].tolist()

    def draw(ax: Any) -> None:
        x, entries = np.log10(alphas), {}
        for j, colour, dashes in zip(order, style.COLOURS, style.DASHES, strict=False):
            drawn = ax.plot(x, slopes[:, j], color=colour, linestyle=dashes, linewidth=1.6)[0]
            entries[drawn] = style.short(model.layout.columns[j].name, 20)
        if others := order[len(entries) :]:
            ax.plot(x, slopes[:, others], color=style.RULE, linewidth=0.7, zorder=1.8)
        _along_alpha(ax, model, say("Standardised coefficient"))
        style.legend(ax, entries)

    caption = say(
        "Each line is a coefficient, which shrinks towards zero as the penalty grows. The upright "
        "dashed line is the penalty of this fit."
    )
    note = None
    if len(order) < model.layout.width:
        note = say("The {shown} largest of {n:,}", shown=len(order), n=model.layout.width)
    return [Panel(say("The path of the penalty"), caption, draw, note, HEIGHT + 0.4)]


def validation(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model = _penalised(fitted)
    if (tuning := model.estimate.tuning) is None:
        raise UnsuitedError(
            "There is a validation curve only while cross-validation chooses the penalty. "
            "Fit again without --alpha."
        )
    errors = np.sqrt(tuning.mse[:, np.isfinite(tuning.mse).all(axis=0)])
    if (folds := errors.shape[1]) < 2:
        raise UnsuitedError("The squared errors are too large to draw. Rescale the target.")
    rmse = norms(errors) / math.sqrt(folds)
    doubt = norms(errors - errors.mean(axis=1, keepdims=True)) / math.sqrt(folds * (folds - 1))

    def draw(ax: Any) -> None:
        x = np.log10(tuning.alphas)
        style.band(ax, x, rmse - doubt, rmse + doubt, color=style.BLUE, alpha=0.15)
        ax.plot(x, rmse, color=style.BLUE, linewidth=1.7)
        _along_alpha(ax, model, say("Held-out RMSE"))

    caption = say(
        "The error on held-out rows at each penalty, with one standard error either side. The "
        "dashed line is the penalty that was chosen, where the error is least."
    )
    return [Panel(say("Choosing the penalty"), caption, draw, height=HEIGHT + 0.4)]


def _penalised(fitted: Fitted) -> Model:
    model = fitted.model
    if not model.estimator.is_penalised or model.estimator.penalises_terms:
        raise UnsuitedError(
            "This chart needs a penalty: --method ridge, lasso, elastic-net or lars."
        )
    if not (model.layout.width and model.profile.spread[-1]):
        raise UnsuitedError("The model has no slopes to draw.")
    return model


def _along_alpha(ax: Any, model: Model, name: str) -> None:
    """x is the logarithm of alpha, which labels it."""
    if model.estimate.alpha:
        ax.axvline(math.log10(model.estimate.alpha), **style.guide())
    low, high = ax.get_xlim()
    powers = [k for k in MaxNLocator(6, integer=True).tick_values(low, high) if low <= k <= high]
    style.name_ticks(ax.xaxis, [number(float(10.0**k), ",g") for k in powers], powers)
    style.label(ax, say("Penalty (alpha)"), name)
