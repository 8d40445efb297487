"""The Estimator: a method, with its options, its traits and its words."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, ClassVar

from recta.errors import RectaError
from recta.messages import Message
from recta.options import Options
from recta.structs import struct

if TYPE_CHECKING:
    import numpy as np

    from recta.design.effects import Effects
    from recta.design.layout import Layout
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset
    from recta.solvers.penalised.tuning import Tuning
    from recta.solvers.solution import Solution
    from recta.vcov.base import Scores
    from recta.vcov.covariance import Covariance

METHOD = Message("method")
#: In a formula of an Objective, a sum over the rows and their count. With weights they gain a p.
SUM, COUNT = "{sum}", "{n}"
SQUARES = f"{SUM}(y − ŷ)²"


@struct(eq=False)
class Estimate:
    layout: Layout  #: of the terms that the method kept
    solution: Solution
    #: For each coefficient, whether it has an estimate. None if all do, as under a penalty.
    estimable: np.ndarray | None = None
    #: The figures that the method settled on the way, such as `alpha`. They are saved.
    settled: Mapping[str, Any] = field(default_factory=dict)
    tuning: Tuning | None = field(default=None, repr=False)
    effects: Effects | None = field(default=None, repr=False)  #: if the design absorbs any

    @property
    def alpha(self) -> float | None:
        return self.settled.get("alpha")


@struct
class Objective:
    """What a method makes least, for the derivation. A pair in `formula` is a fraction."""

    explanation: Message
    formula: tuple[str | tuple[str, str], ...]
    constants: Mapping[str, float | None] = field(default_factory=dict)
    ending: Message = Message("These are the coefficients that make J least.")


@struct
class Estimator(Options, ABC):
    """Its fields are its own options. Other code asks for its traits, and never for its name."""

    name: ClassVar[str]
    #: An option that chooses this method when `--method` is not given.
    implied_by: ClassVar[str | None] = None
    #: Whether it needs every training row in memory, and not just their sums.
    needs_rows: ClassVar[bool] = False
    #: Whether it shrinks its slopes, and so takes more columns than rows.
    is_penalised: ClassVar[bool] = False
    #: Whether it takes terms that bring their own penalty, such as s(x).
    penalises_terms: ClassVar[bool] = False
    #: Whether its fitted values are the least-squares projection, which gives rows a leverage.
    is_projection: ClassVar[bool] = False
    #: Whether its columns enter and drop in a path as the penalty fades.
    has_path: ClassVar[bool] = False
    #: Whether a wild value of the target has only a bounded pull on it.
    resists_outliers: ClassVar[bool] = False
    #: The kinds of Vcov that are valid with its `scores`.
    robust_errors: ClassVar[tuple[str, ...]] = ()
    #: A sentence on where its own standard errors come from, unless they are the usual ones.
    errors_source: ClassVar[Message | None] = None

    @property
    def predicts_quantile(self) -> float | None:
        """The quantile of the target that it fits, or None for the mean."""
        return None

    @property
    def is_off_centre(self) -> bool:
        """Whether it fits a quantile other than the median, which RMSE cannot judge."""
        return self.predicts_quantile not in (None, 0.5)

    @property
    def is_tuned(self) -> bool:
        """Whether cross-validation chooses something."""
        return False

    @property
    def chooses_terms(self) -> bool:
        return False

    @property
    def is_plain(self) -> bool:
        """Whether this is least squares on a formula fixed in advance, so that its tests hold."""
        return self.is_projection and not self.chooses_terms

    @abstractmethod
    def fit(self, training: Training) -> Estimate: ...

    @abstractmethod
    def covariance(
        self, training: Training, estimate: Estimate, dataset: Dataset | None
    ) -> Covariance | None:
        """Its own, for independent rows. There is no `dataset` when summaries are merged."""

    def scores(self, training: Training, estimate: Estimate) -> Scores | None:
        """What a Vcov needs. A method that lists `robust_errors` has them."""
        return None

    @abstractmethod
    def merging(self, estimate: Estimate) -> Estimator:
        """The estimator that fits merged sums as this one fitted its own, or `cannot_merge`."""

    @abstractmethod
    def title(self, estimate: Estimate) -> Message: ...

    @abstractmethod
    def objective(self, estimate: Estimate) -> Objective: ...

    def notes(self, estimate: Estimate) -> Mapping[str, Mapping[str, Any]]:
        """The findings that go with the method whatever the data, by code."""
        return {}

    def cannot_merge(self) -> RectaError:
        return RectaError(
            "A model fitted by --method {method} needs all its rows, so it cannot be updated or "
            "merged. Fit all the rows together instead.",
            method=self.name,
        )
