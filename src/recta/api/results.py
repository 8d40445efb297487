"""What `describe` and `compare` return."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import polars as pl

from recta.api.fits import Fit
from recta.api.printable import Shown
from recta.api.side_by_side import SideBySide
from recta.fitting.compare import Compared
from recta.fitting.describe import Described
from recta.messages import speaking
from recta.model.residuals import beside
from recta.report import records, terminal
from recta.report.comparison import show_comparison
from recta.report.screen import Screen

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Description(Shown):
    def __init__(self, described: Described) -> None:
        self.described = described
        self.rows: int = described.rows
        #: With a target: each other column's correlation with it, the strongest first.
        self.ranking: dict[str, float] = dict(described.ranking)

    @property
    def columns(self) -> pl.DataFrame:
        """A row for each column: its type, gaps, mean, SD and range."""
        return records.frame(self._record()["columns"])

    @property
    def correlations(self) -> pl.DataFrame:
        """Pearson's, each from the rows that have both columns."""
        names = self.described.numeric
        matrix = pl.DataFrame(
            dict(zip(names, self.described.correlations, strict=True)), nan_to_null=True
        )
        return beside(pl.DataFrame({"column": names}), matrix, pl.DataFrame())

    def plot(self, kind: str | None = None, ax: Any = None, *, lang: str | None = None) -> Figure:
        """The heat map of the correlations, which is the only kind that needs no fit."""
        from recta.api.pictures import chart

        with speaking(lang):
            return chart(self.described, ax, kind=kind)

    def _show(self, screen: Screen, full: bool) -> None:
        terminal.show_description(screen, self.described, full)

    def _record(self) -> dict[str, Any]:
        return records.description_record(self.described)


class Comparison(Shown):
    def __init__(self, compared: list[Compared]) -> None:
        self.compared = compared
        self.fits: list[Fit] = [Fit(one.fitted) for one in compared]
        #: The one with the least error on held-out rows or, with `folds=0`, the least BIC.
        #: None if some have absorbed effects or instruments: those are not ranked.
        pairs = zip(self.fits, compared, strict=True)
        self.best: Fit | None = next((fit for fit, one in pairs if one.is_best), None)

    def table(self) -> pl.DataFrame:
        """A row for each formula."""
        return records.frame(self._record())

    @property
    def coefficients(self) -> SideBySide:
        """The models side by side, as a paper prints them."""
        return SideBySide(self.fits)

    def _show(self, screen: Screen, full: bool) -> None:
        show_comparison(screen, self.compared)

    def _record(self) -> list[dict[str, Any]]:
        return records.plain(records.comparison_records(self.compared))
