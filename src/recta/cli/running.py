"""What commands share as they run: fitting, and printing."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from recta.api import calls
from recta.api.fits import Fit
from recta.api.jobs import FITTING
from recta.api.printable import Shown
from recta.cli.parts import Arguments
from recta.cli.progress import progress_bar
from recta.data.source import Source
from recta.data.writing import refuse_overwrite
from recta.messages import say


def among(options: Arguments, names: Iterable[str]) -> Arguments:
    return {name: options[name] for name in names if name in options}


def has_colour() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def print_result(result: Shown, options: Arguments) -> None:
    if not options["json"]:
        print(result.text(full=options["full"], colour=has_colour()))
        return
    record = result.to_dict(options["lang"] or "en")
    # Python indents JSON slowly, so a long list gets one item to a line.
    if isinstance(record, list):
        print_json_lines(map(json.dumps, record))
    else:
        print(json.dumps(record, indent=2, allow_nan=False))


def print_json_lines(items: Iterable[str]) -> None:
    opening = "[\n"
    for item in items:
        sys.stdout.write(opening + item)
        opening = ",\n"
    print("[]" if opening == "[\n" else "\n]")


def print_written(path: str, companion: Path | None = None) -> None:
    print(say("Wrote {file}", file=path), file=sys.stderr)
    if companion:
        about = say(
            "Wrote {file}, with the parts of the model that would give single rows away. "
            "`update` and `merge` need it beside the model. Do not send it to others.",
            file=str(companion),
        )
        print(about, file=sys.stderr)


def fitted_to(source: Source, options: Arguments) -> Any:
    named: Arguments = {name: options.get(name) for name in ("y", "x", "intercept", "by")}
    with progress_bar():
        return calls.fit(source, options["formula"], **named, **among(options, FITTING))


def report_and_print(result: Any, options: Arguments) -> None:
    """For a command that reads a model, and may write a report."""
    if path := options["report"]:
        refuse_overwrite(path, [options["model"]])
        result.report(path)
        print_written(path)
    print_result(result, options)


def save_and_print(fit: Fit, options: Arguments) -> None:
    if options["save"]:
        print_written(options["save"], fit.save(options["save"]))
    print_result(fit, options)
