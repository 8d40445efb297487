"""`recta auto`."""

from __future__ import annotations

from recta.cli.commands.fit import add_files, opened, write_and_print
from recta.cli.parts import Arguments, Once, Parser, add_data, add_declared, add_running, put_first
from recta.messages import say
from recta.model.options import FitOptions

_EVERYDAY = ("-y", "-x", "--save", "--report", "--lang")


def add_arguments(parser: Parser) -> None:
    add_data(parser)
    column = say("COLUMN")
    parser.add_argument("-y", action=Once, required=True, metavar=column, help=say("the target"))
    parser.add_argument(
        "-x",
        action="append",
        metavar=column,
        help=say("a column to choose from; repeat it for more (default: every usable one)"),
    )
    add_files(parser)
    add_declared(parser, FitOptions.keywords_of_search())
    add_running(parser)
    put_first(parser, _EVERYDAY)


def run(options: Arguments) -> None:
    source = opened(options)
    from recta.api import calls
    from recta.api.jobs import FITTING
    from recta.cli.progress import progress_bar
    from recta.cli.running import among

    with progress_bar():
        found = calls.auto(source, options["y"], options["x"], **among(options, FITTING))
    write_and_print(found, options)
