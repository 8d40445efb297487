"""For each fold of a Tally, the folds that train for it, merged.

They are added up, never taken from the total, which one huge value would ruin.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from recta.core.pairs import Pair
from recta.design.tally import Tally

#: A run has at most so many folds, and so many sums unless it is one fold.
_RUN_FOLDS, _RUN_SUMS = 32, 100_000
_Sums = list[Pair]


def other_folds(tallies: Tally, only_earlier: bool) -> Iterator[tuple[slice, Tally]]:
    """Runs of folds, each with a stack that has the other folds merged for each of them."""
    dense, stack = tallies.dense, len(tallies)
    plain = np.column_stack([dense.count, tallies.log_weight, tallies.sizes.reshape(stack, -1)])
    sums = [Pair(plain), dense.products, tallies.cross, tallies.among]
    length = min(max(_RUN_SUMS // sum(part.high[0].size for part in sums), 1), _RUN_FOLDS)

    def runs(start: int, stop: int, outside: _Sums | None) -> Iterator[tuple[slice, _Sums]]:
        if stop - start <= length:
            within = partial(_others_within, only_earlier=only_earlier)
            is_alone = stop - start == 1 and outside
            run = slice(start, stop)
            yield run, outside if is_alone and outside else _added(outside, sums, run, within)
            return
        middle = (start + stop) // 2
        first, second = slice(start, middle), slice(middle, stop)
        yield from runs(start, middle, outside if only_earlier else _added(outside, sums, second))
        yield from runs(middle, stop, _added(outside, sums, first))

    for run, (counts, products, cross, among) in runs(0, stack, None):
        count, log_weight = counts.high[:, :2].T
        yield (
            run,
            replace(
                tallies,
                dense=replace(dense, count=count.astype(np.int64), products=products),
                log_weight=log_weight,
                sizes=counts.high[:, 2:].reshape(len(count), len(tallies.keys), 2),
                cross=cross,
                among=among,
            ),
        )


def _added(
    outside: _Sums | None,
    sums: _Sums,
    run: slice,
    merged: Callable[[Pair], Pair] = lambda stack: stack.sum()[None],
) -> _Sums:
    inside = [merged(part[run]) for part in sums]
    return inside if outside is None else list(map(Pair.__add__, outside, inside))


def _others_within(stack: Pair, only_earlier: bool) -> Pair:
    if not stack.high.size:
        return stack
    earlier = stack.sums_before()
    return earlier if only_earlier else earlier + stack[::-1].sums_before()[::-1]
