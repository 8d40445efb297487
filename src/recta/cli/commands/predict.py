"""`recta predict`."""

from __future__ import annotations

from recta.cli.parts import Arguments, Parser, add_data, add_json, add_running, add_saved_model
from recta.messages import say
from recta.options import number


def add_arguments(parser: Parser) -> None:
    add_saved_model(parser)
    add_data(parser, nargs="?")
    add = parser.add_argument
    add(
        "--at",
        nargs="+",
        action="extend",
        metavar=say("NAME=VALUE"),
        help=say("a case, instead of a table; repeat a name for more cases"),
    )
    add(
        "--solve",
        metavar=say("COLUMN"),
        help=say("find the value of this predictor that gives the target's value"),
    )
    add("--horizon", type=int, metavar="N", help=say("forecast the next N periods of a series"))
    add(
        "--history",
        metavar=say("DATA"),
        help=say("the past rows, for the chart of a forecast: -o chart.png, .svg or .pdf"),
    )
    add(
        "-o",
        "--output",
        metavar=say("FILE"),
        help=say("write .csv, .tsv, .xlsx or .parquet; - prints CSV"),
    )
    add_json(parser)
    add("--level", type=number, metavar="0.95", help=say("the level of the intervals"))
    add("--confidence", action="store_true", help=say("add the confidence interval for the mean"))
    add_running(parser)


def run(options: Arguments) -> None:
    from recta.cli.predicting import predict

    predict(options)
