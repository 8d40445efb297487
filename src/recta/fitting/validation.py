"""The error on unseen rows: by folds, from their summaries, or on test rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from operator import add

import numpy as np

from recta.core.summarise import summarise
from recta.core.summary import Summary
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.estimators.training import Training, observations
from recta.fitting.imputation import for_design_fill, refilled, steps_to_mean
from recta.model.evidence import held_out_residuals
from recta.model.line import Line
from recta.model.model import Model
from recta.model.profile import cell_sizes
from recta.model.results import CrossScores, PinballScores, TestScores, defined, explained, squared
from recta.passes.dataset import Dataset
from recta.passes.held_rows import HeldRows
from recta.passes.rows import Rows
from recta.passes.splits import Folds, TimeFolds
from recta.solvers.ols import norms


@dataclass(frozen=True)
class CrossValidation:
    scores: CrossScores
    lines: Mapping[int, Line]  #: for each fold that was scored, the line fitted without it

    @property
    def is_forward(self) -> bool:
        return self.scores.scheme == TimeFolds.scheme


def cross_validate(
    model: Model, layout: Layout, tallies: Tally, folds: Folds | None, held: HeldRows | None = None
) -> CrossValidation | None:
    """For each fold: merge the others, solve, and score it. None if the rows are too few.

    In a series, the others are only the earlier ones. `layout` has all the terms, so that a
    selection is made afresh in each fold.
    """
    estimator, is_forward = model.estimator, isinstance(folds, TimeFolds)
    numbers = np.flatnonzero(tallies.dense.count)
    if folds is None or model.options.folds == 0 or len(numbers) < 2 + estimator.is_tuned:
        return None
    tallies = tallies if len(numbers) == len(tallies) else tallies[numbers]
    needed = 1 if estimator.is_penalised or estimator.chooses_terms else model.solution.df
    target = tallies.dense.select([tallies.dense.width - 1])
    lines, scored, residual, baseline = {}, [], [], []
    for at, among, others in _splits(tallies, is_forward):
        if (
            observations(others, layout.design.are_counts) < needed
            or len(among) < 1 + estimator.is_tuned
        ):
            if is_forward:
                continue  # a later fold has more rows before it
            return None
        try:
            line = _fitted_without(
                model,
                layout,
                others,
                partial(tallies.__getitem__, among),
                held and held.among(numbers[among]),
            )
        except RectaError:
            return None  # the method has no answer without some fold
        lines[int(numbers[at])] = line
        scored.append(at)
        residual.append(_beyond_rounding(model, line.residual_norm(tallies[at : at + 1])))
        baseline.append(_distance(target[at], float(others.dense[0].mean()[-1])))
    if not scored:
        return None
    target = target[np.array(scored)]
    spread = [float(target[at].spread()[0]) for at in range(len(scored))]
    weights = target.products.high[:, 0, 0]
    overall, naive = (norms(np.array([residual, baseline])) / math.sqrt(weights.sum())).tolist()
    fold_rmse = (np.array(residual) / np.sqrt(weights)).tolist()
    scores = CrossScores(
        folds=len(scored),
        mse=squared(overall),
        rmse=overall,
        # The mean of later rows is not known beforehand, so a series is set against the past's.
        r2=explained(
            overall, naive if is_forward else target.total().spread()[0] / math.sqrt(weights.sum())
        ),
        mse_sd=_spread(list(map(squared, fold_rmse))),
        rmse_sd=_spread(fold_rmse),
        r2_sd=_spread(list(map(explained, residual, baseline if is_forward else spread))),
        baseline_mse=squared(naive),
        baseline_rmse=naive,
        nested=estimator.is_tuned or estimator.chooses_terms,
        fold_rmse=fold_rmse,
        scheme=folds.scheme,
        by=getattr(folds, "column", None),
    )
    return CrossValidation(scores, lines)


def _splits(tallies: Tally, is_forward: bool) -> Iterator[tuple[int, np.ndarray, Tally]]:
    """Each fold to score, the folds that train for it, and their merged tally."""
    every = np.arange(len(tallies))
    if is_forward:
        earlier = accumulate((tallies[at : at + 1] for at in every[:-1]), Tally.merge)
        return ((at, every[:at], others) for at, others in enumerate(earlier, 1))
    return ((at, np.delete(every, at), others) for at, others in enumerate(tallies.without_each()))


def _fitted_without(
    model: Model, layout: Layout, others: Tally, inner: Callable[[], Tally], rows: HeldRows | None
) -> Line:
    design = layout.design
    steps = {} if rows else steps_to_mean(design, others)
    training = Training(
        layout,
        refilled(design, others, steps),
        lambda: refilled(design, inner(), steps),
        rows,
        model.solution,
    )
    estimate = model.estimator.fit(training)
    solution = for_design_fill(estimate.layout, estimate.solution, steps)
    return Line(estimate.layout, solution, cell_sizes(others))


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
        baseline_rmse=_distance(errors.select([1]), model.profile.mean[-1]) / root_weight,
    )


def score_quantile(
    model: Model, table: Dataset, held: HeldRows, validation: CrossValidation | None
) -> PinballScores | None:
    """On the test rows if there are any, and otherwise each fold by the line without it."""
    lines = validation.lines if validation else {}
    quantile, target = model.estimator.predicts_quantile or 0.5, shifted(held.y, 0.0)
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
    # The first rows of a series are never held out.
    return np.nan_to_num(figures) @ (~np.isnan(misses[0]) * rows.repeats * rows.precisions)


def _beyond_rounding(model: Model, length: float) -> float:
    """A line through every training row misses others by rounding alone, unless by much more."""
    is_rounding = not model.profile.residual_norm and length < 1e-12 * model.profile.spread[-1]
    return 0.0 if is_rounding else length


def _errors(line: Line, rows: Rows) -> Summary:
    assert rows.encoded.target is not None
    return summarise([np.abs(line.residuals(rows.encoded)), rows.encoded.target], rows.weights)


def _distance(column: Summary, value: float) -> float:
    """√Σ w (y − value)² from the summary of y."""
    return math.hypot(column.spread()[0], math.sqrt(column.weight) * (column.mean()[0] - value))


def _spread(values: Sequence[float | None]) -> float | None:
    if None in values or len(values) < 2:
        return None
    array = np.array(values)
    return defined(norms((array - array.mean())[None])[0] / math.sqrt(len(array) - 1))
