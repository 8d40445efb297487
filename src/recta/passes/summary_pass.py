"""The summary pass: one reading gives each fold's tally, the columns' ranges and a sample."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from recta.core.threads import core_count
from recta.design.arithmetic import numbers
from recta.design.tally import Tally
from recta.passes.dataset import Dataset, Pass
from recta.passes.rows import RowCounts, Rows
from recta.passes.sample import Reservoir, extreme_rows, sample_limit
from recta.passes.splits import LeaveOneOut
from recta.structs import struct

#: By column, or by column, category and level where that level has a slope of its own.
Ranges = dict[str | tuple[str, str, str], tuple[float, float]]
#: A batch, its training rows, and their tally and ranges.
_Summarised = tuple[Rows, Rows, Tally | None, Ranges]

#: With more, a batch's sums are large and have threads of their own, so one is made at a time.
_WIDE_PARTS = 100


@struct
class Gathered:
    tally: Tally | None  #: of the training rows, with one summary for each fold
    ranges: Ranges  #: of the numeric predictors as the table has them, in the training rows
    reservoir: Reservoir

    def merge(self, other: Gathered) -> Gathered:
        return Gathered(
            _merged(self.tally, other.tally),
            merged_ranges(self.ranges, other.ranges),
            self.reservoir.merge(other.reservoir),
        )


def gather(table: Dataset, seed: int, threads: int | None) -> tuple[Gathered | None, RowCounts]:
    folds = table.reader.folds
    reservoir = Reservoir(sample_limit(len(table.reader.design.parts) + 1), seed)
    if table.engine:
        reservoir = reservoir.expecting(table.engine.usable_rows(table.source, table.reader))
    elif (rows := table.source.estimated_rows() or 0) > 10 * reservoir.limit:
        reservoir = reservoir.expecting(rows // 2)  # it is a guess, and rows may be dropped
    stack = folds.count if folds and not isinstance(folds, LeaveOneOut) else 0
    step = _Step(stack, threads, Gathered(None, {}, reservoir))
    if len(table.reader.design.parts) > _WIDE_PARTS:
        return table.run(Pass(step.whole, Gathered.merge))
    step = replace(step, threads=max((threads or core_count()) // table.workers, 1))
    design = table.reader.design
    summed = filter(None, [design.target.column, *(term.column for term in design.terms)])
    return table.run_trusting(Pass(step.add, Gathered.merge, step.summarised), summed)


def merged_ranges(first: Ranges, second: Ranges) -> Ranges:
    return first | {
        name: (min(low, first[name][0]), max(high, first[name][1]))
        if name in first
        else (low, high)
        for name, (low, high) in second.items()
    }


@struct
class _Step:
    folds: int
    threads: int | None
    nothing: Gathered

    def whole(self, so_far: Gathered | None, rows: Rows) -> Gathered:
        return self.add(so_far, self.summarised(rows))

    def summarised(self, rows: Rows) -> _Summarised:
        if not len(training := rows.training()):
            return rows, training, None, {}
        groups = (training.fold, self.folds) if self.folds and training.fold is not None else None
        tally = Tally.of(training.encoded, training.weights, groups, self.threads)
        return rows, training, tally, ranges_of(training, tally.dense.minimum, tally.dense.maximum)

    def add(self, so_far: Gathered | None, batch: _Summarised) -> Gathered:
        so_far, (rows, training, tally, ranges) = so_far or self.nothing, batch
        extreme = np.zeros(0, int)
        if tally is not None:
            ends = np.array([tally.dense.minimum, tally.dense.maximum])
            if so_far.tally is not None:
                old = so_far.tally.dense
                ends[np.array([ends[0] >= old.minimum, ends[1] <= old.maximum])] = np.nan
            extreme = training.position[extreme_rows(training, ends)] - rows.position[0]
        return Gathered(
            _merged(so_far.tally, tally),
            merged_ranges(so_far.ranges, ranges),
            so_far.reservoir.adding(rows, extreme),
        )


def _merged(first: Tally | None, second: Tally | None) -> Tally | None:
    return first.merge(second) if first and second else first or second


def ranges_of(rows: Rows, minimum: np.ndarray, maximum: np.ndarray) -> Ranges:
    """`minimum` and `maximum` are those of the dense parts."""
    design = rows.design
    ranges: Ranges = {}
    for j, at in enumerate(design.dense_parts):
        if (column := design.terms[design.parts[at].term].column) and design.fill is None:
            ranges[column] = float(minimum[j]), float(maximum[j])
    # A transformed target can be undone only if its own values allow it.
    for name in (
        *design.numeric_predictors,
        *([] if design.target.column else design.target.numeric_columns),
    ):
        if name not in ranges and not np.isnan(values := numbers(rows.frame[name])).all():
            ranges[name] = float(np.nanmin(values)), float(np.nanmax(values))
    return ranges | _level_ranges(rows)


def _level_ranges(rows: Rows) -> Ranges:
    design, ranges = rows.design, {}
    for part, cells in rows.encoded.cells.items():
        term = design.terms[design.parts[part].term]
        if len(term.factors) == 2 and term.numbers and len(columns := term.numbers[0].columns) == 1:
            values, ends = (
                numbers(rows.frame[columns[0]]).astype(float, copy=False),
                np.full((2, len(cells.levels)), np.nan),
            )
            np.fmin.at(ends[0], cells.codes, values)
            np.fmax.at(ends[1], cells.codes, values)
            for (level,), (low, high) in zip(cells.levels, ends.T.tolist(), strict=True):
                if low <= high:
                    ranges[columns[0], term.categories[0].label, level] = low, high
    return ranges  # type: ignore[return-value]
