"""Charts and the report. Importing this module loads matplotlib, so others do it on demand."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from recta.api.predictions import forecasted, history_of
from recta.core.threads import one_blas_thread
from recta.data.writing import atomic, refuse_overwrite
from recta.errors import RectaError
from recta.fitting.describe import Described
from recta.fitting.fitted import Fitted
from recta.options import share
from recta.report.charts import figures, forecast, kinds, terms
from recta.report.charts.panel import ChartOptions, Panel


def panels_of(
    subject: Fitted | Described,
    kind: str | None = None,
    column: str | None = None,
    view: Sequence[float] | None = None,
    room: int = ChartOptions.room,
) -> list[Panel]:
    if isinstance(subject, Described):
        if kind not in (None, "correlations") or column or view:
            raise RectaError("Without a fit there is only one chart: the correlations.")
        return terms.described_correlations(subject)
    if view is not None and not (len(view) == 2 and all(map(math.isfinite, view))):
        raise RectaError("--view takes two angles in degrees: the elevation and the azimuth.")
    angles = None if view is None else (view[0], view[1])
    return kinds.panels_of(subject, kind, ChartOptions(column, angles, room))


def chart(subject: Fitted | Described, ax: Any, **wanted: Any) -> Figure:
    """In a new figure, or on one axes or an array of them."""
    with one_blas_thread():
        if ax is None:
            return figures.figure_of(panels_of(subject, **wanted))
        axes = np.ravel(ax).tolist()
        panels = panels_of(subject, **wanted, room=len(axes))
        if panels[0].is_3d and axes[0].name != "3d" and not any(wanted.values()):
            panels = panels_of(subject, "overview")  # flat axes cannot hold the natural chart
        return figures.draw_on(axes, panels)


def forecast_panels(
    fitted: Fitted,
    horizon: int,
    history: Any = None,
    future: Any = None,
    level: float | None = None,
    **reading: Any,
) -> list[Panel]:
    predictor = fitted.predictor(None if level is None else share("--level", level))
    ahead = forecasted(fitted, predictor, horizon, future, {})
    return forecast.panels(ahead, history_of(fitted, history, reading))


def write_report(fitted: Fitted, path: str) -> None:
    from recta.report.page.assembly import page

    write_page(lambda: page(fitted), path, fitted.origin.paths)


def write_page(page: Callable[[], str], path: str, inputs: Iterable[Path]) -> None:
    refuse_overwrite(path, inputs)
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise RectaError("A report is a web page, so {file} should end in .html.", file=path)
    with atomic(path) as temporary, one_blas_thread():
        temporary.write_text(page(), "utf-8", errors="backslashreplace", newline="\n")
