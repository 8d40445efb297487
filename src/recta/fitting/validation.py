"""The error on unseen rows: by folds, from their summaries, or on test rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from recta.core.summarise import summarise
from recta.core.summary import Summary
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.other_folds import other_folds
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.estimators.training import Training, observations
from recta.fitting.imputation import for_design_fill, refilled, steps_to_mean
from recta.model.evidence import FoldLines, held_out_residuals
from recta.model.line import Line, residual_norms
from recta.model.model import Model
from recta.model.profile import cell_sizes
from recta.model.results import CrossScores, PinballScores, TestScores, defined, explained, squared
from recta.passes.dataset import Dataset
from recta.passes.held_rows import HeldRows
from recta.passes.rows import Rows
from recta.passes.splits import Folds, TimeFolds
from recta.solvers.fold_lines import MOST_COLUMNS, well_conditioned_lines
from recta.solvers.ols import norms
from recta.solvers.solution import Solution
from recta.structs import struct


@struct
class CrossValidation:
    scores: CrossScores
    lines: FoldLines  #: of the folds that were scored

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
    if (scored := scored_folds(model, layout, tallies, numbers, is_forward, held)) is None:
        return None
    lines, residual, means = scored
    first = len(tallies) - len(lines)
    target = tallies.dense[first:].select([tallies.dense.width - 1])
    weights, centres, spread = target.products.high[:, 0, 0], target.mean(), target.spread()[:, 0]
    baseline = np.hypot(spread, np.sqrt(weights) * (centres[:, 0] - means))
    total = model.profile.spread[-1]
    scores = cross_scores(model, folds, weights, residual, baseline, spread, total)
    if is_forward:
        scores = replace(scores, later_rows=observations(tallies[first:], layout.design.are_counts))
    return CrossValidation(scores, dict(zip(numbers[first:].tolist(), lines, strict=True)))


def cross_scores(
    model: Model,
    folds: Folds,
    weights: np.ndarray,
    residual: np.ndarray,
    baseline: np.ndarray,
    spread: np.ndarray,
    total: float,
) -> CrossScores:
    """From each fold's weight and three norms, and the norm of the whole target about its mean.

    They are those of its residuals, of its target about the others' mean, and about its own.
    """
    is_forward, root_weight = isinstance(folds, TimeFolds), math.sqrt(weights.sum())
    residual = _beyond_rounding(model, residual)
    overall, naive = (norms(np.array([residual, baseline])) / root_weight).tolist()
    fold_rmse = residual / np.sqrt(weights)
    with np.errstate(all="ignore"):
        fold_r2 = 1 - np.square(residual / (baseline if is_forward else spread))
        fold_mse = np.where((fold_rmse > 0) & (fold_rmse < 1e-154), np.nan, np.square(fold_rmse))
        figures = np.array([fold_mse, fold_rmse, fold_r2])
        sds = norms(figures - figures.mean(axis=1, keepdims=True)) / np.sqrt(len(weights) - 1)
    mse_sd, rmse_sd, r2_sd = map(defined, sds.tolist())
    return CrossScores(
        folds=len(weights),
        mse=squared(overall),
        rmse=overall,
        # The mean of later rows is not known beforehand, so a series is set against the past's.
        r2=explained(overall, naive if is_forward else float(total) / root_weight),
        mse_sd=mse_sd,
        rmse_sd=rmse_sd,
        r2_sd=r2_sd,
        baseline_mse=squared(naive),
        baseline_rmse=naive,
        nested=model.estimator.is_tuned or model.estimator.chooses_terms,
        fold_rmse=fold_rmse.tolist(),
        scheme=folds.scheme,
        by=getattr(folds, "column", None),
    )


def scored_folds(
    model: Model,
    layout: Layout,
    tallies: Tally,
    numbers: np.ndarray,
    is_forward: bool = False,
    held: HeldRows | None = None,
    first: int = 0,
) -> tuple[list[Line], np.ndarray, np.ndarray] | None:
    """For each fold: the line without it, the norm of its residuals, and the others' mean target.

    Those before the `first` only train. So do those of a series that have too few rows before them.
    """
    estimator, every = model.estimator, np.arange(len(tallies))
    needed = 1 if estimator.is_penalised or estimator.chooses_terms else model.solution.df
    lines: list[Line] = []
    residual, means = [], []
    for run, stack in other_folds(tallies, is_forward):
        rows = stack.dense.products.high[:, 0, 0] if layout.design.are_counts else stack.dense.count
        lacking = rows.round() < max(needed, 1)
        passed = every[run] < first
        if is_forward:
            passed |= lacking | (every[run] < 1 + estimator.is_tuned)
        if (lacking & ~passed).any():
            return None
        if passed.all():
            continue
        if passed.any():
            run, stack = slice(run.start + passed.sum(), run.stop), stack[passed.sum() :]
        for at, solution in enumerate(_solved_together(model, layout, stack)):
            if solution:
                lines.append(Line(layout, solution, cell_sizes(stack, at)))
                continue
            among = partial(_training_folds, len(tallies), run.start + at, is_forward)
            try:
                line = _fitted_without(
                    model,
                    layout,
                    stack[at : at + 1],
                    lambda among=among: tallies[among()],  # type: ignore[misc]
                    held and held.among(numbers[among()]),
                )
            except RectaError:
                return None  # the method has no answer without some fold
            lines.append(line)
        residual.append(residual_norms(lines[-len(stack) :], tallies[run]))
        means.append(stack.dense.mean()[:, -1])
    return (lines, np.concatenate(residual), np.concatenate(means)) if lines else None


def _training_folds(count: int, held_out: int, is_forward: bool) -> np.ndarray:
    return np.arange(held_out) if is_forward else np.delete(np.arange(count), held_out)


def _solved_together(model: Model, layout: Layout, stack: Tally) -> Sequence[Solution | None]:
    """The lines that need no fit of their own. Each of the others is None."""
    if not model.estimator.is_plain or layout.width > MOST_COLUMNS:
        return [None] * len(stack)
    # Least squares predicts the same whatever fills the gaps, as long as training has some gaps.
    design, estimable = layout.design, ~np.isnan(model.estimates)
    may_vanish = not any(design.terms[i].marks_gaps for i in layout.terms)
    if not may_vanish and not estimable.all():
        return [None] * len(stack)
    return well_conditioned_lines(layout.summary(stack), design.intercept, estimable, may_vanish)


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
    residual = float(_beyond_rounding(model, errors.spread(centred=False))[0])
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
    model: Model, lines: FoldLines, quantile: float, constant: float, rows: Rows
) -> np.ndarray:
    assert rows.encoded.target is not None
    misses = np.array(
        [held_out_residuals(model, rows, lines), shifted(rows.encoded.target, constant)]
    )
    figures = np.array([np.ones(len(rows)), *misses * (quantile - (misses < 0)), misses[0] <= 0])
    # The first rows of a series are never held out.
    return np.nan_to_num(figures) @ (~np.isnan(misses[0]) * rows.repeats * rows.precisions)


def _beyond_rounding(model: Model, norm: np.ndarray) -> np.ndarray:
    """A line through every training row misses others by rounding alone, unless by much more."""
    if model.profile.residual_norm:
        return norm
    return np.where(norm < 1e-12 * model.profile.spread[-1], 0.0, norm)


def _errors(line: Line, rows: Rows) -> Summary:
    assert rows.encoded.target is not None
    return summarise([np.abs(line.residuals(rows.encoded)), rows.encoded.target], rows.weights)


def _distance(column: Summary, value: float) -> float:
    """√Σ w (y − value)² from the summary of y."""
    return math.hypot(column.spread()[0], math.sqrt(column.weight) * (column.mean()[0] - value))
