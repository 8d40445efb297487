"""From what the user asked to a Dataset that is ready for the summary pass."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recta.core.summary import MAX_COLUMNS
from recta.data.source import Source
from recta.design.design import Design
from recta.design.screening import MOST_MISSING, LeftOut, screen
from recta.design.syntax import Formula, quoted
from recta.design.tally import MAX_SUMS
from recta.design.terms import find_column, too_wide
from recta.design.transforms.number import Number
from recta.errors import RectaError
from recta.fitting.options import DEFAULT_FOLDS, DEFAULT_LATEST_SHARE, FitOptions
from recta.options import flag
from recta.passes.dataset import Dataset, Engine
from recta.passes.preliminary import cluster_sizes, count_rows, fill_values, learnt, time_split
from recta.passes.rows import Reader
from recta.passes.splits import ClusterFolds, ClusterSplit, RandomFolds, RandomSplit

_WIDE_FOR_TUNING = 300


@dataclass(frozen=True)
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
    found = {}
    for option, declared in options.declared().items():
        if (kinds := declared.column) is not None and (
            name := getattr(options, option)
        ) is not None:
            found[option] = name = find_column(str(name), source.formats)
            if kinds and source.formats[name].kind not in kinds:
                raise RectaError(
                    "{option} needs a column of numbers, and {column!r} is not one.",
                    option=flag(option),
                    column=name,
                )
    return replace(options, **found)  # type: ignore[arg-type]


def settle(
    source: Source,
    formula: Formula,
    options: FitOptions,
    reserved: Sequence[str] = (),
    lacking: Mapping[str, float] | None = None,
) -> Settled:
    """The design that a formula means for this source. `.` never takes a `reserved` column."""
    named = {node.value.casefold() for node in formula.right.walk() if node.kind == "name"}
    left_out: list[LeftOut] = []
    taken: list[str] = []
    screened = False

    def dot(target: Number) -> list[str]:
        nonlocal screened
        if not screened:
            others = {*target.columns, *reserved, options.row_weights, options.cluster}
            unreadable = {name for name in source.unreadable() if name.casefold() in named}
            columns = [name for name in source.formats if name not in others | unreadable]
            if len(columns) > MAX_COLUMNS:
                raise too_wide()
            most_missing = 1.0 if options.missing == "fill" else MOST_MISSING
            left_out.extend(screen(source, columns, most_missing, lacking or {}))
            skipped = {left.column for left in left_out}
            taken.extend(name for name in columns if name not in skipped)
            screened = True
        return taken

    design = Design.parse(formula, source.formats, dot)
    categories = {f.column for term in design.terms for f in term.categories if f.column}
    labels = {*categories, *reserved, *filter(None, [options.cluster])}
    measured = {*design.numeric_predictors, *design.target.columns}
    if coded := labels - measured - {options.row_weights, options.split_by}:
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
    source: Source,
    design: Design,
    options: FitOptions,
    engine: Engine | None,
    required: Sequence[str] = (),
) -> Dataset:
    """Learn the split, the fill values and the folds. A row must have each `required` column."""
    labels = tuple(filter(None, (options.cluster, options.split_by, *required)))
    if options.missing == "fill":
        design = replace(design, fill={})
    reader = Reader(design, options.row_weights, bool(options.counts), labels)
    table = Dataset(source, reader, engine)
    if options.split_by:
        split = time_split(table, options.split_by, options.test_size or DEFAULT_LATEST_SHARE)
        table = table.reading(test=split)
    elif options.test_size and (cluster := options.cluster):
        names = source.formats[cluster].in_order(cluster_sizes(table, cluster))
        table = table.reading(test=ClusterSplit(cluster, names, options.test_size, options.seed))
    elif options.test_size:
        table = table.reading(test=RandomSplit(count_rows(table), options.test_size, options.seed))
    if options.missing == "fill":
        table = table.reading(design=design.filling(fill_values(table)))
    table = table.reading(design=learnt(table))
    folds = _fold_count(table, options)
    if folds and options.cluster:
        sizes = cluster_sizes(table, options.cluster)
        return table.reading(folds=ClusterFolds(options.cluster, sizes, folds, options.seed))
    return table.reading(folds=RandomFolds(folds, options.seed)) if folds else table


def _fold_count(table: Dataset, options: FitOptions) -> int:
    if options.folds:
        return min(options.folds, count_rows(table)) if options.folds > 100 else options.folds
    if options.folds == 0 and not options.is_tuned:
        return 0
    # The default gives way to a wide model: nested tuning takes the square of the folds, and
    # their sums must fit in memory.
    terms = len(table.reader.design.parts)
    wanted = DEFAULT_FOLDS // 2 if options.is_tuned and terms > _WIDE_FOR_TUNING else DEFAULT_FOLDS
    return max(2, min(wanted, MAX_SUMS // (terms + 2) ** 2))
