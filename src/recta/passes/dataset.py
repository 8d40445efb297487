"""The Dataset: a source read as Rows, with one operation, map-and-merge."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Generic, Protocol, TypeVar

from recta.data.read_ahead import read_ahead
from recta.data.source import Source
from recta.passes.rows import Reader, RowCounts, Rows

T = TypeVar("T")

#: A table of up to this many cells is kept in memory after its first reading.
KEPT_CELLS = 2_000_000

#: Told, as a pass goes on, how much is done and how much there is, if that is known.
on_progress: ContextVar[Callable[[float, float | None], None]] = ContextVar(
    "on_progress", default=lambda done, total: None
)


@dataclass(frozen=True)
class Pass(Generic[T]):
    """`step` adds rows to the result so far, which starts as None; `merge` joins two results."""

    step: Callable[[T | None, Rows], T | None]
    merge: Callable[[T, T], T]

    @staticmethod
    def mapping(
        work: Callable[[Rows], T],
        merge: Callable[[T, T], T] | None = None,
        of: Callable[[Rows], Rows] = Rows.training,
    ) -> Pass[T]:
        """Without `merge`, the results merge by their own method."""
        mapped = _Mapped(work, merge or _own_merge, of)
        return Pass(mapped.step, mapped.merge)

    def over(self, batches: Iterable[tuple[Rows, RowCounts]]) -> tuple[T | None, RowCounts]:
        result, total = None, RowCounts()
        for rows, counts in batches:
            total = total.merge(counts)
            if len(rows):
                result = self.step(result, rows)
        return result, total

    def joined(self, first: T | None, second: T | None) -> T | None:
        if first is None or second is None:
            return second if first is None else first
        return self.merge(first, second)


class Engine(Protocol):
    """Runs passes somewhere else than here."""

    def run(self, source: Source, reader: Reader, work: Pass[T]) -> tuple[T | None, RowCounts]: ...

    def usable_rows(self, source: Source, reader: Reader) -> int: ...

    def in_order(self, source: Source, work: Callable[[Source], T]) -> Iterator[T]: ...


class Dataset:
    def __init__(self, source: Source, reader: Reader, engine: Engine | None = None) -> None:
        self.source, self.reader, self.engine = source, reader, engine
        self._kept: list[tuple[Rows, RowCounts]] | None = None

    def reading(self, **changes: Any) -> Dataset:
        """The same source with some fields of the Reader changed."""
        return Dataset(self.source, replace(self.reader, **changes), self.engine)

    def run(self, work: Pass[T]) -> tuple[T | None, RowCounts]:
        """The pass's result, which is None if no row is usable, and the rows that it met."""
        if self.engine:
            return self.engine.run(self.source, self.reader, work)
        return work.over(self.batches())

    def reduce(
        self,
        work: Callable[[Rows], T],
        merge: Callable[[T, T], T] | None = None,
        of: Callable[[Rows], Rows] = Rows.training,
    ) -> T | None:
        """`work` on the training rows of each batch, or on those that `of` picks, merged."""
        return self.run(Pass.mapping(work, merge, of))[0]

    def batches(self) -> Iterator[tuple[Rows, RowCounts]]:
        if self._kept is not None:
            yield from self._kept
            return
        kept: list[tuple[Rows, RowCounts]] | None = []
        read, expected = 0, self.source.estimated_rows()
        batches = self.reader.read(self.source, RowCounts())
        if (expected or 0) * len(self.reader.columns) > KEPT_CELLS:
            batches = read_ahead(batches, depth=1)  # looking for gaps is a pass over memory too
        for rows, counts in batches:
            yield rows, counts
            read += counts.read
            on_progress.get()(read, expected)
            if kept is not None:
                kept.append((rows, counts))
                kept = kept if read * len(self.reader.columns) <= KEPT_CELLS else None
        self._kept = kept


@dataclass(frozen=True)
class _Mapped(Generic[T]):
    work: Callable[[Rows], T]
    merge: Callable[[T, T], T]
    of: Callable[[Rows], Rows]

    def step(self, so_far: T | None, rows: Rows) -> T | None:
        if not len(rows := self.of(rows)):
            return so_far
        return self.work(rows) if so_far is None else self.merge(so_far, self.work(rows))


def _own_merge(first: Any, second: Any) -> Any:
    return first.merge(second)
