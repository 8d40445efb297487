"""Each curve of a model with its band, and each pair as a map."""

from __future__ import annotations

import math
from datetime import date, timedelta
from functools import partial
from typing import Any

import numpy as np

from recta.design.calendar import DAYS_A_YEAR
from recta.fitting.fitted import Fitted
from recta.inference.shapes import Shape, Sweep, shapes
from recta.messages import say
from recta.model.model import Model
from recta.model.notes import shown_value
from recta.report.charts import style
from recta.report.charts.panel import HEIGHT, ChartOptions, Panel, UnsuitedError, height_for
from recta.report.numbers import figure, level

_MOST_LEVELS, _MOST_TICKS = 31, 8


def curves(fitted: Fitted, request: ChartOptions) -> list[Panel]:
    """From the largest share of what the model explains down."""
    model = fitted.model
    rank = {term: at for at, found in enumerate(fitted.importances) for term in found.terms}
    found = sorted(shapes(model), key=lambda shape: rank.get(shape.label, len(rank)))
    if not found:
        raise UnsuitedError("This model has no curve, season or pair to draw.")
    return [(_map if len(one.sweeps) > 1 else _curve)(model, one) for one in found[: request.room]]


def _curve(model: Model, shape: Shape) -> Panel:
    (sweep,), target = shape.sweeps, model.design.target.label
    names = {"column": sweep.name, "target": target}
    caption = [say("How much {column!r} adds to {target!r}, other things being equal.", **names)]
    if shape.reach is not None:
        share = level(model.options.level)
        caption.append(say("The shading is a {level} confidence band.", level=share))
    title = say("What {column} adds", column=style.short(sweep.name))
    if sweep.period:
        title = say("The cycle of {column}", column=style.short(sweep.name))
    if isinstance(sweep.points, np.ndarray):
        return Panel(title, " ".join(caption), partial(_draw_curve, model, shape))
    shown = _shown_levels(sweep, np.abs(shape.heights))
    if sweep.column and model.design.formats[sweep.column].kind != "number":
        shown = shown[np.argsort(-shape.heights[shown])]
    draw = partial(_draw_levels, model, shape, shown)
    return Panel(title, " ".join(caption), draw, _omission([sweep]), height_for(len(shown)))


def _draw_curve(model: Model, shape: Shape, ax: Any) -> None:
    (sweep,), x = shape.sweeps, np.array(shape.sweeps[0].points)
    ax.axhline(0, **style.guide())
    if shape.reach is not None:
        low, high = shape.heights - shape.reach, shape.heights + shape.reach
        style.band(ax, x, low, high, color=style.SKY, alpha=0.35)
    ax.plot(x, shape.heights, color=style.BLUE, linewidth=2)
    name = style.short(sweep.name)
    if sweep.period == DAYS_A_YEAR:
        months = range(1, 13)
        starts = [(date(1970, month, 1) - date(1970, 1, 1)) / timedelta(1) for month in months]
        style.name_ticks(ax.xaxis, list(map(str, months)), starts)
        name = say("Month")
    elif sweep.period:
        name = say("{column}, within its cycle", column=name)
    elif _is_date(model, sweep):
        style.date_ticks(ax.xaxis, x[0], x[-1])
    style.label(ax, name, _added(model))


def _draw_levels(model: Model, shape: Shape, shown: np.ndarray, ax: Any) -> None:
    heights, places = shape.heights[shown], np.arange(len(shown))
    ax.axvline(0, **style.guide())
    if shape.reach is not None:
        reach = shape.reach[shown]
        ax.hlines(
            places, heights - reach, heights + reach, color=style.SKY, alpha=0.45, linewidth=6
        )
    ax.plot(heights, places, "o", color=style.BLUE, markersize=4)
    style.name_rows(ax, [shape.sweeps[0].points[at] for at in shown])
    style.label(ax, _added(model))


def _map(model: Model, shape: Shape) -> Panel:
    a, b = (sweep.name for sweep in shape.sweeps)
    caption = say(
        "What {a!r} and {b!r} add to {target!r} together, beyond any term that each has alone. "
        "Red is more and blue is less. A grey cell had no training row near it.",
        a=a,
        b=b,
        target=model.design.target.label,
    )
    title = say("{a} and {b} together", a=style.short(a, 20), b=style.short(b, 20))
    shown = [
        _shown_levels(sweep, np.nan_to_num(np.abs(shape.heights)).max(axis=1 - at))
        for at, sweep in enumerate(shape.sweeps)
    ]
    rows = 0 if isinstance(shape.sweeps[1].points, np.ndarray) else len(shown[1])
    draw = partial(_draw_map, model, shape, shown)
    return Panel(title, caption, draw, _omission(shape.sweeps), max(HEIGHT, height_for(rows)))


def _draw_map(model: Model, shape: Shape, shown: list[np.ndarray], ax: Any) -> None:
    heights = shape.heights[np.ix_(*shown)].T
    size = float(np.nan_to_num(np.abs(heights)).max()) or 1.0
    ax.grid(False)
    ax.set_facecolor(style.RULE)
    image = ax.pcolormesh(
        *map(np.arange, heights.shape[::-1]), heights, cmap="RdBu_r", vmin=-size, vmax=size
    )
    for axis, sweep, places in zip((ax.xaxis, ax.yaxis), shape.sweeps, shown, strict=True):
        is_listed = axis is ax.yaxis and not isinstance(sweep.points, np.ndarray)
        step = 1 if is_listed else math.ceil(len(places) / _MOST_TICKS)
        names = [_point_name(model, sweep, at) for at in places[::step]]
        style.name_ticks(axis, names, range(0, len(places), step))
        if axis is ax.xaxis and sum(map(len, names)) > 30:
            ax.tick_params(axis="x", labelrotation=45)
    bar = ax.figure.colorbar(image, ax=ax, ticks=[-size, 0, size], fraction=0.05, pad=0.03)
    bar.ax.set_yticklabels([figure(value, 2) for value in (-size, 0, size)])
    bar.ax.tick_params(labelsize=style.SMALL, labelcolor=style.MUTED, length=0)
    bar.outline.set_visible(False)
    style.label(ax, *(style.short(sweep.name) for sweep in shape.sweeps))


def _point_name(model: Model, sweep: Sweep, at: int) -> str:
    if isinstance(point := sweep.points[at], str):
        return style.short(point, 16)
    if sweep.column and _is_date(model, sweep):
        day = str(shown_value(point, model.design.formats[sweep.column]))
        return day[5:10] if sweep.period else day[:10]
    return figure(point, 4, grouped=False)


def _is_date(model: Model, sweep: Sweep) -> bool:
    return sweep.column is not None and model.design.formats[sweep.column].kind == "date"


def _shown_levels(sweep: Sweep, sizes: np.ndarray) -> np.ndarray:
    most = len(sizes) if isinstance(sweep.points, np.ndarray) else _MOST_LEVELS
    return np.sort(np.argsort(-sizes, kind="stable")[:most])


def _omission(sweeps: list[Sweep]) -> str | None:
    most = max(len(one.points) * isinstance(one.points, list) for one in sweeps)
    if most <= _MOST_LEVELS:
        return None
    return say("The {shown} largest effects of {n:,} levels", shown=_MOST_LEVELS, n=most)


def _added(model: Model) -> str:
    return say("Added to {target}", target=style.short(model.design.target.label))
