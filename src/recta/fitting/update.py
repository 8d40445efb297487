"""Adding rows to a model, and merging models: their summaries add, and are solved again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from recta.checks import findings
from recta.data.infer.units import same_unit
from recta.data.source import ColumnFormat, Source
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.tally import Tally
from recta.errors import RectaError, unknown_column
from recta.estimators.training import Training
from recta.fitting.fit import row_report
from recta.fitting.fitted import Fitted
from recta.fitting.growth import (
    check_conditions_apart,
    check_not_grown,
    have_a_file_in_common,
    identity,
    old_rows,
)
from recta.fitting.imputation import movable, refilled
from recta.fitting.job import Job, Origin
from recta.fitting.overlap import shared_rows, sketch_of
from recta.fitting.precedence import with_categories_first
from recta.fitting.preparation import with_columns_found
from recta.messages import Message
from recta.model.calibration import Calibration
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.model.outputs import has_interval
from recta.model.results import RowReport, SearchReport, note
from recta.options import flag
from recta.passes.dataset import Dataset
from recta.passes.penalised_pass import summary_pass
from recta.passes.preliminary import fill_values
from recta.passes.rows import Reader, RowCounts
from recta.passes.summary_pass import Ranges, merged_ranges
from recta.structs import struct

#: Among more rows than this, those of a model's sample would be lost in the sketch's noise.
_MOST_SKETCHED = 500_000
_DEFAULTS = {"method": FitOptions().estimator.name, "missing": FitOptions().missing}
Formats = Mapping[str, ColumnFormat]


@struct
class _Portion:
    """Some rows, as a model remembers them."""

    design: Design
    tally: Tally
    ranges: Ranges
    rows: RowReport
    fingerprints: frozenset[str]  #: those of its files, and of its rows in any format
    sketch: np.ndarray | None

    @staticmethod
    def of(fitted: Fitted) -> _Portion:
        model, rows = fitted.model, fitted.rows
        if model.sums is None:
            model.estimator.merging(model.estimate)  # which says so, if it never had any
            raise RectaError(
                "This model's sums would give single rows away, so they were saved in a companion "
                "file whose name ends in .private. Put it beside the model to update or merge it."
            )
        if unknown := fitted.origin.unknown_options:
            raise RectaError(
                "This model was fitted with {options}, which this release of recta does not know. "
                "Upgrade recta to update or merge it.",
                options=list(map(flag, unknown)),
            )
        used, tally = model.profile.rows, model.sums.tally  # test rows never entered the sums
        rows = replace(rows, read=used + rows.dropped, used=used)
        fingerprints = frozenset({*fitted.origin.fingerprints, *identity(tally.dense[0])})
        return _Portion(
            model.design, tally, model.profile.ranges, rows, fingerprints, fitted.sketch
        )


def update_model(fitted: Fitted, job: Job) -> Fitted:
    """The model with the job's new rows added. Its source should know the model's formats."""
    model, source = fitted.model, job.source
    options, old = _for_merging(model), _Portion.of(fitted)
    if (files := set(source.fingerprint())) and files <= old.fingerprints:
        raise _same_rows()
    for name, format in model.design.formats.items():
        if name not in source.formats:
            raise unknown_column(name, source.formats)
        _check_kind(name, format.kind, source.formats[name].kind)
    where = fitted.origin.reading.where
    labels = with_columns_found(options, source).cluster
    dataset = Dataset(source, Reader(model.design, labels), job.engine, job.threads)

    def identify(rows: Source) -> frozenset[str]:
        some = Dataset(rows, dataset.reader, job.engine, job.threads)
        return _gathered(some, replace(job, source=rows), options)[0].fingerprints

    check_conditions_apart(source, where, old.fingerprints, identify)
    added, counts = _gathered(dataset, job, options)
    notes: tuple[Message, ...] = ()
    if stretch := old_rows(dataset, counts.usable, old.fingerprints):
        whole = added.fingerprints
        added, _ = _gathered(dataset.reading(test=stretch), job, options)
        # Dropped rows have no positions, so the old ones among them are taken off by count.
        added = replace(
            added, rows=added.rows.less(old.rows), fingerprints=whole - old.fingerprints
        )
        skipped = stretch.stop - stretch.start
        notes = (
            Message(
                "{old:,} of these rows were in the model already, so the other {new:,} were added.",
                old=skipped,
                new=added.rows.used,
            ),
        )
    elif not added.fingerprints & old.fingerprints:
        check_not_grown(source, old.fingerprints)
    origin = job.origin()
    if where and not job.reading.where:
        notes += (
            Message(
                "The model had only the rows where {where!r}. All of these were added, since no "
                "--where was given.",
                where=where,
            ),
        )
    origin = replace(origin, notes=(*origin.notes, *notes))
    return _combined(fitted, [old, added], origin, [where, job.reading.where])


def _gathered(dataset: Dataset, job: Job, options: FitOptions) -> tuple[_Portion, RowCounts]:
    design = dataset.reader.design
    if design.fill and not design.penalised_terms:  # a curve keeps its fill, as it does its knots
        dataset = dataset.reading(design=replace(design, fill=fill_values(dataset, design.fill)))
    gathered, counts = summary_pass(design)(dataset, options.seed, job.threads)
    if gathered is None or gathered.tally is None:
        raise RectaError("The table has no usable rows to add.")
    rows = replace(row_report(counts), used=counts.training)
    fingerprints = frozenset({*job.source.fingerprint(), *identity(gathered.tally.dense[0])})
    sketch = sketch_of(gathered.reservoir.sample(design).rows.training())
    if gathered.reservoir.limit < counts.usable <= _MOST_SKETCHED:
        sketch = dataset.reduce(sketch_of, add)  # type: ignore[assignment]
    portion = _Portion(
        dataset.reader.design,
        gathered.tally,
        gathered.ranges,
        replace(rows, read=rows.used + rows.dropped),
        fingerprints,
        sketch,
    )
    return portion, counts


def merge_models(fits: Sequence[Fitted]) -> Fitted:
    if len(fits) < 2:
        raise RectaError("Merging needs at least two models.")
    for other in fits[1:]:
        _check_alike(fits[0].model, other.model)
    conditions = [fitted.origin.reading.where for fitted in fits]
    return _combined(fits[0], [_Portion.of(fitted) for fitted in fits], Origin(), conditions)


def _combined(
    first: Fitted, parts: list[_Portion], latest: Origin, conditions: list[str | None]
) -> Fitted:
    fingerprints, sketch = _without_shared_rows(parts)
    design, tallies = _with_one_fill(parts)
    design = replace(design, formats=reduce(_in_one_unit, (part.design.formats for part in parts)))
    tally, old = reduce(Tally.merge, tallies), first.model
    options, training = _for_merging(old), Training(Layout.of(design, tally), tally)
    estimator = options.estimator
    if estimator.is_tuned:  # there are no folds to choose by, so the terms stay as they were
        training = training.on(training.layout.keeping(old.layout.terms))
    elif not estimator.is_penalised:
        training = with_categories_first(training)
    model = Model.fit(
        old.formula, options, training, reduce(merged_ranges, (part.ranges for part in parts))
    )
    rows = reduce(RowReport.merge, (part.rows for part in parts))
    unavailable = note(
        "needs_rows",
        standard_errors=model.covariance is None and bool(options.vcov or estimator.errors_source),
        intervals=not has_interval(model, Calibration()),
        smearing=bool(model.target_scale.bends),
        kept_choice=old.estimator.is_tuned,
        screening=any(left.reason in ("constant", "missing") for left in first.left_out),
    )
    reading = replace(first.origin.reading, where=_either(conditions))
    origin = replace(latest, name="", reading=reading, fingerprints=tuple(sorted(fingerprints)))
    known: dict[str, object] = {
        "findings": [*findings(model, rows, None, None), unavailable],
        "sketch": sketch,
    }
    if first.search:  # its errors are of the old rows, but its formula is still a chosen one
        known["search"] = SearchReport(first.search.columns, [], 0, 0)
    if first.timeline and first.timeline.column in model.profile.ranges:
        known["timeline"] = first.timeline  # the range tells where the series now ends
    return Fitted(model, origin, rows, first.left_out, None, known)


def _either(conditions: list[str | None]) -> str | None:
    """A condition that the rows of all the parts meet."""
    return " | ".join(dict.fromkeys(filter(None, conditions))) if all(conditions) else None


def _without_shared_rows(parts: list[_Portion]) -> tuple[set[str], np.ndarray | None]:
    """The fingerprints and the sketch of all the parts, unless two of them have rows in common."""
    fingerprints: set[str] = set()
    sketch = None
    for part in parts:
        if have_a_file_in_common(fingerprints, part.fingerprints):
            raise _same_rows()
        fingerprints |= part.fingerprints
        if sketch is None or part.sketch is None:
            sketch = part.sketch if sketch is None else sketch
        elif shared := shared_rows(sketch, part.sketch):
            raise RectaError(
                "About {n:,} of these rows are already in the model, and would count twice. "
                "Add only new rows, or fit all the rows together.",
                n=shared,
            )
        else:
            sketch = sketch + part.sketch
    return fingerprints, sketch


def _for_merging(model: Model) -> FitOptions:
    """The options without the splits, and with the penalty that cross-validation chose."""
    estimator = model.estimator.merging(model.estimate)
    return replace(
        model.options, estimator=estimator, folds=0, test_size=None, split_by=None, time=None
    )


def _in_one_unit(first: Formats, second: Formats) -> Formats:
    """The first's formats, with the units that only the second has shown."""
    joined = {}
    for name, mine in first.items():
        theirs = second[name]
        percents = {mine.percent, theirs.percent} - {None}
        currencies = {mine.currency, theirs.currency} - {None}
        if len(percents) > 1:
            raise RectaError(
                "Column {column!r} has percentages in one model and plain numbers in the other, "
                "and 5% is 0.05. Write both tables alike, and fit them again.",
                column=name,
            )
        if len(currencies) > 1:
            raise RectaError(
                "Column {column!r} is in {first} in one model and in {second} in the other. "
                "Use one currency.",
                column=name,
                first=mine.currency,
                second=theirs.currency,
            )
        if not same_unit(mine.unit, theirs.unit):
            raise RectaError(
                "Column {column!r} is in {first} in one model and in {second} in the other. "
                "Use one unit.",
                column=name,
                first=mine.unit or Message("plain numbers"),
                second=theirs.unit or Message("plain numbers"),
            )
        joined[name] = replace(
            mine, percent=next(iter(percents), None), currency=next(iter(currencies), None)
        )
    return joined


def _with_one_fill(parts: list[_Portion]) -> tuple[Design, list[Tally]]:
    """The design that fills with the mean of all the parts, and their tallies under it."""
    design = parts[0].design
    if not design.fill or all(part.design.fill == design.fill for part in parts):
        return design, [part.tally for part in parts]
    fills: list[Mapping[str, float]] = [part.design.fill or {} for part in parts]
    means = {}
    for name in design.fill:
        indicator = design.dense_place(design.indicator(name))
        summaries = [part.tally.dense[0] for part in parts]
        if name not in movable(design) and any(s.maximum[indicator] for s in summaries):
            raise RectaError(
                "The gaps in {column!r} were filled with its mean and then transformed, which "
                "cannot be redone without the rows. Fit all the rows together instead.",
                column=name,
            )
        present = [s.weight * (1 - s.mean()[indicator]) for s in summaries]
        means[name] = float(np.average([fill[name] for fill in fills], weights=present))
    tallies = [
        refilled(design, part.tally, {name: means[name] - fill[name] for name in movable(design)})
        for part, fill in zip(parts, fills, strict=True)
    ]
    return replace(design, fill=means), tallies


def _same_rows() -> RectaError:
    return RectaError(
        "The same rows would count twice: this file or table is already in the model. "
        "Add only new rows."
    )


def _check_kind(column: str, first: str, second: str) -> None:
    if first != second:
        raise RectaError(
            "Column {column!r} is of type {first} in one and {second} in the other.",
            column=column,
            first=first,
            second=second,
        )


def _check_alike(first: Model, second: Model) -> None:
    for name in sorted(first.design.formats.keys() & second.design.formats.keys()):
        formats = first.design.formats[name], second.design.formats[name]
        if not all(format.codes or format.kind == "number" for format in formats):
            _check_kind(name, formats[0].kind, formats[1].kind)
    given = [_for_merging(model).given() for model in (first, second)]
    for option in (name for name, one in FitOptions.keywords().items() if one.must_match):
        values = [options.get(option, _DEFAULTS.get(option)) for options in given]
        if values[0] != values[1]:
            raise RectaError(
                "The models differ in {option}: {first} in one, {second} in the other. "
                "Fit both with the same options.",
                option=flag(option),
                first=Message("none") if values[0] is None else values[0],
                second=Message("none") if values[1] is None else values[1],
            )
    designs = first.design, second.design
    if len({(design.target, design.terms, design.intercept) for design in designs}) > 1:
        lone = [term.label for term in {*designs[0].terms} ^ {*designs[1].terms}]
        if lone:
            raise RectaError("The models differ: only one has {terms!r}.", terms=sorted(lone))
        raise RectaError(
            "The models have different formulas: {first!r} and {second!r}.",
            first=designs[0].formula[:200],
            second=designs[1].formula[:200],
        )
    for mine, theirs in zip(designs[0].transforms, designs[1].transforms, strict=True):
        if mine.state() != theirs.state():
            raise RectaError(
                "The models learnt different knots for {term!r}, so their sums do not add. "
                "Update one of them with the other's rows instead.",
                term=mine.label,
            )
    if (
        first.estimator.merging(first.estimate).is_tuned
        and first.layout.terms != second.layout.terms
    ):
        raise RectaError("The models selected different terms. Fit both with the same formula.")
