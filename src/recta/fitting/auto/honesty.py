"""The error of a search, on rows that took no part in it.

A short table is searched again without each fold. A long one is searched once, without one fold.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from recta.fitting.auto.choice import Choice
from recta.fitting.auto.sampling import Drawn
from recta.fitting.auto.scales import Scale
from recta.fitting.auto.simplifying import Simplifier
from recta.fitting.auto.steps import steps
from recta.fitting.own_units import Misses
from recta.fitting.validation import cross_scores
from recta.model.model import Model
from recta.model.results import CrossScores, SearchStep
from recta.passes.splits import Folds
from recta.solvers.ols import norms
from recta.structs import struct


@struct(eq=False)
class Outcome:
    """What one search predicts for the rows that it did not see."""

    choice: Choice
    training: np.ndarray
    held_out: np.ndarray
    predictions: np.ndarray  #: (steps, rows), in the target's own units
    heights: np.ndarray  #: of the last step, on its own scale

    @staticmethod
    def of(search: Simplifier, held_out: np.ndarray) -> Outcome:
        choice = search.choice()
        attempts = [search.attempt(after) for _, _, after in steps(search.plain, choice)]
        heights = {one: one.heights(held_out) for one in dict.fromkeys(attempts)}
        predictions = np.array([one.in_own_units(heights[one]) for one in attempts])
        return Outcome(choice, search.bench.rows, held_out, predictions, heights[attempts[-1]])

    def on(self, scale: Scale, least: float) -> np.ndarray:
        """Its predictions on a scale that another search chose."""
        if scale is self.choice.scale:
            return self.heights
        values = self.choice.scale.undo(self.heights) if scale.function else self.predictions[-1]
        return scale.apply(np.maximum(values, least) if scale.function else values)


def scored_steps(
    drawn: Drawn, plain: Choice, chosen: Choice, outcomes: Sequence[Outcome]
) -> list[SearchStep]:
    """A change that only other folds made counts with the last one that is shown before it."""
    found: list[SearchStep] = []
    for at, (code, terms, _) in enumerate(steps(plain, chosen)):
        rmse = misses(drawn, outcomes, at).scores.rmse if outcomes else None
        if terms or not found:
            found.append(SearchStep(code, terms, rmse))
        elif len(found) > 1:
            found[-1] = replace(found[-1], rmse=rmse)
    if len(found) == 1:  # it is the chosen model too, so it bears the cost of the search
        found[0] = replace(found[0], rmse=rmse)
    return found


def misses(drawn: Drawn, outcomes: Sequence[Outcome], step: int = -1) -> Misses:
    rows = np.concatenate([one.held_out for one in outcomes])
    predicted = np.concatenate([one.predictions[step] for one in outcomes])
    means = [_mean(drawn, drawn.target, one.training) for one in outcomes]
    baseline = np.repeat(means, [len(one.held_out) for one in outcomes])
    return Misses(rows, drawn.target[rows], predicted, baseline, drawn.weights[rows])


def nested_scores(
    model: Model, folds: Folds, drawn: Drawn, scale: Scale, outcomes: Sequence[Outcome]
) -> CrossScores:
    values, sizes = scale.apply(drawn.target), []
    for one in outcomes:
        rows = one.held_out
        lines = (
            one.on(scale, drawn.least),
            *(_mean(drawn, values, of) for of in (one.training, rows)),
        )
        errors = np.array([values[rows] - line for line in lines]) * np.sqrt(drawn.weights[rows])
        sizes.append([drawn.weights[rows].sum(), *norms(errors)])
    rows = np.concatenate([one.held_out for one in outcomes])
    spread = (values[rows] - _mean(drawn, values, rows)) * np.sqrt(drawn.weights[rows])
    weights, residual, baseline, own = np.array(sizes).T
    scores = cross_scores(model, folds, weights, residual, baseline, own, norms(spread[None])[0])
    return replace(scores, nested=True)


def _mean(drawn: Drawn, values: np.ndarray, rows: np.ndarray) -> float:
    return float(np.average(values[rows], weights=drawn.weights[rows]))
