"""Several tables read as one: the files of a folder, a list of batches, Dask's partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from recta.data.frames import Request
from recta.data.source import Batch, ColumnFormat, Source, counted_from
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

    def __init__(self, pieces: Sequence[Piece], request: Request, *, files: bool) -> None:
        self._pieces, self._request, self._files = pieces, request, files
        self._first = pieces[0].open(request)
        self.labels = self._first.labels
        self._notes: list[Message] = []

    @cached_property
    def formats(self) -> Mapping[str, ColumnFormat]:
        formats, undecided = dict(self._first.formats), self._first.undecided()
        for piece in self._pieces[1:]:
            if not undecided:
                break
            other = self._opened(piece, self._request)
            settled = undecided - other.undecided()
            formats |= {name: other.formats[name] for name in settled}
            undecided = undecided - settled
        return formats

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        columns = self._checked(columns)
        notes: list[Message] = []
        row = 1
        for piece in self._pieces:
            source = self._opened(piece, self._settled)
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
            notes += [_within(piece.name, note) for note in source.notes()[self._files :]]
        self._notes = notes

    def unreadable(self) -> Mapping[str, RectaError]:
        return self._opened(self._pieces[0], self._settled).unreadable()

    def notes(self) -> list[Message]:
        if not self._files:
            return self._notes
        how = Plural(
            "{n:,} file. {how}", "{n:,} files. {how}", len(self._pieces), how=self._first.notes()[0]
        )
        return [how, *self._notes]

    def estimated_rows(self) -> int | None:
        rows = self._first.estimated_rows()
        if not rows:
            return None
        return rows * sum(piece.size for piece in self._pieces) // max(1, self._pieces[0].size)

    def parts(self) -> Sequence[Source]:
        parts: list[Source] = []
        for piece in self._pieces:
            for part in self._opened(piece, self._settled).parts():
                whole = JoinedSource(
                    [replace(piece, open=_Opened(part))], self._settled, files=True
                )
                whole.name, whole.paths = part.name, part.paths
                parts.append(whole if self._files else part)
        return parts

    @property
    def _settled(self) -> Request:
        return Request(self._request.options, self.formats)

    def _opened(self, piece: Piece, request: Request) -> Source:
        with _naming(piece.name):
            source = piece.open(request)
            found = source.formats
        check_columns(list(found), piece.name, list(self._first.formats), self._pieces[0].name)
        return source


@dataclass(frozen=True)
class _Opened:
    source: Source

    def __call__(self, request: Request) -> Source:
        return self.source


def check_columns(found: list[str], name: str, expected: list[str], first: str) -> None:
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
