"""Rows that go from one text file to another as their lines, with no cell taken apart."""

from __future__ import annotations

import polars as pl

from recta.data.text import chunks

#: The one column that stands for all of the input's. A text file's header cannot spell it.
LINES = "\0lines"


def lines_of(data: bytes) -> pl.DataFrame | None:
    """None if a carriage return stands within a line, as its cell would need quotes."""
    lines = chunks.parse(data, "\0", 1, {0: pl.String()}, quoted=False)
    if lines is None or (b"\r" in data and lines["0"].str.contains("\r", literal=True).any()):
        return None
    return lines.rechunk().rename({"0": LINES})


def with_own_quotes(frame: pl.DataFrame, separator: str) -> pl.DataFrame:
    """The text beside the lines, quoted where it must be, for a writer that adds no quotes."""
    text = pl.selectors.string().exclude(LINES)
    quoted = '"' + text.str.replace_all('"', '""', literal=True) + '"'
    needs_quotes = text.str.contains(f'[{separator}"\r\n]')
    return frame.with_columns(pl.when(needs_quotes).then(quoted).otherwise(text).name.keep())
