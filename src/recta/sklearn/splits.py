"""Cross-validation's splits as summaries. Ordinary folds take one pass over the rows in all."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

from recta.core.summary import Summary
from recta.errors import RectaError
from recta.sklearn.inputs import TrainingData
from recta.structs import struct

#: The most cross-products held at once for all the folds.
STACK_CELLS = 50_000_000


@struct
class Split:
    train: Summary
    test: Summary
    test_rows: np.ndarray


def rows_of_splits(
    table: TrainingData, cv: Any, X: Any, groups: Any
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The positions of the training rows and of the test rows in each split."""
    positions, y = np.arange(table.X.rows), table.y[:, 0] if table.flat else table.y
    splits = [
        (positions[train], positions[test]) for train, test in check_cv(cv).split(X, y, groups)
    ]
    if not splits:
        raise RectaError("`cv` gave no splits. A generator of them can be used only once.")
    for at, sides in enumerate(splits):
        if not all(
            len(rows) if table.weights is None else table.weights[rows].any() for rows in sides
        ):
            raise RectaError(
                "Split {split:,}, counting from 0, has no row of positive weight on one side.",
                split=at,
            )
    return splits


class Splits:
    """The splits that `cv` makes of a table, and the summary of all its rows."""

    def __init__(self, table: TrainingData, cv: Any, X: Any, groups: Any) -> None:
        self._table, self._folds = table, None
        self._rows = rows_of_splits(table, cv, X, groups)
        small = len(self._rows) * (table.X.width + table.targets) ** 2 <= STACK_CELLS
        if small and not table.X.is_sparse and (codes := self._partition()) is not None:
            self._folds = table.summary((codes, len(self._rows)))
        self.total = table.summary() if self._folds is None else self._folds.total()

    def __iter__(self) -> Iterator[Split]:
        pairs: Iterator[tuple[Summary, Summary]]
        if (folds := self._folds) is None:
            of = self._table.summary_of
            pairs = ((of(train), of(test)) for train, test in self._rows)
        else:
            pairs = ((others, folds[fold]) for fold, others in enumerate(folds.without_each()))
        for at, (train, test) in enumerate(pairs):
            yield Split(train, test, self._rows[at][1])

    def _partition(self) -> np.ndarray | None:
        """Each row's fold, if each is tested once, and trained on in every other split."""
        rows = self._table.X.rows
        if len(self._rows) < 2 or sum(len(test) for _, test in self._rows) != rows:
            return None
        codes = np.full(rows, -1)
        for fold, (train, test) in enumerate(self._rows):
            codes[test] = fold
            seen = np.zeros(rows, bool)
            seen[train] = seen[test] = True
            if len(train) + len(test) != rows or not seen.all():
                return None
        return codes if codes.min() >= 0 else None
