"""Which groups' sums would give rows away, by the rules that `withholding` has for one model."""

from __future__ import annotations

import numpy as np

from recta.design.cell_sums import PAIR_BASE
from recta.design.design import Design
from recta.design.tally import Tally
from recta.fitting.withholding import LEAST_ROWS


def exposed_summaries(design: Design, tally: Tally) -> np.ndarray:
    """For each of a stack: whether it, a level, a flag or two levels together have too few rows."""
    dense = tally.dense
    count, weight = dense.count[:, None], dense.products.high[:, :1, 0]
    counts = [count, tally.sizes[:, :, 0]]
    for place in np.flatnonzero((dense.minimum == 0) & (dense.maximum == 1))[:, None]:
        if place < dense.width - 1:
            column = dense.select(place.tolist()).about(np.zeros(1))
            ones, squares = np.ldexp(column.products.high[:, 1], column.exponent * [1, 2]).T
            rows = np.where(np.isclose(ones, squares), ones, 0.0)[:, None] * count / weight
            counts += [rows.round(6), (count - rows).round(6)]
    has_numbers = np.array([bool(design.parts[part].numbers) for part, _ in tally.keys], bool)
    if has_numbers.any():
        are_bare = ~has_numbers[tally.pairs // PAIR_BASE] & ~has_numbers[tally.pairs % PAIR_BASE]
        counts.append(tally.among.high[:, are_bare] * count / weight)
    every = np.hstack(counts)
    return np.count_nonzero((every > 0) & (every < LEAST_ROWS - 0.5), axis=1) > 0
