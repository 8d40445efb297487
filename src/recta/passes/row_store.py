"""Keeping a table's usable rows after its first reading, so that later passes need not parse it."""

from __future__ import annotations

import shutil
import tempfile
import weakref
from collections.abc import Generator, Iterable
from contextlib import suppress
from threading import Lock
from typing import ClassVar

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.design import Design
from recta.design.labels import is_interned
from recta.passes.rows import RowCounts, Rows
from recta.structs import struct

#: A table of up to this many bytes is kept for as long as its fit is.
SMALL_BYTES = 32 << 20
#: Of a larger one, so much stays in memory. The rest goes to a temporary file.
MEMORY_BYTES = 112 << 20
#: Absorbing effects takes four more passes, which repay more memory.
PANEL_BYTES = 256 << 20
#: A table that its owner has in memory is never written out, and its rows are often mere views.
FRAME_BYTES = 1 << 30
#: Of a table so many times the size of that memory, holding a part saves too little.
_WORTH_HOLDING = 4

Counted = tuple[Rows, RowCounts]


class RowStore:
    """It holds all of a table's batches or none. With none, a pass reads the source again."""

    #: Only the latest large table is kept, so that a notebook's fits do not add up.
    _large: ClassVar[weakref.WeakSet[RowStore]] = weakref.WeakSet()

    def __init__(self, is_in_memory: bool) -> None:
        self._is_in_memory = is_in_memory
        self._pieces: list[tuple[_Held | _Spilled, RowCounts]] | None = None
        #: Whether a further pass is likely enough to repay writing the rows out.
        self.will_reread = False
        self.readings = 0

    def replayed(self, design: Design) -> Generator[Counted, None, None] | None:
        if self._pieces is None:
            return None
        return ((piece.rows(design), counts) for piece, counts in self._pieces)

    def recording(
        self, batches: Iterable[Counted], expected_rows: int
    ) -> Generator[Counted, None, None]:
        """The same batches, which are kept if they are read to the end."""
        pieces: list[tuple[_Held | _Spilled, RowCounts]] | None = []
        may_spill = self.will_reread and not self._is_in_memory
        size, file = 0, None
        for rows, counts in batches:
            if pieces is not None:
                size, room = size + (added := _size(rows)), self._room(rows.design)
                foreseen = max(size, added / max(counts.read, 1) * expected_rows)
                if foreseen > room and not may_spill:
                    pieces = None
                elif size <= room and foreseen <= _WORTH_HOLDING * room and not file:
                    pieces.append((_Held(rows), counts))
                else:
                    try:
                        file = file or _SpillFile(foreseen)
                        pieces.append((file.added(rows), counts))
                    except (OSError, pl.exceptions.PolarsError):  # the source is still there
                        pieces = file = None
                if pieces and size > SMALL_BYTES and self not in self._large:
                    self._displace_others()
            yield rows, counts
        self._pieces, self.readings = pieces, self.readings + 1
        self.will_reread |= self.readings > 1

    def _room(self, design: Design) -> int:
        if self._is_in_memory:
            return FRAME_BYTES if self.will_reread else SMALL_BYTES
        return PANEL_BYTES if design.absorbed else MEMORY_BYTES

    def _displace_others(self) -> None:
        with suppress(KeyError):
            while True:
                self._large.pop()._pieces = None
        self._large.add(self)


class _Held:
    """Without the rows' positions, which are quicker to count again than they are worth keeping."""

    def __init__(self, rows: Rows) -> None:
        self._frame, self._weights, self._origin = rows.frame, rows.weights, rows.origin
        self._position = int(rows.position[0]) if len(rows) else 0

    def rows(self, design: Design) -> Rows:
        position = np.arange(self._position, self._position + len(self._frame))
        return Rows(self._frame, design, self._weights, position, None, None, self._origin)


class _SpillFile:
    """It has no name, so nobody else can open it, and it goes however the process ends."""

    def __init__(self, foreseen_bytes: float) -> None:
        self._room = shutil.disk_usage(tempfile.gettempdir()).free // 2
        self._claim(foreseen_bytes)
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = Lock()
        weakref.finalize(self, self._file.close)

    def added(self, rows: Rows) -> _Spilled:
        weights = pl.DataFrame({} if rows.weights is None else {"weights": rows.weights})
        origin = rows.origin(np.arange(len(rows)))
        # Lines mostly follow one another, so only their steps are stored.
        offsets = origin["row"] - np.arange(len(rows))
        coded = pl.DataFrame(list(map(_coded, rows.frame)))
        interned = {column.name: column.clear() for column in rows.frame if is_interned(column)}
        cells, weighed, steps = map(self._written, (coded, weights, _runs(offsets)))
        position = int(rows.position[0]) if len(rows) else 0
        return _Spilled(self, cells, interned, weighed, steps, _runs(origin["file"]), position)

    def read(self, place: range) -> pl.DataFrame:
        with self._lock:
            self._file.seek(place.start)
            data = self._file.read(len(place))
        return pl.read_ipc(data)

    def _written(self, frame: pl.DataFrame) -> range:
        start = self._file.tell()
        frame.write_ipc(self._file, record_batch_size=max(len(frame), 1))
        self._claim(end := self._file.tell())
        return range(start, end)

    def _claim(self, size: float) -> None:
        if size > self._room:
            raise OSError("the rows would take over half of the disk's free space")


@struct
class _Spilled:
    file: _SpillFile
    cells: range
    #: Each is stored as its codes, which keep their meaning while such an empty column lives.
    interned: dict[str, pl.Series]
    weights: range
    offsets: range  #: from each row's index to its line, in runs
    files: pl.DataFrame  #: in runs
    position: int

    def rows(self, design: Design) -> Rows:
        frame = pl.DataFrame(list(map(self._decoded, self.file.read(self.cells))))
        weights = self.file.read(self.weights).to_series().to_numpy() if design.weights else None
        position = np.arange(self.position, self.position + len(frame))
        return Rows(frame, design, weights, position, None, None, self._origin)

    def _decoded(self, column: pl.Series) -> pl.Series:
        if column.name in self.interned:
            return unnamed(column).cat.to(self.interned[column.name].dtype).alias(column.name)
        return column.cast(pl.String) if isinstance(column.dtype, pl.Categorical) else column

    def _origin(self, indices: np.ndarray) -> pl.DataFrame:
        lines = _in_runs(self.file.read(self.offsets), indices).to_numpy() + indices
        return pl.DataFrame({"row": lines, "file": _in_runs(self.files, indices)})


def _runs(values: pl.Series) -> pl.DataFrame:
    return values.rle().struct.unnest()


def _in_runs(runs: pl.DataFrame, indices: np.ndarray) -> pl.Series:
    return runs["value"].gather(np.searchsorted(runs["len"].to_numpy().cumsum(), indices, "right"))


def _coded(column: pl.Series) -> pl.Series:
    if is_interned(column):
        return column.to_physical()
    is_text = column.dtype == pl.String
    return column.cast(pl.Categorical(pl.Categories.random())) if is_text else column


def _size(rows: Rows) -> int:
    """polars counts a text's letters, but not its 16 bytes of view. Its line takes 8 more."""
    views = 16 * rows.frame.dtypes.count(pl.String())
    return int(rows.frame.estimated_size()) + (8 + views) * len(rows)
