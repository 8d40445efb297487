"""Rows that are slow to get, kept for later passes: in memory or, if many, in a temporary file."""

from __future__ import annotations

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from threading import Lock
from typing import Any

import polars as pl

from recta.data.disk import spooling
from recta.data.infer.cells import LITERAL
from recta.data.source import Request, check_width, frame_of
from recta.data.sources.frames import TypedSource

_BYTES_IN_MEMORY = 64 << 20
_SAMPLE_ROWS = 1_000


class Spool:
    """Frames that may differ in their columns and types. Each is read back with those of all."""

    def __init__(self, frames: Iterable[pl.DataFrame]) -> None:
        self.rows = 0
        #: Each frame, or its place in the file; and its columns and height.
        self._stored: list[tuple[pl.DataFrame | slice, list[str], int]] = []
        self._file: Any = None
        self._lock = Lock()
        dtypes: dict[str, list[pl.DataType]] = {}
        held = 0.0
        for frame in frames:
            for name, dtype in frame.schema.items():
                dtypes.setdefault(name, []).append(dtype)
            check_width(len(dtypes))
            held += frame.estimated_size()
            kept = frame if held <= _BYTES_IN_MEMORY else self._written(frame)
            self._stored.append((kept, frame.columns, frame.height))
            self.rows += frame.height
        self.schema = {name: _common(found) for name, found in dtypes.items()}

    def _written(self, frame: pl.DataFrame) -> slice:
        with spooling():
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="recta-")  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            start = self._file.tell()
            self._file.write(frame.write_ipc(None).getbuffer())
            self._file.flush()
            return slice(start, self._file.tell())

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        for stored, present, height in self._stored:
            frame = stored if isinstance(stored, pl.DataFrame) else self._read(stored)
            own = dict(zip(present, frame.get_columns(), strict=True))
            gaps = pl.repeat(None, height, eager=True)
            cast = [_cast(own.get(name, gaps), self.schema[name]).alias(name) for name in columns]
            yield frame_of(cast, height)

    def _read(self, place: slice) -> pl.DataFrame:
        with self._lock:
            self._file.seek(place.start)
            return pl.read_ipc(self._file.read(place.stop - place.start))


class SpoolSource(TypedSource):
    reaches_workers = False

    def __init__(self, spool: Spool, request: Request) -> None:
        super().__init__(spool.schema, request)
        self._spool = spool

    def frames(self, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        return self._spool.frames(columns)

    def estimated_rows(self) -> int:
        return self._spool.rows

    def _samples(self, columns: Sequence[str]) -> list[pl.Series]:
        """Cells from all over each column."""
        share = _SAMPLE_ROWS / max(self._spool.rows, 1)
        pieces: dict[str, list[pl.Series]] = {name: [] for name in columns}
        for frame in self.frames(columns):
            wanted = int(share * frame.height) + 1
            for column in frame:
                cells = column.drop_nulls()
                pieces[column.name].append(cells.gather_every(len(cells) // wanted or 1))
        return [pl.concat(found) for found in pieces.values() if found]

    def _carried(self, stored: pl.Series, start: int) -> pl.Series:
        return stored.str.strip_prefix(LITERAL) if stored.dtype == pl.String else stored


class UntypedSpoolSource(SpoolSource):
    """Of a store in which any cell may have any type."""

    declares_types = False


def series_of(name: str, cells: Sequence[Any]) -> pl.Series:
    """A column of None, booleans, numbers, text and bytes, in any mixture."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {bool} or types == {str}:
        return pl.Series(
            name, cells, pl.String if str in types else pl.Boolean if types else pl.Null
        )
    if types <= {bool, int, float}:
        whole = None if float in types else pl.Series(name, cells, pl.Int64, strict=False)
        if whole is not None and whole.null_count() == cells.count(None):
            return whole
        return pl.Series(name, cells, pl.Float64, strict=False)
    return pl.Series(name, [cell if cell is None else _as_text(cell) for cell in cells], pl.String)


def _as_text(cell: object) -> str:
    """A real number is marked, so that 1.125 is not read again beside `2,5` as 1125."""
    if isinstance(cell, float):
        return f"{LITERAL}{cell}" if cell == cell else ""
    return (
        cell.hex()
        if isinstance(cell, bytes)
        else str(cell).lower()
        if isinstance(cell, bool)
        else str(cell)
    )


def _common(dtypes: Sequence[pl.DataType]) -> pl.DataType:
    kinds = {dtype for dtype in dtypes if dtype != pl.Null}
    if len(kinds) <= 1:
        return kinds.pop() if kinds else pl.Null()
    if all(dtype.is_numeric() or dtype == pl.Boolean for dtype in kinds):
        return pl.Int64() if kinds == {pl.Int64(), pl.Boolean()} else pl.Float64()
    return pl.String()


def _cast(column: pl.Series, dtype: pl.DataType) -> pl.Series:
    if column.dtype.is_float() and dtype == pl.String:
        return LITERAL + column.fill_nan(None).cast(dtype)
    return column if column.dtype == dtype else column.cast(dtype)
