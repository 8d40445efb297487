"""The chart of a series' history and its forecast."""

from __future__ import annotations

from typing import Any

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.arithmetic import numbers
from recta.design.encoding import Encoder
from recta.design.levels import level_codes
from recta.fitting.forecasting.forecast import Forecast
from recta.messages import say
from recta.report.charts import style
from recta.report.charts.panel import Panel
from recta.report.numbers import level

_MOST_SERIES = 9
#: Older history would squeeze the forecast into a sliver. It is cut to so many times its length.
_MOST_HISTORY, _LEAST_HISTORY = 20, 200


def panels(forecast: Forecast, history: pl.DataFrame | None) -> list[Panel]:
    """`history` has the time and the target. Without it, the past is the model's own line."""
    by = forecast.timeline.by
    if (
        by is None
        or (levels := unnamed(forecast.inputs[by]).unique(maintain_order=True)).len() == 1
    ):
        name = None if by is None else str(forecast.inputs[by].cast(pl.String)[0])
        return [_panel(forecast, history, name, None)]
    note = None
    if len(levels) > _MOST_SERIES:
        note = say("The first {shown} of {n:,} series", shown=_MOST_SERIES, n=len(levels))
    names = levels.cast(pl.String)[:_MOST_SERIES]
    return [_panel(forecast, history, name, None if at else note) for at, name in enumerate(names)]


def _panel(
    forecast: Forecast, history: pl.DataFrame | None, name: str | None, note: str | None
) -> Panel:
    model, timeline = forecast.fitted.model, forecast.timeline
    target, rows = (
        style.short(model.target_scale.label, 24),
        _of(forecast.inputs, timeline.by, name),
    )
    inputs, results = forecast.inputs[rows], forecast.results[rows]
    future = inputs[timeline.column].to_numpy()
    if history is None:
        past, values, legend = *_modelled_past(forecast, inputs), say("The model, in the past")
    else:
        history = history[_of(history, timeline.by, name)].sort(timeline.column)
        past, legend = numbers(history[timeline.column]).astype(float), say("History")
        values = Encoder(history).evaluate(model.target_scale.own).astype(float)
    step = (future[-1] - timeline.last) / len(future)
    shown = past >= timeline.last - step * max(_MOST_HISTORY * len(future), _LEAST_HISTORY)
    past, values = past[shown], values[shown]

    def draw(ax: Any) -> None:
        middle, lower, upper = (results[one].to_numpy() for one in ("prediction", "lower", "upper"))
        look = {"color": style.INK} if history is not None else {"color": style.MUTED, "ls": "--"}
        marker = "o" if len(future) <= 12 else ""
        entries = {
            ax.plot(past, values, linewidth=1.1, **look)[0]: legend,
            ax.plot(future, middle, color=style.BLUE, marker=marker, ms=3)[0]: say("Forecast"),
        }
        if np.isfinite(lower).any():
            x = future if len(future) > 1 else future + step * np.array([-0.3, 0.3])
            band = style.band(ax, x, lower, upper, color=style.SKY, alpha=0.35)
            entries[band] = say("{level} interval", level=level(forecast.predictor.level))
        if timeline.is_date:
            style.date_ticks(ax.xaxis, min(past, default=future[0]), future[-1])
        style.label(ax, style.short(timeline.column), target)
        style.legend(ax, entries)

    title = say("Forecast of {target}", target=target) if name is None else style.short(name)
    return Panel(title, "", draw, note)


def _of(frame: pl.DataFrame, by: str | None, name: str | None) -> np.ndarray:
    """The rows of one level's series."""
    if by is None or by not in frame.columns:
        return np.arange(len(frame))
    codes, names = level_codes(frame[by])
    return np.flatnonzero(np.array([one == name for one in names], bool)[codes])


def _modelled_past(forecast: Forecast, inputs: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """At the other predictors' first future values."""
    timeline = forecast.timeline
    assert timeline.cadence is not None
    first, last = forecast.fitted.model.profile.ranges.get(timeline.column, [timeline.last] * 2)
    step = np.ptp(timeline.cadence.following(last, 21)) / 20
    count = int(min((last - first) / step, max(_MOST_HISTORY * len(inputs), _LEAST_HISTORY))) + 1
    start = first if count * step > last - first else last - count * step
    past = np.append(start, timeline.cadence.following(start, count))
    past = past[past <= last]
    cases = inputs[[0] * len(past)].with_columns(pl.Series(timeline.column, past))
    return past, forecast.predictor.on(cases)["prediction"].to_numpy()
