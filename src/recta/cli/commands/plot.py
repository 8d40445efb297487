"""`recta plot`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_fitting, add_model_of_data
from recta.messages import say
from recta.options import number
from recta.report.charts import KINDS


def add_arguments(parser: Parser) -> None:
    add_model_of_data(parser)
    add = parser.add_argument_group(say("chart")).add_argument
    add(
        "-o",
        "--output",
        metavar=say("FILE"),
        help=say("write .png, .svg or .pdf (default: open a window)"),
    )
    add(
        "--kind",
        choices=KINDS,
        metavar=say("NAME"),
        help=say("{kinds} (default: line, plane or overview)", kinds=", ".join(KINDS)),
    )
    add("--column", metavar=say("COLUMN"), help=say("draw the effect of this predictor alone"))
    add(
        "--view",
        nargs=2,
        type=number,
        metavar=("20", "-60"),
        help=say("the elevation and azimuth that the plane is seen from, in degrees"),
    )
    add_fitting(parser, with_questions=False)


def run(options: Arguments) -> None:
    from recta.api import calls
    from recta.api.pictures import panels_of
    from recta.cli.opening import source_of
    from recta.cli.progress import progress_bar
    from recta.cli.running import fitted_to, print_written
    from recta.core.threads import one_blas_thread
    from recta.report.charts import figures

    # Before the table is read, so that a slip costs no long fit.
    if (output := options["output"]) is None:
        figures.with_windows()
    else:
        figures.format_of(output)
    outputs = [] if output is None else [output]
    if options["kind"] != "correlations" or options["formula"] or options["x"]:
        subject = fitted_to(source_of(options, outputs), options).fitted
    else:
        with progress_bar():
            subject = calls.describe(source_of(options, outputs), options["y"]).described
    with one_blas_thread():
        panels = panels_of(subject, options["kind"], options["column"], options["view"])
        if output is not None:
            figures.write(panels, output)
            print_written(output)
            return
    figures.figure_of(panels).show()
