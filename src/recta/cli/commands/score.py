"""`recta score`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_data, add_output, add_running, add_saved_model
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser)
    add_data(parser)
    add_output(parser).add_argument(
        "--report", metavar=say("FILE"), help=say("write a report as one HTML page")
    )
    add_running(parser)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.api.jobs import RUNNING
    from recta.cli.progress import progress_bar
    from recta.cli.running import among, report_and_print

    fit = calls.load_fit(options["model"])
    with progress_bar():
        score = fit.score(options["data"], **among(options, RUNNING))
    report_and_print(score, options)
