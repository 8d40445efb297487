"""The figures that a fit reports. A figure that is undefined is None."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal


def defined(value: Any) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def squared(value: float) -> float | None:
    """None where the square is too large or too small for float64."""
    return None if 0 < abs(value) < 1e-154 else defined(value * value)


def explained(residual: float, total: float) -> float | None:
    """R² from the norms of the residuals and of the target."""
    return defined(1 - (residual / total) * (residual / total)) if total else None


@dataclass(frozen=True)
class RowReport:
    read: int
    used: int
    dropped: int
    missing: Mapping[str, int] = field(
        default_factory=dict
    )  #: rows dropped for lack of each column
    zero_weight: int = 0
    singletons: int = 0  #: rows dropped as the only one of some absorbed level

    def without_singletons(self, count: int) -> RowReport:
        return replace(self, used=self.used - count, dropped=self.dropped + count, singletons=count)

    def less(self, other: RowReport) -> RowReport:
        """Without as many dropped rows as the other had."""
        dropped = max(self.dropped - other.dropped, 0)
        missing = dict(Counter(self.missing) - Counter(other.missing))
        return RowReport(
            self.used + dropped,
            self.used,
            dropped,
            missing,
            max(self.zero_weight - other.zero_weight, 0),
        )

    def merge(self, other: RowReport) -> RowReport:
        return RowReport(
            self.read + other.read,
            self.used + other.used,
            self.dropped + other.dropped,
            dict(Counter(self.missing) + Counter(other.missing)),
            self.zero_weight + other.zero_weight,
        )


@dataclass(frozen=True)
class TrainScores:
    n: int
    mse: float | None
    rmse: float
    r2: float | None
    adj_r2: float | None
    residual_sd: float | None
    residual_df: float
    r2_centred: bool  #: False without an intercept, when R² compares with predicting 0
    f_statistic: float | None
    f_df: int | None
    f_p_value: float | None
    log_likelihood: float | None
    aic: float | None
    bic: float | None
    within_r2: float | None = None  #: of what the absorbed effects leave of the target


@dataclass(frozen=True)
class TestScores:
    n: int
    mse: float | None
    rmse: float
    mae: float
    r2: float | None
    baseline_rmse: float  #: of predicting the training mean


@dataclass(frozen=True)
class CrossScores:
    """Errors over all held-out rows together; each `_sd` is the spread between folds."""

    folds: int
    mse: float | None
    rmse: float
    r2: float | None
    mse_sd: float | None
    rmse_sd: float | None
    r2_sd: float | None
    baseline_mse: float | None  #: of predicting the mean of the other folds
    baseline_rmse: float
    nested: bool  #: whether a choice of penalty or of terms was made again in each fold
    fold_rmse: list[float]
    #: "random", "clusters" or "time". By time, each fold is scored by a fit on the earlier rows.
    scheme: str = "random"
    by: str | None = None  #: the column of the clusters or of the time
    later_rows: int | None = None  #: by time, how many were scored


@dataclass(frozen=True)
class SearchStep:
    """One change that a search made, and the held-out error after it in the target's own units."""

    code: str
    terms: list[str]
    rmse: float | None


@dataclass(frozen=True)
class SearchReport:
    columns: list[str]  #: those that there were to choose from
    steps: list[SearchStep]
    searched_rows: int
    scored_rows: int


@dataclass(frozen=True)
class OriginalScores:
    """Of a transformed target on held-out rows, in its own units."""

    rmse: float
    baseline_rmse: float


@dataclass(frozen=True)
class TermScores:
    """A term's type II F test, its variance inflation, and its share of the explained variance."""

    term: str
    df: float  #: whole, unless the term has a penalty of its own
    sum_of_squares: float | None
    f_statistic: float | None
    p_value: float | None
    vif: float | None
    vif_per_df: float | None
    share: float | None
    #: By HC3's covariance, where unequal variance was found and the errors are classical.
    robust_p_value: float | None = None


@dataclass(frozen=True)
class PinballScores:
    """Of a quantile's fit on the test rows or, without those, on the folds."""

    loss: float
    baseline_loss: float  #: of that quantile of the training rows' target
    below: float  #: the share of the rows at or below the fit


@dataclass(frozen=True)
class Finding:
    """Something to know before trusting a fit, with the numbers behind it."""

    code: str
    severity: Literal["warning", "note"]
    evidence: Mapping[str, Any]


def warning(code: str, **evidence: Any) -> Finding:
    return Finding(code, "warning", evidence)


def note(code: str, **evidence: Any) -> Finding:
    return Finding(code, "note", evidence)
