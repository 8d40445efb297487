"""What an estimator keeps of its rows, for `partial_fit` and for inference."""

from __future__ import annotations

from typing import Any

from recta.core.summary import Summary
from recta.errors import RectaError
from recta.sklearn.inputs import TrainingData

#: Of a table with more columns than rows, and than this, nothing is kept.
WIDEST = 1_000


class EarlierRows:
    """Their Summary; or a copy of a short table, which is summarised only if that is needed."""

    def __init__(self, kept: Summary | TrainingData | None) -> None:
        self._kept = kept

    @staticmethod
    def are_kept(table: TrainingData) -> bool:
        return table.has_summary and (table.X.width <= WIDEST or not table.is_wide)

    @staticmethod
    def of(table: TrainingData) -> EarlierRows:
        return EarlierRows(table.copy() if EarlierRows.are_kept(table) else None)

    def summary(self) -> Summary:
        if self._kept is None:
            raise RectaError(
                "`fit` keeps nothing of so wide a table, so rows cannot be added to it. "
                "Use `partial_fit` for the first batch too."
            )
        if isinstance(self._kept, TrainingData):
            self._kept = self._kept.summary()
        return self._kept

    def __reduce__(self) -> tuple[Any, ...]:
        """A saved model never holds the rows that it was fitted on."""
        return EarlierRows, (None if self._kept is None else self.summary(),)
