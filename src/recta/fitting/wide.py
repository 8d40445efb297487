"""The fit of a table with more columns than rows: from its rows, not from its sums."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from recta.core.pairs import Pair
from recta.core.threads import one_blas_thread
from recta.design.encoding import Encoded
from recta.design.layout import Layout
from recta.design.matrix import shifted
from recta.design.tally import Key
from recta.design.terms import MAX_WIDTH
from recta.estimators.penalised import PenalisedEstimator
from recta.fitting.fit import as_read, check_weight, row_report, too_few_rows
from recta.fitting.fitted import Fitted, Kept
from recta.fitting.job import Job
from recta.fitting.preparation import Settled
from recta.fitting.validation import CrossValidation, cross_scores, score_test_rows
from recta.inference.importance import Importance, covariance_shares
from recta.model.line import Line
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.model.profile import Profile
from recta.passes.dataset import Dataset
from recta.passes.held_rows import HeldRows
from recta.passes.rows import RowCounts, Rows
from recta.passes.sample import Reservoir
from recta.passes.splits import TimeFolds
from recta.passes.summary_pass import ranges_of
from recta.passes.whole_table import check_cells
from recta.solvers.ols import norms
from recta.solvers.solution import Solution


def fit_wide(
    job: Job,
    formula: str,
    options: FitOptions,
    settled: Settled,
    dataset: Dataset,
    reservoir: Reservoir,
    counts: RowCounts,
) -> Fitted:
    sample = reservoir.sample(dataset.reader.design)
    rows, estimator = sample.rows.training(), options.estimator
    cells = _cell_sizes(rows.encoded, rows.weights)
    layout = _layout(rows, cells, job)
    n = round(np.sum(rows.repeats * np.ones(len(rows))))
    if not isinstance(estimator, PenalisedEstimator) or n < 2:
        raise too_few_rows(counts, len(layout.names))
    check_cells(len(rows), layout.width)
    assert rows.encoded.target is not None
    held = HeldRows(layout.exact_matrix(rows.encoded), rows.encoded.target, rows.weights, rows.fold)
    check_weight(_weights(held).sum())
    estimate = estimator.fit_rows(layout, held)
    profile = _profile(rows, held, layout, estimate.solution, cells, n)
    model = Model(formula, options, estimate, None, profile, None)
    known = {"test": score_test_rows(model, dataset)} if dataset.reader.test else {}
    kept = Kept(dataset, layout, None, reservoir, None)
    fitted = WideFitted(model, job.origin(), row_report(counts), settled.left_out, kept, known)
    fitted.sample, fitted.training, fitted.held = sample, rows, held
    return fitted


class WideFitted(Fitted):
    """What another fit works out from its sums, this one does from its rows."""

    training: Rows
    held: HeldRows

    @cached_property
    def validation(self) -> CrossValidation | None:
        with one_blas_thread():
            return _cross_validate(self)

    @cached_property
    def importances(self) -> list[Importance]:
        held, model = self.held, self.model
        centred = shifted(held.X, model.profile.mean[:-1])
        with one_blas_thread():
            fitted = centred @ model.solution.slopes
            fitted /= np.abs(fitted).max() or 1.0
            return covariance_shares(model, (_weights(held) * fitted) @ centred)

    def slopes_along(self, alphas: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        estimator = self.model.estimator
        assert isinstance(estimator, PenalisedEstimator)
        problem = estimator.problem(self.model.layout, self.held)
        alphas = problem.grid() if alphas is None else alphas
        return alphas, problem.slopes(alphas)


def _cross_validate(fitted: WideFitted) -> CrossValidation | None:
    model, rows, held, estimator = (
        fitted.model,
        fitted.training,
        fitted.held,
        fitted.model.estimator,
    )
    folds = fitted.kept and fitted.kept.dataset.reader.folds
    if not folds or model.options.folds == 0 or held.fold is None:
        return None
    assert isinstance(estimator, PenalisedEstimator)
    numbers, is_forward = np.unique(held.fold), isinstance(folds, TimeFolds)
    if len(numbers) < 2 + estimator.is_tuned:
        return None
    levels, weights = replace(rows.encoded, dense={}), _weights(held)
    actual = shifted(held.y, model.profile.mean[-1])
    residuals, figures = np.full(len(fitted.sample.rows), np.nan), []
    for at in range((1 + estimator.is_tuned) * is_forward, len(numbers)):
        trains = np.isin(held.fold, numbers[:at] if is_forward else np.delete(numbers, at))
        train, test = np.flatnonzero(trains), np.flatnonzero(held.fold == numbers[at])
        solution = estimator.fit_rows(model.layout, held.take(train), is_fold=True).solution
        line = Line(model.layout, solution, _cell_sizes(levels.take(train), weights[train]))
        missed = held.take(test).residuals(solution) - line.unseen_heights(levels.take(test))
        residuals[rows.position[test]] = missed
        means = (np.average(actual[some], weights=weights[some]) for some in (train, test))
        errors = np.array([missed, *(actual[test] - mean for mean in means)])
        figures.append([weights[test].sum(), *norms(errors * np.sqrt(weights[test]))])
    totals, residual, baseline, spread = np.transpose(figures)
    total = model.profile.spread[-1]
    scores = cross_scores(model, folds, totals, residual, baseline, spread, total)
    return CrossValidation(scores, residuals)


def _weights(held: HeldRows) -> np.ndarray:
    return np.ones(len(held.y)) if held.weights is None else held.weights


def _cell_sizes(rows: Encoded, weights: np.ndarray | None) -> dict[Key, tuple[float, float]]:
    sizes = {}
    for part, cells in rows.cells.items():
        counts, totals = (np.bincount(cells.codes, of, len(cells.levels)) for of in (None, weights))
        for levels, count, total in zip(cells.levels, counts, totals, strict=True):
            sizes[part, levels] = float(count), float(total)
    return sizes


def _layout(rows: Rows, cells: Mapping[Key, object], job: Job) -> Layout:
    """With every term, but for the indicators of columns that had no gaps."""
    design, dense = as_read(cells, rows.design, job.source), rows.encoded.dense
    terms = [
        i
        for i, term in enumerate(design.terms)
        if not term.marks_gaps or Pair.of(dense[design.parts_of[i][0]]).high.any()
    ]
    return Layout(design, cells, terms, MAX_WIDTH)


def _profile(
    rows: Rows,
    held: HeldRows,
    layout: Layout,
    solution: Solution,
    cells: Mapping[Key, tuple[float, float]],
    n: int,
) -> Profile:
    weights, root = _weights(held), np.sqrt(_weights(held))
    figures = []
    for values in (held.X, held.y[:, None]):
        high = values.high if isinstance(values, Pair) else values
        # About the first row, so that a constant column has no spread at all.
        centred = shifted(values, first := high[0].astype(float))
        centred -= (offset := weights @ centred / weights.sum())
        centred *= root[:, None]
        figures.append([first + offset, norms(centred.T), high.min(axis=0), high.max(axis=0)])
    mean, spread, low, top = np.hstack(figures)
    places = [layout.place.get((part, ()), -1) for part in layout.design.dense_parts]
    return Profile(
        n=n,
        rows=len(rows),
        weight=float(weights.sum()),
        log_weight=math.fsum(np.log(weights)),
        residual_norm=float(norms((root * held.residuals(solution))[None])[0]),
        mean=mean,
        spread=spread,
        minimum=low,
        maximum=top,
        cells=cells,
        ranges=ranges_of(rows, low[places], top[places]),
    )
