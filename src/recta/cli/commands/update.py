"""`recta update`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_data, add_output, add_running, add_saved_model
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser)
    add_data(parser)
    add_output(parser).add_argument("--save", metavar=say("FILE"), help=say("write the new model"))
    add_running(parser)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.api.jobs import RUNNING
    from recta.cli.progress import progress_bar
    from recta.cli.running import among, save_and_print

    with progress_bar():
        updated = calls.load_fit(options["model"]).update(
            options["data"], **among(options, RUNNING)
        )
    save_and_print(updated, options)
