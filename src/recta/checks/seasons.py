"""Whether the residuals repeat each year, week or day."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from recta.checks.times import times_of
from recta.checks.variance import checked_residuals, levene
from recta.design.arithmetic import numbers
from recta.model.evidence import FALSE_ALARM, Evidence
from recta.model.results import Finding, warning

#: The share of the residual variance that the seasons must explain.
LEAST_SHARE = 0.05

#: For each row, its turn of a cycle, and its season within the turn.
_Cycle = tuple[np.ndarray, np.ndarray]


def season_findings(evidence: Evidence) -> Iterator[Finding]:
    if (
        not (columns := times_of(evidence.model))
        or (checked := checked_residuals(evidence)) is None
    ):
        return
    (places, residuals), found = checked, []
    for column in columns:
        series = evidence.rows.frame[column]
        if not np.isfinite(values := numbers(series)[places].astype(float)).all():
            continue
        cycles = _of_dates(values) if series.dtype.is_temporal() else _of_years(values)
        for cycle, (turns, seasons) in cycles.items():
            # The rows of one season of one turn drift together, so they count as one.
            spells = np.unique(turns * 24 + seasons, return_inverse=True)[1]
            if spells.max() + 1 < 2 * len(np.unique(seasons)):
                continue
            test = levene(residuals, seasons, spells)
            if test and test.share > LEAST_SHARE and test.p_value * len(cycles) < FALSE_ALARM:
                found.append((test.share, test.p_value, column, cycle))
    if found:
        share, p_value, column, cycle = max(found)
        yield warning("seasonality", column=column, cycle=cycle, share=share, p_value=p_value)


def _of_dates(days: np.ndarray) -> dict[str, _Cycle]:
    whole = np.floor(days).astype(int)
    months = whole.astype("M8[D]").astype("M8[M]").astype(int)
    hours = np.floor(days * 24 + 1e-6).astype(int)
    return {"year": np.divmod(months, 12), "week": np.divmod(whole, 7), "day": np.divmod(hours, 24)}


def _of_years(years: np.ndarray) -> dict[str, _Cycle]:
    """For years with a fraction, such as 1949.25."""
    if not 1500 < years.min() <= years.max() < 2200:
        return {}
    return {"year": np.divmod(np.floor(years * 12 + 0.1).astype(int), 12)}
