"""Parquet and Arrow files."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal

import polars as pl

from recta.data.disk import File
from recta.data.frames import TypedSource, stream
from recta.data.source import PART_BYTES, Request, Source
from recta.messages import Message

Container = Literal["Parquet", "Arrow", "Arrow stream"]

#: Parts start at multiples of this, as the row groups of pyarrow and of Dask do.
_PART_ROWS = 1 << 20


class ColumnarSource(TypedSource):
    """`constants` are the columns that a partitioned folder keeps in its paths."""

    def __init__(
        self,
        file: File,
        container: Container,
        request: Request,
        constants: Mapping[str, int | str | None] | None = None,
    ) -> None:
        self.name, self.paths = file.name, (file.path,)
        self._file, self._container, self._constants = file, container, constants or {}
        self._length: int | None = None
        with file.unchanged():
            super().__init__(self._scan().collect_schema(), request)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self._file.unchanged():
            query = self._scan()
            if self._length is not None:
                query = query.slice(self.first_row - 1, self._length)
            yield from stream(query, columns)

    def notes(self) -> list[Message]:
        return [Message("Read as {format}.", format=self._container), *super().notes()]

    def estimated_rows(self) -> int:
        return self._rows if self._length is None else self._length

    def parts(self) -> Sequence[Source]:
        if self._length is not None or self._file.size <= PART_BYTES:
            return [self]
        step = max(1, self._rows * PART_BYTES // self._file.size // _PART_ROWS) * _PART_ROWS
        return [self._part(start, step) for start in range(0, self._rows, step)] or [self]

    def beginning(self, rows: int) -> Source:
        return self._part(0, rows) if self._length is None else self

    @cached_property
    def _rows(self) -> int:
        with self._file.unchanged():
            return int(self._scan().select(pl.len()).collect().item())

    def _part(self, start: int, length: int) -> ColumnarSource:
        part = copy.copy(self)
        part.formats = self.formats
        part.first_row, part._length = start + 1, min(length, self._rows - start)
        return part

    def _scan(self) -> pl.LazyFrame:
        path = self._file.path
        if self._container == "Parquet":
            query = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        elif self._container == "Arrow":
            query = pl.scan_ipc(path, glob=False, hive_partitioning=False)
        else:
            query = pl.read_ipc_stream(path.read_bytes()).lazy()
        stored = query.collect_schema()
        return query.with_columns(
            pl.lit(value, pl.Int64 if isinstance(value, int) else pl.String).alias(name)
            for name, value in self._constants.items()
            if name not in stored
        )
