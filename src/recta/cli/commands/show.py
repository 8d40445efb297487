"""`recta show`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_output, add_saved_model
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser)
    add_output(parser).add_argument(
        "--report", metavar=say("FILE"), help=say("write a report as one HTML page")
    )


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.cli.running import report_and_print

    report_and_print(calls.load(options["model"]), options)
