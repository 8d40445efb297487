"""`recta explain`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_fitting, add_model_of_data, add_output


def add_arguments(parser: Parser) -> None:
    add_model_of_data(parser)
    add_output(parser)
    add_fitting(parser, with_questions=False)


def run(options: Arguments) -> None:
    from recta.cli.opening import source_of
    from recta.cli.running import fitted_to, print_result

    print_result(fitted_to(source_of(options), options).explain(), options)
