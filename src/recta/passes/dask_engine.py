"""The same passes on Dask: a task for each part of the source, merged in a tree."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from operator import methodcaller
from typing import Any, TypeVar

from recta.data.carried_columns import summed
from recta.data.opening import open_source
from recta.data.read_log import ReadLog
from recta.data.source import Source
from recta.passes.dataset import Pass, on_progress
from recta.passes.rows import Reader, RowCounts

T = TypeVar("T")

_Outcome = tuple[Any, RowCounts, ReadLog]

_BRANCHES = 8
_COUNTING: Pass[None] = Pass(lambda so_far, rows: None, lambda first, second: None)


class DaskEngine:
    """Tasks depend only on their arguments, so Dask can redo those of a worker that dies."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._counted: dict[Any, list[RowCounts]] = {}
        self._parts: dict[Any, Sequence[Source]] = {}

    def run(self, source: Source, reader: Reader, work: Pass[T]) -> tuple[T | None, RowCounts]:
        from dask import delayed

        starts = self._starts(source, reader)
        tasks = parts = self._tasks(source, reader, work, starts)
        sent = _sent(work)
        while len(tasks) > 1:
            runs = (tasks[at : at + _BRANCHES] for at in range(0, len(tasks), _BRANCHES))
            tasks = [delayed(_merged)(sent, *run) for run in runs]
        result, counts, log = self._computed(tasks, parts, starts[-1].read)[0]
        source.conclude(log)
        return result, counts

    def usable_rows(self, source: Source, reader: Reader) -> int:
        return self._starts(source, reader)[-1].usable

    def in_order(self, source: Source, work: Callable[[Source], T]) -> Iterator[T]:
        """`work` on every row of each part, with their other columns carried alike."""
        source.keep_every_row()
        parts = source.parts(self._mapped)
        if len(parts) > 1 and source.paths:
            spellings = summed(self._mapped(methodcaller("spellings"), parts))
            for part in parts:
                part.carry_as(spellings)
        log = ReadLog()
        for result, part_log in self._each(parts, work):
            log += part_log
            yield result
        source.conclude(log)

    def _each(
        self, parts: Iterable[Source], work: Callable[[Source], T]
    ) -> Iterator[tuple[T, ReadLog]]:
        """Only a few results wait at any time."""
        from dask import delayed

        sent, waiting = _sent(work), deque[Any]()
        for part in parts:
            task = delayed(_logged)(sent, *_part_arguments(part))
            if self._client is None:
                yield task.compute()
                continue
            waiting.append(self._client.compute(task))
            if len(waiting) > 2 * sum(self._client.nthreads().values()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()

    def _starts(self, source: Source, reader: Reader) -> list[RowCounts]:
        """The rows before each part, and last the total. Folds and splits go by those positions."""
        reader = replace(reader, folds=None)
        key = source, tuple(reader.columns), reader.design.fill is None, reader.test
        if key not in self._counted:
            # Which rows train depends on the positions that a count without the split gives.
            starts = self._starts(source, replace(reader, test=None)) if reader.test else None
            tasks = self._tasks(source, reader, _COUNTING, starts)
            results = self._computed(tasks, tasks, source.estimated_rows() or 0)
            counts = (counts for _, counts, _ in results)
            self._counted[key] = list(accumulate(counts, RowCounts.merge, initial=RowCounts()))
        return self._counted[key]

    def _tasks(
        self, source: Source, reader: Reader, work: Pass[Any], starts: list[RowCounts] | None
    ) -> list[Any]:
        from dask import delayed

        key = source, *(form.kind for form in source.formats.values())
        if key not in self._parts:
            self._parts[key] = source.parts(self._mapped)
        shared = _sent((reader, work))
        return [
            delayed(_over_part)(
                shared, _sent(starts[at] if starts else RowCounts()), *_part_arguments(part)
            )
            for at, part in enumerate(self._parts[key])
        ]

    def _mapped(self, work: Callable[[Source], T], parts: Iterable[Source]) -> list[T]:
        from dask import delayed

        sent = _sent(work)
        return self._computed([delayed(_applied)(sent, _sent(part), None) for part in parts])

    def _computed(self, tasks: list[Any], parts: Sequence[Any] = (), rows: int = 0) -> list[Any]:
        """Progress is told as the `parts` that these tasks rest on finish their `rows`."""
        import dask
        from distributed import as_completed

        if self._client is None or not rows:
            return list(dask.compute(*tasks, scheduler=self._client))
        # The levels of absorbed effects may be many megabytes, and go once with each pass.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "4GB"}):
            futures = self._client.compute([*tasks, *parts])
        finishing = as_completed(futures[len(tasks) :], loop=self._client.loop)
        del futures[len(tasks) :]  # so that a part's result is freed once it is merged
        for done, part in enumerate(finishing, 1):
            if part.status != "finished":
                break
            on_progress.get()(rows * done // len(parts), rows)
        return list(self._client.gather(futures))


class _Parcel:
    """Keeps Dask from taking our dataclasses apart in search of tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _sent(content: Any) -> Any:
    from dask import delayed

    return delayed(_Parcel(content), traverse=False)


def _part_arguments(part: Any) -> tuple[Any, Any]:
    """A partition of a Dask DataFrame is computed where its task runs."""
    return (_sent(part.request), part.delayed) if hasattr(part, "delayed") else (_sent(part), None)


def _opened(part: _Parcel, partition: Any, first_row: int = 1) -> Source:
    if partition is None:
        return part.content
    source: Any = open_source(partition, part.content.options, part.content.known)
    source.first_row = first_row
    return source


def _over_part(shared: _Parcel, start: _Parcel, part: _Parcel, partition: Any) -> Any:
    reader, work = shared.content
    source = _opened(part, partition, start.content.read + 1)
    return *work.over(reader.read(source, start.content)), source.log or ReadLog()


def _logged(work: _Parcel, part: _Parcel, partition: Any) -> tuple[Any, ReadLog]:
    source = _opened(part, partition)
    return work.content(source), source.log or ReadLog()


def _applied(work: _Parcel, part: _Parcel, partition: Any) -> Any:
    return work.content(_opened(part, partition))


def _merged(work: _Parcel, *results: _Outcome) -> _Outcome:
    merged, total, whole = None, RowCounts(), ReadLog()
    for result, counts, log in results:
        # A merge may add to its first argument in place, and Dask may need that one again.
        merged = copy.deepcopy(result) if merged is None else work.content.joined(merged, result)
        total, whole = total.merge(counts), whole + log
    return merged, total, whole
