"""Several tables read as one: a list of batches, or Dask's partitions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import field, replace

import polars as pl

from recta.data.disk import File
from recta.data.source import Batch, ColumnFormat, Request, Source, counted_from
from recta.errors import RectaError
from recta.messages import Message
from recta.structs import struct


@struct
class Piece:
    """One of the tables, opened only while it is read so that thousands cost no memory."""

    open: Callable[[Request], Source]
    name: str
    #: Its bytes on disk or its rows, as its share of the whole.
    size: int = 1
    #: The cells that folders such as `year=2024` give all of its rows.
    constants: Mapping[str, str | None] = field(default_factory=dict)
    file: File | None = None


class JoinedSource(Source):
    """Rows are numbered throughout or, if the pieces are `files`, within each."""

    def __init__(self, pieces: Sequence[Piece], request: Request, *, files: bool = False) -> None:
        self._pieces, self._request, self._files = pieces, request, files
        self._notes: list[Message] = []
        with naming(pieces[0].name):
            first = pieces[0].open(request)
            self._formats, undecided = dict(first.formats), first.undecided()
        self.labels = first.labels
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
            with naming(piece.name):
                for batch in source.batches(columns, original=original):
                    if batch.original is not None:
                        in_order = [batch.original.get_column(name) for name in self.formats]
                        batch = replace(batch, original=pl.DataFrame(in_order))
                    if self._files:
                        yield replace(batch, file=piece.name)
                    else:
                        yield replace(batch, lines=counted_from(row))
                    row += batch.frame.height
            notes += [within(piece.name, note) for note in source.notes()]
        self._notes = notes

    def worded(self, columns: Sequence[str]) -> list[str]:
        return self._opened(self._pieces[0]).worded(columns)

    def _read_as_text(self, columns: Sequence[str]) -> None:
        self._formats = self._formats | {
            n: ColumnFormat("text") for n in columns if self._formats[n].kind != "text"
        }
        self._request = replace(self._request, known=self._formats)

    def unreadable(self) -> Mapping[str, RectaError]:
        return self._opened(self._pieces[0]).unreadable()

    def notes(self) -> list[Message]:
        return self._notes

    def estimated_rows(self) -> int | None:
        return round(self._rows_a_size * sum(piece.size for piece in self._pieces)) or None

    def _opened(self, piece: Piece) -> Source:
        with naming(piece.name):
            source = piece.open(self._request)
            found = source.formats
        check_columns(found, piece.name, self._formats, self._pieces[0].name)
        return source


def check_columns(found: Iterable[str], name: str, expected: Iterable[str], first: str) -> None:
    if different := sorted(set(found) ^ set(expected)):
        raise RectaError(
            "{file} does not have the same columns as {first}: only one of them has {columns!r}. "
            "Make them match, or leave one out.",
            file=name,
            first=first,
            columns=different,
        )


def within(name: str, message: Message) -> Message:
    return Message("{file}: {message}", **{**message.fields, "file": name, "message": message})


@contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except RectaError as error:
        if "file" in error.fields:
            raise
        raise RectaError(within(name, error.message)) from error
