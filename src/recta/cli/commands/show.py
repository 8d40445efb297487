"""`recta show`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_declared, add_output, add_saved_model
from recta.messages import say
from recta.model.options import FitOptions


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser)
    add_output(parser).add_argument(
        "--report", metavar=say("FILE"), help=say("write a report as one HTML page")
    )
    add_declared(parser, FitOptions.questions())


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.cli.running import among, print_result, report_and_print

    questions = among(options, FitOptions.questions())
    if options["report"] or any(questions.values()):
        report_and_print(calls.load_fit(options["model"]).asked(**questions), options)
    else:
        print_result(calls.load(options["model"]), options)
