"""Charts of what the model misses: predicted against actual, and the four of the residuals."""

from __future__ import annotations

from statistics import NormalDist
from typing import Any

import numpy as np

from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.report.charts import style
from recta.report.charts.panel import ChartOptions, Panel, UnsuitedError
from recta.report.charts.points import Points

#: A row is named if it is among the worst, and misses by more standard deviations than this.
_NOTABLE = 2.0
_ROWS_A_BIN = 40


def predicted(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, target = Points(fitted), style.short(fitted.model.design.target.label, 24)
    residuals = points.evidence.held_out_residuals[points.places]
    if fitted.test:
        title = say("Predictions for the test rows")
        residuals = np.where(points.trains, np.nan, residuals)
    elif fitted.cv:
        title = say("Predictions for held-out rows")
    else:
        title, residuals = say("Predictions for the training rows"), points.figures.residual
    known = np.isfinite(residuals)
    if not known.any():
        raise UnsuitedError("The sample of rows holds none of the test rows.")
    actual = points.figures.actual[known]

    def draw(ax: Any) -> None:
        guesses = actual - residuals[known]
        style.dots(ax, guesses, actual)
        ends = [guesses.min(), guesses.max()]
        ax.plot(ends, ends, **style.guide())
        style.label(
            ax, say("Predicted {target}", target=target), say("Actual {target}", target=target)
        )

    caption = say(
        "Each point is a row. The closer the points lie to the dashed line, the better the model "
        "predicts."
    )
    return [Panel(title, caption, draw, points.note)]


def residuals(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, size = _standardised(fitted)
    y = np.where(points.trains, points.figures.residual, np.nan)

    def draw(ax: Any) -> None:
        ax.axhline(0, **style.guide())
        _against_fitted(ax, fitted, points, y, size, say("Residual"))

    caption = say(
        "The points should form a level band around zero. A curve means that the model lacks a "
        "bend; the orange line, where there are rows enough, follows their median."
    )
    return [Panel(say("Residuals"), caption, draw, points.note)]


def scale_location(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, size = _standardised(fitted)

    def draw(ax: Any) -> None:
        name = say("√|standardised residual|")
        _against_fitted(ax, fitted, points, np.sqrt(np.abs(size)), size, name)

    caption = say(
        "Higher points are larger misses. If they climb or fall from left to right, the errors "
        "are of unequal size, and the intervals mislead."
    )
    return [Panel(say("Scale and location"), caption, draw, points.note)]


def qq(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, size = _standardised(fitted)
    evidence = points.evidence
    # Ranks come from the fair sample, as the extreme rows that were added would fatten the tails.
    fair = np.zeros(len(evidence.rows), bool)
    fair[evidence.typical] = True
    fair &= np.isfinite(evidence.figures.standardised)
    ranks = np.full(len(fair), np.nan)
    ranks[fair] = evidence.figures.standardised[fair].argsort().argsort()
    shares = (ranks[points.places] + 0.5) / fair.sum()
    normal = NormalDist()
    expected = np.array([normal.inv_cdf(p) if p > 0 else np.nan for p in shares.tolist()])

    def draw(ax: Any) -> None:
        style.dots(ax, expected, size)
        ends = [np.nanmin(expected), np.nanmax(expected)]
        ax.plot(ends, ends, **style.guide())
        points.name_notable(ax, expected, size, np.abs(size) / _NOTABLE)
        style.label(ax, say("Expected under a bell curve"), say("Standardised residual"))

    caption = say(
        "Errors that follow a bell curve lie along the dashed line. Ends that peel away mean "
        "more large errors, or fewer, than a bell curve has."
    )
    note = points.note and say("A sample of the {n:,} rows", n=fitted.rows.used)
    return [Panel(say("Normal Q-Q"), caption, draw, note)]


def influence(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    if not fitted.model.estimator.is_projection:
        raise UnsuitedError("Leverage and influence belong to least squares (--method ols).")
    points, size = _standardised(fitted)
    leverage, cooks = points.figures.leverage, points.figures.cooks_distance

    def draw(ax: Any) -> None:
        ax.axhline(0, color=style.RULE, linewidth=0.8)
        style.dots(ax, leverage, size)
        points.name_notable(ax, leverage, size, cooks * fitted.model.n / 4)
        ax.set(xlim=(0, 1.06 * leverage[np.isfinite(size)].max() or 1), ylim=ax.get_ylim())
        h = np.linspace(0, min(ax.get_xlim()[1], 1), 100)[1:]
        reach = np.sqrt(0.5 * fitted.model.solution.df * (1 - h) / h)
        ax.plot(h, reach, h, -reach, **style.guide())
        style.label(ax, say("Leverage"), say("Standardised residual"))

    caption = say(
        "Rows far to the right have unusual predictors, and pull the fit if they also miss. Check "
        "any beyond a dashed curve (Cook's distance 0.5), if one is in sight."
    )
    return [Panel(say("Influence"), caption, draw, points.note)]


def _standardised(fitted: Fitted) -> tuple[Points, np.ndarray]:
    """The points, and the standardised residuals of those that are training rows."""
    points = Points(fitted)
    size = np.where(points.trains, points.figures.standardised, np.nan)
    if not np.isfinite(size).any():
        raise UnsuitedError("The fit passes through every row, so it has no residuals to draw.")
    return points, size


def _against_fitted(
    ax: Any, fitted: Fitted, points: Points, y: np.ndarray, size: np.ndarray, name: str
) -> None:
    x = points.figures.fitted
    style.dots(ax, x, y)
    order = np.argsort(x)
    order = order[(np.isfinite(y) & points.evidence.sample.typical[points.places])[order]]
    if (count := min(len(order) // _ROWS_A_BIN, 8)) >= 3:
        bins = np.array_split(order, count)
        medians = ([np.median(values[rows]) for rows in bins] for values in (x, y))
        ax.plot(*medians, color=style.RED, linewidth=1.6)
    points.name_notable(ax, x, y, np.abs(size) / _NOTABLE)
    target = style.short(fitted.model.design.target.label)
    style.label(ax, say("Fitted {target}", target=target), name)
