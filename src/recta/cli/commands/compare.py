"""`recta compare`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_data, add_fitting, add_output
from recta.messages import say


def add_arguments(parser: Parser) -> None:
    add_data(parser)
    parser.add_argument(
        "formulas", nargs="+", metavar=say("FORMULA"), help=say("two or more, for one target")
    )
    add_output(parser).add_argument(
        "--coefficients",
        metavar=say("FILE"),
        help=say("write the models side by side: .md, .tex, .xlsx or .csv; - only prints them"),
    )
    add_fitting(parser, with_questions=False)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.api.jobs import FITTING
    from recta.cli.opening import source_of
    from recta.cli.progress import progress_bar
    from recta.cli.running import among, print_result, print_written

    path = options["coefficients"]
    files = [path] if path not in (None, "-") else []
    with progress_bar():
        source = source_of(options, files)
        compared = calls.compare(source, options["formulas"], **among(options, FITTING))
    for file in files:
        compared.coefficients.export(file)
        print_written(file)
    if path == "-":
        print_result(compared.coefficients, options)
        return
    if files and compared.best and not options["json"]:
        print_result(compared.coefficients, options)
        print()
    print_result(compared, options)
