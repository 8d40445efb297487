"""Excel and ODS workbooks. A sheet is held in memory whole."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from recta.data.disk import File, first_line
from recta.data.infer.cells import BOOLEANS, LITERAL
from recta.data.infer.column_formats import Judge
from recta.data.source import Request, check_width
from recta.data.sources.spelled import SpelledSource
from recta.data.text.grid import Grid
from recta.data.text.header import SAMPLE_ROWS, find_header, looks_like_value
from recta.errors import RectaError
from recta.messages import Message

#: Spreadsheets store a time of day as a moment of this day.
_DAY_ZERO = "1899-12-31 "


class SheetSource(SpelledSource):
    def __init__(self, file: File, request: Request) -> None:
        import fastexcel

        options = request.options
        try:
            with file.open() as stream:
                book = fastexcel.read_excel(stream.read())
            self._sheets: list[str] = book.sheet_names
            self._sheet = _chosen_sheet(book, options.sheet, file.name)
            cells = _cells(book, self._sheet)
        except fastexcel.FastExcelError as error:
            raise RectaError(
                "{file} is not a workbook that can be opened ({cause}). It may be damaged, "
                "protected by a password, or a ZIP archive to unpack first.",
                file=file.name,
                cause=first_line(error),
            ) from error
        skipped = options.skip or 0
        rows = cells.slice(skipped, SAMPLE_ROWS).fill_null("").rows()
        header = find_header(rows, request)
        if header is None:
            raise RectaError(
                "Sheet {sheet!r} of {file} has no table in it.", sheet=self._sheet, file=file.name
            )
        body = cells.slice(skipped + header.start)
        lines = np.arange(body.height) + skipped + header.start + 1
        super().__init__(
            file,
            header,
            Grid(body, lines, np.full(body.height, header.width)),
            complete=True,
            title_lines=[skipped + row + 1 for row in header.titles],
            judge=Judge(options, request.known, usual_mark=None),
        )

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


def _chosen_sheet(book: Any, wanted: str | int | None, file: str) -> str:
    """The sheet with that name or number, or else the first visible one with a table of values."""
    names: list[str] = book.sheet_names
    if wanted is None:
        tables = (name for name in names if len(names) > 1 and _has_table(book, name))
        return next(tables, names[0])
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


def _has_table(book: Any, name: str) -> bool:
    sheet = book.load_sheet(name, header_row=None, n_rows=SAMPLE_ROWS, dtypes="string")
    rows = [[cell for cell in row if cell] for row in sheet.to_polars().rows()]
    valued = [row for row in rows if len(row) > 1 and any(map(looks_like_value, row))]
    return sheet.visible == "visible" and len(valued) > max(2, len(rows) / 3)


def _cells(book: Any, name: str) -> pl.DataFrame:
    """Every cell as text, from the sheet's first row, with its own numbers exact and LITERAL."""

    def loaded(dtype: str) -> pl.DataFrame:
        frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype).to_polars()
        return pl.DataFrame([column.alias(f"{dtype}{i}") for i, column in enumerate(frame)])

    texts = loaded("string")
    check_width(texts.width)
    if not texts.width:
        return texts

    def cell(i: int) -> pl.Expr:
        text, number = pl.col(f"string{i}"), pl.col(f"float{i}")
        # Text rounds a number to nine decimals. Only true numbers convert to booleans.
        is_number = pl.col(f"boolean{i}").is_not_null() & ~text.is_in(list(BOOLEANS))
        exact = LITERAL + number.cast(pl.String).str.strip_suffix(".0")
        shown = text.str.strip_prefix(_DAY_ZERO).str.strip_suffix(" 00:00:00")
        return pl.when(is_number).then(exact).otherwise(shown).alias(str(i))

    every = pl.DataFrame([*texts, *loaded("float"), *loaded("boolean")])
    return every.select(cell(i) for i in range(texts.width))
