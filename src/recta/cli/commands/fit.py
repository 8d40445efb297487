"""`recta fit`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recta.cli.parts import (
    Arguments,
    Once,
    Parser,
    add_fitting,
    add_model_of_data,
    add_output,
    put_first,
)
from recta.errors import RectaError
from recta.messages import say
from recta.options import incompatible

if TYPE_CHECKING:
    from recta.data.source import Source

_TABLES = {
    "coefficients": "coefficients",
    "terms": "terms",
    "scores": "model",
    "rows": "rows",
    "effects": "effects",
}
_OUTPUTS = ("save", "report", *_TABLES)
_OF_GROUPS = ("coefficients", "save")
_EVERYDAY = ("-y", "-x", "--save", "--report", "--missing", "--test-size", "--by", "--lang")


def add_arguments(parser: Parser) -> None:
    add_model_of_data(parser)
    parser.add_argument(
        "--by", action=Once, metavar=say("COLUMN"), help=say("fit one model for each group")
    )
    add_files(parser)(
        "--effects", metavar=say("FILE"), help=say("write each absorbed level's effect")
    )
    add_fitting(parser)
    put_first(parser, _EVERYDAY)


def add_files(parser: Parser) -> Callable[..., Any]:
    """Gives the way to add more."""
    add, file = add_output(parser).add_argument, say("FILE")
    add("--save", metavar=file, help=say("write the model, for predict, update and merge"))
    add("--report", metavar=file, help=say("write a report as one HTML page"))
    add(
        "--coefficients",
        metavar=file,
        help=say("write their table: .csv, .xlsx, .parquet, .md or .tex"),
    )
    add("--terms", metavar=file, help=say("write each term's F test, VIF and share"))
    add("--scores", metavar=file, help=say("write the model's figures as one row"))
    add("--rows", metavar=file, help=say("write each row's residual, leverage and influence"))
    return add


def run(options: Arguments) -> None:
    source = opened(options)
    from recta.cli.running import fitted_to

    write_and_print(fitted_to(source, options), options)


def opened(options: Arguments) -> Source:
    """The table, once the outputs are known to be sound."""
    from recta.cli.opening import source_of

    outputs = _outputs(options)
    if len({Path(path).resolve() for path in outputs.values()}) < len(outputs):
        raise RectaError("Two outputs have the same name. Give each its own file.")
    if options.get("by") and (others := [name for name in outputs if name not in _OF_GROUPS]):
        raise incompatible("--by", f"--{others[0]}")
    return source_of(options, outputs.values())


def _outputs(options: Arguments) -> dict[str, str]:
    return {name: options[name] for name in _OUTPUTS if options.get(name) is not None}


def write_and_print(result: Any, options: Arguments) -> None:
    from recta.cli.progress import progress_bar
    from recta.cli.running import print_result, print_written

    try:
        for name, path in _outputs(options).items():
            with progress_bar():
                companion = _write(result, name, path)
            print_written(path, companion)
    except RectaError:
        if not options["json"]:
            print_result(result, options)  # the fit itself is not lost
        raise
    print_result(result, options)


def _write(result: Any, output: str, path: str) -> Path | None:
    """Gives the companion of a model file, if it has one."""
    from recta.api.groups import GroupFits

    if isinstance(result, GroupFits) and output in _TABLES:
        result.export(path)
        return None
    return (
        result.export(path, _TABLES[output]) if output in _TABLES else getattr(result, output)(path)
    )
