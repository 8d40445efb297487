"""The fit from end to end: one summary pass, algebra on it, and more passes only where needed."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from recta.checks import findings
from recta.checks.evidence import Evidence
from recta.data.read_options import ReadOptions
from recta.data.source import Source
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.screening import MOST_MISSING
from recta.design.syntax import Formula
from recta.design.tally import Tally
from recta.errors import RectaError
from recta.fitting.fitted import Fitted, Origin
from recta.fitting.options import PENALISED, FitOptions
from recta.fitting.preparation import Settled, prepare, settle, with_columns_found
from recta.fitting.validation import cross_validate, score_quantile, score_test_rows
from recta.messages import Message, Plural, Sentences
from recta.model.methods import Training, observations, train
from recta.model.model import Model
from recta.model.results import RowReport, note
from recta.model.row_facts import with_row_facts
from recta.passes.dataset import Dataset, Engine
from recta.passes.held_rows import hold
from recta.passes.rows import RowCounts
from recta.passes.summary_pass import Gathered, gather


@dataclass(frozen=True)
class Job:
    """A table, and the means to read it."""

    source: Source
    reading: ReadOptions = field(default_factory=ReadOptions)
    threads: int | None = None
    engine: Engine | None = None

    def origin(self) -> Origin:
        source = self.source
        fingerprints, notes = tuple(source.fingerprint()), tuple(source.notes())
        return Origin(source.name, self.reading, fingerprints, notes, source.paths)


def fit_model(
    job: Job, formula: Formula, options: FitOptions, required: Sequence[str] = ()
) -> Fitted:
    """`required` names further columns that a row must have to be used."""
    options = with_columns_found(options, job.source)
    settled, table, gathered = _gathered(job, formula, options, required)
    counts = table.counts
    if gathered is None or gathered.tally is None:
        raise too_few_rows(counts, len(settled.design.terms) + settled.design.intercept)
    folds, design = gathered.tally, _as_read(gathered.tally, table.reader.design, job.source)
    tally = folds.total()
    layout = Layout.of(design, tally)
    check_trainable(layout, tally, options, counts)
    held = None
    if options.method == "lad":
        from recta.solvers.quantile.regression import check_size

        check_size(counts.training, layout.width)
        held = hold(table, layout, options.cluster)
    occupied = partial(folds.__getitem__, np.flatnonzero(folds.dense.count))
    trained = train(Training(layout, tally, occupied, held), options)
    model = Model(formula.text, options, tally, trained, gathered.ranges)

    validation = cross_validate(model, layout, folds, held) if options.folds != 0 else None
    cv = validation.scores if validation else None
    test = score_test_rows(model, table) if table.reader.test else None
    lines, pinball = validation.lines if validation else {}, None
    if held and options.is_off_centre and (test or cv):
        pinball = score_quantile(model, table, held, lines)
    sample = gathered.reservoir.sample(design)
    evidence = with_row_facts(Evidence(model, sample, lines), table, held)
    model, rows = evidence.model, row_report(counts)
    found = findings(model, rows, test or cv, evidence)
    if options.folds != 0 and not cv:
        found.append(note("no_cross_validation"))
    return Fitted(
        model, job.origin(), rows, settled.left_out, cv, test, found, pinball, evidence, table
    )


def row_report(counts: RowCounts) -> RowReport:
    dropped = counts.read - counts.usable
    return RowReport(counts.read, counts.usable, dropped, dict(counts.missing), counts.zero_weight)


def check_trainable(layout: Layout, tally: Tally, options: FitOptions, counts: RowCounts) -> None:
    size = len(layout.names)
    needed = 2 if options.method in PENALISED or options.select else size
    if observations(tally, options) < needed:
        raise too_few_rows(counts, size)
    if tally.dense[0].weight < 1e-100:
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
        sentences.append(Message("--method ridge and --method lasso take more columns than rows."))
    elif not lost:
        sentences.append(Message("Add rows, or use fewer predictors."))
    return RectaError(Sentences(sentences))


def _gathered(
    job: Job, formula: Formula, options: FitOptions, required: Sequence[str]
) -> tuple[Settled, Dataset, Gathered | None]:
    """The summary pass, made again if a column that `.` took proves sparse past the first rows."""
    lacking: dict[str, float] = {}
    while True:
        settled = settle(job.source, formula, options, lacking=lacking)
        table = prepare(job.source, settled.design, options, job.engine, required)
        gathered = gather(table, options.seed, job.threads)
        shares = {name: n / table.counts.read for name, n in table.counts.missing.items()}
        sparse = {
            name: shares[name] for name in settled.by_dot if shares.get(name, 0) > MOST_MISSING
        }
        if not sparse:
            return settled, table, gathered
        lacking |= sparse


def _as_read(tally: Tally, design: Design, source: Source) -> Design:
    """The design with the spellings that the whole table showed, not just its first rows."""
    formats = {name: source.formats[name] for name in design.formats}
    for part, levels in tally.keys:
        if "NA" in levels and (name := design.parts[part].categories[levels.index("NA")].column):
            formats[name] = replace(formats[name], na_is_missing=False)
    return replace(design, formats=formats)
