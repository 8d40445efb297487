"""The rows that charts draw: all of a small table, or a seeded sample with the extreme ones."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any

import numpy as np

from recta.data.source import place
from recta.design.arithmetic import numbers
from recta.design.levels import level_codes
from recta.fitting.fitted import Fitted
from recta.messages import say
from recta.model.evidence import Evidence
from recta.passes.sample import extreme_rows
from recta.report.charts import style
from recta.report.charts.panel import UnsuitedError

MOST_POINTS = 3_000
_NAMED_ROWS = 3
_KEPT_OUTLIERS = 10
_LINE = 0.07  #: a label's height, as a share of the chart's


class Points:
    """Arrays run over the rows that are drawn."""

    def __init__(self, fitted: Fitted) -> None:
        if fitted.evidence is None:
            raise UnsuitedError(
                "A saved, updated or merged model has no rows. Fit it again for this."
            )
        self.evidence = evidence = fitted.evidence
        self.places = _chosen(evidence)
        self.figures = evidence.figures[self.places]
        self.trains = evidence.trains[self.places]
        self.note = None
        if len(self.places) < len(evidence.rows) or not evidence.sample.complete:
            self.note = say("A sample of the {n:,} rows, extremes kept", n=fitted.rows.used)

    def numbers(self, column: str) -> np.ndarray:
        return numbers(self.evidence.rows.frame[column])[self.places].astype(float)

    def levels(self, column: str) -> np.ndarray:
        codes, names = level_codes(self.evidence.rows.frame[column])
        return np.array(names)[codes[self.places]]

    def name_notable(self, ax: Any, x: np.ndarray, y: np.ndarray, excess: np.ndarray) -> None:
        """Write the row's number beside the few points whose `excess` is largest, and over 1."""
        excess = np.where(np.isfinite(x) & np.isfinite(y), np.nan_to_num(excess), 0.0)
        worst = [at for at in np.argsort(-excess)[:_NAMED_ROWS].tolist() if excess[at] > 1]
        ax.plot(x[worst], y[worst], "o", markersize=5, color=style.RED, markeredgewidth=0, zorder=4)
        across, up = _shares(x), _shares(y)
        written: list[tuple[float, float]] = []
        # From the edges inwards, so that a label that gives way moves into the chart.
        for at in sorted(worst, key=lambda at: -abs(up[at] - 0.5)):
            height, side = up[at], -1 if across[at] > 0.5 else 1
            for other_across, other in written:
                if abs(other_across - across[at]) < 0.3 and abs(other - height) < _LINE:
                    height = other + (-_LINE if up[at] > 0.5 else _LINE)
            written.append((across[at], height))
            row, file = self.evidence.rows.origin(self.places[[at]])["row", "file"].row(0)
            ax.annotate(
                str(place([row], file and style.short(PurePath(file).name, 16))),
                (x[at], y[at]),
                (10 * side, y[at] + (height - up[at]) * np.ptp(y[np.isfinite(y)])),
                textcoords=("offset points", "data"),
                ha="left" if side > 0 else "right",
                va="center",
                fontsize=style.SMALL - 1,
                color=style.INK,
                bbox={"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5},
                arrowprops={
                    "arrowstyle": "-",
                    "color": style.MUTED,
                    "linewidth": 0.5,
                    "shrinkA": 0,
                },
                in_layout=False,
            )


def points_if_any(fitted: Fitted) -> tuple[Points | None, str | None]:
    """For a chart that can do without rows: the points, and what the chart says of them."""
    if fitted.evidence is None:
        return None, say("No points: a saved or merged model has no rows")
    points = Points(fitted)
    return points, points.note


def _chosen(evidence: Evidence) -> np.ndarray:
    if len(evidence.rows) <= MOST_POINTS:
        return np.arange(len(evidence.rows))
    random = np.random.default_rng(evidence.model.options.seed)
    figures = evidence.figures
    sizes = (np.abs(figures.residual), np.abs(figures.standardised), figures.cooks_distance)
    outliers = [np.argsort(-size)[:_KEPT_OUTLIERS] for size in sizes]
    fair = random.permutation(np.flatnonzero(evidence.sample.typical))[:MOST_POINTS]
    return np.unique(np.concatenate([fair, extreme_rows(evidence.rows), *outliers]))


def _shares(values: np.ndarray) -> np.ndarray:
    """How far along their range the values are."""
    finite = values[np.isfinite(values)]
    return (values - finite.min()) / (np.ptp(finite) or 1.0) if len(finite) else values
