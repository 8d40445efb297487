"""How many rows the methods that hold them all will take."""

from __future__ import annotations

from recta.errors import RectaError

#: The most rows × (columns + 6) that are held, which take about 2.5 GB to fit.
MAX_CELLS = 100_000_000


def most_rows(columns: int) -> int:
    return MAX_CELLS // (columns + 6)


def check_rows(rows: int, columns: int) -> None:
    if rows > most_rows(columns):
        raise RectaError(
            "This method holds every row in memory, and takes at most {most:,} rows of this "
            "width. This table has {rows:,}. Fit a sample, or use least squares, which has no "
            "such limit.",
            most=most_rows(columns),
            rows=rows,
        )
