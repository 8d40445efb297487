"""A text file as chunks of UTF-8 that end where rows end, and the cells of one chunk."""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Generator, Iterable, Iterator, Mapping
from itertools import chain, pairwise, repeat
from typing import IO

import numpy as np
import polars as pl

from recta.data.infer.cells import SUM_HINTS
from recta.data.text.grid import Grid, grid_of, positional
from recta.data.text.outline import may_open_a_cell, outline
from recta.data.text.quotes import ends_inside, records
from recta.structs import struct

HEAD_BYTES = 1 << 20
CHUNK_BYTES = 6 << 20
#: So many chunks are as short as the head, for readers that want only the first rows.
SHORT_CHUNKS = 3
#: The last chunk has at least this much, so that a footer is never split from the end.
TAIL_BYTES = 1 << 16

#: A quote that is still open after this much is taken as stray, and any line end will do.
_MOST_CELL_BYTES = 32 << 20
_MOST_TITLE_LINES = 8
#: A line that is surely data: it has a separator, and ends its last cell, and has a digit.
_DATA_LINE = re.compile(
    rb"(?=.*[0-9]).*[,;|\t].*[^,;|\s]\s*$|.*[0-9]\s+[-+.0-9]+\s*$|[-+.0-9]+\s*$"
)
#: The parser takes text that starts so for a compressed stream.
_ZLIB_STARTS = (b"x^", b"x\x01", b"x\xda")
_COUNTING_BLOCK = 1 << 17
_NEWLINE = ord("\n")


@struct
class Chunk:
    data: bytes
    first: bool
    last: bool
    quoted: bool  #: whether it may have a quote, which takes a pass over it to learn


class _Recoded(io.RawIOBase):
    """A stream in another encoding, or with old Mac line ends, as UTF-8 with line feeds."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        # An undecodable byte becomes one that is not UTF-8 either, to be reported with its line.
        self._text = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
        self._pending = b""

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        data = self._pending or self._text.read(len(buffer)).encode(errors="surrogatepass")
        size = min(len(data), len(buffer))
        buffer[:size], self._pending = data[:size], data[size:]
        return size


def as_utf8(stream: IO[bytes], encoding: str, *, bare_returns: bool) -> IO[bytes]:
    if encoding in ("utf-8", "utf-8-sig") and not bare_returns:
        return stream
    return io.BufferedReader(_Recoded(stream, encoding), 1 << 20)


def cut(
    stream: IO[bytes],
    separator: str | None,
    *,
    starts: bool = True,
    length: int | None = None,
    scale: int = 1,
) -> Generator[Chunk, None, None]:
    """Chunks from where the stream is. `length` stops them early, at the end of a line."""
    left = length

    quoted = False

    def take(size: int) -> bytes:
        nonlocal left, quoted
        data = _whole_lines(stream, size if left is None else min(size, left - 1))
        if left is None or left > len(data):
            data += rest_of_heading(stream, data[data.rfind(b"\n", 0, -1) + 1 :])
        quoted = quoted or b'"' in data
        if quoted and ends_inside(data, separator):
            data += _rest_of_cell(stream, separator, None if left is None else left - len(data))
        left = None if left is None else left - len(data)
        return data

    data = take(HEAD_BYTES)
    if starts:
        data = data.removeprefix(codecs.BOM_UTF8)
    short = [min(HEAD_BYTES, CHUNK_BYTES)] * (SHORT_CHUNKS - 1) if scale == 1 else []
    for size in chain(short, repeat(scale * CHUNK_BYTES)):
        following = take(size)
        if len(following) < TAIL_BYTES:
            data += following
            # The last chunk is read as text, which is slow, so it is kept short where that is safe.
            end = data.rfind(b"\n", 0, max(len(data) - TAIL_BYTES, 0)) + 1
            if end and not starts and length is None and _ends_a_row(data[:end], separator):
                yield Chunk(data[:end], False, False, quoted)
                data = data[end:]
            yield Chunk(data, starts, length is None, quoted)
            return
        yield Chunk(data, starts, False, quoted)
        data, starts = following, False


def first_lines(chunks: Iterable[Chunk], lines: int) -> Iterator[Chunk]:
    """The chunks as if their text ended after so many lines."""
    for chunk in chunks:
        if lines <= (here := line_count(chunk.data)):
            size = len(chunk.data) - len(after_lines(chunk.data, lines))
            yield Chunk(chunk.data[:size], chunk.first, True, chunk.quoted)
            return
        lines -= here
        yield chunk


def _whole_lines(stream: IO[bytes], size: int) -> bytes:
    """So many bytes, and then the rest of a line."""
    if size < 0:
        return b""
    if not isinstance(getattr(stream, "raw", None), io.FileIO):
        return stream.read(size) + stream.readline()
    # Finding the line's end first saves copying the whole chunk to append it.
    start = stream.tell()
    end = stream.seek(start + size) + len(stream.readline())
    stream.seek(start)
    return stream.read(end - start)


def rest_of_heading(stream: IO[bytes], line: bytes) -> bytes:
    """The lines after this one, up to one of data, so that no title is parted from its block."""
    lines: list[bytes] = []
    while line and len(lines) < _MOST_TITLE_LINES and not _DATA_LINE.match(line[-200:]):
        lines.append(line := stream.readline())
    return b"".join(lines)


def _ends_a_row(data: bytes, separator: str | None) -> bool:
    last = data[data.rfind(b"\n", 0, -1) + 1 :]
    return not (
        ends_inside(data, separator) or re.fullmatch(rb"[^,;|\t]*[^0-9]\s*|.*[,;\t]{2}\s*", last)
    )


def _rest_of_cell(stream: IO[bytes], separator: str | None, left: int | None) -> bytes:
    lines: list[bytes] = []
    room = _MOST_CELL_BYTES if left is None else min(left, _MOST_CELL_BYTES)
    while room > 0 and (line := stream.readline()):
        lines.append(line)
        room -= len(line)
        if b'"' in line and not ends_inside(line, separator, starts_inside=True):
            break
    return b"".join(lines)


def may_have_totals(data: bytes) -> bool:
    # Every such label has a byte from O upwards, which bare numbers lack.
    if (array := np.frombuffer(data, np.uint8)).max(initial=0) < ord("O"):
        return False
    try:
        # This way the bytes are not copied, as a lone value would be at each step.
        text = pl.Series(array).implode().cast(pl.Binary).append(pl.Series([b""])).cast(pl.String)
        pairs = SUM_HINTS.items() if text.str.contains("|".join(SUM_HINTS)).any() else ()
        return any(all(text.str.contains(p).any() for p in pair) for pair in pairs)
    except pl.exceptions.PolarsError:
        return True


def count(data: bytes, byte: int) -> int:
    """Several times faster than `bytes.count`, and other threads run meanwhile."""
    array = np.frombuffer(data, np.uint8)
    blocks = (array[i : i + _COUNTING_BLOCK] for i in range(0, len(array), _COUNTING_BLOCK))
    return sum(int(np.count_nonzero(block == byte)) for block in blocks)


def line_count(data: bytes) -> int:
    return count(data, _NEWLINE) + (bool(data) and not data.endswith(b"\n"))


def after_lines(data: bytes, lines: int) -> bytes:
    pieces = data.split(b"\n", lines)
    return pieces[lines] if len(pieces) > lines else b""


def is_regular(data: bytes, delimiter: str, width: int) -> bool:
    """Whether each line is one row of `width` cells, with quotes only around whole cells."""
    starts = row_starts(data, delimiter, width)
    return starts is not None and len(starts) == max(line_count(data), 1)


def row_starts(data: bytes, delimiter: str, width: int) -> np.ndarray | None:
    """The lines before each row, if all have `width` cells and quotes only around whole ones."""
    rows = outline(data, delimiter, width)
    return rows.starts if rows and (rows.widths == width).all() else None


def parse(
    data: bytes,
    delimiter: str,
    width: int,
    dtypes: Mapping[int, pl.DataType],
    quoted: bool = True,
    *,
    decimal_comma: bool = False,
) -> pl.DataFrame | None:
    """The columns at these positions by the native parser, or None if it objects to anything."""
    shielded = data.startswith(_ZLIB_STARTS)
    try:
        return pl.read_csv(
            b"\n" + data if shielded else data,
            skip_lines=int(shielded),
            has_header=False,
            separator=delimiter,
            quote_char='"' if quoted else None,
            schema=positional(width) | {str(position): dtype for position, dtype in dtypes.items()},
            columns=sorted(dtypes) if len(dtypes) < width else None,
            decimal_comma=decimal_comma,
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return None


def to_grid(data: bytes, delimiter: str, width: int, first_line: int) -> Grid:
    """Every cell as text. Raises UnicodeDecodeError and QuoteError."""
    if data and (grid := _mostly_natively(data, delimiter, width, first_line)):
        return grid
    return _in_python(data, delimiter, width, first_line)


def _mostly_natively(data: bytes, delimiter: str, width: int, first_line: int) -> Grid | None:
    """Python reads only the lines with another number of cells, such as blanks and comments."""
    quoted = may_open_a_cell(data, delimiter)
    if not (rows := outline(data, delimiter, width, quoted)):
        return None
    is_odd, view = rows.widths != width, memoryview(data)
    cuts = np.flatnonzero(np.diff(is_odd, prepend=False, append=False))
    bounds = [0, *np.append(0, rows.ends)[cuts].tolist(), len(data)]
    runs = [view[start:stop] for start, stop in pairwise(bounds)]
    texts = dict.fromkeys(range(width), pl.String())
    cells = parse(b"".join(runs[::2]) if len(cuts) else data, delimiter, width, texts, quoted)
    if cells is None or cells.height != np.count_nonzero(~is_odd):
        return None
    widths = np.full(len(is_odd), width)
    if len(cuts):
        if line_count(odd := b"".join(runs[1::2])) != np.count_nonzero(is_odd):
            return None  # whether a quote may join lines depends on their neighbours
        try:
            others = _in_python(odd, delimiter, width, first_line)
        except UnicodeDecodeError:
            return None
        cells = pl.concat([cells, others.cells])[np.argsort(np.argsort(is_odd, kind="stable"))]
        widths[is_odd] = others.widths
    return Grid(cells, first_line + rows.starts, widths)


def _in_python(data: bytes, delimiter: str, width: int, first_line: int) -> Grid:
    found = list(records(data.decode(), delimiter))
    return grid_of([row for _, row in found], [first_line + line for line, _ in found], width)
