"""Blocks under the first: a title, perhaps a header, and rows that may mean something else."""

from __future__ import annotations

import numpy as np
import polars as pl

from recta.data.infer.cells import is_summary_label
from recta.data.read_log import ReadLog
from recta.data.text.grid import Grid, Lines, blank, blank_rows, is_note, ragged_rows, repeated_rows
from recta.data.text.header import Header, is_blank, looks_like_value, looks_missing, trimmed
from recta.errors import RectaError
from recta.structs import struct

_MOST_TITLE_ROWS = 8


@struct
class Block:
    #: Indices into the grid.
    start: int
    titles: list[int]
    same_columns: bool


def later_blocks(grid: Grid, header: Header) -> list[Block]:
    if len(header.positions) < 2:
        return []
    blanks = blank_rows(grid, header)
    repeats = np.array(repeated_rows(grid, header), int)
    suspects = np.setdiff1d(np.r_[blanks + 1, repeats - 1], np.r_[blanks, -1, len(grid.lines)])
    if not len(suspects):
        return []
    digits = [pl.nth(at).str.contains("[0-9]").fill_null(False) for at in header.valued]
    unlike_data = (pl.sum_horizontal(~blank(pl.all())) < 2) | ~pl.any_horizontal(False, *digits)
    suspects = suspects[grid.cells[suspects].select(unlike_data).to_series().to_numpy()]
    ragged, set_apart = ragged_rows(grid, header), np.isin(suspects - 1, blanks)
    found: list[Block] = []
    for start, apart in zip(suspects.tolist(), set_apart, strict=True):
        if found and start <= max(found[-1].titles, default=found[-1].start) + 2:
            continue
        if block := _block_at(grid, header, start, apart=bool(apart), ragged=ragged):
            found.append(block)
    return found


def without_titles(
    grid: Grid, header: Header, choice: str | None, log: ReadLog, lines: Lines
) -> Grid:
    """The grid's blocks pooled, if that is the `choice` and they have the same columns."""
    titles = []
    for block in later_blocks(grid, header):
        fields = {
            "line": int(lines(grid.lines[block.start : block.start + 1])[0]),
            "title": next(filter(None, grid.row(block.start)))[:60],
        }
        if not block.same_columns:
            raise RectaError(
                "Row {line} starts another table, with other columns ({title!r}). Use "
                "`--blocks first` to read only the first, or --skip to start at a later one.",
                **fields,
            )
        if choice != "all":
            raise RectaError(
                "Row {line} starts another block ({title!r}), whose rows may mean something else. "
                "Use `--blocks first` to read only the first, or `--blocks all` to pool them.",
                **fields,
            )
        titles += block.titles
    log.titles += lines(grid.lines[titles]).tolist()
    return grid.without(titles)


def _block_at(
    grid: Grid, header: Header, start: int, *, apart: bool, ragged: np.ndarray
) -> Block | None:
    titles: list[int] = []
    for at in range(start, min(start + _MOST_TITLE_ROWS, len(grid.lines))):
        row = grid.row(at)
        filled = [cell for cell in row if cell]
        if trimmed(row) in header.headings:
            # Above a header that each page repeats, a lone cell may be the last row of a page.
            titled = titles and (apart or header.titles or ragged[start])
            return Block(start, titles, True) if titled else None
        if is_blank(row) or trimmed(row) in header.preamble or filled[0].startswith("#"):
            continue
        if len(filled) > 1:
            break
        if looks_like_value(filled[0]) and not ragged[at]:
            return None
        if not is_note(filled[0]) or filled[0].endswith(":"):
            titles.append(at)
    else:
        return None
    if not apart or is_summary_label(filled[0]):
        return None
    if _is_heading(row, header):
        below = grid.row(at + 1) if at + 1 < len(grid.lines) else []
        return Block(start, titles, False) if any(map(looks_like_value, below)) else None
    # With no header of its own, a block is known by a title that cannot be a row.
    stands_out = ragged[start] or (header.titles and not header.keep_blanks)
    stands_out = stands_out or any(not looks_missing(grid.row(start)[i]) for i in header.valued)
    is_data = not ragged[at] and any(looks_like_value(row[i]) for i in header.valued)
    return Block(start, titles, True) if titles and stands_out and is_data else None


def _is_heading(row: list[str], header: Header) -> bool:
    cells = [row[at] for at in header.valued if row[at]]
    words = [cell for cell in cells if not (looks_like_value(cell) or looks_missing(cell))]
    return bool(words) and len(set(words)) == len(cells)
