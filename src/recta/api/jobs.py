"""From a call's data and keyword options to a Job."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Any, TypedDict

from recta.core.threads import one_blas_thread
from recta.data.opening import open_source
from recta.data.source import ColumnFormat, ReadOptions
from recta.data.sources.memory import is_dask
from recta.errors import nearest
from recta.fitting.fit import Job
from recta.fitting.options import FitOptions, whole


class Reading(TypedDict, total=False):
    """How to read a table. None of it is needed unless the file is ambiguous."""

    sep: str | None
    decimal: str | None
    encoding: str | None
    skip: int | None
    sheet: str | int | None
    header: bool | None
    no_header: bool
    na: str | Sequence[str] | None
    date_format: str | None


class Running(Reading, total=False):
    threads: int | None
    scheduler: Any  #: "local", the address of a Dask scheduler, or a Client


class Fitting(Running, total=False):
    """The options of `recta fit`. With arrays, `weights` and the like may be arrays too."""

    method: str
    alpha: float | None
    l1_ratio: float | None
    quantile: float | None
    variance_ratio: float | None
    select: str | None
    test_size: float | None
    split_by: Any
    seed: int
    folds: int | None
    se: str | None
    cluster: Any
    level: float
    weights: Any
    counts: Any
    missing: str


def check_names(options: Mapping[str, Any], allowed: Any) -> None:
    for name in options.keys() - allowed.__optional_keys__:
        close = nearest(name, allowed.__optional_keys__)
        raise TypeError(
            f"unknown option {name!r}" + (f"; did you mean {close!r}?" if close else "")
        )


def fit_options(options: Mapping[str, Any]) -> FitOptions:
    names = (field.name for field in fields(FitOptions))
    return FitOptions(**{name: options[name] for name in names if options.get(name) is not None})


def read_options(options: Mapping[str, Any], known_missing: Sequence[str] = ()) -> ReadOptions:
    given = {field.name: options.get(field.name) for field in fields(ReadOptions)}
    markers = given["na"] or ()
    markers = markers if isinstance(markers, list | tuple | set) else [markers]
    given["na"] = tuple(dict.fromkeys(map(str, [*markers, *known_missing])))
    if options.get("no_header"):
        given["header"] = False
    return ReadOptions(**given)  # type: ignore[arg-type]


@contextmanager
def job_for(
    data: Any,
    options: Mapping[str, Any],
    known: Mapping[str, ColumnFormat] | None = None,
    known_missing: Sequence[str] = (),
    on_dask: bool = False,
) -> Iterator[Job]:
    """`known` and `known_missing` are what a model learnt of its columns and of missing markers."""
    reading = read_options(options, known_missing)
    threads, scheduler = options.get("threads"), options.get("scheduler")
    if threads is not None:
        threads = whole("--threads", threads, 1, 4096)
    source = open_source(data, reading, known)
    with ExitStack() as stack:
        stack.enter_context(one_blas_thread())
        engine = None
        if scheduler is not None or on_dask or is_dask(data):
            from recta.passes.dask_engine import connected

            engine = stack.enter_context(connected(scheduler, threads))
        yield Job(source, reading, threads, engine)
