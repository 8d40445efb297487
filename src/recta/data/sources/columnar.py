"""Parquet and Arrow files."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal

import polars as pl

from recta.data.disk import File
from recta.data.source import PART_BYTES, Mapper, Request, Source
from recta.data.sources.frames import TypedSource, chosen, in_batches
from recta.messages import Message

Container = Literal["Parquet", "Arrow", "Arrow stream"]

#: Parts start at multiples of this, as the row groups of pyarrow and of Dask do.
_PART_ROWS = 1 << 20
#: A Parquet file is read this much at a time, in a power of two of rows for the same reason.
_STRETCH_CELLS = 3_000_000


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
            query = chosen(self._scan(), columns)
            if self._container == "Parquet":
                yield from in_batches(self._stretches(query, len(columns)))
            else:
                yield from in_batches(
                    query.slice(self.first_row - 1, self._length).collect_batches()
                )

    def _head(self, columns: Sequence[str], rows: int) -> pl.DataFrame:
        with self._file.unchanged():
            return chosen(self._scan(), columns).head(rows).collect()

    def _stretches(self, query: pl.LazyFrame, width: int) -> Iterator[pl.DataFrame]:
        """Left to stream, polars holds several row groups at once, whatever their size."""
        step = 1 << min(max((_STRETCH_CELLS // width).bit_length() - 1, 15), 19)
        start, last = self.first_row - 1, self.first_row - 1 + self.estimated_rows()
        length = step
        while start < last:
            frame = query.slice(start, min(length, last - start)).collect(engine="streaming")
            yield frame
            start += length
            # The pieces are row groups. One that two stretches share is decoded twice, so
            # the next ends where a group does, if they go on at this size.
            pieces = frame.to_series().chunk_lengths()
            group = pieces[-2] if len(pieces) > 2 else None
            length = step // group * group + -pieces[-1] % group if group else step

    def notes(self) -> list[Message]:
        return [Message("Read as {format}.", format=self._container), *super().notes()]

    def estimated_rows(self) -> int:
        return self._rows if self._length is None else self._length

    def parts(self, on_workers: Mapper = map) -> Sequence[Source]:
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
