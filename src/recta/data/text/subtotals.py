"""Totals amid the rows. They are judged together, over the whole table, whatever its size."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from recta.data.source import ColumnFormat
from recta.data.text.grid import Grid
from recta.data.text.totals import close, labelled, summary_rows, values_of
from recta.structs import struct

#: This share of the labelled rows must add up. Below the second, Total is just a level.
_CONVINCING, _SUGGESTIVE = 0.8, 0.5
#: A total may span this many smaller ones; and this many labels show whether Total is a level.
_MOST_NESTED = 1000


@struct
class Subtotals:
    #: The lines of the labelled rows that are left out, and of those that are kept with a note.
    sure: frozenset[int] = frozenset()
    doubtful: frozenset[int] = frozenset()


def find_subtotals(
    grids: Iterable[tuple[Grid, bool]], numbers: Mapping[int, ColumnFormat]
) -> Subtotals:
    """The labelled rows that add up the groups just above them, or those just below."""
    lines: list[int] = []
    stated = []
    # Sums of the other rows from the top to each label. The last column counts those rows.
    running = [np.zeros((1, len(numbers) + 1))]
    total, tried = running[0], False
    for grid, last in grids:
        values = np.c_[values_of(grid.cells, numbers), np.ones(len(grid.lines))]
        rows = np.flatnonzero(labelled(grid.cells))
        lines += grid.lines[rows].tolist()
        stated.append(values[rows, :-1])
        values[summary_rows(grid, last=last)] = 0
        sums = np.cumsum(np.r_[total, np.where(np.isfinite(values), values, 0)], axis=0)
        running.append(sums[rows])
        total = sums[-1:]
        if len(lines) > _MOST_NESTED and not tried:
            tried = True
            first = (
                np.vstack(stated)[:_MOST_NESTED],
                np.vstack([*running, total])[: _MOST_NESTED + 2],
            )
            if _adding_up(*first).mean() < _SUGGESTIVE:
                return Subtotals()
    if not lines:
        return Subtotals()
    adds_up, at = _adding_up(np.vstack(stated), np.vstack([*running, total])), np.array(lines)
    if adds_up.mean() >= _CONVINCING:
        return Subtotals(frozenset(at[adds_up].tolist()), frozenset(at[~adds_up].tolist()))
    return Subtotals(doubtful=frozenset(lines if adds_up.mean() >= _SUGGESTIVE else ()))


def _adding_up(stated: np.ndarray, running: np.ndarray) -> np.ndarray:
    """Which rows add up, in the direction in which more do. Row i lies at running[i + 1]."""
    found = []
    for direction in (-1, 1):
        adds_up, proven = np.zeros(len(stated), bool), False
        for reach in (*range(1, min(len(stated), _MOST_NESTED) + 1), len(running), None):
            if not len(rows := np.flatnonzero(~adds_up)):
                break
            if reach is None:
                sums = np.tile(running[-1], (len(rows), 1))  # a grand total may be at either end
            else:
                other = np.clip(rows + 1 + direction * reach, 0, len(running) - 1)
                sums = direction * (running[other] - running[rows + 1])
            agrees = (close(stated[rows], sums[:, :-1]) & (sums[:, :-1] != 0)).any(axis=1)
            adds_up[rows[agrees]] = True
            # Equalling one row proves nothing.
            proven = proven or bool((sums[agrees, -1] > 1).any())
        found.append(adds_up & proven)
    return max(found, key=np.count_nonzero)
