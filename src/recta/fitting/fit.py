"""The fit from end to end: one summary pass, algebra on it, and more passes only where needed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from recta.core.summary import MAX_COLUMNS
from recta.data.source import Source
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.screening import MOST_MISSING
from recta.design.syntax import Formula
from recta.design.tally import Key
from recta.design.terms import too_wide
from recta.errors import RectaError
from recta.estimators.training import Training
from recta.fitting.fitted import Fitted, Kept
from recta.fitting.job import Job
from recta.fitting.leave_one_out import leave_one_out
from recta.fitting.precedence import with_categories_first
from recta.fitting.preparation import (
    Settled,
    is_wide,
    prepare,
    settle,
    with_columns_found,
    with_method_for,
)
from recta.fitting.series import Scheme, scheme_for
from recta.fitting.smearing import exact_factor
from recta.fitting.validation import cross_validate, score_quantile, score_test_rows
from recta.fitting.width import WIDE_METHODS, refuse_plainly_too_wide
from recta.messages import Message, Plural, Sentences
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.model.results import RowReport
from recta.passes.dataset import Dataset
from recta.passes.held_rows import hold
from recta.passes.penalised_pass import summary_pass
from recta.passes.rows import RowCounts
from recta.passes.sample import Reservoir
from recta.passes.splits import LeaveOneOut
from recta.passes.summary_pass import Gathered
from recta.passes.whole_table import gather_whole


def fit_model(
    job: Job,
    formula: Formula,
    options: FitOptions,
    required: Sequence[str] = (),
    scheme: Scheme | None = None,
) -> Fitted:
    """A comparison names further columns that a row must have, and one scheme for all its fits."""
    options = with_columns_found(options, job.source)
    refuse_plainly_too_wide(job.source, formula, options)
    if formula.after_bars:
        from recta.fitting.econometric import fit_econometric

        return fit_econometric(job, formula, options, required)
    settled, dataset, gathered, counts = _gathered(job, formula, options, required, scheme)
    options = with_method_for(settled.design, options)
    if isinstance(gathered, Reservoir) and counts.training:
        from recta.fitting.wide import fit_wide

        return fit_wide(job, formula.text, options, settled, dataset, gathered, counts)
    if not isinstance(gathered, Gathered) or gathered.tally is None:
        raise too_few_rows(counts, len(settled.design.parts) + settled.design.intercept)
    folds, estimator = gathered.tally, options.estimator
    design = as_read(folds.keys, dataset.reader.design, job.source)
    tally = folds.total()
    occupied = partial(folds.__getitem__, np.flatnonzero(folds.dense.count))
    training = Training(Layout.of(design, tally), tally, occupied)
    _check_trainable(training, options, counts)
    if not estimator.is_penalised:
        training = with_categories_first(training)
    layout = training.layout
    if estimator.needs_rows:
        training = replace(training, rows=hold(dataset, layout, counts.training))
    model = Model.fit(formula.text, options, training, gathered.ranges, dataset)

    # Whatever needs every row is done now. The rest waits until it is read.
    known: dict[str, object] = {}
    if dataset.reader.test:
        known["test"] = score_test_rows(model, dataset)
    if held := training.rows:
        known["validation"] = validation = cross_validate(
            model, layout, folds, dataset.reader.folds, held
        )
        if estimator.is_off_centre and (known.get("test") or validation):
            known["pinball"] = score_quantile(model, dataset, held, validation)
    elif isinstance(dataset.reader.folds, LeaveOneOut):
        known["validation"] = leave_one_out(model, dataset)
    is_sampled = counts.usable > gathered.reservoir.limit
    smearing = exact_factor(model, dataset) if is_sampled else None
    kept = Kept(dataset, layout, folds, gathered.reservoir, smearing)
    fitted = Fitted(model, job.origin(), row_report(counts), settled.left_out, kept, known)
    if job.engine and is_sampled:
        _ = fitted.robust  # its pass must run while the cluster is there
    return fitted


def row_report(counts: RowCounts) -> RowReport:
    dropped = counts.read - counts.usable
    return RowReport(counts.read, counts.usable, dropped, dict(counts.missing), counts.zero_weight)


def _check_trainable(training: Training, options: FitOptions, counts: RowCounts) -> None:
    size, estimator = len(training.layout.names), options.estimator
    if training.n < (2 if estimator.is_penalised or estimator.chooses_terms else size):
        raise too_few_rows(counts, size)
    check_weight(training.tally.dense[0].weight)


def check_weight(total: float) -> None:
    if total < 1e-100:
        raise RectaError("The weights are all below 1e-100. Multiply them by a constant.")


def too_few_rows(counts: RowCounts, coefficients: int) -> RectaError:
    if not counts.read:
        return RectaError("The table has no rows.")
    rows = counts.training
    sentences = [
        Message(
            "Too few rows: {rows} for {coefficients}.",
            rows=Plural("{n:,} usable row", "{n:,} usable rows", rows),
            coefficients=Plural("{n:,} coefficient", "{n:,} coefficients", coefficients),
        )
    ]
    lost = [
        Plural("{n:,} row lacks {column!r}", "{n:,} rows lack {column!r}", n, column=column)
        for column, n in counts.missing.most_common()
    ]
    if n := counts.zero_weight:
        lost.append(Plural("{n:,} row has a weight of 0", "{n:,} rows have a weight of 0", n))
    if n := counts.usable - rows:
        lost.append(
            Plural("{n:,} row is held out for testing", "{n:,} rows are held out for testing", n)
        )
    if lost:
        sentences.append(Message("Of the {read:,} read, {lost}.", read=counts.read, lost=lost))
    if counts.missing:
        sentences.append(Message("Leave out a column, or keep its rows with --missing fill."))
    if rows > 1:
        sentences.append(WIDE_METHODS)
    elif not lost:
        sentences.append(Message("Add rows, or use fewer predictors."))
    return RectaError(Sentences(sentences))


def _gathered(
    job: Job, formula: Formula, options: FitOptions, required: Sequence[str], scheme: Scheme | None
) -> tuple[Settled, Dataset, Gathered | Reservoir | None, RowCounts]:
    """The summary pass, made again if a column that `.` took proves sparse past the first rows.

    Of a wide table it gives the rows instead.
    """
    lacking: dict[str, float] = {}
    while True:
        settled = settle(job.source, formula, options, lacking=lacking)
        options = with_method_for(settled.design, options)
        chosen = scheme or scheme_for(job.source, [settled.design], options)
        dataset = prepare(job, settled.design, options, chosen, required)
        gathered, counts = _one_pass(dataset, options, job)
        shares = {name: n / counts.read for name, n in counts.missing.items()}
        sparse = {
            name: shares[name] for name in settled.by_dot if shares.get(name, 0) > MOST_MISSING
        }
        if not sparse:
            return settled, dataset, gathered, counts
        lacking |= sparse


def _one_pass(
    dataset: Dataset, options: FitOptions, job: Job
) -> tuple[Gathered | Reservoir | None, RowCounts]:
    design = dataset.reader.design
    if is_wide(dataset, options):
        return gather_whole(dataset, len(design.parts))
    if len(design.parts) > MAX_COLUMNS:
        raise too_wide()
    return summary_pass(design)(dataset, options.seed, job.threads)


def as_read(cells: Iterable[Key], design: Design, source: Source) -> Design:
    """The design with the spellings that the whole table showed, not just its first rows."""
    formats = {name: source.formats[name] for name in design.formats}
    for part, levels in cells:
        if "NA" in levels and (name := design.parts[part].categories[levels.index("NA")].column):
            formats[name] = replace(formats[name], na_is_missing=False)
    return design if formats == design.formats else replace(design, formats=formats)
