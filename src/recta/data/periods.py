"""pandas' Periods. polars holds them, as Parquet does, as counts from 1970 with a frequency."""

from __future__ import annotations

import json
import re

import numpy as np
import polars as pl

_EXTENSION = "pandas.period"
_MONTHS = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
#: What pandas called its frequencies before version 2.2, which files of that time still hold.
_RENAMED = {"A": "Y", "H": "h", "T": "min", "S": "s", "L": "ms", "U": "us", "N": "ns"}
_DATE, _MINUTE = "%Y-%m-%d", "%Y-%m-%d %H:%M"
_PATTERNS = {
    "M": "%Y-%m",
    "h": _MINUTE,
    "min": _MINUTE,
    "s": f"{_MINUTE}:%S",
    "ms": f"{_MINUTE}:%S%.3f",
    "us": f"{_MINUTE}:%S%.6f",
    "ns": f"{_MINUTE}:%S%.9f",
}


def is_period(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.BaseExtension) and dtype.ext_name() == _EXTENSION


def periods(ordinals: pl.Series, frequency: str) -> pl.Series:
    return ordinals.ext.to(pl.Extension(_EXTENSION, pl.Int64, json.dumps({"freq": frequency})))


def period_starts(column: pl.Series) -> pl.Series:
    """The first moment of each period. Years, quarters and weeks are named by where they end."""
    unit, end = _frequency(column)
    ordinals = column.ext.storage()
    counts = ordinals.fill_null(0).to_numpy()
    if unit in ("Y", "Q"):
        months = counts * (12 if unit == "Y" else 3) + _MONTHS.index(end or "DEC") - 11
        starts = months.astype("M8[M]")
    elif unit == "W":
        starts = (7 * counts - 10 + _WEEKDAYS.index(end or "SUN")).astype("M8[D]")
    elif unit == "B":
        starts = np.busday_offset(np.zeros(1, "M8[D]"), counts)
    else:
        starts = counts.astype(f"M8[{'m' if unit == 'min' else unit}]")
    starts = starts.astype("M8[ns]" if unit == "ns" else "M8[us]")
    starts[ordinals.is_null().to_numpy()] = np.datetime64("NaT")
    return pl.Series(column.name, starts)


def period_names(column: pl.Series) -> pl.Series:
    """As pandas writes them: 2024, 2024Q1, 2024-01, 2024-01-01/2024-01-07."""
    unit, ordinals = _frequency(column)[0], column.ext.storage()
    if unit == "Y":
        return (ordinals + 1970).cast(pl.String)
    if unit == "Q":
        return (ordinals // 4 + 1970).cast(pl.String) + "Q" + (ordinals % 4 + 1).cast(pl.String)
    starts = period_starts(column)
    names = starts.dt.to_string(_PATTERNS.get(unit, _DATE))
    return names + "/" + starts.dt.offset_by("6d").dt.to_string(_DATE) if unit == "W" else names


def _frequency(column: pl.Series) -> tuple[str, str]:
    """The unit that is counted, whatever its multiple, and the month or weekday that ends it."""
    frequency = json.loads(column.dtype.ext_metadata())["freq"]  # type: ignore[attr-defined]
    unit, _, end = re.sub(r"^\d+", "", frequency).partition("-")
    return _RENAMED.get(unit, unit), end
