"""The pairs and codes that may explain what an attempt has left."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from recta.design.transforms.smooth import usual_knots
from recta.fitting.auto.attempts import Attempt, Bench
from recta.fitting.auto.candidates import Candidate
from recta.fitting.auto.features import Feature, Features
from recta.fitting.auto.pruning import STRENGTHS, lone_support
from recta.structs import struct

#: Limits on the columns of one pair, of all the sides together, and of a code that is a side.
WIDEST_PAIR, _ALL_SIDES, _WIDEST_CODE = 420, 700, 32
_ROWS_A_CELL, _ANY_SURFACE = 10, 100
_SCREENED_ROWS = 12_000
#: A code has to beat the curve of the same column by this factor.
_CODE_HANDICAP = 1.3
_ALIKE = 0.9


@struct
class Addition:
    """A pair, or a code alone."""

    source: str
    parents: tuple[Candidate, ...]  #: which the model must have as well
    support: float


@struct
class _Side:
    candidate: Candidate
    feature: Feature

    @property
    def is_code(self) -> bool:
        return self.feature.source == self.candidate.as_code

    @property
    def is_curve(self) -> bool:
        return self.candidate.is_curve and not self.is_code


class PairScreen:
    """A pair's columns are the products of its two sides'.

    They are scored by their marginal likelihood as if they were orthogonal, which takes two matrix
    products for all the pairs at once. `candidates` come with the strongest first.
    """

    def __init__(self, features: Features, candidates: Sequence[Candidate], bench: Bench) -> None:
        self._features, self._candidates, self._bench = features, candidates, bench
        self._sides = list(self._sides_within_limit())
        self.count = len(self._sides) * (len(self._sides) + 1) // 2 + 1
        if not self._sides:
            return
        self._rows = slice(None, None, 1 + len(bench.rows) // _SCREENED_ROWS)
        shapes = [_shapes(side.feature, bench.rows[self._rows]) for side in self._sides]
        widths = [one.shape[1] for one in shapes]
        self._starts, self._columns = np.cumsum([0, *widths[:-1]]), np.hstack(shapes)
        self._roots = bench.roots[self._rows].astype(np.float32)
        squares = np.square(self._columns) * self._roots[:, None]
        sizes = squares.T @ squares
        typical = np.maximum(self._summed(sizes) / np.maximum(self._summed(sizes > 0), 1), 1e-20)
        self._typical = typical.repeat(widths, 0).repeat(widths, 1)
        self._spreads = [1 + strength * sizes / self._typical for strength in STRENGTHS]
        self._costs = [self._summed(np.log(spread)) for spread in self._spreads]

    def additions(self, attempt: Attempt, least: float) -> list[Addition]:
        """Those with at least that log Bayes factor, the best first."""
        residuals = attempt.tamed_residuals / (attempt.residuals.std() or 1.0)
        found = [*self._codes(residuals), *self._pairs(residuals, least)]
        return sorted((one for one in found if one.support >= least), key=lambda a: -a.support)

    def are_alike(self, one: Addition, other: Addition) -> bool:
        """Whether two pairs are of the same columns, or of columns that move together."""
        return len(one.parents) == len(other.parents) == 2 and any(
            all(map(self._move_together, one.parents, other.parents[::step])) for step in (1, -1)
        )

    def _move_together(self, one: Candidate, other: Candidate) -> bool:
        if one is other or not (one.is_curve and other.is_curve):
            return one is other
        # The knots are at quantiles, so a row's place among them is its rank.
        a, b = (self._features[c.flexible].entries for c in (one, other))
        ranks = [(side.places * side.values).sum(axis=0)[:2000] for side in (a, b)]
        with np.errstate(all="ignore"):
            return bool(abs(np.corrcoef(ranks)[0, 1]) > _ALIKE)

    def _sides_within_limit(self) -> Iterator[_Side]:
        room, knots = _ALL_SIDES, min(usual_knots(self._features.rows, 2), 7)
        for one in self._candidates:
            sources = [f"s({one.rigid}, k={knots})" if one.is_curve else one.flexible]
            if one.as_code and self._features[one.as_code].width <= _WIDEST_CODE:
                sources.append(one.as_code)
            for feature in map(self._features.__getitem__, sources):
                if 0 < feature.width <= min(room, WIDEST_PAIR / 2):
                    room -= feature.width
                    yield _Side(one, feature)

    def _pairs(self, residuals: np.ndarray, least: float) -> Iterator[Addition]:
        if not self._sides:
            return
        # A pair with nearly as many cells as rows is slow to fit, and hard to read.
        widest = np.clip(len(self._bench.rows) / _ROWS_A_CELL, _ANY_SURFACE, WIDEST_PAIR)
        weighted = residuals[self._rows].astype(np.float32) * self._roots
        scores = np.square((self._columns.T * weighted) @ self._columns) / self._typical
        by_strength = zip(STRENGTHS, self._spreads, self._costs, strict=True)
        support = np.max([k * self._summed(scores / s) - cost for k, s, cost in by_strength], 0) / 2
        support *= self._rows.step
        for i, j in zip(*np.nonzero(np.triu(support, 1) >= least), strict=True):
            a, b = sorted((self._sides[i], self._sides[j]), key=self._order)
            is_same = (
                a.candidate.column == b.candidate.column
                and a.candidate.is_curve | b.candidate.is_curve
            )
            if is_same or a.feature.width * b.feature.width > widest:
                continue
            source = f"{a.feature.source}:{b.feature.source}"
            if b.is_curve:
                source = f"s({a.candidate.rigid}, {b.candidate.rigid})"
            handicap = _CODE_HANDICAP ** (a.is_code + b.is_code)
            yield Addition(source, (a.candidate, b.candidate), float(support[i, j]) / handicap)

    def _order(self, side: _Side) -> tuple[bool, int]:
        """Curves come first, and otherwise the table's order holds."""
        return not side.is_curve, self._features.design.columns.index(side.candidate.column)

    def _codes(self, residuals: np.ndarray) -> Iterator[Addition]:
        for source in filter(None, (one.as_code for one in self._candidates)):
            yield Addition(source, (), lone_support(self._features[source], self._bench, residuals))

    def _summed(self, matrix: np.ndarray) -> np.ndarray:
        by_row = np.add.reduceat(matrix, self._starts, axis=0, dtype=np.float32)
        return np.add.reduceat(by_row, self._starts, axis=1)


def _shapes(feature: Feature, rows: np.ndarray) -> np.ndarray:
    """A side's columns, with the rougher shapes of a curve made smaller."""
    assert feature.weights is not None
    return (feature.columns(rows) / np.sqrt(1 + 3 * feature.weights[1:].sum(axis=0))).astype(
        np.float32
    )
