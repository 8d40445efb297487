"""From what the user asked to a Dataset that is ready for the summary pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from recta.data.source import Source
from recta.design.design import Design
from recta.design.labels import whole_numbers
from recta.design.screening import MOST_MISSING, LeftOut, screen
from recta.design.syntax import Formula, quoted
from recta.design.tally import MAX_SUMS
from recta.design.terms import find_column
from recta.design.transforms.number import Number
from recta.errors import RectaError
from recta.estimators.additive import AdditiveEstimator
from recta.fitting.job import Job
from recta.fitting.series import Scheme, many_cluster_labels
from recta.model.options import FitOptions
from recta.options import flag
from recta.passes.dataset import Dataset
from recta.passes.preliminary import cluster_sizes, count_rows, fill_values, learnt, time_starts
from recta.passes.rows import Reader
from recta.passes.splits import (
    ClusterFolds,
    ClusterSplit,
    Folds,
    LeaveOneOut,
    ManyClusterFolds,
    RandomFolds,
    RandomSplit,
    TestSplit,
    TimeFolds,
    TimeSplit,
)
from recta.structs import struct

DEFAULT_FOLDS = 10
DEFAULT_LATEST_SHARE = 0.2
#: The share of a series that its folds score. The earlier rows only train.
LATER_SHARE = 0.5
_WIDE_FOR_TUNING = 300
_MANY_FOLDS = 100
#: Up to this many columns even a short table is summed, which lets its model be updated.
_MOST_SUMMED = 500
#: With up to so many rows to a column, gaps or a poor estimate may yet make a table wide.
ROWS_OF_WIDE = 4


@struct
class Settled:
    design: Design
    left_out: list[LeftOut]
    by_dot: list[str]  #: the columns that are in the model only because `.` took them


def formula_for(source: Source, target: str, features: Sequence[str] | None) -> Formula:
    """The formula that `-y` and `-x` stand for."""
    source.look_for([target, *(features or ())])
    names = [quoted(find_column(name, source.formats)) for name in (target, *(features or ()))]
    return Formula(f"{names[0]} ~ {' + '.join(names[1:]) or '.'}", max_length=float("inf"))


def with_columns_found(options: FitOptions, source: Source) -> FitOptions:
    """The options, with each column that they name checked and spelled as the table has it."""
    found: dict[str, object] = {}
    for option, declared in options.declared().items():
        if (kinds := declared.column) is None or (given := getattr(options, option)) in (None, ()):
            continue
        if declared.repeats:
            found[option] = [_column_for(option, name, kinds, source) for name in given]
        elif not (declared.may_be_expression and _is_expression(str(given), source)):
            found[option] = _column_for(option, given, kinds, source)
    return replace(options, **found) if found else options  # type: ignore[arg-type]


def _column_for(option: str, given: object, kinds: tuple[str, ...], source: Source) -> str:
    name = find_column(str(given), source.formats)
    if kinds:
        source.prefer_numbers([name])
    if kinds and source.formats[name].kind not in kinds:
        raise RectaError(
            "{option} needs a column of numbers, and {column!r} is not one.",
            option=flag(option),
            column=name,
        )
    return name


def with_method_for(design: Design, options: FitOptions) -> FitOptions:
    """Terms that bring a penalty turn least squares into the method that takes them."""
    if not design.penalised_terms or options.estimator.penalises_terms:
        return options
    if not options.estimator.is_plain:
        raise RectaError(
            "{term!r} has a penalty of its own, so it goes with neither another --method nor "
            "--select. A spline such as ns(x, 4), or a plain category, goes with any.",
            term=design.penalised_terms[0].source,
        )
    return replace(options, estimator=AdditiveEstimator())


def _is_expression(text: str, source: Source) -> bool:
    try:
        find_column(text, source.formats)
    except RectaError:
        return any(sign in text for sign in "+-*/^(")
    return False


def settle(
    source: Source,
    formula: Formula,
    options: FitOptions,
    reserved: Sequence[str] = (),
    lacking: Mapping[str, float] | None = None,
) -> Settled:
    """The design that a formula means for this source. `.` never takes a `reserved` column."""
    named = {node.value.casefold() for node in formula.right.walk() if node.kind == "name"}
    after_bars = {n.value.casefold() for side in formula.after_bars for n in side.walk()}
    left_out: list[LeftOut] = []
    taken: list[str] = []
    screened = False

    def dot(target: Number) -> list[str]:
        nonlocal screened
        if not screened:
            others = {*target.columns, *reserved, options.row_weights, *options.cluster}
            others |= {name for name in source.formats if name.casefold() in after_bars}
            unreadable = {name for name in source.unreadable() if name.casefold() in named}
            columns = [name for name in source.formats if name not in others | unreadable]
            most_missing = 1.0 if options.missing == "fill" else MOST_MISSING
            left_out.extend(screen(source, columns, most_missing, lacking or {}))
            skipped = {left.column for left in left_out}
            taken.extend(name for name in columns if name not in skipped)
            screened = True
        return taken

    design = Design.parse(formula, source.formats, dot)
    if weights := options.row_weights:
        design = design.weighted(weights, bool(options.counts), source.formats)
    categories = {
        f.column for t in design.terms + design.absorbed for f in t.categories if f.column
    }
    labels = {*categories, *reserved, *options.cluster}
    measured = {*design.numeric_predictors, *design.target.columns}
    if coded := labels - measured - {*design.weight_columns, options.split_by, options.time}:
        source.prefer_text(sorted(coded))
        design = replace(design, formats={name: source.formats[name] for name in design.formats})
    if screened and not design.terms and left_out:
        raise RectaError(
            "No column is left to predict {target!r}: {columns!r} look like labels, or are "
            "constant or mostly missing. Name the predictors with -x.",
            target=design.target.label,
            columns=[left.column for left in left_out],
        )
    return Settled(
        design,
        [left for left in left_out if left.column.casefold() not in named],
        [name for name in taken if name.casefold() not in named],
    )


def prepare(
    job: Job, design: Design, options: FitOptions, scheme: Scheme, required: Sequence[str] = ()
) -> Dataset:
    """Learn the split, the fill values, knots and folds. A row must have each `required`."""
    labels = (*options.cluster, options.split_by, options.time, *required)
    if options.missing == "fill":
        design = replace(design, fill={})
    reader = Reader(design, tuple(filter(None, labels)))
    needs_residuals = _needs_residuals(design, options)
    learns = options.split_by or options.test_size or options.missing == "fill" or scheme.time
    if (needs_residuals or learns) and not (job.engine or job.source.is_in_memory):
        reader = replace(reader, named=_text_categories(reader))
    clusters = many_cluster_labels(job.source, scheme.cluster) if scheme.cluster else None
    if clusters is not None and not job.engine and _are_mere_names(clusters, design):
        reader = replace(reader, named=(*reader.named, clusters.name))
    dataset = Dataset(job.source, reader, job.engine, job.threads)
    if needs_residuals:
        dataset.expect_passes()
    if options.split_by or options.test_size:
        dataset = dataset.reading(test=_test_split(dataset, options, scheme))
    if options.missing == "fill":
        dataset = dataset.reading(design=design.filling(fill_values(dataset)))
    if (taught := learnt(dataset)) is not dataset.reader.design:
        dataset = dataset.reading(design=taught)
    if not (count := _fold_count(dataset, options, scheme)):
        return dataset
    folds: Folds = RandomFolds(count, options.seed)
    if scheme.time:
        shares = (LATER_SHARE * fold / count for fold in range(1, count + 1))
        folds = TimeFolds(scheme.time, time_starts(dataset, scheme.time, shares))
    elif clusters is not None and count <= DEFAULT_FOLDS:
        folds = ManyClusterFolds(clusters.name, count, options.seed)
    elif scheme.cluster:
        folds = ClusterFolds(
            scheme.cluster, cluster_sizes(dataset, scheme.cluster), count, options.seed
        )
    elif count > _MANY_FOLDS and options.estimator.is_plain and count == count_rows(dataset):
        folds = LeaveOneOut(count, options.seed)
    return dataset.reading(folds=folds)


def is_wide(dataset: Dataset, options: FitOptions) -> bool:
    """Whether the columns are many and outnumber the rows, so that no summary should be made."""
    design, estimator = dataset.reader.design, options.estimator
    width = len(design.parts)
    if width <= _MOST_SUMMED or estimator.chooses_terms or design.penalised_terms:
        return False
    if design.is_econometric or (dataset.source.estimated_rows() or 0) > ROWS_OF_WIDE * width:
        return False
    return count_rows(dataset) < width


def _text_categories(reader: Reader) -> tuple[str, ...]:
    """The columns of text that serve only as categories."""
    design = reader.design
    others = {*reader.labels, *design.absorbed_columns, *design.target.columns}
    others |= {*design.numeric_predictors, *design.compared_texts, *design.weight_columns}
    return tuple(n for n in design.columns if design.formats[n].kind == "text" and n not in others)


def _are_mere_names(labels: pl.Series, design: Design) -> bool:
    """Whether they are text that no term reads, so that hashing each once serves every pass."""
    is_text = labels.dtype == pl.String and whole_numbers(labels) is None
    return is_text and labels.name not in design.columns


def _needs_residuals(design: Design, options: FitOptions) -> bool:
    estimator = options.estimator
    has_own_errors = estimator.needs_rows or estimator.errors_source
    return bool(options.vcov or has_own_errors or not design.target.column)


def _test_split(dataset: Dataset, options: FitOptions, scheme: Scheme) -> TestSplit:
    share = options.test_size or DEFAULT_LATEST_SHARE
    if time := options.split_by or scheme.time:
        return TimeSplit(time, time_starts(dataset, time, [share])[0])
    if cluster := scheme.cluster:
        names = dataset.source.formats[cluster].in_order(cluster_sizes(dataset, cluster))
        return ClusterSplit(cluster, names, share, options.seed)
    return RandomSplit(count_rows(dataset), share, options.seed)


def _fold_count(dataset: Dataset, options: FitOptions, scheme: Scheme) -> int:
    if options.folds:
        is_many = options.folds > _MANY_FOLDS
        return min(options.folds, count_rows(dataset)) if is_many else options.folds
    if options.folds == 0 and not options.estimator.is_tuned:
        return 0
    # The default gives way to a wide model: nested tuning takes the square of the folds, and
    # their sums must fit in memory.
    width = len(dataset.reader.design.parts)
    is_costly = options.estimator.is_tuned and width > _WIDE_FOR_TUNING
    wanted = (
        DEFAULT_FOLDS // 2
        if is_costly or scheme.time or options.estimator.penalises_terms
        else DEFAULT_FOLDS
    )
    if is_wide(dataset, options):
        return wanted
    return max(2, min(wanted, MAX_SUMS // (width + 2) ** 2 - bool(scheme.time)))
