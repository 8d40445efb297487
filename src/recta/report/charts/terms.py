"""Charts with a row for each term or column: coefficients, importance and correlations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.colors import LinearSegmentedColormap

from recta.core.distributions import t_critical
from recta.fitting.describe import Described
from recta.fitting.fitted import Fitted
from recta.inference.typical_effects import typical_contrasts
from recta.messages import say
from recta.report.charts import style
from recta.report.charts.panel import ChartOptions, Panel, UnsuitedError, height_for
from recta.report.charts.points import points_if_any
from recta.report.numbers import fixed, level, percent
from recta.solvers.ols import norms

MOST_BARS = 12
MOST_CORRELATED = 11


def coefficients(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model = fitted.model
    terms, columns = model.design.terms, model.layout.columns
    values = _typical_effects(fitted)
    deviations = model.profile.sd[:-1]
    known = np.flatnonzero(np.isfinite(values[:, 0]))
    if not len(known):
        raise UnsuitedError("The model has no slopes to draw.")
    shown = _leading(fitted, known, np.abs(values[:, 0] * deviations))
    values *= np.where([bool(terms[c.term].numbers) for c in columns], deviations, 1.0)[:, None]
    shown.sort(key=lambda j: -abs(values[j, 0]))
    estimate, low, high = values[shown].T

    def draw(ax: Any) -> None:
        rows = np.arange(len(shown))
        ax.axvline(0, **style.guide())
        ax.hlines(rows, low, high, color=style.BLUE, linewidth=1.6)
        ax.plot(estimate, rows, "o", color=style.BLUE, markersize=5)
        style.name_rows(ax, [columns[j].name for j in shown])
        style.label(
            ax, say("Change in {target}", target=style.short(model.design.target.label, 20))
        )

    caption = say(
        "Each dot is the change that goes with one standard deviation of a number, or with a level "
        "against the base level."
    )
    if is_compound := not all(terms[i].is_simple for i in model.layout.terms):
        caption += " " + say(
            "Where that change depends on other columns, the dot is its average: over all the "
            "levels of a category, and at the mean of a number."
        )
    if np.isfinite(low).any():
        caption += " " + say(
            "A bar is its {level} interval; if it crosses zero, the sign is in doubt.",
            level=level(model.options.level),
        )
    note = None
    if len(shown) < len(known):
        note = say("{shown} of {n:,}, from the leading terms", shown=len(shown), n=len(known))
    title = say("Effects on average") if is_compound else say("Coefficients on a common scale")
    return [Panel(title, caption, draw, note, height_for(len(shown)))]


def _typical_effects(fitted: Fitted) -> np.ndarray:
    """(columns, 3): each effect and the ends of its interval. NaN for those that are not drawn."""
    model, first = fitted.model, int(fitted.model.design.intercept)
    found = fitted.trusted_coefficients[first:]
    own = np.array([[c.estimate, c.conf_low, c.conf_high] for c in found], float).reshape(-1, 3)
    values, covariance = np.full(own.shape, np.nan), fitted.robust or model.covariance
    for j, contrast in typical_contrasts(model).items():
        used = np.flatnonzero(contrast)
        if len(used) == 1:
            values[j] = own[j]
            continue
        reach = np.nan
        if covariance and covariance.is_complete and np.isfinite(own[used]).all():
            error = norms((contrast @ covariance.dense_root[first:])[None])[0]
            reach = t_critical(model.options.level, covariance.df) * error
        values[j] = contrast[used] @ own[used, 0] + np.array([0.0, -reach, reach])
    return values


def _leading(fitted: Fitted, known: np.ndarray, sizes: np.ndarray) -> list[int]:
    """Each important term's largest column comes before any term's second largest."""
    layout, taken, order = fitted.model.layout, Counter[int](), {}
    rank = {found.terms[0]: at for at, found in enumerate(fitted.importances)}
    for j in sorted(known.tolist(), key=lambda j: -sizes[j]):
        term = layout.columns[j].term
        order[j] = (not sizes[j], taken[term], rank.get(layout.design.terms[term].label, len(rank)))
        taken[term] += 1
    return sorted(order, key=order.__getitem__)[:MOST_BARS]


def importance(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    shown = fitted.importances[:MOST_BARS]
    if len(shown) < 2:
        raise UnsuitedError("Importance needs two or more terms that explain something.")

    def draw(ax: Any) -> None:
        thickness = min(0.15 * len(shown), 0.66)
        bars = ax.barh(range(len(shown)), [f.share for f in shown], thickness, color=style.BLUE)
        shares = [percent(found.share) for found in shown]
        ax.bar_label(bars, shares, padding=3, fontsize=style.SMALL, color=style.INK)
        style.name_rows(ax, [_group_name(found.terms) for found in shown])
        ax.set(xticks=[], xlim=(0, 1.2 * shown[0].share))
        ax.spines["bottom"].set_visible(False)
        style.label(ax, say("Share of what is explained"))

    caption = say(
        "The longer the bar, the more of the predictions' variation goes with that term. That is "
        "association, not cause."
    )
    note = None
    if len(shown) < len(fitted.importances):
        note = say("The {shown} largest of {n:,}", shown=len(shown), n=len(fitted.importances))
    return [Panel(say("What matters most"), caption, draw, note, height_for(len(shown)))]


def correlations(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    model = fitted.model
    has_basis = any(one.learns_from or one.is_penalised for one in model.design.transforms)
    points, note = points_if_any(fitted) if has_basis else (None, None)
    if points:  # the pieces of a curve mean nothing apart, so its column stands for them
        names = list(model.design.numeric_predictors)
        values = np.ma.masked_invalid([*map(points.numbers, names), points.figures.actual])
        matrix = np.ma.corrcoef(values[:, points.trains]).filled(np.nan) if names else np.eye(1)
        panel = _heat_map([*names, model.design.target.label], matrix, len(names))
        return [replace(panel, note=panel.note or note)]
    if model.sums is None:
        raise UnsuitedError("This chart needs the model's sums, which are in its companion file.")
    places = [j for j, column in enumerate(model.layout.columns) if not column.levels]
    names = [*(model.layout.columns[j].name for j in places), model.design.target.label]
    matrix = model.sums.summary.select([*places, model.layout.width]).correlation()
    return [_heat_map(names, matrix, len(places))]


def described_correlations(described: Described) -> list[Panel]:
    target = described.numeric.index(described.target) if described.target else None
    return [_heat_map(described.numeric, described.correlations, target)]


def _heat_map(names: Sequence[str], matrix: np.ndarray, target: int | None) -> Panel:
    """The lower triangle. Of many columns, those closest to the target, or to any other."""
    if len(names) < 2:
        raise UnsuitedError("Correlations need two or more numeric columns.")
    sizes = np.abs(np.nan_to_num(matrix)) * (1 - np.eye(len(names)))
    strength = (
        sizes.max(axis=0) if target is None else sizes[target] + 2 * np.eye(len(names))[target]
    )
    kept = np.argsort(-strength, kind="stable")[:MOST_CORRELATED].tolist()
    kept.sort(key=lambda j: (j == target, j))
    count = len(kept) - 1
    cells = np.where(np.tri(count, dtype=bool), matrix[np.ix_(kept[1:], kept[:-1])], np.nan)
    across = [style.short(names[j], 16) for j in kept[:-1]]
    longest = max(map(len, across))
    is_slanted = longest * count > 42

    def draw(ax: Any) -> None:
        colours = LinearSegmentedColormap.from_list("", [style.RED, "#f6f6f6", style.BLUE])
        edges = np.arange(count + 1) - 0.5
        ax.grid(False)
        ax.pcolormesh(edges, edges, cells, cmap=colours, vmin=-1, vmax=1, edgecolor="white", lw=1)
        for row, column in np.argwhere(np.isfinite(cells)).tolist():
            r = cells[row, column]
            text = fixed(r, 2).replace("-", "−")
            ax.text(
                column,
                row,
                text.replace("0", "", 1) if count > 7 and abs(r) < 0.995 else text,
                ha="center",
                va="center",
                fontsize=style.SMALL - 1.5 * (count > 7),
                color="white" if abs(r) > 0.8 else style.INK,
                in_layout=False,
            )
        style.name_rows(ax, [style.short(names[j], 16) for j in kept[1:]])
        style.name_ticks(ax.xaxis, across)
        ax.tick_params(axis="x", labelcolor=style.INK)
        for text in ax.get_xticklabels() if is_slanted else ():
            text.set(rotation=40, ha="right", rotation_mode="anchor")
        ax.spines[:].set_visible(False)

    caption = say(
        "Blue pairs rise together and orange pairs move apart; 1 and −1 are perfect. Predictors "
        "that are strongly correlated are hard to tell apart."
    )
    note = None
    if len(kept) < len(names):
        note = say("The {shown} most correlated of {n:,} columns", shown=len(kept), n=len(names))
    height = height_for(count) + 0.04 * longest * is_slanted
    return Panel(say("Correlations"), caption, draw, note, height)


def _group_name(terms: list[str]) -> str:
    if len(terms) == 1 or len(" & ".join(terms)) <= 24:
        return " & ".join(terms)
    return say("{term} & {n:,} more", term=style.short(terms[0], 14), n=len(terms) - 1)
