"""Several tables read as one: the files of a folder, a list of batches, Dask's partitions."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from recta.data.notes import passed_over_notes
from recta.data.source import PART_BYTES, Batch, ColumnFormat, Mapper, Request, Source, counted_from
from recta.errors import RectaError
from recta.messages import Message, Plural


@dataclass(frozen=True)
class Piece:
    """One of the tables, opened only while it is read so that thousands cost no memory."""

    open: Callable[[Request], Source]
    name: str
    #: Its bytes on disk or its rows, as its share of the whole.
    size: int = 1


class JoinedSource(Source):
    """Rows are numbered within each file or, where the pieces are not files, throughout."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        request: Request,
        *,
        files: bool,
        passed_over: Sequence[str] = (),
    ) -> None:
        self._pieces, self._request, self._files = pieces, request, files
        self._passed_over, self._known = passed_over, request.known
        self._notes: list[Message] = []
        with _naming(pieces[0].name):
            first = pieces[0].open(request)
            self._formats, undecided = dict(first.formats), first.undecided()
        self.labels, self._first_name, self._how = first.labels, pieces[0].name, first.notes()[:1]
        self._rows_a_size = (first.estimated_rows() or 0) / max(1, pieces[0].size)
        for piece in pieces[1:]:
            if not undecided:
                break
            other = self._opened(piece)
            settled = undecided - other.undecided()
            self._formats |= {name: other.formats[name] for name in settled}
            undecided -= settled
        self._request = replace(request, known=self._formats)

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return self._formats

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        columns = self._checked(columns)
        notes: list[Message] = []
        row = 1
        for piece in self._pieces:
            source = self._opened(piece)
            with _naming(piece.name):
                for batch in source.batches(columns, original=original):
                    if batch.original is not None:
                        in_order = [batch.original.get_column(name) for name in self.formats]
                        batch = replace(batch, original=pl.DataFrame(in_order))
                    if self._files:
                        yield replace(batch, file=piece.name)
                    else:
                        yield replace(batch, lines=counted_from(row))
                    row += batch.frame.height
            notes += [_within(piece.name, note) for note in source.notes()[len(self._how) :]]
        self._notes = notes

    def _read_as_text(self, columns: Sequence[str]) -> None:
        first = self._pieces[0].open(replace(self._request, known=self._known))
        first.prefer_text(columns)
        self._formats = self._formats | {
            name: first.formats[name] for name in columns if first.formats[name].kind == "text"
        }
        self._request = replace(self._request, known=self._formats)

    def unreadable(self) -> Mapping[str, RectaError]:
        return self._opened(self._pieces[0]).unreadable()

    def notes(self) -> list[Message]:
        count = len(self._pieces)
        how = [Plural("{n:,} file. {how}", "{n:,} files. {how}", count, how=h) for h in self._how]
        return [*how, *passed_over_notes(self._passed_over), *self._notes]

    def estimated_rows(self) -> int | None:
        return round(self._rows_a_size * sum(piece.size for piece in self._pieces)) or None

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        if not self._files:
            return [self]
        return [
            self._only(part) for piece in self._pieces for part in self._split(piece, on_workers)
        ]

    def _split(self, piece: Piece, on_workers: Mapper) -> list[Piece]:
        if piece.size <= PART_BYTES:
            return [piece]
        parts = self._opened(piece).parts(on_workers)
        return [
            Piece(partial(_as_is, part), piece.name, piece.size // len(parts)) for part in parts
        ]

    def _only(self, piece: Piece) -> JoinedSource:
        part = copy.copy(self)
        part._pieces, part.name, part.paths = [piece], piece.name, ()
        return part

    def _opened(self, piece: Piece) -> Source:
        with _naming(piece.name):
            source = piece.open(self._request)
            found = source.formats
        _check_columns(found, piece.name, self._formats, self._first_name)
        return source


def _as_is(source: Source, request: Request) -> Source:
    return source


def _check_columns(found: Iterable[str], name: str, expected: Iterable[str], first: str) -> None:
    if different := sorted(set(found) ^ set(expected)):
        raise RectaError(
            "{file} does not have the same columns as {first}: only one of them has {columns!r}. "
            "Make them match, or leave one out.",
            file=name,
            first=first,
            columns=different,
        )


def _within(name: str, message: Message) -> Message:
    return Message("{file}: {message}", **{**message.fields, "file": name, "message": message})


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except RectaError as error:
        if "file" in error.fields:
            raise
        raise RectaError(_within(name, error.message)) from error
