"""Three answers to one scatter: least squares, least absolute deviations and Deming's line."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from recta.design.matrix import shifted
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.model.evidence import Evidence
from recta.report.charts import style
from recta.report.charts.panel import HEIGHT, ChartOptions, Panel, UnsuitedError
from recta.report.charts.points import Points
from recta.solvers.deming import Deming
from recta.solvers.solution import Solution


def lines(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model, layout = fitted.model, fitted.model.layout
    if layout.width != 1 or layout.columns[0].levels or not model.profile.spread[0]:
        raise UnsuitedError("The three lines need one numeric term that varies, as in y ~ x.")
    points, term = Points(fitted), layout.columns[0].term
    x = shifted(points.evidence.rows.encoded.dense[layout.columns[0].part], 0.0)
    ratio = getattr(model.estimator, "ratio", 1.0)
    solutions = {
        say("Least squares"): model.least_squares.solution(),
        say("Least absolute deviations"): _median_line(points.evidence, x),
    }
    with suppress(RectaError):  # Deming's line may be vertical
        found = Deming(
            model.least_squares.summary, ratio, intercept=model.design.intercept
        ).solution
        solutions[say("Deming, ratio {ratio}", ratio=ratio)] = found

    if is_apart := not any(_are_alike(model.solution, line) for line in solutions.values()):
        solutions[say("This fit")] = model.solution

    def draw(ax: Any) -> None:
        shown = points.trains
        style.dots(ax, x[points.places][shown], points.figures.actual[shown], colour=style.MUTED)
        ends = np.array([model.profile.minimum[0], model.profile.maximum[0]])
        entries = {}
        for at, (name, line) in enumerate(solutions.items()):
            y = line.at_origin + (ends - line.origin) * line.slopes
            look = {"color": style.COLOURS[at], "linestyle": style.DASHES[at], "linewidth": 1.7}
            entries[ax.plot(ends, y, **look)[0]] = name
        style.label(ax, *map(style.short, (layout.columns[0].name, model.design.target.label)))
        column = model.design.terms[term].factors[0].column
        if column and model.design.formats[column].kind == "date":
            style.date_ticks(ax.xaxis, *ends)
        style.legend(ax, entries)

    caption = say(
        "Least squares weighs large misses most, least absolute deviations resists outliers, and "
        "Deming allows for error in both columns. If they agree, the choice matters little."
    )
    if model.estimator.is_off_centre:
        caption += " " + say("Those three follow the middle of the rows, and this fit a quantile.")
    title = say("This fit and three others") if is_apart else say("Three ways to fit the line")
    return [Panel(title, caption, draw, points.note, HEIGHT + 0.3)]


def _are_alike(first: Solution, second: Solution) -> bool:
    ours, theirs = (np.append(line.intercept, line.slopes) for line in (first, second))
    return bool(np.allclose(ours, theirs, rtol=1e-9, atol=0))


def _median_line(evidence: Evidence, x: np.ndarray) -> Solution:
    """The model's own line if it is that one, and otherwise that of the fair sample."""
    from recta.solvers.quantile.regression import fit_quantile

    model, rows, weights = evidence.model, evidence.typical, evidence.rows.weights
    if model.estimator.predicts_quantile == 0.5:
        return model.solution
    return fit_quantile(
        x[rows, None],
        evidence.figures.actual[rows],
        None if weights is None else weights[rows],
        intercept=model.design.intercept,
    ).solution
