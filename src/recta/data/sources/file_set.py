"""Several files read as one table. Their formats are judged together, so no order matters."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from recta.data import copies
from recta.data.carried_columns import Spelling, carried, spelling_of, summed
from recta.data.infer.census import Census, gather
from recta.data.infer.column_formats import Judge
from recta.data.infer.conversion import Converter
from recta.data.notes import column_notes, passed_over_notes
from recta.data.read_log import ReadLog
from recta.data.source import PART_BYTES, Batch, ColumnFormat, Mapper, Request, Source, frame_of
from recta.data.sources.joined import Piece, check_columns, naming, within
from recta.data.sources.judged import JudgedSource
from recta.data.sources.small_files import Placed, Run, in_runs
from recta.data.sources.spelled import SpelledSource
from recta.errors import RectaError
from recta.messages import Message, Plural

#: So many files are opened to judge the columns, and kept open: more, if they are small text.
_SAMPLED_FILES, _SMALL_FILES, _SMALL_BYTES = 16, 256, 16 << 20
_KINDS = ("text", "boolean", "number", "date")


class FileSetSource(JudgedSource):
    """Rows are numbered within each file."""

    def __init__(
        self, pieces: Sequence[Piece], request: Request, passed_over: Sequence[str] = ()
    ) -> None:
        self._pieces, self._passed_over = dict(enumerate(pieces)), passed_over
        self._keeps_all = self._sought_copies = False
        self._spellings: Mapping[str, Spelling] | None = None
        self._open(request)

    def _open(self, request: Request) -> None:
        self._request, pieces = request, self._pieces
        by_name = sorted(pieces, key=lambda at: pieces[at].name)
        small = sum(piece.size for piece in pieces.values()) <= _SMALL_BYTES
        first = self._as_it_is(pieces[0])
        many = small and (isinstance(first, SpelledSource) or len(pieces) <= 2 * _SAMPLED_FILES)
        step = -(-len(pieces) // (_SMALL_FILES if many else _SAMPLED_FILES))
        self._first_name = pieces[0].name
        self._columns = list(dict.fromkeys([*first.formats, *pieces[0].constants]))
        # A file that stores no column as text leaves the others nothing to judge.
        chosen = by_name[::step] if first.worded(list(first.formats)) else [0]
        self._sampled, self._kept = {at: pieces[at] for at in chosen}, {0: first}

        def keep(at: int) -> Source:
            return self._kept.setdefault(at, self._checked_piece(at) if at else first)

        sample = [source for _, source in in_runs(self._sampled, keep, Run.counted)]
        sizes = sum(piece.size for piece in self._sampled.values())
        self._rows_a_size = sum(s.estimated_rows() or 0 for s in sample) / max(1, sizes)
        if undecided := set.intersection(*(source.undecided() for source in sample)):
            others = {at: pieces[at] for at in by_name if at not in self._sampled}
            for _, other in in_runs(others, self._checked_piece, Run.counted):
                if settled := undecided - other.undecided():
                    sample.append(other)
                if not (undecided := undecided - settled):
                    break
        self.labels, self._how = first.labels, sample[0].notes()[:1]

        spelled = [source for source in sample if isinstance(source, SpelledSource)]
        self._typed = [source for source in sample if not isinstance(source, SpelledSource)]
        census = {
            name: sum((source.census.get(name, Census()) for source in spelled), Census())
            for name in self._columns
        }
        self._constant = constant = [name for name in self._columns if name not in first.formats]
        if constant:
            cells = {name: [p.constants.get(name) for p in pieces.values()] for name in constant}
            frame = pl.DataFrame(cells, dict.fromkeys(constant, pl.String))
            census |= zip(constant, gather(frame, request.options), strict=True)
        marks = {source.judge.usual_mark for source in spelled} or {"."}
        known = {**_stored_formats(self._typed, bool(spelled)), **request.known}
        judge = Judge(request.options, known, marks.pop() if len(marks) == 1 else None)
        self._start_judging(judge, census, constant)
        self._anywhere = _NaAnywhere(pieces, request)

    def _judged(self) -> dict[str, ColumnFormat]:
        """What files disagree on is left open, for each to settle by itself."""
        formats = super()._judged()
        for name, census in self._census.items():
            if census.point and census.comma:
                formats[name] = replace(formats[name], decimal=None)
            if census.day_first and census.month_first:
                formats[name] = replace(formats[name], date_format=None)
        return formats

    def look_for(self, columns: Sequence[str]) -> None:
        if self._lacks(columns) and not {*columns} <= self._request.wanted:
            self._open(replace(self._request, wanted=frozenset(columns)))
        super().look_for(columns)

    def _read_as_text(self, columns: Sequence[str]) -> None:
        super()._read_as_text(columns)
        if self._typed:
            stored = [name for name in columns if name in self._typed[0].formats]
            texts = {n for n in self._typed[0].worded(stored) if self._formats[n].kind != "text"}
            self._rejudge(known={**self._judge.known, **dict.fromkeys(texts, ColumnFormat("text"))})

    def keep_every_row(self) -> None:
        self._keeps_all = True

    def whole_census(self, names: Sequence[str]) -> dict[str, Census]:
        total = dict.fromkeys(names, Census())
        for at, source in in_runs(self._pieces, self._opened):
            if isinstance(source, SpelledSource):
                with naming(self._pieces[at].name):
                    total = {n: total[n] + c for n, c in source.whole_census(names).items()}
        return total

    def spellings(self) -> Mapping[str, Spelling]:
        return summed(self._each_spelling())

    def _each_spelling(self) -> Iterator[Mapping[str, Spelling]]:
        folders = {item for piece in self._pieces.values() for item in piece.constants.items()}
        for name, cell in folders:
            if name in self._constant:
                yield {name: spelling_of(pl.Series([cell], dtype=pl.String), self._formats[name])}
        for at, source in in_runs(self._pieces, self._opened):
            with naming(self._pieces[at].name):
                yield source.spellings()

    def carry_as(self, spellings: Mapping[str, Spelling]) -> None:
        self._spellings = spellings

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        columns = self._checked(columns)
        self._settle(columns)
        if original and self._spellings is None:
            self.carry_as(self.spellings())
        log = ReadLog()

        def members(run: Run) -> list[Placed] | None:
            run.carry_as(self._spellings or {})
            return run.members([name for name in columns if name in run.formats], original)

        for at, source in in_runs(self._pieces, self._opened, members):
            yield from self._read(at, source, columns, log, original=original)
        self.conclude(log)

    def _read(
        self,
        at: int,
        source: Source,
        columns: Sequence[str],
        log: ReadLog,
        *,
        original: bool = False,
    ) -> Iterator[Batch]:
        piece, seen = self._pieces[at], ReadLog()
        source.carry_as(self._spellings or {})
        cells = {
            name: pl.Series(name, [piece.constants[name]], pl.String)
            for name in self._columns
            if name not in source.formats
        }
        with naming(piece.name):
            converter, where = Converter(self._request.options.na), Message("its folder's name")
            values = {
                name: converter.convert(name, cells[name], self._formats[name], lambda _: where)
                for name in columns
                if name in cells
            }
            shown = {
                name: carried(cell, self._formats[name], spellings[name]).alias(name)
                for name, cell in cells.items()
                if (spellings := self._spellings)
            }
            for batch in source.batches([n for n in columns if n not in cells], original=original):
                frame, whole = _filled(batch.frame, values, columns), batch.original
                whole = None if whole is None else _filled(whole, shown, self._columns)
                if not (seen.starts or self._sought_copies):
                    seen.starts.append(copies.start_checksum(frame))
                seen.rows += frame.height
                seen.checksum += 0 if self._sought_copies else copies.quick_checksum(frame)
                yield Batch(frame, batch.lines, piece.name, whole)
        if isinstance(source, SpelledSource):
            seen.opening = tuple(source.layout_notes())
        elif source.log is None:
            seen.opening = tuple(source.notes()[1:])
        else:
            seen.opening = tuple(source.provenance)
        log.files[at] = seen = seen + (source.log or ReadLog())
        log.numbers_in_text |= seen.numbers_in_text
        log.na_missing |= seen.na_missing

    def conclude(self, log: ReadLog) -> None:
        if not (self.is_part or self._keeps_all or self._sought_copies):
            self._refuse_copies(log)
        super().conclude(log)

    def _refuse_copies(self, log: ReadLog) -> None:
        def checksum(at: int, rows: int) -> int:
            reader = copy.copy(self)
            reader._formats = dict(self._formats)
            if unreadable := [name for name in self.unreadable() if name in self._census]:
                reader._read_as_text(unreadable)
            columns = sorted(set(self._columns) - reader.unreadable().keys())
            batches = reader._read(at, reader._opened(at), columns, ReadLog())
            return copies.checksum((batch.frame for batch in batches), rows)

        if pair := copies.first_copy(log.files, checksum):
            raise RectaError(
                "{first} and {second} hold the same rows, which would count twice. Leave one out.",
                first=self._pieces[pair[0]].name,
                second=self._pieces[pair[1]].name,
            )
        if pair := copies.first_grown(log.files, checksum):
            raise RectaError(
                "{second} starts with all the rows of {first}, which would count twice. "
                "Leave out the shorter.",
                first=self._pieces[pair[0]].name,
                second=self._pieces[pair[1]].name,
            )
        self._sought_copies = True

    def unreadable(self) -> Mapping[str, RectaError]:
        self._settle(self._census)
        errors: dict[str, RectaError] = {}

        def without_news(run: Run) -> list[Placed] | None:
            return None if run.failing([n for n in run.formats if n not in errors]) else []

        for at, source in in_runs(dict(sorted(self._sampled.items())), self._opened, without_news):
            for name, error in source.unreadable().items():
                errors.setdefault(name, RectaError(within(self._pieces[at].name, error.message)))
        return errors

    def notes(self) -> list[Message]:
        count = len(self._pieces)
        files = sorted(self.log.files.items()) if self.log else []
        return [
            *(Plural("{n:,} file. {how}", "{n:,} files. {how}", count, how=h) for h in self._how),
            *passed_over_notes(self._passed_over),
            *column_notes(self._formats, self._census, self._judge.wanted),
            *(
                within(self._pieces[at].name, note)
                for at, log in files
                for note in (*log.opening, *log.notes())
            ),
        ]

    def estimated_rows(self) -> int | None:
        return round(self._rows_a_size * sum(p.size for p in self._pieces.values())) or None

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        return [self._only(at, part) for at in self._pieces for part in self._split(at, on_workers)]

    def _split(self, at: int, on_workers: Mapper) -> list[Piece]:
        piece = self._pieces[at]
        if piece.size <= PART_BYTES or not (source := self._opened(at)).reaches_workers:
            return [piece]
        parts = source.parts(on_workers)
        size = piece.size // len(parts)
        return [replace(piece, open=partial(_as_is, part), size=size, file=None) for part in parts]

    def _only(self, at: int, piece: Piece) -> FileSetSource:
        part = copy.copy(self)
        part._pieces, part._kept, part._typed, part.is_part = {at: piece}, {}, [], True
        part._sampled = {}
        part.name, part.paths, part.log = piece.name, (), None
        return part

    def _opened(self, at: int) -> Source:
        """A file, to be read with the formats of them all."""
        known = dict(self._formats)
        for name, form in known.items():
            # Files that were not sampled may yet show that NA is missing, unless among codes.
            if form.kind == "text" and not form.na_is_missing and name not in self._request.known:
                may = self._judge.may_miss_na(name, self._census[name])
                known[name] = replace(form, na_is_missing=None if may else False)
        pooled = frozenset(known.keys() - self._request.known.keys())
        uses_na = partial(self._anywhere.check, known)
        request = replace(self._request, known=known, pooled=pooled, uses_na=uses_na)
        if isinstance(kept := self._kept.get(at), SpelledSource):
            source: Source = kept.among_others(request)
        else:
            source = self._checked_piece(at, request)
        if self._keeps_all:
            source.keep_every_row()
        return source

    def _checked_piece(self, at: int, request: Request | None = None) -> Source:
        piece = self._pieces[at]
        source = self._as_it_is(piece, request)
        columns = [*source.formats, *piece.constants]
        check_columns(columns, piece.name, self._columns, self._first_name)
        return source

    def _as_it_is(self, piece: Piece, request: Request | None = None) -> Source:
        with naming(piece.name):
            return piece.open(request or self._request)


@dataclass
class _NaAnywhere:
    """Whether any file has NA among its numbers, found out once and only if it matters."""

    pieces: Mapping[int, Piece]
    request: Request
    found: bool | None = None

    def check(self, known: Mapping[str, ColumnFormat]) -> bool:
        if self.found is None:
            request = replace(self.request, known=known)
            sources = in_runs(self.pieces, lambda at: self.pieces[at].open(request))
            self.found = any(isinstance(s, SpelledSource) and s.uses_na for _, s in sources)
        return self.found


def _stored_formats(typed: Sequence[Source], others: bool) -> dict[str, ColumnFormat]:
    """The formats of files that store their types. Values in one file outrank text in another."""
    undecided = [source.undecided() for source in typed]
    found = {}
    for name in typed[0].formats if typed else ():
        forms = [s.formats[name] for s, u in zip(typed, undecided, strict=True) if name not in u]
        if forms or not others:
            forms = forms or [typed[0].formats[name]]
            found[name] = max(forms, key=lambda form: _KINDS.index(form.kind))
    return found


def _filled(
    frame: pl.DataFrame, constants: Mapping[str, pl.Series], columns: Sequence[str]
) -> pl.DataFrame:
    if frame.columns == list(columns):
        return frame
    repeated = {name: cell.new_from_index(0, frame.height) for name, cell in constants.items()}
    return frame_of([repeated[n] if n in repeated else frame[n] for n in columns], frame.height)


def _as_is(source: Source, request: Request) -> Source:
    return source
