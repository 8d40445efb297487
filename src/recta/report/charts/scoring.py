"""Charts of a model's score on new rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from recta.fitting.scoring.score import Scored
from recta.messages import say
from recta.report.charts import style
from recta.report.charts.panel import Panel

_STRETCHES, _LEAST_IN_A_STRETCH = 20, 10


def panels(scored: Scored) -> list[Panel]:
    if not scored.n:
        return []
    row, actual, prediction, outside = (
        scored.sample[name].to_numpy() for name in ("row", "actual", "prediction", "outside")
    )
    target = style.short(scored.fitted.model.target_scale.label, 24)
    note = None
    if len(row) < scored.n:
        note = say("A sample of {shown:,} of the {n:,} rows", shown=len(row), n=scored.n)

    def scatter(ax: Any, x: np.ndarray, y: np.ndarray) -> None:
        style.dots(ax, x[~outside], y[~outside], crowd=len(x))
        style.dots(ax, x[outside], y[outside], colour=style.RED, shape="^", crowd=len(x))

    def against_actual(ax: Any) -> None:
        scatter(ax, prediction, actual)
        ends = [prediction.min(), prediction.max()]
        ax.plot(ends, ends, **style.guide())
        style.label(
            ax, say("Predicted {target}", target=target), say("Actual {target}", target=target)
        )

    def in_order(ax: Any) -> None:
        errors = prediction - actual
        scatter(ax, row + 1, errors)
        ax.axhline(0, **style.guide())
        if (count := min(len(row) // _LEAST_IN_A_STRETCH, _STRETCHES)) > 1:
            x, y = ([part.mean() for part in np.array_split(of, count)] for of in (row + 1, errors))
            ax.plot(x, y, color=style.INK, linewidth=1.5)
        style.label(ax, say("Row"), say("Prediction minus actual"))

    first = say(
        "The points should lie along the dashed line. Orange triangles fell outside their interval."
    )
    second = say(
        "The errors should stay level around zero. If the rows are in order of time, a step or a "
        "slope shows when things changed."
    )
    return [
        Panel(say("Predictions for the new rows"), first, against_actual, note),
        Panel(say("Errors from the first row to the last"), second, in_order, note),
    ]
