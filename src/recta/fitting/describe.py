"""A table before any model: what each column holds, and how the numeric ones move together."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from recta.core.pairs import Pair
from recta.core.summarise import summarise
from recta.core.summary import MAX_COLUMNS, Summary
from recta.data.source import Kind, Source, unnamed
from recta.design.arithmetic import numbers
from recta.design.levels import level_codes
from recta.design.matrix import shifted
from recta.design.terms import find_column, too_wide
from recta.errors import RectaError
from recta.messages import Message
from recta.model.results import defined
from recta.passes.dataset import on_progress

#: A column of text with more distinct values than this is not counted further.
COUNTED_LEVELS = 10_000


@dataclass(frozen=True)
class ColumnSummary:
    """A date's figures are in days since 1970-01-01."""

    name: str
    type: Kind
    missing: int | None = None
    infinite: int = 0
    mean: float | None = None
    sd: float | None = None
    min: float | None = None
    max: float | None = None
    levels: int | None = None  #: of text or booleans, unless there are too many to count
    commonest: str | None = None
    problem: Message | None = None  #: why the column cannot be read as it is


@dataclass(frozen=True)
class Described:
    name: str
    about: Message | None
    notes: list[Message]
    rows: int
    columns: list[ColumnSummary]
    numeric: list[str]
    correlations: (
        np.ndarray
    )  #: among `numeric`, each from the rows that have both; NaN if undefined
    target: str | None
    removed: int = 0  #: by --where

    @property
    def ranking(self) -> list[tuple[str, float]]:
        """The other columns by the size of their correlation with the target."""
        if self.target is None:
            return []
        row = self.correlations[self.numeric.index(self.target)].tolist()
        pairs = zip(self.numeric, row, strict=True)
        found = [(name, r) for name, r in pairs if name != self.target and not math.isnan(r)]
        return sorted(found, key=lambda pair: -abs(pair[1]))


def describe_table(source: Source, target: str | None = None) -> Described:
    target = target and find_column(target, source.formats)
    problems = dict(source.unreadable())
    if target in problems:
        raise problems[target]
    kinds = {name: format.kind for name, format in source.formats.items()}
    numeric = [name for name, kind in kinds.items() if kind != "text" and name not in problems]
    if target and target not in numeric:
        raise RectaError(
            "Column {column!r} holds text, and a number is needed here.", column=target
        )
    if len(numeric) > MAX_COLUMNS:
        raise too_wide()
    totals = {name: _Totals() for name in kinds if name not in problems}
    together, rows = _Pairwise(len(numeric)), 0
    for batch in source.batches(list(totals)):
        for name, total in totals.items():
            total.add(batch.frame[name])
        if numeric and batch.frame.height:
            together.add([numbers(batch.frame[name]) for name in numeric])
        on_progress.get()(rows := rows + batch.frame.height, source.estimated_rows())
    columns = [
        totals[name].summary(name, kind)
        if name in totals
        else ColumnSummary(name, kind, problem=problems[name].message)
        for name, kind in kinds.items()
    ]
    return Described(
        source.name,
        source.description,
        source.notes(),
        rows,
        columns,
        numeric,
        together.correlations(),
        target,
        source.removed_rows,
    )


class _Totals:
    def __init__(self) -> None:
        self.missing = self.infinite = 0
        self.values = Summary.empty(1)
        self.levels: Counter[str] | None = Counter()

    def add(self, column: pl.Series) -> None:
        column = unnamed(column)
        if column.dtype in (pl.String, pl.Boolean) and self.levels is not None:
            codes, names = level_codes(column.drop_nulls())
            self.levels.update(dict(zip(names, np.bincount(codes).tolist(), strict=True)))
            self.levels = self.levels if len(self.levels) <= COUNTED_LEVELS else None
        if column.dtype == pl.String:
            self.missing += column.null_count()
            return
        values = numbers(column.drop_nulls())
        finite, infinite = np.isfinite(values), int(np.isinf(values).sum())
        self.infinite += infinite
        self.missing += len(column) - int(finite.sum()) - infinite
        self.values = self.values.merge(summarise([values[finite]], threads=1))

    def summary(self, name: str, kind: Kind) -> ColumnSummary:
        values, count = self.values, int(self.values.count)
        return ColumnSummary(
            name,
            kind,
            self.missing,
            self.infinite,
            mean=defined(values.mean()[0]) if count else None,
            sd=defined(values.spread()[0] / math.sqrt(count - 1)) if count > 1 else None,
            min=defined(values.minimum[0]),
            max=defined(values.maximum[0]),
            levels=len(self.levels) if self.levels else None,
            commonest=self.levels.most_common(1)[0][0] if self.levels else None,
        )


class _Pairwise:
    """For each two columns, the sums over the rows that have both."""

    def __init__(self, width: int) -> None:
        self.centre, self.unit = np.full(width, np.nan), np.zeros(width)
        self.count, self.sums, self.squares, self.products = np.zeros((4, width, width))

    def add(self, columns: list[np.ndarray]) -> None:
        values = np.array([self._centred(j, column) for j, column in enumerate(columns)])
        present = np.isfinite(values)
        values[~present] = 0.0
        # Everything is kept in units of the largest deviation so far, so that no square overflows.
        unit = np.maximum(self.unit, np.abs(values).max(axis=1))
        change = np.divide(self.unit, unit, np.zeros(len(unit)), where=unit > 0)[:, None]
        self.unit, values = unit, values / np.where(unit > 0, unit, 1.0)[:, None]
        both = np.ones((values.shape[1], 1)) if present.all() else present.T.astype(float)
        self.count += both.T @ both
        self.sums = self.sums * change + values @ both
        self.squares = self.squares * change**2 + np.square(values) @ both
        self.products = self.products * change * change.T + values @ values.T

    def _centred(self, j: int, column: np.ndarray) -> np.ndarray:
        if np.isnan(self.centre[j]) and len(finite := column[np.isfinite(column)]):
            self.centre[j] = np.quantile(Pair.of(finite).high, 0.5, method="lower")
        return shifted(column, self.centre[j])

    def correlations(self) -> np.ndarray:
        with np.errstate(invalid="ignore", divide="ignore"):
            scatter = self.squares - self.sums**2 / self.count
            scatter[scatter <= 1e-13 * self.squares] = np.nan
            cross = self.products - self.sums * self.sums.T / self.count
            r = np.clip(cross / np.sqrt(scatter * scatter.T), -1.0, 1.0)
        np.fill_diagonal(r, r.diagonal().round())
        return r
