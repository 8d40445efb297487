"""What a user may ask of a fit, checked before any row is read."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from recta.errors import RectaError

METHODS = ("ols", "ridge", "lasso", "elastic-net", "lars", "lad", "deming")
PENALISED = ("ridge", "lasso", "elastic-net", "lars")
CHOICES = {
    "method": METHODS,
    "select": ("bic", "aic", "cv"),
    "se": ("classical", "hc0", "hc1", "hc2", "hc3"),
    "missing": ("drop", "fill"),
}
#: The methods that each option belongs to.
_APPLIES_TO = {
    "alpha": PENALISED,
    "l1_ratio": ("elastic-net",),
    "quantile": ("lad",),
    "variance_ratio": ("deming",),
    "select": ("ols",),
    "se": ("ols",),
}
DEFAULT_FOLDS = 10
DEFAULT_LATEST_SHARE = 0.2


@dataclass(frozen=True)
class FitOptions:
    """The options of `recta fit`, under the same names. None is "not given"."""

    method: str = "ols"
    alpha: float | None = None
    l1_ratio: float | None = None
    quantile: float | None = None
    variance_ratio: float | None = None
    select: str | None = None
    test_size: float | None = None
    split_by: str | None = None
    seed: int = 0
    folds: int | None = None
    se: str | None = None
    cluster: str | None = None
    level: float = 0.95
    weights: str | None = None
    counts: str | None = None
    missing: str = "drop"

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) is not None:
                self._settle(name, _chosen(name, value, choices))
        if self.quantile is not None and self.method == "ols":
            self._settle("method", "lad")
        if self.se == "classical" and not self.cluster:
            self._settle("se", None)
        for name in ("test_size", "level", "quantile"):
            self._check(name, share)
        self._check("l1_ratio", lambda option, value: _within(option, value, 0, 1))
        self._check("alpha", lambda option, value: _within(option, value, 0, 1e300))
        self._check("variance_ratio", lambda option, value: _within(option, value, 1e-300, 1e300))
        self._check("seed", lambda option, value: whole(option, value, 0, 2**32 - 1))
        self._check("folds", lambda option, value: whole(option, value, 0, 2**62))
        self._check_combinations()

    @property
    def is_plain(self) -> bool:
        """Whether this is least squares on a formula fixed in advance, so that its tests hold."""
        return self.method == "ols" and not self.select

    @property
    def is_tuned(self) -> bool:
        """Whether cross-validation chooses something."""
        chooses_alpha = self.method in PENALISED and self.alpha is None
        return chooses_alpha or self.select == "cv"

    @property
    def is_robust(self) -> bool:
        return self.is_plain and bool(self.se or self.cluster)

    @property
    def is_off_centre(self) -> bool:
        """Whether it fits a quantile other than the median, which RMSE cannot judge."""
        return self.quantile not in (None, 0.5)

    @property
    def row_weights(self) -> str | None:
        return self.weights or self.counts

    def _settle(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _check(self, name: str, check: Callable[[str, Any], float]) -> None:
        if (value := getattr(self, name)) is not None:
            self._settle(name, check(flag(name), value))

    def _check_combinations(self) -> None:
        if self.folds == 1:
            raise RectaError("--folds needs at least 2 folds, or 0 for no cross-validation.")
        for name, methods in _APPLIES_TO.items():
            if getattr(self, name) is not None and self.method not in methods:
                raise RectaError(
                    "{option} does not apply to --method {method}. It belongs to {methods}.",
                    option=flag(name),
                    method=self.method,
                    methods=methods,
                )
        if self.weights and self.counts:
            raise incompatible("--weights", "--counts")
        if self.select and self.se:
            raise incompatible("--select", "--se")
        if self.cluster and self.se not in (None, "hc1"):
            raise incompatible("--cluster", f"--se {self.se}")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def incompatible(first: str, second: str) -> RectaError:
    return RectaError("{first} cannot be used with {second}. Drop one.", first=first, second=second)


def share(option: str, value: Any) -> float:
    if not (isinstance(value, Real) and 0 < float(value) < 1):
        raise RectaError(
            "{option} must be a share between 0 and 1, not {value}.", option=option, value=value
        )
    return float(value)


def whole(option: str, value: Any, low: int, high: int) -> int:
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        raise RectaError(
            "{option} must be a whole number from {low:,} to {high:,}, not {value}.",
            option=option,
            low=low,
            high=high,
            value=value,
        )
    return int(value)


def _within(option: str, value: Any, low: float, high: float) -> float:
    if not (isinstance(value, Real) and math.isfinite(value) and low <= float(value) <= high):
        raise RectaError(
            "{option} must be a number from {low:g} to {high:g}, not {value}.",
            option=option,
            low=low,
            high=high,
            value=value,
        )
    return float(value)


def _chosen(name: str, value: object, choices: tuple[str, ...]) -> str:
    spelled = str(value).lower().replace("_", "-")
    if spelled not in choices:
        raise RectaError(
            "{option} cannot be {value!r}. The choices are {choices}.",
            option=flag(name),
            value=value,
            choices=choices,
        )
    return spelled
