"""Adding rows to a model, and merging models: their summaries add, and are solved again."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from recta.checks import findings
from recta.data.infer.units import same_unit
from recta.data.source import ColumnFormat
from recta.design.design import Design
from recta.design.layout import Layout
from recta.design.tally import Tally
from recta.errors import RectaError, unknown_column
from recta.fitting.fit import Job, row_report
from recta.fitting.fitted import Fitted, Origin
from recta.fitting.imputation import movable, refilled
from recta.fitting.options import FitOptions
from recta.fitting.preparation import with_columns_found
from recta.messages import Message
from recta.model.methods import Training, train
from recta.model.model import Model
from recta.model.results import RowReport, note
from recta.model.target_scale import logarithm_base
from recta.options import flag
from recta.passes.dataset import Dataset
from recta.passes.preliminary import fill_values
from recta.passes.rows import Reader
from recta.passes.summary_pass import Ranges, gather, merged_ranges

Formats = Mapping[str, ColumnFormat]


@dataclass(frozen=True)
class _Part:
    """Some rows, as a model remembers them."""

    design: Design
    tally: Tally
    ranges: Ranges
    rows: RowReport
    fingerprints: tuple[str, ...]

    @staticmethod
    def of(fitted: Fitted) -> _Part:
        model, rows = fitted.model, fitted.rows
        used = int(model.summary.count)  # test rows never entered the summary
        rows = replace(rows, read=used + rows.dropped, used=used)
        return _Part(model.design, model.tally, model.ranges, rows, fitted.origin.fingerprints)

    @property
    def identities(self) -> set[str]:
        """Those of its files, and one that knows its rows in memory or in another format."""
        dense = self.tally.dense[0]
        if dense.count < 5:  # so few rows may well recur
            return set(self.fingerprints)
        figures = (f"{value:.9e}" for value in (*dense.spread(), *dense.minimum, *dense.maximum))
        rows = hashlib.sha256(" ".join(figures).encode()).hexdigest()[:32]
        return {*self.fingerprints, f"{dense.count}-rows-{rows}"}


def update_model(fitted: Fitted, job: Job) -> Fitted:
    """The model with the job's rows added. Its source should know the model's formats."""
    model, source = fitted.model, job.source
    _check_method(model)
    if set(source.fingerprint()) & set(fitted.origin.fingerprints):
        raise _same_rows()
    for name, format in model.design.formats.items():
        if name not in source.formats:
            raise unknown_column(name, source.formats)
        _check_kind(name, format.kind, source.formats[name].kind)
    options = with_columns_found(replace(model.options, split_by=None), source)
    labels = tuple(filter(None, [options.cluster]))
    reader = Reader(model.design, options.row_weights, bool(options.counts), labels)
    table = Dataset(source, reader, job.engine)
    if model.design.fill:
        table = table.reading(
            design=replace(model.design, fill=fill_values(table, model.design.fill))
        )
    gathered = gather(table, options.seed, job.threads)
    if gathered is None or gathered.tally is None:
        raise RectaError("The table has no usable rows to add.")
    origin, rows = job.origin(), row_report(table.counts)
    added = _Part(table.reader.design, gathered.tally, gathered.ranges, rows, origin.fingerprints)
    return _combined(fitted, [_Part.of(fitted), added], origin)


def merge_models(fits: Sequence[Fitted]) -> Fitted:
    if len(fits) < 2:
        raise RectaError("Merging needs at least two models.")
    _check_method(fits[0].model)
    for other in fits[1:]:
        _check_alike(fits[0].model, other.model)
    return _combined(fits[0], [_Part.of(fitted) for fitted in fits], Origin())


def _combined(first: Fitted, parts: list[_Part], latest: Origin) -> Fitted:
    identities: set[str] = set()
    for part in parts:
        if identities & part.identities:
            raise _same_rows()
        identities |= part.identities
    design, tallies = _with_one_fill(parts)
    design = replace(design, formats=reduce(_in_one_unit, (part.design.formats for part in parts)))
    tally, old = reduce(Tally.merge, tallies), first.model
    layout, options = Layout.of(design, tally), _fixed(old)
    if options.select == "cv":
        kept = layout.keeping(old.layout.terms)
        trained = train(Training(kept, tally), replace(options, select=None))
    else:
        trained = train(Training(layout, tally), options)
    ranges = reduce(merged_ranges, (part.ranges for part in parts))
    model = Model(old.formula, options, tally, trained, ranges)
    rows = reduce(RowReport.merge, (part.rows for part in parts))
    unavailable = note(
        "needs_rows",
        standard_errors=options.is_robust or options.method == "deming",
        intervals=not options.is_plain,
        smearing=bool(logarithm_base(design.target)),
        kept_choice=old.options.is_tuned,
        screening=any(left.reason in ("constant", "missing") for left in first.left_out),
    )
    origin = replace(
        latest, name="", reading=first.origin.reading, fingerprints=tuple(sorted(identities))
    )
    found = [*findings(model, rows, None, None), unavailable]
    return Fitted(model, origin, rows, first.left_out, None, None, found)


def _fixed(model: Model) -> FitOptions:
    """The options without the splits, and with the penalty that cross-validation chose."""
    return replace(model.options, alpha=model.trained.alpha, folds=0, test_size=None, split_by=None)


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


def _with_one_fill(parts: list[_Part]) -> tuple[Design, list[Tally]]:
    """The design that fills with the mean of all the parts, and their tallies under it."""
    design = parts[0].design
    if not design.fill:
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


def _check_method(model: Model) -> None:
    if model.options.method == "lad":
        raise RectaError(
            "A model fitted by least absolute deviations needs all its rows, so it cannot be "
            "updated or merged. Fit all the rows together instead."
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
    for option in (name for name, one in FitOptions.declared().items() if one.must_match):
        values = [getattr(_fixed(model), option) for model in (first, second)]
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
    if first.options.select == "cv" and first.layout.terms != second.layout.terms:
        raise RectaError("The models selected different terms. Fit both with the same formula.")
