"""Taking absorbed effects out of a model's columns: group sums, a solve, and a new summary.

By the theorem of Frisch, Waugh and Lovell, the slopes on the demeaned columns are the model's.
Summing those afresh costs a pass, but an error in the effects then enters the slopes only squared.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from recta.core.summarise import summarise
from recta.core.summary import Summary
from recta.core.threads import core_count
from recta.data.source import unnamed
from recta.design.labels import LevelIndex, plain_labels
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.passes.census import PanelRows
from recta.passes.dataset import Pass
from recta.passes.rows import Rows, rows_at_once
from recta.solvers.absorption.effects import solve_effects
from recta.structs import struct

#: What is left of a column below this share of its norm is the error of the effects themselves.
_ABSORBED = 1e-9


@struct(eq=False)
class WithinColumns:
    """A layout's columns and then the target, less an origin and less any absorbed effects."""

    layout: Layout
    origin: np.ndarray
    indexes: Sequence[LevelIndex] = ()
    effects: Sequence[np.ndarray] = ()  #: for each index, (columns, levels)

    def of(self, rows: Rows) -> np.ndarray:
        """(columns, rows)."""
        encoded, values = rows.encoded, np.empty((len(self.origin), len(rows)))
        assert encoded.target is not None
        matrix = self.layout.matrix(encoded, self.origin[:-1])
        values[:-1] = (matrix.expanded() if matrix.sparse else matrix.dense).T
        values[-1] = shifted(encoded.target, self.origin[-1])
        for index, labels, effects in zip(self.indexes, encoded.labels, self.effects, strict=False):
            codes = index.find(labels).astype(np.intp)
            for column, effect in zip(values, effects, strict=True):
                column -= effect.take(codes)
        return values


@struct(eq=False)
class Demeaned:
    columns: WithinColumns
    summary: Summary  #: of those columns
    nested: list[bool]  #: whether each effect has every level within one cluster
    lone: list[np.ndarray]  #: each effect's levels that are one row, which has a count


def demeaned(
    panel: PanelRows, layout: Layout, raw: Summary, clusters: Sequence[str], threads: int | None
) -> Demeaned:
    """`raw` is the summary of the columns as they are."""
    columns, terms = WithinColumns(layout, raw.mean()), layout.design.absorbed
    named = [any(one.column in clusters for one in term.factors) for term in terms]
    # As fixest does, it looks no further when the clusters are themselves effects.
    own = {term.factors[0].column for term in terms if len(term.factors) == 1}
    doubtful = [] if own >= {*clusters} else [at for at, known in enumerate(named) if not known]
    pairs = [(at, cluster) for at in doubtful for cluster in clusters]
    summing = _Summing(columns, panel.indexes, pairs)
    sums, _ = panel.dataset.run(Pass[_Sums](summing.add, _Sums.merge, summing.pieces))
    assert sums is not None
    spread = raw.spread()
    effects = solve_effects(panel.incidence, sums.columns, spread, threads or core_count())
    columns = replace(columns, indexes=panel.indexes, effects=effects)
    summary = panel.dataset.reduce(partial(_summary, columns, threads))
    assert summary is not None
    noise = _ABSORBED * spread + raw.rounding * raw.spread(centred=False)
    nested = {at for (at, _), (low, high) in sums.clusters.items() if (low == high).all()}
    return Demeaned(
        columns,
        _with_noise(summary, noise),
        [known or at in nested for at, known in enumerate(named)],
        [np.flatnonzero(rows == 1) for rows in sums.rows],
    )


@struct
class _Sums:
    """By level of each effect. They grow in place."""

    columns: list[np.ndarray]
    rows: list[np.ndarray]  #: empty unless rows have counts
    #: For an effect and a way of clustering, the least and the greatest key of a cluster.
    clusters: dict[tuple[int, str], tuple[np.ndarray, np.ndarray]]

    def merge(self, other: _Sums) -> _Sums:
        for mine, theirs in zip(self.columns + self.rows, other.columns + other.rows, strict=True):
            mine += theirs
        for pair, (low, high) in self.clusters.items():
            np.minimum(low, other.clusters[pair][0], out=low)
            np.maximum(high, other.clusters[pair][1], out=high)
        return self


#: Some rows' weighted (columns, rows) values, their codes, and the keys of their clusters.
_Piece = tuple[np.ndarray, list[np.ndarray], dict[str, np.ndarray]]


@struct
class _Summing:
    columns: WithinColumns
    indexes: Sequence[LevelIndex]
    pairs: list[tuple[int, str]]  #: of an effect and a way of clustering that may nest it

    def pieces(self, batch: Rows) -> Iterable[_Piece]:
        """Ready at once, unless a category's columns would make that large."""
        pieces = map(self._piece, batch.in_pieces(width := len(self.columns.origin)))
        return list(pieces) if len(batch) <= rows_at_once(width) else pieces

    def add(self, sums: _Sums | None, pieces: Iterable[_Piece]) -> _Sums:
        sums = sums or self._nothing()
        for values, codes, keys in pieces:
            for at, totals, counted in zip(codes, sums.columns, sums.rows, strict=True):
                for total, column in zip(totals, values, strict=True):
                    np.add.at(total, at, column)
                if len(counted):
                    np.add.at(counted, at, 1.0)
            for (effect, name), (low, high) in sums.clusters.items():
                np.minimum.at(low, codes[effect], keys[name])
                np.maximum.at(high, codes[effect], keys[name])
        return sums

    def _piece(self, rows: Rows) -> _Piece:
        values = self.columns.of(rows)
        if rows.weights is not None:
            values *= rows.weights
        labels = zip(self.indexes, rows.encoded.labels, strict=True)
        codes = [index.find(one).astype(np.intp) for index, one in labels]
        return values, codes, {name: _keys(rows.frame[name]) for name in {n for _, n in self.pairs}}

    def _nothing(self) -> _Sums:
        sizes, far = list(map(len, self.indexes)), np.iinfo(np.int64).max
        return _Sums(
            [np.zeros((len(self.columns.origin), size)) for size in sizes],
            [np.zeros(size * self.columns.layout.design.are_counts) for size in sizes],
            {p: (np.full(sizes[p[0]], far), np.full(sizes[p[0]], -far)) for p in self.pairs},
        )


def _keys(clusters: pl.Series) -> np.ndarray:
    """A number for each label, the same in a batch that has it as a number or as text."""
    if not (labels := unnamed(plain_labels(clusters))).dtype.is_integer():
        labels = labels.cast(pl.String)
        whole = labels.cast(pl.Int64, strict=False)
        hashed = (labels.hash() // 2).cast(pl.Int64)
        labels = whole.zip_with(whole.cast(pl.String).eq_missing(labels), hashed)
    return labels.cast(pl.Int64).to_numpy()


def _summary(columns: WithinColumns, threads: int | None, batch: Rows) -> Summary:
    summary = Summary.empty(width := len(columns.origin))
    for rows in batch.in_pieces(width):
        summary = summary.merge(summarise([columns.of(rows).T], rows.weights, threads=threads))
    return summary


def _with_noise(summary: Summary, noise: np.ndarray) -> Summary:
    """About zero, with each column's `noise` as its rounding. One that is all noise becomes 0."""
    summary = summary.about(np.zeros(summary.width))
    norms = summary.spread(centred=False)
    kept = np.append(True, norms > noise)
    rounding = np.divide(noise, norms, out=np.zeros_like(noise), where=kept[1:])
    products = summary.products.scaled(kept & kept[:, None])
    return replace(summary, products=products, rounding=rounding)
