"""The Tally: a stack of summaries whose category columns are keyed by term and level.

A category's columns are nearly all zeros, so they are summed by group and kept sparse. Levels may
appear at any time; which one is the reference is settled last, by the Layout.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.core.kernel import build
from recta.core.pairs import Pair, Sliced, two_product, two_sum
from recta.core.summarise import summarise
from recta.core.summary import MAX_COLUMNS, Summary, exponent_for
from recta.design.cell_sums import PAIR_BASE, CellSums
from recta.design.encoding import Cells, Encoded
from recta.design.terms import too_wide
from recta.errors import RectaError
from recta.structs import struct

Key = tuple[int, tuple[str, ...]]  #: a part's place in the design, and one level of each category

#: All the summaries of a stack together, which at 16 bytes each is about 1 GB.
MAX_SUMS = 60_000_000
_FEW_SUMS = 1_000


@struct(eq=False)
class Tally:
    """Arrays have the stack (folds or groups) as their first axis, except `ranges` and `pairs`."""

    dense: Summary  #: the terms without categories, then the target
    log_weight: np.ndarray  #: Σ log w, which the likelihood needs
    keys: tuple[Key, ...]
    ranges: np.ndarray  #: (keys, 2): bounds on each key's column, which set its exponent
    sizes: np.ndarray  #: (stack, keys, 2): rows and weight
    cross: Pair  #: (stack, keys, 1 + dense columns), shifted and scaled as `dense` is
    pairs: np.ndarray  #: the pairs of keys that share a row, sorted
    among: Pair  #: (stack, pairs)

    @staticmethod
    def of(
        rows: Encoded,
        weights: np.ndarray | None,
        groups: tuple[np.ndarray, int] | None,
        threads: int | None = None,
    ) -> Tally:
        assert rows.target is not None
        columns = [*rows.dense.values(), rows.target]
        codes, stack = groups or (np.zeros(rows.rows, np.int8), 1)
        keys = tuple((i, levels) for i, cells in rows.cells.items() for levels in cells.levels)
        check_size(stack, len(columns), len(keys))
        logs = np.zeros(stack) if weights is None else np.bincount(codes, np.log(weights), stack)
        if (cells := _lone_category(rows, stack * (len(columns) + 1))) is not None:
            groups = codes.astype(np.int32) * len(keys) + cells.codes, stack * len(keys)
            by_level = summarise(columns, weights, groups=groups, exact=True, threads=threads)
            return Tally._of_levels(by_level, logs, keys)
        dense = summarise(columns, weights, groups=groups, exact=bool(keys), threads=threads)
        if not groups:
            dense = dense[None]
        if not keys:
            nothing = np.zeros((stack, 0, dense.width + 1))
            return Tally(
                *(dense, logs, keys, np.zeros((0, 2)), nothing[..., :2], Pair(nothing)),
                *(np.zeros(0, np.int64), Pair(np.zeros((stack, 0)))),
            )
        sums = CellSums(list(rows.cells.values()), weights, codes.astype(np.int64), stack)
        among = sums.among(lambda pairs: check_size(stack, len(columns), len(keys), pairs))
        return Tally(dense, logs, keys, *sums.with_dense(columns, dense), *among)

    @staticmethod
    def _of_levels(by_level: Summary, log_weight: np.ndarray, keys: tuple[Key, ...]) -> Tally:
        """From a summary for each level of each of the stack. Their first rows are `cross`."""
        shape, side = (len(log_weight), len(keys)), by_level.width + 1
        count = by_level.count.reshape(shape)
        products = by_level.products.map(lambda half: half.reshape(*shape, side, side))
        cross = products[:, :, 0].copy()
        return Tally(
            by_level.having(count.sum(axis=1), products.map(lambda h: h.swapaxes(0, 1)).sum()),
            log_weight,
            keys,
            np.tile([0.0, 1.0], (len(keys), 1)),
            np.stack([count, cross.high[..., 0]], axis=2),
            cross,
            np.arange(len(keys)) * (PAIR_BASE + 1),
            cross[..., 0].copy(),
        )

    def __len__(self) -> int:
        return len(self.dense)

    def __getitem__(self, part: slice | np.ndarray) -> Tally:
        return replace(
            self,
            dense=self.dense[part],
            log_weight=self.log_weight[part],
            sizes=self.sizes[part],
            cross=self.cross[part],
            among=self.among[part],
        )

    def total(self) -> Tally:
        """A stack of one."""
        if not self.keys:
            return replace(
                self[:1], dense=self.dense.total()[None], log_weight=self.log_weight.sum()[None]
            )
        return replace(
            self,
            dense=self.dense.total()[None],
            log_weight=self.log_weight.sum(keepdims=True),
            sizes=self.sizes.sum(axis=0, keepdims=True),
            cross=self.cross.sum()[None],
            among=self.among.sum()[None],
        )

    def placed(self, places: np.ndarray, stack: int) -> Tally:
        """These summaries at some places of a longer stack, which is otherwise empty."""
        check_size(stack, self.dense.width, len(self.keys), len(self.pairs))

        def spread(array: np.ndarray) -> np.ndarray:
            return _scattered(array, places, stack)

        dense = self.dense
        return replace(
            self,
            dense=replace(dense, count=spread(dense.count), products=dense.products.map(spread)),
            log_weight=spread(self.log_weight),
            sizes=spread(self.sizes),
            cross=self.cross.map(spread),
            among=self.among.map(spread),
        )

    def merge(self, other: Tally) -> Tally:
        dense = self.dense.merge(other.dense)
        log_weight = self.log_weight + other.log_weight
        if not self.keys and not other.keys:
            return replace(self, dense=dense, log_weight=log_weight)
        place = {key: i for i, key in enumerate(dict.fromkeys(self.keys + other.keys))}
        sides = [(side, np.array([place[key] for key in side.keys], int)) for side in (self, other)]
        ranges = np.zeros((len(place), 2))
        for side, at in sides:
            ranges[at, 0] = np.minimum(ranges[at, 0], side.ranges[:, 0])
            ranges[at, 1] = np.maximum(ranges[at, 1], side.ranges[:, 1])
        numbers = [
            at[side.pairs // PAIR_BASE] * PAIR_BASE + at[side.pairs % PAIR_BASE]
            for side, at in sides
        ]
        pairs = np.union1d(*numbers)
        check_size(len(self), dense.width, len(place), len(pairs))
        sizes = np.zeros((len(self), len(place), 2))
        cross = Pair(np.zeros((len(self), len(place), dense.width + 1)))
        among = Pair(np.zeros((len(self), len(pairs))))
        for (side, at), numbered in zip(sides, numbers, strict=True):
            side = side._rescaled(dense, ranges[at])
            sizes[:, at] += side.sizes
            cross[:, at] += side.cross
            among[:, np.searchsorted(pairs, numbered)] += side.among
        return Tally(dense, log_weight, tuple(place), ranges, sizes, cross, pairs, among)

    def _rescaled(self, dense: Summary, ranges: np.ndarray) -> Tally:
        """The category sums as they would be with another summary's shifts, and other ranges."""
        change = exponent_for(*self.ranges.T) - exponent_for(*ranges.T)
        dense_change = np.concatenate([[0], self.dense.exponent - dense.exponent])
        cross, among = self.cross, self.among
        if change.any() or dense_change.any():
            cross = cross.ldexp(change[:, None] + dense_change)
            among = among.ldexp(change[self.pairs // PAIR_BASE] + change[self.pairs % PAIR_BASE])
        if (self.dense.shift != dense.shift).any():
            step = two_sum(self.dense.shift, -dense.shift).ldexp(-dense.exponent)
            cross = Pair.join([cross[..., :1], cross[..., 1:] + cross[..., :1] * step], axis=2)
        return replace(self, cross=cross, among=among)

    def adding(self, column: int, other: int, times: float) -> Tally:
        """The tally with `times` an indicator, dense column `other`, added to dense `column`."""
        shift = self.dense.shift.copy()
        shift[other] = 0.0
        dense = self.dense.about(shift)
        cross, products = self._rescaled(dense, self.ranges).cross.copy(), dense.products.copy()
        scaled = float(np.ldexp(times, -dense.exponent[column]))
        for sums in (cross, products, products.map(lambda half: half.swapaxes(1, 2))):
            sums[..., column + 1] += sums[..., other + 1] * scaled
        return replace(self, dense=replace(dense, products=products), cross=cross)

    def residual_norms(
        self, origin: np.ndarray, at_origin: np.ndarray, slopes: np.ndarray
    ) -> np.ndarray:
        """√Σ w (y − ŷ)² for each summary of the stack, under a line of its own.

        `slopes` are those of the dense columns, which are taken about `origin`, and then the keys'.
        """
        dense, split, exponent = self.dense, self.dense.width - 1, self.dense.exponent
        exponents = np.append(exponent[:-1], exponent_for(*self.ranges.T))
        slopes = np.ldexp(slopes, exponents - exponent[-1])
        offset = two_sum(dense.shift[-1], -at_origin).ldexp(-exponent[-1])
        if (origin != dense.shift[:-1]).any():
            step = two_sum(dense.shift[:-1], -origin).ldexp(-exponent[:-1])
            offset = offset - (step * slopes[:, :split]).T.sum()
        # The residual is a combination of the columns, so its square is a quadratic form.
        ones, of_keys = np.ones((len(self), 1)), -slopes[:, split:]
        weights = Pair(np.hstack([ones, -slopes[:, :split], ones, 2 * of_keys]))
        weights[:, 0] = offset
        scale = np.ldexp(1.0, np.frexp(np.einsum("gii->gi", dense.products.high))[1] // 2)
        sums = Pair.join([dense.products, self.cross], axis=1).scaled(1 / scale[:, None])
        terms = weights * (Sliced(sums) @ weights[:, : split + 2].scaled(scale)[..., None])[..., 0]
        if self.keys:
            first, second = np.divmod(self.pairs, PAIR_BASE)
            both = two_product(of_keys[:, first], of_keys[:, second] * (1 + (first != second)))
            terms = Pair.join([terms, both * self.among], axis=1)
        return np.ldexp(np.sqrt(np.maximum(terms.T.sum().high, 0.0)), exponent[-1])

    def summary(self, places: np.ndarray, width: int) -> Summary:
        """A stack of plain summaries of `width` columns.

        `places` says where each dense column and then each key goes, or is −1 to leave it out.
        """
        dense, split = self.dense, self.dense.width
        if not self.keys and np.array_equal(places, np.arange(width)):
            return dense
        at = np.concatenate([[0], np.where(places < 0, width, places) + 1])  # the last is a bin
        of_dense, of_keys = at[: split + 1], at[split + 1 :]
        products = Pair(np.zeros((len(self), width + 2, width + 2)))
        products[:, of_dense[:, None], of_dense] = dense.products
        products[:, of_keys[:, None], of_dense] = self.cross
        products[:, of_dense, of_keys[:, None]] = self.cross
        first, second = of_keys[self.pairs // PAIR_BASE], of_keys[self.pairs % PAIR_BASE]
        products[:, first, second] = products[:, second, first] = self.among

        def laid(of_dense: np.ndarray, of_keys: np.ndarray) -> np.ndarray:
            values = np.concatenate([of_dense, of_keys])
            return _scattered(values, at[1:] - 1, width + 1)[:width]

        zeros = np.zeros(len(self.keys))
        return Summary(
            dense.count,
            products[:, :-1, :-1],
            laid(dense.shift, zeros),
            laid(dense.minimum, self.ranges[:, 0]),
            laid(dense.maximum, self.ranges[:, 1]),
            laid(dense.rounding, zeros),
        )


def _lone_category(rows: Encoded, cost_of_a_level: int) -> Cells | None:
    """One with so few levels that the kernel may take them as groups, for next to nothing."""
    if len(rows.cells) != 1 or build() is None:
        return None
    (cells,) = rows.cells.values()
    is_cheap = 0 < len(cells.levels) * cost_of_a_level <= max(rows.rows // 4, _FEW_SUMS)
    return cells if is_cheap and cells.values is None else None


def _scattered(array: np.ndarray, places: np.ndarray, size: int) -> np.ndarray:
    result = np.zeros((size, *array.shape[1:]), array.dtype)
    result[places] = array
    return result


def check_size(stack: int, dense: int, keys: int, pairs: int = 0) -> None:
    if dense - 1 + keys > MAX_COLUMNS + min(keys // 2, MAX_COLUMNS - 1):
        raise too_wide()
    if stack * ((dense + 1) * (dense + 1 + keys) + pairs) > MAX_SUMS and stack > 1:
        raise RectaError(
            "{n:,} folds or groups of a model this wide would need over 1 GB. "
            "Use fewer of them, or fewer predictors.",
            n=stack,
        )
