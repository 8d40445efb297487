"""What each command does: call the Python interface, and print the result."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import polars as pl

from recta.api import calls
from recta.api.fits import Fit
from recta.api.jobs import FITTING, READING, RUNNING, formats_for_predicting, read_options
from recta.api.printable import Shown
from recta.api.results import GroupFits
from recta.api.unpredicted import Unpredicted
from recta.cli.progress import progress_bar
from recta.data.opening import open_source
from recta.data.writing import flat, refuse_overwrite, stacked, write_table
from recta.design.terms import find_column
from recta.errors import RectaError
from recta.messages import language, say
from recta.options import incompatible
from recta.report.screen import Screen
from recta.report.terminal import show_predictions

Options = dict[str, Any]

#: Longer predictions go to the terminal as CSV, which needs no second look to align its columns.
_ALIGNED_ROWS = 1_000
_TABLES = {"coefficients": "coefficients", "terms": "terms", "scores": "model", "rows": "rows"}
_OUTPUTS = ("save", "report", *_TABLES)


def run(options: Options) -> None:
    _COMMANDS[options["command"]](options)


def _among(options: Options, names: Iterable[str]) -> Options:
    return {name: options[name] for name in names if name in options}


def _has_colour() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def _print(result: Shown, options: Options) -> None:
    if not options["json"]:
        print(result.text(full=options["full"], colour=_has_colour()))
        return
    record = result.to_dict(options["lang"] or "en")
    # Python indents JSON slowly, so a long list gets one item to a line.
    if isinstance(record, list):
        _print_json_lines(map(json.dumps, record))
    else:
        print(json.dumps(record, indent=2, allow_nan=False))


def _print_json_lines(items: Iterable[str]) -> None:
    opening = "[\n"
    for item in items:
        sys.stdout.write(opening + item)
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def _written(path: str, companion: Path | None = None) -> None:
    print(say("Wrote {file}", file=path), file=sys.stderr)
    if companion:
        about = say(
            "Wrote {file}, which only update and merge need. Do not send it to others: some levels "
            "have so few rows that its sums give those rows away.",
            file=str(companion),
        )
        print(about, file=sys.stderr)


def _source(options: Options, outputs: Iterable[str]) -> Any:
    source = open_source(options["data"], read_options(options))
    # Before the fit, so that a slip does not cost a long one.
    for path in outputs:
        refuse_overwrite(path, source.paths)
    return source


def _fitted(options: Options, outputs: Iterable[str] = ()) -> Any:
    source = _source(options, outputs)
    named: Options = {name: options.get(name) for name in ("y", "x", "intercept", "by")}
    with progress_bar():
        return calls.fit(source, options["formula"], **named, **_among(options, FITTING))


def _fit(options: Options) -> None:
    outputs = {name: options[name] for name in _OUTPUTS if options[name] is not None}
    if len({Path(path).resolve() for path in outputs.values()}) < len(outputs):
        raise RectaError("Two outputs have the same name. Give each its own file.")
    if options["by"] and (others := [name for name in outputs if name != "coefficients"]):
        raise incompatible("--by", f"--{others[0]}")
    result: Fit | GroupFits = _fitted(options, outputs.values())
    try:
        for name, path in outputs.items():
            with progress_bar():
                companion = _write(result, name, path)
            _written(path, companion)
    except RectaError:
        if not options["json"]:
            _print(result, options)  # the fit itself is not lost
        raise
    _print(result, options)


def _write(result: Any, output: str, path: str) -> Path | None:
    """Gives the companion of a model file, if it has one."""
    if isinstance(result, GroupFits):
        result.export(path)
        return None
    return (
        result.export(path, _TABLES[output]) if output in _TABLES else getattr(result, output)(path)
    )


def _predict(options: Options) -> None:
    fit, output = calls.load(options["model"]), options["output"]
    if (options["data"] is None) == (options["at"] is None):
        raise RectaError("Give either a table of new rows or one case, as in --at m2=50.")
    if output and options["json"]:
        raise incompatible("--json", "--output")
    if output:
        refuse_overwrite(output, [options["model"]])
    # What is piped onward is data: CSV, with every digit.
    for_eyes = not (output or options["json"]) and (options["at"] or sys.stdout.isatty())
    fitted = fit.fitted
    reading = read_options(options, fitted.origin.reading.na)
    data = options["data"] or _case(options["at"], fit)
    source = open_source(data, reading, formats_for_predicting(fitted.model))
    unpredicted = Unpredicted()
    frames = fit.predict_batches(
        source,
        level=options["level"],
        confidence=options["confidence"],
        lang=options["lang"] or (language() if for_eyes else "en"),
        output=output,
        with_input=not options["json"],
        unpredicted=unpredicted,
        **_among(options, RUNNING),
    )
    if options["json"]:
        _print_json_lines(
            frame.write_ndjson().rstrip().replace("\n", ",\n") for frame in frames if len(frame)
        )
    elif output and output != "-":
        with progress_bar():
            write_table(frames, output)
        _written(output)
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
    screen = Screen(_has_colour())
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
        column = find_column(name, known)
        if column in case:
            raise RectaError(
                "--at gives {column!r} twice. For several cases, use a table.", column=column
            )
        case[column] = [assignment[len(name) + 1 :] or None]
    return case


def _describe(options: Options) -> None:
    with progress_bar():
        described = calls.describe(options["data"], options["y"], **_among(options, READING))
    _print(described, options)


def _compare(options: Options) -> None:
    with progress_bar():
        compared = calls.compare(options["data"], options["formulas"], **_among(options, FITTING))
    _print(compared, options)


def _plot(options: Options) -> None:
    from recta.cli.plotting import plot

    outputs = [] if options["output"] is None else [options["output"]]

    def subject() -> Any:
        if options["kind"] != "correlations" or options["formula"] or options["x"]:
            return _fitted(options, outputs).fitted
        with progress_bar():
            return calls.describe(_source(options, outputs), options["y"]).described

    plot(options, subject)
    for path in outputs:
        _written(path)


def _explain(options: Options) -> None:
    _print(_fitted(options).explain(), options)


def _update(options: Options) -> None:
    with progress_bar():
        updated = calls.load(options["model"]).update(options["data"], **_among(options, RUNNING))
    _save_and_print(updated, options)


def _merge(options: Options) -> None:
    if options["save"]:
        refuse_overwrite(options["save"], options["model"])
    _save_and_print(calls.merge(*options["model"]), options)


def _save_and_print(fit: Fit, options: Options) -> None:
    if options["save"]:
        _written(options["save"], fit.save(options["save"]))
    _print(fit, options)


_COMMANDS: dict[str, Callable[[Options], None]] = {
    "fit": _fit,
    "predict": _predict,
    "describe": _describe,
    "compare": _compare,
    "plot": _plot,
    "explain": _explain,
    "update": _update,
    "merge": _merge,
}
