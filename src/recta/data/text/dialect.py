"""How a text file is encoded and separated."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Collection

import polars as pl

from recta.data.text import quotes
from recta.data.text.header import looks_like_value, looks_missing
from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct

#: Separators for aligned text: any run of blanks, or one wide enough to spare `New York`.
SPACES = " "
GAPS = "  "

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_TEXT_BYTES = b"\t\n\r" + bytes(range(32, 256))
_DELIMITERS = ("\t", ";", "|", ",")
_SAMPLE_LINES = 60
_CELLS = {SPACES: r'"(?:[^"]|"")*"|[^ \t\r]+', GAPS: r'"(?:[^"]|"")*"|[^ \t\r]+(?: [^ \t\r]+)*'}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[,;\t]*\r?(?:\n|$)', re.IGNORECASE)


@struct
class Dialect:
    encoding: str
    #: One character, SPACES or GAPS; None for a single column.
    separator: str | None

    @property
    def aligned(self) -> bool:
        return self.separator in (SPACES, GAPS)

    @property
    def delimiter(self) -> str:
        """The character between the cells of `delimited` text."""
        return "\x1f" if self.separator is None or self.aligned else self.separator

    def delimited(self, data: bytes, quoted: bool = True) -> bytes:
        """The same lines of UTF-8, with one delimiter between cells."""
        if quoted:
            data = quotes.doubled(data, " \t" if self.aligned else self.delimiter)
        if not self.aligned:
            return data
        lines = pl.Series([data.decode(errors="replace")]).str.split("\n").explode()
        cells = lines.str.extract_all(_CELLS[self.separator or SPACES])
        return str(cells.list.join(self.delimiter).str.join("\n").item()).encode()

    def is_prose(self, comment: str, row: str) -> bool:
        """Whether a comment's words fail to stand over the cells of a row of aligned text."""
        pattern = _CELLS[self.separator or SPACES]
        words, cells = ([m.span() for m in re.finditer(pattern, s)] for s in (comment, row))
        if 0 < comment.count(", ") < len(cells) - 1:  # names have a comma after each, or none
            return True
        if comment.split()[0] == "#" and len(words) != len(cells):
            # Programs such as NumPy put one space between names, wherever their columns lie.
            if len(words) == len(cells) + 1 and not re.search(r"\S  +\S", comment.lstrip("# ")):
                return False
            del words[0]
        if "\t" in comment or comment.split()[0] != "#":
            return False
        if len(words) != len(cells):
            return True
        over = [[a < d and c < b for c, d in cells] for a, b in words]
        if len(words) == len(comment.split()) and not over[-1][-1] | over[0][0]:
            return True
        return any(any(spans) and not spans[at] for at, spans in enumerate(over))

    def described(self) -> Message:
        encoding = {"cp1252": "Windows-1252"}.get(self.encoding, self.encoding.upper())
        encoding = re.sub("-(SIG|LE|BE)$", "", encoding)
        if self.separator is None:
            return Message("{encoding} text with one column", encoding=encoding)
        names = {",": Message("commas"), ";": Message("semicolons"), "\t": Message("tabs")}
        other = Message("spaces") if self.aligned else Message("{name!r}", name=self.separator)
        return Message(
            "{encoding} text, separated by {separator}",
            encoding=encoding,
            separator=names.get(self.separator, other),
        )


def detect_encoding(head: bytes, name: str) -> str:
    head = head.removesuffix(b"\x1a")  # DOS ends its files so
    if head and is_utf8(head) and not has_control_bytes(head):
        return "utf-8-sig" if head.startswith(codecs.BOM_UTF8) else "utf-8"
    import chardet  # which with its work on a full head takes a tenth of a second

    found = chardet.detect(head, max_bytes=len(head), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise not_a_table(name)
    return "utf-8" if found == "ascii" else codecs.lookup(found).name


def is_utf8(data: bytes) -> bool:
    """It may stop in the middle of a character."""
    try:
        codecs.utf_8_decode(data)
    except UnicodeDecodeError:
        return False
    return True


def has_control_bytes(data: bytes) -> bool:
    return bool(data.translate(None, _TEXT_BYTES))


def not_a_table(name: str) -> RectaError:
    return RectaError(
        "{file} is not a table that recta can read. It reads text (CSV, TSV), Excel, ODS, "
        "Parquet, Arrow, JSON, SQLite, Stata, SPSS and SAS, also compressed or in an archive.",
        file=name,
    )


def separator_hint(text: str) -> str | None:
    """The separator that a first line such as `sep=;` gives Excel."""
    hint = _EXCEL_HINT.match(text)
    return hint[1] if hint and hint[1].isascii() and hint[1] != '"' else None


def detect_separator(text: str, known: Collection[str]) -> str | None:
    """The separator that cuts the most lines into equally many cells; None for a single column."""
    start = "\n".join(text[:400_000].split("\n")[: 16 * _SAMPLE_LINES])
    unquoted = re.sub(r'(?<![^\s,;|])"(?:[^"]|"")*+"', _masked, start)
    lines = [line.strip(" \r") for line in unquoted.split("\n")[: 4 * _SAMPLE_LINES]]
    lines = [line for line in lines if line.strip()]
    lines = ([line for line in lines if line[0] != "#"] or lines)[:_SAMPLE_LINES]
    if not lines or lines[0] in known or _is_one_column(lines):
        return None
    if re.fullmatch('""(?: "")+', lines[0]):
        return SPACES  # R's header, whatever commas its numbers have
    shares = {mark: _regularity([line.split(mark) for line in lines]) for mark in _DELIMITERS}
    best = max(shares, key=lambda mark: shares[mark])
    aligned = {
        mark: _regularity(rows)
        for mark in (SPACES, GAPS)
        if _looks_aligned(rows := [re.findall(_CELLS[mark], line) for line in lines])
    }
    if aligned and max(aligned.values()) > shares[best]:
        return max(aligned, key=lambda mark: aligned[mark])
    rivals = [mark for mark in _DELIMITERS if shares[mark] > shares[best] / 2]
    if len(rivals) > 1 and (best == "," or sorted(shares.values())[-2] == shares[best]):
        return _by_cell_types(text, rivals) or best
    return best if shares[best] else None


def _masked(quoted: re.Match[str]) -> str:
    return "0" if looks_like_value(quoted[0][1:-1]) else '""'


def _is_one_column(lines: list[str]) -> bool:
    """A plain name over single values, whose commas and spaces are then part of the numbers."""
    named = not re.search("[\t;|,]", lines[0]) and not looks_like_value(lines[0])
    spaced = len(lines) > 1 and _regularity([line.split() for line in lines]) == 1
    spaced = spaced and not re.search("[:%€$]", lines[-1])
    values = (looks_like_value(line) or looks_missing(line) for line in lines[1:])
    return named and not spaced and all(values)


def _regularity(rows: list[list[str]]) -> float:
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts.values(), default=0) / len(rows)


def _looks_aligned(rows: list[list[str]]) -> bool:
    rows = [row for row in rows[1:] or rows if len(row) > 1]
    punctuated = sum(any(cell[-1] in ",;|" or ";" in cell for cell in row) for row in rows)
    valued = sum(any(map(looks_like_value, row)) for row in rows)
    return valued > len(rows) / 2 > punctuated


def _by_cell_types(text: str, rivals: list[str]) -> str | None:
    # Imported only for a real contest, because that takes a third of a second.
    import clevercsv

    lines = text.replace("\0", "").split("\n", _SAMPLE_LINES)[:_SAMPLE_LINES]
    sample = "\n".join(line[:2000] for line in lines)
    dialect = clevercsv.Detector().detect(sample, delimiters=rivals, method="consistency")
    return dialect.delimiter if dialect and dialect.delimiter in rivals else None
