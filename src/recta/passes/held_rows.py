"""All the training rows in memory, for the methods that no summary can serve."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from recta.core.pairs import Pair
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.solvers.ols import LeastSquares
from recta.solvers.row_limit import check_rows
from recta.solvers.solution import Solution
from recta.structs import struct


@struct
class HeldRows:
    X: np.ndarray | Pair
    y: np.ndarray | Pair
    weights: np.ndarray | None
    fold: np.ndarray | None

    def among(self, folds: np.ndarray) -> HeldRows:
        assert self.fold is not None
        return replace(self.take(np.isin(self.fold, folds)), fold=None)

    def take(self, rows: np.ndarray) -> HeldRows:
        weights, fold = (None if of is None else of[rows] for of in (self.weights, self.fold))
        return HeldRows(self.X[rows], self.y[rows], weights, fold)

    def repeats_and_precisions(self, are_counts: bool) -> tuple[np.ndarray, np.ndarray]:
        ones = np.ones(len(self.y))
        weights = ones if self.weights is None else self.weights
        return (weights, ones) if are_counts else (ones, weights)

    def residuals(self, line: Solution) -> np.ndarray:
        return shifted(self.y, line.at_origin) - shifted(self.X, line.origin) @ line.slopes

    def whitened(self, fit: LeastSquares) -> np.ndarray:
        first = int(fit.has_intercept)
        return shifted(self.X, fit.summary.shift[:-1]) @ fit.root[first:] + fit.root[:first].sum(
            axis=0
        )


def hold(dataset: Dataset, layout: Layout, rows: int) -> HeldRows:
    check_rows(rows, layout.width)
    parts = dataset.reduce(partial(_held, layout), add) or []
    return HeldRows(*map(_joined, zip(*parts, strict=True)))  # type: ignore[arg-type]


def _held(layout: Layout, rows: Rows) -> list[tuple[object, ...]]:
    return [(layout.exact_matrix(rows.encoded), rows.encoded.target, rows.weights, rows.fold)]


def _joined(parts: tuple[np.ndarray | Pair | None, ...]) -> np.ndarray | Pair | None:
    present = [part for part in parts if part is not None]
    if any(isinstance(part, Pair) for part in present):
        return Pair.join([Pair.of(part) for part in present])
    return np.concatenate(present) if present else None  # type: ignore[arg-type]
