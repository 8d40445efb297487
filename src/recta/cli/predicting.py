"""`recta predict`, from the rows or cases given to what is printed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import polars as pl

from recta.api import calls
from recta.api.fits import Fit
from recta.api.jobs import (
    READING,
    RUNNING,
    formats_for_predicting,
    formats_with_target,
    open_table,
    read_options,
)
from recta.api.unpredicted import Unpredicted
from recta.cli.parts import Arguments
from recta.cli.progress import progress_bar
from recta.cli.running import among, has_colour, print_json_lines, print_written
from recta.data.source import Source
from recta.data.writing import Safe, flat, refuse_overwrite, separator_for, stacked, write_table
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.messages import language
from recta.options import incompatible
from recta.report.screen import Screen
from recta.report.terminal import show_predictions

#: Longer predictions go to the terminal as CSV, which needs no second look to align its columns.
_ALIGNED_ROWS = 1_000


def predict(options: Arguments) -> None:
    fit, output = calls.load(options["model"]), options["output"]
    _check(options)
    if output:
        refuse_overwrite(output, [options["model"]])
    chart = output if options["horizon"] is not None and _is_chart(output) else None
    output = None if chart else output
    if output and options["json"]:
        raise incompatible("--json", "--output")
    # What is piped onward is data: CSV, with every digit.
    are_cases = options["at"] and options["horizon"] is None
    for_eyes = not (output or options["json"]) and (are_cases or sys.stdout.isatty())
    lang = options["lang"] or (language() if for_eyes else "en")
    asked = {"level": options["level"], "confidence": options["confidence"], "lang": lang}
    separator = None if for_eyes or options["json"] else separator_for(output or "-")
    source, unpredicted = _source(fit, options, bool(separator)), Unpredicted()
    if output and source:
        refuse_overwrite(output, source.paths)
    frames: Iterator[pl.DataFrame]
    if options["solve"] is None and options["horizon"] is None:
        if source and separator:
            source.copy_lines(separator)
        frames = fit.predict_batches(
            source,
            with_input=not options["json"],
            unpredicted=unpredicted,
            **asked,
            **among(options, RUNNING),
        )
    else:
        table = fit.predict(source, **among(options, ["solve", "horizon", *RUNNING]), **asked)
        is_brief = options["json"] and options["solve"] is not None
        frames = iter([table[:, -4:] if is_brief else table])
    safe = partial(_defused_columns, source)
    if chart:
        _write_chart(fit, source, options)
    if options["json"]:
        print_json_lines(
            frame.write_ndjson().rstrip().replace("\n", ",\n") for frame in frames if len(frame)
        )
    elif output and output != "-":
        with progress_bar():
            write_table(frames, output, safe)
        print_written(output)
    else:
        _print_predictions(frames, fit, options["level"], safe, aligned=bool(for_eyes))
    sys.stdout.flush()
    for note in [*(source.notes() if source and options["data"] else ()), *unpredicted.lines()]:
        print(note, file=sys.stderr)


def _defused_columns(source: Source | None) -> frozenset[str]:
    """A user's `note` gives way to ours, which quotes their text."""
    return source.defused - {"note"} if source else frozenset()


def _check(options: Arguments) -> None:
    given = (options["data"] is not None) + (options["at"] is not None)
    if given > 1 or (not given and options["horizon"] is None):
        raise RectaError("Give either a table of new rows or cases, as in --at m2=50.")
    if options["history"] and not (options["horizon"] and _is_chart(options["output"])):
        raise RectaError(
            "--history is for the chart of a forecast: add --horizon and -o chart.png."
        )


def _is_chart(output: str | None) -> bool:
    return Path(output or "").suffix.lower() in (".png", ".svg", ".pdf")


def _source(fit: Fit, options: Arguments, to_text: bool) -> Source | None:
    if options["data"] is None and options["at"] is None:
        return None
    model, is_solving = fit.fitted.model, options["solve"] is not None
    known = [*model.design.predictors(), *model.design.weight_columns]
    known += model.design.target.columns * is_solving
    if search := fit.fitted.search:  # a case may well have the columns that it left out
        known += search.columns
    needed = [] if is_solving or options["horizon"] is not None else model.layout.predictors
    return open_table(
        options["data"] or _cases(options["at"], list(dict.fromkeys(known)), needed),
        read_options(options, fit.fitted.origin.reading.na),
        (formats_with_target if is_solving else formats_for_predicting)(model),
        copies_to_text=to_text,
    )


def _write_chart(fit: Fit, future: Source | None, options: Arguments) -> None:
    from recta.api.pictures import forecast_panels
    from recta.report.charts import figures

    wanted = among(options, ["horizon", "history", "level"])
    figures.write(
        forecast_panels(fit.fitted, future=future, **wanted, **among(options, READING)),
        options["output"],
    )
    print_written(options["output"])


def _print_predictions(
    frames: Iterator[pl.DataFrame], fit: Fit, level: float | None, safe: Safe, aligned: bool
) -> None:
    head: list[pl.DataFrame] = []
    for frame in frames:
        head.append(frame)
        if not aligned or sum(map(len, head)) > _ALIGNED_ROWS:
            write_table(chain(head, frames), "-", safe)
            return
    screen = Screen(has_colour())
    table = pl.DataFrame([flat(column) for column in stacked(head)])
    show_predictions(screen, table, fit.fitted.model, level)
    print(screen)


def _cases(
    assignments: list[str], known: list[str], needed: list[str]
) -> dict[str, list[str | None]]:
    if not known:
        raise RectaError("This model has no predictors: it gives every case the same prediction.")
    case: dict[str, list[str | None]] = {}
    for assignment in assignments:
        # A name may itself hold `=`.
        name = next(
            (n for n in known if assignment.startswith(f"{n}=")), assignment.partition("=")[0]
        )
        if name == assignment:
            raise RectaError("--at takes NAME=VALUE, as in m2=50, not {text!r}.", text=assignment)
        case.setdefault(find_column(name, known), []).append(assignment[len(name) + 1 :] or None)
    if lacking := [name for name in needed if name not in case]:
        raise RectaError(
            "The model also needs {columns!r}. Add NAME=VALUE to --at for each, or NAME= alone "
            "for a value that is missing.",
            columns=lacking,
        )
    count = max(map(len, case.values()), default=1)
    for column, values in case.items():
        if len(values) not in (1, count):
            raise RectaError(
                "--at gives {column!r} {given} times for {count} cases. Give it once for all of "
                "them, or once for each.",
                column=column,
                given=len(values),
                count=count,
            )
        values *= count // len(values)
    return case
