"""Columns that are only copied to an output, and so must lose nothing on the way."""

from __future__ import annotations

from collections.abc import Callable

import polars as pl

from recta.data.infer.cells import PADDING, plain
from recta.data.infer.census import Census
from recta.data.source import Kind
from recta.errors import RectaError

#: Cells that would not survive becoming numbers: 007, +34, 12E3, more digits than a float keeps.
_CODE = r"^\s*(?:0[0-9]|\+|[0-9]+[eE][0-9])|[0-9]{16}"
_TIME_ZONE = r":[0-9.]+\s*(?:Z|UTC|GMT|[+-][0-9])"


def own_text(cells: pl.Series) -> pl.Series:
    text = pl.when(pl.first().str.strip_chars(PADDING) != "").then(plain(pl.first()))
    return cells.to_frame().select(text).to_series()


def values_or_text(
    cells: pl.Series, census: Census, kind: Kind, convert: Callable[[], pl.Series]
) -> pl.Series:
    """The values of a whole column if they say all that its text does, and otherwise that text."""
    text = own_text(cells)
    lossless = {
        "number": census.undecorated == census.filled and not cells.str.contains(_CODE).any(),
        "date": census.dates == census.filled and not cells.str.contains(_TIME_ZONE).any(),
        "boolean": census.booleans == census.filled,
    }
    if not lossless.get(kind):
        return text
    try:
        values = convert()
    except RectaError:
        return text
    if kind == "number" and values.n_unique() < text.n_unique():
        return text  # 1.1 and 1.10 may be two codes
    if kind == "date" and values.cast(pl.Date).cast(values.dtype).equals(values):
        return values.cast(pl.Date)
    return values
