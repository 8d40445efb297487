"""`recta describe`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_data, add_output, add_reading
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_data(parser)
    parser.add_argument(
        "-y", metavar=say("COLUMN"), help=say("rank the others by their correlation with it")
    )
    add_output(parser)
    add_reading(parser)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.api.jobs import READING
    from recta.cli.progress import progress_bar
    from recta.cli.running import among, print_result

    with progress_bar():
        described = calls.describe(options["data"], options["y"], **among(options, READING))
    print_result(described, options)
