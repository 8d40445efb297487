"""Recognising the Python objects that hold a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recta.data.disk import scratch_folder, spooling
from recta.data.infer.cells import LITERAL
from recta.data.source import ColumnFormat, Request, Source, batch_rows
from recta.data.sources.alignment import aligned
from recta.data.sources.columns import ColumnsSource, columns_of_frame, holdable, is_pandas, named
from recta.data.sources.frames import FrameSource, LazySource, TypedSource, category_format
from recta.data.sources.joined import JoinedSource, Piece
from recta.errors import RectaError
from recta.messages import say
from recta.structs import struct

_ROWS_A_SPOOL = 50_000
_SCALARS, _COLLECTIONS = (float, int, str, bytes), (Sized, Iterable)


@struct
class Unopened:
    """Data that knows how to become a Source, once it is told how to be read."""

    open: Callable[[Request], Source]


def open_object(data: Any, request: Request) -> Source:
    if isinstance(data, Unopened):
        return data.open(request)
    if is_dask(data, "DataFrame"):
        from recta.data.sources.dask_frames import DaskSource

        return DaskSource(data, request)
    if (source := open_frame(data, request)) is not None:
        return source
    if isinstance(data, list | tuple) and _are_rows(data):
        return _open_rows(data, request)
    if isinstance(data, np.ndarray | bytes) or not isinstance(data, Iterable):
        raise _not_a_table(data)
    pieces = list(_held(data) if isinstance(data, list | tuple) else _spooled(data))
    if not pieces:
        raise RectaError("The data has no rows.")
    return JoinedSource(pieces, request, files=False)


def open_frame(data: Any, request: Request) -> TypedSource | None:
    """One table in memory, or None if `data` is something else."""
    if isinstance(data, pl.Series):
        data = data.to_frame()
    if isinstance(data, pl.DataFrame):
        return FrameSource(data, request)
    if isinstance(data, pl.LazyFrame):
        return LazySource(data, request)
    if is_pandas(data, "Series"):
        data = data.to_frame()
    if is_pandas(data, "DataFrame"):
        return ColumnsSource(columns_of_frame(data), request)
    if _is_row(data):
        return _open_rows([data], request)
    if isinstance(data, Mapping):
        return ColumnsSource(_broadcast(named(list(data.items()))), request)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return ColumnsSource({name: data[name] for name in data.dtype.names}, request)
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "num_rows"):
        return _ArrowSource(data, request)
    return None


def is_dask(data: object, *classes: str) -> bool:
    """Whether `data` is a Dask collection, of one of these classes if any are named."""
    return hasattr(type(data), "__dask_graph__") and (
        not classes or any(kind.__name__ in classes for kind in type(data).__mro__)
    )


class _ArrowSource(TypedSource):
    def __init__(self, table: Any, request: Request) -> None:
        named([(name, None) for name in table.schema.names])
        declared = {}
        for at, (field, column) in enumerate(zip(table.schema, table.columns, strict=True)):
            if zone := getattr(field.type, "tz", None):
                declared[field.name] = ColumnFormat("date", time_zone=zone)
                table = table.set_column(at, field.name, column.cast(holdable(field.type)))
            if getattr(field.type, "ordered", False):
                chunks = getattr(column, "chunks", [column])
                levels = [level for chunk in chunks for level in chunk.dictionary.to_pylist()]
                if all(isinstance(level, str) for level in levels):
                    declared[field.name] = category_format(levels)
        request = replace(request, known={**declared, **request.known})
        super().__init__(pl.DataFrame(table.slice(0, 0)).schema, request)
        self._table = table

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        chosen, rows = self._table.select(list(columns)), batch_rows(len(columns))
        return (pl.DataFrame(chosen.slice(i, rows)) for i in range(0, chosen.num_rows, rows))

    def estimated_rows(self) -> int:
        return int(self._table.num_rows)


def _is_scalar(value: object) -> bool:
    return isinstance(value, _SCALARS) or not isinstance(value, _COLLECTIONS)


def _is_row(data: object) -> bool:
    return isinstance(data, Mapping) and bool(data) and all(map(_is_scalar, data.values()))


def _are_rows(items: Sequence[object]) -> bool:
    """An empty dict among rows is a row whose values are all missing."""
    return all(_is_row(item) or (isinstance(item, dict) and not item) for item in items) and any(
        items
    )


def _broadcast(columns: dict[str, Any]) -> dict[str, Any]:
    """A lone value beside real columns stands for every row, as in pandas."""
    columns = {k: list(v) if isinstance(v, Iterator) else v for k, v in columns.items()}
    real = aligned({name: values for name, values in columns.items() if not _is_scalar(values)})
    rows = len(next(iter(real.values()), ()))
    return {name: real[name] if name in real else [v] * rows for name, v in columns.items()}


def _open_rows(rows: Sequence[Mapping[Any, Any]], request: Request) -> TypedSource:
    keys = dict.fromkeys(key for row in rows for key in row)
    return ColumnsSource(named([(key, [row.get(key) for row in rows]) for key in keys]), request)


def _open_batch(batch: Any, request: Request) -> TypedSource:
    if isinstance(batch, list) and _are_rows(batch):
        return _open_rows(batch, request)
    if (source := open_frame(batch, request)) is None:
        raise _not_a_table(batch)
    return source


def _held(batches: Iterable[Any]) -> Iterator[Piece]:
    for number, batch in enumerate(batches, 1):
        rows = _open_batch(batch, Request()).estimated_rows()
        yield Piece(partial(_open_batch, batch), say("batch {n}", n=number), rows or 0)


def _spooled(batches: Iterable[Any]) -> Iterator[Piece]:
    """Batches that can be read only once, kept on disk."""
    folder = scratch_folder()
    written = 0
    for number, batch in enumerate(_with_rows_gathered(batches), 1):
        source = _open_batch(batch, Request())
        columns = [name for name, dtype in source.schema.items() if dtype != pl.Object]
        for frame in source.frames(columns):
            path = folder / f"{(written := written + 1)}.arrow"
            with spooling():
                frame.write_ipc(path)
            reopen = partial(_SpooledSource, path, source.request.known)
            yield Piece(reopen, say("batch {n}", n=number), frame.height)


def _with_rows_gathered(batches: Iterable[Any]) -> Iterator[Any]:
    rows = []
    for batch in batches:
        if _is_row(batch):
            rows.append(batch)
        if rows and (len(rows) == _ROWS_A_SPOOL or not _is_row(batch)):
            yield rows
            rows = []
        if not _is_row(batch):
            yield batch
    if rows:
        yield rows


class _SpooledSource(FrameSource):
    def __init__(self, path: Path, declared: Mapping[str, ColumnFormat], request: Request) -> None:
        request = replace(request, known={**declared, **request.known})
        super().__init__(pl.read_ipc(path.read_bytes()), request)

    def _carried(self, stored: pl.Series, start: int) -> pl.Series:
        return stored.str.strip_prefix(LITERAL) if stored.dtype == pl.String else stored


def _not_a_table(data: object) -> RectaError:
    return RectaError(
        "A value of type {type!r} is not a table with named columns. Pass a path, a DataFrame, a "
        "dict of columns or batches of those; or pass arrays as fit(X, y).",
        type=type(data).__name__,
    )
