"""`recta merge`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_output, add_saved_model
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser, nargs="+")
    add_output(parser).add_argument("--save", metavar=say("FILE"), help=say("write the new model"))


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.cli.running import save_and_print
    from recta.data.writing import refuse_overwrite

    if options["save"]:
        refuse_overwrite(options["save"], options["model"])
    save_and_print(calls.merge(*options["model"]), options)
