"""Dask DataFrames, one partition at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from recta.data.source import Mapper, Request, Source
from recta.data.sources.columns import ColumnsSource, named
from recta.data.sources.frames import TypedSource


class DaskSource(TypedSource):
    def __init__(self, frame: Any, request: Request) -> None:
        example = _columns_of(frame._meta_nonempty, request)
        super().__init__(example.schema, example.request)
        self._frame = frame

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        keys = dict(zip(self.schema, self._frame.columns, strict=True))
        chosen = self._frame[[keys[name] for name in columns]]
        for delayed in chosen.to_delayed():
            yield from _columns_of(delayed.compute(), self.request).frames(columns)

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
        request = replace(self.request, known=self.formats)
        return [Partition(delayed, self.schema, request) for delayed in self._frame.to_delayed()]


class Partition(TypedSource):
    """One partition, whose rows are counted from 1.

    Read as it is, it computes itself. An executor on a cluster instead makes its task depend on
    `delayed`, and there reads `open_source(computed, request.options, request.known)`.
    """

    def __init__(self, delayed: Any, schema: dict[str, pl.DataType], request: Request) -> None:
        super().__init__(schema, request)
        self.delayed = delayed

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return _columns_of(self.delayed.compute(scheduler="sync"), self.request).frames(columns)


def _columns_of(frame: Any, request: Request) -> ColumnsSource:
    return ColumnsSource(named(list(frame.items())), request)
