"""What a user may ask of a fit, checked before any row is read."""

from __future__ import annotations

from dataclasses import dataclass

from recta.errors import RectaError
from recta.messages import Message
from recta.options import (
    COLUMN,
    NAME,
    Options,
    flag,
    incompatible,
    number,
    one_of,
    option,
    share,
    whole,
    within,
)

METHODS = ("ols", "ridge", "lasso", "elastic-net", "lars", "lad", "deming")
PENALISED = ("ridge", "lasso", "elastic-net", "lars")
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


_VALIDATION, _METHOD = Message("validation"), Message("method")
_INFERENCE, _ROWS = Message("inference"), Message("rows")


@dataclass(frozen=True)
class FitOptions(Options):
    """The options of `recta fit`, under the same names."""

    folds: int | None = option(
        Message("folds of cross-validation (default 10; 0 for none)"),
        "K",
        group=_VALIDATION,
        parse=int,
        check=whole(0, 2**62),
    )
    test_size: float | None = option(
        Message("hold this share of the rows out for testing"),
        "0.3",
        group=_VALIDATION,
        parse=number,
        check=share,
    )
    split_by: str | None = option(
        Message("hold out the latest rows by this date or number"),
        COLUMN,
        group=_VALIDATION,
        column=("number", "date"),
    )
    seed: int = option(
        Message("for the folds and the test rows (default 0)"),
        "N",
        default=0,
        group=_VALIDATION,
        parse=int,
        check=whole(0, 2**32 - 1),
    )
    method: str = option(
        Message("ols (default), ridge, lasso, elastic-net, lars, lad or deming"),
        NAME,
        default="ols",
        group=_METHOD,
        check=one_of(*METHODS),
        must_match=True,
    )
    alpha: float | None = option(
        Message("the penalty (default: by cross-validation)"),
        "A",
        group=_METHOD,
        parse=number,
        check=within(0, 1e300),
        must_match=True,
    )
    l1_ratio: float | None = option(
        Message("the lasso's share of an elastic net (default 0.5)"),
        "R",
        group=_METHOD,
        parse=number,
        check=within(0, 1),
        must_match=True,
    )
    quantile: float | None = option(
        Message("with lad, fit this quantile (default 0.5)"),
        "Q",
        group=_METHOD,
        parse=number,
        check=share,
    )
    variance_ratio: float | None = option(
        Message("with deming, the variance of y's error over that of x's (default 1)"),
        "D",
        group=_METHOD,
        parse=number,
        check=within(1e-300, 1e300),
        must_match=True,
    )
    select: str | None = option(
        Message("keep the best subset of the terms"),
        "bic|aic|cv",
        group=_METHOD,
        check=one_of("bic", "aic", "cv"),
        must_match=True,
    )
    se: str | None = option(
        Message("standard errors: classical (default), hc0, hc1, hc2 or hc3"),
        NAME,
        group=_INFERENCE,
        check=one_of("classical", "hc0", "hc1", "hc2", "hc3"),
    )
    cluster: str | None = option(
        Message("cluster-robust errors, and folds that keep clusters whole"),
        COLUMN,
        group=_INFERENCE,
        column=(),
    )
    level: float = option(
        Message("the level of the intervals"),
        "0.95",
        default=0.95,
        group=_INFERENCE,
        parse=number,
        check=share,
    )
    weights: str | None = option(
        Message("each row's precision"), COLUMN, group=_ROWS, column=("number",), must_match=True
    )
    counts: str | None = option(
        Message("how many times each row was observed"),
        COLUMN,
        group=_ROWS,
        column=("number",),
        must_match=True,
    )
    missing: str = option(
        Message("drop rows with a missing value (default), or fill it"),
        "drop|fill",
        default="drop",
        group=_ROWS,
        check=one_of("drop", "fill"),
        must_match=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.quantile is not None and self.method == "ols":
            self._settle("method", "lad")
        if self.se == "classical" and not self.cluster:
            self._settle("se", None)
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
