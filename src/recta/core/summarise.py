"""From arrays to a Summary, by the fastest route that keeps every digit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from recta.core.kernel import Operands, is_readable
from recta.core.pairs import Pair, Sliced
from recta.core.routes import BLAS, Route, is_conditioned, residual_products, routes
from recta.core.summary import Summary, exponent_for
from recta.core.threads import core_count, in_threads
from recta.structs import struct

SAMPLE_ROWS = 512
#: Starting a thread pays from about this many products.
THREAD_PRODUCTS = 12_000_000
CONVERTED_CELLS = 1_000_000
#: A close fit costs digits in the residual sum alone. Down to this eigenvalue over 11 remain.
CLOSE_FIT = 2e-5
#: Down to this one, residuals taken in float64 still have the digits to mend it.
CLOSEST_FIT = 1e-8


class NotFinite(ArithmeticError):
    """A column holds NaN or infinity. The caller knows its name, and can find the row."""


def summarise(
    blocks: Sequence[np.ndarray | Pair],
    weights: np.ndarray | None = None,
    *,
    groups: tuple[np.ndarray, int] | None = None,
    targets: int = 1,
    exact: bool = False,
    threads: int | None = None,
) -> Summary:
    """The Summary of columns laid side by side. No block is modified, or copied whole.

    blocks: 1-D or 2-D arrays of any real type and layout, or Pairs of them.
    weights: finite and not negative.
    groups: each row's group and the number of groups; the result is then a stack.
    targets: how many of the last columns will be fitted. It bears on speed alone.
    exact: keep 106 bits even where these columns need fewer, as others will join them.
    """
    blocks = [block[:, None] if len(block.shape) == 1 else block for block in blocks]
    rows, width = len(blocks[0]), sum(block.shape[1] for block in blocks)
    if rows == 0:
        return Summary.empty(width, (groups[1],) if groups else ())
    in_place = all(isinstance(block, Pair) or is_readable(block) for block in blocks)
    step = rows if in_place else max(CONVERTED_CELLS // width, 8 * width)

    def chunk(part: slice) -> Summary:
        table = _Table.of(
            [block[part] for block in blocks],
            None if weights is None else np.ascontiguousarray(weights[part], dtype=float),
            groups and (groups[0][part], groups[1]),
            threads or core_count(),
        )
        with np.errstate(invalid="ignore", over="ignore"):
            return table.summary(targets, exact)

    stack = reduce(Summary.merge, (chunk(slice(at, at + step)) for at in range(0, rows, step)))
    return stack if groups else stack[0]


@struct
class _Table:
    """Blocks that the routes can read. The low halves of pairs follow as columns of their own."""

    blocks: list[np.ndarray]
    rounding: np.ndarray
    owners: np.ndarray  #: the column that each low half belongs to
    weights: np.ndarray | None
    groups: tuple[np.ndarray, int] | None
    threads: int

    @staticmethod
    def of(
        blocks: Sequence[np.ndarray | Pair],
        weights: np.ndarray | None,
        groups: tuple[np.ndarray, int] | None,
        threads: int,
    ) -> _Table:
        highs, lows, owners = [], [], []
        rounding: list[float] = []
        for block in blocks:
            stored = stored_rounding(block)
            if isinstance(block, np.ndarray) and exceeds_float64(block):
                block = Pair.of(block)
            if isinstance(block, Pair):
                for j in np.flatnonzero(block.low.any(axis=0)):
                    lows.append(block.low[:, j : j + 1])
                    owners.append(len(rounding) + j)
                block = block.high
            highs.append(block if is_readable(block) else block.astype(float))
            rounding += [stored] * block.shape[1]
        return _Table(
            highs + lows, np.array(rounding), np.array(owners, int), weights, groups, threads
        )

    def summary(self, targets: int, exact: bool) -> Summary:
        rows, width = len(self.blocks[0]), len(self.rounding)
        every = max(rows // SAMPLE_ROWS, 1) | 1
        sample = np.concatenate([block[::every] for block in self.blocks], 1, dtype=float)[
            :, :width
        ]
        low, high = sample.min(axis=0), sample.max(axis=0)
        per_group = rows // (self.groups[1] if self.groups else 1)
        found = None
        for route in routes(rows, width, exact or per_group < max(2 * width, 200)):
            if route.is_plain and (len(self.owners) or _is_hopeless(sample, targets)):
                continue
            if found is not None:
                low, high = found.minimum, found.maximum
                if not is_conditioned(found.products.high, route.bears):
                    continue
            found = self._by(route, sample, low, high)
            if not route.is_plain:
                if is_conditioned(found.products.high, route.bears):
                    break
            elif sound := self._made_sound(found, targets):
                return sound
        assert found is not None
        return found

    def _by(self, route: Route, sample: np.ndarray, low: np.ndarray, high: np.ndarray) -> Summary:
        """One route's summary, for columns thought to lie between `low` and `high`."""
        exponent = exponent_for(low, high)
        if route.is_plain:
            shift = _centre(sample)
        else:
            # A shift pays where the values huddle far from zero, and there it subtracts exactly.
            middle = low / 2 + high / 2
            shift = np.where(high - low <= np.abs(middle) / 4, middle, 0.0)
        products, minimum, maximum = self._read(route.products, route, shift, exponent)
        if not (np.isfinite(minimum).all() and np.isfinite(maximum).all()):
            raise NotFinite
        inexact = not (route.is_plain or _within_factor_two(shift, minimum, maximum))
        if inexact or (exponent_for(minimum, maximum) != exponent).any():
            return self._by(route, sample, minimum, maximum)
        if not np.isfinite(products.high).all():
            raise NotFinite
        products = self._without_low_halves(products)
        return Summary(self._count(products), products, shift, minimum, maximum, self.rounding)

    def _read(
        self,
        work: Callable[[Operands], Pair],
        route: Route,
        shift: np.ndarray,
        exponent: np.ndarray,
    ) -> tuple[Pair, np.ndarray, np.ndarray]:
        """`work` on every row, in threads: its sum, and each column's minimum and maximum."""
        rows, width = len(self.blocks[0]), len(shift)
        scale = np.ldexp(1.0, -exponent)
        if len(self.owners):
            shift = np.concatenate([shift, np.zeros(len(self.owners))])
            scale = np.concatenate([scale, scale[self.owners]])

        def read(part: slice) -> tuple[Pair, Operands]:
            table = Operands(
                [block[part] for block in self.blocks],
                None if self.weights is None else self.weights[part],
                self.groups and (self.groups[0][part], self.groups[1]),
                shift,
                scale,
            )
            with np.errstate(invalid="ignore", over="ignore"):
                return work(table), table

        threads = max(
            1, min(self.threads, rows * (width + 1) ** 2 // THREAD_PRODUCTS, rows // width)
        )
        parts = [slice(rows * i // threads, rows * (i + 1) // threads) for i in range(threads)]
        results, tables = zip(*in_threads(read, parts, route.uses_blas), strict=True)
        return (
            reduce(_added_plainly if route is BLAS else add, results),
            reduce(np.minimum, (table.minimum for table in tables))[:width],
            reduce(np.maximum, (table.maximum for table in tables))[:width],
        )

    def _made_sound(self, found: Summary, targets: int) -> Summary | None:
        """A plain route's summary if it is conditioned well enough, or can be mended.

        It can be if its only trouble is a very close fit. The residuals of a first solution are
        well conditioned, so their products are taken, and the solution is added back in pairs.
        """
        products = found.products
        p = found.width + 1 - targets
        if not is_conditioned(products.high[:, :p, :p], BLAS.bears):
            return None
        if is_conditioned(products.high, CLOSE_FIT):
            return found
        if not is_conditioned(products.high, CLOSEST_FIT):
            return None
        # The identity stands in for columns of zeros.
        gram = products.high[:, :p, :p] + np.eye(p) * (products.high[:, :p, :p] == 0)
        first = np.linalg.solve(gram, products.high[:, :p, p:])
        residual = self._read(
            lambda rows: residual_products(rows, first), BLAS, found.shift, found.exponent
        )[0]
        products = products.copy()
        for group, coefficients in enumerate(first):
            with_predictors, with_itself = residual[group, :p], residual[group, p:]
            cross = with_predictors + Sliced(products[group, :p, :p]) @ coefficients
            products[group, :p, p:], products[group, p:, :p] = cross, cross.T
            products[group, p:, p:] = (
                with_itself
                + Sliced(coefficients.T) @ cross
                + Sliced(with_predictors.T) @ coefficients
            )
        return replace(found, products=products)

    def _without_low_halves(self, products: Pair) -> Pair:
        if not len(self.owners):
            return products
        side, places = len(self.rounding) + 1, self.owners + 1
        products[:, places, :] += products[:, side:, :]
        products[:, :, places] += products[:, :, side:]
        return products[:, :side, :side]

    def _count(self, products: Pair) -> np.ndarray:
        if self.weights is None:
            return products.high[:, 0, 0].astype(np.int64)
        if self.groups:
            return np.bincount(self.groups[0][self.weights > 0], minlength=self.groups[1])
        return np.array([np.count_nonzero(self.weights)])


def _added_plainly(first: Pair, second: Pair) -> Pair:
    """For BLAS's products, whose own rounding is no smaller, and which may be millions."""
    return Pair(first.high + second.high, first.low + second.low)


def _centre(sample: np.ndarray) -> np.ndarray:
    """Each column's middle value, or 0, which subtracts exactly, if that is nearly as central."""
    quarter = len(sample) // 4
    low, middle, high = np.sort(sample, axis=0)[[quarter, len(sample) // 2, -1 - quarter]]
    return np.where(np.abs(middle) < (high / 6 - low / 6), 0.0, middle)


def _is_hopeless(sample: np.ndarray, targets: int) -> bool:
    """Whether a sample already shows that a plain route would be a wasted pass."""
    rows, width = sample.shape
    if rows < 4 * width:
        return False
    centred = sample - _centre(sample)
    centred /= np.abs(centred).max(axis=0) + 1e-300
    products = np.einsum("ri,rj->ij", centred, centred)[None]  # BLAS would leave threads spinning
    predictors = products[:, : width - targets, : width - targets]
    # With few columns the exact kernel is quicker than mending a close fit.
    closest = CLOSE_FIT if width < 20 else CLOSEST_FIT
    return not (
        is_conditioned(predictors, BLAS.bears / 4) and is_conditioned(products, closest / 4)
    )


def stored_rounding(block: np.ndarray | Pair) -> float:
    if isinstance(block, Pair) or block.dtype.kind != "f":
        return 0.0
    return 2.0 ** -{2: 11, 4: 24}.get(block.itemsize, 53)


def exceeds_float64(block: np.ndarray) -> bool:
    if block.dtype.kind == "f" or block.itemsize < 8 or not block.size:
        return block.itemsize > 8
    return max(int(block.max()), -int(block.min())) > 2**53


def _within_factor_two(shift: np.ndarray, minimum: np.ndarray, maximum: np.ndarray) -> bool:
    """Whether subtracting the shifts is exact (Sterbenz's lemma)."""
    half, twice = shift / 2, shift * 2
    inside = (minimum >= np.minimum(half, twice)) & (maximum <= np.maximum(half, twice))
    return bool((inside | (shift == 0)).all())
