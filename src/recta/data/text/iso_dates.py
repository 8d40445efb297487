"""When the native parser may read a chunk's dates itself, which takes it no longer than their text.

It takes no pattern, and goes by the first cell that it meets. After a year-first date it refuses
any other order, but it would take the year 24 as it stands.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from datetime import date

import polars as pl

_ISO_DAY = re.compile(rb'("?)[0-9]{4}-[0-9]{2}-[0-9]{2}\1\r?')
_YEAR_1000 = (date(1000, 1, 1) - date(1970, 1, 1)).days


def at_both_ends(data: bytes, delimiter: str, width: int, positions: Iterable[int]) -> list[int]:
    """Those of the columns that have such a date in the first line, and in the last."""
    lines = data[: data.find(b"\n")], data[data.rfind(b"\n", 0, -1) + 1 : -1]
    rows = [line.split(delimiter.encode()) for line in lines]
    if any(len(row) != width for row in rows):
        return []
    return [at for at in positions if all(_ISO_DAY.fullmatch(row[at]) for row in rows)]


def have_full_years(frame: pl.DataFrame) -> bool:
    dated = (at for at, dtype in enumerate(frame.dtypes) if isinstance(dtype, pl.Date))
    days = (frame.to_series(at).to_physical() for at in dated)
    return not any((column < _YEAR_1000).any() for column in days)
