"""Tables that are costly to read, as in a database. Only the columns in use are fetched."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import polars as pl

from recta.data.source import Batch, ColumnFormat, Request, Source, check_width
from recta.data.sources.frames import INDEX_NAMES
from recta.data.sources.spool import Spool, SpoolSource
from recta.errors import RectaError, folded
from recta.messages import Message


class FetchedSource(Source):
    """The columns that were announced are fetched together, when the first is needed.

    Every pass reads that copy. If another column is needed after all, all of them are fetched.
    """

    reaches_workers = False

    def __init__(self, names: Sequence[str], request: Request) -> None:
        check_width(len(names))
        self.names, self._request = _distinct(names), request
        self.labels = tuple(name for name in INDEX_NAMES if name in names)
        self._expected = set(map(folded, request.known))
        self._named: list[str] = []
        self._computed: list[str] = []
        self._copy: SpoolSource | None = None
        #: What has been fetched. Copies of this source share it.
        self._spools: list[Spool] = []

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _copy=copy(self._copy))
        return twin

    @abstractmethod
    def _fetch(self, columns: Sequence[str]) -> Iterable[pl.DataFrame]:
        """The named columns of every row, in at least one frame."""

    @abstractmethod
    def _described(self) -> Message:
        """The kind of table, to follow "Read as"."""

    def _opened(self, spool: Spool, request: Request) -> SpoolSource:
        return SpoolSource(spool, request)

    def _holding(self, columns: Iterable[str]) -> SpoolSource:
        needed, request = {*columns}, self._request
        if self._copy is not None:
            if needed <= self._copy.schema.keys():
                return self._copy
            request = replace(request, known={**request.known, **self._copy.formats})
        if not (self._spools and needed <= self._spools[0].schema.keys()):
            expected = [name for name in self.names if folded(name) in self._expected]
            is_enough = expected and not self._spools and needed <= {*expected}
            self._spools[:] = [Spool(self._fetch(expected if is_enough else list(self.names)))]
        self._copy = self._opened(self._spools[0], request)
        self._copy.look_for(self._named)
        self._copy.prefer_numbers([name for name in self._computed if name in self._copy.schema])
        return self._copy

    @property
    def formats(self) -> Mapping[str, ColumnFormat]:
        return _Formats(self)

    def format_of(self, name: str) -> ColumnFormat:
        if name in self._request.known and not (self._copy and name in self._copy.schema):
            return self._request.known[name]
        return self._holding([name]).formats[name]

    def expect(self, columns: Iterable[str]) -> None:
        self._expected.update(map(folded, columns))

    def look_for(self, columns: Sequence[str]) -> None:
        self.expect(columns)
        self._named += columns
        if self._copy is not None:
            self._copy.look_for(columns)

    def batches(self, columns: Sequence[str], *, original: bool = False) -> Iterator[Batch]:
        columns = self._checked(columns)
        self.expect(columns)
        return self._holding(self.names if original else columns).batches(
            columns, original=original
        )

    def prefer_text(self, columns: Sequence[str]) -> None:
        self._holding(columns).prefer_text(columns)

    def prefer_numbers(self, columns: Sequence[str]) -> None:
        """It waits for the fetch, so that a slip in the formula need not."""
        self._computed = [*self._computed, *columns]
        if self._copy is not None:
            self._copy.prefer_numbers([name for name in columns if name in self._copy.schema])

    def worded(self, columns: Sequence[str]) -> list[str]:
        return self._holding(columns).worded(columns)

    def unreadable(self) -> Mapping[str, RectaError]:
        return self._holding(self.names).unreadable()

    def undecided(self) -> set[str]:
        return self._holding(self.names).undecided()

    def estimated_rows(self) -> int | None:
        return self._copy.estimated_rows() if self._copy else None

    def notes(self) -> list[Message]:
        own = self._copy.notes() if self._copy else ()
        return [Message("Read as {how}.", how=self._described()), *self.provenance, *own]


class _Formats(Mapping[str, ColumnFormat]):
    """The names cost nothing. A format takes the column's values."""

    def __init__(self, source: FetchedSource) -> None:
        self._source = source

    def __getitem__(self, name: str) -> ColumnFormat:
        if name not in self:
            raise KeyError(name)
        return self._source.format_of(name)

    def __contains__(self, name: object) -> bool:
        return name in self._source.names

    def __iter__(self) -> Iterator[str]:
        return iter(self._source.names)

    def __len__(self) -> int:
        return len(self._source.names)


def _distinct(names: Sequence[str]) -> dict[str, int]:
    """Each name with its position. As in a file, a repeated one becomes `x_2`."""
    positions: dict[str, int] = {}
    taken = set(names)
    for position, name in enumerate(names):
        unique, times = name, 1
        while unique in positions or (times > 1 and unique in taken):
            unique = f"{name}_{(times := times + 1)}"
        positions[unique] = position
    return positions
