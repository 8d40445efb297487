"""The Fit: what `recta.fit` returns."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import polars as pl

from recta.api.jobs import (
    RUNNING,
    check_names,
    formats_for_predicting,
    job_for,
    open_table,
    read_options,
)
from recta.api.printable import FilePath, Shown, export
from recta.api.questions import Questions
from recta.api.row_arrays import ways_of_clustering
from recta.api.unpredicted import Unpredicted
from recta.data.source import Source
from recta.data.sources.arrays import from_arrays
from recta.data.sources.columns import is_pandas
from recta.data.sources.frames import TypedSource
from recta.data.sources.memory import is_dask
from recta.data.writing import refuse_overwrite, stacked
from recta.design.filtering import kept_rows
from recta.design.layout import INTERCEPT
from recta.design.screening import LeftOut
from recta.errors import RectaError
from recta.fitting.fitted import Fitted
from recta.forks import refuse_if_forked
from recta.inference.coefficients import Coefficient
from recta.inference.importance import Importance
from recta.messages import LANGUAGES, noting_phrases, speaking
from recta.model.absorbed import effects_table
from recta.model.instrument_tests import FirstStage, InstrumentTest
from recta.model.prediction import Predictor
from recta.model.residuals import row_table
from recta.model.results import (
    CrossScores,
    OriginalScores,
    PinballScores,
    RowReport,
    TestScores,
    TrainScores,
)
from recta.options import share
from recta.report import records, tables
from recta.report.equation import equation
from recta.report.exports import as_latex, as_markdown
from recta.report.findings import PhrasedFinding, phrased
from recta.report.screen import Screen
from recta.report.steps import step_records
from recta.report.terminal import show_fit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from recta.api.explanation import Explanation
    from recta.api.scores import Score

TableName = Literal["coefficients", "terms", "model", "rows", "effects"]
_Counted = tuple[pl.DataFrame, Unpredicted | None]


class Fit(Shown, Questions):
    """A fitted model, with the keys of `recta fit --json` as attributes. Undefined is None."""

    def __init__(self, fitted: Fitted) -> None:
        self.fitted = fitted
        self.formula: str = fitted.model.formula
        self.method: str = fitted.model.estimator.name
        self.alpha: float | None = fitted.model.estimate.alpha
        self.rows: RowReport = fitted.rows
        self.test: TestScores | None = fitted.test
        self.pinball: PinballScores | None = fitted.pinball
        self.left_out: list[LeftOut] = fitted.left_out
        _ = fitted.answers  # so that a bad question fails now, and a pass finds its cluster

    @property
    def coefficients(self) -> list[Coefficient]:
        return self.fitted.coefficients

    @property
    def cv(self) -> CrossScores | None:
        return self.fitted.cv

    @property
    def original(self) -> OriginalScores | None:
        """For a transformed target, the held-out errors in its own units."""
        return self.fitted.original

    @property
    def usual_miss(self) -> float | None:
        """Half the held-out rows were missed by no more than this, in the target's own units."""
        return self.fitted.usual_miss

    @property
    def steps(self) -> list[dict[str, Any]] | None:
        """Of `recta.auto`: each `change` from the plain fit, and the held-out `rmse` after it."""
        return step_records(self.fitted)

    @property
    def options(self) -> dict[str, Any]:
        """The keywords with which `recta.fit` and the formula give this model."""
        return self.fitted.model.options.given() | self.fitted.origin.reading.given()

    @property
    def intercept(self) -> float:
        return self.fitted.model.solution.intercept

    @property
    def coef(self) -> dict[str, float | None]:
        """The slopes by term. A redundant term's is None."""
        return {c.term: c.estimate for c in self.coefficients if c.term != INTERCEPT}

    @property
    def train(self) -> TrainScores:
        return self.fitted.train

    @property
    def path(self) -> list[dict[str, str]]:
        """For LARS and the lasso: each term as it enters or drops while the penalty fades."""
        return records.path_records(self.fitted)

    @property
    def absorbed(self) -> list[dict[str, Any]]:
        """Each absorbed effect's `column` and number of `levels`. `table("effects")` lists them."""
        return records.absorbed_records(self.fitted)

    @property
    def first_stage(self) -> list[FirstStage]:
        return self.fitted.instruments.first_stage if self.fitted.instruments else []

    @property
    def overidentification(self) -> InstrumentTest | None:
        return self.fitted.instruments.overidentification if self.fitted.instruments else None

    @property
    def endogeneity(self) -> InstrumentTest | None:
        return self.fitted.instruments.endogeneity if self.fitted.instruments else None

    @property
    def importance(self) -> list[Importance]:
        return self.fitted.importances

    @property
    def findings(self) -> list[PhrasedFinding]:
        return phrased(self.fitted)

    @property
    def equation(self) -> str:
        return equation(self.fitted.model)

    def table(self, name: TableName = "coefficients") -> pl.DataFrame:
        """A row for each coefficient, term, absorbed level or row of the data, or for the model.

        "rows" reads the data again.
        """
        return pl.concat(self._frames(name), how="vertical_relaxed")

    def export(
        self, path: FilePath, name: TableName = "coefficients", lang: str | None = None
    ) -> None:
        """Write a `table` as .csv, .tsv, .xlsx or .parquet; a short one also as .md or .tex."""
        text = {
            "coefficients": tables.coefficient_table,
            "terms": tables.term_table,
            "model": tables.score_table,
        }.get(name)
        with speaking(lang):
            export(path, self._frames(name), text and text(self.fitted), self._inputs)

    def to_markdown(self, lang: str | None = None) -> str:
        with speaking(lang):
            return as_markdown(tables.coefficient_table(self.fitted))

    def to_latex(self, lang: str | None = None) -> str:
        with speaking(lang):
            return as_latex(tables.coefficient_table(self.fitted))

    def report(self, path: FilePath, lang: str | None = None) -> None:
        """Write one HTML page with the answer, charts, tables, a calculator and the derivation."""
        from recta.api.pictures import write_report

        with speaking(lang):
            write_report(self.fitted, os.fspath(path))

    def plot(
        self,
        kind: str | None = None,
        ax: Any = None,
        *,
        column: str | None = None,
        view: Sequence[float] | None = None,
        lang: str | None = None,
    ) -> Figure:
        """A matplotlib figure: by default the line, the plane or an overview. See `recta.charts`.

        `column` picks one of the "effects", and `view` is the plane's elevation and azimuth.
        """
        from recta.api.pictures import chart

        with speaking(lang):
            return chart(self.fitted, ax, kind=kind, column=column, view=view)

    def explain(self) -> Explanation:
        """The derivation of the coefficients, MSE and R², worked on this fit's numbers."""
        from recta.api.explanation import Explanation

        return Explanation(self.fitted)

    def plot_forecast(
        self,
        horizon: int,
        history: Any = None,
        future: Any = None,
        *,
        level: float | None = None,
        lang: str | None = None,
    ) -> Figure:
        """A matplotlib figure of a series and its next periods.

        A loaded model has no rows, so give it its `history`. `future` is the data of `predict`.
        """
        from recta.api.pictures import forecast_panels
        from recta.report.charts.figures import figure_of

        with speaking(lang):
            return figure_of(forecast_panels(self.fitted, horizon, history, future, level))

    def predict(
        self,
        data: Any = None,
        *,
        solve: str | None = None,
        horizon: int | None = None,
        level: float | None = None,
        confidence: bool = False,
        lang: str = "en",
        **options: Any,
    ) -> Any:
        """A polars DataFrame of the data's rows with `prediction`, `lower`, `upper` and `note`.

        Columns are matched by name; an array's are the model's, in order. `confidence` adds the
        interval for the mean. A Dask DataFrame gives a Dask DataFrame, computed when asked.

        `solve` names a predictor, and gives the `estimate` of it that leads to each row's target.
        `horizon` gives the next periods of a series; `data` then has any other predictors.
        """
        if solve is not None or horizon is not None or data is None:
            from recta.api.predictions import solved_or_forecast

            predictor = self._predictor(level, confidence)
            with speaking(lang):
                return solved_or_forecast(self.fitted, predictor, data, solve, horizon, options)
        if level is None and not (confidence or options) and lang in LANGUAGES:
            refuse_if_forked()
            if (case := self.fitted.single_case) and (frame := case.predicted(data)) is not None:
                return frame
        if is_dask(data, "DataFrame", "Series"):
            one = partial(
                _predicted_partition, self, level=level, confidence=confidence, lang=lang, **options
            )
            from recta.passes.dask_cluster import check_present_cluster

            check_present_cluster()
            data = data.to_frame() if is_dask(data, "Series") else data
            return data.map_partitions(one, meta=one(data._meta))
        frames = self.predict_batches(
            data, level=level, confidence=confidence, lang=lang, **options
        )
        return stacked(list(frames))

    def predict_batches(
        self,
        data: Any,
        *,
        level: float | None = None,
        confidence: bool = False,
        lang: str = "en",
        output: FilePath | None = None,
        with_input: bool = True,
        unpredicted: Unpredicted | None = None,
        **options: Any,
    ) -> Iterator[pl.DataFrame]:
        """`predict` in pieces, in memory that does not grow with the rows.

        `output` names the file that they are meant for, which must not be one of the data's.
        The rows that get no prediction are added to `unpredicted`.
        """
        check_names(options, RUNNING)
        model = self.fitted.model
        predictor = self._predictor(level, confidence)
        known, markers = formats_for_predicting(model), self.fitted.origin.reading.na
        with job_for(self._named(data), options, known, markers, is_dask(data)) as job:
            if output is not None:
                refuse_overwrite(os.fspath(output), job.source.paths)
            frames = partial(predictor.frames, with_input=with_input, threads=job.threads)
            work = partial(_predicted, frames, with_input, lang, unpredicted is not None)
            parts: Iterable[Iterable[_Counted]] = (
                job.engine.in_order(job.source, partial(_as_list, work))
                if job.engine
                else [work(job.source)]
            )
            for frame, counted in chain.from_iterable(parts):
                if unpredicted is not None and counted:
                    unpredicted.add(counted)
                yield frame

    def score(self, data: Any, y: Any = None, **options: Any) -> Score:
        """The error, bias and coverage on rows whose target is known, and what has drifted.

        With `y`, `data` is X.
        """
        from recta.api.scores import Score

        table = data if y is None else self._named(data, y)
        return Score.of(self.fitted, table, options, is_dask(data))

    def update(self, data: Any, y: Any = None, **options: Any) -> Fit:
        """A new Fit on the old rows and these. What needs the old rows is unavailable.

        With `y`, `data` is X, and a model that has `weights`, `counts` or `cluster` takes those.
        """
        from recta.fitting.update import update_model

        extras = {}
        settings = self.fitted.model.options
        for option in ("weights", "counts") if y is not None else ():
            if (column := getattr(settings, option)) and option in options:
                extras[column] = options.pop(option)
        if y is not None and settings.cluster and "cluster" in options:
            extras |= zip(
                settings.cluster, ways_of_clustering(options.pop("cluster")), strict=False
            )
        check_names(options, RUNNING)
        design, on_dask = self.fitted.model.design, is_dask(data)
        if y is not None:
            data = self._named(data, y, extras)
        with job_for(data, options, design.formats, self.fitted.origin.reading.na, on_dask) as job:
            return Fit(update_model(self.fitted, job))

    def merge(self, *others: Fit) -> Fit:
        """A new Fit on the rows of this one and the others."""
        from recta.fitting.update import merge_models

        return Fit(merge_models([fit.fitted for fit in (self, *others)]))

    def save(self, path: FilePath) -> Path | None:
        """Write the model file, whole or not at all. It holds no row.

        Where the sums would give rows away they go in a companion file, whose path is returned.
        """
        from recta.fitting import storage

        for output in (path, storage.companion_of(os.fspath(path))):
            refuse_overwrite(os.fspath(output), self._inputs)
        return storage.save(self.fitted, os.fspath(path))

    def export_model(
        self, path: FilePath, *, table: str | None = None, lang: str | None = None
    ) -> None:
        """Write the model as .sql, .xlsx or .py, to predict without recta. It holds no row.

        `table` is the one that the SQL reads, by default `data`.
        """
        from recta.api.exporting import export_model

        with speaking(lang):
            export_model(self.fitted, os.fspath(path), table)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the model file, with what its companion would."""
        from recta.fitting import storage

        return _unpickled, (storage.as_text(self.fitted),)

    @property
    def _inputs(self) -> tuple[Path, ...]:
        return self.fitted.origin.paths

    def _predictor(self, level: float | None, confidence: bool) -> Predictor:
        return self.fitted.predictor(None if level is None else share("--level", level), confidence)

    def _show(self, screen: Screen, full: bool) -> None:
        show_fit(screen, self.fitted, full)

    def _record(self) -> dict[str, Any]:
        return records.fit_record(self.fitted)

    def _frames(self, name: TableName) -> Iterator[pl.DataFrame]:
        fitted = self.fitted
        small = {
            "coefficients": records.coefficient_records,
            "terms": records.term_records,
            "model": lambda fitted: [records.model_record(fitted)],
        }
        if name in small:
            yield records.frame(small[name](fitted))
        elif name == "effects":
            yield effects_table(fitted.model)
        elif name != "rows":
            raise ValueError(f"table must be one of {get_args(TableName)}, not {name!r}")
        elif fitted.kept is None:
            raise RectaError("A saved, updated or merged model has no rows. Fit it again for this.")
        else:
            yield from (
                row_table(fitted.model, rows)
                for rows, _ in fitted.kept.dataset.batches()
                if len(rows)
            )

    def _named(self, data: Any, y: Any = None, extras: Mapping[str, Any] | None = None) -> Any:
        """A plain array as a table of the model's columns. Anything else is left as it is."""
        design = self.fitted.model.design
        if y is None and is_pandas(data, "Series") and design.predictors():
            is_row = data.index.dtype.kind not in "iuf" and design.predictors()[0] in data.index
            return data.to_dict() if is_row else data
        if y is None and not _is_plain_array(data):
            return data
        target = design.target.columns[0]
        names, search = design.predictors(), self.fitted.search
        if search and np.shape(data)[-1:] == (len(search.columns),):
            names = search.columns  # the array that was searched, of which the model uses some
        return from_arrays(data, y, names=names, target=target, extras=extras)


def _is_plain_array(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and isinstance(data[0], int | float | list | tuple)
    if isinstance(data, np.ndarray):
        return data.dtype.names is None
    return hasattr(type(data), "chunks")  # Dask's, and those of Zarr or HDF5


def _unpickled(text: str) -> Fit:
    from recta.fitting import storage

    return Fit(storage.from_text(text, "pickle"))


def _predicted(
    predict: Callable[[Source], Iterator[pl.DataFrame]],
    with_input: bool,
    lang: str,
    counting: bool,
    source: Source,
) -> Iterator[_Counted]:
    frames = predict(source)
    while True:
        # The language holds while a batch is made, and not while the caller has it.
        with speaking(lang), noting_phrases() as phrases:
            frame = next(frames, None)
        if frame is None:
            return
        if with_input and frame.is_empty() and isinstance(source, TypedSource):
            own = dict(zip(frame.columns, source.schema.values(), strict=False))
            frame = pl.DataFrame(schema={**frame.schema, **own})
        yield frame, Unpredicted.among(frame, phrases) if counting else None


def _as_list(work: Any, source: Source) -> list[_Counted]:
    return list(work(source))


def _predicted_partition(fit: Fit, partition: Any, /, **options: Any) -> Any:
    if options.get("where") is not None:
        known = formats_for_predicting(fit.fitted.model)
        partition = partition.iloc[kept_rows(open_table(partition, read_options(options), known))]
        del options["where"]
    predicted = pl.concat(fit.predict_batches(partition, with_input=False, **options))
    ours = predicted.to_pandas().set_axis(partition.index)
    theirs = partition
    for name in ours.columns.intersection(partition.columns):
        free = f"{name}_input"
        while free in theirs:
            free += "_input"
        theirs = theirs.rename(columns={name: free})
    return theirs.assign(**{name: ours[name].array for name in ours})
