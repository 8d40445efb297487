"""Telling whether two tables share rows, from a sketch of each that gives no row away.

Each row adds +1 or −1 to one of a few counters, by its hash. The product of two sketches then
estimates how many rows the tables share (Charikar, Chen and Farach-Colton 2002). A counter says
too little of a row for anyone to find the row from it.
"""

from __future__ import annotations

import math
from zlib import crc32

import numpy as np

from recta.design.arithmetic import numbers
from recta.design.levels import level_codes
from recta.passes.rows import Rows
from recta.passes.splits import scrambled

COUNTERS = 1024
_MOST_COLUMNS = 8


def sketch_of(rows: Rows) -> np.ndarray:
    """The counters, and last the number of rows. Sketches add."""
    keys = np.zeros(len(rows), np.uint64)
    for name in rows.design.columns[:_MOST_COLUMNS]:
        if name in rows.design.target.numeric_columns or name in rows.design.numeric_predictors:
            # Without the last bits, which differ between a workbook and its text.
            values = numbers(rows.frame[name]).astype(float) + 0.0
            bits = (np.where(np.isnan(values), np.nan, values).view(np.uint64) + (1 << 15)) >> 16
        else:
            codes, levels = level_codes(rows.frame[name])
            bits = np.array([crc32(level.encode(errors="replace")) for level in levels], np.uint64)[
                codes
            ]
        keys = scrambled(keys ^ bits, 0)
    signs = 1.0 - 2.0 * (keys >> 63)
    return np.append(np.bincount((keys % COUNTERS).astype(int), signs, COUNTERS), len(rows)).astype(
        np.int64
    )


def shared_rows(first: np.ndarray, second: np.ndarray) -> int:
    """About how many rows both have, or 0 unless that is far beyond luck."""
    counters, rows = (
        [first[:-1].astype(float), second[:-1].astype(float)],
        [int(first[-1]), int(second[-1])],
    )
    squares = [float(one @ one) for one in counters]
    if min(rows) < 5 or any(square > 1.5 * n for square, n in zip(squares, rows, strict=True)):
        return 0  # where rows often recur within a table, they will between tables too
    shared = float(counters[0] @ counters[1])
    larger = int(rows[1] > rows[0])
    recurring = max(squares[larger] - rows[larger], 0.0) * min(rows) / rows[larger]
    luck = 2 * recurring + 6 * math.sqrt(squares[0] * squares[1] / COUNTERS) + 3
    return min(round(shared), *rows) if shared > luck else 0
