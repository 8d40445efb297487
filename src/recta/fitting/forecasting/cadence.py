"""The Cadence of a series: the rule that leads from each of its moments to the next."""

from __future__ import annotations

import numpy as np

from recta.structs import struct

#: So many of a series' steps must be whole ones. The others skip periods, such as holidays.
_LEAST_FULL = 0.8
_LEAST_MOMENTS = 3
#: A moment may be off by this share of a step, as 1949.08 is for February.
_SLACK = 0.1
_MS_A_DAY = 86_400_000


@struct
class Cadence:
    """Moments are numbers, or days since 1970."""

    step: float
    #: For a step in months, the day of the month. 31 is its last.
    day: int | None = None
    #: For a step of a day, which weekdays have a row, from Monday: "1111100".
    weekdays: str | None = None

    def following(self, last: float, count: int) -> np.ndarray:
        ahead, start = np.arange(1, count + 1), np.datetime64(int(np.floor(last)), "D")
        if self.day:
            days = _on_day(start.astype("datetime64[M]") + ahead * int(self.step), self.day)
        elif self.weekdays:
            days = np.busday_offset(start, ahead, "backward", self.weekdays)
        else:
            return last + ahead * self.step
        return days.astype(float) + last % 1


def cadence_of(moments: np.ndarray, are_dates: bool, thinning: float = 1.0) -> Cadence | None:
    """Of sorted, distinct moments, which may be only one in `thinning` of all."""
    if len(moments) < _LEAST_MOMENTS:
        return None
    if are_dates:
        days, times = np.divmod(np.round(moments * _MS_A_DAY).astype(np.int64), _MS_A_DAY)
        dates = days.astype("datetime64[D]")
        if not np.ptp(times) and (found := _monthly(dates, thinning) or _daily(dates, thinning)):
            return found
    if (step := _step(moments, thinning)) is None:
        return None
    return Cadence(round(step * _MS_A_DAY) / _MS_A_DAY if are_dates else float(f"{step:.12g}"))


def _monthly(dates: np.ndarray, thinning: float) -> Cadence | None:
    months = dates.astype("datetime64[M]")
    latest = int((dates - months).astype(int).max()) + 1
    day = next((day for day in (31, latest) if (dates == _on_day(months, day)).all()), None)
    step = day and _step(months.astype(float), thinning)
    return Cadence(round(step), day) if step else None


def _daily(dates: np.ndarray, thinning: float) -> Cadence | None:
    """Some days of each week, once two weeks have shown which."""
    counts = np.bincount((dates.astype(int) + 3) % 7, minlength=7)
    if np.count_nonzero(counts) in (1, 7) or np.ptp(dates).astype(int) < 11:
        return None
    weekdays = "".join("01"[bool(count)] for count in counts)
    step = _step(np.busday_count(dates[0], dates, weekdays).astype(float), thinning)
    is_even = not np.ptp(np.diff(dates))  # every other day, on too few to have met each weekday
    return Cadence(1, weekdays=weekdays) if step == 1 and not is_even else None


def _on_day(months: np.ndarray, day: int) -> np.ndarray:
    first, following = (one.astype("datetime64[D]") for one in (months, months + 1))
    return np.minimum(first + (day - 1), following - 1)


def _step(moments: np.ndarray, thinning: float) -> float | None:
    gaps = np.diff(moments)
    usual = gaps[gaps < 1.5 * gaps.min()].mean()
    multiples = np.round(gaps / usual)
    step = float(np.ptp(moments) / multiples.sum())
    drift = moments[1:] - moments[0] - step * np.cumsum(multiples)
    full = np.mean(multiples == 1) if thinning == 1 else thinning / multiples.mean()
    return step if full >= _LEAST_FULL and np.abs(drift).max() <= _SLACK * step else None
