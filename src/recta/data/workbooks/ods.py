"""OpenDocument's sheets. The parser drops times and merged cells, and stores empty stretches."""

from __future__ import annotations

import re
import zipfile

from recta.data.workbooks.mended import UNSAVED, repacked

_LONGEST_GAP = 200

_EMPTY_ROWS = re.compile(
    rb'number-rows-repeated="([0-9]{3,})"(?=[^>]*(?:/>|>(?:\s*<table:table-cell[^>]*/>)*\s*</table:table-row>))'
)
_ROW = re.compile(rb"<table:table-row\b[^>]*(?<!/)>.*?</table:table-row>", re.DOTALL)
_CELL = re.compile(
    rb"<table:((?:covered-)?table-cell)\b([^>]*?)(?:/>|>(.*?)</table:\1>)", re.DOTALL
)
_REPEATS = re.compile(rb' table:number-columns-repeated="([0-9]+)"')
_TIME = re.compile(rb'time-value="(-?)P(?:([0-9]+)D)?T([0-9]+)H([0-9]+)M([0-9]+)((?:\.[0-9]+)?)S"')
_SPECIAL = re.compile(rb'value-type="(?:time|error)"|<text:p>0[0-9]|table:formula=')


def mend(archive: zipfile.ZipFile) -> bytes | None:
    """The workbook to parse, if the original will not do."""
    xml = original = archive.read("content.xml")
    xml = _EMPTY_ROWS.sub(
        lambda rows: b'number-rows-repeated="%d"' % min(int(rows[1]), _LONGEST_GAP), xml
    )
    if _SPECIAL.search(xml):
        xml = _CELL.sub(_as_shown, xml)
    if b"number-rows-spanned" in xml:
        xml = _unmerged(xml)
    return None if xml == original else repacked(archive, {"content.xml": xml})


def _as_shown(cell: re.Match[bytes]) -> bytes:
    attributes, shown = cell[2], re.sub(b"<[^>]*>", b"", cell[3] or b"").strip()
    if time := _TIME.search(attributes):
        hours = int(time[2] or 0) * 24 + int(time[3])
        shown = b"%b%02d:%b:%b%b" % (time[1], hours, time[4], time[5], time[6])
    elif b"table:formula=" in attributes and b"value-type=" not in attributes and not shown:
        shown = UNSAVED.encode()
    elif b'value-type="error"' in attributes:
        shown = shown if shown.startswith(b"#") else b"#VALUE!"
    elif not (b'value-type="float"' in attributes and re.fullmatch(b"0[0-9]+", shown)):
        return cell[0]
    spans = b"".join(re.findall(rb' table:number-[-a-z]+="[0-9]+"', attributes))
    return b'<table:%b%b office:value-type="string"><text:p>%b</text:p></table:%b>' % (
        (cell[1], spans, shown, cell[1])
    )


def _unmerged(xml: bytes) -> bytes:
    """With each cell that spans several rows written again in those that it covers."""
    above: dict[int, bytes] = {}
    column = 0

    def row(found: re.Match[bytes]) -> bytes:
        nonlocal column
        column = 0
        return _CELL.sub(cell, found[0])

    def cell(found: re.Match[bytes]) -> bytes:
        nonlocal column
        repeats = _REPEATS.search(found[2])
        places = range(column, column := column + (int(repeats[1]) if repeats else 1))
        if found[1] != b"table-cell":
            return b"".join(above.get(at, b"<table:table-cell/>") for at in places)
        for at in [at for at in above if at in places]:
            del above[at]
        if re.search(b'rows-spanned="(?!1")', found[2]):
            above[places[0]] = found[0]
        for at in range(
            1, int(wide[1]) if (wide := re.search(rb'columns-spanned="(\d+)"', found[2])) else 1
        ):
            above.pop(places[0] + at, None)
        return found[0]

    return _ROW.sub(row, xml)
