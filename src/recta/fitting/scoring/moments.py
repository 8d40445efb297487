"""Means that merge, and the test of whether two of them differ."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from recta.core.distributions import f_tail, t_tail
from recta.structs import struct


def _asinh_of_size(values: np.ndarray) -> np.ndarray:
    """Without AVX-512, NumPy's own takes five times as long."""
    return np.log(np.abs(values) + np.sqrt(np.square(values) + 1))


#: What is averaged, from values in units of their spread. asinh is straight near zero and grows
#: as a logarithm, so that one wild row cannot decide a test.
MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": lambda values: values,
    "square": np.square,
    "tamed": lambda values: np.copysign(_asinh_of_size(values), values),
    "size": _asinh_of_size,
}
_FARTHEST = 1e70


@struct
class ColumnMoments:
    n: float = 0.0
    mean: float = 0.0
    variance: float = 0.0

    @staticmethod
    def of(values: np.ndarray, counts: np.ndarray | None = None) -> ColumnMoments:
        if not len(values):
            return ColumnMoments()
        n = len(values) if counts is None else float(counts.sum())
        mean = float(values.sum() if counts is None else values @ counts) / n
        gaps = values - mean
        return ColumnMoments(n, mean, float(gaps @ (gaps if counts is None else gaps * counts)) / n)

    def merge(self, other: ColumnMoments) -> ColumnMoments:
        if not (n := self.n + other.n):
            return self
        share, gap = other.n / n, other.mean - self.mean
        variance = (1 - share) * (self.variance + share * gap * gap) + share * other.variance
        return ColumnMoments(n, self.mean + share * gap, variance)

    @property
    def sd(self) -> float:
        return math.sqrt(self.variance)

    @property
    def rms(self) -> float:
        return math.hypot(self.mean, self.sd)

    def worth(self, rows_for_one: float) -> ColumnMoments:
        """With fewer rows, where so many of them tell as much as one independent row."""
        return replace(self, n=max(self.n / rows_for_one, min(self.n, 1.0)))


@struct
class Distribution:
    """Some values less `centre` and over `scale`, known by the moments of a few measures."""

    centre: float
    scale: float
    moments: Mapping[str, ColumnMoments]
    #: How many rows tell as much as one independent row, in a series or in clusters.
    design_effect: float = 1.0

    def standardised(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.clip((values - self.centre) / self.scale, -_FARTHEST, _FARTHEST)

    def measuring(
        self, values: np.ndarray, counts: np.ndarray | None, measures: Iterable[str] | None = None
    ) -> Distribution:
        """Other values in the same units. Those that are not finite are left out."""
        if not (known := np.isfinite(values)).all():
            values, counts = values[known], None if counts is None else counts[known]
        values = self.standardised(values)
        moments = {
            name: ColumnMoments.of(MEASURES[name](values), counts)
            for name in measures or self.moments
        }
        return replace(self, moments=moments)

    def merge(self, other: Distribution) -> Distribution:
        moments = {name: mine.merge(other.moments[name]) for name, mine in self.moments.items()}
        return replace(self, moments=moments)

    @property
    def n(self) -> float:
        return self.moments["plain"].n

    @property
    def mean(self) -> float:
        return self.centre + self.scale * self.moments["plain"].mean

    @property
    def sd(self) -> float:
        return self.scale * self.moments["plain"].sd

    def chance(self, new: Distribution, measure: str, repeats: float) -> float:
        """That of so large a gap in a measure, if nothing changed. A new row has `repeats`."""
        if measure not in self.moments:
            return 1.0
        later = new.moments[measure].worth(self.design_effect * repeats)
        return chance_of_gap(self.moments[measure], later, math.sqrt(self.design_effect))


def chance_of_gap(old: ColumnMoments, new: ColumnMoments, more_df: float) -> float:
    """A two-sided t test. Each side has the larger of its own variance and the pooled one.

    Pooling protects against a small sample that missed a long tail, and a sample's own variance
    against one that happened to draw from it. Dependent rows tell more of a variance than of a
    mean, by the factor `more_df`.
    """
    if min(old.n, new.n) < 1 or (df := old.n + new.n - 2) < 1:
        return 1.0
    df *= more_df
    pooled = (old.n * old.variance + new.n * new.variance) / (old.n + new.n) * (df + 2) / df
    variance = sum(
        max(pooled / one.n, one.variance / max(one.n - 1 / more_df, 1)) for one in (old, new)
    )
    if not variance:
        return float(old.mean == new.mean)
    return float(t_tail((new.mean - old.mean) / math.sqrt(variance), df))


def chance_of_as_many(hits: float, n: float, share: float) -> float:
    """The binomial law's upper tail."""
    if hits <= 0 or share >= 1:
        return 1.0
    others = n - hits + 1
    return float(f_tail(hits * (1 - share) / (others * share), 2 * others, 2 * hits))


def most_likely_share(share: float, n: float) -> float:
    """The largest that a share may really be, when `n` rows showed this one."""
    return share + 3 * math.sqrt(share * (1 - share) / n) + 3 / n
