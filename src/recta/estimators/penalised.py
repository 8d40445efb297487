"""Least squares with a penalty on the standardised slopes: ridge, lasso, elastic net and LARS."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

from recta.errors import RectaError
from recta.estimators.base import COUNT, METHOD, SQUARES, Estimate, Estimator, Objective
from recta.messages import Message
from recta.options import number, option, within
from recta.structs import struct

if TYPE_CHECKING:
    from recta.design.layout import Layout
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.passes.held_rows import HeldRows
    from recta.solvers.penalised.levels import LevelProblem
    from recta.solvers.penalised.penalty import Penalty
    from recta.solvers.wide.fitting import Problem


_PENALTY = Message(
    "To the squared misses it adds a penalty on the slopes, but not on the intercept. "
    "Each slope is multiplied by s, its column's standard deviation, so that units do not "
    "matter."
)
_MEAN_SQUARE, _SIZES, _SQUARED_SIZES = (SQUARES, f"(2{COUNT})"), "Σ|sⱼwⱼ|", "Σ(sⱼwⱼ)²"


@struct
class PenalisedEstimator(Estimator):
    is_penalised = True

    alpha: float | None = option(
        Message("the penalty (default: by cross-validation)"),
        "A",
        group=METHOD,
        parse=number,
        check=within(0, 1e300),
        must_match=True,
    )

    @property
    def is_tuned(self) -> bool:
        return self.alpha is None

    @property
    def lasso_share(self) -> float:
        return 1.0

    def penalty(self, intercept: bool) -> Penalty:
        from recta.solvers.penalised.penalty import Penalty

        return Penalty(self.name, self.lasso_share, intercept)  # type: ignore[arg-type]

    def fit(self, training: Training) -> Estimate:
        from recta.solvers.penalised.tuning import tune

        penalty, alpha, tuning = self.penalty(training.layout.design.intercept), self.alpha, None
        if alpha != 0 and (by_level := self.by_level(training)):
            tuning = by_level.tune(training.fold_pairs()) if alpha is None else None
            alpha = tuning.alpha if tuning else alpha
            assert alpha is not None
            return Estimate(training.layout, by_level.solve(alpha), None, {"alpha": alpha}, tuning)
        if alpha is None:
            tuning = tune(penalty, training.fold_summaries())
            alpha = tuning.alpha
        solution = penalty.solve(training.summary, alpha)
        return Estimate(training.layout, solution, None, {"alpha": alpha}, tuning)

    def by_level(self, training: Training) -> LevelProblem | None:
        """The problem, if it has a large category that can be solved level by level."""
        from recta.core.level_summary import LevelSummary
        from recta.solvers.penalised.levels import LevelProblem

        penalty, summary = self.penalty(training.layout.design.intercept), training.summary
        is_suited = isinstance(summary, LevelSummary) and not penalty.traits.never_drops
        return LevelProblem(penalty, summary) if is_suited else None  # type: ignore[arg-type]

    def problem(self, layout: Layout, rows: HeldRows) -> Problem:
        from recta.solvers.wide.fitting import Problem

        return Problem(self.penalty(layout.design.intercept), rows.X, rows.y, rows.weights)

    def fit_rows(self, layout: Layout, rows: HeldRows, is_fold: bool = False) -> Estimate:
        """As `fit`, in the space of the rows, for a table that has fewer of them than columns."""
        from recta.estimators.training import tuning_folds

        problem, alpha, tuning = self.problem(layout, rows), self.alpha, None
        if alpha is None:
            tuning = problem.tune(tuning_folds(rows.fold, is_fold))
            alpha = tuning.alpha
        solution = problem.solve_each(alpha, degrees=not is_fold)[0]
        return Estimate(layout, solution, None, {"alpha": alpha, "from_rows": True}, tuning)

    def covariance(self, training: Training, estimate: Estimate, dataset: Dataset | None) -> None:
        """None: the slopes are biased on purpose, so an interval around them would not cover."""

    def merging(self, estimate: Estimate) -> Self:
        if estimate.settled.get("from_rows"):
            raise RectaError(
                "A model of a table with more columns than rows keeps no sums, so it cannot be "
                "updated or merged. Fit all the rows together instead."
            )
        return replace(self, alpha=estimate.alpha)

    def notes(self, estimate: Estimate) -> Mapping[str, Mapping[str, Any]]:
        return {"no_inference": {"method": self.name}}


@struct
class RidgeEstimator(PenalisedEstimator):
    name = "ridge"

    def title(self, estimate: Estimate) -> Message:
        return Message("Ridge regression, alpha {alpha}", alpha=_rounded(estimate))

    def objective(self, estimate: Estimate) -> Objective:
        return Objective(_PENALTY, (f"{SQUARES} + α {_SQUARED_SIZES}",), {"α": estimate.alpha})


@struct
class LassoEstimator(PenalisedEstimator):
    name = "lasso"
    has_path = True

    def title(self, estimate: Estimate) -> Message:
        return Message("Lasso, alpha {alpha}", alpha=_rounded(estimate))

    def objective(self, estimate: Estimate) -> Objective:
        return Objective(_PENALTY, (_MEAN_SQUARE, f" + α {_SIZES}"), {"α": estimate.alpha})


@struct
class ElasticNetEstimator(PenalisedEstimator):
    name = "elastic-net"

    l1_ratio: float | None = option(
        Message("the lasso's share of an elastic net (default 0.5)"),
        "R",
        group=METHOD,
        parse=number,
        check=within(0, 1),
        must_match=True,
    )

    @property
    def lasso_share(self) -> float:
        return 0.5 if self.l1_ratio is None else self.l1_ratio

    def title(self, estimate: Estimate) -> Message:
        return Message("Elastic net, alpha {alpha}", alpha=_rounded(estimate))

    def objective(self, estimate: Estimate) -> Objective:
        formula = (_MEAN_SQUARE, f" + αρ {_SIZES} + ", ("α(1 − ρ)", "2"), f" {_SQUARED_SIZES}")
        return Objective(_PENALTY, formula, {"α": estimate.alpha, "ρ": self.lasso_share})


@struct
class LarsEstimator(LassoEstimator):
    name = "lars"

    def title(self, estimate: Estimate) -> Message:
        return Message("Least angle regression, alpha {alpha}", alpha=_rounded(estimate))

    def objective(self, estimate: Estimate) -> Objective:
        ending = Message(
            "Least angle regression follows the minimum of J as α fades, except that it "
            "never drops a column. These are its coefficients at this α."
        )
        return replace(super().objective(estimate), ending=ending)


def _rounded(estimate: Estimate) -> float:
    return float(f"{estimate.alpha:.4g}")
