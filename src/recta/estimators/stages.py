"""The training rows of a model with absorbed effects or instruments, ready for its stages."""

from __future__ import annotations

from dataclasses import field
from functools import cached_property
from itertools import combinations

import numpy as np

from recta.design.effects import Components, Effect, Effects
from recta.design.layout import Layout
from recta.errors import RectaError
from recta.estimators.training import Training
from recta.messages import Message, Plural, Sentences
from recta.passes.census import PanelRows
from recta.passes.dataset import Dataset
from recta.passes.demeaning import Demeaned, WithinColumns
from recta.solvers.two_stage import Equation, TwoStage
from recta.structs import struct
from recta.vcov.base import Vcov
from recta.vcov.covariance import Covariance
from recta.vcov.equation_scores import Absorbed, EquationScores


@struct
class Stages(Training):
    """Its layout has the endogenous terms first and the instruments last."""

    panel: PanelRows | None = field(default=None, kw_only=True)
    demeaned: Demeaned | None = field(default=None, kw_only=True)

    @cached_property
    def model_layout(self) -> Layout:
        instruments = self.layout.design.instruments
        return self.layout.keeping([i for i in self.layout.terms if i not in instruments])

    @cached_property
    def system(self) -> TwoStage:
        layout, design = self.layout, self.layout.design
        summary = self.demeaned.summary if self.demeaned else self.summary
        endogenous = sum(len(layout.spans[i]) for i in design.endogenous)
        return TwoStage(summary, endogenous, self.model_layout.width, design.intercept)

    @cached_property
    def columns(self) -> WithinColumns:
        demeaned = self.demeaned
        return (
            demeaned.columns if demeaned else WithinColumns(self.layout, self.system.summary.shift)
        )

    @cached_property
    def equation(self) -> Equation:
        system = self.system
        equation = system.structural(system.regressors, system.target)
        if self.layout.design.endogenous:
            self._check_identified(equation)
        return equation

    @cached_property
    def absorbed(self) -> Absorbed:
        """Every effect gives up a reference level, and they share one intercept."""
        if self.panel is None or self.demeaned is None:
            return Absorbed()
        free = np.array(self.panel.incidence.sizes) - 1
        return Absorbed(1 + int(free.sum()), 1 + int(free[~np.array(self.demeaned.nested)].sum()))

    @property
    def idle_instruments(self) -> list[str]:
        system = self.system
        useful = system.excluded - system.intercept + len(system.endogenous)
        return [self.layout.columns[at].name for at in system.instruments if at not in useful]

    def scores(self, equation: Equation) -> EquationScores:
        line, fit = equation.solution, equation.fit
        return EquationScores(self.layout, line, fit, self.n, self.columns, equation, self.absorbed)

    def covariance(
        self, equation: Equation, vcov: Vcov | None, dataset: Dataset | None
    ) -> Covariance:
        """The classical one, without a `vcov`."""
        scores = self.scores(equation)
        if vcov and dataset:
            return vcov.covariance(scores, dataset)
        return Covariance.classical(equation.fit, scores.sd, max(scores.df, 0))

    def effects(self) -> Effects | None:
        if self.panel is None or self.demeaned is None:
            return None
        incidence, residual = self.panel.incidence, self.equation.residual[1:]
        values = (residual @ of_columns for of_columns in self.columns.effects)
        each = map(Effect, self.panel.indexes, values, incidence.level_weights, self.demeaned.lone)
        pairs = combinations(range(len(incidence.sizes)), 2)
        found = ((pair, incidence.components(*pair)) for pair in pairs)
        return Effects(tuple(each), tuple(Components(pair, of) for pair, of in found if of))

    def _check_identified(self, equation: Equation) -> None:
        system, names = self.system, [column.name for column in self.layout.columns]
        endogenous = names[: len(system.endogenous)] or [
            self.layout.design.terms[i].label for i in self.layout.design.endogenous
        ]
        plain = system.least_squares([*system.exogenous, *system.endogenous], [system.target])
        varying = plain.estimable[plain.size - len(system.endogenous) :]
        if not (len(varying) and varying.all()):
            raise RectaError(
                "{term!r} is constant, or follows from the other terms or the absorbed effects, "
                "so nothing is left of it to instrument.",
                term=endogenous[int(np.argmin(varying)) if len(varying) else 0],
            )
        if len(system.excluded) < len(endogenous):
            raise too_few_instruments(endogenous, len(system.excluded), self.idle_instruments)
        if equation.fit.rank < plain.rank:
            raise RectaError(
                "The instruments do not identify {terms!r}: some mix of those is unrelated to "
                "them. Add an instrument that bears on it.",
                terms=endogenous,
            )


def too_few_instruments(endogenous: list[str], count: int, idle: list[str]) -> RectaError:
    shortage = Message(
        "Too few instruments: {instruments} for {columns}, {terms!r}. Each needs one of its own.",
        instruments=Plural("{n:,} instrument", "{n:,} instruments", count),
        columns=Plural("{n:,} endogenous column", "{n:,} endogenous columns", len(endogenous)),
        terms=endogenous,
    )
    why = Plural(
        "{terms!r} does not count: it is constant, or follows from other columns or the effects.",
        "{terms!r} do not count: they are constant, or follow from other columns or the effects.",
        len(idle),
        terms=idle,
    )
    sentences = [shortage, why] if idle else [shortage]
    return RectaError(Sentences(sentences))
