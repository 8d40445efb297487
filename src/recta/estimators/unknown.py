"""The method of a model file that a later release wrote."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from recta.errors import RectaError
from recta.estimators.base import Estimate, Estimator, Objective
from recta.messages import Message
from recta.structs import struct

if TYPE_CHECKING:
    from recta.estimators.training import Training
    from recta.passes.dataset import Dataset


@struct
class UnknownEstimator(Estimator):
    """The file's line and intervals still predict. Nothing can be fitted again."""

    name: str = ""  # type: ignore[misc]

    def fit(self, training: Training) -> Estimate:
        raise self.cannot_merge()

    def covariance(self, training: Training, estimate: Estimate, dataset: Dataset | None) -> None:
        """None but the one that the file holds."""

    def merging(self, estimate: Estimate) -> Self:
        raise self.cannot_merge()

    def title(self, estimate: Estimate) -> Message:
        return Message("Method {method!r}, from a later release", method=self.name)

    def objective(self, estimate: Estimate) -> Objective:
        raise self.cannot_merge()

    def cannot_merge(self) -> RectaError:
        return RectaError(
            "This release of recta does not know --method {method}. Upgrade it for this.",
            method=self.name,
        )
