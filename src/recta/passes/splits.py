"""Which rows are held out, and which fold each of the others is in.

Both depend on the seed and on a row's position or values alone, never on batches or workers.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import ClassVar, Protocol

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.arithmetic import numbers
from recta.design.labels import compact_labels, interned, is_interned
from recta.design.levels import Spreader, distinct_texts, level_texts
from recta.structs import struct

#: Up to this many rows the test rows are scikit-learn's; above it, a shuffled pattern repeats.
EXACT_SPLIT_ROWS = 5_000_000
_PATTERN_ROWS = 100_003
#: Up to so many, comparing each row with every start is quicker than a search.
_FEW_STRETCHES = 20


class TestSplit(Protocol):
    def holds_out(self, frame: pl.DataFrame, position: np.ndarray) -> np.ndarray: ...


class Folds(Protocol):
    scheme: ClassVar[str]

    @property
    def count(self) -> int: ...

    def of(self, frame: pl.DataFrame, before: int, trains: np.ndarray) -> np.ndarray:
        """The fold of each row that `trains`, when `before` training rows precede them."""


class RandomSplit:
    def __init__(self, rows: int, share: float, seed: int) -> None:
        period = rows if rows <= EXACT_SPLIT_ROWS else _PATTERN_ROWS
        self._pattern = np.zeros(period, bool)
        chosen = np.random.RandomState(seed).permutation(period)[: math.ceil(share * period)]
        self._pattern[chosen] = True

    def holds_out(self, frame: pl.DataFrame, position: np.ndarray) -> np.ndarray:
        return self._pattern.take(position, mode="wrap")


@struct
class TimeSplit:
    """Rows at or after `start` are held out, so that no moment is on both sides."""

    column: str
    start: float

    def holds_out(self, frame: pl.DataFrame, position: np.ndarray) -> np.ndarray:
        return numbers(frame[self.column]) >= self.start


class ClusterSplit:
    """Whole clusters are held out: those that scikit-learn's GroupShuffleSplit would choose."""

    def __init__(self, column: str, ordered: Sequence[str], share: float, seed: int) -> None:
        chosen = np.random.RandomState(seed).permutation(len(ordered))
        self._column, self._names = column, pl.Enum(ordered)
        self._held = np.zeros(len(ordered) + 1, bool)
        self._held[chosen[: math.ceil(share * len(ordered))]] = True

    def holds_out(self, frame: pl.DataFrame, position: np.ndarray) -> np.ndarray:
        return self._held[_places(frame[self._column], self._names)]


def _places(labels: pl.Series, names: pl.Enum) -> np.ndarray:
    """Of each row's label among the names, or −1."""
    places = level_texts(unnamed(labels)).cast(names, strict=False).to_physical()
    return (places.cast(pl.Int64).fill_null(-1) if places.has_nulls() else places).to_numpy()


class RandomFolds:
    """Each run of `count` rows is dealt to the folds in a shuffled order, so they are balanced."""

    scheme: ClassVar[str] = "random"

    def __init__(self, count: int, seed: int) -> None:
        self.count = count
        self._pattern = _deals(count, seed)

    def of(self, frame: pl.DataFrame, before: int, trains: np.ndarray) -> np.ndarray:
        start, wanted = before % len(self._pattern), np.count_nonzero(trains)
        turns = -(-(start + wanted) // len(self._pattern))
        dealt = np.tile(self._pattern, turns) if turns > 1 else self._pattern
        dealt = dealt[start : start + wanted]
        if len(dealt) == len(trains):
            return dealt
        fold = np.zeros(len(trains), dealt.dtype)
        fold[trains] = dealt
        return fold


class LeaveOneOut(RandomFolds):
    """A fold for each row, which least squares scores without a summary for each."""


@lru_cache(maxsize=4)
def _deals(count: int, seed: int) -> np.ndarray:
    order = scrambled(np.arange(count * max(1, 16_384 // count)), seed).reshape(-1, count)
    return order.argsort(axis=1).ravel().astype(np.min_scalar_type(count))


class ClusterFolds:
    """Whole clusters are dealt to the folds, the largest first, back and forth."""

    scheme: ClassVar[str] = "clusters"

    def __init__(self, column: str, sizes: Mapping[str, int], count: int, seed: int) -> None:
        self.column, self.count = column, min(count, len(sizes))
        names = sorted(sizes)
        luck = scrambled(np.arange(len(names)), seed)
        rank = np.lexsort((luck, -np.array([sizes[name] for name in names]))).argsort()
        turn = rank % (2 * self.count)
        self._names = pl.Enum(names)
        self._fold = np.append(np.minimum(turn, 2 * self.count - 1 - turn), 0)

    def of(self, frame: pl.DataFrame, before: int, trains: np.ndarray) -> np.ndarray:
        return self._fold[_places(frame[self.column], self._names)]


class ManyClusterFolds(ClusterFolds):
    """So many clusters fill the folds evenly by luck, so each goes by its label, uncounted."""

    def __init__(self, column: str, count: int, seed: int) -> None:
        self.column, self.count, self._seed = column, count, seed

    def of(self, frame: pl.DataFrame, before: int, trains: np.ndarray) -> np.ndarray:
        keys, spread = _label_keys(frame[self.column])
        folds = scrambled(keys, self._seed) % np.uint64(self.count)
        return spread(folds.astype(np.min_scalar_type(self.count)))


def _label_keys(column: pl.Series) -> tuple[np.ndarray, Spreader]:
    """A number for each label, and how to give each row the value of its own.

    It is the same on any machine, and whether the label was read as text or not.
    """
    if (column := compact_labels(unnamed(column))).dtype.is_signed_integer():
        return column.to_numpy(), np.asarray
    if not is_interned(column):
        column = interned(level_texts(column).alias("label"))
    texts, spread = distinct_texts(column)
    return _text_keys(texts), spread


def _text_keys(labels: pl.Series) -> np.ndarray:
    lengths = labels.str.len_bytes().to_numpy().astype(np.intp)
    ends = lengths.cumsum()
    letters = np.frombuffer(labels.str.join("").item().encode(), np.uint8)
    places = np.arange(len(letters)) - np.repeat(ends - lengths, lengths)
    weights = scrambled(np.arange(lengths.max(initial=0)), 0)
    totals = np.append(np.uint64(0), (letters * weights[places]).cumsum())
    keys, whole = totals[ends] - totals[ends - lengths], labels.cast(pl.Int64, strict=False)
    return np.where(whole.is_null(), keys, whole.fill_null(0).to_numpy().astype(np.uint64))


@struct
class TimeFolds:
    """Stretches of time, each scored by a fit on those before it. The first only trains."""

    scheme: ClassVar[str] = "time"
    column: str
    starts: tuple[float, ...]  #: of each stretch but the first

    @property
    def count(self) -> int:
        return len(self.starts) + 1

    def of(self, frame: pl.DataFrame, before: int, trains: np.ndarray) -> np.ndarray:
        times = numbers(frame[self.column])
        if self.count > _FEW_STRETCHES:
            return np.searchsorted(self.starts, times, side="right")
        later = (times < np.array(self.starts)[:, None]).sum(axis=0, dtype=np.uint8)
        return len(self.starts) - later.astype(np.intp)


def scrambled(values: np.ndarray, seed: int) -> np.ndarray:
    """Distinct random-looking 64-bit keys for whole numbers (SplitMix64, Steele et al. 2014)."""
    keys = (values.astype(np.uint64) + np.uint64((seed << 32) + 1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(multiplier)
    return keys ^ (keys >> np.uint64(31))
