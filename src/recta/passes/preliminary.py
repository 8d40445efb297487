"""Passes that learn something of the whole table before it can be summarised."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from operator import add

import numpy as np

from recta.core.summarise import summarise
from recta.core.summary import Summary
from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.encoding import Encoder
from recta.design.levels import level_codes
from recta.design.syntax import Node
from recta.errors import RectaError
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows
from recta.passes.splits import EXACT_SPLIT_ROWS, scrambled

#: Up to this many rows, knots are learnt from every one.
LEARNT_ROWS = 200_000


def count_rows(table: Dataset) -> int:
    """The usable training rows."""
    return table.reduce(len, add) or 0


def fill_values(table: Dataset, otherwise: Mapping[str, float] | None = None) -> dict[str, float]:
    """The training mean of each numeric predictor, or that in `otherwise` if it is empty."""
    names = table.reader.design.numeric_predictors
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


def cluster_sizes(table: Dataset, column: str) -> Counter[str]:
    return table.reduce(partial(_level_sizes, column), add) or Counter()


def time_starts(table: Dataset, column: str, shares: Iterable[float]) -> tuple[float, ...]:
    """The moments from which each share of the rows is the latest, or as near as ties allow."""
    keep_one_in = 1 + count_rows(table) // EXACT_SPLIT_ROWS
    parts = table.reduce(partial(_times, column, keep_one_in), add)
    if not parts:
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


def _level_sizes(column: str, rows: Rows) -> Counter[str]:
    codes, names = level_codes(rows.frame[column])
    return Counter(dict(zip(names, np.bincount(codes).tolist(), strict=True)))


def _times(column: str, keep_one_in: int, rows: Rows) -> list[np.ndarray]:
    return [numbers(rows.frame[column])[scrambled(rows.position, 0) % keep_one_in == 0]]
