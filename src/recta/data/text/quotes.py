"""Where quoted cells begin and end. A quote may join lines, but never lines that look like rows."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence

import numpy as np

from recta.data.text.header import looks_like_value, looks_missing

_QUOTE = ord('"')
_EDGES = list(b",;|\t \r\n")
_LONGEST_CELL = 2**31 - 1


class QuoteError(Exception):
    """A quote that is never closed or, if it `hides_rows`, that would take rows into its cell."""

    def __init__(self, line: int, *, hides_rows: bool = False) -> None:
        self.line, self.hides_rows = line, hides_rows


def ends_inside(data: bytes, separator: str | None = None, *, starts_inside: bool = False) -> bool:
    """Whether whole lines of text end inside a quoted cell.

    An even run of quotes changes nothing. An odd one opens a cell only at its start, so after any
    other, such as 5", we are outside. The last such run usually settles it.
    """
    edges = [*_EDGES, *(separator or "").encode()]
    stop = data.rfind(b'"') + 1
    reach = 1 << 12
    while stop:
        start = data.rfind(b"\n", 0, max(stop - reach, 0)) + 1
        text = np.frombuffer(b"\n" + data[start : stop + 1] + b"\n", np.uint8)
        turns = np.flatnonzero(np.diff(text == _QUOTE))
        odd = (turns[1::2] - turns[::2]) % 2 == 1
        opens = np.isin(text[turns[::2][odd]], edges)
        closes = np.isin(text[turns[1::2][odd] + 1], edges)
        certain = np.flatnonzero(~(opens & closes))
        if len(certain):
            return bool(opens[certain[-1]] ^ (len(opens) - 1 - certain[-1]) % 2)
        if not start:
            return bool(starts_inside ^ len(opens) % 2)
        reach *= 16
    return starts_inside


def doubled(data: bytes, separators: str) -> bytes:
    """With the quotes that R writes inside a cell as \\" written as ""."""
    if b"\\" not in data:
        return data
    edge, inside = re.escape(separators).encode(), rb'(?:[^"\\\n]|\\[^"\n])*+'
    cell = rb'(?<![^%b\n])"%b(?:\\"%b)++"(?![^%b\r\n])' % (edge, inside, inside, edge)
    return re.sub(cell, lambda found: found[0].replace(b'\\"', b'""'), data)


def records(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each record with the number of lines before it. A quote inside a cell is just a character."""
    csv.field_size_limit(_LONGEST_CELL)
    lines = io.StringIO(re.sub("\r(?!\n)", " ", text), newline="\n").readlines()
    at = 0

    def unread() -> Iterator[str]:
        nonlocal at
        while at < len(lines):
            at += 1
            yield lines[at - 1]

    reader = csv.reader(unread(), delimiter=delimiter, skipinitialspace=True)
    while (start := at) < len(lines):
        if lines[start].count('"') % 2 and (cells := _row_with_stray_quote(lines, at, delimiter)):
            at += 1
            yield start, cells
            continue
        try:
            cells = next(reader)
            if at - start > 1 or (at == len(lines) and lines[start].count('"') % 2):
                # Only a well-closed quote may take in further lines, or rows would vanish into it.
                list(csv.reader(lines[start:at], reader.dialect, strict=True))
        except csv.Error as error:
            raise QuoteError(start) from error
        if at - start > 2 and _are_rows(lines[start:at], delimiter):
            raise QuoteError(start, hides_rows=True)
        yield start, cells


def _row_with_stray_quote(lines: Sequence[str], at: int, delimiter: str) -> list[str] | None:
    """The line's cells, if it leaves a quote open although it is a whole row like the next."""
    cells, opened = _alone(lines[at], delimiter)
    if opened is None:
        return None
    is_last = opened == len(cells) - 1
    followed = at + 1 < len(lines) and bool(lines[at + 1].strip())
    neighbours = [lines[at + 1 if followed else at - 1]]
    if cells[opened] == '"' and not is_last:  # the next line may be a comment or a header
        neighbours.append(lines[at - 1])
    if not any(_alike(cells, _alone(line, delimiter)[0]) for line in neighbours):
        return None
    # A quote alone is a ditto mark, and text between tabs is seldom quoted.
    if (cells[opened] == '"' and (followed or not is_last)) or (delimiter == "\t" and followed):
        return cells
    if followed:
        raise QuoteError(at, hides_rows=True)
    return None


def _alone(line: str, delimiter: str) -> tuple[list[str], int | None]:
    """The cells of one line, and which of them starts with a quote that the line leaves open."""
    reader = csv.reader([line.rstrip("\r\n"), ""], delimiter=delimiter, skipinitialspace=True)
    cells = next(reader)
    if reader.line_num == 1:
        return cells, None
    return [*cells[:-1], *f'"{cells[-1]}'.split(delimiter)], len(cells) - 1


def _alike(first: Sequence[str], second: Sequence[str]) -> bool:
    """Whether two lines have as many cells, and their values in the same places."""
    if len(first) != len(second) or len(first) < 2:
        return False
    pairs = [
        (looks_like_value(a.strip()), looks_like_value(b.strip()))
        for a, b in zip(first, second, strict=True)
        if not (looks_missing(a.strip()) or looks_missing(b.strip()) or '"' in a + b)
    ]
    return (True, True) in pairs and all(a == b for a, b in pairs)


def _are_rows(lines: Sequence[str], delimiter: str) -> bool:
    first, *others = (_alone(line, delimiter)[0] for line in lines[:200])
    return sum(_alike(first, other) for other in others) > len(others) / 2
