"""Every row of a table that has few, but too many columns for a summary of their products."""

from __future__ import annotations

from functools import partial

import numpy as np

from recta.errors import RectaError
from recta.passes.dataset import Dataset, Pass
from recta.passes.rows import RowCounts, Rows
from recta.passes.sample import Reservoir

#: The rows, their copies and those of a fold then take about 4 GB.
MAX_CELLS = 100_000_000


def gather_whole(dataset: Dataset, columns: int) -> tuple[Reservoir | None, RowCounts]:
    """A reservoir with room for them all."""
    return dataset.run(Pass(partial(_adding, columns), Reservoir.merge))


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > MAX_CELLS:
        raise RectaError(
            "A table with more columns than rows is fitted in memory, so with {columns:,} columns "
            "it may have {most:,} rows. Use fewer columns, or a sample of the rows.",
            columns=columns,
            most=MAX_CELLS // columns,
        )


def _adding(columns: int, so_far: Reservoir | None, rows: Rows) -> Reservoir:
    so_far = so_far or Reservoir(MAX_CELLS, seed=0)
    check_cells(so_far.seen + len(rows), columns)
    return so_far.adding(rows, np.zeros(0, int))
