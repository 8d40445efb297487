"""A seeded sample of a table's rows, for checks and charts. A small table is its own sample.

Rows are taken in runs, so that neighbours can still be compared, and each column's extreme rows
are kept as well.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from recta.design.design import Design
from recta.design.matrix import shifted
from recta.passes.rows import Rows
from recta.passes.splits import scrambled

RUN = 16
SAMPLED_ROWS = 20_000
#: Extreme rows are kept for the target and this many of the first terms.
WATCHED_TERMS = 50
_ALL = 2**64 - 1


def sample_limit(columns: int) -> int:
    """How many rows are checked in full. Wider models get fewer, so that checks stay quick."""
    return int(np.clip(2_000_000 // columns, 4_000, 100_000)) // RUN * RUN


@dataclass(frozen=True)
class Sample:
    rows: Rows
    #: False for a row that is here only because it is extreme, and so must not count in averages.
    typical: np.ndarray
    complete: bool


@dataclass(frozen=True)
class Reservoir:
    """The runs with the smallest keys so far, and rows that were extreme when they came."""

    limit: int
    seed: int
    seen: int = 0
    threshold: int = _ALL
    #: The rows, and what is known of them.
    pieces: tuple[tuple[pl.DataFrame, pl.DataFrame], ...] = ()

    def expecting(self, rows: int) -> Reservoir:
        """The same reservoir for a table of known length, whose parts keep only their share."""
        share = 1.5 * self._room(rows) / max(rows, 1)
        return replace(self, threshold=int(_ALL * share)) if share < 1 else self

    def adding(self, rows: Rows, extreme: np.ndarray) -> Reservoir:
        first = int(rows.position[0])
        runs = np.arange(first // RUN, (first + len(rows) - 1) // RUN + 1)
        keys = scrambled(runs, self.seed)
        fresh = Reservoir(self.limit, self.seed, len(rows))
        threshold = min(self.threshold, self._cut(keys, self.seen + fresh.seen))
        taken = (runs[keys <= threshold, None] * RUN - first + np.arange(RUN)).ravel()
        taken = taken[(taken >= 0) & (taken < len(rows))]
        if len(taken) < len(rows) and len(extreme):
            taken = np.union1d(taken, extreme)
        rows = rows.take(taken)  # a copy, so that the caller's arrays may change afterwards
        known = {
            "position": rows.position,
            "key": keys[rows.position // RUN - runs[0]],
            "extreme": np.isin(taken, extreme),
            **{k: v for k in ("weights", "test", "fold") if (v := getattr(rows, k)) is not None},
        }
        piece = rows.frame, rows.origin(np.arange(len(rows))).hstack(pl.DataFrame(known))
        return self.merge(replace(fresh, threshold=threshold, pieces=(piece,)))

    def merge(self, other: Reservoir) -> Reservoir:
        threshold = min(self.threshold, other.threshold)
        seen, pieces = self.seen + other.seen, self.pieces + other.pieces
        merged = Reservoir(self.limit, self.seed, seen, threshold, pieces)
        held = sum(len(frame) for frame, _ in pieces)
        crowded = held > 2 * self._room(seen) or len(pieces) > 64
        return merged._pruned() if crowded else merged

    def _room(self, seen: int) -> int:
        return self.limit if seen <= self.limit else min(self.limit, SAMPLED_ROWS)

    def _cut(self, keys: np.ndarray, seen: int) -> int:
        """The largest of distinct keys that there is room for."""
        room = self._room(seen) // RUN
        return int(np.partition(keys, room - 1)[room - 1]) if len(keys) > room else _ALL

    def _pruned(self) -> Reservoir:
        frame, known = (
            pl.concat(p, how="vertical_relaxed") for p in zip(*self.pieces, strict=True)
        )
        keys = known["key"].to_numpy()
        of_runs = keys[np.r_[True, keys[1:] != keys[:-1]]]
        threshold = min(self.threshold, self._cut(of_runs, self.seen))
        if threshold < _ALL:
            kept = (keys <= threshold) | known["extreme"].to_numpy()
            frame, known = frame.filter(kept), known.filter(kept)
        return replace(self, threshold=threshold, pieces=((frame.rechunk(), known.rechunk()),))

    def sample(self, design: Design) -> Sample:
        pruned = self._pruned()
        frame, known = pruned.pieces[0]
        weights, test, fold = (
            known[name].to_numpy() if name in known else None
            for name in ("weights", "test", "fold")
        )
        origin = known["row", "file"].__getitem__
        rows = Rows(frame, design, weights, known["position"].to_numpy(), test, fold, origin)
        typical = known["key"].to_numpy() <= pruned.threshold
        if not typical.all():
            # Rows that were extreme only for a while depend on the batches, so they go.
            candidates = np.flatnonzero(known["extreme"].to_numpy())
            kept = typical.copy()
            kept[candidates[extreme_rows(rows.take(candidates))]] = True
            rows, typical = rows.take(np.flatnonzero(kept)), typical[kept]
        return Sample(rows, typical, pruned.threshold == _ALL)


def extreme_rows(rows: Rows, among: np.ndarray | None = None) -> np.ndarray:
    """The first row at each end of the dense columns and the target, or of those `among`."""
    encoded = rows.encoded
    assert encoded.target is not None
    columns = [*encoded.dense.values(), encoded.target]
    found = set()
    for j in {*range(min(WATCHED_TERMS, len(columns))), len(columns) - 1}:
        if among is None or among[j]:
            values = columns[j] if isinstance(columns[j], np.ndarray) else shifted(columns[j], 0.0)
            found |= {values.argmin(), values.argmax()}  # type: ignore[union-attr]
    return np.array(sorted(found), int)
