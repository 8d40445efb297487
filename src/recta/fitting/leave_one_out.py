"""Leave-one-out for least squares: without its own row, a residual is e / (1 − leverage)."""

from __future__ import annotations

from functools import partial
from operator import add

import numpy as np

from recta.design.tally import Tally
from recta.fitting.validation import CrossValidation, cross_scores, scored_folds
from recta.model.line import Line
from recta.model.model import Model
from recta.model.residuals import row_figures
from recta.passes.dataset import Dataset
from recta.passes.rows import Rows

#: A row with more leverage would lose digits to that division, so the model is fitted without it.
_MOST_LEVERAGE = 0.999


def leave_one_out(model: Model, dataset: Dataset) -> CrossValidation | None:
    """Each fold of the dataset is one row."""
    assert dataset.reader.folds is not None
    table = np.concatenate(dataset.reduce(partial(_figures, model), add) or [], axis=1)
    by_fold = np.empty_like(table)
    by_fold[:, table[0].astype(int)] = table
    _, position, weights, actual, residuals, leverage = by_fold
    is_refitted = leverage > _MOST_LEVERAGE
    residuals = residuals / np.where(is_refitted, 1.0, 1 - leverage)
    if is_refitted.any():
        if (found := _by_refitting(model, dataset, is_refitted)) is None:
            return None
        residuals[is_refitted] = found
    profile, root = model.profile, np.sqrt(weights)
    from_mean = (actual - profile.mean[-1]) * profile.weight / (profile.weight - weights)
    norms = root * np.abs(residuals), root * np.abs(from_mean), np.zeros(len(root))
    scores = cross_scores(model, dataset.reader.folds, weights, *norms, profile.spread[-1])
    by_position = np.full(int(position.max()) + 1, np.nan)
    by_position[position.astype(int)] = residuals
    return CrossValidation(scores, by_position)


def _figures(model: Model, rows: Rows) -> list[np.ndarray]:
    figures, weights = row_figures(model, rows), rows.repeats * rows.precisions * np.ones(len(rows))
    leverage = figures.leverage * rows.repeats
    return [
        np.array([rows.fold, rows.position, weights, figures.actual, figures.residual, leverage])
    ]


def _by_refitting(model: Model, dataset: Dataset, chosen: np.ndarray) -> np.ndarray | None:
    """The residuals of some rows, each of which gets a summary. The others share the first."""
    places, count = np.cumsum(chosen) * chosen, int(chosen.sum())
    tallies = dataset.reduce(partial(_tally, places, count + 1))
    assert tallies is not None
    scored = scored_folds(model, model.layout, tallies, np.arange(count + 1), first=1)
    if scored is None:
        return None
    residuals = np.empty(count)
    lines = dict(enumerate(scored[0], 1))
    for place, residual in dataset.reduce(partial(_residuals, places, lines), add) or ():
        residuals[place - 1] = residual
    return residuals


def _tally(places: np.ndarray, stack: int, rows: Rows) -> Tally:
    return Tally.of(rows.encoded, rows.weights, (places[rows.fold], stack))


def _residuals(places: np.ndarray, lines: dict[int, Line], rows: Rows) -> list[tuple[int, float]]:
    own = places[rows.fold]
    return [
        (own[at], lines[own[at]].residuals(rows.encoded.take(np.array([at])))[0])
        for at in np.flatnonzero(own)
    ]
