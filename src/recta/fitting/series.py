"""Choosing how rows are held out: at random, by cluster, or the later rows of a series."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import numpy as np
import polars as pl

from recta.checks.times import times_among
from recta.data.source import Source
from recta.design.arithmetic import numbers
from recta.design.design import Design
from recta.design.screening import words_of
from recta.model.options import FitOptions
from recta.structs import struct

#: A table is judged by this many of its first rows.
_JUDGED_ROWS = 20_000
#: With fewer moments than this, the earlier half would be too little to fit.
LEAST_MOMENTS = 20
_LEAST_YEARS = 4
_YEARS = ("year", "yr", "ano", "anio")
_PARTS_OF_A_YEAR = ("quarter", "month", "week", "trimestre", "mes", "semana")
_MANY_CLUSTERS = 500


@struct
class Scheme:
    """At most one is set. With neither, rows are held out at random."""

    time: str | None = None
    cluster: str | None = None


def scheme_for(source: Source, designs: Sequence[Design], options: FitOptions) -> Scheme:
    """One scheme for all the designs, so that their errors can be compared."""
    if not options.shuffle and (given := options.time or options.split_by):
        return Scheme(time=given)
    categories = list(
        {one.column: None for d in designs for t in d.terms for one in t.categories if one.column}
    )
    for cluster in options.cluster:
        # A level's effect cannot be estimated while its whole cluster is held out.
        if cluster not in categories and not _holds_levels(
            first_rows(source, [cluster, *categories]) if categories else None, cluster
        ):
            return Scheme(cluster=cluster)
    if options.cluster:
        return Scheme()
    predictors = dict.fromkeys(name for design in designs for name in design.numeric_predictors)
    times = times_among(predictors, source.formats)
    if options.shuffle or not times or (head := first_rows(source, [*times, *categories])) is None:
        return Scheme()
    found = (
        name for name in times if is_series(head, name, categories) or _counts_years(head, name)
    )
    return Scheme(time=next(found, None))


def is_regular(moments: np.ndarray) -> bool:
    """Whether sorted, distinct moments are evenly spaced, as months and working days nearly are."""
    gaps = np.diff(moments)
    return bool(np.mean(np.abs(gaps / np.median(gaps) - 1) < 0.12) >= 0.7)


def many_cluster_labels(source: Source, column: str) -> pl.Series | None:
    """Those of a long table's first rows, if they already show many clusters."""
    head = first_rows(source, [column])
    if head is None or len(head) < _JUDGED_ROWS or head[column].n_unique() < _MANY_CLUSTERS:
        return None
    return head[column]


def first_rows(source: Source, columns: list[str]) -> pl.DataFrame | None:
    frames, rows = [], 0
    with closing(source.beginning(_JUDGED_ROWS).batches(columns)) as batches:  # type: ignore[type-var]
        for batch in batches:
            frames.append(batch.frame)
            if (rows := rows + batch.frame.height) >= _JUDGED_ROWS:
                break
    return pl.concat(frames, how="vertical_relaxed").head(_JUDGED_ROWS) if frames else None


def is_series(head: pl.DataFrame, time: str, categories: list[str]) -> bool:
    """Evenly spaced moments, each with one row, or with one for each level of some category."""
    values = numbers(head[time]).astype(float)
    known = np.isfinite(values)
    moments = np.unique(values[known])
    if len(moments) < LEAST_MOMENTS or not is_regular(moments):
        return False
    keys = [[time], *([time, name] for name in categories if name != time)]
    head = head.filter(known)
    # A few moments may come twice, as the hour does when the clocks go back.
    return any(
        _distinct(head, key) >= 0.99 * len(head)
        and len(head) >= 0.5 * len(moments) * (head[key[1]].n_unique() if key[1:] else 1)
        for key in keys
    )


def _counts_years(head: pl.DataFrame, time: str) -> bool:
    """Whether it is the year of a series whose month, quarter or week is in another column."""
    if " ".join(words_of(time)) not in _YEARS or len(head) < LEAST_MOMENTS:
        return False
    parts = (name for name in head.columns if " ".join(words_of(name)) in _PARTS_OF_A_YEAR)
    return head[time].n_unique() >= _LEAST_YEARS and any(
        _distinct(head, [time, part]) == len(head) for part in parts
    )


def _holds_levels(head: pl.DataFrame | None, cluster: str) -> bool:
    """Whether some category has each of its levels in just one cluster."""
    if head is None:
        return False
    others = (name for name in head.columns if name != cluster)
    return any(_distinct(head, [cluster, name]) == head[name].n_unique() for name in others)


def _distinct(head: pl.DataFrame, names: list[str]) -> int:
    return pl.DataFrame({str(at): head[name] for at, name in enumerate(names)}).n_unique()
