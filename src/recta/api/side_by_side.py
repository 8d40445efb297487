"""`recta.side_by_side`: fits in one table, as a paper prints them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from recta.api.fits import Fit
from recta.api.printable import FilePath, Shown
from recta.data.writing import atomic, refuse_overwrite, write_table
from recta.messages import speaking
from recta.report import records
from recta.report.screen import Screen
from recta.report.side_by_side import PaperTable


class SideBySide(Shown):
    def __init__(self, fits: Sequence[Fit]) -> None:
        self._fits = [fit.fitted for fit in fits]

    def table(self) -> pl.DataFrame:
        """A row for each coefficient of each model, with every digit."""
        return records.frame(self._record())

    def to_markdown(self, lang: str | None = None) -> str:
        with speaking(lang):
            return PaperTable(self._fits).as_markdown()

    def to_latex(self, lang: str | None = None) -> str:
        with speaking(lang):
            return PaperTable(self._fits).as_latex()

    def export(self, path: FilePath, lang: str | None = None) -> None:
        """.md, .tex and .xlsx get the paper's layout, and .csv or .parquet the `table`."""
        path = os.fspath(path)
        refuse_overwrite(path, [one for fitted in self._fits for one in fitted.origin.paths])
        suffix = Path(path).suffix.lower()
        if suffix == ".xlsx":
            with speaking(lang), atomic(path) as draft:
                PaperTable(self._fits).write_workbook(draft)
        elif as_text := {".md": self.to_markdown, ".tex": self.to_latex}.get(suffix):
            with atomic(path) as draft:
                draft.write_text(as_text(lang), encoding="utf-8")
        else:
            write_table([self.table()], path)

    def _show(self, screen: Screen, full: bool) -> None:
        PaperTable(self._fits).show(screen)

    def _record(self) -> list[dict[str, Any]]:
        return [
            {"model": at, "formula": fitted.model.formula, **record}
            for at, fitted in enumerate(self._fits, 1)
            for record in records.coefficient_records(fitted)
        ]
