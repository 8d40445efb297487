"""All the training rows in memory, for the one method that no summary can serve."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np
import polars as pl

from recta.core.pairs import Pair
from recta.design.layout import Layout
from recta.design.levels import level_codes
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows


@dataclass(frozen=True)
class HeldRows:
    X: np.ndarray | Pair
    y: np.ndarray | Pair
    weights: np.ndarray | None
    fold: np.ndarray | None
    cluster: np.ndarray | None = None  #: a number that stands for each row's

    def outside(self, fold: int) -> HeldRows:
        kept = self.fold != fold
        weights = None if self.weights is None else self.weights[kept]
        return HeldRows(self.X[kept], self.y[kept], weights, None)


def hold(table: Dataset, layout: Layout, cluster: str | None) -> HeldRows:
    parts = table.reduce(partial(_held, layout, cluster), add) or []
    return HeldRows(*map(_joined, zip(*parts, strict=True)))  # type: ignore[arg-type]


def _held(layout: Layout, cluster: str | None, rows: Rows) -> list[tuple[object, ...]]:
    keys = None
    if cluster:
        codes, names = level_codes(rows.frame[cluster])
        keys = pl.Series(names).hash().to_numpy()[codes]
    matrix = layout.exact_matrix(rows.encoded)
    return [(matrix, rows.encoded.target, rows.weights, rows.fold, keys)]


def _joined(parts: tuple[np.ndarray | Pair | None, ...]) -> np.ndarray | Pair | None:
    present = [part for part in parts if part is not None]
    if any(isinstance(part, Pair) for part in present):
        return Pair.join([Pair.of(part) for part in present])
    return np.concatenate(present) if present else None  # type: ignore[arg-type]
