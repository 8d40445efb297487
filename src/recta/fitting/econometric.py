"""The fit of a formula with absorbed effects or instruments, from end to end.

Its purpose is its coefficients, so no rows are held out. With effects it takes four passes over
rows that are parsed once: their levels, their summary, their group sums and their demeaned summary.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from recta.checks.identification import identification_findings
from recta.design.design import Design
from recta.design.labels import LevelIndex, is_interned, whole_numbers
from recta.design.layout import Layout
from recta.design.syntax import Formula
from recta.errors import RectaError
from recta.estimators.econometric import WithinEstimator, estimator_for
from recta.estimators.stages import Stages
from recta.fitting.fit import as_read, row_report, too_few_rows
from recta.fitting.fitted import Fitted, Kept
from recta.fitting.job import Job
from recta.fitting.preparation import prepare, settle
from recta.fitting.series import Scheme, first_rows
from recta.inference.instruments import instrument_tests
from recta.inference.within import within_scores, within_terms
from recta.model.calibration import Calibration
from recta.model.evidence import Evidence
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.model.profile import Profile
from recta.options import flag
from recta.passes.census import panel_of
from recta.passes.dataset import Dataset
from recta.passes.demeaning import demeaned
from recta.passes.summary_pass import Ranges, gather

_LONG_TABLE = 50_000
_TAKEN = ("se", "lags", "cluster", "time", "level", "weights", "counts", "seed")


def fit_econometric(
    job: Job, formula: Formula, options: FitOptions, required: Sequence[str] = ()
) -> Fitted:
    _check_options(formula, options)
    settled = settle(job.source, formula, options)
    for term in settled.design.penalised_terms:
        raise RectaError(
            "{term!r} has a penalty of its own, so it does not go with absorbed effects or "
            "instruments. Use a spline such as ns(x, 4), or a plain category.",
            term=term.source,
        )
    required = [*required, *settled.design.absorbed_columns]
    dataset = prepare(job, settled.design, replace(options, folds=0), Scheme(), required)
    dataset = _with_compact_labels(dataset)
    dataset.expect_passes()
    panel = panel_of(dataset) if settled.design.absorbed else None
    if panel and not len(panel.incidence):
        raise RectaError(
            "Every row is alone in some level of {effects!r}, or is once such rows are left out. "
            "So the effects fit them all exactly, and no slope can be estimated. If they were "
            "meant as instruments, write `y ~ x | endogenous ~ instruments`.",
            effects=[term.label for term in settled.design.absorbed],
        )
    dataset = panel.dataset if panel else dataset
    gathered, counts = gather(dataset, options.seed, job.threads)
    if gathered is None or gathered.tally is None:
        raise too_few_rows(counts, len(settled.design.parts) + 1)
    design, tally = as_read(gathered.tally.keys, dataset.reader.design, job.source), gathered.tally
    stages = Stages(_laid_out(design, Layout.of(design, tally)), tally)
    if panel:
        design = _with_spellings(design, panel.indexes)
        layout = _laid_out(design, Layout.of(design, tally))
        within = demeaned(panel, layout, stages.summary, options.cluster, job.threads)
        stages = Stages(layout, tally, panel=panel, demeaned=within)
    elif stages.n < len(stages.model_layout.names):
        raise too_few_rows(counts, len(stages.model_layout.names))
    model = _model(formula, options, stages, gathered.ranges, dataset)
    rows = row_report(counts).without_singletons(panel.singletons if panel else 0)
    tests = instrument_tests(stages, options.vcov, dataset) if design.endogenous else None
    evidence = Evidence(model, gathered.reservoir.sample(design), dict)
    known = {
        "evidence": evidence,
        "train": within_scores(model, stages),
        "terms": within_terms(model),
        "importances": [],
        "instruments": tests,
        "findings": identification_findings(evidence, stages, rows, tests),
        "calibration": Calibration(),
        **dict.fromkeys(("validation", "unequal_variance", "sketch")),
    }
    kept = Kept(dataset, stages.layout, tally, gathered.reservoir, None)
    return Fitted(model, job.origin(), rows, settled.left_out, kept, known)


def _check_options(formula: Formula, options: FitOptions) -> None:
    given = options.given()
    if given.get("folds") == 0:
        del given["folds"]
    if options.time and options.se != "hac":
        raise RectaError(
            "With absorbed effects or instruments, --time only orders the rows for --se hac. "
            "To allow for each period, absorb it: `y ~ x | firm + year`."
        )
    if formula.instruments is None:
        given.pop("missing", None)
    if options.se in (None, *WithinEstimator.robust_errors):
        taken = {*_TAKEN, *options.questions()}
        given = {name: value for name, value in given.items() if name not in taken}
    else:
        given = {"se": options.se}
    for name, value in given.items():
        if name in ("folds", "test_size", "split_by", "shuffle"):
            raise RectaError(
                "{option} does not apply to a model with absorbed effects or instruments, which "
                "holds no rows out. To test its predictions, save it and use `recta score`.",
                option=flag(name),
            )
        if name == "missing":
            raise RectaError(
                "--missing fill does not apply to a model with instruments. Leave it out, and "
                "rows with gaps are dropped."
            )
        raise RectaError(
            "{option} does not apply to a model with absorbed effects or instruments. Leave it "
            "out, or write the formula without `|`, with C(column) for an effect.",
            option=f"{flag(name)} {value}" if name in ("method", "se") else flag(name),
        )


def _with_compact_labels(dataset: Dataset) -> Dataset:
    """The first rows choose each column's form, as all the batches must be able to join."""
    source, design = dataset.source, dataset.reader.design
    used = {name for one in design.transforms for name in one.columns}
    texts = sorted(n for n in {*dataset.reader.labels} - used if source.formats[n].kind == "text")
    is_short = 0 < (source.estimated_rows() or 0) < _LONG_TABLE
    if is_short or not texts or (head := first_rows(source, texts)) is None:
        return dataset
    named = tuple(column.name for column in head if whole_numbers(column) is None)
    numbered = tuple(name for name in texts if name not in named)
    return dataset.reading(numbered=numbered, named=(*dataset.reader.named, *named))


def _laid_out(design: Design, layout: Layout) -> Layout:
    return layout.keeping(sorted(layout.terms, key=design.instruments.__contains__))


def _with_spellings(design: Design, indexes: Sequence[LevelIndex]) -> Design:
    """Where NA was one of an effect's levels, it must be one in new rows too."""
    formats = dict(design.formats)
    for column in (column for index in indexes for column in index.levels):
        if (
            is_interned(column)
            and column.name in formats
            and (column.cast(pl.String) == "NA").any()
        ):
            formats[column.name] = replace(formats[column.name], na_is_missing=False)
    return replace(design, formats=formats)


def _model(
    formula: Formula, options: FitOptions, stages: Stages, ranges: Ranges, dataset: Dataset
) -> Model:
    estimate = estimator_for(stages.layout.design).fit(stages)
    covariance = stages.covariance(stages.equation, options.vcov, dataset)
    if estimate.effects:  # the effects take up the line's height at the means
        covariance = replace(covariance, origin=np.array(estimate.solution.origin))
    profile = Profile.of(stages.on(estimate.layout), stages.equation.residual_norm, ranges)
    return Model(formula.text, options, estimate, covariance, profile, None)
