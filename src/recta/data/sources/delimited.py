"""Text files.

Each chunk is first given to the native parser with only the wanted columns. A chunk that shows
anything unusual, and the first and last always, is read again as text and tidied.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate, islice, pairwise

import numpy as np
import polars as pl

from recta.data.disk import File
from recta.data.infer.cells import LITERAL, MARKER, cleaned
from recta.data.infer.column_formats import Judge
from recta.data.notes import SkippedRows
from recta.data.read_ahead import map_ahead, read_ahead
from recta.data.source import PART_BYTES, Batch, Mapper, Request, Source
from recta.data.sources.spelled import Scan, SpelledSource
from recta.data.text import chunks
from recta.data.text.chunks import Chunk
from recta.data.text.dialect import (
    Dialect,
    OpenQuoteError,
    detect_encoding,
    detect_separator,
    not_a_table,
    records,
    separator_hint,
)
from recta.data.text.grid import Grid, blank, data_rows
from recta.data.text.header import SAMPLE_ROWS, find_header, looks_like_value, looks_missing
from recta.errors import RectaError
from recta.messages import Message

_PARSERS = 2
#: Numbers that say nothing about the decimal mark.
_MUTE_NUMBER = r"^-?(?:[0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})$"
_MARKUP = re.compile(r'(?i)\s*(?:<(?:\?xml|!doctype|html|table)|\[?\s*\{\s*"|%PDF-)')
_USUAL_COMPRESSION = 3
_USUAL_MARKS: dict[str | None, str | None] = {";": ",", "\t": None}


class TextSource(SpelledSource):
    def __init__(self, file: File, request: Request) -> None:
        options = request.options
        self._file = file
        #: The bytes that this source covers, if it is a part; the last part has no stop.
        self._start = self._lines_before = 0
        self._stop: int | None = None
        with file.open() as stream:
            head = stream.read(chunks.HEAD_BYTES)
        encoding = options.encoding or detect_encoding(head, file.name)
        self._dialect = Dialect(encoding, None)
        self._bare_returns = re.search(b"\r[^\r\n]", head) is not None
        with closing(self._raw_chunks(0, None)) as raw:
            first = next(raw)

        text = self._decoded(first.data, 1)
        if _MARKUP.match(text):
            raise not_a_table(file.name)
        hint = separator_hint(text)
        skipped = options.skip or int(hint is not None)
        text = chunks.after_lines(first.data, skipped).decode()
        self._dialect = Dialect(
            encoding, options.sep or hint or detect_separator(text, request.known)
        )
        text = self._dialect.delimited(text.encode()).decode()
        with self._explained(b"", skipped + 1):
            found = list(islice(records(text, self._dialect.delimiter), SAMPLE_ROWS))
        rows = [row for _, row in found]
        unquoted_commas = self._dialect.separator == "," and not text.startswith('"')
        header = find_header(rows, request, commas_may_split=unquoted_commas)
        if header is None:
            raise RectaError("{file} has no table in it.", file=file.name)
        offsets = [skipped + line for line, _ in found] + [skipped + text.count("\n") + 1]

        self._header = header
        self._lines_above = offsets[header.start]
        self._multiline = any(b - a > 1 for a, b in pairwise(offsets[header.start : -1]))
        self._quotes_text = _quotes_only_text(chunks.after_lines(first.data, self._lines_above))
        self._head_bytes = len(first.data)
        usual_mark = _USUAL_MARKS.get(self._dialect.separator, ".")
        super().__init__(
            file,
            header,
            self._grid(self._prepared(first), self._lines_above + 1),
            complete=first.last,
            title_lines=[offsets[row] + 1 for row in header.titles],
            judge=Judge(options, request.known, usual_mark, self._quotes_text),
        )
        self._bytes_a_row = self._head_bytes / max(1, len(self._head.lines))

    def estimated_rows(self) -> int:
        if self._complete:
            return len(self._head.lines)
        size = (self._stop or self._file.size) - self._start
        size *= _USUAL_COMPRESSION if self._file.compressed else 1
        size //= 2 if self._dialect.encoding.startswith("utf-16") else 1
        return round(size / self._bytes_a_row)

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        """Ranges of bytes, where a line end is sure to be the end of a row."""
        seekable = not (self._file.compressed or self._multiline or self._bare_returns)
        plain = self._dialect.encoding in ("utf-8", "utf-8-sig")
        if self._complete or not (seekable and plain) or self._start or self._stop:
            return [self]
        starts = [0]
        with self._file.open() as stream:
            for offset in range(PART_BYTES, self._file.size - PART_BYTES // 2, PART_BYTES):
                stream.seek(offset)
                starts.append(offset + len(stream.readline()))
        parts = list(map(self._part, starts, [*starts[1:], None]))
        lengths = on_workers(TextSource._line_count, parts[:-1])
        for part, lines in zip(parts[1:], accumulate(lengths), strict=True):
            part._lines_before = lines
        return parts

    def _part(self, start: int, stop: int | None) -> TextSource:
        part = copy.copy(self)
        part._start, part._stop = start, stop
        part._census, part._surveyed = dict(self._census), set(self._surveyed)
        part._head = Grid(self._head.cells.clear(), self._head.lines[:0], self._head.widths[:0])
        return part

    def _described(self) -> Message:
        return self._dialect.described()

    def _raw_chunks(self, start: int, stop: int | None) -> Generator[Chunk, None, None]:
        with self._file.open() as stream:
            stream.seek(start)
            text = chunks.as_utf8(stream, self._dialect.encoding, bare_returns=self._bare_returns)
            try:
                yield from chunks.cut(text, starts=not start, length=stop and stop - start)
            except UnicodeError as error:
                raise RectaError(
                    "{file} is not whole {encoding} text. Copy it again, or name its encoding "
                    "with --encoding.",
                    file=self._file.name,
                    encoding=self._dialect.encoding,
                ) from error

    def _prepared(self, chunk: Chunk) -> bytes:
        data = chunks.after_lines(chunk.data, self._lines_above) if chunk.first else chunk.data
        data = self._dialect.delimited(data)
        return data.replace(b'"NA"', f'"{LITERAL}NA"'.encode()) if self._quotes_text else data

    def _grid(self, data: bytes, line: int) -> Grid:
        with self._explained(data, line):
            return chunks.to_grid(data, self._dialect.delimiter, self._header.width, line)

    def _decoded(self, data: bytes, line: int) -> str:
        with self._explained(data, line):
            return data.decode()

    @contextmanager
    def _explained(self, data: bytes, line: int) -> Iterator[None]:
        try:
            yield
        except UnicodeDecodeError as error:
            raise RectaError(
                "Row {line} of {file} is not {encoding} text. Name the file's encoding with "
                "--encoding, such as cp1252 or utf-8.",
                line=line + self._lines_before + data.count(b"\n", 0, error.start),
                file=self._file.name,
                encoding=self._dialect.encoding,
            ) from error
        except OpenQuoteError as error:
            raise RectaError(
                "Row {line} of {file} opens a quote that is not closed. Close or remove it; if the "
                "row is the last, the file may have been cut short.",
                line=line + self._lines_before + error.line,
                file=self._file.name,
            ) from error

    def _grids(self) -> Iterator[tuple[Grid, bool]]:
        if self._complete:
            yield self._head, True
            return
        line = self._lines_above + 1
        for chunk in self._raw_chunks(0, None):
            data = self._prepared(chunk)
            yield self._grid(data, line), chunk.last
            line += chunks.line_count(data)

    def _telling_cells(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        positions = {self._header.positions[name]: pl.String() for name in names}
        line = self._lines_above + 1
        for chunk in self._raw_chunks(0, None):
            data = self._prepared(chunk)
            cells = chunks.parse(
                data, self._dialect.delimiter, self._header.width, positions, chunk.quoted
            )
            if cells is None or self._may_tell(cells, names):
                grid = self._grid(data, line)
                yield data_rows(
                    grid, self._header, SkippedRows(), np.asarray, last=chunk.last
                ).cells
            line += chunks.line_count(data)

    def _may_tell(self, cells: pl.DataFrame, names: Sequence[str]) -> bool:
        for name in names:
            column = cells[str(self._header.positions[name])].drop_nulls()
            mute = MARKER if self._census[name].empty else f"{_MUTE_NUMBER}|{MARKER}"
            if not column.str.contains(mute).all():
                return True
        return False

    def _lines(self, lines: np.ndarray) -> np.ndarray:
        return lines + self._lines_before

    def _line_count(self) -> int:
        raw = self._raw_chunks(self._start, self._stop)
        return sum(chunks.line_count(chunk.data) for chunk in raw)

    def _batches(self, reading: Scan) -> Iterator[Batch]:
        return super()._batches(reading) if self._complete else read_ahead(self._streamed(reading))

    def _streamed(self, reading: Scan) -> Generator[Batch, None, None]:
        line = 1 if self._start else self._lines_above + 1
        attempt = partial(self._attempt, reading)
        with (
            closing(self._raw_chunks(self._start, self._stop)) as raw,
            closing(map_ahead(attempt, raw, _PARSERS)) as attempts,
        ):
            for chunk, (data, frame) in attempts:
                if frame is None:
                    grid = self._grid(data, line)
                    yield from self._from_grid(grid, reading, first=chunk.first, last=chunk.last)
                    line += chunks.line_count(data)
                else:
                    positions = self._header.positions
                    columns = {name: frame[str(positions[name])] for name in reading.columns}
                    lines = np.arange(line, line + frame.height)
                    yield from self._from_columns(columns, lines, reading)
                    line += frame.height

    def _attempt(self, reading: Scan, chunk: Chunk) -> tuple[bytes, pl.DataFrame | None]:
        """The chunk's text and, if every line of it is an ordinary row, its wanted columns."""
        data = self._prepared(chunk)
        if chunk.first or chunk.last or reading.original:
            return data, None
        width, delimiter = self._header.width, self._dialect.delimiter
        decimal, dtypes = self._native_dtypes(reading, data)
        witness = self._witness(dtypes)
        # Without quotes, a full last column and the right number of delimiters prove the shape.
        dtypes.setdefault(width - 1, pl.String())
        quoted = chunk.quoted
        frame = chunks.parse(data, delimiter, width, dtypes, quoted, decimal_comma=decimal == ",")
        if frame is None or self._has_other_rows(frame, witness):
            return data, None
        if quoted or frame[str(width - 1)].has_nulls():
            regular = chunks.is_regular(data, delimiter, width)
        else:
            expected = frame.height * (width - 1)
            regular = len(dtypes) == width or chunks.count(data, ord(delimiter)) == expected
        return data, frame if regular else None

    def _native_dtypes(self, reading: Scan, data: bytes) -> tuple[str, dict[int, pl.DataType]]:
        """The decimal mark for the parser, and the dtype in which to trust it with each column."""
        marks = {self._formats[name].decimal for name in reading.columns}
        # With decimal commas the parser takes points too, and would read 1.250 as 1.25.
        decimal = "," if "," in marks and b"." not in data else "."
        dtypes: dict[int, pl.DataType] = {}
        for name in reading.columns:
            dtype = None if name in reading.untidy else self._bare_dtype(name)
            if dtype is None or (dtype == pl.Float64 and self._formats[name].decimal != decimal):
                dtype = pl.String()
            dtypes[self._header.positions[name]] = dtype
        return decimal, dtypes

    def _witness(self, dtypes: dict[int, pl.DataType]) -> int | None:
        """The column in which to look for a repeated heading; None if the parser would object."""
        for position, dtype in dtypes.items():
            above = [row[position] if position < len(row) else "" for row in self._header.preamble]
            if dtype != pl.String and not any(
                looks_like_value(c) or looks_missing(c) for c in above
            ):
                return None
        dtypes[0] = pl.String()
        return 0

    def _has_other_rows(self, frame: pl.DataFrame, witness: int | None) -> bool:
        """Whether some row may be blank or repeat the heading."""
        if witness is not None:
            starts = [row[0] for row in self._header.preamble]
            if frame.select(cleaned(pl.col(str(witness))).fill_null("").is_in(starts).any()).item():
                return True
        if any(column.dtype != pl.String and not column.has_nulls() for column in frame):
            return False
        empty = (
            blank(pl.col(name)) if dtype == pl.String else pl.col(name).is_null()
            for name, dtype in frame.schema.items()
        )
        return bool(frame.select(pl.all_horizontal(empty).any()).item())


def _quotes_only_text(data: bytes) -> bool:
    """Whether text is quoted and NA is not, which is how R tells a missing value from a level."""
    unquoted = re.sub(rb'"[^"]*"', b"", data[:20_000].rpartition(b"\n")[0])
    words = set(re.findall(rb"[A-Za-z]{2,}", unquoted)) - {b"NA", b"NaN", b"Inf", b"TRUE", b"FALSE"}
    return not words and re.search(rb'"[^",;\t\r\n]*[A-Za-z]', data[:20_000]) is not None
