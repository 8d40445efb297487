"""`recta.fit` and its companions. Each imports what a plain fit would load for nothing."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, overload

from recta.api.fits import Fit
from recta.api.jobs import FITTING, READING, check_names, job_for
from recta.api.row_arrays import row_arrays
from recta.data.source import Source
from recta.data.sources.arrays import ArraySource, from_arrays
from recta.data.sources.memory import is_dask
from recta.design.filtering import unfiltered
from recta.design.syntax import Formula
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.fitting.announcing import announce
from recta.fitting.fit import fit_model
from recta.fitting.job import Job
from recta.fitting.preparation import formula_for
from recta.model.options import FitOptions

if TYPE_CHECKING:
    from recta.api.groups import GroupFits
    from recta.api.results import Comparison, Description
    from recta.api.side_by_side import SideBySide


@overload
def fit(
    data: Any,
    formula: Any = None,
    *,
    y: Any = None,
    x: str | Sequence[str] | None = None,
    intercept: bool = True,
    by: None = None,
    **options: Any,
) -> Fit: ...
@overload
def fit(
    data: Any,
    formula: Any = None,
    *,
    y: Any = None,
    x: str | Sequence[str] | None = None,
    intercept: bool = True,
    by: Any,
    **options: Any,
) -> GroupFits: ...
def fit(
    data: Any,
    formula: Any = None,
    *,
    y: Any = None,
    x: str | Sequence[str] | None = None,
    intercept: bool = True,
    by: Any = None,
    **options: Any,
) -> Fit | GroupFits:
    """Fit a linear model, and cross-validate it.

        fit("houses.csv", "price ~ m2 + area")    a formula
        fit(frame, y="price", x=["m2"])           names; without x, every usable column
        fit(X, y)                                 every column of X; an array's are called x1, x2...

    `data` is a path, a folder, a glob, a bundled name, a polars, pandas, Arrow or Dask table, a
    dict of columns, or batches of those. The options are those of `recta fit`, such as
    `test_size=0.3`, `method="lasso"` or `se="hc3"`. With `by`, there is one model for each group.
    """
    check_names(options, FITTING)
    with _asked(data, formula, y, x, intercept, {**options, "by": by}) as (
        job,
        parsed,
        settings,
        by,
    ):
        if by is None:
            return Fit(fit_model(job, parsed, settings))
        from recta.api.groups import GroupFits
        from recta.fitting.groups import fit_groups

        return GroupFits(fit_groups(job, parsed, by, settings))


def auto(data: Any, y: Any, x: str | Sequence[str] | None = None, **options: Any) -> Fit:
    """Find a readable model of `y`: its scale, curves, pairs and seasons, with an honest error.

    `data`, `y`, `x` and the options are as for `fit`. The result is a Fit like any other, and its
    `steps` say what each change gained.
    """
    from recta.fitting.auto.finding import find_model

    check_names(options, FITTING)
    with _asked(data, None, y, x, True, {**options, "by": None}, is_search=True) as (
        job,
        parsed,
        settings,
        _,
    ):
        return Fit(find_model(job, parsed, settings))


@contextmanager
def _asked(
    data: Any,
    formula: Any,
    y: Any,
    x: Any,
    intercept: bool,
    given: dict[str, Any],
    is_search: bool = False,
) -> Iterator[tuple[Job, Formula, FitOptions, str | None]]:
    """The table, the formula, the options and the column of groups, however they were given."""
    if not isinstance(formula, str | None) and y is None:
        formula, y = None, formula
    if (formula is None) == (y is None) or (formula is not None and x is not None):
        raise RectaError(
            'Say what to fit in one way: a formula such as "price ~ m2", or -y and -x.'
        )
    if isinstance(y, int):  # pandas numbers the columns of a file with no header
        y = str(y)
    on_dask = is_dask(data)
    arrays = row_arrays(given)
    if not isinstance(y, str | None):
        data = from_arrays(data, y, extras=reduce(or_, arrays.values(), {}))
        given |= {key: [*new] if key == "cluster" else key for key, new in arrays.items()}
    elif arrays:
        raise RectaError(
            "With a table, {option!r} is the name of one of its columns.", option=min(arrays)
        )
    settings = FitOptions.among(given)
    with job_for(data, given, on_dask=on_dask) as job:
        if isinstance(source := unfiltered(job.source), ArraySource):
            y = source.target
            if not (x or is_search):
                x = _predictors(source.features, source.formats, settings, given["by"])
        yield job, _formula(job.source, formula, y, x, intercept), settings, given["by"]


def compare(data: Any, formulas: Sequence[str] | str, *more: str, **options: Any) -> Comparison:
    """Fit several formulas for one target on the same rows and the same folds."""
    from recta.api.results import Comparison
    from recta.fitting.compare import compare_formulas

    check_names(options, FITTING)
    texts = [formulas, *more] if isinstance(formulas, str) else [*formulas, *more]
    parsed, settings = [Formula(text) for text in texts], FitOptions.among(options)
    with job_for(data, options) as job:
        return Comparison(compare_formulas(job, parsed, settings))


def describe(data: Any, y: str | None = None, **options: Any) -> Description:
    """Each column's type, gaps, mean, SD and range, and the correlations; ranked against `y`."""
    from recta.api.results import Description
    from recta.fitting.describe import describe_table

    check_names(options, READING)
    with job_for(data, options) as job:
        return Description(describe_table(job.source, y))


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model file that `save` or `recta fit --save` wrote: a Fit, or GroupFits for `by`."""
    from recta.api.groups import GroupFits
    from recta.fitting import storage
    from recta.fitting.groups import Grouped

    found = storage.load(os.fspath(path))
    return GroupFits(found) if isinstance(found, Grouped) else Fit(found)


def load_fit(path: str | os.PathLike[str]) -> Fit:
    if isinstance(found := load(path), Fit):
        return found
    raise RectaError(
        "{file} holds the models of --by, which can only be shown and predict. For this, fit one "
        "group with --where, or give each its own terms, as in `y ~ x*group`.",
        file=os.fspath(path),
    )


def merge(*fits: Any) -> Fit:
    """The fit on the rows of all of these, which are Fits or the paths of model files."""
    from recta.fitting.update import merge_models

    return Fit(merge_models([one.fitted for one in _opened(fits)]))


def side_by_side(*fits: Any) -> SideBySide:
    """The coefficients of some Fits or model files in one table, as a paper prints them."""
    from recta.api.side_by_side import SideBySide

    if not (opened := _opened(fits)):
        raise RectaError("Give at least one fit.")
    return SideBySide(opened)


def _opened(fits: Sequence[Any]) -> list[Fit]:
    if len(fits) == 1 and isinstance(fits[0], list | tuple):
        fits = fits[0]
    return [one if isinstance(one, Fit) else load_fit(one) for one in fits]


def _predictors(
    features: list[str], columns: Collection[str], options: FitOptions, by: str | None
) -> list[str]:
    """Every column of X, but those that an option names as its weights, clusters or groups."""
    names = (options.row_weights, *options.cluster, by)
    taken = {find_column(name, columns) for name in names if name is not None}
    return [name for name in features if name not in taken]


def _formula(
    source: Source, text: str | None, y: str, x: str | Sequence[str] | None, intercept: bool
) -> Formula:
    names = [str(name) for name in ([x] if isinstance(x, str | int) else [] if x is None else x)]
    formula = formula_for(source, y, names) if text is None else Formula(text)
    announce(source, [formula])
    return formula if intercept else Formula(formula.adding(" - 1"), max_length=float("inf"))
