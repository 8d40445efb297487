"""What a user may ask of a fit, checked before any row is read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, Self

from recta.errors import RectaError
from recta.estimators.base import METHOD, Estimator
from recta.estimators.registry import ESTIMATORS
from recta.messages import Message
from recta.options import (
    COLUMN,
    NAME,
    Option,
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
from recta.structs import struct
from recta.vcov.registry import VCOVS, vcov_type

if TYPE_CHECKING:
    from recta.vcov.base import Vcov

_VALIDATION, _INFERENCE, _ROWS = Message("validation"), Message("inference"), Message("rows")
_QUESTIONS = Message("questions")
MOST_CLUSTER_COLUMNS = 3
_DEFAULT = next(iter(ESTIMATORS.values()))
_ERRORS = ("classical", *(kind for kind in VCOVS if kind != "cluster"))
_METHOD = Option(
    Message("one of {names} (default: the first)", names=", ".join(ESTIMATORS)),
    NAME,
    METHOD,
    check=one_of(*ESTIMATORS),
    must_match=True,
)
_OF_METHODS = {n: one for method in ESTIMATORS.values() for n, one in method.declared().items()}


@struct
class FitOptions(Options):
    """The options of `recta fit`. Those of the method are its estimator's fields."""

    estimator: Estimator = field(default_factory=_DEFAULT)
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
    time: str | None = option(
        Message("the date or number that orders a series; it is validated on later rows"),
        COLUMN,
        group=_VALIDATION,
        column=("number", "date"),
    )
    shuffle: bool | None = option(
        Message("validate on random rows, even in a series"), group=_VALIDATION
    )
    se: str | None = option(
        Message("standard errors: one of {names} (default: the first)", names=", ".join(_ERRORS)),
        NAME,
        group=_INFERENCE,
        check=one_of(*_ERRORS),
    )
    lags: int | None = option(
        Message("with --se hac, how many rows apart errors may be correlated"),
        "L",
        group=_INFERENCE,
        parse=int,
        check=whole(0, 100_000),
    )
    cluster: tuple[str, ...] = option(
        Message("cluster-robust errors, and folds that keep clusters whole; twice for two ways"),
        COLUMN,
        group=_INFERENCE,
        column=(),
        repeats=True,
    )
    hypothesis: tuple[str, ...] = option(
        Message("test equations between coefficients jointly; may be repeated"),
        "'a = b, c = 0'",
        group=_QUESTIONS,
        repeats=True,
    )
    slopes: tuple[str, ...] = option(
        Message("its average marginal effect; may be repeated"),
        COLUMN,
        group=_QUESTIONS,
        repeats=True,
    )
    pairs: tuple[str, ...] = option(
        Message("compare every two of its levels, with Tukey's adjustment"),
        COLUMN,
        group=_QUESTIONS,
        repeats=True,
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
        Message("each row's precision: a column, or an expression such as 1/x^2"),
        COLUMN,
        may_be_expression=True,
        group=_ROWS,
        column=("number",),
        must_match=True,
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

    unseen: str = option(
        Message("a new level gets no prediction (default), or the average level's"),
        "refuse|average",
        default="refuse",
        group=_ROWS,
        check=one_of("refuse", "average"),
    )

    floor: float | None = option(
        Message("the least that a prediction may be"),
        "Y",
        group=METHOD,
        parse=number,
        check=within(-1e300, 1e300),
    )
    ceiling: float | None = option(
        Message("the most that a prediction may be"),
        "Y",
        group=METHOD,
        parse=number,
        check=within(-1e300, 1e300),
    )

    @classmethod
    def keywords(cls) -> dict[str, Option]:
        return {"method": _METHOD, **_OF_METHODS, **cls.declared()}

    @classmethod
    def questions(cls) -> dict[str, Option]:
        """The options that ask something of the model, and leave it as it is."""
        return {name: one for name, one in cls.declared().items() if one.group is _QUESTIONS}

    @classmethod
    def keywords_of_search(cls) -> dict[str, Option]:
        """Those that `auto` takes. It settles the others, or they need a fixed formula."""
        declared = cls.declared()
        rows = ("cluster", "level", "weights", "counts")
        return {n: one for n, one in declared.items() if one.group is _VALIDATION or n in rows}

    @classmethod
    def among(cls, keywords: Mapping[str, Any]) -> Self:
        given = {name: keywords[name] for name in cls.keywords() if keywords.get(name) is not None}
        method = ESTIMATORS[one_of(*ESTIMATORS)("--method", given.pop("method", _DEFAULT.name))]
        if method is _DEFAULT:
            method = next((one for one in ESTIMATORS.values() if one.implied_by in given), method)
        for name in given.keys() & _OF_METHODS.keys() - method.declared().keys():
            raise _misplaced(
                flag(name), method, [n for n, one in ESTIMATORS.items() if name in one.declared()]
            )
        return cls(method.among(given), **{n: given[n] for n in cls.declared() if n in given})

    def given(self) -> dict[str, Any]:
        method = {} if type(self.estimator) is _DEFAULT else {"method": self.estimator.name}
        return method | self.estimator.given() | super().given()

    def changed(self, **changes: Any) -> Self:
        """With another method, the options that only the old one takes are dropped."""
        given = self.given()
        if "method" in changes:
            dropped = (*_OF_METHODS, "se", "lags", "hypothesis")
            given = {n: value for n, value in given.items() if n not in dropped}
        elif "se" in changes:
            given.pop("lags", None)
        return self.among(given | changes)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lags is not None:
            if self.cluster or self.se not in (None, "hac"):
                raise incompatible("--lags", "--cluster" if self.cluster else f"--se {self.se}")
            self._settle("se", "hac")
        if self.se == "classical" and not self.cluster:
            self._settle("se", None)
        if self.folds == 1:
            raise RectaError("--folds needs at least 2 folds, or 0 for no cross-validation.")
        if self.se in VCOVS and self.se not in self.estimator.robust_errors:
            takers = [name for name, one in ESTIMATORS.items() if self.se in one.robust_errors]
            raise _misplaced(f"--se {self.se}", type(self.estimator), takers)
        if self.floor is not None and self.ceiling is not None and self.floor >= self.ceiling:
            raise RectaError("--floor must be below --ceiling.")
        if self.weights and self.counts:
            raise incompatible("--weights", "--counts")
        if self.estimator.chooses_terms and self.se:
            raise incompatible("--select", "--se")
        if self.cluster and self.se not in (None, "hc1"):
            raise incompatible("--cluster", f"--se {self.se}")
        if self.counts and self.se == "hac":  # a row's repeats would share one time
            raise incompatible("--counts", "--se hac")
        if len(self.cluster) > MOST_CLUSTER_COLUMNS:
            raise RectaError("--cluster takes at most {n} columns.", n=MOST_CLUSTER_COLUMNS)

    @property
    def vcov(self) -> Vcov | None:
        """The robust covariance that was asked for, if the method has one."""
        kind = "cluster" if self.cluster else self.se
        if kind not in self.estimator.robust_errors or self.estimator.chooses_terms:
            return None
        return vcov_type(kind).of(self)

    @property
    def has_limits(self) -> bool:
        return self.floor is not None or self.ceiling is not None

    @property
    def row_weights(self) -> str | None:
        return self.weights or self.counts


def _misplaced(option: str, method: type[Estimator], takers: list[str]) -> RectaError:
    return RectaError(
        "{option} does not apply to --method {method}. It belongs to {methods}.",
        option=option,
        method=method.name,
        methods=takers,
    )
