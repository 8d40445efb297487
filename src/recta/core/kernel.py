"""The rows of some columns as the routes read them: through the C kernel, or NumPy without it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cached_property

import numpy as np

from recta.core.pairs import Pair

try:
    from recta.core import _kernel
except ImportError:
    BUILDS: tuple[str, ...] = ()
else:
    BUILDS = _kernel.builds()


class Precision(IntEnum):
    PLAIN = 0  #: float64 products, summed in pairs
    FAST = 1  #: about 97 bits, for four times the arithmetic
    CAREFUL = 2  #: 106 bits, for ten times


def build() -> int | None:
    """Which of BUILDS is in use; None for NumPy. RECTA_KERNEL may name a build, or `numpy`."""
    wanted = os.environ.get("RECTA_KERNEL", "").casefold()
    if wanted == "numpy" or not BUILDS:
        return None
    return next((i for i, name in enumerate(BUILDS) if name.casefold() == wanted), 0)


def kernel_name() -> str:
    chosen = build()
    return "NumPy" if chosen is None else f"C, {BUILDS[chosen]}"


def is_readable(block: np.ndarray) -> bool:
    """Whether the routes can take this array where it lies."""
    return block.dtype in (np.float64, np.float32) and block.flags.aligned


class Operands:
    """The rows of some blocks of columns, shifted, scaled and sorted into groups.

    Reading them widens `minimum` and `maximum` to the range of each column.
    """

    def __init__(
        self,
        blocks: Sequence[np.ndarray],
        weights: np.ndarray | None,
        groups: tuple[np.ndarray, int] | None,
        shift: np.ndarray,
        scale: np.ndarray,
    ) -> None:
        self.blocks, self.weights, self.shift, self.scale = blocks, weights, shift, scale
        self.width = len(shift)
        self.minimum = np.full(self.width, np.inf)
        self.maximum = -self.minimum
        self.codes, self.groups = (groups[0] if groups else None), (groups[1] if groups else 1)
        if self.codes is not None and not 0 <= self.codes.min() <= self.codes.max() < self.groups:
            raise ValueError("a group's code is out of range")
        self.build = build()
        if self.build is not None:
            self._columns = np.array([c for block in blocks for c in _layout(block)], np.int64)

    def _table(self, order: np.ndarray | None = None) -> tuple[int, ...]:
        """The kernel's `Table`."""
        arrays = order, self.weights, self.shift, self.scale, self.minimum, self.maximum
        return (_address(self._columns), self.width, *map(_address, arrays))

    def accumulate(self, precision: Precision) -> Pair:
        """Each group's products by the C kernel."""
        assert self.build is not None
        codes = None if self.codes is None else np.ascontiguousarray(self.codes, np.int32)
        high, low = np.empty((2, self.groups, self.width + 1, self.width + 1))
        rows = len(self.blocks[0]), _address(codes), self.groups
        _kernel.accumulate(
            self.build, self._table(), *rows, precision, _address(high), _address(low)
        )
        return Pair(high, low)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray | None, list[int]]:
        """The rows in the order of their groups, and where each group starts."""
        if self.codes is None:
            return None, [0, len(self.blocks[0])]
        order = np.argsort(self.codes, kind="stable").astype(np.int64, copy=False)
        return order, [0, *np.bincount(self.codes, minlength=self.groups).cumsum().tolist()]

    def panels(self, group: int, size: int) -> Iterator[tuple[np.ndarray, np.ndarray | None]]:
        """A group's rows in runs of `size`: (a row of ones, then a row for each column; weights).

        Each panel overwrites the one before.
        """
        order, starts = self._sorted
        first, last = starts[group : group + 2]
        pitch = min(size, last - first) + 8
        buffer = np.empty((self.width + 1, pitch))
        table = None if self.build is None else self._table(order)
        for start in range(first, last, size):
            stop = min(start + size, last)
            rows = slice(start, stop) if order is None else order[start:stop]
            panel = buffer[:, : stop - start]
            panel[0] = 1.0
            if self.build is None or table is None:
                self._pack(rows, panel[1:])
            else:
                _kernel.pack(self.build, table, start, stop, _address(buffer[1:]), pitch)
            yield panel, None if self.weights is None else self.weights[rows]

    def _pack(self, rows: slice | np.ndarray, out: np.ndarray) -> None:
        np.concatenate([block[rows].T for block in self.blocks], out=out)
        np.minimum(self.minimum, out.min(axis=1), out=self.minimum)
        np.maximum(self.maximum, out.max(axis=1), out=self.maximum)
        out -= self.shift[:, None]
        out *= self.scale[:, None]


def _address(array: np.ndarray | None) -> int:
    return 0 if array is None else array.ctypes.data


def _layout(block: np.ndarray) -> Iterator[tuple[int, int, int, int]]:
    """The kernel's `Column` for each column of a block."""
    address, (down, across), size = _address(block), block.strides, block.itemsize
    for j in range(block.shape[1]):
        yield address + j * across, down, size, j if across == size else 0
