"""Tables whose cells are spelled out as people wrote them: the base of text files and sheets."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from recta.data.carried_columns import own_text, values_or_text
from recta.data.disk import File
from recta.data.infer.cells import LITERAL
from recta.data.infer.census import Census, gather
from recta.data.infer.column_formats import Judge, is_ambiguous
from recta.data.infer.conversion import AmbiguousError, Converter
from recta.data.notes import SkippedRows, header_notes, how_read, percent_notes
from recta.data.source import Batch, ColumnFormat, Source, batch_rows, frame_of, place
from recta.data.text import totals
from recta.data.text.grid import Grid, check_widths, data_rows
from recta.data.text.header import Header
from recta.errors import RectaError
from recta.messages import Message

#: Formats are first judged from this many cells, unless the head is the whole of a small table.
_SAMPLE_CELLS = 30_000
_SAMPLE_ROWS = 1_000
_SMALL_CELLS = 600_000
_FEW_LEVELS = 15


@dataclass
class Scan:
    """One pass over the table: what is wanted of it, and what it has set aside so far."""

    columns: Sequence[str]
    original: bool
    converter: Converter
    skipped: SkippedRows = field(default_factory=SkippedRows)
    #: Columns that were expected to hold bare numbers, and turned out not to.
    untidy: set[str] = field(default_factory=set)


class SpelledSource(Source):
    """`head` is the first rows of data, untidied, and `complete` says that there are no more."""

    def __init__(
        self,
        file: File,
        header: Header,
        head: Grid,
        *,
        complete: bool,
        title_lines: Sequence[int],
        judge: Judge,
    ) -> None:
        self.name, self.paths, self.labels = file.name, (file.path,), header.labels
        self._file, self._options, self._header = file, judge.options, header
        self._head, self._complete, self._title_lines = head, complete, list(title_lines)
        self._judge = judge
        self._last_notes: list[Message] = []
        self._census: dict[str, Census] = dict.fromkeys(header.positions, Census())
        self._formats: dict[str, ColumnFormat] = {}
        self._surveyed: set[str] = set()

        sample = data_rows(head, header, SkippedRows(), np.asarray, last=complete)
        whole = complete and sample.cells.height * header.width <= _SMALL_CELLS
        rows = min(max(20, _SAMPLE_CELLS // header.width), _SAMPLE_ROWS)
        self._weigh(sample.cells if whole else sample.cells.head(rows), list(header.positions))
        if whole:
            self._surveyed = set(header.positions)
        self._survey([name for name in self._formats if self._wants_more(name)])

    @abstractmethod
    def _grids(self) -> Iterator[tuple[Grid, bool]]:
        """The whole table's rows in pieces, untidied, each with whether it is the last."""

    @abstractmethod
    def _described(self) -> Message:
        """The kind of file, to follow "Read as"."""

    def _lines(self, lines: np.ndarray) -> np.ndarray:
        return lines

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return self._formats

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        reading = Scan(self._checked(columns), original, Converter(self._options.na))
        yield from self._batches(reading)
        self._last_notes = [*reading.skipped.notes(), *reading.converter.notes()]

    def _read_as_text(self, columns: Sequence[str]) -> None:
        codes = {
            name: ColumnFormat("text", codes=True)
            for name in columns
            if self._formats[name].kind == "number" and name not in self._judge.known
        }
        self._judge = replace(self._judge, known={**self._judge.known, **codes})
        self._formats = self._judge.formats(self._census)

    def unreadable(self) -> Mapping[str, RectaError]:
        suspects = [
            name
            for name, census in self._census.items()
            if is_ambiguous(census, self._formats[name]) or _has_strays(census, self._formats[name])
        ]
        errors = {}
        if suspects:
            grid = self._tidy(self._head, SkippedRows(), first=True, last=self._complete)
        for name in suspects:
            try:
                converter = Converter(self._options.na)
                self._convert(name, self._cells(grid, name), grid.lines, converter)
            except RectaError as error:
                errors[name] = error
        return errors

    def undecided(self) -> set[str]:
        return {
            name
            for name, census in self._census.items()
            if census.empty or is_ambiguous(census, self._formats[name])
        }

    def notes(self) -> list[Message]:
        numbers = {n: e for n, e in self._census.items() if self._formats[n].kind == "number"}
        commas = any(
            census.comma or (census.doubtful_numbers and self._formats[name].decimal == ",")
            for name, census in numbers.items()
        )
        percents = [name for name, census in numbers.items() if census.percents]
        return [
            how_read(self._described(), decimal_commas=commas, header=self._header.has_header),
            *header_notes(self._header, self._title_lines),
            *percent_notes(percents),
            *self._last_notes,
        ]

    def _weigh(self, cells: pl.DataFrame, names: Sequence[str]) -> None:
        """Of `cells`, which are whole rows, the named columns."""
        self._weigh_columns(cells[:, [self._header.positions[name] for name in names]], names)

    def _weigh_columns(self, columns: pl.DataFrame, names: Sequence[str]) -> None:
        for name, census in zip(names, gather(columns, self._options), strict=True):
            self._census[name] += census
        self._formats = self._judge.formats(self._census)

    def _wants_more(self, name: str) -> bool:
        return self._judge.wants_more(name, self._census[name], self._formats[name])

    def _survey(self, names: Sequence[str]) -> None:
        """Read on until the table settles the formats of these columns, or ends."""
        names = [name for name in names if name not in self._surveyed]
        self._surveyed.update(names)
        if not names:
            return
        witnesses = []
        if any(self._census[name].doubtful_numbers for name in names):
            witnesses = [n for n, e in self._census.items() if 0 < e.integers == e.numbers]
        heard = list(dict.fromkeys([*names, *witnesses]))
        for cells in self._telling_cells(heard):
            self._weigh(cells, heard)
            if not (names := [name for name in names if self._wants_more(name)]):
                return
            # In place, so that the reader stops looking at the columns that are settled.
            heard[:] = dict.fromkeys([*names, *witnesses])

    def _telling_cells(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The table's rows of data, less any that are known to say nothing of these columns."""
        for grid, last in self._grids():
            yield data_rows(grid, self._header, SkippedRows(), np.asarray, last=last).cells

    def _batches(self, reading: Scan) -> Iterator[Batch]:
        self._file.check()
        return self._from_grid(self._head, reading, first=True, last=True)

    def _from_grid(self, grid: Grid, reading: Scan, *, first: bool, last: bool) -> Iterator[Batch]:
        grid = self._tidy(grid, reading.skipped, first=first, last=last)
        check_widths(grid, self._header, self._lines)
        cells = {name: self._cells(grid, name) for name in reading.columns}
        cells |= self._bare_numbers(grid, reading)
        original = self._original(grid) if reading.original else None
        return self._from_columns(cells, grid.lines, reading, original)

    def _bare_dtype(self, name: str) -> pl.DataType | None:
        """The dtype of a column in which every cell seen so far is a bare number."""
        census, form = self._census[name], self._formats[name]
        if form.kind != "number" or form.percent or self._options.na:
            return None
        if census.integers == census.filled:
            return pl.Int64()
        return pl.Float64() if form.decimal and census.undecorated == census.filled else None

    def _bare_numbers(self, grid: Grid, reading: Scan) -> dict[str, pl.Series]:
        """The columns that a cast reads fully, all in one query: a table may have thousands."""
        dtypes = {name: dtype for name in reading.columns if (dtype := self._bare_dtype(name))}

        def cast(name: str) -> pl.Expr:
            cells = pl.col(str(self._header.positions[name])).str.strip_chars_start(f" {LITERAL}")
            if self._formats[name].decimal == ",":
                cells = cells.str.replace_many([".", ","], ["?", "."])
            return cells.cast(dtypes[name], strict=False)

        values = zip(dtypes, grid.cells.select(map(cast, dtypes)), strict=True)
        read = {n: v for n, v in values if v.null_count() == self._cells(grid, n).null_count()}
        reading.untidy.update(dtypes.keys() - read.keys())
        return read

    def _from_columns(
        self,
        columns: Mapping[str, pl.Series],
        lines: np.ndarray,
        reading: Scan,
        original: pl.DataFrame | None = None,
    ) -> Iterator[Batch]:
        """Batches from columns of raw cells, or of numbers that the parser has already read."""
        typed = [
            self._convert(name, cells, lines, reading.converter)
            if cells.dtype == pl.String
            else cells.alias(name)
            for name, cells in columns.items()
        ]
        rows = batch_rows(len(typed))
        for start in range(0, len(lines), rows):
            own_lines = lines[start : start + rows]
            yield Batch(
                frame_of([column.slice(start, rows) for column in typed], len(own_lines)),
                partial(self._lines_at, own_lines),
                original=None if original is None else original.slice(start, rows),
            )

    def _lines_at(self, lines: np.ndarray, indices: np.ndarray) -> np.ndarray:
        return self._lines(lines[indices])

    def _cells(self, grid: Grid, name: str) -> pl.Series:
        return grid.column(self._header.positions[name])

    def _convert(
        self, name: str, cells: pl.Series, lines: np.ndarray, converter: Converter
    ) -> pl.Series:
        def where(rows: np.ndarray) -> Message:
            return place(self._lines_at(lines, rows).tolist())

        if self._formats[name].kind == "text" and name not in self._surveyed:
            self._reconsider_text(name, cells)
        try:
            return converter.convert(name, cells, self._formats[name], where)
        except AmbiguousError:
            self._weigh_late(name, cells)
            return converter.convert(name, cells, self._formats[name], where)

    def _reconsider_text(self, name: str, cells: pl.Series) -> None:
        """Judge a column as it would be in a table short enough to be weighed whole."""
        if self._judge.may_not_be_text(name, self._census[name]):
            some = cells.gather_every(len(cells) // _SAMPLE_ROWS + 1)
            if some.n_unique() > _FEW_LEVELS:
                self._weigh_columns(some.to_frame(), [name])
                if self._formats[name].kind != "text" and (error := self.unreadable().get(name)):
                    raise error
        is_level = not self._formats[name].na_is_missing
        if is_level and self._judge.may_miss_na(name, self._census[name]) and (cells == "NA").any():
            self._surveyed.add(name)
            if other := self._number_with_na:
                self._weigh_columns(pl.DataFrame(["NA"]), [other])

    @cached_property
    def _number_with_na(self) -> str | None:
        """Some column, other than of text, that has an NA anywhere in the table."""
        names = [name for name, form in self._formats.items() if form.kind != "text"]
        for grid, _ in self._grids():
            for name in names:
                if (self._cells(grid, name) == "NA").any():
                    return name
        return None

    def _weigh_late(self, name: str, cells: pl.Series) -> None:
        """Give the rest of the table its say on a doubt that the first rows did not raise."""
        if name not in self._surveyed:
            kinds = {column: ColumnFormat(form.kind) for column, form in self._formats.items()}
            self._judge = replace(self._judge, known={**kinds, **self._judge.known})
            self._weigh_columns(cells.to_frame(), [name])
            self._survey([name])

    def _tidy(self, grid: Grid, skipped: SkippedRows, *, first: bool, last: bool) -> Grid:
        grid = data_rows(grid, self._header, skipped, self._lines, last=last)
        if not (first or last) or not self._numbers():
            return grid
        found, doubtful = totals.find_totals(
            grid, self._numbers(), lambda: self._unlabelled_sums, first=first, last=last
        )
        skipped.totals += self._lines(grid.lines[found]).tolist()
        skipped.doubtful_totals += self._lines(grid.lines[doubtful]).tolist()
        return grid.without(found)

    def _numbers(self) -> dict[int, ColumnFormat]:
        positions = self._header.positions
        return {positions[n]: form for n, form in self._formats.items() if form.kind == "number"}

    @cached_property
    def _unlabelled_sums(self) -> totals.Sums:
        sums = totals.Sums.of(np.empty((0, len(self._numbers()))))
        for raw, last in self._grids():
            grid = data_rows(raw, self._header, SkippedRows(), np.asarray, last=last)
            summary = totals.summary_rows(grid, last=last)
            sums += totals.Sums.of(totals.values_of(grid.cells.filter(~summary), self._numbers()))
        return sums

    def _original(self, grid: Grid) -> pl.DataFrame:
        return pl.DataFrame([self._carried(name, grid).alias(name) for name in self._formats])

    def _carried(self, name: str, grid: Grid) -> pl.Series:
        cells = self._cells(grid, name)
        if not self._complete:
            return own_text(cells)  # later rows might not fit the type of these
        convert = partial(self._convert, name, cells, grid.lines, Converter())
        return values_or_text(cells, self._census[name], self._formats[name].kind, convert)


def _has_strays(census: Census, form: ColumnFormat) -> bool:
    """Whether some cell that was seen may not fit the column's format."""
    if form.kind == "number":
        against = census.comma if form.decimal == "." else census.point
        return census.numbers + census.markers < census.filled or against > 0
    return form.kind != "text"
