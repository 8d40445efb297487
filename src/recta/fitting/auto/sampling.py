"""The rows that a search works on: all of a short table, and a seeded sample of a long one."""

from __future__ import annotations

from functools import partial
from operator import add

import numpy as np
import polars as pl

from recta.design.arithmetic import numbers
from recta.design.labels import without_interning
from recta.passes.dataset import Dataset
from recta.passes.preliminary import count_rows
from recta.passes.rows import Rows
from recta.passes.splits import scrambled
from recta.structs import struct

MOST_ROWS = 40_000
_MOST_CELLS = 1_500_000


@struct
class Drawn:
    frame: pl.DataFrame
    target: np.ndarray
    weights: np.ndarray
    repeats: np.ndarray
    fold: np.ndarray
    rows: int  #: of the whole table
    least: float  #: of the target in the whole table, which says whether it has a logarithm


def draw(dataset: Dataset, seed: int) -> Drawn | None:
    rows, design = count_rows(dataset), dataset.reader.design
    size = min(MOST_ROWS, max(_MOST_CELLS // len(design.columns), 5_000))
    if not (pieces := dataset.reduce(partial(_drawn, size / max(rows, 1), seed), add)):
        return None
    frames, *arrays, least = zip(*pieces, strict=True)
    frame = without_interning(pl.concat(frames, how="vertical_relaxed")).rechunk()
    target = numbers(frame[design.target.columns[0]]).astype(float)
    weights, repeats, fold = map(np.concatenate, arrays)
    return Drawn(frame, target, weights, repeats, fold, rows, min(least))


def _drawn(share: float, seed: int, rows: Rows) -> list[tuple]:
    least = float(numbers(rows.frame[rows.design.target.columns[0]]).min())
    if share < 1:
        rows = rows.take(np.flatnonzero(scrambled(rows.position, seed + 1) < share * 2.0**64))
    ones = np.ones(len(rows))
    fold = np.zeros(len(rows), int) if rows.fold is None else rows.fold
    return [(rows.frame, ones * rows.repeats * rows.precisions, ones * rows.repeats, fold, least)]
