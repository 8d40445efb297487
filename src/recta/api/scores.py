"""What `Fit.score` returns."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from recta.api.jobs import RUNNING, check_names, formats_with_target, job_for
from recta.api.printable import FilePath, Shown
from recta.fitting.fitted import Fitted
from recta.fitting.scoring.score import Figures, Scored, Verdict, score_model
from recta.messages import speaking
from recta.report import records, scoring
from recta.report.findings import PhrasedFinding
from recta.report.screen import Screen


class Score(Shown):
    """How a model did on new rows, with the keys of `recta score --json` as attributes."""

    def __init__(self, scored: Scored) -> None:
        self.scored, found = scored, scored.found
        self.n, self.unscored = scored.n, scored.unscored
        self.rmse, self.mae, self.bias = found.rmse, found.mae, found.bias
        self.r2, self.coverage = found.r2, found.coverage
        self.promised: Figures = scored.promised
        self.verdict: Verdict = scored.verdict

    @staticmethod
    def of(fitted: Fitted, data: Any, options: Mapping[str, Any], on_dask: bool) -> Score:
        check_names(options, RUNNING)
        known = formats_with_target(fitted.model)
        with job_for(data, options, known, fitted.origin.reading.na, on_dask) as job:
            return Score(score_model(fitted, job))

    @property
    def findings(self) -> list[PhrasedFinding]:
        return scoring.phrased(self.scored)

    def report(self, path: FilePath, lang: str | None = None) -> None:
        """Write one HTML page with the verdict, the figures and charts of the errors."""
        from recta.api.pictures import write_page
        from recta.report.page.score import score_page

        with speaking(lang):
            write_page(lambda: score_page(self.scored), os.fspath(path), self.scored.origin.paths)

    def _show(self, screen: Screen, full: bool) -> None:
        scoring.show_score(screen, self.scored, full)

    def _record(self) -> dict[str, Any]:
        return records.plain(scoring.score_record(self.scored))
