"""The next periods of a series, with their predictions."""

from __future__ import annotations

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from recta.data.infer.dates import in_calendar_order
from recta.design import calendar
from recta.design.levels import MISSING_LEVEL
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.fitting.forecasting.timeline import Timeline, clock_times
from recta.model import notes
from recta.model.prediction import Predictor
from recta.model.residuals import beside
from recta.structs import struct

_LAST_DAY = 2_932_896  # 9999-12-31
_MOST_ROWS = 5_000_000


@struct(eq=False)
class Forecast:
    fitted: Fitted
    timeline: Timeline
    predictor: Predictor
    #: The model's columns, with a date as days since 1970, and then the results for those rows.
    inputs: pl.DataFrame
    results: pl.DataFrame

    def table(self) -> pl.DataFrame:
        name = self.timeline.column
        times, form = self.inputs[name].to_numpy(), self.fitted.model.design.formats.get(name)
        if self.timeline.is_date:
            clock = clock_times(times, form.time_zone) if form and form.time_zone else times
            column = pl.Series(name, np.round(clock * 86_400e3).astype("datetime64[ms]"))
            column = column.cast(pl.Datetime("us") if (clock % 1).any() else pl.Date)
        else:
            column = pl.Series(name, times.round(10))
            column = column if (times % 1).any() else column.cast(pl.Int64)
        return beside(pl.DataFrame(), self.inputs.with_columns(column), self.results)


def timeline_of(fitted: Fitted) -> Timeline:
    if (timeline := fitted.timeline) is None:
        raise RectaError(
            "--horizon needs a model of a series. Fit it with a date among its predictors, or "
            "with --time COLUMN."
        )
    if timeline.cadence is None:
        raise RectaError(
            "The values of {column!r} are not evenly spaced, so there is no telling which come "
            "next. Name them in a table, or with --at.",
            column=timeline.column,
        )
    return timeline


def forecast(fitted: Fitted, predictor: Predictor, horizon: int, given: pl.DataFrame) -> Forecast:
    """`given` has the other predictors: one row for all the periods, or one for each."""
    model, timeline = fitted.model, timeline_of(fitted)
    name = timeline.column
    if name in given.columns:
        raise RectaError(
            "--horizon chooses the values of {column!r}, so do not give it.", column=name
        )
    by = None if timeline.by in given.columns else timeline.by
    if unknown := [n for n in model.layout.predictors if n not in (name, by, *given.columns)]:
        raise RectaError(
            "The future of {columns!r} is unknown. Give it as in --at {first}=VALUE, once for all "
            "the periods or once for each, or fit a model of {time!r} alone.",
            columns=unknown,
            first=unknown[0],
            time=name,
        )
    if given.width and len(given) not in (1, horizon):
        raise RectaError(
            "There are {given:,} cases for {horizon:,} periods. Give one for all of them, or one "
            "for each.",
            given=len(given),
            horizon=horizon,
        )
    times = _following(fitted, timeline, timeline.last_of(model), horizon)
    inputs = pl.DataFrame({name: times})
    if given.width:
        inputs = inputs.hstack(given[np.arange(horizon) % len(given)])
    if by:
        levels = next(names for one, names in model.layout.categories.items() if one.column == by)
        if horizon * len(levels) > _MOST_ROWS:
            raise _too_far()
        named = pl.DataFrame(
            {by: in_calendar_order([one for one in levels if one != MISSING_LEVEL])}
        )
        inputs = inputs.join(named, how="cross", maintain_order="left_right")
    results = predictor.on(inputs)
    if name in model.profile.ranges:  # every forecast lies beyond the last row
        obvious = str(notes.range_notes(model, name)[1])
        others = pl.col("note").str.split("; ").list.filter(pl.element() != obvious)
        results = results.with_columns(others.list.join("; ").replace("", None))
    return Forecast(fitted, timeline, predictor, inputs, results)


def _following(fitted: Fitted, timeline: Timeline, last: float, horizon: int) -> np.ndarray:
    assert timeline.cadence is not None
    zone = fitted.model.design.formats[timeline.column].time_zone if timeline.is_on_clock else None
    start = float(clock_times(np.array([last]), zone)[0]) if zone else last
    times = timeline.cadence.following(start, horizon)
    if not timeline.is_date:
        return times
    if times[-1] > _LAST_DAY:
        raise _too_far()
    ticks = np.round(times * 86_400e3)
    if not zone:
        return ticks / 86_400e3
    clocks = (datetime(1970, 1, 1) + timedelta(milliseconds=tick) for tick in ticks.tolist())
    return np.array([calendar.days(clock, zone) for clock in clocks])


def _too_far() -> RectaError:
    return RectaError("--horizon reaches too far. Ask for fewer periods.")
