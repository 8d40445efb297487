"""The pass that finds the levels of the absorbed effects, and leaves out their singletons."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeVar

import numpy as np

from recta.design.labels import LevelIndex
from recta.passes.dataset import Dataset, Pass
from recta.passes.rows import RowCounts, Rows
from recta.solvers.absorption.incidence import Incidence
from recta.structs import struct

T = TypeVar("T")

#: Cells that are listed again are looked for once there are this many, and again as they grow:
#: sooner if it paid.
_LOOSE_CELLS = 6_000_000


@struct
class PanelRows:
    """A table's rows without the singletons, whose residuals their own effects would make 0."""

    dataset: Dataset
    indexes: Sequence[LevelIndex]
    incidence: Incidence
    singletons: int


def panel_of(dataset: Dataset) -> PanelRows | None:
    """None if no row is usable."""
    census, _ = dataset.run(Pass[_LevelCensus](_counted, _LevelCensus.merge))
    if census is None:
        return None
    indexes, incidence = census.indexes, census.incidence()
    if (gone := incidence.singletons()) is None:
        return PanelRows(dataset, indexes, incidence, 0)
    incidence, present = incidence.among(~gone)
    indexes = [LevelIndex(one.levels[at]) for one, at in zip(indexes, present, strict=True)]
    kept = _Subset(dataset, partial(_with_known_levels, indexes))
    return PanelRows(kept, indexes, incidence, int(gone.sum()))


class _LevelCensus:
    def __init__(self, indexes: list[LevelIndex]) -> None:
        self.indexes, self._parts = indexes, list[Incidence]()
        self._next_look = 0

    def incidence(self) -> Incidence:
        self._parts = [Incidence.joined(self._parts, list(map(len, self.indexes)))]
        return self._parts[0]

    def add(self, cells: Incidence) -> None:
        self._parts.append(cells)
        if (listed := sum(map(len, self._parts))) > max(_LOOSE_CELLS, self._next_look):
            self._parts = [distinct := self.incidence().distinct()]
            self._next_look = len(distinct) * (4 if len(distinct) > 0.75 * listed else 2)

    def merge(self, other: _LevelCensus) -> _LevelCensus:
        cells = Incidence.joined(other._parts, ())
        sides = zip(self.indexes, other.indexes, cells.codes, strict=True)
        self.add(replace(cells, codes=[mine.add(theirs.levels)[at] for mine, theirs, at in sides]))
        return self


def _counted(census: _LevelCensus | None, rows: Rows) -> _LevelCensus:
    labels = rows.encoded.labels
    census = census or _LevelCensus([LevelIndex(one.clear()) for one in labels])
    codes = [index.add(one) for index, one in zip(census.indexes, labels, strict=True)]
    repeats = rows.weights if rows.design.are_counts else None
    census.add(Incidence(codes, (), repeats, rows.weights))
    return census


def _with_known_levels(indexes: Sequence[LevelIndex], rows: Rows) -> Rows:
    codes = [index.find(one) for index, one in zip(indexes, rows.encoded.labels, strict=True)]
    kept = np.flatnonzero(np.min(codes, axis=0) >= 0)
    if len(kept) == len(rows):
        return rows
    return replace(rows.take(kept), position=rows.position[: len(kept)])


class _Subset(Dataset):
    """Some rows of another dataset, which still does the reading. Its counts are the whole's."""

    def __init__(self, whole: Dataset, choose: Callable[[Rows], Rows]) -> None:
        super().__init__(whole.source, whole.reader, whole.engine, whole.threads)
        self._whole, self._choose = whole, choose

    def reading(self, **changes: Any) -> Dataset:
        return _Subset(self._whole.reading(**changes), self._choose)

    def run(self, work: Pass[T]) -> tuple[T | None, RowCounts]:
        ahead = partial(_chosen, self._choose, work.ahead)
        return self._whole.run(Pass(partial(_stepped, work.step), work.merge, ahead))

    def batches(self) -> Iterator[tuple[Rows, RowCounts]]:
        for rows, counts in self._whole.batches():
            yield self._choose(rows) if len(rows) else rows, counts


def _chosen(
    choose: Callable[[Rows], Rows], ahead: Callable[[Rows], Any] | None, rows: Rows
) -> list[Any]:
    return [ahead(rows) if ahead else rows] if len(rows := choose(rows)) else []


def _stepped(step: Callable[[T | None, Any], T | None], so_far: T | None, found: list[Any]) -> Any:
    return reduce(step, found, so_far)
