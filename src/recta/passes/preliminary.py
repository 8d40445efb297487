"""Passes that learn something of the whole table before it can be summarised."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from functools import partial
from operator import add

import numpy as np
import polars as pl

from recta.core.summarise import summarise
from recta.core.summary import Summary
from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.encoding import Encoder
from recta.design.levels import level_texts
from recta.design.syntax import Node
from recta.errors import RectaError
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.passes.splits import EXACT_SPLIT_ROWS, scrambled

#: Up to this many rows, knots are learnt from every one.
LEARNT_ROWS = 200_000

#: How many training rows there are, and the moments of some or all of them.
_Times = tuple[int, list[np.ndarray]]


def count_rows(table: Dataset) -> int:
    """The usable training rows."""
    return table.reduce(_training_rows, add, _every_row) or 0


def fill_values(table: Dataset, otherwise: Mapping[str, float] | None = None) -> dict[str, float]:
    """The training mean of each numeric predictor, or that in `otherwise` if it is empty."""
    names = list(table.reader.design.numeric_predictors)
    summaries = table.reduce(partial(_present_values, names), _merged_each) or []
    means = {n: float(s.mean()[0]) for n, s in zip(names, summaries, strict=False) if s.count}
    means = {**(otherwise or {}), **means}
    if summaries and (empty := [name for name in names if name not in means]):
        raise RectaError(
            "Column {column!r} has no value in the training rows, so it cannot be filled. "
            "Leave it out.",
            column=empty[0],
        )
    return means


def learnt(table: Dataset) -> Design:
    """The design, once each transform has seen the training rows or an even sample of them."""
    design = table.reader.design
    if not (pupils := [transform for transform in design.transforms if transform.learns_from]):
        return design
    nodes = list(dict.fromkeys(node for transform in pupils for node in transform.learns_from))
    keep_one_in = 1 + (table.reduce(_observations, add) or 0) // LEARNT_ROWS
    if not (found := table.reduce(partial(_values_of, nodes, keep_one_in), add)):
        return design
    kept, ends = (np.concatenate(side, axis=1) for side in zip(*found, strict=True))
    if keep_one_in > 1:
        kept = np.column_stack([kept, np.fmin.reduce(ends, axis=1), np.fmax.reduce(ends, axis=1)])
    values = dict(zip(nodes, kept, strict=True))
    return design.replacing(
        {one: one.learn(*map(values.__getitem__, one.learns_from)) for one in pupils}
    )


def cluster_sizes(table: Dataset, column: str) -> dict[str, int]:
    if not (parts := table.reduce(partial(_level_sizes, column), _merged_sizes, _every_row)):
        return {}
    sizes = _summed_sizes(parts)
    return dict(zip(sizes["level"].to_list(), sizes["rows"].to_list(), strict=True))


def time_starts(table: Dataset, column: str, shares: Iterable[float]) -> tuple[float, ...]:
    """The moments from which each share of the rows is the latest, or as near as ties allow."""
    rows, parts = table.reduce(partial(_times, column, 1), _few_times, _every_row) or (0, [])
    if rows >= EXACT_SPLIT_ROWS:
        some = partial(_times, column, 1 + rows // EXACT_SPLIT_ROWS)
        _, parts = table.reduce(some, _all_times, _every_row) or (0, [])
    if not rows:
        return (math.inf,)
    times = np.sort(np.concatenate(parts))
    starts = np.flatnonzero(times[1:] > times[:-1]) + 1
    if not len(starts):
        raise RectaError(
            "Column {column!r} has one value throughout, so it cannot split the rows by time.",
            column=column,
        )
    wanted = (len(times) - math.ceil(share * len(times)) for share in shares)
    return tuple(sorted({times[starts[np.abs(starts - at).argmin()]].item() for at in wanted}))


def _present_values(names: list[str], rows: Rows) -> list[Summary]:
    summaries = []
    for name in names:
        values = numbers(rows.frame[name])
        present = ~np.isnan(values)
        weights = None if rows.weights is None else rows.weights[present]
        summaries.append(summarise([values[present]], weights, threads=1))
    return summaries


def _observations(rows: Rows) -> int:
    return round(np.broadcast_to(rows.repeats, len(rows)).sum())


def _values_of(
    nodes: list[Node], keep_one_in: int, rows: Rows
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Some rows' values, NaN where they are missing, and the least and greatest of them all."""
    values = np.array(list(map(Encoder(rows.frame).evaluate, nodes)), float)
    ends = np.column_stack([np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)])
    if rows.design.are_counts:
        # Each row comes as often as it would among every `keep_one_in`-th repeat.
        start = scrambled(rows.position, 0) % keep_one_in
        return [(values.repeat(((rows.repeats + start) // keep_one_in).astype(int), axis=1), ends)]
    return [(values[:, scrambled(rows.position, 0) % keep_one_in == 0], ends)]


def _merged_each(first: list[Summary], second: list[Summary]) -> list[Summary]:
    return list(map(Summary.merge, first, second))


def _every_row(rows: Rows) -> Rows:
    """For work on one column, which need not wait for all the others to be copied."""
    return rows


def _training_rows(rows: Rows) -> int:
    return len(rows) - (0 if rows.test is None else int(np.count_nonzero(rows.test)))


def _level_sizes(column: str, rows: Rows) -> list[pl.DataFrame]:
    labels = rows.frame[column] if rows.test is None else rows.frame[column].filter(~rows.test)
    sizes = labels.alias("level").value_counts(name="rows")
    return [pl.DataFrame([level_texts(sizes["level"]), sizes["rows"].cast(pl.Int64)])]


def _merged_sizes(first: list[pl.DataFrame], second: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """Waiting for as many rows as there are clusters keeps the whole cost linear."""
    summed, *waiting = map(len, both := first + second)
    return [_summed_sizes(both)] if sum(waiting) > max(summed, 100_000) else both


def _summed_sizes(parts: list[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(parts).group_by("level").sum()


def _times(column: str, keep_one_in: int, rows: Rows) -> _Times:
    kept = np.ones(len(rows), bool) if rows.test is None else ~rows.test
    if keep_one_in > 1:
        kept &= scrambled(rows.position, 0) % keep_one_in == 0
    return _training_rows(rows), [numbers(rows.frame[column])[kept]]


def _all_times(first: _Times, second: _Times) -> _Times:
    return first[0] + second[0], first[1] + second[1]


def _few_times(first: _Times, second: _Times) -> _Times:
    rows, parts = _all_times(first, second)
    return rows, parts if rows < EXACT_SPLIT_ROWS else []
