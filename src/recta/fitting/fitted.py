"""A model together with what is known of how it was fitted and how well it does."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from recta.checks.evidence import Evidence
from recta.data.read_options import ReadOptions
from recta.design.screening import LeftOut
from recta.inference.coefficients import coefficients, train_scores
from recta.inference.importance import Importance, importances
from recta.messages import Message
from recta.model.methods import penalty_of
from recta.model.model import Model
from recta.model.results import (
    Coefficient,
    CrossScores,
    Finding,
    PinballScores,
    RowReport,
    TestScores,
    TrainScores,
)
from recta.passes.dataset import Dataset


@dataclass(frozen=True)
class Origin:
    """Where a model's rows came from."""

    name: str = ""  #: as the user typed it; empty for data in memory, or for several models merged
    reading: ReadOptions = field(default_factory=ReadOptions)
    fingerprints: tuple[str, ...] = ()  #: so that no file is added twice
    notes: tuple[Message, ...] = ()  #: how it was read; not saved
    paths: tuple[Path, ...] = ()  #: which no output may overwrite; not saved


@dataclass(frozen=True, eq=False)
class Fitted:
    model: Model
    origin: Origin
    rows: RowReport
    left_out: list[LeftOut]
    cv: CrossScores | None
    test: TestScores | None
    findings: list[Finding]
    pinball: PinballScores | None = None
    #: A bounded sample of the rows, and the way back to all of them. A loaded model has neither.
    evidence: Evidence | None = None
    table: Dataset | None = None

    @cached_property
    def coefficients(self) -> list[Coefficient]:
        return coefficients(self.model)

    @cached_property
    def train(self) -> TrainScores:
        return train_scores(self.model)

    @cached_property
    def importances(self) -> list[Importance]:
        return importances(self.model)

    @property
    def held_out(self) -> TestScores | CrossScores | None:
        """The best estimate of the error on new rows."""
        return self.test or self.cv

    @cached_property
    def path(self) -> list[tuple[str, str]]:
        """For LARS and the lasso, each column as it enters or drops while the penalty fades."""
        model = self.model
        if model.options.method not in ("lars", "lasso"):
            return []
        events = penalty_of(model.layout, model.options).knots(model.summary).events
        return [(model.layout.columns[column].name, action) for column, action in events]
