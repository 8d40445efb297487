"""Least squares, on the formula's terms or on the best subset of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from recta.estimators.base import METHOD, SUM, Estimate, Estimator, Objective
from recta.messages import Message
from recta.options import one_of, option
from recta.structs import struct

if TYPE_CHECKING:
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.vcov.base import Scores
    from recta.vcov.covariance import Covariance


@struct
class LeastSquaresEstimator(Estimator):
    name = "ols"
    is_projection = True
    robust_errors = ("hc0", "hc1", "hc2", "hc3", "hac", "cluster")

    select: str | None = option(
        Message("keep the best subset of the terms"),
        "bic|aic|cv",
        group=METHOD,
        check=one_of("bic", "aic", "cv"),
        must_match=True,
    )

    @property
    def is_tuned(self) -> bool:
        return self.select == "cv"

    @property
    def chooses_terms(self) -> bool:
        return bool(self.select)

    def fit(self, training: Training) -> Estimate:
        settled = {}
        # Merged sums have no folds, so the terms that cross-validation chose are kept.
        if self.select and (training.folds or not self.is_tuned):
            training, settled["exact_search"] = self._selected(training)
        fit = training.least_squares
        return Estimate(training.layout, fit.solution(), fit.estimable, settled)

    def _selected(self, training: Training) -> tuple[Training, bool]:
        from recta.design.terms import requirements
        from recta.solvers.refitted_subsets import select_by_refitting
        from recta.solvers.subsets import Selection, select_terms

        layout = training.layout
        terms = [layout.design.terms[i] for i in layout.terms]
        search: Callable[..., Selection] = select_terms
        folds: object = None
        if layout.large_category:
            search, folds = select_by_refitting, training.fold_pairs() if self.is_tuned else []
        elif self.is_tuned:
            folds = training.fold_summaries()
        selection = search(
            training.summary,
            [layout.spans[i] for i in layout.terms],
            requirements(terms),
            self.select,
            n=training.n,
            intercept=layout.design.intercept,
            folds=folds,
        )
        chosen = layout.keeping([layout.terms[at] for at in sorted(selection.terms)])
        return training.on(chosen), selection.exact

    def covariance(
        self, training: Training, estimate: Estimate, dataset: Dataset | None
    ) -> Covariance | None:
        from recta.vcov.covariance import Covariance

        if self.select:
            return None  # it would ignore the search
        return Covariance.classical(
            training.least_squares, _sd(training), training.n - estimate.solution.df
        )

    def scores(self, training: Training, estimate: Estimate) -> Scores | None:
        from recta.solvers.levels import LevelLeastSquares
        from recta.vcov.least_squares import SquaresScores

        if self.select:
            return None
        layout, fit, line = training.layout, training.least_squares, estimate.solution
        if isinstance(fit, LevelLeastSquares):
            from recta.vcov.level_scores import LevelScores

            return LevelScores(layout, line, fit, training.n, _sd(training))
        return SquaresScores(layout, line, fit, training.n, _sd(training))

    def merging(self, estimate: Estimate) -> Self:
        return self

    def title(self, estimate: Estimate) -> Message:
        return Message("Least squares")

    def objective(self, estimate: Estimate) -> Objective:
        explanation = Message(
            "Least squares makes J, half the sum of the squared misses, least. Its "
            "gradient holds one partial derivative for each coefficient."
        )
        return Objective(explanation, (f"½ {SUM}(ŷ − y)²",))

    def notes(self, estimate: Estimate) -> Mapping[str, Mapping[str, Any]]:
        if not self.select:
            return {}
        layout, exact = estimate.layout, estimate.settled.get("exact_search")
        kept = [layout.design.terms[i].label for i in layout.terms]
        return {"selected": {"criterion": self.select, "terms": kept, "exact": exact}}


def _sd(training: Training) -> float:
    fit = training.least_squares
    df = training.n - fit.rank
    return float(fit.residual_norm[0]) / df**0.5 if df > 0 else 0.0
