"""The usable rows of a batch: those that lack nothing, with their weights and their split."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import field, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from recta.data.coalescing import Locator, coalesced
from recta.data.source import Source, place, unnamed
from recta.design.design import Design
from recta.design.encoding import Encoded, Encoder
from recta.design.labels import interned, whole_numbers
from recta.design.transforms.base import Transform
from recta.design.transforms.number import Number
from recta.errors import RectaError
from recta.messages import Message
from recta.passes.splits import Folds, TestSplit
from recta.structs import struct

HEAVIEST_WEIGHT = 1e100


@struct
class RowCounts:
    read: int = 0
    usable: int = 0
    training: int = 0
    missing: Counter[str] = field(default_factory=Counter)  #: rows dropped, by the column they lack
    zero_weight: int = 0

    def merge(self, other: RowCounts) -> RowCounts:
        return RowCounts(*(mine + vars(other)[name] for name, mine in vars(self).items()))


@struct
class Rows:
    frame: pl.DataFrame
    design: Design
    weights: np.ndarray | None
    position: np.ndarray  #: among all the usable rows of the table
    test: np.ndarray | None  #: which rows are held out
    fold: np.ndarray | None
    origin: Locator

    def __len__(self) -> int:
        return len(self.position)

    @property
    def repeats(self) -> np.ndarray | float:
        return self.weights if self.design.are_counts and self.weights is not None else 1.0

    @property
    def precisions(self) -> np.ndarray | float:
        """Each row's weight, unless the weights are counts: each repeat then has a weight of 1."""
        return 1.0 if self.design.are_counts or self.weights is None else self.weights

    def in_pieces(self, width: int) -> Iterator[Rows]:
        """Runs of rows of which a matrix this wide is small."""
        step = rows_at_once(width)
        if len(self) <= step:
            yield self
            return
        for start in range(0, len(self), step):
            yield self.take(np.arange(start, min(start + step, len(self))))

    def take(self, indices: np.ndarray) -> Rows:
        weights, test, fold = (
            None if array is None else array[indices]
            for array in (self.weights, self.test, self.fold)
        )
        origin = partial(_origin_of_some, self.origin, indices)
        return Rows(
            self.frame[indices], self.design, weights, self.position[indices], test, fold, origin
        )

    def training(self) -> Rows:
        if self.test is None or not self.test.any():
            return self
        return self.take(np.flatnonzero(~self.test))

    def testing(self) -> Rows:
        return self.take(np.flatnonzero(False if self.test is None else self.test))

    def place(self, indices: np.ndarray) -> Message:
        """Where some rows are, for a message."""
        origin = self.origin(indices)
        file = origin["file"][0]
        return place(origin.filter(pl.col("file").eq_missing(file))["row"].to_list(), file)

    @property
    def encoded(self) -> Encoded:
        # In Python 3.11 a cached_property would let only one thread encode at a time.
        if (encoded := vars(self).get("encoded")) is None:
            encoded = self.design.encode(self.frame)
            for factor, indices in encoded.undefined.items():
                raise RectaError(undefined(factor, self.place(indices)))
            vars(self)["encoded"] = encoded
        return encoded


@struct
class Reader:
    """How a source's batches become Rows. Workers on other machines get a copy."""

    design: Design
    labels: tuple[str, ...] = ()  #: further columns that a row must have, such as its cluster
    test: TestSplit | None = None
    folds: Folds | None = None
    batch_size: int = 1  #: as a multiple of the least
    #: Columns of text whose levels are looked up in every pass. The `numbered` become whole
    #: numbers in each batch where they are such, and the `named` are interned.
    numbered: tuple[str, ...] = ()
    named: tuple[str, ...] = ()
    #: Columns that are not searched for NaN or infinity while no batch has had a gap.
    trusted: frozenset[str] = frozenset()

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.design.columns, *self.labels]))

    @cached_property
    def _optional(self) -> set[str]:
        """The columns that a row may lack, because they are filled."""
        if self.design.fill is None:
            return set()
        return set(self.columns) - {
            *self.design.target.columns,
            *self.design.weight_columns,
            *self.labels,
        }

    @property
    def selection(self) -> tuple[object, ...]:
        """Readers that agree on this find the same usable rows."""
        design = self.design
        rows = self.columns, self._optional, design.weights, design.are_counts, self.batch_size
        return *rows, self.numbered, self.named

    def read(self, source: Source, before: RowCounts) -> Iterator[tuple[Rows, RowCounts]]:
        """Each batch's usable rows and counts. `before` counts the table's earlier rows."""
        return self.split(self.usable(source, before.usable), before.training)

    def usable(
        self, source: Source, start: int = 0
    ) -> Generator[tuple[Rows, RowCounts], None, None]:
        trusts = bool(self.trusted)
        for frame, origin in coalesced(source.batches(self.columns), self.batch_size):
            is_whole = trusts and start > 0 and self._seems_whole(frame)
            rows, counts = self._usable(frame, origin, start, is_whole)
            yield rows, counts
            start, trusts = start + len(rows), trusts and counts.usable == counts.read

    def _seems_whole(self, frame: pl.DataFrame) -> bool:
        return not any(
            column.has_nulls() or not (column.name in self.trusted or _is_finite(column))
            for column in frame
        )

    def split(
        self, usable: Iterable[tuple[Rows, RowCounts]], training: int = 0
    ) -> Iterator[tuple[Rows, RowCounts]]:
        """The same rows under this design, each held out or given a fold."""
        for rows, counts in usable:
            test = self.test.holds_out(rows.frame, rows.position) if self.test else None
            trains = np.ones(len(rows), bool) if test is None else ~test
            trained = int(np.count_nonzero(trains))
            fold = self.folds.of(rows.frame, training, trains) if self.folds else None
            yield (
                replace(rows, design=self.design, test=test, fold=fold),
                replace(counts, training=trained),
            )
            training += trained

    def _usable(
        self, frame: pl.DataFrame, origin: Locator, start: int, is_whole: bool
    ) -> tuple[Rows, RowCounts]:
        height = frame.height
        position = np.arange(start, start + height)
        rows = Rows(self._compact(frame), self.design, None, position, None, None, origin)
        missing: Counter[str] = Counter()
        dropped = np.zeros(height, bool)
        for column in () if is_whole else frame:
            if (lacks := gaps(column)) is None:
                continue
            if not _is_finite(column) and (infinite := np.isinf(column.to_numpy())).any():
                raise RectaError(
                    "Column {column!r} is infinite in {place}. Correct those values, or leave "
                    "them empty.",
                    column=column.name,
                    place=rows.place(np.flatnonzero(infinite)),
                )
            if column.name not in self._optional and lacks.any():
                missing[column.name] = int(np.count_nonzero(lacks))
                dropped |= lacks
        zero_weight = 0
        if weights := self.design.weights:
            rows = replace(rows, weights=self._checked_weights(rows, weights, dropped))
            zero_weight = int(np.count_nonzero((rows.weights == 0) & ~dropped))
            dropped |= rows.weights == 0
        if missing or zero_weight:
            rows = rows.take(np.flatnonzero(~dropped))
            rows = replace(rows, position=position[: len(rows)])
        return rows, RowCounts(height, len(rows), 0, missing, zero_weight)

    def _compact(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not (self.numbered or self.named):
            return frame
        numbers = (whole_numbers(frame[name]) for name in self.numbered)
        columns = [one for one in numbers if one is not None]
        return frame.with_columns(*columns, *(interned(frame[name]) for name in self.named))

    def _checked_weights(self, rows: Rows, source: Number, dropped: np.ndarray) -> np.ndarray:
        weights = Encoder(rows.frame).evaluate(source.expressions()[0]).astype(float, copy=False)

        def refuse(bad: np.ndarray, message: Callable[[Message], Message]) -> None:
            if bad.any():
                raise RectaError(message(rows.place(np.flatnonzero(bad))))

        if not source.column:
            refuse(~np.isfinite(weights) & ~dropped, partial(undefined, source))
        refuse(
            (weights < 0) | (weights > HEAVIEST_WEIGHT),
            lambda place: Message(
                "Column {column!r} is negative or above 1e100 in {place}, so it cannot weigh rows. "
                "Correct it; 0 leaves a row out.",
                column=source.label,
                place=place,
            ),
        )
        if self.design.are_counts:
            refuse(
                weights % 1 > 0,
                lambda place: Message(
                    "Column {column!r} is not a whole number in {place}, so it cannot count "
                    "repeats. If it measures precision, use --weights.",
                    column=source.label,
                    place=place,
                ),
            )
        return weights


def rows_at_once(width: int, cells: int = 2_000_000) -> int:
    return max(cells // max(width, 1), 256)


def gaps(column: pl.Series) -> np.ndarray | None:
    """Which cells are missing, or None if a quick look shows that all are present and finite."""
    if not _is_finite(column):
        return np.isnan(column.to_numpy())
    return unnamed(column).is_null().to_numpy() if column.has_nulls() else None


def _is_finite(column: pl.Series) -> bool:
    """Whether a quick look shows that no cell is NaN or infinite."""
    return not column.dtype.is_float() or math.isfinite(column.sum())


def undefined(factor: Transform, place: Message) -> Message:
    functions = {node.value for node in factor.expression.walk() if node.kind == "call"}
    if functions & {"log", "log10", "log1p"}:
        return Message(
            "{term!r} has no value in {place}: a logarithm needs a number above zero. "
            "Correct those rows, or use log1p if they hold zeros.",
            term=factor.label,
            place=place,
        )
    return Message(
        "{term!r} has no value in {place}: it divides by zero, takes the root of a negative "
        "number, or is too large. Correct those rows, or change the formula.",
        term=factor.label,
        place=place,
    )


def _origin_of_some(origin: Locator, some: np.ndarray, indices: np.ndarray) -> pl.DataFrame:
    return origin(some[indices])
