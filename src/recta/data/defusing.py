"""Keeping text from being run as a formula by a spreadsheet that opens our file."""

from __future__ import annotations

import polars as pl

from recta.data.infer.cells import any_starts_with

#: What a spreadsheet would run: anything that starts like a formula, except a bare sign or number.
FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+-]*$|^[+-][0-9.,]+(?:[eE][+-]?[0-9]+)? ?[%€$]?$"


def defused(column: pl.Series) -> pl.Series:
    """Text with an apostrophe before whatever a spreadsheet would run as a formula."""
    if column.dtype != pl.String or not any_starts_with(column, FORMULA):
        return column
    cell = pl.col("cell")
    risky = cell.str.contains(FORMULA) & ~cell.str.contains(_HARMLESS)
    safe = pl.when(risky).then("'" + cell).otherwise(cell)
    return column.to_frame("cell").select(safe).to_series().alias(column.name)
