"""What each column of a table may become: a curve, a category, a code, or the parts of a date."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from recta.design.arithmetic import numbers
from recta.design.calendar import DAYS_A_YEAR
from recta.design.design import Design
from recta.design.syntax import quoted
from recta.design.transforms.smooth import usual_knots
from recta.structs import struct

#: Whole numbers may be codes, such as postcodes, if they take no more values than this.
MOST_CODES = 1_000
_ALL_KNOTS = 1_000
#: In a series of numbered periods: quarters, weekdays, months, hours and weeks.
_PERIODS = (4, 7, 12, 24, 52)


@struct
class Candidate:
    """Each way to enter the model is the source of a term."""

    column: str
    flexible: str  #: with a penalty, as the search first tries it
    rigid: str | None = None  #: without one
    is_curve: bool = False
    as_code: str | None = None  #: with an effect for each of its values
    is_calendar: bool = False


def candidates(design: Design, frame: pl.DataFrame, time: str | None) -> Iterator[Candidate]:
    written = {term.columns[0]: term.source for term in design.terms if term.categories}
    knots = _fewer_knots(design, frame)
    for name in design.predictors():
        source, distinct = quoted(name), frame[name].drop_nulls().n_unique()
        if name not in design.numeric_predictors:
            yield Candidate(name, f"shrink({source})", written[name])
            continue
        values = numbers(frame[name]).astype(float)
        values = np.unique(values[~np.isnan(values)])
        is_date = design.formats[name].kind == "date"
        is_code = not (is_date or name == time or (values % 1).any())
        is_code = is_code and 2 < distinct <= min(MOST_CODES, frame.height / 4)
        curve = f"s({source}, k={knots})" if knots and name != time else f"s({source})"
        yield Candidate(name, curve, source, True, f"shrink({source})" if is_code else None)
        if len(values) > 2 and is_date:
            yield from _calendar(name, values)
        elif len(values) > 2 and name == time:
            yield from _cycles(name, values)


def _fewer_knots(design: Design, frame: pl.DataFrame) -> int | None:
    """With many columns, coarser curves let the search try them all."""
    distinct = np.array([frame[name].n_unique() for name in design.numeric_predictors])
    usual = usual_knots(frame.height)
    fitting = (k for k in range(usual, 3, -1) if np.minimum(distinct, k).sum() <= _ALL_KNOTS)
    return None if (knots := next(fitting, 3)) >= usual else knots


def _calendar(name: str, days: np.ndarray) -> Iterator[Candidate]:
    """The cycles that the dates are fine enough to show, and span often enough to tell."""
    step, span, source = np.median(np.diff(days)), days[-1] - days[0], quoted(name)
    has_years = span > 1.5 * DAYS_A_YEAR
    parts = {
        "quarter": has_years and 45 < step < 200,
        "month": has_years and step <= 45,
        "day": step < 2 and span > DAYS_A_YEAR,
        "weekday": step < 6 and span >= 20,
        "hour": step < 0.6 and span >= 2,
    }
    for part in (part for part, is_shown in parts.items() if is_shown):
        yield Candidate(name, f"shrink({part}({source}))", f"{part}({source})", is_calendar=True)
    if has_years and step < 20:
        yield Candidate(name, f"season({source})", is_calendar=True)


def _cycles(name: str, moments: np.ndarray) -> Iterator[Candidate]:
    step, span = float(np.median(np.diff(moments))), moments[-1] - moments[0]
    # Fractions are those of a year, as in 1949.083 for February.
    periods = [1.0] if step < 0.6 else [count * step for count in _PERIODS if moments[0] < 1500]
    for period in (period for period in periods if span >= 2.5 * period):
        yield Candidate(name, f"season({quoted(name)}, {period:g})", is_calendar=True)
