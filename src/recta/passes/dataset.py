"""The Dataset: a source read as Rows, with one operation, map-and-merge."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from typing import Any, Generic, Protocol, TypeVar

from recta.core.summarise import NotFinite
from recta.core.threads import core_count
from recta.data.read_ahead import map_ahead, read_ahead
from recta.data.source import Source
from recta.errors import RectaError
from recta.passes.row_store import Counted, RowStore
from recta.passes.rows import Reader, RowCounts, Rows
from recta.structs import struct

T = TypeVar("T")

#: A table of up to this many cells is not worth starting threads for.
THREADED_CELLS = 1_000_000
#: Each holds a batch and its result, and more would wait for Python's lock.
_MOST_WORKERS = 4

#: Told, as a pass goes on, how much is done and how much there is, if that is known.
on_progress: ContextVar[Callable[..., None]] = ContextVar(
    "on_progress", default=lambda done, total, doing=None: None
)


@struct
class Pass(Generic[T]):
    """`step` adds a batch to the result so far, which starts as None; `merge` joins two results.

    `step` gets the batches in order, as `ahead` gives them. That may run on several at once.
    """

    step: Callable[[T | None, Any], T | None]
    merge: Callable[[T, T], T]
    ahead: Callable[[Rows], Any] | None = None

    @staticmethod
    def mapping(
        work: Callable[[Rows], T],
        merge: Callable[[T, T], T] | None = None,
        of: Callable[[Rows], Rows] = Rows.training,
    ) -> Pass[T]:
        """Without `merge`, the results merge by their own method."""
        mapped = _Mapped(work, merge or _own_merge, of)
        return Pass(mapped.step, mapped.merge, mapped.ahead)

    def over(self, batches: Iterable[Counted], workers: int = 1) -> tuple[T | None, RowCounts]:
        def ready(batch: Counted) -> tuple[Any, RowCounts]:
            rows, counts = batch
            return self.ahead(rows) if self.ahead and len(rows) else rows, counts

        result, total = None, RowCounts()
        with closing(map_ahead(ready, batches, workers if self.ahead else 1)) as prepared:
            for batch, counts in prepared:
                total = total.merge(counts)
                if counts.usable:
                    result = self.step(result, batch)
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
    """The source is parsed once where that pays: see `RowStore`, and `expect_passes`."""

    def __init__(
        self,
        source: Source,
        reader: Reader,
        engine: Engine | None = None,
        threads: int | None = None,
    ) -> None:
        self.source, self.reader, self.engine, self.threads = source, reader, engine, threads
        self._store = RowStore(source.is_in_memory)
        #: The batches of a short table, which keep their encoding from pass to pass.
        self._encoded: list[Counted] | None = None

    def reading(self, **changes: Any) -> Dataset:
        """The same source with some fields of the Reader changed."""
        other = Dataset(self.source, replace(self.reader, **changes), self.engine, self.threads)
        if other.reader.selection == self.reader.selection:
            other._store = self._store
        return other

    def without_folds(self) -> Dataset:
        """For a pass that reads none, which need not wait for them to be dealt again."""
        is_ready = self.reader.folds is None or self._encoded is not None
        return self if is_ready else self.reading(folds=None)

    def expect_passes(self) -> None:
        """More passes will follow the next, so even a long table's rows are worth keeping."""
        self._store.will_reread = True

    def run(self, work: Pass[T]) -> tuple[T | None, RowCounts]:
        """The pass's result, which is None if no row is usable, and the rows that it met."""
        if self.engine:
            return self.engine.run(self.source, self.reader, work)
        return work.over(self.batches(), self.workers)

    def run_trusting(self, work: Pass[T], columns: Iterable[str]) -> tuple[T | None, RowCounts]:
        """`run`, for work that raises NotFinite at a NaN in any training row of these columns.

        In memory, looking for gaps takes a fifth of a pass, and starting again costs little.
        """
        reader, store = self.reader, self._store
        is_first = not (self.engine or store.readings or store.will_reread)
        takes_all = not (reader.test or reader.design.weights) and reader.design.fill is None
        if is_first and takes_all and self.source.is_in_memory and self._cells > THREADED_CELLS:
            trusting = replace(reader, trusted=frozenset(columns))
            attempt = Dataset(self.source, trusting, None, self.threads)
            with suppress(NotFinite, RectaError):
                found, self._store = attempt.run(work), attempt._store
                return found
        return self.run(work)

    @property
    def workers(self) -> int:
        """How many batches are worked on at a time."""
        return workers_for(self._cells, self.threads)

    def reduce(
        self,
        work: Callable[[Rows], T],
        merge: Callable[[T, T], T] | None = None,
        of: Callable[[Rows], Rows] = Rows.training,
    ) -> T | None:
        """`work` on the training rows of each batch, or on those that `of` picks, merged.

        `work` may run in several threads. The results merge in the order of the rows.
        """
        if not self._store.readings:
            self.expect_passes()  # the summary is still to come
        return self.run(Pass.mapping(work, merge, of))[0]

    def batches(self) -> Iterator[Counted]:
        if self._encoded is not None:
            yield from self._encoded
            return
        read, expected = 0, self.source.estimated_rows()
        usable = self._store.replayed(self.reader.design)
        if usable is None:  # looking for gaps is a pass over memory too, so it has its own thread
            unread = self._ahead(self.reader.usable(self.source))
            usable = self._store.recording(unread, expected or 0)
        else:
            usable = self._ahead(usable)
        short: list[Counted] = []
        for rows, counts in self.reader.split(usable):
            yield rows, counts
            on_progress.get()(read := read + counts.read, expected)
            if read * len(self.reader.columns) <= THREADED_CELLS:
                short.append((rows, counts))
        if read * len(self.reader.columns) <= THREADED_CELLS:
            self._encoded = short

    def _ahead(self, batches: Generator[Counted, None, None]) -> Generator[Counted, None, None]:
        is_busy = self._cells > THREADED_CELLS and self.reader.trusted != {*self.reader.columns}
        return read_ahead(batches, depth=1) if is_busy else batches

    @cached_property
    def _cells(self) -> int:
        return (self.source.estimated_rows() or 0) * len(self.reader.columns)


def workers_for(cells: int, threads: int | None) -> int:
    return min(threads or core_count(), _MOST_WORKERS) if cells > THREADED_CELLS else 1


@struct
class _Mapped(Generic[T]):
    work: Callable[[Rows], T]
    merge: Callable[[T, T], T]
    of: Callable[[Rows], Rows]

    def ahead(self, rows: Rows) -> list[T]:
        return [self.work(rows)] if len(rows := self.of(rows)) else []

    def step(self, so_far: T | None, found: list[T]) -> T | None:
        if not found:
            return so_far
        return found[0] if so_far is None else self.merge(so_far, found[0])


def _own_merge(first: Any, second: Any) -> Any:
    return first.merge(second)
