"""Rows of raw cells, and telling the data among them from blanks, repeats and footers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import wraps
from typing import Any, TypeVar

import numpy as np
import polars as pl

from recta.data.infer.cells import PADDING, clean, cleaned, is_summary_label, plain
from recta.data.read_log import ReadLog
from recta.data.text.header import BLANK, Header, is_blank, looks_like_value, looks_missing, trimmed
from recta.errors import RectaError
from recta.messages import Plural
from recta.structs import struct

T = TypeVar("T")

#: From a grid's line numbers to those of the whole file.
Lines = Callable[[np.ndarray], np.ndarray]

_MOST_FOOTER_ROWS = 200
_NOTE = re.compile(
    r"(?i)(?:sources?|fuentes?|notes?|notas?|fonte|generated|exported|copyright)\b.*:|[*#©†]\s|.*:$"
)
_PROSE = r".*:|[*#©†(\[]|\S+\s+\S+\s+\S|(?i:end|fin|eof)$"


@struct
class Grid:
    #: String columns named by position, as many as the header's width.
    cells: pl.DataFrame
    lines: np.ndarray
    #: How many cells each row had, not counting empty ones beyond the width.
    widths: np.ndarray
    #: Rows that are looked for at several steps of the tidying.
    found: dict[str, Any] = field(default_factory=dict, repr=False)

    def without(self, rows: Sequence[int] | np.ndarray) -> Grid:
        if not len(rows):
            return self
        keep = np.ones(len(self.lines), dtype=bool)
        keep[np.asarray(rows)] = False
        return Grid(self.cells.filter(keep), self.lines[keep], self.widths[keep])

    def above(self, line: int) -> Grid:
        return self.without(np.flatnonzero(self.lines >= line))

    def row(self, index: int) -> list[str]:
        return [clean(cell) for cell in self.cells.row(int(index))]

    def column(self, position: int) -> pl.Series:
        return self.cells.to_series(position)


def grid_of(rows: Sequence[Sequence[str]], lines: Sequence[int], width: int) -> Grid:
    widths = [max(width, len(trimmed(row))) if len(row) > width else len(row) for row in rows]
    padding = [""] * width
    padded = [row if len(row) == width else [*row, *padding][:width] for row in rows]
    cells = pl.DataFrame(padded, schema=positional(width), orient="row")
    return Grid(cells, np.array(lines, dtype=np.int64), np.array(widths, dtype=np.int64))


def positional(width: int) -> dict[str, pl.DataType]:
    return dict.fromkeys(map(str, range(width)), pl.String())


def blank(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars(PADDING).str.contains(BLANK).fill_null(True)


def data_rows(grid: Grid, header: Header, skipped: ReadLog, lines: Lines, *, last: bool) -> Grid:
    """The grid without what is not data. `last` says that the file ends with it."""
    if last:
        grid = _without_footer(grid, header, skipped, lines)
    if len(header.positions) > 1:
        blanks = blank_rows(grid, header)
        if header.keep_blanks:
            blanks = blanks[ragged_rows(grid, header)[blanks]]
        skipped.blank += len(blanks)
        grid = grid.without(blanks)
    else:
        # In a single column, an empty line is the only way to write a missing value.
        grid = Grid(grid.cells, grid.lines, np.maximum(grid.widths, header.least_width))
    repeats = repeated_rows(grid, header)
    skipped.repeats += lines(grid.lines[repeats]).tolist()
    return grid.without(repeats)


def check_widths(grid: Grid, header: Header, lines: Lines) -> None:
    ragged = np.flatnonzero(ragged_rows(grid, header))
    if not len(ragged):
        return
    found = int(grid.widths[ragged[0]])
    fields = {"line": int(lines(grid.lines[ragged[:1]])[0]), "width": header.least_width}
    if found > header.width:
        raise RectaError(
            "Row {line} has {n} cells, but the table has {width} columns. Put quotes around any "
            "value that contains the separator; or check --sep and --skip.",
            n=found,
            **fields,
        )
    raise RectaError(
        Plural(
            "Row {line} has {n} cell, but the table has {width} columns. Complete or remove the "
            "row; if it is the last, the file may have been cut short.",
            "Row {line} has {n} cells, but the table has {width} columns. Complete or remove the "
            "row; if it is the last, the file may have been cut short.",
            found,
            **fields,
        )
    )


def ragged_rows(grid: Grid, header: Header) -> np.ndarray:
    return (grid.widths < header.least_width) | (grid.widths > header.width)


def _found_once(find: Callable[[Grid, Header], T]) -> Callable[[Grid, Header], T]:
    @wraps(find)
    def remembered(grid: Grid, header: Header) -> T:
        if find.__name__ not in grid.found:
            grid.found[find.__name__] = find(grid, header)
        return grid.found[find.__name__]

    return remembered


@_found_once
def blank_rows(grid: Grid, header: Header) -> np.ndarray:
    columns = [str(position) for position in header.positions.values()]
    suspects = grid.cells[columns[0]].to_frame().select(blank(pl.first())).to_series().to_numpy()
    rows = np.flatnonzero(suspects & (grid.widths <= header.width))
    if not len(rows):
        return rows
    empty = grid.cells[rows].select(pl.all_horizontal(blank(pl.col(columns))))
    return rows[empty.to_series().to_numpy()]


@_found_once
def repeated_rows(grid: Grid, header: Header) -> list[int]:
    """Rows that repeat one from above the data, and comment lines."""
    starts = [row[0] for row in header.preamble]
    first = grid.column(0).str.strip_chars(PADDING).fill_null("")
    # Only cells beyond ASCII can change further, and cleaning is slow.
    if len(odd := (first.str.len_bytes() != first.str.len_chars()).arg_true()):
        tidy = first.gather(odd).to_frame().select(plain(cleaned(pl.first())).fill_null(""))
        first = first.scatter(odd, tidy.to_series())
    comments = np.flatnonzero(first.str.starts_with("#").to_numpy() & ragged_rows(grid, header))
    suspects = np.flatnonzero(first.is_in(starts).to_numpy())
    rows = (trimmed([clean(cell) for cell in row]) for row in grid.cells[suspects].iter_rows())
    repeats = [int(i) for i, row in zip(suspects, rows, strict=True) if row in header.preamble]
    return sorted({*comments.tolist(), *repeats})


def _without_footer(grid: Grid, header: Header, skipped: ReadLog, lines: Lines) -> Grid:
    """Drop from the first note onwards, among the last rows that hold no values."""
    height = len(grid.lines)
    ragged = ragged_rows(grid, header)
    rows: dict[int, list[str]] = {}
    start = height
    while start > max(0, height - _MOST_FOOTER_ROWS):
        rows[start - 1] = row = grid.row(start - 1)
        if _is_data(row, bool(ragged[start - 1]), header):
            break
        start -= 1
    data = grid.cells[max(0, start - _MOST_FOOTER_ROWS) : start]
    while start < height and not _opens_footer(rows[start], header, data):
        start += 1
    rest = list(range(start, height))
    if header.keep_all:
        rest = [i for i in rest if ragged[i] or not _could_be_row(rows[i], header)]
    notes = [i for i in rest if not is_blank(rows[i])]
    skipped.blank += len(rest) - len(notes)
    skipped.footers += lines(grid.lines[notes]).tolist()
    return grid.without(rest)


def _could_be_row(row: list[str], header: Header) -> bool:
    """Whether a row without values may be a case of which only the name is known."""
    cells = (row[at] for at in header.valued if not is_summary_label(row[at]))
    return not (is_blank(row) or is_note(next(filter(None, row)))) and all(
        map(looks_missing, cells)
    )


def is_note(cell: str) -> bool:
    return _NOTE.match(cell) is not None


def _is_data(row: list[str], ragged: bool, header: Header) -> bool:
    filled = [cell for cell in row if cell]
    if is_blank(row) or (_NOTE.match(filled[0]) and (ragged or _has_words_for_values(row, header))):
        return False
    if not header.valued or len(header.positions) == 1:
        return not ragged and (len(filled) > 1 or len(header.positions) == 1)
    cells = [row[position] for position in header.valued if row[position]]
    return any(looks_like_value(cell) or looks_missing(cell) for cell in cells)


def _has_words_for_values(row: list[str], header: Header) -> bool:
    return not all(looks_like_value(row[at]) or _is_marker(row[at]) for at in header.valued)


def _is_marker(cell: str) -> bool:
    return bool(cell) and looks_missing(cell)


def _opens_footer(row: list[str], header: Header, data: pl.DataFrame) -> bool:
    filled = {position: cell for position, cell in enumerate(row) if cell}
    if is_blank(row):
        return True
    position, cell = next(iter(filled.items()))
    if _NOTE.match(cell):
        return True
    if position in header.valued:
        return re.search(r"[^\W\d]{3}", cell) is not None
    if len(filled) >= len(header.positions) or not re.match(_PROSE, cell):
        return False
    return not data.to_series(position).str.contains(f"^(?:{_PROSE})").any()
