"""Excel's old format, whose merged cells the parser does not report."""

from __future__ import annotations

import io

from recta.data.workbooks.mended import Mended


def mend(content: bytes, name: str) -> Mended:
    import xlrd

    settings = {"formatting_info": True, "on_demand": True, "logfile": io.StringIO()}
    try:
        with xlrd.open_workbook(file_contents=content, **settings) as book:
            sheet = book.sheet_by_name(name)
    except Exception:  # the parser has read it, and is the more forgiving of the two
        return Mended()
    unused = {xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK}
    left = next((at for at in range(sheet.ncols) if set(sheet.col_types(at)) - unused), 0)
    ranges = ((column - left, top, stop - 1) for top, stop, column, _ in sheet.merged_cells)
    return Mended(merged=[cells for cells in ranges if cells[1] < cells[2]])
