"""A model together with what is known of how it was fitted and how well it does."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, wraps
from typing import Any, TypeVar

import numpy as np

from recta.checks import findings
from recta.checks.ranking import after_search, ranked
from recta.checks.variance import unequal_variance
from recta.core.threads import one_blas_thread
from recta.design.layout import Layout
from recta.design.screening import LeftOut
from recta.design.tally import Tally
from recta.estimators.penalised import PenalisedEstimator
from recta.fitting.advice.blame import with_blame
from recta.fitting.answers import Answers, answers_to
from recta.fitting.calibration import calibrate
from recta.fitting.forecasting.timeline import Timeline, learn_timeline
from recta.fitting.job import Origin
from recta.fitting.overlap import sketch_of
from recta.fitting.own_units import Misses, held_out_misses
from recta.fitting.robust import robust_covariance
from recta.fitting.scoring.baseline import Baseline, learn_baseline
from recta.fitting.validation import CrossValidation, cross_validate
from recta.forks import refuse_if_forked
from recta.inference.coefficients import Coefficient, by_covariance, coefficients
from recta.inference.goodness import train_scores
from recta.inference.importance import Importance, importances
from recta.inference.terms import term_scores
from recta.model.calibration import Calibration, Future
from recta.model.evidence import Evidence
from recta.model.extrapolation import Ellipsoid, Extent, Relations
from recta.model.instrument_tests import InstrumentTests
from recta.model.model import Model
from recta.model.prediction import Predictor
from recta.model.results import (
    CrossScores,
    Finding,
    OriginalScores,
    PinballScores,
    RowReport,
    SearchReport,
    TermScores,
    TestScores,
    TrainScores,
    note,
)
from recta.model.single_case import SingleCase
from recta.passes.dataset import Dataset
from recta.passes.sample import Reservoir, Sample
from recta.passes.splits import TimeFolds
from recta.structs import struct
from recta.vcov.covariance import Covariance

T = TypeVar("T")


@struct
class Kept:
    """What a fresh fit keeps of its rows. A loaded, updated or merged one has none of it."""

    dataset: Dataset  #: the way back to all of them
    layout: Layout  #: with every term, before any selection
    folds: Tally | None  #: None for a wide table, which has no sums
    reservoir: Reservoir
    smearing: float | None  #: Duan's factor from every row, if the sample does not hold them all


def _lazy(compute: Callable[[Fitted], T]) -> cached_property[T]:
    @wraps(compute)
    def alone(fitted: Fitted) -> T:
        with one_blas_thread():  # so that the last digits do not depend on who asks
            return compute(fitted)

    return cached_property(alone)


class Fitted:
    """Each figure is worked out when it is first read, unless it is among those `known`."""

    test: TestScores | None = None
    pinball: PinballScores | None = None
    instruments: InstrumentTests | None = None
    search: SearchReport | None = None  #: if `auto` chose the formula

    def __init__(
        self,
        model: Model,
        origin: Origin,
        rows: RowReport,
        left_out: list[LeftOut],
        kept: Kept | None = None,
        known: Mapping[str, Any] | None = None,
    ) -> None:
        self.model, self.origin, self.rows = model, origin, rows
        self.left_out, self.kept = left_out, kept
        vars(self).update(known or {})

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        return coefficients(self.testable, lambda: self.robust)

    @cached_property
    def testable(self) -> Model:
        """The model that tests go by. After a search it has no covariance, so there are none."""
        return replace(self.model, covariance=None) if self.search else self.model

    @cached_property
    def trusted_coefficients(self) -> list[Coefficient]:
        """Those that words and charts go by: with the robust errors, where there are some."""
        return by_covariance(self.model, self.robust) if self.robust else self.coefficients

    @_lazy
    def train(self) -> TrainScores:
        return train_scores(self.testable)

    @_lazy
    def importances(self) -> list[Importance]:
        return importances(self.model)

    @_lazy
    def terms(self) -> list[TermScores]:
        return term_scores(self.testable, self.importances, self.robust)

    @_lazy
    def path(self) -> list[tuple[str, str]]:
        """Each column as it enters or drops while the penalty fades."""
        model, estimator = self.model, self.model.estimator
        if not (estimator.has_path and isinstance(estimator, PenalisedEstimator) and model.sums):
            return []
        if estimator.by_level(model.sums):
            return []  # it would have a step for each level
        events = estimator.penalty(model.design.intercept).knots(model.sums.summary).events
        return [(model.layout.columns[column].name, action) for column, action in events]

    def slopes_along(self, alphas: np.ndarray | None) -> tuple[np.ndarray, np.ndarray] | None:
        """A penalty's alphas, by default its grid, and the slopes at each. None without sums."""
        model, estimator = self.model, self.model.estimator
        if not (isinstance(estimator, PenalisedEstimator) and model.sums):
            return None
        if problem := estimator.by_level(model.sums):
            alphas = problem.grid() if alphas is None else alphas
            return alphas, problem.slopes(alphas)
        penalty, summary = estimator.penalty(model.design.intercept), model.sums.summary
        alphas = penalty.grid(summary) if alphas is None else alphas
        return alphas, penalty.path(summary, alphas).slopes

    @_lazy
    def validation(self) -> CrossValidation | None:
        kept = self.kept
        return (
            cross_validate(self.model, kept.layout, kept.folds, kept.dataset.reader.folds)
            if kept and kept.folds
            else None
        )

    @cached_property
    def cv(self) -> CrossScores | None:
        return self.validation.scores if self.validation else None

    @property
    def held_out(self) -> TestScores | CrossScores | None:
        """The best estimate of the error on new rows, on the scale that was fitted."""
        return self.test or self.cv

    @cached_property
    def sample(self) -> Sample:
        assert self.kept is not None
        return self.kept.reservoir.sample(self.model.design)

    @_lazy
    def evidence(self) -> Evidence | None:
        if self.kept is None:
            return None
        refuse_if_forked()
        return Evidence(
            self.model, self.sample, lambda: self.validation.lines if self.validation else {}
        )

    @_lazy
    def unequal_variance(self) -> Finding | None:
        return unequal_variance(self.evidence) if self.evidence else None

    @_lazy
    def robust(self) -> Covariance | None:
        """HC3's covariance, where unequal variance was found and the errors are classical."""
        if not (self.kept and self.testable.has_classical_errors and self.unequal_variance):
            return None
        assert self.evidence is not None
        return robust_covariance(self.evidence, self.kept.dataset)

    @_lazy
    def calibration(self) -> Calibration:
        if not (self.kept and self.evidence):
            return Calibration()
        folds = self.kept.dataset.reader.folds
        return calibrate(
            self.evidence, bool(folds and folds.scheme != "random"), self.kept.smearing
        )

    @_lazy
    def extent(self) -> Extent:
        return Extent(
            Ellipsoid.of(self.model, self.calibration.largest_leverage), Relations.of(self.model)
        )

    def predictor(self, level: float | None = None, confidence: bool = False) -> Predictor:
        if level is None and not confidence:
            return self._usual_predictor
        robust = self.robust if confidence else None
        asked = level, confidence, robust
        return Predictor(self.model, self.calibration, self.extent, *asked, self._future)

    @cached_property
    def _usual_predictor(self) -> Predictor:
        return Predictor(self.model, self.calibration, self.extent, future=self._future)

    @property
    def _future(self) -> Future | None:
        # Only validation on later rows can tell, and a timeline takes time to learn.
        if self.kept and not isinstance(self.kept.dataset.reader.folds, TimeFolds):
            return None
        return self.timeline.future(self.model) if self.timeline else None

    @cached_property
    def single_case(self) -> SingleCase | None:
        return None if self.origin.reading.na else SingleCase.of(self.predictor())

    @_lazy
    def misses(self) -> Misses | None:
        """Of the held-out rows in the sample, in the target's own units."""
        if not (self.evidence and self.held_out):
            return None
        return held_out_misses(
            self.evidence, self.predictor, None if self.test else self.validation
        )

    @cached_property
    def original(self) -> OriginalScores | None:
        return (
            self.misses.scores if self.model.target_scale.is_transformed and self.misses else None
        )

    @cached_property
    def usual_miss(self) -> float | None:
        """Half the held-out rows were missed by no more than this, in the target's own units."""
        return self.misses.median if self.misses else None

    @_lazy
    def timeline(self) -> Timeline | None:
        """How a series goes on, if the table is one."""
        if not self.evidence:
            return None
        return learn_timeline(
            self.evidence, Predictor(self.model, self.calibration, self.extent), self.validation
        )

    @_lazy
    def baseline(self) -> Baseline | None:
        """What `score` compares new rows with."""
        return learn_baseline(self.evidence, self.misses, self.cv) if self.evidence else None

    @_lazy
    def findings(self) -> list[Finding]:
        # A trial is a fit, so those modules import this one.
        from recta.fitting.advice.advising import advised

        checked = self.held_out, self.evidence, self.unequal_variance, self.original
        found = findings(self.model, self.rows, *checked)
        if self.evidence:
            if any(finding.code == "no_gain" for finding in found):
                found = with_blame(found, self.evidence, self.misses)
            found = ranked(
                after_search(found) if self.search else advised(self, self.evidence, found)
            )
        if self.model.options.folds != 0 and not self.cv:
            found.append(note("no_cross_validation"))
        return found

    @_lazy
    def answers(self) -> Answers:
        """To the questions among the options. A fit without its rows answers those that it can."""
        return answers_to(self, self.model.options, here=False, strict=self.kept is not None)

    @cached_property
    def sketch(self) -> np.ndarray | None:
        """Tells whether another table shares rows with this one."""
        return sketch_of(self.evidence.rows.training()) if self.evidence else None
