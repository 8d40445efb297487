"""Excel's sheets. The parser knows nothing of merged cells, number formats or the newer errors,
and sets memory aside for every cell up to the furthest."""

from __future__ import annotations

import posixpath
import re
import zipfile
from bisect import bisect
from xml.etree import ElementTree

import numpy as np

from recta.data.infer.cells import LITERAL
from recta.data.workbooks.mended import SHOWN_AS, UNSAVED, Mended, clock, repacked
from recta.errors import RectaError

#: A sheet may span this many cells, or this many for each one that it fills.
_FREE_AREA, _AREA_A_CELL = 2_000_000, 30
_LONGEST_GAP = 50
_BUILT_IN_FORMATS = {"46": "[h]:mm:ss"}

_FILLED = re.compile(rb'(<c [^>]*?\br="|<c r=")([A-Z]+)([0-9]+)(?="[^>/]*>)')
_FORMULA = re.compile(
    rb"<c( [^>]*)>\s*<f(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v ?/>|<v>([^<]*)</v>)?\s*</c>"
)
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]+)([0-9]+):[A-Z]+([0-9]+)"')


def mend(archive: zipfile.ZipFile, sheet: str) -> Mended:
    book = archive.read("xl/workbook.xml")
    paths = _sheet_paths(archive, book)
    xml = original = archive.read(paths[sheet])
    if prefix := re.search(rb"<(\w+:)worksheet\b", xml[:2000]):
        xml = xml.replace(b"<" + prefix[1], b"<").replace(b"</" + prefix[1], b"</")
    xml = _with_unsaved_marked(xml, recalculates=bool(re.search(b'fullCalcOnLoad="[1t]', book)))
    xml = _as_shown(xml.replace(b' t="e"', b' t="str"'), archive)
    merged = [
        (_column_number(letters), int(top) - 1, int(bottom) - 1)
        for letters, top, bottom in _MERGED.findall(xml, max(xml.rfind(b"</sheetData>"), 0))
        if top != bottom
    ]
    lines = None
    if _may_be_sparse(xml):
        xml, columns, lines = _closed_up(xml, sheet)
        merged = [
            (columns[column], bisect(lines, top + 1) - 1, bisect(lines, bottom + 1) - 1)
            for column, top, bottom in merged
            if column in columns
        ]
    if merged:
        left = _first_column(xml)
        merged = [(column - left, top, bottom) for column, top, bottom in merged]
    parts = {**dict.fromkeys(paths.values()), paths[sheet]: xml}
    return Mended(None if xml == original else repacked(archive, parts), merged, lines)


def _sheet_paths(archive: zipfile.ZipFile, book: bytes) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    return {
        sheet.get("name", ""): posixpath.normpath(posixpath.join("/xl", targets[link]))[1:]
        for sheet in ElementTree.fromstring(book).iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


def _text_cell(attributes: bytes, text: str) -> bytes:
    return b'<c%b t="str"><v>%b</v></c>' % (re.sub(b' t="[^"]*"', b"", attributes), text.encode())


def _with_unsaved_marked(xml: bytes, *, recalculates: bool) -> bytes:
    """Programs that cannot work formulas out leave them empty, or write 0 and ask Excel to."""
    if b"</f>" not in xml:
        return xml
    zeros = recalculates and all(cell[2] in (None, b"", b"0") for cell in _FORMULA.finditer(xml))

    def marked(cell: re.Match[bytes]) -> bytes:
        is_saved = cell[2] or b't="str"' in cell[1]
        return cell[0] if is_saved and not zeros else _text_cell(cell[1], UNSAVED)

    return _FORMULA.sub(marked, xml)


def _as_shown(xml: bytes, archive: zipfile.ZipFile) -> bytes:
    """Numbers whose format is part of their meaning: codes with zeros, and elapsed times."""
    if "xl/styles.xml" not in archive.namelist():
        return xml
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    codes = _BUILT_IN_FORMATS | {
        form.get("numFmtId", ""): form.get("formatCode", "")
        for form in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    special = {
        b"%d" % at: code
        for at, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if re.match(r"(?i)00+$|\[(?:h+|m+|s+)\]", code := codes.get(style.get("numFmtId", ""), ""))
    }

    def shown(cell: re.Match[bytes]) -> bytes:
        code, number = special[cell[2]], float(cell[3])
        if re.search(b' t="[^n]', cell[1]):
            return cell[0]
        if code.startswith("["):
            text = clock(number * 86_400, with_seconds="s" in code.lower())
            return _text_cell(cell[1], f"{LITERAL}{number!r}{SHOWN_AS}{text}")
        is_code = number.is_integer() and number >= 0
        return _text_cell(cell[1], f"{number:0{len(code)}.0f}") if is_code else cell[0]

    formula = rb"(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?"
    styled = rb'<c([^>]* s="(%b)"[^>/]*)>' + formula + rb"<v>(-?[0-9][-+.0-9eE]*)</v></c>"
    return re.sub(styled % b"|".join(special), shown, xml) if special else xml


def _may_be_sparse(xml: bytes) -> bool:
    last = re.compile(rb'\br="[A-Z]*([0-9]+)"').search(xml, max(xml.rfind(b"<c "), 0))
    rows, allowed = int(last[1]) if last else 0, max(_FREE_AREA, _AREA_A_CELL * xml.count(b"</c>"))
    return any(
        rows * columns > allowed and re.search(rb' r="[A-Z]{%d}[0-9]' % letters, xml)
        for letters, columns in ((1, 26), (2, 702), (3, 16_384))
    )


def _closed_up(xml: bytes, sheet: str) -> tuple[bytes, dict[int, int], np.ndarray]:
    """Without its long empty stretches; each column's new place; and each new row's old number."""
    cells = _FILLED.findall(xml)
    rows = _places(sorted({int(row) - 1 for *_, row in cells}), _LONGEST_GAP)
    columns = _places(sorted(map(_column_number, {letters for _, letters, _ in cells})), 2)
    height, width = (max(places.values(), default=0) + 1 for places in (rows, columns))
    if height * width > 10 * max(_FREE_AREA, _AREA_A_CELL * len(cells)):
        raise RectaError(
            "Sheet {sheet!r} has {n:,} cells scattered over {rows:,} rows and {columns:,} columns, "
            "which is no table. Copy the table to a sheet of its own.",
            sheet=sheet,
            n=len(cells),
            rows=height,
            columns=width,
        )
    names = {old: _column_letters(new) for old, new in columns.items()}

    def moved(cell: re.Match[bytes]) -> bytes:
        return b"%b%b%d" % (cell[1], names[_column_number(cell[2])], rows[int(cell[3]) - 1] + 1)

    xml = _FILLED.sub(moved, re.sub(rb"<dimension [^>]*/>", b"", xml, count=1))
    shift = np.zeros(height, np.int64)
    shift[list(rows.values())] = [old - new for old, new in rows.items()]
    return xml, columns, np.arange(1, height + 1) + np.maximum.accumulate(shift)


def _places(used: list[int], longest_gap: int) -> dict[int, int]:
    gaps = np.diff(used, prepend=-1)
    places = np.cumsum(np.where(gaps > longest_gap, 2, gaps)) - 1
    return dict(zip(used, places.tolist(), strict=True))


def _first_column(xml: bytes) -> int:
    if re.search(rb' r="A[0-9]+"[^>/]*>', xml):
        return 0
    return min(map(_column_number, {cell[2] for cell in _FILLED.finditer(xml)}), default=0)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**at for at, letter in enumerate(reversed(letters))) - 1


def _column_letters(number: int) -> bytes:
    return (_column_letters(number // 26 - 1) if number >= 26 else b"") + bytes([65 + number % 26])
