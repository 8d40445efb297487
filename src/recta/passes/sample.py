"""A seeded sample of a table's rows, for checks and charts. A small table is its own sample.

Rows are taken in runs, so that neighbours can still be compared, and each column's extreme rows
are kept as well.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from recta.data.source import unnamed
from recta.design.design import Design
from recta.design.labels import without_interning
from recta.design.matrix import shifted
from recta.passes.rows import Rows
from recta.passes.splits import scrambled
from recta.structs import struct

RUN = 16
SAMPLED_ROWS = 20_000
#: Extreme rows are kept for the target and this many of the first terms.
WATCHED_TERMS = 50
_ALL = 2**64 - 1
_SEARCHED = 20_000  #: values at a time
_OPTIONAL = "weights", "test", "fold"


def sample_limit(columns: int) -> int:
    """How many rows are checked in full. Wider models get fewer, so that checks stay quick."""
    return min(max(2_000_000 // columns, 4_000), 100_000) // RUN * RUN


@struct
class Sample:
    rows: Rows
    #: False for a row that is here only because it is extreme, and so must not count in averages.
    typical: np.ndarray
    complete: bool


@struct
class _Piece:
    """Some rows of the reservoir, where they came from, and what else is known of each."""

    frame: pl.DataFrame
    origin: pl.DataFrame
    known: dict[str, np.ndarray]

    @staticmethod
    def joined(pieces: Sequence[_Piece]) -> _Piece:
        if len(pieces) == 1:
            return pieces[0]
        return _Piece(
            pl.concat((piece.frame for piece in pieces), how="vertical_relaxed", rechunk=True),
            pl.concat((piece.origin for piece in pieces), how="vertical_relaxed", rechunk=True),
            {name: np.concatenate([p.known[name] for p in pieces]) for name in pieces[0].known},
        )

    def where(self, kept: np.ndarray) -> _Piece:
        known = {name: values[kept] for name, values in self.known.items()}
        return _Piece(self.frame.filter(kept), self.origin.filter(kept), known)


@struct
class Reservoir:
    """The runs with the smallest keys so far, and rows that were extreme when they came."""

    limit: int
    seed: int
    seen: int = 0
    threshold: int = _ALL
    pieces: tuple[_Piece, ...] = ()

    def expecting(self, rows: int) -> Reservoir:
        """The same reservoir for a table of known length, whose parts keep only their share."""
        share = 1.5 * self._room(rows) / max(rows, 1)
        return replace(self, threshold=int(_ALL * share)) if share < 1 else self

    def adding(self, rows: Rows, extreme: np.ndarray) -> Reservoir:
        first = int(rows.position[0])
        runs = np.arange(first // RUN, (first + len(rows) - 1) // RUN + 1)
        keys = scrambled(runs, self.seed)
        threshold = min(self.threshold, self._cut(keys, self.seen + len(rows)))
        seen, is_extreme = len(rows), np.zeros(len(rows), bool)
        is_extreme[extreme] = True
        # Either way the rows are copied, so that the caller's arrays may change afterwards.
        if threshold == _ALL:
            frame = pl.DataFrame(list(map(_copied, rows.frame.get_columns())))
        else:
            taken = (runs[keys <= threshold, None] * RUN - first + np.arange(RUN)).ravel()
            is_taken = is_extreme.copy()
            is_taken[taken[(taken >= 0) & (taken < len(rows))]] = True
            taken = np.flatnonzero(is_taken)
            rows, is_extreme = rows.take(taken), is_extreme[taken]
            frame = rows.frame
        known = {
            "position": rows.position,
            "key": keys[rows.position // RUN - runs[0]],
            "extreme": is_extreme,
            **{k: v.copy() for k in _OPTIONAL if (v := getattr(rows, k)) is not None},
        }
        piece = _Piece(without_interning(frame), rows.origin(np.arange(len(rows))), known)
        return self.merge(Reservoir(self.limit, self.seed, seen, threshold, (piece,)))

    def merge(self, other: Reservoir) -> Reservoir:
        threshold = min(self.threshold, other.threshold)
        seen, pieces = self.seen + other.seen, self.pieces + other.pieces
        merged = Reservoir(self.limit, self.seed, seen, threshold, pieces)
        held = sum(len(piece.frame) for piece in pieces)
        crowded = held > 2 * self._room(seen) or len(pieces) > 64
        return merged._pruned() if crowded else merged

    def _room(self, seen: int) -> int:
        return self.limit if seen <= self.limit else min(self.limit, SAMPLED_ROWS)

    def _cut(self, keys: np.ndarray, seen: int) -> int:
        """The largest of distinct keys that there is room for."""
        room = self._room(seen) // RUN
        return int(np.partition(keys, room - 1)[room - 1]) if len(keys) > room else _ALL

    def _pruned(self) -> Reservoir:
        piece = _Piece.joined(self.pieces)
        keys = piece.known["key"]
        of_runs = keys[np.append(True, keys[1:] != keys[:-1])]
        threshold = min(self.threshold, self._cut(of_runs, self.seen))
        if threshold < _ALL:
            piece = piece.where((keys <= threshold) | piece.known["extreme"])
        return replace(self, threshold=threshold, pieces=(piece,))

    def sample(self, design: Design) -> Sample:
        pruned = self._pruned()
        frame, origin, known = vars(pruned.pieces[0]).values()
        weights, test, fold = map(known.get, _OPTIONAL)
        rows = Rows(frame, design, weights, known["position"], test, fold, origin.__getitem__)
        typical = known["key"] <= pruned.threshold
        if not typical.all():
            # Rows that were extreme only for a while depend on the batches, so they go.
            candidates = np.flatnonzero(known["extreme"])
            kept = typical.copy()
            kept[candidates[extreme_rows(rows.take(candidates))]] = True
            rows, typical = rows.take(np.flatnonzero(kept)), typical[kept]
        return Sample(rows, typical, pruned.threshold == _ALL)


def _copied(column: pl.Series) -> pl.Series:
    """polars' own way wakes its threads, which costs a small fit a tenth of its time."""
    if column.dtype == pl.String:
        return column  # text never lies in an array of the caller's
    if isinstance(column.dtype, pl.Float64 | pl.Int64) and not column.has_nulls():
        return pl.Series(column.name, column.to_numpy().copy())
    return unnamed(column).gather(np.arange(len(column))).alias(column.name)


def _first_at(values: np.ndarray, wanted: float) -> int:
    for start in range(0, len(values), _SEARCHED):
        if (equal := values[start : start + _SEARCHED] == wanted)[at := int(equal.argmax())]:
            return start + at
    return int(np.abs(values - wanted).argmin())


def extreme_rows(rows: Rows, ends: np.ndarray | None = None) -> np.ndarray:
    """The first row at each end of the dense columns and the target.

    If they are known, `ends` has the least values and then the greatest; NaN for any not wanted.
    """
    encoded = rows.encoded
    assert encoded.target is not None
    columns = [*encoded.dense.values(), encoded.target]
    found = set()
    for j in {*range(min(WATCHED_TERMS, len(columns))), len(columns) - 1}:
        for end, find in enumerate((np.argmin, np.argmax)):
            if ends is not None and np.isnan(ends[end, j]):
                continue
            values = column if isinstance(column := columns[j], np.ndarray) else shifted(column, 0)
            is_sought = ends is not None and values.dtype == float and len(values) > _SEARCHED
            found.add(_first_at(values, ends[end, j]) if is_sought else find(values))  # type: ignore[index]
    return np.array(sorted(found), int)
