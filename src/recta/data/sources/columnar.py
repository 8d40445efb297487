"""Parquet and Arrow files."""

from __future__ import annotations

import base64
import copy
import math
import os
import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import Literal

import polars as pl

from recta.data.disk import File
from recta.data.read_ahead import read_ahead
from recta.data.source import PART_BYTES, Mapper, Request, Source
from recta.data.sources.frames import TypedSource, chosen, in_batches
from recta.errors import RectaError
from recta.messages import Message

Container = Literal["Parquet", "Arrow", "Arrow stream"]

#: Parts start at multiples of this, as the row groups of pyarrow and of Dask do.
_PART_ROWS = 1 << 20
#: A Parquet file is read this much at a time, in a power of two of rows for the same reason.
_STRETCH_CELLS = 3_000_000
_LEAST_STRETCH_ROWS, _MOST_STRETCH_ROWS = 1 << 15, 1 << 19
#: In an Arrow schema, a time zone that is an offset of other than whole hours.
_ODD_OFFSET = re.compile(rb"\x06\0\0\0[+-][0-9]{2}:(?!00)[0-9]{2}\0")
_SCHEMA_BYTES = 4 << 20


class ColumnarSource(TypedSource):
    def __init__(self, file: File, request: Request, container: Container) -> None:
        self.name, self.paths = file.name, (file.path,)
        self._file, self._container = file, container
        self._length: int | None = None
        with file.unchanged():
            self._has_odd_offset = _ODD_OFFSET.search(self._arrow_schema()) is not None
            super().__init__(self._scan().collect_schema(), request)
            if container == "Parquet" and not request.pooled:
                _ = self._rows  # so that a file with too many is refused at once

    def _arrow_schema(self) -> bytes:
        if self._container == "Parquet":
            metadata = pl.read_parquet_metadata(self._file.path)
            return base64.b64decode(metadata.get("ARROW:schema", ""))
        with self._file.open() as stream:
            return stream.read(_SCHEMA_BYTES)

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        with self._file.unchanged():
            query = chosen(self._scan(), columns)
            if self._container == "Parquet":
                stretches = self._stretches(query, len(columns))
                if len(columns) * _LEAST_STRETCH_ROWS <= _STRETCH_CELLS:  # two fit in memory
                    stretches = read_ahead(stretches, depth=1)
                with closing(stretches):
                    yield from in_batches(stretches)
            else:
                yield from in_batches(
                    query.slice(self.first_row - 1, self._length).collect_batches()
                )

    def _head(self, columns: Sequence[str], rows: int) -> pl.DataFrame:
        with self._file.unchanged():
            return chosen(self._scan(), columns).head(rows).collect()

    def _stretches(self, query: pl.LazyFrame, width: int) -> Generator[pl.DataFrame, None, None]:
        """Left to stream, polars holds several row groups at once, whatever their size."""
        rows = min(max(_STRETCH_CELLS // width, _LEAST_STRETCH_ROWS), _MOST_STRETCH_ROWS)
        step = 1 << rows.bit_length() - 1
        start, length, group = self.first_row - 1, step, None
        last = math.inf if self._length is None else start + self._length
        while start < last:
            frame = query.slice(start, int(min(length, last - start))).collect(engine="streaming")
            yield frame
            if frame.height < length:
                return
            start, last = start + length, min(last, self._rows)
            # The pieces are row groups. One that two stretches share is decoded twice, so
            # the next ends where a group does, if they go on at this size.
            pieces = frame.to_series().chunk_lengths()
            group = pieces[-2] if len(pieces) > 2 else group if pieces[-1] == group else None
            length = step // group * group + -pieces[-1] % group if group else step

    def notes(self) -> list[Message]:
        return [Message("Read as {format}.", format=self._container), *super().notes()]

    def fingerprint(self) -> list[str]:
        with self._file.unchanged():  # since its rows were read
            return super().fingerprint()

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
            try:
                return int(self._scan().select(pl.len()).collect().item())
            except pl.exceptions.ComputeError as error:
                if "bigidx" not in str(error):
                    raise
                raise RectaError(
                    "{file} is sound, but has more rows than this build of polars can count, which "
                    "is {limit:,}. Split it into a folder of files, or install `polars[rt64]`.",
                    file=self._file.name,
                    limit=2**32 - 1,
                ) from error

    def _part(self, start: int, length: int) -> ColumnarSource:
        part = copy.copy(self)
        part.formats = self.formats
        part.first_row, part._length = start + 1, min(length, self._rows - start)
        return part

    def _scan(self) -> pl.LazyFrame:
        path = self._file.path
        if self._has_odd_offset:
            # polars has no other way to open a file with such a zone. Only its instants are used.
            os.environ["POLARS_IGNORE_TIMEZONE_PARSE_ERROR"] = "1"
        if self._container == "Parquet":
            return pl.scan_parquet(path, glob=False, hive_partitioning=False)
        if self._container == "Arrow":
            return pl.scan_ipc(path, glob=False, hive_partitioning=False)
        return pl.read_ipc_stream(path.read_bytes()).lazy()
