"""The Timeline: what a model remembers of a series, in order to continue it."""

from __future__ import annotations

import math

import numpy as np

from recta.checks.times import times_among, times_of
from recta.design.arithmetic import evaluate, numbers
from recta.design.calendar import on_the_clock
from recta.design.syntax import Node
from recta.fitting.forecasting.cadence import Cadence, cadence_of
from recta.fitting.validation import CrossValidation
from recta.model.calibration import Future, Widening
from recta.model.evidence import Evidence
from recta.model.model import Model
from recta.model.outputs import error_scale
from recta.model.prediction import Predictor
from recta.structs import struct

#: Errors that stay on one side for long are worth no fewer independent ones than this.
_LEAST_DF = 4.0


@struct
class Timeline:
    column: str
    last: float
    is_date: bool
    cadence: Cadence | None = None  #: None for an irregular series
    #: Whether the cadence is that of the clocks in the column's zone, which skip an hour at times.
    is_on_clock: bool = False
    by: str | None = None  #: the category of which each level has its own series
    widening: Widening | None = None

    def last_of(self, model: Model) -> float:
        """An update brings later rows."""
        return max(self.last, model.profile.ranges.get(self.column, (self.last,))[-1])

    def future(self, model: Model) -> Future | None:
        return Future(self.column, self.last_of(model), self.widening) if self.widening else None


def learn_timeline(
    evidence: Evidence, predictor: Predictor, validation: CrossValidation | None
) -> Timeline | None:
    model, frame = evidence.model, evidence.rows.frame
    forward = validation if validation and validation.is_forward else None
    column = forward.scores.by if forward else _time_column(model)
    if column is None or column not in frame.columns:
        return None
    times = numbers(frame[column]).astype(float)
    if not len(moments := np.unique(times[np.isfinite(times)])):
        return None
    thinning = 1.0 if evidence.sample.complete else model.profile.rows / len(evidence.typical)
    form, are_dates = model.design.formats.get(column), frame[column].dtype.is_temporal()
    zone = form.time_zone if form else None
    is_on_clock = bool(zone) and len(moments) > 1 and np.diff(moments).min() > 0.9
    cadence = cadence_of(
        clock_times(moments, zone) if is_on_clock else moments, are_dates, thinning
    )
    if not (cadence or forward or column in times_of(model)):
        return None  # a lone predictor tells the time only if it is evenly spaced
    last = max(float(moments[-1]), model.profile.ranges.get(column, moments[-1:])[-1])
    by = None
    if len(moments) < 0.75 * len(frame):
        names = (one.column for one in model.layout.categories if one.column not in (None, column))
        by = next((n for n in names if frame.n_unique([column, n]) >= 0.99 * len(frame)), None)
    widening = _widening(evidence, predictor, forward, times) if forward else None
    return Timeline(column, float(last), are_dates, cadence, bool(is_on_clock), by, widening)


def clock_times(instants: np.ndarray, zone: str | None) -> np.ndarray:
    shown = evaluate(on_the_clock(Node("variable"), zone), lambda _: instants)
    return np.round(shown * 86_400) / 86_400


def _time_column(model: Model) -> str | None:
    """For a table that was not validated as a series, perhaps because it is too short."""
    predictors = [
        name for name in model.layout.predictors if name in model.design.numeric_predictors
    ]
    named = model.options.time or model.options.split_by
    times = times_among(predictors, model.design.formats) or predictors * (len(predictors) == 1)
    return named or next(iter(times), None)


def _widening(
    evidence: Evidence, predictor: Predictor, validation: CrossValidation, times: np.ndarray
) -> Widening | None:
    """From each fold's line, on all the rows after those that it was fitted to."""
    model, rows = evidence.model, evidence.rows
    if rows.fold is None or isinstance(validation.lines, np.ndarray) or not evidence.has_errors:
        return None
    usable = evidence.sample.typical & np.isfinite(times)
    sd = evaluate(error_scale(model), predictor.values(rows.frame).leaf)
    usable &= sd > 0
    persistence = _autocorrelation(times[usable], (evidence.figures.residual / sd)[usable])
    if persistence < 2 / math.sqrt(max(len(np.unique(times[usable])), 1)):
        return None  # independent errors do not grow, and the model's own interval holds
    distances, squares, later = [], [], np.zeros(len(rows), bool)
    for fold, line in validation.lines.items():
        seen = evidence.trains & (rows.fold < fold)
        if seen.any() and len(ahead := np.flatnonzero(usable & ~seen)):
            distances.append(times[ahead] - np.nanmax(times[seen]))
            squares.append(np.square(line.residuals(rows.encoded.take(ahead)) / sd[ahead]))
            later[ahead] = True
    if not distances:
        return None
    distance, square = np.concatenate(distances), np.concatenate(squares)
    if not (np.isfinite(square).all() and np.ptp(distance)):
        return None
    growth = max(float(np.polyfit(distance, square, 1)[0]), 0.0)
    closest = square[distance <= np.quantile(distance, 0.25)]
    near = max(square.mean() - growth * distance.mean(), min(closest.mean(), square.mean()) / 2)
    worth = len(np.unique(times[later])) * (1 - persistence) / (1 + persistence)
    return Widening(float(near), growth, max(worth, _LEAST_DF))


def _autocorrelation(times: np.ndarray, errors: np.ndarray) -> float:
    """Of the mean error at each moment with that at the next."""
    places = np.unique(times, return_inverse=True)[1]
    if places.max(initial=0) < 2:
        return 0.0
    means = np.bincount(places, errors) / np.bincount(places)
    means -= means.mean()
    return float(means[1:] @ means[:-1] / (means @ means or 1.0))
