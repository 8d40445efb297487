"""Attempts: fits of some features to the rows that a search may see, and what they miss."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from recta.fitting.auto.columns import ROOM, ColumnStore, TriedColumns
from recta.fitting.auto.features import Feature
from recta.fitting.auto.limits import Limits, best_limits
from recta.fitting.auto.sampling import Drawn
from recta.fitting.auto.scales import Scale
from recta.solvers.additive import Additive
from recta.solvers.reml import PenaltyBlock
from recta.structs import struct

#: A search needs less from REML than the last fit does.
_TOLERANCE, _TOLERANCE_A_PENALTY = 0.25, 0.02
_JUDGED_ROWS = 10_000
#: A residual is wild beyond so many SDs.
_WILD = 3.0


@struct
class InnerFold:
    """Places among the rows of a search."""

    training: np.ndarray
    held_out: np.ndarray


class Bench:
    """The rows of one search, and the products of the features tried on them.

    Without `folds`, each row is left out alone. `trend` is the curve of a series' `times`.
    """

    def __init__(
        self,
        rows: np.ndarray,
        drawn: Drawn,
        folds: Sequence[InnerFold] = (),
        trend: Feature | None = None,
        times: np.ndarray | None = None,
        on_attempt: Callable[[], None] = lambda: None,
    ) -> None:
        self.rows, self.drawn, self.on_attempt = rows, drawn, on_attempt
        self.folds, self.trend, self._times = folds, trend, times
        self.target, self.repeats = drawn.target[rows], drawn.repeats[rows]
        self.n = float(self.repeats.sum())
        self.weights = drawn.weights[rows] * (self.n / drawn.weights[rows].sum())
        self.roots = np.sqrt(self.weights)
        self.judged: np.ndarray | slice = slice(None, None, 1 + len(rows) // _JUDGED_ROWS)
        if folds:
            self.judged = np.concatenate([one.held_out for one in folds])
        self._attempts: dict[tuple[object, ...], Attempt] = {}
        self._leverages: dict[bytes, np.ndarray] = {}
        self._spans: dict[Feature, np.ndarray] = {}
        self._store, self._products = ColumnStore(rows, self.roots), np.empty((ROOM, ROOM))
        self._products[0, 0] = self.n

    def attempt(self, features: Sequence[Feature], scale: Scale, near: Attempt | None) -> Attempt:
        if (key := (frozenset(features), scale)) not in self._attempts:
            self._attempts[key] = Attempt(self, features, scale, near)
        return self._attempts[key]

    def clear(self) -> None:
        """Its attempts refer to it, so its columns would outlive the search."""
        self._attempts.clear()

    def within(self, rows: np.ndarray, training: np.ndarray) -> np.ndarray:
        """Some sampled rows, with the last training row for each later one: a curve ends flat."""
        assert self._times is not None
        last = training[self._times[training].argmax()]
        return np.where(self._times[rows] > self._times[last], last, rows)

    def places(self, features: Sequence[Feature]) -> np.ndarray:
        """Those of the ones and of the features' columns, whose products are then at hand."""
        store, start = self._store, len(self._store)
        for feature in features:
            if feature not in self._spans:
                self._spans[feature] = np.arange(len(store), len(store) + feature.width)
                store.add(feature)
        if (stop := len(store)) > len(self._products):
            products = np.empty((max(stop, 2 * len(self._products)),) * 2)
            products[:start, :start] = self._products[:start, :start]
            self._products = products
        if stop > start:
            new, old = store.columns.take(slice(start, stop)), store.columns.take(slice(start))
            self._products[start:stop, start:stop] = new.products(new)
            self._products[start:stop, :start] = new.products(old)
            self._products[:start, start:stop] = self._products[start:stop, :start].T
        return np.concatenate([[0], *(self._spans[one] for one in features)]).astype(int)

    def columns(self, places: np.ndarray, rows: slice = slice(None)) -> TriedColumns:
        return self._store.columns.at(rows).take(places)

    def products(self, places: np.ndarray, response: np.ndarray) -> np.ndarray:
        with_response = (self._store.columns @ response)[places]
        return _bordered(self._products[np.ix_(places, places)], with_response, response)

    def leverages(self, attempt: Attempt, rows: slice) -> np.ndarray:
        """Attempts that differ only in their scale share them."""
        key = attempt.places.tobytes() + attempt.fit.posterior.penalties.tobytes()
        if key not in self._leverages:
            columns = self.columns(attempt.places, rows)
            whitened = columns.combined(attempt.fit.root.T.astype(np.float32))
            self._leverages[key] = np.einsum("ij,ij->j", whitened, whitened).astype(float)
        return self._leverages[key]

    def times(self, places: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        spread = np.zeros(len(self._store))
        spread[places] = slopes
        return self._store.columns.combined(spread)


def _bordered(gram: np.ndarray, with_response: np.ndarray, response: np.ndarray) -> np.ndarray:
    """The products of some columns and then the response."""
    products = np.empty((len(gram) + 1,) * 2)
    products[:-1, :-1], products[-1, -1] = gram, response @ response
    products[-1, :-1] = products[:-1, -1] = with_response
    return products


class Attempt:
    """Its penalties begin at those of `near`, an attempt with some of the same features.

    `values` stand in for the target on its scale.
    """

    def __init__(
        self,
        bench: Bench,
        features: Sequence[Feature],
        scale: Scale,
        near: Attempt | None = None,
        is_tuned: bool = True,
        values: np.ndarray | None = None,
    ) -> None:
        self.bench, self.features, self.scale = bench, list(features), scale
        bench.on_attempt()
        self.places = bench.places(features)
        values = scale.apply(bench.target) if values is None else values
        self.centre = float(np.average(values, weights=bench.weights))
        self.unit = float(np.abs(values - self.centre).max()) or 1.0
        self.response = (values - self.centre) / self.unit * bench.roots
        ends = np.cumsum([1, *(one.width for one in features)]).tolist()
        self.spans = {one: range(*ends[at : at + 2]) for at, one in enumerate(features)}
        self.penalised = [one for one in features if one.weights is not None]
        self._blocks = [
            (self.spans[f], PenaltyBlock(None, f.weights))
            for f in features
            if f.weights is not None
        ]
        known = near.penalties if near else {}
        start = [
            known.get(one, np.full(len(b.weights), np.nan))
            for one, (_, b) in zip(self.penalised, self._blocks, strict=True)
        ]
        penalties = np.concatenate([[], *start])
        tolerance = _TOLERANCE + _TOLERANCE_A_PENALTY * len(penalties) if is_tuned else None
        products = bench.products(self.places, self.response)
        self.fit = Additive(products, bench.n, self._blocks, penalties, tolerance)

    @cached_property
    def penalties(self) -> Mapping[Feature, np.ndarray]:
        ends = np.cumsum([len(block.weights) for _, block in self._blocks], dtype=int)
        return dict(zip(self.penalised, np.split(self.fit.posterior.penalties, ends), strict=False))

    @cached_property
    def freedom(self) -> Mapping[Feature, np.ndarray]:
        """What each of a penalised feature's columns spends."""
        parts = np.split(self.fit.posterior.freedom, self.fit.ends[1:])
        return dict(zip(self.penalised, parts, strict=False))

    @cached_property
    def evidence(self) -> float:
        """The log likelihood of the target, in its own units whatever the scale."""
        slope = np.average(self.scale.log_slope(self.bench.target), weights=self.bench.repeats)
        return self.fit.posterior.evidence + self.fit.reduced.df * (slope - np.log(self.unit))

    @cached_property
    def residuals(self) -> np.ndarray:
        """In the response's units, times the roots of the weights."""
        return self.response - self.bench.times(self.places, self.fit.slopes)

    @cached_property
    def held_out_residuals(self) -> np.ndarray:
        """The same for the judged rows, each from a fit without it."""
        judged = self.bench.judged
        if not isinstance(judged, slice):
            return np.concatenate(list(self._by_folds()))
        free = 1 - self.bench.leverages(self, judged)
        # The other rows say nothing of a row that has a coefficient to itself.
        return np.where(
            free > 1e-3, self.residuals[judged] / np.maximum(free, 1e-3), self.response[judged]
        )

    def _by_folds(self) -> Iterator[np.ndarray]:
        bench = self.bench
        columns = bench.columns(self.places)
        for fold in bench.folds:
            own, response = columns.at(fold.training), self.response[fold.training]
            products = _bordered(own.products(own), own @ response, response)
            rows = bench.repeats[fold.training].sum()
            fit = Additive(products, rows, self._blocks, self.fit.posterior.penalties, None)
            heights = self._heights(
                fit.slopes, bench.rows[fold.held_out], bench.rows[fold.training]
            )
            yield self.response[fold.held_out] - heights * bench.roots[fold.held_out]

    @cached_property
    def _held_out_predictions(self) -> np.ndarray:
        judged = self.bench.judged
        heights = (self.response[judged] - self.held_out_residuals) / self.bench.roots[judged]
        return self._mean(heights * self.unit + self.centre)

    @cached_property
    def limits(self) -> Limits:
        """None for a straight line, which is meant to go on, or for a series."""
        bench, terms = self.bench, (one.term for one in self.features)
        if bench.trend or not any(term.is_penalised and term.numbers for term in terms):
            return Limits(self.scale.floor)
        judged = bench.target[bench.judged], bench.weights[bench.judged]
        found = best_limits(
            bench.target, self._held_out_predictions, *judged, bool(self.scale.function)
        )
        return found if found.floor is not None else replace(found, floor=self.scale.floor)

    @cached_property
    def losses(self) -> np.ndarray:
        """Each judged row's weighted squared miss, in the target's own units."""
        bench, judged = self.bench, self.bench.judged
        misses = bench.target[judged] - self.limits(self._held_out_predictions)
        return np.square(misses / self._size) * bench.weights[judged]

    @cached_property
    def loss(self) -> float:
        return float(self.losses.mean())

    @cached_property
    def tamed_residuals(self) -> np.ndarray:
        limit = _WILD * self.residuals.std()
        return np.clip(self.residuals, -limit, limit)

    @cached_property
    def tamed(self) -> np.ndarray:
        """The target on its scale with each wild row drawn in, so that no term is added for one."""
        excess = self.residuals - self.tamed_residuals
        return (self.response - excess) / self.bench.roots * self.unit + self.centre

    def gain_over(self, other: Attempt, trimmed: float = 0.0) -> float:
        """How much less it misses, in standard errors, with a share of the extremes drawn in."""
        gains = other.losses - self.losses
        if trimmed:
            limit = np.quantile(np.abs(gains), 1 - trimmed)
            gains = np.clip(gains, -limit, limit)
        spread = gains.std() + 1e-12 * other.loss + 1e-300
        return float(gains.mean() / spread * np.sqrt(len(gains)))

    def heights(self, rows: np.ndarray) -> np.ndarray:
        """On its own scale, for any of the sampled rows."""
        return self._heights(self.fit.slopes, rows, self.bench.rows) * self.unit + self.centre

    def _heights(self, slopes: np.ndarray, rows: np.ndarray, training: np.ndarray) -> np.ndarray:
        heights = np.full(len(rows), slopes[0])
        for one, span in self.spans.items():
            own = slopes[span.start : span.stop]
            if one.weights is None and not one.term.numbers:  # an unseen level gets the average
                counts = np.bincount(one.entries.places[0, training], minlength=one.width)
                own = np.where(counts, own, np.average(own, weights=counts))
            is_trend = one is self.bench.trend
            heights += one.times(own, self.bench.within(rows, training) if is_trend else rows)
        return heights

    def in_own_units(self, heights: np.ndarray) -> np.ndarray:
        return self.limits(self._mean(heights))

    def _mean(self, heights: np.ndarray) -> np.ndarray:
        return self.scale.mean(heights, self._errors, self.bench.weights)

    @cached_property
    def _errors(self) -> np.ndarray:
        return self.residuals / self.bench.roots * self.unit

    @cached_property
    def _size(self) -> float:
        return float(np.ptp(self.bench.target)) or 1.0
