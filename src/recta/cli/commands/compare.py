"""`recta compare`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_data, add_fitting, add_output
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_data(parser)
    parser.add_argument(
        "formulas", nargs="+", metavar=say("FORMULA"), help=say("two or more, for one target")
    )
    add_output(parser)
    add_fitting(parser)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.api.jobs import FITTING
    from recta.cli.progress import progress_bar
    from recta.cli.running import among, print_result

    with progress_bar():
        compared = calls.compare(options["data"], options["formulas"], **among(options, FITTING))
    print_result(compared, options)
