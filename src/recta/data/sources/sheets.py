"""Excel and ODS workbooks. A sheet is held in memory whole."""

from __future__ import annotations

import io
import zipfile
from collections.abc import Collection, Iterator, Sequence
from itertools import cycle
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import polars as pl

from recta.data.disk import File, first_line
from recta.data.infer.cells import BOOLEANS, LITERAL, SUMMARY_LABEL, clean
from recta.data.read_ahead import map_ahead
from recta.data.source import Batch, Request, check_width
from recta.data.sources.spelled import Scan, SpelledSource
from recta.data.text.grid import Grid
from recta.data.text.header import SAMPLE_ROWS, find_header, is_blank, looks_like_value
from recta.data.text.totals import labelled as has_label
from recta.data.workbooks import ods, xls, xlsx
from recta.data.workbooks.mended import SHOWN_AS, UNSAVED, Mended
from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct

#: Spreadsheets store a time of day as a moment of this day.
_DAY_ZERO = "1899-12-31 "
_HEADING_ROWS = 60
#: The parser gives one type at a time, and reads the sheet again for each.
_READINGS = "string", "float", "boolean"
#: Those of a workbook of such a size run at once. A larger one would take too much memory.
_THREADED_BYTES = range(200_000, 40_000_000)


class SheetSource(SpelledSource):
    def _open(self, request: Request) -> None:
        import fastexcel

        options, file = request.options, self._file
        try:
            book = _Workbook(file)
            self._sheets = book.names
            wanted = options.table if options.sheet is None else options.sheet
            self._sheet = _chosen_sheet(book, wanted, {*request.wanted, *request.known})
            if self._sheet != book.names[0]:
                self.selection = (*self.selection, self._sheet)
            sheet = book.sheet(self._sheet)
        except (fastexcel.FastExcelError, zipfile.BadZipFile, ParseError, KeyError) as error:
            raise RectaError(
                "{file} is not a workbook that can be opened ({cause}). It may be damaged "
                "or protected by a password.",
                file=file.name,
                cause=first_line(error),
            ) from error
        cells, lines = sheet.cells, sheet.lines
        self._lines_shown, self._texts = lines, {}
        for at, column in enumerate(cells.get_columns()):
            if column.str.contains(SHOWN_AS, literal=True).any():
                self._texts[at] = column.str.replace(f".*{SHOWN_AS}", "")
                cells = cells.with_columns(column.str.replace(f"{SHOWN_AS}.*", ""))
        skipped = int(np.searchsorted(lines, options.skip or 0, "right"))
        rows = cells.slice(skipped, SAMPLE_ROWS).fill_null("").rows()
        header = find_header(rows, request)
        if header is None:
            raise RectaError(
                "Sheet {sheet!r} of {file} has no table in it.", sheet=self._sheet, file=file.name
            )
        start = skipped + header.start
        body = cells.slice(start)
        titles = lines[[*range(skipped), *(skipped + row for row in header.titles)]].tolist()
        self._begin(
            request,
            header,
            Grid(body, lines[start:], np.full(body.height, header.width)),
            complete=True,
            above=(titles, sum(map(is_blank, rows[: header.start]))),
            usual_mark=None,
        )

    def _shown(self, grid: Grid, name: str) -> pl.Series:
        if (text := self._texts.get(self._header.positions[name])) is None:
            return self._cells(grid, name)
        return text.gather(np.searchsorted(self._lines_shown, grid.lines))

    def _batches(self, reading: Scan) -> Iterator[Batch]:
        self._file.check()
        grid = self._head
        unsaved = grid.cells.select(pl.any_horizontal(pl.all().eq_missing(UNSAVED))).to_series()
        if len(rows := unsaved.arg_true().to_numpy()) and not self._header.keep_all:
            # Sums that were never worked out cannot be checked, so their label is enough.
            totals = rows[has_label(grid.cells[rows], SUMMARY_LABEL)]
            reading.log.totals += grid.lines[totals].tolist()
            grid = grid.without(totals)
        for name in reading.columns if len(rows) else ():
            if len(found := (self._cells(grid, name) == UNSAVED).arg_true()):
                raise RectaError(
                    "Column {column!r} has a formula in row {line} that was saved without its "
                    "value. Open {file} in Excel or LibreOffice, recalculate it, and save it.",
                    column=name,
                    line=int(grid.lines[found[0]]),
                    file=self._file.name,
                )
        return self._from_grid(grid, reading, first=True, last=True)

    def estimated_rows(self) -> int:
        return len(self._head.lines)

    def _grids(self) -> Iterator[tuple[Grid, bool]]:
        yield self._head, True

    def _described(self) -> Message:
        if len(self._sheets) == 1:
            return Message("a workbook, sheet {sheet!r}", sheet=self._sheet)
        return Message(
            "a workbook, sheet {sheet!r} of {n} (--sheet chooses another)",
            sheet=self._sheet,
            n=len(self._sheets),
        )


@struct
class _Sheet:
    cells: pl.DataFrame
    lines: np.ndarray
    visible: bool


class _Workbook:
    """Parses each sheet once, and only if it is asked for."""

    def __init__(self, file: File) -> None:
        import fastexcel

        with file.open() as stream:
            content = stream.read()
        self.file, self._parse = file.name, fastexcel.read_excel
        self._archive = zipfile.ZipFile(io.BytesIO(content)) if content[:2] == b"PK" else None
        self._parts = self._archive.namelist() if self._archive else []
        if self._archive and "content.xml" in self._parts:
            content = ods.mend(self._archive) or content
        self._content, self._book = content, self._parse(content)
        self.names: list[str] = self._book.sheet_names
        self._loaded: dict[str, _Sheet] = {}

    def sheet(self, name: str) -> _Sheet:
        if name not in self._loaded:
            is_xlsx = "xl/workbook.xml" in self._parts
            mended = xlsx.mend(self._archive, name) if self._archive and is_xlsx else Mended()
            book = self._parse(mended.content) if mended.content else self._book
            books, content = [book], mended.content or self._content
            if is_xlsx and len(content) in _THREADED_BYTES:  # the others are parsed as they open
                books += (self._parse(content) for _ in _READINGS[1:])
            cells, visible = _cells(books, name)
            if not self._archive and any(column.has_nulls() for column in cells):
                mended = xls.mend(self._content, name)
            lines = np.arange(1, cells.height + 1) if mended.lines is None else mended.lines
            cells = _filled_down(cells, mended)
            self._loaded[name] = _Sheet(cells, lines[: cells.height], visible)
        return self._loaded[name]


def _filled_down(cells: pl.DataFrame, mended: Mended) -> pl.DataFrame:
    """Each row of a merged cell has its value."""
    sources: dict[int, np.ndarray] = {}
    for column, top, bottom in mended.merged:
        if 0 <= column < cells.width:
            if column not in sources:
                sources[column] = np.arange(cells.height)
            sources[column][top : bottom + 1] = top
    return cells.with_columns(cells.to_series(at).gather(rows) for at, rows in sources.items())


def _chosen_sheet(book: _Workbook, wanted: str | int | None, columns: Collection[str]) -> str:
    """The sheet with that name or number, or the first visible table with most of the columns."""
    names, file = book.names, book.file
    if wanted is None:
        asked, merits = {name.casefold() for name in columns}, {}
        for name in names if len(names) > 1 else ():
            merits[name] = _merit(book.sheet(name), asked)
            if merits[name] == (len(asked), True):
                break
        return max(merits, key=merits.__getitem__, default=names[0])
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    spellings = numbered | {name.casefold().strip(): name for name in names}
    found = (numbered if isinstance(wanted, int) else spellings).get(str(wanted).casefold().strip())
    if found is None:
        raise RectaError(
            "{file} has no sheet {sheet!r}. Its sheets, numbered from 1, are {sheets!r}.",
            file=file,
            sheet=wanted,
            sheets=names,
        )
    return found


def _merit(sheet: _Sheet, asked: set[str]) -> tuple[int, bool]:
    """How many of the names the sheet has, and whether it holds a table of values."""
    if not sheet.visible:
        return 0, False
    rows = [[clean(cell) for cell in row if cell] for row in sheet.cells.head(SAMPLE_ROWS).rows()]
    rows = [row for row in rows if row]
    valued = [row for row in rows if len(row) > 1 and any(map(looks_like_value, row))]
    # The names must be in one row, or a sheet that explains the columns would have them too.
    named = (len(asked & {cell.casefold() for cell in row}) for row in rows[:_HEADING_ROWS])
    has_values = any(looks_like_value(cell) for row in rows for cell in row)
    return max(named, default=0) * has_values, len(valued) > max(2, len(rows) / 3)


def _cells(books: Sequence[Any], name: str) -> tuple[pl.DataFrame, bool]:
    """Every cell as text, from the sheet's first row, with its own numbers exact and LITERAL.

    Also whether the sheet is visible. Each of the `books` is the same one, for a thread.
    """

    def loaded(reading: tuple[str, Any]) -> tuple[pl.DataFrame, bool]:
        dtype, book = reading
        sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        check_width(sheet.width)
        columns = [column.alias(f"{dtype}{i}") for i, column in enumerate(sheet.to_polars())]
        return pl.DataFrame(columns), sheet.visible == "visible"

    readings = map_ahead(loaded, zip(_READINGS, cycle(books)), len(books))
    (texts, visible), (floats, _), (booleans, _) = readings
    if not texts.width:
        return texts, visible

    def cell(i: int) -> pl.Expr:
        text, number = pl.col(f"string{i}"), pl.col(f"float{i}")
        # Text rounds a number to nine decimals. Only true numbers convert to booleans.
        is_number = pl.col(f"boolean{i}").is_not_null() & ~text.is_in(list(BOOLEANS))
        exact = LITERAL + number.cast(pl.String).str.strip_suffix(".0")
        shown = text.str.strip_prefix(_DAY_ZERO).str.strip_suffix(" 00:00:00")
        return pl.when(is_number).then(exact).otherwise(shown).alias(str(i))

    every = pl.DataFrame([*texts, *floats, *booleans])
    return every.select(cell(i) for i in range(texts.width)), visible
