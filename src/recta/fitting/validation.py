"""The error on unseen rows: by folds, from their summaries, or on test rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from operator import add

import numpy as np

from recta.core.summarise import summarise
from recta.core.summary import Summary
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.fitting.imputation import for_design_fill, refilled, steps_to_mean
from recta.fitting.options import PENALISED
from recta.model.line import Line
from recta.model.methods import Training, observations, train
from recta.model.model import Model
from recta.model.results import CrossScores, PinballScores, TestScores, defined, explained, squared
from recta.passes.dataset import Dataset
from recta.passes.held_rows import HeldRows
from recta.passes.rows import Rows
from recta.solvers.ols import lengths


@dataclass(frozen=True)
class CrossValidation:
    scores: CrossScores
    lines: Mapping[int, Line]  #: for each fold, the line fitted without it


def cross_validate(
    model: Model, layout: Layout, folds: Tally, held: HeldRows | None
) -> CrossValidation | None:
    """For each fold: merge the others, solve, and score it. None if the rows are too few.

    `layout` has all the terms, so that a selection is made afresh in each fold.
    """
    options = model.options
    numbers = np.flatnonzero(folds.dense.count)
    if len(numbers) < len(folds):
        folds = folds[numbers]
    largest = max(observations(folds[i : i + 1], options) for i in range(len(folds)))
    needed = 1 if options.method in PENALISED or options.select else model.trained.solution.df
    if len(folds) < 2 + options.is_tuned or model.n - largest < needed:
        return None
    lines, residual, baseline, spread = {}, [], [], []
    target = folds.dense.select([folds.dense.width - 1])
    try:
        for at, (line, mean) in enumerate(_fold_lines(model, layout, folds, held, numbers)):
            lines[int(numbers[at])] = line
            residual.append(line.residual_length(folds[at : at + 1]))
            baseline.append(_distance(target[at], mean))
            spread.append(float(target[at].spread()[0]))
    except RectaError:
        return None  # the method has no answer without some fold
    residual = [_beyond_rounding(model, length) for length in residual]
    root_weights = np.sqrt(target.products.high[:, 0, 0])
    overall, naive = (
        lengths(np.array([residual, baseline])) / math.sqrt(model.summary.weight)
    ).tolist()
    fold_rmse = np.array(residual) / root_weights
    scores = CrossScores(
        folds=len(folds),
        mse=squared(overall),
        rmse=overall,
        r2=explained(overall, target.total().spread()[0] / math.sqrt(model.summary.weight)),
        mse_sd=_spread([squared(rmse) for rmse in fold_rmse.tolist()]),
        rmse_sd=_spread(fold_rmse.tolist()),
        r2_sd=_spread(list(map(explained, residual, spread))),
        baseline_mse=squared(naive),
        baseline_rmse=naive,
        nested=options.is_tuned or bool(options.select),
        fold_rmse=fold_rmse.tolist(),
    )
    return CrossValidation(scores, lines)


def _fold_lines(
    model: Model, layout: Layout, folds: Tally, held: HeldRows | None, numbers: np.ndarray
) -> Iterator[tuple[Line, float]]:
    """Without each fold in turn: the line, and the target's mean."""
    design = layout.design
    for at, others in enumerate(folds.without_each()):
        steps = {} if held else steps_to_mean(design, others)

        def inner(at: int = at, steps: Mapping[str, float] = steps) -> Tally:
            return refilled(design, folds[np.delete(np.arange(len(folds)), at)], steps)

        rows = held and held.outside(numbers[at])
        training = Training(
            layout, refilled(design, others, steps), inner, rows, model.trained.solution
        )
        trained = train(training, model.options)
        solution = for_design_fill(trained.layout, trained.solution, steps)
        yield Line(trained.layout, solution, others), float(others.dense[0].mean()[-1])


def score_test_rows(model: Model, table: Dataset) -> TestScores | None:
    errors = table.reduce(partial(_errors, model.line), of=Rows.testing)
    if errors is None:
        return None
    root_weight = math.sqrt(errors.weight)
    residual = _beyond_rounding(model, float(errors.spread(centred=False)[0]))
    return TestScores(
        n=round(errors.weight) if model.options.counts else int(errors.count),
        mse=squared(residual / root_weight),
        rmse=residual / root_weight,
        mae=residual and float(errors.mean()[0]),
        r2=explained(residual, float(errors.spread()[1])),
        baseline_rmse=_distance(errors.select([1]), model.summary.mean()[-1]) / root_weight,
    )


def score_quantile(
    model: Model, table: Dataset, held: HeldRows, lines: Mapping[int, Line]
) -> PinballScores | None:
    """On the test rows if there are any, and otherwise each fold by the line in `lines`."""
    quantile, target = model.options.quantile or 0.5, shifted(held.y, 0.0)
    constant = float(np.quantile(target, quantile, method="inverted_cdf", weights=held.weights))
    among = Rows.testing if table.reader.test else Rows.training
    sums = table.reduce(partial(_pinball_sums, model, lines, quantile, constant), add, among)
    return None if sums is None else PinballScores(*(sums[1:] / sums[0]).tolist())


def _pinball_sums(
    model: Model, lines: Mapping[int, Line], quantile: float, constant: float, rows: Rows
) -> np.ndarray:
    assert rows.encoded.target is not None
    misses = np.array(
        [held_out_residuals(model, rows, lines), shifted(rows.encoded.target, constant)]
    )
    figures = np.array([np.ones(len(rows)), *misses * (quantile - (misses < 0)), misses[0] <= 0])
    return figures.sum(axis=1) if rows.weights is None else figures @ rows.weights


def held_out_residuals(model: Model, rows: Rows, lines: Mapping[int, Line]) -> np.ndarray:
    """Each row's residual from a line that never saw it; NaN if there is no such line."""
    residuals = np.full(len(rows), np.nan)
    tested = np.zeros(len(rows), bool) if rows.test is None else rows.test
    scored = [
        (model.line, tested),
        *((line, ~tested & (rows.fold == f)) for f, line in lines.items()),
    ]
    for line, among in scored:
        if among.any():
            residuals[among] = line.residuals(rows.take(np.flatnonzero(among)).encoded)
    return residuals


def _beyond_rounding(model: Model, length: float) -> float:
    """A line through every training row misses others by rounding alone, unless by much more."""
    is_rounding = not model.residual_length and length < 1e-12 * model.summary.spread()[-1]
    return 0.0 if is_rounding else length


def _errors(line: Line, rows: Rows) -> Summary:
    assert rows.encoded.target is not None
    return summarise([np.abs(line.residuals(rows.encoded)), rows.encoded.target], rows.weights)


def _distance(column: Summary, value: float) -> float:
    """√Σ w (y − value)² from the summary of y."""
    return math.hypot(column.spread()[0], math.sqrt(column.weight) * (column.mean()[0] - value))


def _spread(values: list[float | None]) -> float | None:
    if None in values:
        return None
    array = np.array(values)
    return defined(lengths((array - array.mean())[None])[0] / math.sqrt(len(array) - 1))
