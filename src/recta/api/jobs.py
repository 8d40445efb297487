"""From a call's data and keyword options to a Job."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from recta.core.threads import one_blas_thread
from recta.data.opening import open_source
from recta.data.read_options import ReadOptions
from recta.data.source import ColumnFormat, Source
from recta.data.sources.memory import is_dask
from recta.design.filtering import filtered
from recta.errors import nearest
from recta.fitting.job import Job
from recta.forks import refuse_if_forked
from recta.model.model import Model
from recta.model.options import FitOptions
from recta.model.prediction import known_formats
from recta.passes.run_options import RunOptions

#: The keywords of a call that only reads a table, of one that makes passes, and of a fit.
READING = [*ReadOptions.declared()]
RUNNING = [*READING, *RunOptions.declared()]
FITTING = [*RUNNING, *FitOptions.keywords()]
_NAMING_COLUMNS = {"by", *(n for n, one in FitOptions.keywords().items() if one.column is not None)}


def check_names(options: Mapping[str, Any], allowed: Sequence[str]) -> None:
    for name in options.keys() - allowed:
        close = nearest(name, allowed)
        raise TypeError(
            f"unknown option {name!r}" + (f"; did you mean {close!r}?" if close else "")
        )


def read_options(options: Mapping[str, Any], known_missing: Sequence[str] = ()) -> ReadOptions:
    given = ReadOptions.among(options)
    return replace(given, na=(*given.na, *known_missing)) if known_missing else given


def _named_by(options: Mapping[str, Any]) -> Iterator[str]:
    """What may be a column in the options that name some, alone or in an expression."""
    for name in _NAMING_COLUMNS & options.keys():
        given = options[name] or ()
        for value in map(str, given if isinstance(given, list | tuple) else [given]):
            yield from (value, *value.split("`"), *re.findall(r"[^\W\d][\w.]*", value))


def formats_for_predicting(model: Model) -> dict[str, ColumnFormat]:
    """A boolean that entered as 0 and 1 may come as true or false in a file."""
    return {
        name: ColumnFormat("boolean") if form.kind == "number" and form.levels else form
        for name, form in known_formats(model).items()
    }


def open_table(
    data: Any,
    reading: ReadOptions,
    known: Mapping[str, ColumnFormat] | None = None,
    copies_to_text: bool = False,
) -> Source:
    return filtered(open_source(data, reading, known, copies_to_text), reading.where)


def formats_with_target(model: Model) -> dict[str, ColumnFormat]:
    design = model.design
    others = (*design.target.columns, *design.weight_columns)
    return {name: design.formats[name] for name in others} | formats_for_predicting(model)


@contextmanager
def job_for(
    data: Any,
    options: Mapping[str, Any],
    known: Mapping[str, ColumnFormat] | None = None,
    known_missing: Sequence[str] = (),
    on_dask: bool = False,
) -> Iterator[Job]:
    """`known` and `known_missing` are what a model learnt of its columns and of missing markers."""
    refuse_if_forked()
    reading = read_options(options, known_missing)
    running = RunOptions.among(options)
    threads, scheduler = running.threads, running.scheduler
    source = open_table(data, reading, known)
    source.expect(_named_by(options))
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        engine = None
        if (scheduler is not None or on_dask or is_dask(data)) and source.reaches_workers:
            from recta.passes.dask_cluster import connected

            engine = stack.enter_context(connected(scheduler, threads))
        yield Job(source, reading, threads, engine)
