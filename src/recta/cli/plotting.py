"""`recta plot`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from recta.api.pictures import panels_of
from recta.core.threads import one_blas_thread
from recta.fitting.describe import Described
from recta.fitting.fitted import Fitted
from recta.report.charts import figures


def plot(options: dict[str, Any], subject: Callable[[], Fitted | Described]) -> None:
    """The output is checked before `subject` reads the table, so that a slip costs no long fit."""
    if (output := options["output"]) is None:
        figures.with_windows()
    else:
        figures.format_of(output)
    found = subject()
    with one_blas_thread():
        panels = panels_of(found, options["kind"], options["column"], options["view"])
        if output is not None:
            figures.write(panels, output)
            return
    figures.figure_of(panels).show()
