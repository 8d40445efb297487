"""Small text files read many at a time, since opening one costs far more than parsing it.

A run takes only files that continue an earlier one: the same first line, then nothing but rows.
Any other file is opened by itself, and so is any whose run meets something to refuse or report.
"""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
import polars as pl

from recta.data.infer.cells import FURTHER_LABEL, STATISTIC_LABELS, SUM_LABEL, clean
from recta.data.infer.census import Census
from recta.data.infer.conversion import AmbiguousError, Converter
from recta.data.read_log import ReadLog
from recta.data.source import Batch, ColumnFormat, Source, counted_from, frame_of
from recta.data.sources.delimited import TextSource, quotes_only_text
from recta.data.sources.joined import Piece
from recta.data.text import chunks
from recta.data.text.dialect import has_control_bytes, is_utf8
from recta.data.text.grid import Grid, is_note
from recta.data.text.header import looks_like_value, looks_missing
from recta.data.text.totals import MOST_AT_THE_END
from recta.errors import RectaError

#: A source, with the place of its file among the table's, or of the first of its files.
Placed = tuple[int, Source]

_RUN_BYTES = 2 << 20
#: A run that fails is halved, down to this many files.
_LEAST_HALVED = 4
_LABELS = [re.compile(label) for label in (SUM_LABEL, FURTHER_LABEL, *STATISTIC_LABELS.values())]
_SUM, _FURTHER = 0, 1


def in_runs(
    pieces: Mapping[int, Piece],
    open_one: Callable[[int], Source],
    attempt: Callable[[Run], list[Placed] | None] = lambda run: [(run.places[0], run)],
) -> Iterator[Placed]:
    """Sources for all the pieces, in order. `attempt` gives those of a run, or None if it fails."""

    def opened(leader: _Leader, bodies: list[tuple[int, bytes]]) -> Iterator[Placed]:
        if not bodies:
            return
        if (run := Run.of(leader.source, dict(bodies))) and (found := attempt(run)) is not None:
            yield from found
        elif len(bodies) <= _LEAST_HALVED:
            yield from ((at, open_one(at)) for at, _ in bodies)
        else:
            yield from opened(leader, bodies[: len(bodies) // 2])
            yield from opened(leader, bodies[len(bodies) // 2 :])

    leader, size = None, 0
    waiting: list[tuple[int, bytes]] = []
    for at, piece in pieces.items():
        body = leader.rows_of(piece) if leader else None
        if leader and (body is None or size > _RUN_BYTES):
            yield from opened(leader, waiting)
            waiting, size = [], 0
        if body is None:
            yield at, (source := open_one(at))
            leader = _Leader.of(piece, source) or leader
        else:
            waiting.append((at, body))
            size += len(body)
    if leader:
        yield from opened(leader, waiting)


class _Leader:
    """A file with one line of names and nothing else above its rows, which others may continue."""

    def __init__(self, piece: Piece, source: TextSource, heading: bytes) -> None:
        self.source, self._heading, self._folders = source, heading, piece.constants.keys()
        self._header, self._dialect = source._header, source._dialect

    @staticmethod
    def of(piece: Piece, source: Source) -> _Leader | None:
        if not (isinstance(source, TextSource) and piece.file) or source._file.compressed:
            return None
        header, dialect = source._header, source._dialect
        is_plain = (
            header.has_header
            and source._lines_above == header.start == 1
            and len(header.positions) == header.width > 1
            and header.valued
            and dialect.encoding in ("utf-8", "utf-8-sig", "cp1252")
            and not (dialect.aligned or source._bare_returns or source.layout_notes())
        )
        if not is_plain:
            return None
        with piece.file.open() as stream:
            heading = stream.readline()
        is_whole = chunks.is_regular(heading, dialect.delimiter, header.width)
        return _Leader(piece, source, heading) if is_whole else None

    def rows_of(self, piece: Piece) -> bytes | None:
        """The lines of a file below its first, as UTF-8, if they are surely all data."""
        is_small = piece.file and piece.size <= chunks.HEAD_BYTES
        if not (piece.file and is_small and piece.constants.keys() == self._folders):
            return None
        try:
            with piece.file.open() as stream:
                content = stream.read()
            body = content.removeprefix(self._heading)
            if not 0 < len(body) < len(content) or has_control_bytes(body):
                return None
            if is_utf8(content) == (self._dialect.encoding == "cp1252") and not content.isascii():
                return None
            body = body.decode(self._dialect.encoding.removesuffix("-sig")).encode()
        except (RectaError, UnicodeError):  # the file will say so itself, in its turn
            return None
        body = body if body.endswith(b"\n") else body + b"\n"
        are_rows = (
            body.count(b"\r") == body.count(b"\r\n")
            and b"\\" not in body
            and quotes_only_text(body) == self.source._quotes_text
            and chunks.is_regular(body, self._dialect.delimiter, self._header.width)
        )
        return body if are_rows and self._has_plain_ends(body.decode().split("\n")[:-1]) else None

    def _has_plain_ends(self, lines: list[str]) -> bool:
        """Whether no line of units can open the rows, and no note or summary close them."""
        first, last = self._cells([lines[0], lines[-1]])
        for row in (first, last):
            cells = [row[at] for at in self._header.valued if not looks_missing(row[at])]
            if not cells or not all(map(looks_like_value, cells)) or any(map(is_note, row)):
                return False
        if not any(_label(cell) is not None for cell in last):
            return True
        # A label that other rows have too is a level, such as N beside Y.
        labels = [{*map(_label, row)} - {None, _FURTHER} for row in self._cells(lines)]
        times = Counter(label for row in labels for label in row)
        closing = set().union(*labels[-MOST_AT_THE_END:])
        return all(times[label] > 1 and label != _SUM for label in closing)

    def _cells(self, lines: list[str]) -> list[list[str]]:
        rows = csv.reader(lines, delimiter=self._dialect.delimiter)
        return [list(map(clean, row)) for row in rows]


def _label(cell: str) -> int | None:
    """Which of the labels of summaries a cell is."""
    return None if cell[-1:].isdigit() and not cell[0].isalpha() else _label_of_words(cell)


@lru_cache(maxsize=4096)
def _label_of_words(cell: str) -> int | None:
    return next((at for at, label in enumerate(_LABELS) if label.search(cell)), None)


class Run(TextSource):
    """The rows of several files as one table, under their leader's header."""

    def __init__(self, leader: TextSource, bodies: Mapping[int, bytes], data: bytes) -> None:
        inherited = ("name", "labels", "_file", "_options", "_request", "_header", "_dialect")
        vars(self).update({name: getattr(leader, name) for name in inherited})
        self._quotes_text, self._lines_before = leader._quotes_text, 0
        self._complete, self._end, self._above, self._spellings = True, None, ((), 0), None
        self.places: list[int] = list(bodies)
        self._starts = np.cumsum([0, *(body.count(b"\n") for body in bodies.values())])
        self._head = self._grid(self._prepared(chunks.Chunk(data, False, False, True)), 2)
        self._start_judging(leader.judge, dict.fromkeys(leader.formats, Census()), ())

    @staticmethod
    def of(leader: TextSource, bodies: Mapping[int, bytes]) -> Run | None:
        """None if some line may be other than a row."""
        if chunks.may_have_totals(data := b"".join(bodies.values())):
            return None
        with suppress(RectaError):
            run = Run(leader, bodies, data)
            if len(run._data(run._head, last=False).lines) == run._starts[-1]:
                return run
        return None

    def counted(self) -> list[Placed]:
        """Itself, with a census of its cells."""
        names = list(self._formats)
        self._start_judging(self._judge, self._gathered(self._head.cells, names), names)
        return [(self.places[0], self)]

    def _data_grids(self) -> Iterator[tuple[Grid, bool]]:
        return iter([(self._head, False)])

    def failing(self, columns: Sequence[str]) -> set[str]:
        """The columns that some file of the run may refuse."""
        found = set()
        for name in columns:
            try:
                self._typed(name, self._converter())
            except RectaError:
                found.add(name)
        return found

    def members(self, columns: Sequence[str], original: bool) -> list[Placed] | None:
        """Each file, already read with the formats that the whole table settled."""
        converter = self._converter()
        try:
            self._check_others(columns)
            typed = [self._typed(name, converter) for name in columns]
        except RectaError:
            return None
        frame, whole = frame_of(typed, len(self._head.lines)), None
        if original:
            self._formats = {name: self._form(name) for name in self._formats}
            whole = self._original(self._head)
        if (logs := self._logs(frame, converter.log)) is None:
            return None
        starts = self._starts.tolist()
        return [
            (at, _Member(self._formats, frame, whole, range(start, stop), log))
            for at, start, stop, log in zip(self.places, starts, starts[1:], logs, strict=False)
        ]

    def _form(self, name: str) -> ColumnFormat:
        """A percentage that the table did not foresee is for its own file to judge."""
        settled = replace(self._judge.known[name], na_is_missing=self._formats[name].na_is_missing)
        return replace(settled, percent=bool(settled.percent))

    def _typed(
        self, name: str, converter: Converter, form: ColumnFormat | None = None
    ) -> pl.Series:
        cells, form = self._cells(self._head, name), form or self._form(name)
        form = self._with_na(name, cells, form, converter)
        return converter.convert(name, cells, form, lambda rows: self._described())

    def _check_others(self, columns: Sequence[str]) -> None:
        """Another decimal mark or order of dates in any column bears on a whole file."""
        lenient = Converter(self._options.na, bad_cells="missing")
        forms = {name: self._form(name) for name in self._formats}
        mark = next(filter(None, (form.decimal for form in forms.values())), None)
        order = next(filter(None, (form.date_format for form in forms.values())), None)
        for name, form in forms.items():
            usual = form
            if form.kind == "number":
                usual = replace(form, decimal=form.decimal or mark)
            elif form.kind == "date":
                usual = replace(form, date_format=form.date_format or order)
            if form.kind in ("number", "date") and (name not in columns or usual != form):
                with suppress(AmbiguousError):
                    self._typed(name, lenient, usual)

    def _logs(self, frame: pl.DataFrame, log: ReadLog) -> list[ReadLog] | None:
        """The run's log shared out among its files, if it has no more than the usual markers."""
        if log.cells and (self._options.na or any(kind != "markers" for kind, _ in log.cells)):
            return None
        logs = [replace(log, cells={}) for _ in self.places]
        for _, name in log.cells:
            rows = frame[name].is_null().arg_true()
            cells = map(clean, self._cells(self._head, name).gather(rows).to_list())
            files = np.searchsorted(self._starts, rows.to_numpy(), side="right") - 1
            for (file, cell), n in Counter(zip(files.tolist(), cells, strict=True)).items():
                if cell:
                    logs[file].add("markers", name, n, [cell])
        return logs


class _Member(Source):
    """One file's rows among those of its run."""

    def __init__(
        self,
        formats: Mapping[str, ColumnFormat],
        frame: pl.DataFrame,
        original: pl.DataFrame | None,
        rows: range,
        log: ReadLog,
    ) -> None:
        self._formats, self.log = formats, log
        own = frame.slice(rows.start, len(rows))
        whole = None if original is None else original.slice(rows.start, len(rows))
        self._batch = Batch(own, counted_from(2), original=whole)

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return self._formats

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        yield self._batch
