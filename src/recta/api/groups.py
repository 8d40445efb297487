"""What `fit(by=...)` returns."""

from __future__ import annotations

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from recta.api.fits import Fit
from recta.api.printable import FilePath, Shown, export
from recta.data.writing import refuse_overwrite
from recta.fitting import storage
from recta.fitting.answers import Answers
from recta.fitting.fitted import Fitted
from recta.fitting.groups import Grouped
from recta.model.group_lines import GroupPredictor
from recta.options import flag, incompatible
from recta.report.groups import group_frame, group_records, show_groups
from recta.report.screen import Screen


class GroupFits(Shown):
    def __init__(self, grouped: Grouped) -> None:
        self.grouped = grouped

    @cached_property
    def fitted(self) -> Fitted:
        """What is needed to read and predict new rows."""
        return _FittedGroups(self.grouped)

    def table(self) -> pl.DataFrame:
        """A row for each group: its size, estimates, their standard errors and its scores."""
        return group_frame(self.grouped)

    def export(self, path: FilePath) -> None:
        """Write the `table` as .csv, .tsv, .xlsx or .parquet."""
        export(path, [self.table()], None, self.grouped.origin.paths)

    def save(self, path: FilePath) -> Path | None:
        """Write all the models in one file, and return its private companion if it needs one."""
        for output in (path, storage.companion_of(os.fspath(path))):
            refuse_overwrite(os.fspath(output), self.grouped.origin.paths)
        return storage.save(self.grouped, os.fspath(path))

    def predict(self, data: Any = None, **options: Any) -> Any:
        """As `Fit.predict`, each row by the model of its group."""
        for name in ("solve", "horizon"):
            if options.get(name) is not None:
                raise incompatible("--by", flag(name))
        return _FitOfGroups(self).predict(data, **options)

    def predict_batches(self, data: Any, **options: Any) -> Any:
        return _FitOfGroups(self).predict_batches(data, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (storage.as_text(self.grouped),)

    def _show(self, screen: Screen, full: bool) -> None:
        show_groups(screen, self.grouped, full)

    def _record(self) -> list[dict[str, Any]]:
        return list(group_records(self.grouped))


class _FitOfGroups(Fit):
    """It can do nothing but predict."""

    def __init__(self, groups: GroupFits) -> None:
        super().__init__(groups.fitted)
        self._groups = groups

    def __reduce__(self) -> tuple[Any, ...]:
        return _FitOfGroups, (self._groups,)


class _FittedGroups(Fitted):
    def __init__(self, grouped: Grouped) -> None:
        self._models = grouped.models
        model, known = self._models.shared.unit_model, {"answers": Answers()}
        super().__init__(model, grouped.origin, grouped.rows, grouped.left_out, None, known)

    def predictor(self, level: float | None = None, confidence: bool = False) -> GroupPredictor:
        return GroupPredictor(self._models, level, confidence)


def _unpickled(text: str) -> GroupFits:
    return GroupFits(storage.from_text(text, "pickle"))
