"""A skew in the target that a log would cure."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from recta.design.tally import Tally
from recta.estimators.training import Training
from recta.model.evidence import WILD_COOKS_DISTANCE, Evidence
from recta.model.results import Finding, warning


def skew_findings(evidence: Evidence) -> Iterator[Finding]:
    """Compares the likelihood of the target with that of its log, as Box and Cox (1964) do."""
    model, places = evidence.model, evidence.observations
    if not (model.design.target.column and model.profile.minimum[-1] > 0 and evidence.has_errors):
        return
    # One mistyped value is not a long tail, and the log must do more than tame a wild row.
    places = places[~(evidence.figures.cooks_distance[places] > WILD_COOKS_DISTANCE)]
    target = evidence.figures.actual[places]
    if len(target) < 5 or _skewness(np.delete(target, target.argmax())) < 0.4:
        return
    rows, logs = evidence.rows_at(places), np.log(target)
    weights = rows.weights if model.options.weights else None

    def residual_norm(response: np.ndarray) -> float:
        tally = Tally.of(replace(rows.encoded, target=response), weights, None)
        return float(Training(model.layout, tally).least_squares.residual_norm[0])

    known = len(places) == model.n and model.estimator.is_projection and not model.options.counts
    plain = model.profile.residual_norm if known else residual_norm(target)
    gain = plain / max(residual_norm(logs) * math.exp(logs.mean()), 1e-6 * plain, 1e-300)
    if gain > 1.05 and (len(target) - model.solution.df) * math.log(gain) > 5:
        column = model.design.target.label
        yield warning("skewed_target", column=column, skewness=_skewness(target), gain=gain)


def _skewness(values: np.ndarray) -> float:
    centred = values / values.max() - (values / values.max()).mean()
    squares = centred * centred
    return float(np.mean(squares * centred) / squares.mean() ** 1.5) if squares.any() else 0.0
