"""Text files.

Each chunk is first given to the native parser with only the wanted columns. A chunk that shows
anything unusual, and the first and last always, is read again as text and tidied.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from itertools import chain, islice

import numpy as np
import polars as pl

from recta.data.carried_columns import (
    Spelling,
    is_copied_as_it_is,
    is_spelled_as_output,
    spellings_of,
)
from recta.data.defusing import defused
from recta.data.infer.cells import LITERAL, MARKER, cleaned
from recta.data.read_ahead import map_ahead, read_ahead
from recta.data.source import PART_BYTES, Batch, Mapper, Request, Source
from recta.data.sources.spelled import Scan, SpelledSource
from recta.data.text import chunks, iso_dates
from recta.data.text.chunks import Chunk
from recta.data.text.dialect import (
    Dialect,
    detect_encoding,
    detect_separator,
    not_a_table,
    separator_hint,
)
from recta.data.text.grid import Grid, blank
from recta.data.text.header import (
    SAMPLE_ROWS,
    find_header,
    is_blank,
    looks_like_value,
    looks_missing,
)
from recta.data.text.quotes import QuoteError, ends_inside, records
from recta.data.typed_lines import LINES, lines_of
from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct

#: Each chunk has steps that take one core, so with fewer at a time the others would stand idle.
_PARSERS = 3
#: Each column of each chunk has a fixed cost, so a wide table's chunks are a few times as long.
_COLUMNS_A_CHUNK, _LONGEST_CHUNK = 1_000, 4
_FEW_ROWS, _MOST_HELD_CELLS = 1_500, 30_000_000
#: Whoever judges the columns by the first rows stops after so many.
_FIRST_ROWS = 20_000
#: Numbers that say nothing about the decimal mark.
_MUTE_NUMBER = r"^-?(?:[0-9]+|[1-9][0-9]{0,2}[.,][0-9]{3})$"
_MARKUP = re.compile(r'(?i)\s*(?:<(?:\?xml|!doctype|html|table)|\[?\s*\{\s*"|%PDF-)')
#: A long file is sampled at this many places.
_SAMPLED_PLACES = 24
_USUAL_COMPRESSION = 3
_USUAL_MARKS: dict[str | None, str | None] = {";": ",", "\t": None}


@struct
class _Parsed:
    frame: pl.DataFrame  #: with its columns named by position
    original: pl.DataFrame | None
    lines: int  #: more than its rows, if some cell has a line break
    starts: np.ndarray | None


class TextSource(SpelledSource):
    _output_separator: str | None = None

    def _open(self, request: Request) -> None:
        options, file = request.options, self._file
        self._end, self._chunk_scale = None, 1
        #: The bytes that this source covers, if it is a part; the last part has no stop.
        self._start = self._lines_before = 0
        self._stop: int | None = None
        with file.open() as stream:
            start = stream.read(chunks.HEAD_BYTES)
        encoding = options.encoding or detect_encoding(start, file.name)
        self._dialect = Dialect(encoding, None)
        self._bare_returns = re.search(b"\r[^\r\n]", start) is not None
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
        lines = text.split("\n", 4 * SAMPLE_ROWS)[:-1]
        text = self._dialect.delimited(text.encode()).decode()
        with self._explained(b"", skipped + 1):
            found = list(islice(records(text, self._dialect.delimiter), SAMPLE_ROWS))
        rows = [row for _, row in found]
        bare_commas = self._dialect.separator == "," and not (options.sep or text.startswith('"'))
        header = find_header(rows, request, bare_commas=bare_commas, prose=self._prose(lines))
        if header is None:
            raise RectaError("{file} has no table in it.", file=file.name)
        offsets = [skipped + line for line, _ in found] + [skipped + text.count("\n") + 1]

        self._header = header
        self._chunk_scale = min(1 + header.width // _COLUMNS_A_CHUNK, _LONGEST_CHUNK)
        self._lines_above = offsets[header.start]
        if not first.last and self._is_short_and_wide(first):
            pieces = list(self._raw_chunks(0, None))
            first = Chunk(b"".join(one.data for one in pieces), True, True, pieces[-1].quoted)
        self._quotes_text = quotes_only_text(chunks.after_lines(first.data, self._lines_above))
        self._head_is_labelled = chunks.may_have_totals(first.data)
        head = self._grid(self._prepared(first), self._lines_above + 1)
        self._bytes_a_row = len(first.data) / max(1, len(head.lines))
        titles = [*range(1, skipped + 1), *(offsets[row] + 1 for row in header.titles)]
        blanks = sum(is_blank([cell.strip() for cell in row]) for row in rows[: header.start])
        self._begin(
            request,
            header,
            head,
            complete=first.last,
            above=(titles, blanks),
            usual_mark=_USUAL_MARKS.get(self._dialect.separator, "."),
            quotes_text=self._quotes_text,
        )

    def _is_short_and_wide(self, first: Chunk) -> bool:
        """Then each column of each chunk costs more than holding the whole as text does."""
        rows = chunks.line_count(first.data) * self._file.size / len(first.data)
        is_few = rows <= _FEW_ROWS and rows * self._header.width <= _MOST_HELD_CELLS
        return is_few and self._chunk_scale > 1 and not self._file.compressed

    def _prose(self, lines: Sequence[str]) -> set[int]:
        """Which of the first lines are comments that cannot be the header of aligned text."""
        rows = [line for line in lines[:SAMPLE_ROWS] if line.strip()[:1] not in ("", "#")]
        if not (self._dialect.aligned and rows):
            return set()
        comments = (at for at, line in enumerate(lines) if line.lstrip().startswith("#"))
        return {at for at in comments if self._dialect.is_prose(lines[at], rows[len(rows) // 2])}

    def _further_rows(self, rows: int) -> Iterator[pl.DataFrame]:
        encoding = self._dialect.encoding
        if self._file.compressed or self._end or "16" in encoding or "32" in encoding:
            return
        each, pieces = rows // _SAMPLED_PLACES + 1, []
        with self._file.open() as stream:
            for place in range(1, _SAMPLED_PLACES + 1):
                stream.seek(self._file.size * place // (_SAMPLED_PLACES + 1))
                lines = stream.read(int(self._bytes_a_row * (2 * each + 2))).split(b"\n")
                text = b"\n".join([*lines[1:-1][:each], b""]).decode(encoding, "replace")
                pieces.append(self._prepared(Chunk(text.encode(), False, False, True)))
        delimiter, width = self._dialect.delimiter, self._header.width
        data = b"".join(p for p in pieces if p and chunks.is_regular(p, delimiter, width))
        with suppress(RectaError):  # a pass will meet the fault, and name its true row
            yield self._data(self._grid(data, 1), last=False).cells

    def estimated_rows(self) -> int:
        if self._complete:
            return len(self._head.lines)
        size = (self._stop or self._file.size) - self._start
        size *= _USUAL_COMPRESSION if self._file.compressed else 1
        size //= 2 if self._dialect.encoding.startswith("utf-16") else 1
        return round(size / self._bytes_a_row)

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        """Ranges of bytes, where a line end is sure to be the end of a row."""
        seekable = not (self._file.compressed or self._bare_returns or self._end)
        plain = self._dialect.encoding in ("utf-8", "utf-8-sig")
        if self._complete or not (seekable and plain) or self.is_part:
            return [self]
        cuts = [0]
        with self._file.open() as stream:
            for offset in range(PART_BYTES, self._file.size - PART_BYTES // 2, PART_BYTES):
                stream.seek(offset)
                stream.readline()
                chunks.rest_of_heading(stream, stream.readline())
                if cuts[-1] < stream.tell() < self._file.size - chunks.TAIL_BYTES:
                    cuts.append(stream.tell())
        if len(cuts) == 1:
            return [self]
        starts, before, lines, inside = [0], [0], 0, False
        outlines = list(on_workers(TextSource._outline, list(map(self._part, cuts, cuts[1:]))))
        for cut, (count, ends, _) in zip(cuts[1:], outlines, strict=True):
            lines, inside = lines + count, ends[inside]
            if not inside:
                starts.append(cut)
                before.append(lines)
        if any(labelled for *_, labelled in outlines) and not self._header.keep_all:
            _ = self._subtotals  # found once, for all the parts
        parts = list(map(self._part, starts, [*starts[1:], None]))
        for part, lines in zip(parts, before, strict=True):
            part._lines_before = lines
        return parts

    def _outline(self) -> tuple[int, list[bool], bool]:
        """A part's lines, whether it ends in a quoted cell, and whether it may have totals.

        The second is given for a start outside such a cell, and for one inside.
        """
        lines, ends, labelled = 0, [False, True], False
        for chunk in self._raw_chunks(self._start, self._stop):
            lines += chunks.line_count(chunk.data)
            ends = [ends_inside(chunk.data, self._dialect.separator, starts_inside=e) for e in ends]
            labelled = labelled or chunks.may_have_totals(chunk.data)
        return lines, ends, labelled

    def _part(self, start: int, stop: int | None) -> TextSource:
        part = copy.copy(self)
        part._start, part._stop, part.is_part = start, stop, True
        part._formats = dict(self._formats)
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
                length = stop and stop - start
                separator, scale = self._dialect.separator, self._chunk_scale
                cut = chunks.cut(text, separator, starts=not start, length=length, scale=scale)
                yield from chunks.first_lines(cut, self._end - 1) if self._end else cut
            except UnicodeError as error:
                raise RectaError(
                    "{file} is not whole {encoding} text. Copy it again, or name its encoding "
                    "with --encoding.",
                    file=self._file.name,
                    encoding=self._dialect.encoding,
                ) from error

    def _prepared(self, chunk: Chunk) -> bytes:
        data = chunks.after_lines(chunk.data, self._lines_above) if chunk.first else chunk.data
        data = self._dialect.delimited(data, chunk.quoted)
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
        except QuoteError as error:
            if error.hides_rows:
                raise RectaError(
                    "Row {line} of {file} opens a quote that would take the rows below it into one "
                    "cell. Remove the quote, or close it.",
                    line=line + self._lines_before + error.line,
                    file=self._file.name,
                ) from error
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

    @cached_property
    def _as_typed(self) -> Collection[str]:
        formats, head = self._formats.items() if self._request.copies_to_text else (), self._head
        return {n for n, form in formats if is_spelled_as_output(self._cells(head, n), form)}

    def _each_spelling(self, names: Sequence[str]) -> Iterator[Mapping[str, Spelling]]:
        if self._complete:
            yield from super()._each_spelling(names)
            return

        def attempt(chunk: Chunk) -> tuple[Chunk, bytes, dict[str, Spelling] | None]:
            data = self._prepared(chunk)
            is_end = chunk.first or chunk.last
            return chunk, data, None if is_end else self._lossless(data, chunk.quoted, list(names))

        line = 1 if self._start else self._lines_above + 1
        with (
            closing(self._raw_chunks(self._start, self._stop)) as raw,
            closing(map_ahead(attempt, raw, _PARSERS)) as attempts,
        ):
            for chunk, data, found in attempts:
                yield found or self._spelling_in(self._grid(data, line), names, last=chunk.last)
                line += chunks.line_count(data)

    def _lossless(self, data: bytes, quoted: bool, names: list[str]) -> dict[str, Spelling] | None:
        """The columns' spellings if all their cells are values, so that no line needs tidying."""
        positions, delimiter = self._header.positions, self._dialect.delimiter
        if not names or (quoted and chunks.row_starts(data, delimiter, self._header.width) is None):
            return None
        dtypes = {positions[name]: pl.String() for name in names}
        if (cells := chunks.parse(data, delimiter, self._header.width, dtypes, quoted)) is None:
            return None
        found = spellings_of({n: cells.get_column(str(positions[n])) for n in names}, self._formats)
        return found if all(spelling.lossless for spelling in found.values()) else None

    def _telling_cells(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        positions = {self._header.positions[name]: pl.String() for name in names}
        line = self._lines_above + 1
        for chunk in self._raw_chunks(0, None):
            data = self._prepared(chunk)
            cells = chunks.parse(
                data, self._dialect.delimiter, self._header.width, positions, chunk.quoted
            )
            if cells is None or self._may_tell(cells, names):
                yield self._data(self._grid(data, line), last=chunk.last).cells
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

    def _batches(self, reading: Scan) -> Iterator[Batch]:
        if reading.original:
            # Not dates: the parser takes +2020-01-01, which a spreadsheet would subtract.
            numbers = (name for name in self._as_typed if self._formats[name].kind == "number")
            self.defused = frozenset([LINES, *numbers])
        if not self._complete:
            return _ahead_after_first_rows(self._streamed(reading))
        self._file.check()
        labelled = self._head_is_labelled
        return self._from_grid(self._head, reading, first=True, last=True, labelled=labelled)

    def _streamed(self, reading: Scan) -> Generator[Batch, None, None]:
        line = 1 if self._start else self._lines_above + 1

        def attempt(chunk: Chunk) -> tuple[Chunk, bytes, _Parsed | None]:
            data = self._prepared(chunk)
            is_end = chunk.first or chunk.last
            return chunk, data, None if is_end else self._parsed(reading, data, chunk.quoted)

        with (
            closing(self._raw_chunks(self._start, self._stop)) as raw,
            closing(map_ahead(attempt, raw, _PARSERS)) as later,
        ):
            first = map(attempt, islice(raw, chunks.SHORT_CHUNKS))
            for chunk, data, parsed in chain(first, later):
                if parsed is None:
                    is_head = chunk.first and not self.is_part
                    grid = self._head if is_head else self._grid(data, line)
                    labelled = chunks.may_have_totals(data)
                    yield from self._from_grid(
                        grid, reading, first=chunk.first, last=chunk.last, labelled=labelled
                    )
                else:
                    yield from self._from_parsed(parsed, line, reading)
                line += parsed.lines if parsed else chunks.line_count(data)

    def _from_parsed(self, parsed: _Parsed, line: int, reading: Scan) -> Iterator[Batch]:
        frame, original, positions = parsed.frame, parsed.original, self._header.positions
        frame = frame.cast({pl.Date: pl.Datetime("us")}) if pl.Date in frame.dtypes else frame
        by_position = dict(zip(frame.columns, frame.get_columns(), strict=True))
        columns = {name: by_position[str(positions[name])] for name in reading.columns}
        if original is not None and LINES not in original:
            columns |= self._dates_among(original, reading.columns)
        if parsed.starts is None or parsed.lines == frame.height:
            return self._from_columns(columns, range(line, line + frame.height), reading, original)
        return self._from_columns(columns, line + parsed.starts, reading, original)

    def _parsed(self, reading: Scan, data: bytes, quoted: bool) -> _Parsed | None:
        """A chunk's wanted columns, if it has only ordinary rows."""
        width, delimiter = self._header.width, self._dialect.delimiter
        decimal, dtypes = self._native_dtypes(reading, data)
        if reading.original:
            dtypes = self._carrying_dtypes(dtypes, decimal)
        witness = self._witness(dtypes)
        # Without quotes, a full last column and the right number of delimiters prove the shape.
        dtypes.setdefault(width - 1, pl.String())
        frame = chunks.parse(data, delimiter, width, dtypes, quoted, decimal_comma=decimal == ",")
        if (
            frame is None
            or self._has_other_rows(frame, witness)
            or not iso_dates.have_full_years(frame)
        ):
            return None
        starts, lines = None, frame.height
        if quoted or frame[str(width - 1)].has_nulls():
            starts, lines = chunks.row_starts(data, delimiter, width), chunks.line_count(data)
            regular = starts is not None and len(starts) == frame.height
        else:
            expected = frame.height * (width - 1)
            regular = len(dtypes) == width or chunks.count(data, ord(delimiter)) == expected
        all_numbers = frame.width == width and pl.String not in frame.dtypes
        if regular and not (all_numbers or self._header.keep_all) and chunks.may_have_totals(data):
            regular = not (self._subtotals.sure or self._subtotals.doubtful)
        if not regular:
            return None
        frame = frame.rechunk()
        original = self._carried(frame, data, quoted) if reading.original else None
        return _Parsed(frame, original, lines, starts)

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
        dated = [self._header.positions[n] for n in reading.columns if self._is_plain_date(n)]
        if dated:
            found = iso_dates.at_both_ends(data, self._dialect.delimiter, self._header.width, dated)
            dtypes |= dict.fromkeys(found, pl.Date())
        return decimal, dtypes

    def _is_plain_date(self, name: str) -> bool:
        form = self._formats[name]
        return form.kind == "date" and not (form.date_format or form.time_zone or self._options.na)

    def _carrying_dtypes(
        self, wanted: Mapping[int, pl.DataType], decimal: str
    ) -> dict[int, pl.DataType]:
        """For every column: text, unless it is needed as values and may be read as such."""
        dtypes: dict[int, pl.DataType] = {}
        for name, position in self._header.positions.items():
            dtype = wanted.get(position) if name in self._as_typed else self._carried_dtype(name)
            dtype = None if wanted.get(position) == pl.String else dtype
            if dtype is None or (dtype == pl.Float64 and self._formats[name].decimal != decimal):
                dtype = pl.String()
            dtypes[position] = dtype
        return dtypes

    def copy_lines(self, separator: str) -> None:
        self._output_separator = separator

    def _is_copied_whole(self, parsed: pl.DataFrame, data: bytes) -> bool:
        """Whether writing the cells of a chunk without quotes would give its lines back."""
        # A column that is copied as typed has a row in the head, which gives the output its names.
        if not self._as_typed or self._dialect.delimiter != self._output_separator:
            return False
        if pl.Date in parsed.dtypes and b"+" in data:
            return False
        for name, at in self._header.positions.items():
            cells, spelling = parsed[str(at)], (self._spellings or {}).get(name)
            if (spelling and spelling.keeps_values) or not (
                is_copied_as_it_is(cells) if cells.dtype == pl.String else name in self._as_typed
            ):
                return False
        return len(self._header.positions) == self._header.width > 1

    def _carried(self, parsed: pl.DataFrame, data: bytes, quoted: bool) -> pl.DataFrame:
        is_whole = not quoted and self._is_copied_whole(parsed, data)
        if is_whole and (lines := lines_of(data)) is not None and lines.height == parsed.height:
            return lines
        positions = self._header.positions
        columns = {name: parsed[str(at)] for name, at in positions.items()}
        # Cells that were read as values need no tidying, only their text.
        values = [name for name in self._as_typed if columns[name].dtype != pl.String]
        columns |= {
            n: self._carried_cells(n, c) for n, c in columns.items() if c.dtype == pl.String
        }
        if values:
            dtypes = {positions[name]: pl.String() for name in values}
            texts = chunks.parse(data, self._dialect.delimiter, self._header.width, dtypes, quoted)
            assert texts is not None
            columns |= {name: texts[str(positions[name])].rechunk() for name in values}
        return pl.DataFrame(columns)

    def _carried_cells(self, name: str, cells: pl.Series) -> pl.Series:
        """Cells that the parser took as numbers never come here, and cannot be formulas."""
        cells = super()._carried_cells(name, cells)
        return defused(cells) if name in self.defused else cells

    def _dates_among(self, carried: pl.DataFrame, names: Sequence[str]) -> dict[str, pl.Series]:
        """Those that need not be parsed again, as neither --na nor a time zone bears on them."""
        plain = (n for n in names if not (self._options.na or self._formats[n].time_zone))
        return {n: carried[n].cast(pl.Datetime("us")) for n in plain if carried[n].dtype == pl.Date}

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


def _ahead_after_first_rows(batches: Generator[Batch, None, None]) -> Iterator[Batch]:
    with closing(batches):
        rows = 0
        for batch in batches:
            yield batch
            if (rows := rows + batch.frame.height) >= _FIRST_ROWS:
                break
        yield from read_ahead(batches)


def quotes_only_text(data: bytes) -> bool:
    """Whether text is quoted and NA is not, which is how R tells a missing value from a level."""
    if b'"' not in data:
        return False
    unquoted = re.sub(rb'"[^"]*"', b"", data[:20_000].rpartition(b"\n")[0])
    words = set(re.findall(rb"[A-Za-z]{2,}", unquoted)) - {b"NA", b"NaN", b"Inf", b"TRUE", b"FALSE"}
    return not words and re.search(rb'"[^",;\t\r\n]*[A-Za-z]', data[:20_000]) is not None
