"""Levels by the million: rows' labels stay in columns, and a LevelIndex gives them codes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.levels import level_codes

#: Whole numbers are looked up by their place in an array, if one of this length holds them all.
_MOST_SLOTS = 1 << 25
_NAMESPACE = "recta"


def plain_labels(column: pl.Series) -> pl.Series:
    """The same levels as whole numbers or, if some name is not one, as their `interned` names.

    `1001` is the same level either way, and `01001` stays text.
    """
    if column.dtype.is_signed_integer() or is_interned(column):
        return column
    if column.dtype.is_float():
        column = unnamed(column).fill_nan(None).alias(column.name)
        whole = column.cast(pl.Int64, strict=False)
        if whole.eq_missing(column).all():
            return whole
    elif column.dtype.is_integer() or column.dtype == pl.String:
        numbers = whole_numbers(column)
        return interned(column.cast(pl.String)) if numbers is None else numbers
    codes, names = level_codes(column)
    named = plain_labels(pl.Series(column.name, names, pl.String))[codes]
    return (
        named.scatter(unnamed(column).is_null().arg_true(), None) if column.has_nulls() else named
    )


def compact_labels(column: pl.Series) -> pl.Series:
    """As whole numbers if they all are such, which are far quicker to match than text."""
    if column.dtype.is_float():
        whole = column.cast(pl.Int64, strict=False)
        return whole if whole.eq_missing(column).all() else column
    numbers = whole_numbers(column) if column.dtype == pl.String else None
    return column if numbers is None else numbers


def interned(text: pl.Series) -> pl.Series:
    """Hashed once: in this process, a text has the same number in every column of this name."""
    return text.cast(pl.Categorical(pl.Categories(text.name, _NAMESPACE)))


def is_interned(column: pl.Series) -> bool:
    dtype = column.dtype
    return isinstance(dtype, pl.Categorical) and dtype.categories.namespace() == _NAMESPACE


def without_interning(frame: pl.DataFrame) -> pl.DataFrame:
    if not any(isinstance(dtype, pl.Categorical) for dtype in frame.dtypes):
        return frame
    return pl.DataFrame([one.cast(pl.String) if is_interned(one) else one for one in frame])


def whole_numbers(column: pl.Series) -> pl.Series | None:
    """None unless every label is a whole number, spelled with its digits alone."""
    for dtype in (pl.Int32, pl.Int64):
        if column.head(1).cast(dtype, strict=False).null_count() > column.head(1).null_count():
            continue
        whole = column.cast(dtype, strict=False)
        if whole.null_count() == column.null_count():
            return whole if column.dtype != pl.String or _is_spelled_as(column, whole) else None
    return None


def _is_spelled_as(text: pl.Series, whole: pl.Series) -> bool:
    """A sign or a leading zero would make the text longer than the digits."""
    least, most = (len(str(end or 0)) for end in (whole.min(), whole.max()))
    digits = least * whole.count() + sum((whole >= 10**k).sum() for k in range(least, most))
    return not (whole < 0).any() and unnamed(text).str.len_bytes().cast(pl.Int64).sum() == digits


class LevelIndex:
    """Distinct rows of labels, as `plain_labels` gives them. A level's code is its place here."""

    def __init__(self, levels: pl.DataFrame) -> None:
        self.levels = levels
        self._slots: _Slots | None = None

    def __len__(self) -> int:
        return self.levels.height

    def __getstate__(self) -> dict[str, Any]:
        return {"levels": self.levels, "_slots": None}

    def find(self, labels: pl.DataFrame) -> np.ndarray:
        """Each row's code, or −1."""
        levels, labels = _alike(self.levels, labels)
        if levels is not self.levels:
            return LevelIndex(levels).find(labels)
        if slots := self._slots_for(labels):
            return slots.codes.take(slots.of(labels)) - 1
        # Their own names could be taken for patterns.
        keys = [f"key {at}" for at in range(levels.width)]
        levels, labels = (pl.DataFrame(dict(zip(keys, f, strict=True))) for f in (levels, labels))
        found = labels.join(levels.with_row_index(), keys, "left", maintain_order="left")["index"]
        return found.cast(pl.Int32).fill_null(-1).to_numpy(writable=True)

    def add(self, labels: pl.DataFrame) -> np.ndarray:
        """Each row's code, once the levels that are new have been given one."""
        levels, labels = _alike(self.levels, labels)
        if levels is not self.levels:
            self.levels, self._slots = levels, None
        slots, known = self._slots_for(labels), len(self)
        codes = slots.codes.take(places := slots.of(labels)) - 1 if slots else self.find(labels)
        if not len(new := np.flatnonzero(codes < 0)):
            return codes
        if slots:
            places, order = places[new], np.arange(len(new), dtype=np.int32)
            slots.codes[places] = order  # one row of each new level is left holding its slot
            rows = np.flatnonzero(slots.codes[places] == order)
            slots.codes[places[rows]] = known + 1 + np.arange(len(rows))
            fresh, codes[new] = labels[new[rows]], slots.codes[places] - 1
        else:
            fresh, self._slots = (labels := labels[new]).unique(maintain_order=True), None
            codes[new] = known + LevelIndex(fresh).find(labels)
        self.levels = pl.concat([self.levels, fresh])
        return codes

    def _slots_for(self, labels: pl.DataFrame) -> _Slots | None:
        if (ends := _ends(labels)) is None:
            return None
        if (slots := self._slots) is None or not slots.holds(ends):
            if len(self):
                if (own := _ends(self.levels)) is None:
                    return None
                ends = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in zip(ends, own, strict=True)]
            if slots := _Slots.around(ends):
                slots.codes[slots.of(self.levels)] = np.arange(1, len(self) + 1)
                self._slots = slots
        return slots


class _Slots:
    """An array with a place for each combination of some ranges of whole numbers."""

    def __init__(self, ranges: list[range]) -> None:
        self._ranges = ranges
        self.codes = np.zeros(math.prod(map(len, ranges)), np.int32)  #: one more than the code

    @staticmethod
    def around(ends: list[tuple[int, int]]) -> _Slots | None:
        """With room to spare, so that it is seldom made again."""
        ranges = [range(low - (high - low) // 2, 2 * high - low + 1) for low, high in ends]
        is_small = math.prod(one.stop - one.start for one in ranges) <= _MOST_SLOTS
        return _Slots(ranges) if is_small and max(map(abs, np.ravel(ends))) < 2**62 else None

    def holds(self, ends: list[tuple[int, int]]) -> bool:
        pairs = zip(ends, self._ranges, strict=True)
        return all(low in one and high in one for (low, high), one in pairs)

    def of(self, labels: pl.DataFrame) -> np.ndarray:
        places = None
        for column, one in zip(labels, self._ranges, strict=True):
            steps = np.subtract(_physical(column), one.start, dtype=np.intp)
            places = steps if places is None else places * len(one) + steps
        assert places is not None
        return places


def _physical(column: pl.Series) -> np.ndarray:
    return unnamed(column).to_physical().to_numpy()


def _ends(labels: pl.DataFrame) -> list[tuple[int, int]] | None:
    """The least and the greatest number of each column, unless some label is missing."""
    if not labels.height or any(column.has_nulls() for column in labels):
        return None
    numbers = map(_physical, labels)
    return [(int(column.min()), int(column.max())) for column in numbers]


def _alike(levels: pl.DataFrame, labels: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """With the same types. A frame that needs no change is given back itself."""
    types = [
        own if own == new else own if is_interned(column) else pl.Int64 if new.is_integer() else new
        for column, own, new in zip(levels, levels.dtypes, labels.dtypes, strict=True)
    ]

    def cast(frame: pl.DataFrame) -> pl.DataFrame:
        if frame.dtypes == types:
            return frame
        pairs = zip(frame, types, strict=True)
        return pl.DataFrame([(c if to.is_integer() else c.cast(str)).cast(to) for c, to in pairs])

    return cast(levels), cast(labels)
