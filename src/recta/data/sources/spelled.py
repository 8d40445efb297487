"""Tables whose cells are spelled out as people wrote them: the base of text files and sheets."""

from __future__ import annotations

import copy
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from recta.data.carried_columns import Spelling, carried, spellings_of, summed
from recta.data.disk import File
from recta.data.infer.census import Census, gather
from recta.data.infer.column_formats import Judge, is_ambiguous
from recta.data.infer.conversion import AmbiguousError, Converter
from recta.data.infer.numbers import bare_columns
from recta.data.notes import column_notes, header_notes, how_read
from recta.data.read_log import ReadLog
from recta.data.source import Batch, ColumnFormat, Request, batch_rows, frame_of, place
from recta.data.sources.judged import JudgedSource
from recta.data.text import blocks, totals
from recta.data.text.grid import Grid, Lines, check_widths, data_rows
from recta.data.text.header import Header
from recta.data.text.subtotals import Subtotals, find_subtotals
from recta.errors import RectaError
from recta.messages import Message

#: Formats are first judged from this many cells, unless the head is the whole of a small table.
_SAMPLE_CELLS = 30_000
_SAMPLE_ROWS = 1_000
_SMALL_CELLS = 600_000


@dataclass
class Scan:
    """One pass over the table: what is wanted of it, and what it has set aside so far."""

    columns: Sequence[str]
    original: bool
    converter: Converter
    #: Columns that were expected to hold bare numbers, and turned out not to.
    untidy: set[str] = field(default_factory=set)

    @property
    def log(self) -> ReadLog:
        return self.converter.log


class SpelledSource(JudgedSource):
    def __init__(self, file: File, request: Request) -> None:
        self.name, self.paths = file.name, (file.path,)
        self._file, self._options = file, request.options
        self._spellings: Mapping[str, Spelling] | None = None
        self._sums: dict[tuple[tuple[int, ColumnFormat], ...], totals.Sums] = {}
        self._open(request)

    @abstractmethod
    def _open(self, request: Request) -> None:
        """Find the table in the file, and `_begin` it."""

    @abstractmethod
    def _grids(self) -> Iterator[tuple[Grid, bool]]:
        """The whole table's rows in pieces, untidied, each with whether it is the last."""

    @abstractmethod
    def _described(self) -> Message:
        """The kind of file, to follow "Read as"."""

    def _begin(
        self,
        request: Request,
        header: Header,
        head: Grid,
        *,
        complete: bool,
        above: tuple[Sequence[int], int],
        usual_mark: str | None,
        quotes_text: bool = False,
    ) -> None:
        """`head` is the first rows of data, untidied, and `complete` says that there are no more.

        `above` has the lines of the titles, and the number of blank rows among them.
        """
        self._request, self._header, self.labels = request, header, header.labels
        self._head, self._complete, self._above = head, complete, above
        #: The line at which the first block ends, if the rest is not to be read.
        self._end: int | None = None
        if self._options.blocks == "first":
            self._end = next(filter(None, (self._block_line(g) for g, _ in self._grids())), None)
            if self._end and (complete or self._end <= head.lines[-1]):
                self._head, self._complete = head.above(self._end), True

        # A later block stops a pass, but not the opening: the user may mean another sheet.
        later = self._block_line(self._head)
        first = self._head.above(later) if later and self._options.blocks != "all" else self._head
        cells = self._data(first, last=self._complete).cells
        whole = self._complete and cells.height * header.width <= _SMALL_CELLS
        if not whole:
            rows = min(max(20, _SAMPLE_CELLS // header.width), _SAMPLE_ROWS)
            spread = cells[np.arange(0, cells.height, 2 * cells.height // rows + 1)]
            cells = pl.concat([spread, *self._further_rows(rows // 2)])
        names = list(header.positions)
        judge = Judge(self._options, request.known, usual_mark, quotes_text, request.pooled)
        self._start_judging(judge, self._gathered(cells, names), names if whole else ())
        self._surveyed = set(self._counted)
        self._survey([name for name in self._formats if self._wants_more(name)])

    def _further_rows(self, rows: int) -> Iterator[pl.DataFrame]:
        """About so many rows from all over the table, beyond its head."""
        return iter(())

    def _block_line(self, grid: Grid) -> int | None:
        found = blocks.later_blocks(grid, self._header)
        return int(grid.lines[found[0].start]) if found else None

    def _lines(self, lines: np.ndarray) -> np.ndarray:
        return lines

    def look_for(self, columns: Sequence[str]) -> None:
        if self._lacks(columns) and not {*columns} <= self._request.wanted:
            self._open(replace(self._request, wanted=frozenset(columns)))
        super().look_for(columns)

    def among_others(self, request: Request) -> SpelledSource:
        """This table with the formats that it and the other files have settled."""
        source = copy.copy(self)
        source._request = request
        judge = replace(self._judge, known=request.known, pooled=request.pooled)
        source._start_judging(judge, self._census, self._counted)
        return source

    def keep_every_row(self) -> None:
        self._header = replace(self._header, keep_all=True)

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        columns = self._checked(columns)
        self._settle(columns)
        if original and self._spellings is None:
            self.carry_as(self.spellings())
        reading = Scan(columns, original, self._converter())
        yield from self._batches(reading)
        self.conclude(reading.log)

    def _converter(self) -> Converter:
        of_model = self._judge.known.keys() - self._judge.pooled
        return Converter(
            self._options.na,
            self._options.bad_cells,
            keeps_totals=self._header.keep_all,
            need_units=self._formats.keys() - of_model,
            names=self._formats.keys(),
        )

    def whole_census(self, names: Sequence[str]) -> dict[str, Census]:
        if set(names) <= self._counted:
            return {name: self._census[name] for name in names}
        total = dict.fromkeys(names, Census())
        for grid, _ in self._data_grids():
            total = {n: total[n] + c for n, c in self._gathered(grid.cells, names).items()}
        return total

    def spellings(self) -> Mapping[str, Spelling]:
        found = {
            name: Spelling(form.kind != "text" and name not in self._as_typed)
            for name, form in self._formats.items()
        }
        names = [name for name, so_far in found.items() if so_far.lossless]
        for more in self._each_spelling(names) if names else ():
            found = summed([found, more])
            # In place, so that the reader stops looking at the columns that are settled.
            names[:] = [name for name in names if found[name].lossless]
            if not names:
                break
        return found

    @property
    def _as_typed(self) -> Collection[str]:
        """The columns of values that are copied as their text."""
        return ()

    def _each_spelling(self, names: Sequence[str]) -> Iterator[Mapping[str, Spelling]]:
        return (self._spelling_in(grid, names, last=last) for grid, last in self._grids())

    def _spelling_in(self, grid: Grid, names: Sequence[str], *, last: bool) -> dict[str, Spelling]:
        grid = self._data(grid, last=last, lines=self._lines)
        return spellings_of({name: self._shown(grid, name) for name in names}, self._formats)

    def carry_as(self, spellings: Mapping[str, Spelling]) -> None:
        self._spellings = spellings

    def unreadable(self) -> Mapping[str, RectaError]:
        self._settle(self._census)
        suspects = [
            name
            for name, census in self._census.items()
            if is_ambiguous(census, self._formats[name]) or _has_strays(census, self._formats[name])
        ]
        errors = {}
        if suspects:
            grid = self._tidy(self._head, ReadLog(), first=True, last=self._complete)
        for name in suspects:
            try:
                self._convert(name, self._cells(grid, name), grid.lines, self._converter())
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
        return [
            how_read(self._described(), decimal_commas=commas, header=self._header.has_header),
            *self.layout_notes(),
            *column_notes(self._formats, self._census, self._judge.wanted),
            *(self.log.notes() if self.log else ()),
        ]

    def fingerprint(self) -> list[str]:
        with self._file.unchanged():  # since its rows were read
            return super().fingerprint()

    def layout_notes(self) -> list[Message]:
        notes = [*self.provenance, *header_notes(self._header, self._above[0])]
        if self._end:
            notes.append(
                Message("Left out the later blocks, from row {line} to the end.", line=self._end)
            )
        return notes

    def _gathered(self, cells: pl.DataFrame, names: Sequence[str]) -> dict[str, Census]:
        """Of `cells`, which are whole rows, the census of the named columns."""
        columns = cells[:, [self._header.positions[name] for name in names]]
        return dict(zip(names, gather(columns, self._options), strict=True))

    def _weigh(self, found: Mapping[str, Census]) -> None:
        self._census.update({name: self._census[name] + more for name, more in found.items()})
        self._rejudge()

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
            self._weigh(self._gathered(cells, heard))
            if not (names := [name for name in names if self._wants_more(name)]):
                return
            # In place, so that the reader stops looking at the columns that are settled.
            heard[:] = dict.fromkeys([*names, *witnesses])

    def _telling_cells(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The table's rows of data, less any that are known to say nothing of these columns."""
        return (grid.cells for grid, _ in self._data_grids())

    def _data_grids(self) -> Iterator[tuple[Grid, bool]]:
        return ((self._data(grid, last=last), last) for grid, last in self._grids())

    def _data(
        self, grid: Grid, *, last: bool, log: ReadLog | None = None, lines: Lines = np.asarray
    ) -> Grid:
        """The grid's rows of data, with any totals still among them."""
        log = log or ReadLog()
        grid = blocks.without_titles(grid, self._header, self._options.blocks, log, lines)
        return data_rows(grid, self._header, log, lines, last=last)

    @abstractmethod
    def _batches(self, reading: Scan) -> Iterator[Batch]: ...

    def _from_grid(
        self, grid: Grid, reading: Scan, *, first: bool, last: bool, labelled: bool = True
    ) -> Iterator[Batch]:
        reading.log.blank += self._above[1] * first
        grid = self._tidy(grid, reading.log, first=first, last=last, labelled=labelled)
        check_widths(grid, self._header, self._lines)
        cells = {name: self._cells(grid, name) for name in reading.columns}
        cells |= self._bare_numbers(cells, reading)
        original = self._original(grid) if reading.original else None
        return self._from_columns(cells, grid.lines, reading, original)

    def _bare_dtype(self, name: str) -> pl.DataType | None:
        """The dtype of a column in which every cell seen so far is a bare number."""
        census, form = self._census[name], self._formats[name]
        if form.kind != "number" or form.percent or form.unit or self._options.na:
            return None
        if census.integers == census.filled:
            return pl.Int64()
        return pl.Float64() if form.decimal and census.undecorated == census.filled else None

    def _bare_numbers(self, cells: Mapping[str, pl.Series], reading: Scan) -> dict[str, pl.Series]:
        dtypes = {name: dtype for name in cells if (dtype := self._bare_dtype(name))}
        read = bare_columns(cells, {n: (d, self._formats[n].decimal) for n, d in dtypes.items()})
        reading.untidy.update(dtypes.keys() - read.keys())
        return read

    def _from_columns(
        self,
        columns: Mapping[str, pl.Series],
        lines: np.ndarray | range,
        reading: Scan,
        original: pl.DataFrame | None = None,
    ) -> Iterator[Batch]:
        """Batches from columns of raw cells, or of numbers that the parser has already read."""
        typed = [
            self._convert(name, cells, lines, reading.converter)
            if isinstance(cells.dtype, pl.String)
            else cells.alias(name)
            for name, cells in columns.items()
        ]
        whole, rows = frame_of(typed, len(lines)), batch_rows(len(typed))
        for start in range(0, len(lines), rows):
            own_lines = lines[start : start + rows]
            yield Batch(
                whole.slice(start, rows) if typed else frame_of([], len(own_lines)),
                partial(self._lines_at, own_lines),
                original=None if original is None else original.slice(start, rows),
            )

    def _lines_at(self, lines: np.ndarray | range, indices: np.ndarray) -> np.ndarray:
        """A batch may be kept, so lines that follow one another stay a range."""
        return self._lines(lines.start + indices if isinstance(lines, range) else lines[indices])

    def _cells(self, grid: Grid, name: str) -> pl.Series:
        return grid.column(self._header.positions[name])

    def _convert(
        self, name: str, cells: pl.Series, lines: np.ndarray | range, converter: Converter
    ) -> pl.Series:
        def where(rows: np.ndarray) -> Message:
            return place(self._lines_at(lines, rows).tolist())

        form = self._with_na(name, cells, self._formats[name], converter)
        try:
            return converter.convert(name, cells, form, where)
        except AmbiguousError:
            self._weigh_late(name, cells)
            return converter.convert(name, cells, self._formats[name], where)

    def _with_na(
        self, name: str, cells: pl.Series, form: ColumnFormat, converter: Converter
    ) -> ColumnFormat:
        if form.kind != "text" or form.na_is_missing or not self._na_is_missing(name, cells):
            return form
        converter.log.na_missing.add(name)
        return replace(form, na_is_missing=True)

    def _na_is_missing(self, name: str, cells: pl.Series) -> bool:
        """Whether a level NA is missing after all, because numbers further on use it."""
        if not (self._judge.may_miss_na(name, self._census[name]) and (cells == "NA").any()):
            return False
        return self._request.uses_na() if self._request.uses_na else self.uses_na

    @cached_property
    def uses_na(self) -> bool:
        """Whether a column other than of text has an NA anywhere in the table."""
        names = [n for n, form in self._formats.items() if form.kind != "text" or form.codes]
        if any(self._census[name].na for name in names) or set(names) <= self._counted:
            return any(self._census[name].na for name in names)
        columns = (self._cells(grid, name) for grid, _ in self._grids() for name in names)
        return any((cells == "NA").any() for cells in columns)

    def _weigh_late(self, name: str, cells: pl.Series) -> None:
        """Give the rest of the table its say on a doubt that the first rows did not raise."""
        if name not in self._surveyed:
            self._rejudge(kinds={n: f.kind for n, f in self._formats.items() if not f.codes})
            self._weigh({name: gather(cells.to_frame(), self._options)[0]})
            self._survey([name])

    def _tidy(
        self, grid: Grid, log: ReadLog, *, first: bool, last: bool, labelled: bool = True
    ) -> Grid:
        """The grid without any row that is not data. Only if `labelled` may it have subtotals."""
        grid = self._data(grid, last=last, log=log, lines=self._lines)
        if self._header.keep_all or not (first or last or labelled) or not self._numbers():
            return grid
        ends = totals.find_totals(
            grid, self._numbers(), self._unlabelled_sums, first=first, last=last
        )
        lines = self._lines(grid.lines)
        found, doubtful = (set(lines[rows].tolist()) for rows in ends)
        if labelled and (others := set(lines[totals.labelled(grid.cells)].tolist()) - found):
            found |= others & self._subtotals.sure
            doubtful |= others & self._subtotals.doubtful
        log.totals += sorted(found)
        log.doubtful_totals += sorted(doubtful - found)
        return grid.without(np.flatnonzero(np.isin(lines, list(found))))

    @cached_property
    def _subtotals(self) -> Subtotals:
        return find_subtotals(self._data_grids(), self._numbers())

    def _numbers(self) -> dict[int, ColumnFormat]:
        positions = self._header.positions
        return {positions[n]: form for n, form in self._formats.items() if form.kind == "number"}

    def _unlabelled_sums(self) -> totals.Sums:
        """Found again if a column is no longer read as numbers, as a cluster is not."""
        numbers = self._numbers()
        if (key := tuple(numbers.items())) not in self._sums:
            sums = totals.Sums.of(np.empty((0, len(numbers))))
            for grid, last in self._data_grids():
                summary = totals.summary_rows(grid, last=last)
                sums += totals.Sums.of(totals.values_of(grid.cells.filter(~summary), numbers))
            self._sums[key] = sums
        return self._sums[key]

    def _original(self, grid: Grid) -> pl.DataFrame:
        cells = {name: self._shown(grid, name) for name in self._formats}
        dtypes = {name: dtype for name in cells if (dtype := self._carried_dtype(name))}
        read = bare_columns(cells, {n: (d, self._formats[n].decimal) for n, d in dtypes.items()})
        return pl.DataFrame(
            {n: read[n] if n in read else self._carried_cells(n, c) for n, c in cells.items()}
        )

    def _carried_dtype(self, name: str) -> pl.DataType | None:
        """Of a column that is to be copied as numbers."""
        spelling = (self._spellings or {}).get(name)
        if not (spelling and spelling.keeps_values and self._formats[name].kind == "number"):
            return None
        return pl.Int64() if spelling.whole else pl.Float64()

    def _carried_cells(self, name: str, cells: pl.Series) -> pl.Series:
        spelling = (self._spellings or {}).get(name, Spelling(False))
        return carried(cells, self._formats[name], spelling)

    def _shown(self, grid: Grid, name: str) -> pl.Series:
        """A column as its owner sees it."""
        return self._cells(grid, name)


def _has_strays(census: Census, form: ColumnFormat) -> bool:
    """Whether some cell that was seen may not fit the column's format."""
    if form.kind == "number":
        against = census.comma if form.decimal == "." else census.point
        return census.numbers + census.markers < census.filled or against > 0
    return form.kind != "text"
