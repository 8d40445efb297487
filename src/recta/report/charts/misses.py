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
from recta.report.numbers import level

#: A row is named if it is among the worst, and misses by more standard deviations than this.
_NOTABLE = 2.0
_ROWS_A_BIN, _LEAST_BINS = 40, 3


def predicted(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, target = Points(fitted), style.short(fitted.model.design.target.label, 24)
    residuals = points.evidence.held_out_residuals[points.places]
    if fitted.test:
        title = say("Predictions for the test rows")
        residuals = np.where(points.trains, np.nan, residuals)
    elif fitted.validation and fitted.validation.is_forward:
        title = say("Predictions for later rows")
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
    if share := _share_below(fitted):
        caption = say(
            "Each point is a row. The fit is a quantile, so {share} of the points should lie on or "
            "below the dashed line, all along it.",
            share=share,
        )
    return [Panel(title, caption, draw, points.note)]


def residuals(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, size = _standardised(fitted)
    y = np.where(points.trains, points.figures.residual, np.nan)
    quantile = fitted.model.estimator.predicts_quantile or 0.5

    def draw(ax: Any) -> None:
        ax.axhline(0, **style.guide())
        _against_fitted(ax, fitted, points, y, size, say("Residual"), quantile)

    caption = say(
        "A residual is a row's actual value less the fit. The points should form a level band "
        "around zero; a curve means that the model lacks a bend."
    )
    if share := _share_below(fitted):
        caption = say(
            "A residual is a row's actual value less the fit. From left to right, {share} of the "
            "points should lie at or below zero.",
            share=share,
        )
    if np.isfinite(y).sum() >= _LEAST_BINS * _ROWS_A_BIN:
        caption += " " + say("The orange line follows the points, and should stay near zero.")
    return [Panel(say("Residuals"), caption, draw, points.note)]


def scale_location(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    points, size = _standardised(fitted)

    def draw(ax: Any) -> None:
        name = say("√|standardised residual|")
        _against_fitted(ax, fitted, points, np.sqrt(np.abs(size)), size, name)

    caption = say(
        "Higher points are larger misses. If they climb or fall from left to right, the misses "
        "are of unequal size."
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
    middle, slope = 0.0, 1.0
    if resists := fitted.model.estimator.resists_outliers:  # its line goes through the quartiles
        low, high = np.nanquantile(size, [0.25, 0.75])
        middle, slope = (low + high) / 2, (high - low) / (2 * normal.inv_cdf(0.75))

    def draw(ax: Any) -> None:
        style.dots(ax, expected, size)
        ends = [np.nanmin(expected), np.nanmax(expected)]
        ax.plot(ends, middle + slope * np.array(ends), **style.guide())
        points.name_notable(ax, expected, size, np.abs(size) / _NOTABLE)
        style.label(ax, say("Expected under a bell curve"), say("Standardised residual"))

    caption = say(
        "Misses that follow a bell curve lie along the dashed line. Ends that peel away mean "
        "more large misses, or fewer, than a bell curve has."
    )
    if resists:
        caption += " " + say("This method does not need a bell curve.")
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


def _share_below(fitted: Fitted) -> str | None:
    estimator = fitted.model.estimator
    return level(estimator.predicts_quantile or 0.5) if estimator.is_off_centre else None


def _standardised(fitted: Fitted) -> tuple[Points, np.ndarray]:
    """The points, and the standardised residuals of those that are training rows."""
    points = Points(fitted)
    size = np.where(points.trains, points.figures.standardised, np.nan)
    if not np.isfinite(size).any():
        raise UnsuitedError("The fit passes through every row, so it has no residuals to draw.")
    if fitted.model.estimator.is_off_centre:  # most of its residuals are on one side on purpose
        size = (size - np.nanmean(size)) / (np.nanstd(size) or 1.0)
    return points, size


def _against_fitted(
    ax: Any,
    fitted: Fitted,
    points: Points,
    y: np.ndarray,
    size: np.ndarray,
    name: str,
    quantile: float = 0.5,
) -> None:
    x = points.figures.fitted
    style.dots(ax, x, y)
    order = np.argsort(x)
    order = order[(np.isfinite(y) & points.evidence.sample.typical[points.places])[order]]
    if (count := min(len(order) // _ROWS_A_BIN, 8)) >= _LEAST_BINS:
        bins = np.array_split(order, count)
        middles = [np.median(x[rows]) for rows in bins]
        heights = [np.quantile(y[rows], quantile) for rows in bins]
        ax.plot(middles, heights, color=style.RED, linewidth=1.6)
    points.name_notable(ax, x, y, np.abs(size) / _NOTABLE)
    target = style.short(fitted.model.design.target.label)
    style.label(ax, say("Fitted {target}", target=target), name)
