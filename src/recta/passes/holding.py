"""All the training rows in memory, for the one method that no summary can serve."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from recta.core.pairs import Pair
from recta.design.layout import Layout
from recta.passes.rows import Rows
from recta.passes.table import Table


@dataclass(frozen=True)
class HeldRows:
    X: np.ndarray | Pair
    y: np.ndarray | Pair
    weights: np.ndarray | None
    fold: np.ndarray | None

    def outside(self, fold: int) -> HeldRows:
        kept = self.fold != fold
        weights = None if self.weights is None else self.weights[kept]
        return HeldRows(self.X[kept], self.y[kept], weights, None)


def hold(table: Table, layout: Layout) -> HeldRows:
    parts = table.reduce(partial(_held, layout), add) or []
    return HeldRows(*map(_joined, zip(*parts, strict=True)))  # type: ignore[arg-type]


def _held(layout: Layout, rows: Rows) -> list[tuple[object, ...]]:
    return [(layout.exact_matrix(rows.encoded), rows.encoded.target, rows.weights, rows.fold)]


def _joined(parts: tuple[np.ndarray | Pair | None, ...]) -> np.ndarray | Pair | None:
    present = [part for part in parts if part is not None]
    if any(isinstance(part, Pair) for part in present):
        return Pair.join([Pair.of(part) for part in present])
    return np.concatenate(present) if present else None  # type: ignore[arg-type]
