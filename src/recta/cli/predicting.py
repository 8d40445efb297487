"""`recta predict`, from the rows or cases given to what is printed."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from itertools import chain

import polars as pl

from recta.api import calls
from recta.api.fits import Fit
from recta.api.jobs import RUNNING, formats_for_predicting, open_table, read_options
from recta.api.unpredicted import Unpredicted
from recta.cli.parts import Arguments
from recta.cli.progress import progress_bar
from recta.cli.running import among, has_colour, print_json_lines, print_written
from recta.data.writing import flat, refuse_overwrite, stacked, write_table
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
    if (options["data"] is None) == (options["at"] is None):
        raise RectaError("Give either a table of new rows or cases, as in --at m2=50.")
    if output and options["json"]:
        raise incompatible("--json", "--output")
    if output:
        refuse_overwrite(output, [options["model"]])
    # What is piped onward is data: CSV, with every digit.
    for_eyes = not (output or options["json"]) and (options["at"] or sys.stdout.isatty())
    fitted = fit.fitted
    reading = read_options(options, fitted.origin.reading.na)
    data = options["data"] or _case(options["at"], fit)
    source = open_table(data, reading, formats_for_predicting(fitted.model))
    unpredicted = Unpredicted()
    frames = fit.predict_batches(
        source,
        level=options["level"],
        confidence=options["confidence"],
        lang=options["lang"] or (language() if for_eyes else "en"),
        output=output,
        with_input=not options["json"],
        unpredicted=unpredicted,
        **among(options, RUNNING),
    )
    if options["json"]:
        print_json_lines(
            frame.write_ndjson().rstrip().replace("\n", ",\n") for frame in frames if len(frame)
        )
    elif output and output != "-":
        with progress_bar():
            write_table(frames, output)
        print_written(output)
    else:
        _print_predictions(frames, aligned=bool(for_eyes))
    sys.stdout.flush()
    for note in [*(source.notes() if options["data"] else ()), *unpredicted.lines()]:
        print(note, file=sys.stderr)


def _print_predictions(frames: Iterator[pl.DataFrame], aligned: bool) -> None:
    head: list[pl.DataFrame] = []
    for frame in frames:
        head.append(frame)
        if not aligned or sum(map(len, head)) > _ALIGNED_ROWS:
            write_table(chain(head, frames), "-")
            return
    screen = Screen(has_colour())
    show_predictions(screen, pl.DataFrame([flat(column) for column in stacked(head)]))
    print(screen)


def _case(assignments: list[str], fit: Fit) -> dict[str, list[str | None]]:
    model = fit.fitted.model
    known = [*model.design.predictors(), *model.design.weight_columns]
    case: dict[str, list[str | None]] = {}
    for assignment in assignments:
        # A name may itself hold `=`.
        name = next(
            (n for n in known if assignment.startswith(f"{n}=")), assignment.partition("=")[0]
        )
        if name == assignment:
            raise RectaError("--at takes NAME=VALUE, as in m2=50, not {text!r}.", text=assignment)
        case.setdefault(find_column(name, known), []).append(assignment[len(name) + 1 :] or None)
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
